//! Batches in a temporary file, each an Arrow stream of its own so that any can be read alone.
//!
//! The file goes when the last of its extents does.

use std::fs::File;
use std::io::{BufReader, Seek, SeekFrom, Write};
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use datafusion::common::{exec_datafusion_err, not_impl_datafusion_err};
use datafusion::error::Result;
use datafusion::execution::{SpillFile, TaskContext};

use crate::views::compacted;

pub(crate) struct SpillWriter {
    file: Arc<dyn SpillFile>,
    writer: Box<dyn datafusion::execution::SpillWriter>,
    bytes: u64,
}

/// Where one batch begins. It can be read once its writer has finished.
pub(crate) struct Extent {
    file: Arc<dyn SpillFile>,
    start: u64,
}

impl SpillWriter {
    pub(crate) fn new(task: &TaskContext) -> Result<Self> {
        let file = task.runtime_env().disk_manager.create_tmp_file("spilling groups")?;
        Ok(Self { writer: file.open_writer()?, file, bytes: 0 })
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Appends a batch that is no slice of a larger one.
    pub(crate) fn write(&mut self, batch: &RecordBatch) -> Result<Extent> {
        let mut stream = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        stream.write(&compacted(batch)?)?;
        let (bytes, start) = (stream.into_inner()?, self.bytes);
        self.writer.write_all(&bytes)?;
        self.bytes += bytes.len() as u64;
        Ok(Extent { file: self.file.clone(), start })
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        self.writer.finish()
    }
}

impl Extent {
    pub(crate) fn read(&self) -> Result<RecordBatch> {
        let path = self.file.path().ok_or_else(|| not_impl_datafusion_err!("spilling to anything but local files"))?;
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(self.start))?;
        let batch = StreamReader::try_new(BufReader::new(file), None)?.next();
        Ok(batch.ok_or_else(|| exec_datafusion_err!("the spill file '{}' ends early", path.display()))??)
    }
}

/// A copy of a slice that shares no memory with the batch that it is of.
pub(super) fn detached(slice: &RecordBatch) -> Result<RecordBatch> {
    compacted(&take_record_batch(slice, &UInt32Array::from_iter_values(0..slice.num_rows() as u32))?)
}
