//! Runs the engine's work on its own runtime: so many jobs at once, so many waiting, and each for a limited time.
//!
//! A job keeps its place until it has really stopped, while its caller hears of a timeout at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::config::Limits;
use crate::status;

pub(crate) struct Queue {
    workers: Handle,
    /// One for each job that runs. Tokio hands them out in order of arrival.
    turns: Arc<Semaphore>,
    /// One for each job that runs or waits.
    places: Arc<Semaphore>,
    capacity: usize,
    timeout: Duration,
    draining: AtomicBool,
    halted: CancellationToken,
}

/// Stops a job that no one waits for.
struct Job<T>(JoinHandle<T>);

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Queue {
    pub(crate) fn new(workers: Handle, limits: &Limits) -> Self {
        let capacity = limits.queries + limits.queued;
        Self {
            workers,
            turns: Arc::new(Semaphore::new(limits.queries)),
            places: Arc::new(Semaphore::new(capacity)),
            capacity,
            timeout: limits.query_timeout,
            draining: AtomicBool::new(false),
            halted: CancellationToken::new(),
        }
    }

    /// Runs `work` in its turn. Dropping the future stops it.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Status>> + Send + 'static,
    ) -> Result<T, Status> {
        if self.draining.load(Ordering::Relaxed) {
            return Err(stopping());
        }
        let place = Arc::clone(&self.places).try_acquire_owned().map_err(|_| {
            let capacity = self.capacity;
            Status::resource_exhausted(format!("the queue is full with {capacity} running or waiting: try again later"))
        })?;
        let finished = async {
            let turn = Arc::clone(&self.turns).acquire_owned().await.map_err(status::internal)?;
            let mut job = Job(self.workers.spawn(async move {
                let _held = (turn, place);
                work.await
            }));
            (&mut job.0).await.map_err(status::internal)?
        };
        tokio::select! {
            biased;
            result = finished => result,
            () = self.halted.cancelled() => Err(stopping()),
            () = tokio::time::sleep(self.timeout) => {
                Err(Status::deadline_exceeded(format!("the statement passed the server's timeout of {:?}", self.timeout)))
            }
        }
    }

    /// Refuses new jobs from now on.
    pub(crate) fn close(&self) {
        self.draining.store(true, Ordering::Relaxed);
    }

    /// Waits until a closed queue has no job left.
    pub(crate) async fn emptied(&self) {
        // The semaphore is never closed.
        let _ = self.places.acquire_many(u32::try_from(self.capacity).unwrap_or(u32::MAX)).await;
    }

    /// Stops every job.
    pub(crate) fn halt(&self) {
        self.halted.cancel();
    }
}

fn stopping() -> Status {
    Status::unavailable("the server is shutting down")
}
