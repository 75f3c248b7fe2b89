//! Runs a plan into one file, which appears whole or not at all.
//!
//! Rows reach the file in the order in which the plan gives them. One thread writes while the plan runs, and a short
//! queue between the two bounds the memory.

mod columns;
mod draft;
mod target;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::runtime::SpawnedTask;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future};
use nilas_parquet::{Codec, ParquetWriter, WriteOptions, as_uuid};
use nilas_store::Storage;
use nilas_text::write::{Compression, Compressor, Encoder, Layout};
use tokio::sync::mpsc;

pub use self::columns::{is_uuid, uuid_columns};
use self::draft::{Draft, Output};
pub use self::target::CopyTarget;
use self::target::Format;

/// The batches that may wait for the writing thread: enough that neither side idles on an even flow.
const QUEUED: usize = 2;

/// Under a memory limit, a Parquet row group takes one part in so many of it.
const ROW_GROUP_SHARE: usize = 8;

/// A `COPY` that is ready to run.
#[derive(Debug)]
pub struct CopyJob {
    /// The query.
    pub plan: Arc<dyn ExecutionPlan>,
    /// Its columns, under the names to write.
    pub schema: SchemaRef,
    /// Those that [`uuid_columns`] found.
    pub uuids: Vec<usize>,
    /// The file.
    pub target: CopyTarget,
}

impl CopyJob {
    /// Writes the file, and returns the number of rows. Dropping the future leaves nothing behind.
    pub async fn run(self, storage: &Storage, task: Arc<TaskContext>) -> Result<u64> {
        if !matches!(self.target.format, Format::Text(Layout::Csv(_), _)) {
            columns::check_names(&self.schema)?;
        }
        let (draft, schema) = (Draft::create(storage, &self.target.path)?, columns::of_file(&self.schema));
        let rows = Arc::new(AtomicU64::new(0));
        let counted = Arc::clone(&rows);
        let batches = execute_stream(self.plan, Arc::clone(&task))?
            .try_filter(|batch| future::ready(batch.num_rows() > 0))
            .inspect_ok(move |batch| _ = counted.fetch_add(batch.num_rows() as u64, Ordering::Relaxed))
            .boxed();
        let out = draft.output();
        let written = match self.target.format {
            Format::Parquet(codec) => parquet(batches, schema, &self.uuids, codec, &task, out).await,
            Format::Text(layout, compression) => text(batches, &schema, layout, compression, &task, out).await,
            Format::Vortex => vortex(batches, schema, out).await,
        };
        draft.check().and(written)?;
        draft.publish().await?;
        Ok(rows.load(Ordering::Relaxed))
    }
}

type Batches = BoxStream<'static, Result<RecordBatch>>;

async fn parquet(
    batches: Batches,
    schema: Schema,
    uuids: &[usize],
    codec: Codec,
    task: &TaskContext,
    out: Output,
) -> Result<()> {
    let mut options = WriteOptions { codec, threads: task.session_config().target_partitions(), ..Default::default() };
    let reserved = MemoryConsumer::new("COPY").register(task.memory_pool());
    if let MemoryLimit::Finite(limit) = task.memory_pool().memory_limit() {
        options.row_group_bytes = options.row_group_bytes.min(limit / ROW_GROUP_SHARE);
        reserved.grow(options.row_group_bytes);
    }
    let fields = schema.fields().iter().map(|field| field.as_ref().clone()).enumerate();
    let fields = fields.map(|(index, field)| if uuids.contains(&index) { as_uuid(field) } else { field });
    let schema = Schema::new(fields.collect::<Vec<_>>());
    pipe(batches, move |batches| {
        let mut writer = ParquetWriter::new(out, &schema, options)?;
        for batch in batches {
            writer.write(&batch)?;
        }
        Ok(writer.finish().map(drop)?)
    })
    .await
}

/// Batches become text on all of the runtime's threads.
async fn text(
    batches: Batches,
    schema: &Schema,
    layout: Layout,
    compression: Compression,
    task: &TaskContext,
    out: Output,
) -> Result<()> {
    let encoder = Arc::new(Encoder::new(schema, layout));
    let shared = Arc::clone(&encoder);
    let texts = batches.enumerate().map(move |(index, batch)| {
        let encoder = Arc::clone(&shared);
        joined(SpawnedTask::spawn(async move {
            let mut text = String::new();
            encoder.rows(&batch?, index == 0, &mut text)?;
            Ok(text)
        }))
    });
    pipe(texts.buffered(task.session_config().target_partitions()).boxed(), move |texts| {
        let (mut out, mut texts) = (Compressor::new(out, compression)?, texts.peekable());
        let (mut start, mut end) = (String::new(), String::new());
        encoder.start(&mut start);
        encoder.finish(texts.peek().is_none(), &mut end);
        [start].into_iter().chain(texts).chain([end]).try_for_each(|text| out.write(&text))?;
        Ok(out.finish().map(drop)?)
    })
    .await
}

#[cfg(feature = "vortex")]
async fn vortex(batches: Batches, schema: Schema, out: Output) -> Result<()> {
    use crate::scan::external;
    pipe(batches, move |batches| {
        let mut writer = nilas_vortex::VortexWriter::new(Box::new(out), Arc::new(schema)).map_err(external)?;
        for batch in batches {
            writer.write(&batch).map_err(external)?;
        }
        writer.finish().map_err(external)
    })
    .await
}

#[cfg(not(feature = "vortex"))]
async fn vortex(_: Batches, _: Schema, _: Output) -> Result<()> {
    datafusion::common::not_impl_err!("this build of nilas does not support Vortex")
}

/// Hands `items` to `write` on a thread that may block, up to the first error of either.
///
/// The iterator also ends if `items` fails or this future is dropped. What `write` then does is never published.
async fn pipe<T: Send + 'static>(
    mut items: BoxStream<'static, Result<T>>,
    write: impl FnOnce(&mut dyn Iterator<Item = T>) -> Result<()> + Send + 'static,
) -> Result<()> {
    let (sender, mut receiver) = mpsc::channel(QUEUED);
    let writing = SpawnedTask::spawn_blocking(move || write(&mut std::iter::from_fn(|| receiver.blocking_recv())));
    // As a task of its own, a long step of the plan does not hold up the dropping of the file.
    let feeding = SpawnedTask::spawn(async move {
        // A writer that stops early has an error to tell.
        while let Some(item) = items.try_next().await?
            && sender.send(item).await.is_ok()
        {}
        Ok(())
    });
    future::try_join(joined(feeding), joined(writing)).await.map(drop)
}

async fn joined<T: Send + 'static>(task: SpawnedTask<Result<T>>) -> Result<T> {
    task.join_unwind().await.map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))?
}
