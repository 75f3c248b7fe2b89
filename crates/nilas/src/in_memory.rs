//! Tables whose rows are in memory: a caller's batches, or a query's result.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::datasource::MemTable;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_plan::ExecutionPlan;
use nilas_scan::push_down_nulls;

use crate::bind::Headers;
use crate::error::{Error, Result, Translate};
use crate::rows::{Rows, StatementKind};
use crate::session_catalog::Entry;

/// Threads share a table out by whole batches, and a data frame is often one batch.
const SLICE_ROWS: usize = 1 << 16;

pub(crate) fn given(schema: SchemaRef, batches: Vec<RecordBatch>) -> Result<Entry> {
    let mut names = HashSet::new();
    if let Some(field) = schema.fields().iter().find(|field| !names.insert(field.name())) {
        return Err(Error::invalid(format_args!("two columns are named '{}'", field.name())));
    }
    let mut slices = Vec::new();
    for batch in batches {
        let (_, columns, rows) = batch.into_parts();
        let columns = columns.into_iter().map(push_down_nulls).collect::<Result<_, _>>().map_err(Error::invalid)?;
        let options = arrow::array::RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(schema.clone(), columns, &options)
            .map_err(|error| Error::invalid(format_args!("a batch does not fit the table's schema: {error}")))?;
        slices.extend((0..rows).step_by(SLICE_ROWS).map(|start| batch.slice(start, SLICE_ROWS.min(rows - start))));
    }
    Ok(Entry::Memory { rows: Arc::new(MemTable::try_new(schema, vec![slices]).translate()?), reserved: None })
}

/// Runs `plan` into a table.
pub(crate) async fn collect(plan: Arc<dyn ExecutionPlan>, task: Arc<TaskContext>) -> Result<Entry> {
    let reserved = MemoryConsumer::new("CREATE TABLE").register(task.memory_pool());
    let mut rows = Rows::start(StatementKind::Query, plan, task, &Headers::default())?;
    let mut batches = Vec::new();
    while let Some(batch) = rows.next_batch().await? {
        reserved.try_grow(batch.get_array_memory_size()).translate()?;
        batches.push(batch);
    }
    // A caller who gave up during the last step gets the chance to drop the statement before it takes effect.
    tokio::task::yield_now().await;
    let table = MemTable::try_new(rows.schema(), vec![batches]).translate()?;
    Ok(Entry::Memory { rows: Arc::new(table), reserved: Some(Arc::new(reserved)) })
}
