//! Estimates the share of rows that filters leave: on a sample where that is cheap, and else from bounds.
//!
//! Filters that are tried on the sample are tried together, so that their correlation shows.

use std::collections::BTreeMap;
use std::ops::Bound;

use arrow::array::ArrayRef;
use nilas_kernels::RowMask;

use super::survey::{RowGroup, Survey};
use super::{Question, columns, spread};
use crate::{Condition, Filter, Outcome, Summary, Test, Value};

const MAX_SAMPLED_GROUPS: usize = 4;

/// The rows sampled in all, which tell a share of one in a hundred within a fifth.
const SAMPLE_ROWS: usize = 4096;

/// A longer row group is sampled in its first rows only, which bounds the mask.
const MAX_SPAN_ROWS: usize = 1 << 20;

/// With fewer passing rows than this, the sample says little more than that they are rare.
const FEW_HITS: f64 = 8.0;

pub(super) struct Shares {
    /// The share of the kept files' rows that pass.
    pub(super) of_rows: f64,
    /// For each column with filters of its own, the share of its values that pass them.
    pub(super) of_values: Vec<(usize, f64)>,
}

/// The filters that read the same columns.
struct Conjunct<'a> {
    columns: &'a [usize],
    filters: Vec<&'a (Filter, f64)>,
    /// The distinct values of each column.
    distinct: Vec<f64>,
}

pub(super) fn of(survey: &Survey, condition: &Condition, question: &Question) -> Shares {
    let mut by_columns = BTreeMap::<_, Vec<_>>::new();
    question.filters.iter().for_each(|filter| by_columns.entry(&filter.0.columns[..]).or_default().push(filter));
    let distinct = |&column: &usize| columns::describe(survey, column).distinct;
    let conjuncts: Vec<_> = by_columns
        .into_iter()
        .map(|(columns, filters)| Conjunct { columns, filters, distinct: columns.iter().map(distinct).collect() })
        .collect();

    let all: Vec<_> = survey.groups.iter().collect();
    let may_pass = |group: &&RowGroup| !condition.rules_out(|column, test| test.outcome(&group.summary(column)));
    let kept: Vec<_> = all.iter().copied().filter(may_pass).collect();
    let of_values = conjuncts.iter().filter(|conjunct| conjunct.columns.len() == 1);
    let of_values: Vec<_> = of_values.map(|conjunct| (conjunct.columns[0], conjunct.by_bounds(&all))).collect();
    if kept.is_empty() {
        // The passing rows, if there are any, lie in row groups that the survey left out.
        let unseen = 0.5 / all.len().max(1) as f64;
        let guessed: f64 = conjuncts.iter().map(|conjunct| conjunct.by_bounds(&[])).product();
        return Shares { of_rows: if conjuncts.is_empty() { 1.0 } else { guessed.min(unseen) }, of_values };
    }

    let (cheap, groups) = affordable(&conjuncts, &kept, question.sample_bytes);
    let groups = if survey.is_remote { groups.min(1) } else { groups };
    let sample = Sample::take(&cheap, &spread(kept.iter().copied(), groups));
    let unsampled = |conjunct: &&Conjunct| sample.is_none() || !cheap.iter().any(|it| it.columns == conjunct.columns);
    let by_bounds: f64 = conjuncts.iter().filter(unsampled).map(|conjunct| conjunct.by_bounds(&kept)).product();
    let sampled = sample.map_or(1.0, |sample| sample.share(&cheap, &kept));
    Shares { of_rows: rows(&kept) / rows(&all) * by_bounds * sampled, of_values }
}

fn rows(groups: &[&RowGroup]) -> f64 {
    groups.iter().map(|group| group.rows as f64).sum()
}

/// The conjuncts that `budget` bytes can try, cheapest first, and on how many row groups.
fn affordable<'a>(conjuncts: &'a [Conjunct], groups: &[&RowGroup], budget: u64) -> (Vec<&'a Conjunct<'a>>, usize) {
    let cost = |conjunct: &Conjunct| {
        // However well a column is compressed, its codes must be unpacked.
        let bytes = |group: &RowGroup, column| group.stored_bytes(column).max(group.rows as u64 / 4);
        let in_group = |group| conjunct.columns.iter().map(|&column| bytes(group, column)).fold(0, u64::saturating_add);
        groups.iter().copied().map(in_group).max().unwrap_or(0)
    };
    // Where bounds settle whole row groups, the rows are in some order, and a few row groups stand for no others.
    let scattered = conjuncts.iter().filter(|conjunct| !groups.iter().any(|group| conjunct.holds_for_all(group)));
    let mut costs: Vec<_> = scattered.map(|conjunct| (cost(conjunct), conjunct)).collect();
    costs.sort_by_key(|(cost, _)| *cost);
    let (mut cheap, mut spent) = (Vec::new(), 0);
    for (cost, conjunct) in costs {
        if cost <= budget - spent {
            spent += cost;
            cheap.push(conjunct);
        }
    }
    (cheap, MAX_SAMPLED_GROUPS.min((budget / spent.max(1)) as usize))
}

/// How many sampled rows pass each conjunct, and how many pass all.
struct Sample {
    rows: f64,
    each: Vec<f64>,
    all: f64,
}

impl Sample {
    /// `None` if there is nothing to try, a column cannot be read, or a filter fails on some value.
    fn take(conjuncts: &[&Conjunct], groups: &[&RowGroup]) -> Option<Self> {
        let mut sample = Self { rows: 0.0, each: vec![0.0; conjuncts.len()], all: 0.0 };
        for group in groups.iter().filter(|_| !conjuncts.is_empty()) {
            let mask = scattered(group.rows.min(MAX_SPAN_ROWS), SAMPLE_ROWS / groups.len());
            let mut all = RowMask::filled(mask.count(), true);
            for (conjunct, hits) in conjuncts.iter().zip(&mut sample.each) {
                let values: Vec<ArrayRef> =
                    conjunct.columns.iter().map(|&column| group.read(column, &mask)).collect::<Option<_>>()?;
                let mut passed = RowMask::filled(all.len(), true);
                for (filter, _) in &conjunct.filters {
                    passed.intersect(0, filter.predicate.evaluate(&values).ok()?.bits());
                }
                *hits += passed.count() as f64;
                all.intersect(0, passed.bits());
            }
            sample.rows += all.len() as f64;
            sample.all += all.count() as f64;
        }
        (sample.rows > 0.0).then_some(sample)
    }

    fn share(&self, conjuncts: &[&Conjunct], kept: &[&RowGroup]) -> f64 {
        if self.all >= FEW_HITS || self.rows >= rows(kept) {
            return self.all / self.rows;
        }
        let alone = |(conjunct, &hits): (&&Conjunct, &f64)| match hits {
            0.0 => conjunct.by_bounds(kept).min(0.5 / self.rows),
            _ => hits / self.rows,
        };
        let independent: f64 = conjuncts.iter().zip(&self.each).map(alone).product();
        independent.clamp(self.all / 2.0 / self.rows, (self.all + 1.0) * 2.0 / self.rows)
    }
}

/// About `wanted` of `rows` rows: one in each stretch, at a place that follows no period of the data.
fn scattered(rows: usize, wanted: usize) -> RowMask {
    let (mut mask, stride) = (RowMask::default(), rows.div_ceil(wanted));
    for start in (0..rows).step_by(stride) {
        let (len, mixed) = (stride.min(rows - start), (start as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let place = ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as usize % len;
        mask.push_run(false, place);
        mask.push_run(true, 1);
        mask.push_run(false, len - place - 1);
    }
    mask
}

impl Conjunct<'_> {
    fn holds_for_all(&self, group: &RowGroup) -> bool {
        let judge = &mut |column, test: &Test| test.outcome(&group.summary(column));
        self.filters.iter().all(|(filter, _)| filter.condition.outcome(judge) == Outcome::All)
    }

    /// The share of the rows of `groups` that pass, if values are spread evenly between their bounds.
    fn by_bounds(&self, groups: &[&RowGroup]) -> f64 {
        let within = |group: Option<&RowGroup>| {
            let (mut product, mut range) = (1.0, 1.0);
            for (filter, guess) in &self.filters {
                match (self.share(&filter.condition, group), &filter.condition) {
                    // The two ends of a range cut off different rows.
                    (Some(share), Condition::Test(_, Test::Range(..))) => range -= 1.0 - share,
                    (share, _) => product *= share.unwrap_or(*guess),
                }
            }
            product * f64::max(range, 0.0)
        };
        match groups {
            [] => within(None),
            _ => groups.iter().map(|group| within(Some(group)) * group.rows as f64).sum::<f64>() / rows(groups),
        }
    }

    fn share(&self, condition: &Condition, group: Option<&RowGroup>) -> Option<f64> {
        match condition {
            Condition::Unknown => None,
            Condition::And(parts) => parts.iter().map(|part| self.share(part, group)).product(),
            Condition::Or(parts) => {
                parts.iter().map(|part| self.share(part, group)).sum::<Option<f64>>().map(|sum| sum.min(1.0))
            }
            Condition::Test(column, test) => {
                let distinct = self.distinct[self.columns.iter().position(|own| own == column)?];
                let valid = group.map(|group| group.valid_rows(*column) / group.rows as f64);
                test_share(test, &group.map_or(Summary::UNKNOWN, |group| group.summary(*column)), distinct, valid)
            }
        }
    }
}

fn test_share(test: &Test, summary: &Summary, distinct: f64, valid: Option<f64>) -> Option<f64> {
    let number = |value: &Value| match value {
        Value::Int(int) => Some(*int as f64),
        Value::Float(float) => Some(*float).filter(|float| float.is_finite()),
        Value::Bytes(_) => None,
    };
    // An integer takes up the room to the next one.
    let step = if matches!(summary.low, Some(Value::Int(_))) { 1.0 } else { 0.0 };
    let bounds = summary.low.as_ref().and_then(number).zip(summary.high.as_ref().and_then(number));
    let bounds = bounds.map(|(low, high)| (low, high + step)).filter(|(low, high)| low < high);
    let values_here = bounds.filter(|_| step > 0.0).map_or(distinct, |(low, high)| distinct.min(high - low)).max(1.0);
    let of_valid = match (test.outcome(summary), test) {
        (Outcome::None, _) => return Some(0.0),
        (Outcome::All, _) => return Some(1.0),
        (_, Test::IsNull) => return valid.map(|valid| 1.0 - valid),
        (_, Test::NotNull) => 1.0,
        (_, Test::In(values)) => values.len() as f64 / values_here,
        (_, Test::NotIn(values)) => (1.0 - values.len() as f64 / values_here).max(1.0 / values_here),
        (_, Test::Range(from, to)) => {
            let (low, high) = bounds?;
            let end = |bound: &Bound<Value>, open: f64, included: f64| match bound {
                Bound::Unbounded => Some(open),
                Bound::Included(value) => Some(number(value)? + included),
                Bound::Excluded(value) => Some(number(value)? + step - included),
            };
            (end(to, high, step)?.min(high) - end(from, low, 0.0)?.max(low)) / (high - low)
        }
    };
    of_valid.is_finite().then(|| of_valid.clamp(0.0, 1.0) * valid.unwrap_or(1.0))
}
