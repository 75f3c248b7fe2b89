//! Collects a scan's parts with their spans, and turns their layout into an aggregate's work.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::ExecutionPlan;
use nilas_scan::{Bucket, Part, Scan, Summary, Value};
use parking_lot::Mutex;

use super::interior::Interior;
use super::layout::{Cutter, Extent, Layout};
use super::lineage::{self, Traced};
use super::span::Span;
use super::{declared, monotone};
use crate::aggregate::in_parallel;
use crate::scan::on_scan;

/// Up to this many files are opened at once and cut by row groups. More are work enough for every thread.
pub(crate) const MAX_OPEN_FILES: usize = 128;

/// Up to this many files of a table without bounds have their footers read an extra time.
pub(crate) const MAX_FOOTERS: usize = 2048;

/// Reading from a store is mostly waiting, so this many manifests or footers are read at once.
pub(crate) const REMOTE_READERS: usize = 64;

/// Parts that one thread scans together.
pub(crate) struct Range {
    pub(crate) parts: Vec<Part>,
    pub(crate) interior: Interior,
}

pub(crate) struct Survey {
    /// Its queue holds the parts that are in no range.
    pub(crate) scan: Arc<Scan>,
    pub(crate) ranges: Vec<Range>,
    /// Which groups must be merged: `none`, `edges` or `all`.
    pub(crate) merge: &'static str,
    pub(crate) reason: String,
}

/// Begins the scan under `input` and cuts it into ranges for `keys`, or says why it has left the scan alone.
pub(crate) async fn survey(
    input: &dyn ExecutionPlan,
    keys: &[Arc<dyn PhysicalExpr>],
    fields: &[FieldRef],
    threads: usize,
) -> Result<Result<Survey, &'static str>> {
    let Some(source) = lineage::source(input) else { return Ok(Err("its rows do not come straight from a table")) };
    let traced: Vec<_> = keys.iter().enumerate().filter_map(|(key, it)| lineage::trace(key, it, input)).collect();
    if traced.is_empty() {
        return Ok(Err("no key is known to follow the order of a column"));
    }
    let Some(scan) = source.begin_for_parts() else { return Ok(Err("its scan stops at a limit")) };
    let files = files(&scan, traced.iter().map(|traced| traced.column).collect(), threads).await?;

    let declared = scan.table().ranges();
    let safe: Vec<_> = declared.map_or(Vec::new(), |ranges| {
        (0..ranges.splits()).map(|split| declared::separates(ranges, split, &traced)).collect()
    });
    // A finished group cannot be taken back, and a limit may end the query before a stray row is met.
    let files = if safe.contains(&true) { verified(&scan, files, threads).await? } else { files };
    let (extents, sources) = extents(&files, &traced, &safe);
    let declared = declared.map(|_| !safe.contains(&false));
    let layout = Cutter { extents: &extents, keys: traced.len(), threads, declared }.layout();
    let used: BTreeSet<_> = layout.used.iter().map(|&span| fields[traced[sources[span]].key].name().as_str()).collect();
    let (merge, reason) = describe(&layout, &safe, Vec::from_iter(used));

    // Bounds show where `date_bin` may make NULL of a value, but a declaration does not.
    let binned = traced.iter().filter(|traced| safe.contains(&true) && !traced.is_unchanged());
    let not_null: Vec<_> = binned.map(|traced| traced.key).collect();
    let mut parts: Vec<_> = files.into_iter().flatten().map(Some).collect();
    let mut take = |extents: &[usize]| extents.iter().filter_map(|&extent| parts[extent].take()).collect();
    scan.give_back(take(&layout.shared));
    let ranges = layout.ranges.into_iter().map(|piece| {
        let between = piece.between.map(|(key, above, below)| (traced[key].key, above, below));
        Range { parts: take(&piece.extents), interior: Interior { between, not_null: not_null.clone() } }
    });
    Ok(Ok(Survey { ranges: ranges.collect(), scan, merge, reason }))
}

/// The parts of each file, with the summaries of `columns`.
async fn files(scan: &Arc<Scan>, columns: Arc<[usize]>, threads: usize) -> Result<Vec<Vec<Part>>> {
    let threads = if scan.is_remote() { REMOTE_READERS } else { threads };
    let list = |(scan, columns): (Arc<Scan>, Arc<[usize]>)| async move {
        let mut files = Vec::new();
        let take = |columns: Arc<[usize]>| on_scan(&scan, move |scan| scan.take_files(&columns));
        while let Some(more) = take(columns.clone()).await? {
            files.extend(more);
            tokio::task::consume_budget().await;
        }
        Ok(files)
    };
    let each_thread = (0..threads).map(|_| (scan.clone(), columns.clone()));
    let files: Vec<Part> = in_parallel(each_thread.map(list)).await?.into_iter().flatten().collect();
    let count = files.len();
    if count > MAX_OPEN_FILES && (count > MAX_FOOTERS || files.iter().all(|file| file.rows.is_some())) {
        return Ok(files.into_iter().map(|file| vec![file]).collect());
    }
    let open = move |scan: &Scan, file: Part| match count <= MAX_OPEN_FILES {
        true => scan.row_groups_of(file, &columns),
        false => scan.with_footer(file, &columns).map(|file| vec![file]),
    };
    each_file(scan, files, threads, open, tokio::task::consume_budget).await
}

/// The same parts, once each is known to keep to its declared range.
async fn verified(scan: &Arc<Scan>, files: Vec<Vec<Part>>, threads: usize) -> Result<Vec<Vec<Part>>> {
    let verify = |scan: &Scan, parts: Vec<Part>| parts.into_iter().map(|part| scan.verified(part)).collect();
    each_file(scan, files, threads, verify, tokio::task::yield_now).await
}

/// The parts that `work` makes of each of `files`, in their order. A thread takes a `pause` after each file.
async fn each_file<File: Send + 'static, Pause: Future<Output = ()> + Send + 'static>(
    scan: &Arc<Scan>,
    files: Vec<File>,
    threads: usize,
    work: impl Fn(&Scan, File) -> nilas_scan::Result<Vec<Part>> + Clone + Send + Sync + 'static,
    pause: fn() -> Pause,
) -> Result<Vec<Vec<Part>>> {
    let waiting = Arc::new(Mutex::new(files.into_iter().enumerate()));
    let thread = |_| {
        let (scan, waiting, work) = (scan.clone(), waiting.clone(), work.clone());
        async move {
            let (mut done, next) = (Vec::new(), || waiting.lock().next());
            while let Some((index, file)) = next() {
                let work = work.clone();
                done.push((index, on_scan(&scan, move |scan| work(scan, file)).await?));
                pause().await;
            }
            Ok(done)
        }
    };
    let mut done: Vec<_> = in_parallel((0..threads).map(thread)).await?.into_iter().flatten().collect();
    done.sort_unstable_by_key(|(index, _)| *index);
    Ok(done.into_iter().map(|(_, parts)| parts).collect())
}

/// The extent of each part, and which of `traced` each of their spans comes from.
fn extents(files: &[Vec<Part>], traced: &[Traced], safe: &[bool]) -> (Vec<Extent>, Vec<usize>) {
    let parts = || files.iter().flatten();
    let sections = safe.iter().scan(0, |section, &safe| {
        *section += usize::from(safe);
        Some(*section)
    });
    let sections: Vec<_> = std::iter::once(0).chain(sections).collect();
    let extent = |file: usize, part: &Part| Extent {
        file,
        // Where sizes are unknown, files count alike.
        rows: part.rows.unwrap_or(1 << 20),
        is_divisible: part.is_file(),
        section: part.range.map_or(0, |range| sections[range]),
        spans: Vec::new(),
    };
    let all = files.iter().enumerate().flat_map(|(file, parts)| parts.iter().map(move |part| (file, part)));
    let mut extents: Vec<_> = all.map(|(file, part)| extent(file, part)).collect();
    let known: Vec<_> = parts().map(|part| (&part.summaries[..], &part.buckets[..])).collect();
    let sources = add_spans(&mut extents, &known, traced);
    (extents, sources)
}

/// The summary and the buckets of each traced key's column in some rows.
pub(super) type Known<'a> = (&'a [Summary], &'a [Vec<Bucket>]);

/// Gives each extent its spans, and returns which of `traced` each of those comes from.
pub(super) fn add_spans(extents: &mut [Extent], known: &[Known], traced: &[Traced]) -> Vec<usize> {
    let (mut sources, parts) = (Vec::new(), || known.iter());
    let mut add = |source: usize, summaries: Vec<Summary>| {
        sources.push(source);
        extents.iter_mut().zip(summaries).for_each(|(extent, summary)| extent.spans.push(Span::of(summary)));
    };
    for (index, traced) in traced.iter().enumerate() {
        add(index, through(traced, parts().map(|(summaries, _)| summaries[index].clone()).collect()));
    }
    for (index, _) in traced.iter().enumerate().filter(|(_, traced)| traced.is_unchanged()) {
        let counts: BTreeSet<_> = parts().flat_map(|(_, all)| &all[index]).map(|bucket| bucket.count).collect();
        for count in counts {
            let bucket = |(_, buckets): &Known| {
                let Some(bucket) = buckets[index].iter().find(|it| it.count == count) else {
                    return Summary::UNKNOWN;
                };
                let (number, null) = (bucket.number.map(Value::Int), bucket.number.is_none());
                Summary {
                    low: number.clone(),
                    high: number,
                    may_have_null: null,
                    may_have_value: !null,
                    ..Summary::UNKNOWN
                }
            };
            add(index, parts().map(bucket).collect());
        }
    }
    sources
}

/// The summaries of a key, from those of its column.
fn through(traced: &Traced, summaries: Vec<Summary>) -> Vec<Summary> {
    if traced.steps.is_empty() {
        return summaries;
    }
    let ends = summaries.iter().flat_map(|summary| [summary.low.clone(), summary.high.clone()]);
    let ends = monotone::apply(&traced.steps, ends.collect());
    let map = |(summary, ends): (Summary, &[Option<Value>])| match ends {
        [low @ Some(_), high @ Some(_)] => Summary { low: low.clone(), high: high.clone(), ..summary },
        _ if !summary.may_have_value => summary,
        // Beyond an end that is unknown, the function may give NULL.
        _ => Summary::UNKNOWN,
    };
    summaries.into_iter().zip(ends.chunks(2)).map(map).collect()
}

/// Which groups must be merged, and why.
fn describe(layout: &Layout, safe: &[bool], used: Vec<&str>) -> (&'static str, String) {
    let has_edges = layout.ranges.iter().any(|range| range.between.is_some());
    let merge = match layout.shared.is_empty() {
        true if !has_edges => "none",
        false if layout.ranges.is_empty() => "all",
        _ => "edges",
    };
    let crossed = safe.iter().filter(|safe| !**safe).count();
    let mut reasons = Vec::new();
    match crossed {
        _ if safe.is_empty() => {}
        0 => reasons.push("no group crosses a declared split".to_owned()),
        _ => reasons.push(format!("groups may cross {crossed} of {} declared splits", safe.len())),
    }
    if !used.is_empty() {
        let how = if has_edges { "overlap only in part" } else { "lie apart" };
        reasons.push(format!("files or row groups {how} in {}", used.join(" and ")));
    }
    if layout.was_balanced {
        reasons.push("a range too large for one thread is shared".to_owned());
    } else if !layout.shared.is_empty() {
        let which = if merge == "all" { "the" } else { "some" };
        reasons.push(format!("no key's bounds tell {which} files or row groups apart"));
    } else if reasons.is_empty() {
        reasons.push("one thread reads every row".to_owned());
    }
    (merge, reasons.join("; "))
}
