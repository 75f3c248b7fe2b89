//! The file that a `COPY` is writing, shared between the statement and the thread that writes.
//!
//! The statement owns it. Once the statement is dropped the file is gone, even if that thread has not yet noticed.

use std::io::{self, Write};
use std::sync::Arc;

use datafusion::common::runtime::SpawnedTask;
use datafusion::error::{DataFusionError, Result};
use nilas_store::{NewFile, Storage};
use parking_lot::Mutex;

use super::joined;

pub(super) struct Draft(Arc<Mutex<State>>);

/// Writes to a [`Draft`] for as long as that lives.
pub(super) struct Output(Arc<Mutex<State>>);

struct State {
    file: Option<NewFile>,
    /// The first write that failed, in the store's words. Encoders wrap it in their own, or drop it.
    failure: Option<String>,
}

impl Draft {
    pub(super) fn create(storage: &Storage, path: &str) -> Result<Self> {
        let file = storage.create(path).map_err(io_error)?;
        Ok(Self(Arc::new(Mutex::new(State { file: Some(file), failure: None }))))
    }

    pub(super) fn output(&self) -> Output {
        Output(Arc::clone(&self.0))
    }

    /// Fails if any write has failed.
    pub(super) fn check(&self) -> Result<()> {
        self.0.lock().failure.clone().map_or(Ok(()), |failure| Err(io_error(failure)))
    }

    /// Makes the file appear.
    pub(super) async fn publish(self) -> Result<()> {
        let state = Arc::clone(&self.0);
        let finish = move || {
            let file = state.lock().file.take();
            file.ok_or_else(cancelled)?.finish().map(drop).map_err(io_error)
        };
        joined(SpawnedTask::spawn_blocking(finish)).await
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.0.lock().file = None;
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let State { file, failure } = &mut *self.0.lock();
        let written = file.as_mut().ok_or_else(cancelled)?.write_all(bytes);
        written.map(|()| bytes.len()).inspect_err(|error| _ = failure.get_or_insert_with(|| error.to_string()))
    }

    /// No one can read the file before it is published.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn cancelled() -> io::Error {
    io::Error::other("the statement was cancelled")
}

fn io_error(error: impl ToString) -> DataFusionError {
    io::Error::other(error.to_string()).into()
}
