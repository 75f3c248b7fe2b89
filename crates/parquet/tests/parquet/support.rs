//! Files written by the `parquet` crate, and ways to read them whole.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use nilas_kernels::RowMask;
use nilas_parquet::Parquet;
use nilas_scan::{Context, FileFormat, FileReader, Result};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::file::properties::WriterProperties;

pub fn write(columns: Vec<(&str, ArrayRef)>, properties: WriterProperties) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

pub fn open_in(bytes: &[u8], context: &Arc<Context>) -> Result<Arc<dyn FileReader>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sample.parquet");
    std::fs::write(&path, bytes).unwrap();
    Parquet.open(path.to_str().unwrap(), context)
}

pub fn open(bytes: &[u8]) -> Result<Arc<dyn FileReader>> {
    open_in(bytes, &Arc::default())
}

/// Every column of every row group, a span at a time as a scan would.
pub fn read_all(file: &dyn FileReader) -> Result<Vec<ArrayRef>> {
    let mut arrays = Vec::new();
    for (group, &rows) in file.row_groups().iter().enumerate() {
        for column in 0..file.schema().fields().len() {
            let mut reader = file.column(group, column)?;
            for start in (0..rows).step_by(8192) {
                arrays.push(reader.read(start, &RowMask::filled(8192.min(rows - start), true))?);
            }
        }
    }
    Ok(arrays)
}
