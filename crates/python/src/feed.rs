//! Carries a statement's batches from the workers to any other thread, a few at a time.
//!
//! A task fills a short queue and pauses while it is full, so a result that no one reads stops early. The lock is
//! never held while waiting for the GIL.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use nilas::Rows;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use crate::errors::Failure;
use crate::workers::Workers;

/// The most rows that [`Feed::peek`] can wait for: the queue is never full with fewer.
pub(crate) const PEEK_ROWS: usize = 64;

/// Enough for the workers to go on while the reader handles a batch.
const QUEUED_BATCHES: usize = 4;

pub(crate) const READ: &str = "this result has already been read: run the statement again, or keep what it returned";
pub(crate) const CLOSED: &str = "this result is closed";
pub(crate) const INTERRUPTED: &str = "this statement was interrupted";

#[derive(Default)]
struct Queue {
    /// None of them is empty.
    batches: VecDeque<RecordBatch>,
    /// What follows the batches, once that is known.
    end: Option<Result<(), Failure>>,
    /// Whether a reader has taken all the remaining rows for itself.
    claimed: bool,
}

impl Queue {
    fn rows(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    fn is_full(&self) -> bool {
        self.batches.len() >= QUEUED_BATCHES && self.rows() >= PEEK_ROWS
    }

    /// Why no one but its reader may have rows.
    fn refuse_claimed(&self) -> Result<(), Failure> {
        match &self.end {
            _ if !self.claimed => Ok(()),
            Some(Err(failure)) => Err(failure.clone()),
            _ => Err(Failure::State(READ)),
        }
    }

    fn pop(&mut self, most_rows: usize) -> Result<Option<RecordBatch>, Failure> {
        let Some(batch) = self.batches.pop_front() else { return self.end.clone().unwrap_or(Ok(())).map(|()| None) };
        if batch.num_rows() <= most_rows {
            return Ok(Some(batch));
        }
        self.batches.push_front(batch.slice(most_rows, batch.num_rows() - most_rows));
        Ok(Some(batch.slice(0, most_rows)))
    }
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    filled: Condvar,
    drained: Notify,
}

/// A running statement. Dropping it cancels the statement.
pub(crate) struct Feed {
    pub(crate) schema: SchemaRef,
    shared: Arc<Shared>,
    task: AbortHandle,
    _workers: Arc<Workers>,
}

impl Feed {
    pub(crate) fn start(rows: Rows, workers: Arc<Workers>) -> Self {
        let (schema, shared) = (rows.schema(), Arc::<Shared>::default());
        Self { schema, task: workers.spawn(fill(rows, Arc::clone(&shared))), shared, _workers: workers }
    }

    /// Reserves the remaining rows for the caller, who gets them from [`Self::next`].
    pub(crate) fn claim(&self) -> Result<(), Failure> {
        let mut queue = self.shared.queue.lock();
        queue.refuse_claimed()?;
        queue.claimed = true;
        self.shared.filled.notify_all();
        Ok(())
    }

    pub(crate) fn refuse_claimed(&self) -> Result<(), Failure> {
        self.shared.queue.lock().refuse_claimed()
    }

    /// The next batch, for whoever has claimed the rows.
    pub(crate) fn next(&self, deadline: Instant) -> Poll<Result<Option<RecordBatch>, Failure>> {
        let batch = self.when(deadline, |queue| !queue.batches.is_empty()).map(|mut queue| queue.pop(usize::MAX));
        self.shared.drained.notify_one();
        batch
    }

    /// The next row, unless the rows are claimed.
    pub(crate) fn next_row(&self, deadline: Instant) -> Poll<Result<Option<RecordBatch>, Failure>> {
        let queue = self.when(deadline, |queue| queue.claimed || !queue.batches.is_empty());
        let row = queue.map(|mut queue| queue.refuse_claimed().and_then(|()| queue.pop(1)));
        self.shared.drained.notify_one();
        row
    }

    /// Batches that hold the next `rows` rows, or all if there are fewer. They stay in the queue.
    pub(crate) fn peek(&self, rows: usize, deadline: Instant) -> Poll<Result<Vec<RecordBatch>, Failure>> {
        let rows = rows.min(PEEK_ROWS);
        self.when(deadline, |queue| queue.claimed || queue.rows() >= rows).map(|queue| {
            queue.refuse_claimed()?;
            match &queue.end {
                Some(Err(failure)) if queue.rows() < rows => Err(failure.clone()),
                _ => Ok(queue.batches.iter().cloned().collect()),
            }
        })
    }

    /// Cancels the statement. Whoever asks for rows is given `reason`, or the statement's own error.
    pub(crate) fn stop(&self, reason: &'static str) {
        self.task.abort();
        let mut queue = self.shared.queue.lock();
        if !matches!(queue.end, Some(Err(_))) {
            queue.end = Some(Err(Failure::State(reason)));
        }
        queue.claimed = true;
        let unread = std::mem::take(&mut queue.batches);
        drop(queue);
        self.shared.filled.notify_all();
        // Only after the lock: freeing another library's buffers may take the GIL.
        drop(unread);
    }

    /// The queue, once it is `ready` or the statement has ended.
    fn when(&self, deadline: Instant, ready: impl Fn(&Queue) -> bool) -> Poll<MutexGuard<'_, Queue>> {
        let mut queue = self.shared.queue.lock();
        while !ready(&queue) && queue.end.is_none() {
            if self.shared.filled.wait_until(&mut queue, deadline).timed_out() {
                return Poll::Pending;
            }
        }
        Poll::Ready(queue)
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.stop(CLOSED);
    }
}

async fn fill(mut rows: Rows, shared: Arc<Shared>) {
    let end = loop {
        while shared.queue.lock().is_full() {
            shared.drained.notified().await;
        }
        match rows.next_batch().await {
            Ok(Some(batch)) => {
                let mut queue = shared.queue.lock();
                if batch.num_rows() > 0 && queue.end.is_none() {
                    queue.batches.push_back(batch);
                    shared.filled.notify_all();
                }
            }
            Ok(None) => break Ok(()),
            Err(error) => break Err(Failure::Engine(error)),
        }
        // A stream that is always ready would otherwise never let a cancellation be seen.
        tokio::task::coop::consume_budget().await;
    };
    shared.queue.lock().end.get_or_insert(end);
    shared.filled.notify_all();
}
