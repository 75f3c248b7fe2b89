//! The threads of one connection, and what becomes of them in a fork.
//!
//! A forked child has none of its parent's threads, but it has the locks that they held, and the engine's own threads
//! for I/O are started only once. So nilas runs in the first process that connects, and its forks are refused.

use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::task::Poll;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

use crate::errors::{Failure, internal};
use crate::wait::wait;

/// As much as a main thread has. Only the pages in use take memory.
const STACK: usize = 8 << 20;

/// How long cancelled tasks get to remove their spill files, before they are left to end alone.
const GRACE: Duration = Duration::from_secs(1);

const FORKED: &str = "nilas cannot run in a fork of a process that has connected: start the process with \
    multiprocessing's 'spawn' or 'forkserver' method, or connect only after the fork";

/// The process that connected first.
static HOME: OnceLock<u32> = OnceLock::new();

pub(crate) fn refuse_fork() -> Result<(), Failure> {
    let here = std::process::id();
    if *HOME.get_or_init(|| here) == here { Ok(()) } else { Err(Failure::State(FORKED)) }
}

/// A value that a fork neither uses nor drops: dropping would wait for threads that are not there, or remove the
/// parent's spill files.
pub(crate) struct Unforked<T>(Option<T>);

impl<T> Unforked<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub(crate) fn get(&self) -> Result<&T, Failure> {
        refuse_fork()?;
        self.0.as_ref().ok_or(Failure::State(FORKED))
    }
}

impl<T> Drop for Unforked<T> {
    fn drop(&mut self) {
        if refuse_fork().is_err() {
            std::mem::forget(self.0.take());
        }
    }
}

/// Lives as long as its connection or any of its results.
pub(crate) struct Workers {
    handle: tokio::runtime::Handle,
    runtime: Option<Runtime>,
}

impl Workers {
    pub(crate) fn start(threads: NonZeroUsize) -> PyResult<Self> {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(threads.get()).thread_name("nilas").thread_stack_size(STACK).enable_all();
        let runtime = builder.build().map_err(|error| internal(format_args!("cannot start threads: {error}")))?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        self.handle.spawn(task).abort_handle()
    }

    /// Awaits `job`, which Ctrl-C drops. It gets a thread of its own, as opening a table blocks.
    pub(crate) fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        job: impl Future<Output = nilas::Result<T>> + Send + 'static,
    ) -> PyResult<T> {
        let ((_while_waiting, given_up), (finish, finished)) = (oneshot::channel::<()>(), mpsc::channel());
        let handle = self.handle.clone();
        self.handle.spawn_blocking(move || {
            handle.block_on(async {
                tokio::select! {
                    biased;
                    _ = given_up => {}
                    // No one listens if Ctrl-C came during the last step.
                    outcome = job => drop(finish.send(outcome)),
                }
            });
        });
        let outcome = wait(py, move |deadline| {
            match finished.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Err(RecvTimeoutError::Timeout) => Poll::Pending,
                outcome => Poll::Ready(outcome),
            }
        })?;
        Ok(outcome.map_err(|_| internal("a thread ended without an answer"))?.map_err(Failure::Engine)?)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_timeout(GRACE);
        }
    }
}
