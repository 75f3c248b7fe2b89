//! One thread's part of a scan, in steps short enough that its caller can cancel between them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{RecordBatch, RecordBatchOptions};

use super::ahead::{Expanded, Ready};
use super::costs::Costs;
use super::file::OpenFile;
use super::queue::{Queue, Work};
use super::row_group::RowGroupScan;
use super::{Scan, coded};
use crate::{Counter, Error, ErrorKind, FileTask, Result, Switch};

/// Small batches are joined for at most this many steps, so that rare rows still come out early.
const MAX_HELD_STEPS: usize = 128;

/// What one step of a [`Scanner`] gave.
#[derive(Debug)]
pub enum Step {
    /// Some rows, at most a batch of them.
    Batch(RecordBatch),
    /// No rows yet.
    Working,
    /// There are no more rows for this scanner.
    Done,
}

/// Pulls work from its scan until none is left.
pub struct Scanner {
    scan: Arc<Scan>,
    /// Work that is this scanner's alone, in place of the scan's queue.
    own: Option<Arc<Queue>>,
    costs: Costs,
    /// The row group under way, and its share of the scan.
    current: Option<(Box<RowGroupScan>, f64)>,
    /// Rows counted from metadata, still to be returned without columns.
    counted: u64,
    /// Small batches that wait to be joined, their rows, and the steps that they may still wait.
    held: (Vec<RecordBatch>, usize, usize),
    ready: VecDeque<RecordBatch>,
}

impl Scanner {
    pub(super) fn new(scan: Arc<Scan>, own: Option<Arc<Queue>>) -> Self {
        Self {
            scan,
            own,
            costs: Costs::default(),
            current: None,
            counted: 0,
            held: Default::default(),
            ready: VecDeque::new(),
        }
    }

    /// Does a little work. After an error, the scan's other scanners end early.
    pub fn step(&mut self) -> Result<Step> {
        let more = !self.ready.is_empty() || self.advance().inspect_err(|_| self.scan.queue.stop())?;
        let Some(batch) = self.ready.pop_front() else {
            return Ok(if more { Step::Working } else { Step::Done });
        };
        self.scan.context.count(Counter::RowsReturned, batch.num_rows());
        Ok(Step::Batch(batch))
    }

    /// Whether the next step may wait for the network.
    pub fn may_wait(&mut self) -> bool {
        let is_at_hand = |scanner: &mut Self| {
            let has_arrived = scanner.current.as_mut().is_some_and(|(group, _)| group.has_arrived());
            has_arrived || !scanner.ready.is_empty() || scanner.counted != 0
        };
        self.scan.is_remote() && !is_at_hand(self)
    }

    /// False once there is nothing more to do.
    fn advance(&mut self) -> Result<bool> {
        let scan = self.scan.clone();
        let mut more = scan.request.limit.is_none_or(|limit| scan.returned.load(Relaxed) < limit);
        if !more {
            self.current = None;
            scan.queue.stop();
        } else if self.counted != 0 {
            let rows = self.counted.min(scan.context.batch_rows as u64);
            self.counted -= rows;
            let options = RecordBatchOptions::new().with_row_count(Some(rows as usize));
            self.hold(RecordBatch::try_new_with_options(scan.request.schema.clone(), Vec::new(), &options)?)?;
        } else if let Some((group, share)) = &mut self.current {
            let batch = group.next_span(&scan, &mut self.costs).map_err(|error| in_file(error, group.path()))?;
            if group.is_done() {
                scan.queue.finished(*share);
                self.current = None;
            }
            batch.map_or(Ok(()), |batch| self.hold(batch))?;
        } else {
            more = self.take_work(&scan)?;
        }
        self.held.2 = self.held.2.saturating_sub(1);
        if !more || self.held.2 == 0 {
            self.release()?;
        }
        Ok(more)
    }

    fn take_work(&mut self, scan: &Arc<Scan>) -> Result<bool> {
        let own = self.own.clone();
        let queue = own.as_deref().unwrap_or(&scan.queue);
        if scan.is_remote && scan.context.on(Switch::ReadAhead) {
            let next = queue.ahead(scan).next(scan)?;
            return Ok(next.map(|(ready, share)| self.take_up(ready, share)).is_some());
        }
        let Some((work, mut claim)) = queue.next() else {
            return Ok(false);
        };
        let share = std::mem::take(&mut claim.share);
        // No work comes of a row group, so no thread need wait for it.
        let mut claim = Some(claim).filter(|_| !matches!(work, Work::RowGroup(..)));
        match (scan.expand(work)?, &mut claim) {
            (Expanded::Ready(ready), _) => self.take_up(ready, share),
            (Expanded::Parts(parts), Some(claim)) => (claim.parts, claim.share) = (parts, share),
            (Expanded::Parts(_), None) => scan.queue.finished(share),
        }
        Ok(true)
    }

    fn take_up(&mut self, ready: Ready, share: f64) {
        match ready {
            Ready::RowGroup(mut group) => {
                group.fetch(&self.scan);
                self.current = Some((group, share));
            }
            Ready::Counted(rows) => {
                self.scan.queue.finished(share);
                self.counted = rows;
            }
        }
    }

    /// Passes a batch on, or keeps it to be joined with the next ones if it is small.
    fn hold(&mut self, batch: RecordBatch) -> Result<()> {
        let (rows, half) = (batch.num_rows(), self.scan.context.batch_rows / 2);
        // The scan's first rows do not wait, so that a top-k can set its filter from them.
        let first = self.scan.returned.fetch_add(rows, Relaxed) == 0;
        if rows >= half || self.held.0.last().is_some_and(|last| !coded::cheap_to_join(last, &batch)) {
            self.release()?;
        }
        if self.held.0.is_empty() {
            self.held.2 = MAX_HELD_STEPS;
        }
        self.held.0.push(batch);
        self.held.1 += rows;
        if first || self.held.1 >= half { self.release() } else { Ok(()) }
    }

    fn release(&mut self) -> Result<()> {
        let batch = match std::mem::take(&mut self.held).0 {
            held if held.len() > 1 => coded::join(&held).map_err(Error::internal)?,
            mut held => match held.pop() {
                Some(only) => only,
                None => return Ok(()),
            },
        };
        let (rows, most) = (batch.num_rows(), self.scan.context.batch_rows);
        if rows <= most {
            self.ready.push_back(batch);
        } else {
            self.ready.extend((0..rows).step_by(most).map(|start| batch.slice(start, most.min(rows - start))));
        }
        Ok(())
    }
}

impl Scan {
    /// Takes a piece of work one level down.
    pub(super) fn expand(&self, work: Work) -> Result<Expanded> {
        Ok(match work {
            Work::Table => Expanded::Parts(self.plan()?.into_iter().map(Work::Group).collect()),
            Work::Group(group) => {
                let files = self.best_first(group.files()?, |file, column| file.summary(column));
                Expanded::Parts(files.into_iter().map(Work::File).collect())
            }
            Work::File(task) => self.open(task)?,
            Work::RowGroup(file, group) => {
                match RowGroupScan::start(self, file.clone(), group)
                    .map_err(|error| in_file(error, file.task.path()))?
                {
                    Some(started) => Expanded::Ready(Ready::RowGroup(Box::new(started))),
                    None => Expanded::Parts(Vec::new()),
                }
            }
        })
    }

    /// The row groups of a file, unless it need not be opened.
    fn open(&self, task: Box<dyn FileTask>) -> Result<Expanded> {
        let (request, context) = (&self.request, &self.context);
        if self.rules_out_now(&*task) {
            return Ok(Expanded::Parts(Vec::new()));
        }
        let only_counts = request.projection.is_empty() && request.filters.is_empty();
        if only_counts && task.only_row_groups().is_none() && context.on(Switch::MetadataCounts) {
            let rows = if self.keeps_deleted() { task.rows() } else { task.live_rows()? };
            if let Some(rows) = rows {
                context.count(Counter::FilesCounted, 1);
                context.count(Counter::RowsCounted, rows as usize);
                return Ok(Expanded::Ready(Ready::Counted(rows)));
            }
        }
        let file = Arc::new(OpenFile::open_to_scan(task, self)?);
        context.count(Counter::FilesRead, 1);
        let groups = file.row_groups().map(|(group, _)| group).collect();
        let groups = self.best_first(groups, |&group, column| file.summary(group, column));
        Ok(Expanded::Parts(groups.into_iter().map(|group| Work::RowGroup(file.clone(), group)).collect()))
    }
}

/// Names the data file, unless the error is the query's own.
fn in_file(error: Error, path: &str) -> Error {
    if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Memory) { error } else { error.in_file(path) }
}
