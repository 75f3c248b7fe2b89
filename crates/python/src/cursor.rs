//! A statement's result, as the package's `Result` reads it. Ctrl-C during any wait cancels the statement.

use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Instant;

use arrow::array::{Array, RecordBatch};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use nilas::{Rows, StatementKind};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};

use crate::errors::{Failure, invalid};
use crate::export::{self, Batches};
use crate::feed::{CLOSED, Feed, INTERRUPTED, READ};
use crate::objects;
use crate::wait::wait;
use crate::workers::{Unforked, Workers};

/// A statement that several handles can reach.
#[derive(Clone)]
pub(crate) struct Statement(Arc<Unforked<Feed>>);

impl Statement {
    pub(crate) fn feed(&self) -> Result<&Feed, Failure> {
        self.0.get()
    }

    pub(crate) fn stop(&self, reason: &'static str) {
        // In a fork there is nothing to stop.
        if let Ok(feed) = self.feed() {
            feed.stop(reason);
        }
    }

    fn wait<T: Send>(
        &self,
        py: Python<'_>,
        mut step: impl FnMut(&Feed, Instant) -> Poll<Result<T, Failure>> + Send,
    ) -> PyResult<T> {
        let feed = self.feed()?;
        Ok(wait(py, |deadline| step(feed, deadline)).inspect_err(|_| feed.stop(INTERRUPTED))??)
    }
}

#[pyclass(frozen, module = "nilas._native")]
pub(crate) struct Cursor {
    statement: Statement,
    kind: StatementKind,
    #[pyo3(get)]
    columns: Vec<String>,
    /// Whether each column holds numbers.
    #[pyo3(get)]
    numeric: Vec<bool>,
}

impl Cursor {
    pub(crate) fn start(rows: Rows, workers: Arc<Workers>) -> Self {
        let (kind, schema) = (rows.kind(), rows.schema());
        let columns = schema.fields().iter().map(|field| field.name().clone()).collect();
        let numeric = schema.fields().iter().map(|field| field.data_type().is_numeric()).collect();
        Self { statement: Statement(Arc::new(Unforked::new(Feed::start(rows, workers)))), kind, columns, numeric }
    }
}

#[pymethods]
impl Cursor {
    #[getter]
    fn is_plan(&self) -> bool {
        self.kind == StatementKind::Explain
    }

    #[getter]
    fn is_command(&self) -> bool {
        self.kind == StatementKind::Command
    }

    /// The text of the next `rows` rows, which stay unread.
    fn preview(&self, py: Python<'_>, rows: usize) -> PyResult<Vec<Vec<Option<String>>>> {
        let mut texts = Vec::new();
        for batch in self.statement.wait(py, |feed, deadline| feed.peek(rows, deadline))? {
            let wanted = batch.slice(0, batch.num_rows().min(rows - texts.len()));
            texts.extend(row_texts(&wanted).map_err(invalid)?);
        }
        Ok(texts)
    }

    fn next_row<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyTuple>>> {
        let Some(row) = self.statement.wait(py, Feed::next_row)? else { return Ok(None) };
        Ok(objects::rows(py, &row)?.pop())
    }

    /// Takes all the remaining rows.
    fn reader(&self) -> PyResult<Reader> {
        Ok(Reader::claim(&self.statement)?)
    }

    fn schema_capsule<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        export::schema(py, &self.statement.feed()?.schema)
    }

    fn stream_capsule<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        export::running(py, &self.statement)
    }

    fn close(&self) {
        self.statement.stop(CLOSED);
    }
}

/// The one reader of a statement's remaining rows. Dropping it cancels the statement.
#[pyclass(frozen, module = "nilas._native")]
pub(crate) struct Reader(Statement);

impl Reader {
    pub(crate) fn claim(statement: &Statement) -> Result<Self, Failure> {
        statement.feed()?.claim()?;
        Ok(Self(statement.clone()))
    }

    fn batches(&self, batches: Vec<RecordBatch>) -> PyResult<Batches> {
        Ok(Batches { schema: Arc::clone(&self.0.feed()?.schema), batches })
    }
}

#[pymethods]
impl Reader {
    fn next_batch(&self, py: Python<'_>) -> PyResult<Option<Batches>> {
        self.0.wait(py, Feed::next)?.map(|batch| self.batches(vec![batch])).transpose()
    }

    fn all_batches(&self, py: Python<'_>) -> PyResult<Batches> {
        let mut batches = Vec::new();
        self.0.wait(py, |feed, deadline| {
            while let Some(batch) = ready!(feed.next(deadline))? {
                batches.push(batch);
                if Instant::now() >= deadline {
                    return Poll::Pending;
                }
            }
            Poll::Ready(Ok(()))
        })?;
        self.batches(batches)
    }

    fn all_rows<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyTuple>>> {
        let mut rows = Vec::new();
        while let Some(batch) = self.0.wait(py, Feed::next)? {
            rows.extend(objects::rows(py, &batch).inspect_err(|_| self.0.stop(READ))?);
        }
        Ok(rows)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.0.stop(READ);
    }
}

fn row_texts(batch: &RecordBatch) -> Result<Vec<Vec<Option<String>>>, ArrowError> {
    let options = FormatOptions::new().with_null("NULL").with_display_error(false);
    let mut texts = vec![Vec::new(); batch.num_rows()];
    for column in batch.columns() {
        let (formatter, nulls) = (ArrayFormatter::try_new(column, &options)?, column.logical_nulls());
        for (row, cells) in texts.iter_mut().enumerate() {
            let valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
            cells.push(valid.then(|| formatter.value(row).try_to_string()).transpose()?);
        }
    }
    Ok(texts)
}
