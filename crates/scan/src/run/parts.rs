//! Hands a scan's files and row groups to an operator, with what metadata says of them.
//!
//! The operator takes all of them before any scanner steps. Each must then be given back once:
//! to a scanner of its own, or to the queue that the other scanners share.

use std::sync::Arc;

use nilas_kernels::RowMask;

use super::columns::Columns;
use super::file::OpenFile;
use super::queue::{Queue, Work};
use super::{Scan, Scanner};
use crate::{Bucket, Counter, Error, FileTask, Result, Summary};

/// A file, or one row group of it.
pub struct Part {
    work: Work,
    share: f64,
    /// Its rows, deleted or not, if they are known.
    pub rows: Option<u64>,
    /// Which of the table's declared ranges holds it.
    pub range: Option<usize>,
    /// The summary of each column that was asked about.
    pub summaries: Vec<Summary>,
    /// The buckets that each of those columns lies in.
    pub buckets: Vec<Vec<Bucket>>,
}

impl Part {
    /// Whether it is a whole file, which several threads could share.
    pub fn is_file(&self) -> bool {
        matches!(self.work, Work::File(_))
    }
}

impl Scan {
    /// Some more of the files, perhaps none, or `None` once all are taken. Several threads may ask at once.
    ///
    /// The `columns` must be among those that the scan returns.
    pub fn take_files(&self, columns: &[usize]) -> Result<Option<Vec<Part>>> {
        let Some((work, mut claim)) = self.queue.next() else {
            return Ok(None);
        };
        let Work::Group(group) = work else {
            let groups = self.plan()?;
            claim.parts = groups.into_iter().map(Work::Group).collect();
            return Ok(Some(Vec::new()));
        };
        let mut share = std::mem::take(&mut claim.share);
        drop(claim);
        let files = group.files()?;
        match files.len() {
            0 => self.queue.finished(share),
            count => share /= count as f64,
        }
        let part = |task: Box<dyn FileTask>| Part {
            share,
            rows: task.rows(),
            range: task.range().map(|(_, range)| range),
            summaries: columns.iter().map(|&column| task.summary(column)).collect(),
            buckets: columns.iter().map(|&column| task.buckets(column)).collect(),
            work: Work::File(task),
        };
        Ok(Some(files.into_iter().map(part).collect()))
    }

    /// Opens a file, and returns its row groups. The file stays open as long as they last.
    pub fn row_groups_of(&self, part: Part, columns: &[usize]) -> Result<Vec<Part>> {
        let Work::File(task) = part.work else { return Ok(vec![part]) };
        if self.rules_out_now(&*task) {
            self.queue.finished(part.share);
            return Ok(Vec::new());
        }
        let file = Arc::new(OpenFile::open(task, self)?);
        self.context.count(Counter::FilesRead, 1);
        let groups = || file.row_groups();
        let share = part.share / groups().count().max(1) as f64;
        let group = |(group, &rows): (usize, &usize)| {
            let summaries =
                columns.iter().zip(&part.summaries).map(|(&column, all)| file.summary(group, column).and(all));
            let (work, buckets) = (Work::RowGroup(file.clone(), group), part.buckets.clone());
            Part { work, share, rows: Some(rows as u64), range: part.range, summaries: summaries.collect(), buckets }
        };
        Ok(groups().map(group).collect())
    }

    /// The same file with what its footer says, and closed again.
    pub fn with_footer(&self, mut part: Part, columns: &[usize]) -> Result<Part> {
        let Work::File(task) = part.work else { return Ok(part) };
        let file = OpenFile::open(task, self)?;
        let groups = file.reader.row_groups();
        for (&column, known) in columns.iter().zip(&mut part.summaries) {
            let all = (0..groups.len()).map(|group| file.summary(group, column)).reduce(|all, one| all.or(&one));
            *known = all.unwrap_or(Summary::UNKNOWN).and(known);
        }
        let rows = groups.iter().fold(0u64, |sum, &rows| sum.saturating_add(rows as u64));
        Ok(Part { work: Work::File(file.task), rows: Some(rows), ..part })
    }

    /// The same part, once all of its rows are known to lie in its declared range: by its bounds, or by reading its keys.
    pub fn verified(&self, mut part: Part) -> Result<Part> {
        let check = |file: &Arc<OpenFile>, group: usize| {
            let (mut columns, step) =
                (Columns::new(file.clone(), group, self.context.clone()), self.context.batch_rows);
            let rows = if file.may_leave_range(group) { columns.rows() } else { 0 };
            let keys = self.table().ranges().into_iter().flat_map(|ranges| ranges.keys()).map(|key| key.column);
            let _held =
                (rows != 0).then(|| file.reader.prefetch(group, &file.stored_columns(keys)).started(&self.context));
            (0..rows)
                .step_by(step)
                .try_for_each(|start| columns.check_range(start, &RowMask::filled(step.min(rows - start), true)))
        };
        part.work = match part.work {
            Work::RowGroup(file, group) => check(&file, group).map(|()| Work::RowGroup(file, group))?,
            Work::File(task) => {
                let file = Arc::new(OpenFile::open(task, self)?);
                (0..file.reader.row_groups().len()).try_for_each(|group| check(&file, group))?;
                Work::File(Arc::into_inner(file).ok_or_else(|| Error::internal("a checked file is still in use"))?.task)
            }
            other => other,
        };
        Ok(part)
    }

    /// A scanner that returns the rows of `parts`, and no others.
    pub fn scanner_of(self: &Arc<Self>, parts: Vec<Part>) -> Scanner {
        self.queue.finished(parts.iter().map(|part| part.share).sum());
        let queue = Queue::empty();
        queue.extend(parts.into_iter().map(|part| (part.work, 0.0)));
        Scanner::new(self.clone(), Some(Arc::new(queue)))
    }

    /// Leaves `parts` to the scanners that share the queue.
    pub fn give_back(&self, parts: Vec<Part>) {
        self.queue.extend(parts.into_iter().map(|part| (part.work, part.share)));
    }

    /// Whether a runtime filter proves that the file need not be opened.
    pub(super) fn rules_out_now(&self, task: &dyn FileTask) -> bool {
        let filters = self.runtime_filters();
        let ruled_out = filters.is_some_and(|filters| filters.iter().any(|filter| task.ruled_out(&filter.condition)));
        self.context.count(Counter::FilesRuntimePruned, ruled_out.into());
        ruled_out
    }
}
