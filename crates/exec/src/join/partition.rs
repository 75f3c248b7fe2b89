//! Writes one side of a join to temporary files, by the hash of its keys.
//!
//! A file is deleted when the last handle to it is dropped, whether the query ends, fails or is cancelled.

use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::BatchCoalescer;
use arrow::datatypes::SchemaRef;
use datafusion::common::JoinSide;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, SpillFile};
use datafusion::physical_plan::SpillManager;
use datafusion::physical_plan::joins::utils::ColumnIndex;
use nilas_kernels::{HashBuffer, Isa, Seed, integer_bounds};
use parking_lot::Mutex;

use super::budget::Size;
use super::run::Run;
use super::spec::{Keys, Rows, assemble, evaluate};

/// The files of one level. Few enough to keep open, and to give each a buffer.
const PARTS: usize = 32;

/// Smaller writes cost more for their headers than for their rows.
const MIN_BUFFER_BYTES: usize = 8 << 10;

/// The rows of one side whose keys hash to one part.
pub(super) struct Part {
    files: SpillManager,
    file: Option<Arc<dyn SpillFile>>,
    pub(super) size: Size,
}

impl Part {
    /// Its batches, the same each time; `None` if it has no rows.
    pub(super) fn read(&self) -> Result<Option<SendableRecordBatchStream>> {
        self.file.clone().map(|file| self.files.read_spill_as_stream_unbuffered(file, None)).transpose()
    }
}

/// Appends a batch to a file, or given none, closes it. DataFusion does not export the file's type.
type Append = Box<dyn FnMut(Option<&RecordBatch>) -> Result<Option<Arc<dyn SpillFile>>> + Send>;

struct Writer {
    buffer: BatchCoalescer,
    buffered_bytes: usize,
    file: Option<Append>,
    size: Size,
}

/// Takes batches from any number of threads.
pub(super) struct Partitioner {
    seed: Seed,
    keys: Keys,
    schema: SchemaRef,
    files: SpillManager,
    writers: Vec<Mutex<Writer>>,
    buffer_bytes: usize,
    /// The least and the greatest value of each integer key so far.
    pub(super) bounds: Mutex<Vec<Option<(i128, i128)>>>,
}

impl Partitioner {
    /// A partitioner of one side, whose buffers take about `memory` together. Both sides take one `seed`.
    pub(super) fn new(run: &Run, side: JoinSide, seed: Seed, memory: usize) -> Self {
        let (keys, schema) = match side {
            JoinSide::Left => (run.spec.build_keys.clone(), run.spec.build_schema.clone()),
            _ => (run.spec.probe_keys.clone(), run.spec.probe_schema.clone()),
        };
        let files = SpillManager::new(run.task.runtime_env(), run.metrics.spill.clone(), schema.clone())
            .with_compression_type(run.task.session_config().spill_compression());
        let buffer_bytes = (memory / PARTS).max(MIN_BUFFER_BYTES);
        let buffer_rows = run.batch_rows.min(buffer_bytes / (16 * schema.fields().len().max(1))).max(1);
        let writer = |_| {
            let buffer = BatchCoalescer::new(schema.clone(), buffer_rows);
            Mutex::new(Writer { buffer, buffered_bytes: 0, file: None, size: Size::default() })
        };
        let bounds = Mutex::new(vec![None; keys.len()]);
        Self { seed, keys, bounds, writers: (0..PARTS).map(writer).collect(), schema, files, buffer_bytes }
    }

    pub(super) fn write(&self, batch: &RecordBatch) -> Result<()> {
        let mut buffer = HashBuffer::default();
        let keys = evaluate(&self.keys, batch)?;
        for (column, (min, max)) in
            keys.iter().enumerate().filter_map(|(column, key)| Some((column, integer_bounds(key)?)))
        {
            let bounds = &mut self.bounds.lock()[column];
            *bounds = Some(bounds.map_or((min, max), |(least, greatest)| (least.min(min), greatest.max(max))));
        }
        let hashes = buffer.hash(Isa::best(), self.seed, &keys)?;
        let mut starts = [0; PARTS + 1];
        hashes.iter().for_each(|&hash| starts[hash as usize % PARTS + 1] += 1);
        (0..PARTS).for_each(|part| starts[part + 1] += starts[part]);
        let (mut next, mut order) = (starts, vec![0; hashes.len()]);
        for (row, &hash) in hashes.iter().enumerate() {
            order[next[hash as usize % PARTS]] = row as u32;
            next[hash as usize % PARTS] += 1;
        }
        let columns: Vec<_> =
            (0..batch.num_columns()).map(|index| ColumnIndex { index, side: JoinSide::Left }).collect();
        let sorted = assemble(
            &columns,
            &self.schema,
            [Rows::Some(batch, &UInt32Array::from(order)), Rows::Absent],
            None,
            hashes.len(),
        )?;
        for (writer, ends) in self.writers.iter().zip(starts.windows(2)).filter(|(_, ends)| ends[0] != ends[1]) {
            let (rows, mut writer) = (sorted.slice(ends[0], ends[1] - ends[0]), writer.lock());
            writer.buffered_bytes += Size::of(&rows).bytes;
            writer.buffer.push_batch(rows)?;
            let is_full = writer.buffered_bytes >= self.buffer_bytes;
            self.flush(&mut writer, is_full)?;
        }
        Ok(())
    }

    /// Closes the files, once every batch is written.
    pub(super) fn finish(&self) -> Result<Vec<Part>> {
        let part = |writer: &Mutex<Writer>| {
            let mut writer = writer.lock();
            self.flush(&mut writer, true)?;
            let file = writer.file.take().map(|mut append| append(None)).transpose()?.flatten();
            Ok(Part { files: self.files.clone(), file, size: writer.size })
        };
        self.writers.iter().map(part).collect()
    }

    /// Writes the buffer's finished batches, or `all` that it holds.
    fn flush(&self, writer: &mut Writer, all: bool) -> Result<()> {
        if all {
            writer.buffer.finish_buffered_batch()?;
        }
        while let Some(batch) = writer.buffer.next_completed_batch() {
            let append = match &mut writer.file {
                Some(append) => append,
                none => {
                    let mut file = self.files.create_in_progress_file("a join")?;
                    none.insert(Box::new(move |batch| match batch {
                        Some(batch) => file.append_batch(batch).map(|_| None),
                        None => file.finish(),
                    }))
                }
            };
            append(Some(&batch))?;
            (writer.size, writer.buffered_bytes) = (writer.size + Size::of(&batch), 0);
        }
        Ok(())
    }
}
