//! Runs a plan on threads that may block, and hands each batch on where it was made.
//!
//! A thread pulls a batch only when it is done with the last, which bounds the memory. All have ended when
//! [`Feed::each`] returns, so whatever they wrote can then be removed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::RecordBatch;
use datafusion::common::exec_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, execute_stream_partitioned};
use futures::stream::SelectAll;
use futures::{StreamExt, future};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::watch;

/// Ends a statement that writes, from any thread.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    flag: Arc<AtomicBool>,
    wake: watch::Sender<bool>,
}

/// Sets its [`Stop`] when it is dropped.
struct Guard(Option<Stop>);

impl Drop for Guard {
    fn drop(&mut self) {
        if let Some(Stop { flag, wake }) = &self.0 {
            flag.store(true, Ordering::SeqCst);
            wake.send_replace(true);
        }
    }
}

impl Stop {
    /// A value that stops the statement when it is dropped.
    pub fn on_drop(&self) -> impl Drop + Send + use<> {
        Guard(Some(self.clone()))
    }

    pub(super) fn flag(&self) -> Arc<AtomicBool> {
        self.flag.clone()
    }
}

/// A plan, and what it runs with.
#[derive(Debug)]
pub struct Feed {
    /// The query.
    pub plan: Arc<dyn ExecutionPlan>,
    /// Its settings and memory.
    pub task: Arc<TaskContext>,
    /// Where its operators start their own tasks.
    pub runtime: Handle,
    /// What ends it early.
    pub stop: Stop,
}

type Lane = Mutex<SelectAll<SendableRecordBatchStream>>;

impl Feed {
    /// Gives `take` every batch that has rows. Those of a sorted plan come in order, on one thread.
    pub(super) fn each(&self, take: impl Fn(RecordBatch) -> Result<()> + Sync) -> Result<()> {
        let _inside = self.runtime.enter();
        let streams = execute_stream_partitioned(self.plan.clone(), self.task.clone())?;
        let is_sorted = streams.len() == 1 && self.plan.output_ordering().is_some();
        let threads = if is_sorted { 1 } else { self.task.session_config().target_partitions() };
        let lanes: Vec<Lane> = (0..threads.min(streams.len())).map(|_| Lane::default()).collect();
        lanes.iter().cycle().zip(streams).for_each(|(lane, stream)| lane.lock().push(stream));

        let failure = Mutex::<Option<DataFusionError>>::default();
        let work = |lane: &Lane| {
            // A panic stops the others too.
            let mut guard = Guard(Some(self.stop.clone()));
            match self.drain(lane, &take) {
                Ok(()) => guard.0 = None,
                Err(error) => _ = failure.lock().get_or_insert(error),
            }
        };
        std::thread::scope(|scope| {
            let start =
                |lane| std::thread::Builder::new().name("nilas-write".into()).spawn_scoped(scope, move || work(lane));
            let started: Vec<_> = lanes.iter().cycle().take(threads).map(start).collect();
            if let Some(error) = started.iter().find_map(|thread| thread.as_ref().err()) {
                *failure.lock() = Some(std::io::Error::other(format!("cannot start a thread: {error}")).into());
                drop(self.stop.on_drop());
            }
            for thread in started.into_iter().flatten() {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    fn drain(&self, lane: &Lane, take: &impl Fn(RecordBatch) -> Result<()>) -> Result<()> {
        let mut stop = self.stop.wake.subscribe();
        loop {
            let next = {
                let (mut streams, stopped) = (lane.lock(), std::pin::pin!(stop.wait_for(|stopped| *stopped)));
                match self.runtime.block_on(future::select(stopped, streams.next())) {
                    future::Either::Left(_) => return exec_err!("the statement was cancelled"),
                    future::Either::Right((next, _)) => next,
                }
            };
            match next.transpose()? {
                Some(batch) if batch.num_rows() > 0 => take(batch)?,
                Some(_) => {}
                None => return Ok(()),
            }
        }
    }
}
