//! Writes files, and reads them back as text that is easy to compare.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use nilas_kernels::RowMask;
use nilas_scan::{Context, FileFormat, FileReader, Result};
use nilas_text::{Argument, TextFormat};
use tempfile::TempDir;

#[derive(Debug)]
pub struct Table {
    /// `name type` for each column.
    pub columns: Vec<String>,
    /// Values parted by `|`, with NULL as `∅`.
    pub rows: Vec<String>,
    pub notices: String,
}

pub fn text(value: &str) -> Argument {
    Argument::Text(value.into())
}

pub fn write(folder: &TempDir, name: &str, bytes: impl AsRef<[u8]>) -> String {
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    path.to_str().unwrap().into()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

pub fn shown(array: &ArrayRef) -> Vec<String> {
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::new().with_null("∅")).unwrap();
    (0..array.len()).map(|row| formatter.value(row).to_string()).collect()
}

pub fn group_rows(file: &dyn FileReader, group: usize) -> Result<Vec<String>> {
    let (rows, fields) = (file.row_groups()[group], file.schema().fields());
    let mut readers = (0..fields.len()).map(|column| file.column(group, column)).collect::<Result<Vec<_>>>()?;
    let mut columns = Vec::new();
    for (reader, field) in readers.iter_mut().zip(fields) {
        let array = reader.read(0, &RowMask::filled(rows, true))?;
        assert_eq!((array.data_type(), array.len()), (field.data_type(), rows));
        columns.push(shown(&array));
    }
    Ok((0..rows).map(|row| columns.iter().map(|column| &*column[row]).collect::<Vec<_>>().join("|")).collect())
}

pub fn read(mut format: TextFormat, files: &[(&str, &[u8])], options: &[(&str, Argument)]) -> Result<Table> {
    let (folder, context) = (TempDir::new().unwrap(), Arc::new(Context::default()));
    let paths: Vec<_> = files.iter().map(|(name, bytes)| write(&folder, name, bytes)).collect();
    options.iter().try_for_each(|(name, value)| format.set(name, value.clone()))?;
    let (format, notices) = format.for_table(&paths, &context)?.unwrap();
    let mut table = Table { columns: Vec::new(), rows: Vec::new(), notices: notices.join("\n") };
    for path in &paths {
        let file = format.open(path, &context)?;
        table.columns = file.schema().fields().iter().map(|f| format!("{} {}", f.name(), f.data_type())).collect();
        for group in 0..file.row_groups().len() {
            table.rows.extend(group_rows(&*file, group)?);
        }
    }
    Ok(table)
}

pub fn csv_with(bytes: impl AsRef<[u8]>, options: &[(&str, Argument)]) -> Result<Table> {
    read(TextFormat::csv(), &[("t.csv", bytes.as_ref())], options)
}

pub fn csv(bytes: impl AsRef<[u8]>) -> Result<Table> {
    csv_with(bytes, &[])
}

pub fn json(bytes: impl AsRef<[u8]>) -> Result<Table> {
    read(TextFormat::json(), &[("t.json", bytes.as_ref())], &[])
}

#[track_caller]
pub fn assert_says(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

#[track_caller]
pub fn assert_refused(result: Result<Table>, parts: &[&str]) {
    assert_says(&result.expect_err("it was read").to_string(), parts);
}
