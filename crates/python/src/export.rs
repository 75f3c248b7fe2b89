//! Hands batches to other libraries through the Arrow PyCapsule interface. No buffer is copied.

use std::sync::Arc;
use std::task::Poll;
use std::thread::{self, ThreadId};

use arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow::datatypes::{Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ffi::FFI_ArrowSchema;
use arrow::ffi_stream::FFI_ArrowArrayStream;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::cursor::{Reader, Statement};
use crate::errors::{Failure, invalid};
use crate::feed::INTERRUPTED;
use crate::polars;
use crate::wait::{next_tick, wait};

/// Rows that have all arrived, so that no error of the statement has to pass through another library.
#[pyclass(frozen, module = "nilas._native")]
pub(crate) struct Batches {
    pub(crate) schema: SchemaRef,
    pub(crate) batches: Vec<RecordBatch>,
}

#[pymethods]
impl Batches {
    /// The same rows under other column names. A stream takes its names from its schema alone.
    fn renamed(&self, names: Vec<String>) -> Self {
        let fields = self.schema.fields().iter().zip(names).map(|(field, name)| Field::clone(field).with_name(name));
        Self { schema: Arc::new(Schema::new(fields.collect::<Vec<_>>())), batches: self.batches.clone() }
    }

    fn for_polars(&self) -> PyResult<Self> {
        Ok(Self { schema: Arc::new(polars::schema(&self.schema)?), batches: self.batches.clone() })
    }

    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer keep its own schema.
        drop(requested_schema);
        stream(py, RecordBatchIterator::new(self.batches.clone().into_iter().map(Ok), Arc::clone(&self.schema)))
    }
}

pub(crate) fn schema<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Bound<'py, PyCapsule>> {
    PyCapsule::new_with_value(py, FFI_ArrowSchema::try_from(schema).map_err(invalid)?, c"arrow_schema")
}

/// A stream of a statement's remaining rows.
pub(crate) fn running<'py>(py: Python<'py>, statement: &Statement) -> PyResult<Bound<'py, PyCapsule>> {
    let feed = statement.feed()?;
    feed.refuse_claimed()?;
    let (schema, statement) = (Arc::clone(&feed.schema), statement.clone());
    stream(py, Running { schema, statement, reader: None, python_thread: thread::current().id() })
}

fn stream(py: Python<'_>, batches: impl RecordBatchReader + Send + 'static) -> PyResult<Bound<'_, PyCapsule>> {
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), c"arrow_array_stream")
}

struct Running {
    schema: SchemaRef,
    statement: Statement,
    /// Claimed with the first batch: some libraries open one stream for the schema and another for the rows.
    reader: Option<Reader>,
    /// The thread that asked for the stream. On a library's own thread, taking the GIL could deadlock.
    python_thread: ThreadId,
}

impl Running {
    fn pull(&mut self) -> Result<Option<RecordBatch>, Failure> {
        if self.reader.is_none() {
            self.reader = Some(Reader::claim(&self.statement)?);
        }
        let feed = self.statement.feed()?;
        let wait_in_python = |py: Python<'_>| {
            wait(py, |deadline| feed.next(deadline)).unwrap_or_else(|raised| {
                feed.stop(INTERRUPTED);
                pass_on(py, raised);
                Err(Failure::State(INTERRUPTED))
            })
        };
        if thread::current().id() == self.python_thread
            && let Some(batch) = Python::try_attach(wait_in_python)
        {
            return batch;
        }
        loop {
            if let Poll::Ready(batch) = feed.next(next_tick()) {
                return batch;
            }
        }
    }
}

/// A C stream carries no exception, so Ctrl-C is signalled anew, for Python to raise once the consumer has returned.
fn pass_on(py: Python<'_>, raised: PyErr) {
    let signal_anew = || py.import("_thread")?.call_method0("interrupt_main");
    if !raised.is_instance_of::<PyKeyboardInterrupt>(py) || signal_anew().is_err() {
        raised.write_unraisable(py, None);
    }
}

impl Iterator for Running {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        // The message becomes a C string, and a NUL in it would abort the process.
        let worded = |failure: Failure| ArrowError::ExternalError(failure.message().replace('\0', "\\0").into());
        self.pull().map_err(worded).transpose()
    }
}

impl RecordBatchReader for Running {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }
}
