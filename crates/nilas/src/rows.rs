//! A statement's result: a stream of Arrow batches that ends at its first error.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use arrow::array::{Int64Array, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::{Stream, StreamExt};

use crate::bind::Headers;
use crate::error::{Error, Result, Translate, contain};
use crate::explain::indent_details;

/// What a statement returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StatementKind {
    /// Rows, as from `SELECT`, `SHOW` or `DESCRIBE`.
    Query,
    /// Rows from `EXPLAIN`: a title and a plan, which is text of several lines.
    Explain,
    /// Nothing, as from `SET` or `CREATE VIEW`. The statement has already taken effect.
    Command,
    /// One row from `INSERT`, `DELETE`, `UPDATE` or `MERGE`, whose first column counts the rows that it changed. The
    /// statement has already taken effect.
    Change,
}

/// The result of one statement, as a [`Stream`] of batches. Dropping it cancels the statement.
///
/// Once the stream has ended or failed, it holds none of the statement's memory or files.
pub struct Rows {
    kind: StatementKind,
    schema: SchemaRef,
    /// Whether `schema` names its columns otherwise than the plan does.
    renamed: bool,
    /// The session can tell its progress for as long as this holds it.
    plan: Option<Arc<dyn ExecutionPlan>>,
    stream: Option<SendableRecordBatchStream>,
}

impl Rows {
    pub(crate) fn none() -> Self {
        Self {
            kind: StatementKind::Command,
            schema: Arc::new(Schema::empty()),
            renamed: false,
            plan: None,
            stream: None,
        }
    }

    pub(crate) fn start(
        kind: StatementKind,
        plan: Arc<dyn ExecutionPlan>,
        task: Arc<TaskContext>,
        headers: &Headers,
    ) -> Result<Self> {
        let stream = execute_stream(Arc::clone(&plan), task).translate()?;
        let restored = headers.restore(&plan.schema());
        let renamed = restored.is_some();
        let schema = restored.unwrap_or_else(|| plan.schema());
        Ok(Self { kind, schema, renamed, plan: Some(plan), stream: Some(stream) })
    }

    /// A result of one row.
    pub(crate) fn of_numbers(
        kind: StatementKind,
        schema: SchemaRef,
        row: &[i64],
        task: Arc<TaskContext>,
    ) -> Result<Self> {
        let columns = row.iter().map(|number| Arc::new(Int64Array::from(vec![*number])) as _).collect();
        let batch = RecordBatch::try_new(schema.clone(), columns).map_err(Error::internal)?;
        let plan = MemorySourceConfig::try_new_exec(&[vec![batch]], schema, None).translate()?;
        Self::start(kind, plan, task, &Headers::default())
    }

    /// Whether the statement returns rows, a plan, a count of changed rows or nothing.
    pub fn kind(&self) -> StatementKind {
        self.kind
    }

    /// The columns of every batch. Two of them may have the same name.
    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    /// The next batch, or `None` after the last. No batch is lost if the future is dropped.
    pub async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.next().await.transpose()
    }

    fn present(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let explains = self.kind == StatementKind::Explain;
        if !self.renamed && !explains {
            return Ok(batch);
        }
        let (_, mut columns, rows) = batch.into_parts();
        if explains {
            columns = columns.into_iter().map(indent_details).collect();
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(self.schema(), columns, &options).map_err(Error::internal)
    }
}

impl Stream for Rows {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Some(stream) = &mut self.stream else { return Poll::Ready(None) };
        let item = match contain(|| stream.poll_next_unpin(context)) {
            Ok(poll) => ready!(poll).map(|batch| self.present(batch.translate()?)),
            Err(panic) => Some(Err(panic)),
        };
        if !matches!(item, Some(Ok(_))) {
            (self.stream, self.plan) = (None, None);
        }
        Poll::Ready(item)
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Rows").field("kind", &self.kind).field("schema", &self.schema).finish_non_exhaustive()
    }
}
