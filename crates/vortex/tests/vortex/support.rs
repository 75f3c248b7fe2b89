//! Files from our writer, and ways to read them whole.

use std::fs::File;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use nilas_kernels::RowMask;
use nilas_scan::{ColumnFilter, Context, FileFormat, FileReader, Result, Verdicts};
use nilas_vortex::{Vortex, VortexWriter};

pub fn write(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = VortexWriter::new(Box::new(File::create(&file).unwrap()), batch.schema()).unwrap();
    for start in (0..batch.num_rows()).step_by(7000) {
        writer.write(&batch.slice(start, 7000.min(batch.num_rows() - start))).unwrap();
    }
    writer.finish().unwrap();
    std::fs::read(file).unwrap()
}

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../../fixtures/vortex/{name}.vortex", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub fn open_in(bytes: &[u8], context: &Arc<Context>) -> Result<Arc<dyn FileReader>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sample.vortex");
    std::fs::write(&path, bytes).unwrap();
    Vortex.open(path.to_str().unwrap(), context)
}

pub fn open(bytes: &[u8]) -> Result<Arc<dyn FileReader>> {
    open_in(bytes, &Arc::default())
}

/// Every column of every row group, a span at a time, with all else that a scan would ask on the way.
pub fn read_all(file: &dyn FileReader) -> Result<Vec<ArrayRef>> {
    let mut arrays = Vec::new();
    let test = |values: ArrayRef| Ok((0..values.len()).map(|row| row % 3 == 0).collect());
    for (group, &rows) in file.row_groups().iter().enumerate() {
        for column in 0..file.schema().fields().len() {
            _ = (file.summary(group, column), file.page_summaries(group, column), file.stored_bytes(group, column));
            let (mut reader, mut verdicts) = (file.column(group, column)?, Verdicts::default());
            reader.whole_dictionary(u64::MAX)?;
            for start in (0..rows).step_by(8192) {
                let mut mask = RowMask::filled(8192.min(rows - start), true);
                reader.read(start, &(0..mask.len()).map(|row| row % 50 == 0).collect())?;
                arrays.push(reader.read(start, &mask)?);
                reader.filter(start, &mut mask, &mut ColumnFilter { test: &test, verdicts: Some(&mut verdicts) })?;
            }
        }
    }
    Ok(arrays)
}
