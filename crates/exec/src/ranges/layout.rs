//! Cuts a scan's parts into ranges that one thread can finish alone. It looks at nothing but spans.
//!
//! First the parts are cut into clusters, wherever the spans of some key leave a gap: no group lies
//! in two clusters. A cluster is then one range; or several, each of which keeps the values of one
//! key that no other can have; or else it is shared, and all of its groups are merged.

use std::collections::BTreeMap;

use super::span::{Point, Span, share_between};

/// Each round of cuts is a sort, and real layouts nest only a few keys deep.
const MAX_ROUNDS: usize = 8;

/// A range's groups stay in memory until it ends, so a file beyond this goes by row groups if it can.
const MAX_WHOLE_ROWS: u64 = 4 << 20;

/// Telling edge rows from the others pays once about this share of the rows is interior.
const MIN_INTERIOR_SHARE: f64 = 0.25;

/// One thread may have this many rows above its share, and a tenth of it, before the others are kept waiting.
const SLACK_ROWS: u64 = 256 * 1024;

/// Smaller ranges are joined up to this size, so that their fixed costs are shared.
const JOINED_ROWS: u64 = 64 * 1024;

/// A file or a row group.
pub(super) struct Extent {
    pub(super) file: usize,
    pub(super) rows: u64,
    /// Whether several threads could share it.
    pub(super) is_divisible: bool,
    /// No group lies in two sections.
    pub(super) section: usize,
    /// The span of each key, and then of some functions of keys.
    pub(super) spans: Vec<Span>,
}

pub(super) struct Piece {
    pub(super) extents: Vec<usize>,
    /// A key, and the values between which no other piece has it. `None` if all of its groups are its own.
    pub(super) between: Option<(usize, Point, Point)>,
}

#[derive(Default)]
pub(super) struct Layout {
    pub(super) ranges: Vec<Piece>,
    pub(super) shared: Vec<usize>,
    /// The spans that told parts apart.
    pub(super) used: Vec<usize>,
    /// Whether a range was given up to keep every thread busy.
    pub(super) was_balanced: bool,
}

pub(super) struct Cutter<'a> {
    pub(super) extents: &'a [Extent],
    /// How many of the spans are of keys themselves.
    pub(super) keys: usize,
    pub(super) threads: usize,
    /// If the files are declared ranges, whether the splits alone keep all of them apart.
    pub(super) declared: Option<bool>,
}

impl Cutter<'_> {
    pub(super) fn layout(&self) -> Layout {
        let mut layout = Layout::default();
        let clusters = self.clusters(&mut layout.used);
        let total = self.rows(&Vec::from_iter(0..self.extents.len()));
        let most = (total / self.threads as u64 / 10).saturating_mul(11).saturating_add(SLACK_ROWS);
        let is_proven = clusters.len() > 1 || self.declared == Some(true) || self.extents.len() == 1;
        for cluster in clusters {
            let files = self.by(&cluster, |extent| extent.file);
            let is_small = files.len() == 1 && self.rows(&cluster) <= most.min(MAX_WHOLE_ROWS);
            let is_one_range = is_proven && (files.len() == 1 || self.declared.is_none());
            let singly = || cluster.iter().map(|&extent| vec![extent]).collect();
            let edges = (!(is_proven && is_small)).then(|| self.best_edges([files, singly()])).flatten();
            match edges {
                Some((key, pieces, shared)) => {
                    layout.used.push(key);
                    layout.ranges.extend(pieces);
                    layout.shared.extend(shared);
                }
                None if is_one_range => layout.ranges.push(Piece { extents: cluster, between: None }),
                None => layout.shared.extend(cluster),
            }
        }
        self.join_small(&mut layout, JOINED_ROWS.min(total / self.threads as u64 / 8));
        self.balance(&mut layout, most);
        layout.shared.sort_unstable();
        layout.used.sort_unstable();
        layout.used.dedup();
        layout
    }

    fn rows(&self, set: &[usize]) -> u64 {
        set.iter().fold(0, |sum, &extent| sum.saturating_add(self.extents[extent].rows))
    }

    fn by(&self, set: &[usize], number: impl Fn(&Extent) -> usize) -> Vec<Vec<usize>> {
        let mut sets = BTreeMap::<_, Vec<_>>::new();
        set.iter().for_each(|&extent| sets.entry(number(&self.extents[extent])).or_default().push(extent));
        sets.into_values().collect()
    }

    pub(super) fn clusters(&self, used: &mut Vec<usize>) -> Vec<Vec<usize>> {
        let (mut open, mut done) = (self.by(&Vec::from_iter(0..self.extents.len()), |it| it.section), Vec::new());
        for _ in 0..MAX_ROUNDS {
            for set in std::mem::take(&mut open) {
                let spans = if set.len() > 1 { self.extents[set[0]].spans.len() } else { 0 };
                match (0..spans).map(|span| (span, self.cut(&set, span))).find(|(_, sets)| sets.len() > 1) {
                    Some((span, sets)) => {
                        used.push(span);
                        open.extend(sets);
                    }
                    None => done.push(set),
                }
            }
        }
        done.extend(open);
        done.iter_mut().for_each(|set| set.sort_unstable());
        done.sort_unstable();
        done
    }

    /// Divides `set` so that no value of one span, NULL included, can be in two of the results.
    fn cut(&self, set: &[usize], span: usize) -> Vec<Vec<usize>> {
        let of = |extent: usize| &self.extents[extent].spans[span];
        let mut sorted = set.to_vec();
        sorted.sort_by_key(|&extent| &of(extent).values);
        let (mut sets, mut reach) = (Vec::<Vec<usize>>::new(), None);
        for extent in sorted {
            let (low, high) = of(extent).values.as_ref().map(|(low, high)| (low, high)).unzip();
            match sets.last_mut() {
                Some(last) if low <= reach => last.push(extent),
                _ => sets.push(vec![extent]),
            }
            reach = reach.max(high);
        }
        let (with_nulls, mut sets): (Vec<_>, Vec<_>) =
            sets.into_iter().partition(|set| set.iter().any(|&extent| of(extent).may_have_null));
        sets.extend(Some(with_nulls.concat()).filter(|set| !set.is_empty()));
        sets
    }

    /// The key and the division of a cluster that leave the most rows interior, the later of equals.
    fn best_edges(&self, divisions: [Vec<Vec<usize>>; 2]) -> Option<(usize, Vec<Piece>, Vec<usize>)> {
        let tries = divisions
            .iter()
            .filter(|units| units.len() > 1)
            .flat_map(|units| (0..self.keys).map(move |key| (units, key)));
        let (share, key, pieces, shared) = tries
            .map(|(units, key)| self.edges(units, key))
            // Row groups make smaller tables than files, which is worth a few more rows at their edges.
            .max_by_key(|(share, ..)| (share * 10.0).round() as u32)?;
        (share >= MIN_INTERIOR_SHARE).then_some((key, pieces, shared))
    }

    /// Gives each unit the values of `key` above all that begin before it, and below all that begin after it.
    fn edges(&self, units: &[Vec<usize>], key: usize) -> (f64, usize, Vec<Piece>, Vec<usize>) {
        let bounds = |unit: &[usize]| {
            let spans = unit.iter().filter_map(|&extent| self.extents[extent].spans[key].values.as_ref());
            spans.map(|(low, high)| (low, high)).reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)))
        };
        let mut sorted: Vec<_> = units.iter().map(|unit| (bounds(unit), unit)).collect();
        sorted.sort();
        let (mut pieces, mut shared, mut above) = (Vec::new(), Vec::new(), &Point::Least);
        let (mut interior, mut all) = (0.0, 0.0);
        for (index, &(bounds, unit)) in sorted.iter().enumerate() {
            let below = sorted.get(index + 1).and_then(|next| next.0).map_or(&Point::Greatest, |(low, _)| low);
            let share = bounds.map_or(0.0, |bounds| share_between(bounds, (above, below)));
            if share > 0.0 {
                pieces.push(Piece { extents: unit.clone(), between: Some((key, above.clone(), below.clone())) });
            } else {
                shared.extend(unit);
            }
            above = bounds.map_or(above, |(_, high)| above.max(high));
            let rows = self.rows(unit) as f64;
            (interior, all) = (interior + rows * share, all + rows);
        }
        (interior / f64::max(all, 1.0), key, pieces, shared)
    }

    fn join_small(&self, layout: &mut Layout, most: u64) {
        let mut rows = 0u64;
        for piece in std::mem::take(&mut layout.ranges) {
            let own = self.rows(&piece.extents);
            rows = rows.saturating_add(own);
            match layout.ranges.last_mut() {
                Some(last) if rows <= most && last.between.is_none() && piece.between.is_none() => {
                    last.extents.extend(piece.extents);
                }
                _ => {
                    rows = own;
                    layout.ranges.push(piece);
                }
            }
        }
    }

    /// Puts the largest ranges first, and shares out those that would give one thread more than `most` rows.
    fn balance(&self, layout: &mut Layout, most: u64) {
        if self.threads == 1 {
            return;
        }
        layout.ranges.sort_by_cached_key(|piece| std::cmp::Reverse(self.rows(&piece.extents)));
        let mut loads = vec![0u64; self.threads];
        layout.ranges.retain(|piece| {
            let least = (0..loads.len()).min_by_key(|&thread| loads[thread]).unwrap_or(0);
            let load = loads[least].saturating_add(self.rows(&piece.extents));
            let stays = load <= most || matches!(piece.extents[..], [only] if !self.extents[only].is_divisible);
            if stays {
                loads[least] = load;
            } else {
                layout.shared.extend(&piece.extents);
                layout.was_balanced = true;
            }
            stays
        });
    }
}
