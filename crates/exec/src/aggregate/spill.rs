//! Batches in a temporary file, each an Arrow stream of its own so that any can be read alone.
//!
//! The file goes when the last of its extents does.

use std::fs::File;
use std::io::{BufReader, Seek, SeekFrom, Write};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array, make_array};
use arrow::compute::take_record_batch;
use arrow::datatypes::DataType;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use datafusion::common::{exec_datafusion_err, not_impl_datafusion_err};
use datafusion::error::Result;
use datafusion::execution::{SpillFile, TaskContext};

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

/// The same rows, without the bytes that their views do not point to.
fn compacted(batch: &RecordBatch) -> Result<RecordBatch> {
    fn compact(array: &ArrayRef) -> Result<ArrayRef> {
        Ok(match array.data_type() {
            DataType::Utf8View => Arc::new(array.as_string_view().gc()),
            DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
            nested if nested.is_nested() => {
                let data = array.to_data();
                let children = data.child_data().iter().map(|child| Ok(compact(&make_array(child.clone()))?.to_data()));
                let children = children.collect::<Result<_>>()?;
                make_array(data.into_builder().child_data(children).build()?)
            }
            _ => array.clone(),
        })
    }
    Ok(RecordBatch::try_new(batch.schema(), batch.columns().iter().map(compact).collect::<Result<_>>()?)?)
}
