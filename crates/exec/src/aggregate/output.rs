//! The finished rows of one run, for whichever partition asks first.
//!
//! The first poll starts the run, and dropping the last stream ends it. No partition holds
//! anything between polls, so one that is polled late or never keeps no other waiting.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker, ready};

use arrow::array::RecordBatch;
use datafusion::common::runtime::SpawnedTask;
use datafusion::error::{DataFusionError, Result};
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::mpsc::{Receiver, Sender, channel};

/// The batches that may wait for each thread: enough to keep it busy, few enough to stay in cache.
const BATCHES_PER_THREAD: usize = 4;

type Work = BoxFuture<'static, Result<()>>;

pub(super) struct Output {
    state: Mutex<State>,
    readers: Arc<Readers>,
}

struct State {
    batches: Receiver<RecordBatch>,
    unstarted: Option<Work>,
    running: Option<SpawnedTask<Result<()>>>,
    /// Every partition reports it, so that none seems to have ended well.
    failure: Option<Arc<DataFusionError>>,
}

/// The tasks that wait for a batch. The channel itself would remember only the last.
#[derive(Default)]
struct Readers(Mutex<Vec<Waker>>);

impl Wake for Readers {
    fn wake(self: Arc<Self>) {
        let waiting = std::mem::take(&mut *self.0.lock());
        waiting.into_iter().for_each(Waker::wake);
    }
}

impl Output {
    pub(super) fn new(threads: usize, work: impl FnOnce(Sender<RecordBatch>) -> Work) -> Arc<Self> {
        let (sender, batches) = channel(threads.max(1) * BATCHES_PER_THREAD);
        let state = State { batches, unstarted: Some(work(sender)), running: None, failure: None };
        Arc::new(Self { state: Mutex::new(state), readers: Arc::default() })
    }

    pub(super) fn poll(&self, task: &mut Context) -> Poll<Option<Result<RecordBatch>>> {
        let state = &mut *self.state.lock();
        if let Some(work) = state.unstarted.take() {
            state.running = Some(SpawnedTask::spawn(contained(work)));
        }
        {
            let mut readers = self.readers.0.lock();
            if !readers.iter().any(|reader| reader.will_wake(task.waker())) {
                readers.push(task.waker().clone());
            }
        }
        let all = Waker::from(self.readers.clone());
        let all = &mut Context::from_waker(&all);
        if let Some(batch) = ready!(state.batches.poll_recv(all)) {
            return Poll::Ready(Some(Ok(batch)));
        }
        if let Some(running) = &mut state.running {
            let ended = ready!(running.poll_unpin(all)).map_err(|error| DataFusionError::ExecutionJoin(error.into()));
            (state.running, state.failure) = (None, ended.flatten().err().map(Arc::new));
            self.readers.wake_by_ref();
        }
        Poll::Ready(state.failure.clone().map(|error| Err(DataFusionError::Shared(error))))
    }
}

/// Runs `work`, and reports a panic in it as an internal error.
pub(super) async fn contained<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .unwrap_or_else(|panic| Err(DataFusionError::Internal(nilas_scan::panic_text(&*panic).to_owned())))
}
