//! Lists the files of a plan's scans on the coordinator, once, so that every attempt reads the same ones.
//!
//! Footers are read only if the query is large enough for workers, and then only where they let a large file be
//! divided, or may prove that groups lie apart.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use nilas_scan::{Address, Binding, Bucket, Condition, Context, FileGroup, FileTask, Source, Summary, is_web, redact};
use parking_lot::Mutex;

use super::share::{Share, SharedFile};
use super::{Aggregate, Plan, Portable};
use crate::ranges::{GroupKeys, MAX_FOOTERS, MAX_OPEN_FILES, REMOTE_READERS};
use crate::scan::{ScanExec, external};

/// A file is dealt out by row groups if fewer than this many of its size make a worker's share.
pub(super) const FILES_A_SHARE: u64 = 4;

/// The files of one scan.
#[derive(Debug)]
pub(crate) struct Listing {
    /// All of them.
    pub(super) whole: Share,
    /// In the order of their files.
    pub(super) units: Vec<Unit>,
    /// Those of the aggregate above, if there is one.
    pub(super) keys: Option<GroupKeys>,
}

/// A file or a row group.
#[derive(Debug)]
pub(crate) struct Unit {
    pub(crate) file: usize,
    pub(super) row_group: Option<usize>,
    pub(crate) bytes: u64,
    /// What is known of each key's column.
    pub(crate) summaries: Vec<Summary>,
    pub(crate) buckets: Vec<Vec<Bucket>>,
}

/// A scan whose files are known, and not yet opened.
struct Found {
    whole: Share,
    tasks: Vec<Box<dyn FileTask>>,
    keys: Option<GroupKeys>,
    context: Arc<Context>,
    /// The table's own columns, before the hidden ones.
    width: usize,
    only_counts: bool,
    threads: usize,
}

/// `plan` with the files of each scan that workers can run. `None` if there is none, or all hold under `least_bytes`.
pub fn list_files(plan: &Plan, portable: &Portable, workers: usize, least_bytes: u64) -> Result<Option<Plan>> {
    let mut scans = Vec::new();
    find_all(plan, None, portable, &mut scans)?;
    let files = scans.iter().flatten().flat_map(|found| &found.whole.files);
    if scans.iter().all(Option::is_none) || files.fold(0u64, |sum, file| sum.saturating_add(file.bytes)) < least_bytes {
        return Ok(None);
    }
    let mut scans = scans.into_iter();
    let listed = plan.clone().transform_down(|node| {
        let found = node.downcast_ref::<ScanExec>().and_then(|scan| Some((scan, scans.next()??)));
        let listed = found.map(|(scan, found)| Arc::new(scan.with_listing(found.into_listing(workers))) as Plan);
        Ok(listed.map_or(Transformed::no(node), Transformed::yes))
    });
    listed.data().map(Some)
}

/// Adds an entry for each scan, in the order of the plan. `keys` are those of an aggregate on just that scan.
fn find_all(node: &Plan, keys: Option<GroupKeys>, portable: &Portable, scans: &mut Vec<Option<Found>>) -> Result<()> {
    if let Some(scan) = node.downcast_ref() {
        scans.push(find(scan, keys, portable)?);
        return Ok(());
    }
    let mut keys = keys.or_else(|| Aggregate::of(node)?.traced_keys());
    node.children().into_iter().try_for_each(|input| find_all(input, keys.take(), portable, scans))
}

fn find(scan: &ScanExec, keys: Option<GroupKeys>, portable: &Portable) -> Result<Option<Found>> {
    let (Some((request, context)), (columns, predicates)) = (scan.request_to_ship(), scan.predicates()) else {
        return Ok(None);
    };
    let address = request.table.address().filter(|_| predicates.iter().all(|it| portable.expression(it, columns)));
    let is_plain = matches!(address, Some(Address::Files { .. }));
    let Some(mut whole) = address.and_then(|address| Share::of(address, &*request.table)) else { return Ok(None) };

    let context = Arc::new(context.apart());
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let threads = if request.table.is_remote() { REMOTE_READERS } else { cores() };
    let condition = Condition::And(request.filters.iter().map(|filter| filter.condition.clone()).collect());
    let groups = request.table.plan(&Arc::new(condition), &context).map_err(external)?;
    let expand = |group: Box<dyn FileGroup>| {
        let number = group.number() as u64;
        let file = |task: Box<dyn FileTask>| {
            let bytes = match task.bytes() {
                None if is_plain => Source::open(task.path(), &context)?.size(),
                recorded => recorded.unwrap_or(0),
            };
            Ok((SharedFile { group: number, path: task.recorded_path().into(), bytes, row_groups: Vec::new() }, task))
        };
        group.files()?.into_iter().map(file).collect::<nilas_scan::Result<Vec<_>>>()
    };
    let files = on_threads(groups, threads, expand).into_iter().collect::<Result<Vec<_>, _>>().map_err(external)?;
    let tasks: Vec<_>;
    (whole.files, tasks) = files.into_iter().flatten().unzip();

    // A share names its files by their paths, which must tell them apart and hold no secret.
    let mut seen = HashSet::new();
    let can_be_named = |file: &SharedFile| !is_web(&file.path) && redact(&file.path) == file.path;
    if !whole.files.iter().all(|file| can_be_named(file) && seen.insert(&file.path)) {
        return Ok(None);
    }
    let only_counts = request.projection.is_empty() && request.filters.is_empty();
    let width = request.table.schema().fields().len();
    Ok(Some(Found { whole, tasks, keys, context, width, only_counts, threads }))
}

impl Found {
    fn into_listing(self, workers: usize) -> Listing {
        let (files, columns) = (&self.whole.files, self.keys.as_ref().map_or(Vec::new(), GroupKeys::columns));
        let total = files.iter().fold(0u64, |sum, file| sum.saturating_add(file.bytes));
        let lacks_bounds = || self.tasks.iter().any(|task| task.rows().is_none());
        let wants_bounds =
            self.keys.is_some() && (files.len() <= MAX_OPEN_FILES || files.len() <= MAX_FOOTERS && lacks_bounds());
        let units = |file: usize| {
            let (task, bytes) = (&self.tasks[file], files[file].bytes.max(1));
            let summaries = columns.iter().map(|&column| task.summary(column)).collect();
            let buckets = columns.iter().map(|&column| task.buckets(column)).collect();
            let whole = Unit { file, row_group: None, bytes, summaries, buckets };
            let is_large = !self.only_counts && bytes > total / workers as u64 / FILES_A_SHARE;
            // What is wrong with a file is left for the scan to report, if the scan meets it.
            let row_groups = (wants_bounds || is_large).then(|| self.row_groups(&whole, &columns).ok()).flatten();
            row_groups.filter(|units| !units.is_empty()).unwrap_or_else(|| vec![whole])
        };
        let units = on_threads(Vec::from_iter(0..files.len()), self.threads, units).into_iter().flatten().collect();
        Listing { whole: self.whole, units, keys: self.keys }
    }

    fn row_groups(&self, whole: &Unit, columns: &[usize]) -> nilas_scan::Result<Vec<Unit>> {
        let task = &self.tasks[whole.file];
        let format = task.format()?;
        let _asked = Source::expect_footer(task.path(), task.bytes(), &self.context);
        let reader = format.open(task.path(), &self.context)?;
        let stored = |&column: &usize| match (column < self.width).then(|| task.bind(reader.schema(), column)) {
            Some(Ok(Binding::Stored(stored, adapter))) if adapter.keeps_values() => Some(stored),
            _ => None,
        };
        let stored: Vec<_> = columns.iter().map(stored).collect();
        let all_rows: f64 = reader.row_groups().iter().map(|&rows| rows as f64).sum();
        let unit = |(group, &rows): (usize, &usize)| {
            let summary = |(stored, all): (&Option<usize>, &Summary)| {
                stored.map_or(Summary::UNKNOWN, |stored| reader.summary(group, stored)).and(all)
            };
            Unit {
                file: whole.file,
                row_group: Some(group),
                bytes: (whole.bytes as f64 * rows as f64 / all_rows).ceil() as u64,
                summaries: stored.iter().zip(&whole.summaries).map(summary).collect(),
                buckets: whole.buckets.clone(),
            }
        };
        Ok(reader.row_groups().iter().enumerate().filter(|(_, rows)| **rows != 0).map(unit).collect())
    }
}

/// What `work`, which may block, makes of each item, in their order.
fn on_threads<I: Send, T: Send>(items: Vec<I>, threads: usize, work: impl Fn(I) -> T + Sync) -> Vec<T> {
    let (threads, waiting) = (threads.min(items.len()), Mutex::new(items.into_iter().enumerate()));
    let done = Mutex::new(Vec::new());
    let take = || {
        for (place, item) in std::iter::from_fn(|| waiting.lock().next()) {
            let result = work(item);
            done.lock().push((place, result));
        }
    };
    std::thread::scope(|scope| {
        // A thread that cannot start leaves its work to the others.
        (1..threads).for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, take)));
        take();
    });
    let mut done = done.into_inner();
    done.sort_unstable_by_key(|(place, _)| *place);
    done.into_iter().map(|(_, result)| result).collect()
}
