//! Plain Parquet and Vortex files in a temporary folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use tempfile::TempDir;

use super::Db;

/// A folder that is removed when this is dropped.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes `<name>.parquet`. A column is optional if it holds a NULL.
    pub fn write(&self, name: &str, columns: &[(&str, ArrayRef)], layout: WriterPropertiesBuilder) -> PathBuf {
        self.write_batch(name, &RecordBatch::try_from_iter(columns.iter().cloned()).unwrap(), layout)
    }

    pub fn write_batch(&self, name: &str, rows: &RecordBatch, layout: WriterPropertiesBuilder) -> PathBuf {
        let path = self.path().join(format!("{name}.parquet"));
        write(&path, rows, layout);
        path
    }

    /// Writes `<name>.vortex`.
    #[cfg(feature = "vortex")]
    pub fn write_vortex(&self, name: &str, columns: &[(&str, ArrayRef)]) -> PathBuf {
        self.write_vortex_batch(name, &RecordBatch::try_from_iter(columns.iter().cloned()).unwrap())
    }

    #[cfg(feature = "vortex")]
    pub fn write_vortex_batch(&self, name: &str, rows: &RecordBatch) -> PathBuf {
        let path = self.path().join(format!("{name}.vortex"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut writer =
            nilas_vortex::VortexWriter::new(Box::new(File::create(&path).unwrap()), rows.schema()).unwrap();
        writer.write(rows).unwrap();
        writer.finish().unwrap();
        path
    }

    /// Writes one file, and binds it as `t`.
    pub fn table(&self, columns: &[(&str, ArrayRef)], layout: WriterPropertiesBuilder) -> Db {
        Db::of(self.write("t", columns, layout))
    }
}

/// Row groups and pages of exactly these many rows, with dictionaries, statistics and a page index.
pub fn layout(group_rows: usize, page_rows: usize) -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_max_row_group_row_count(Some(group_rows))
        .set_data_page_row_count_limit(page_rows)
        .set_write_batch_size(page_rows)
}

pub fn longs<T: Into<Option<i64>>>(values: impl IntoIterator<Item = T>) -> ArrayRef {
    Arc::new(values.into_iter().map(Into::into).collect::<Int64Array>())
}

pub fn texts<T: AsRef<str>>(values: impl IntoIterator<Item = Option<T>>) -> ArrayRef {
    Arc::new(values.into_iter().collect::<StringViewArray>())
}

/// Leaves the Arrow schema out of the footer, as writers outside the Arrow family do.
pub(super) fn write(path: &Path, rows: &RecordBatch, layout: WriterPropertiesBuilder) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let options = ArrowWriterOptions::new().with_properties(layout.build()).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(File::create(path).unwrap(), rows.schema(), options).unwrap();
    writer.write(rows).unwrap();
    writer.close().unwrap();
}
