//! Parquet behind the scan's reader interface.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use nilas_scan::{ColumnReader, Context, Error, FileFormat, FileReader, Prefetch, Result, Summary, Value};

use crate::flat;
use crate::input::Input;
use crate::metadata::{Chunk, Column, Footer, Layout, bloom, page_index};
use crate::nested::NestedColumn;
use crate::page::{Kind, Pages};

/// The Parquet file format.
#[derive(Clone, Copy, Debug, Default)]
pub struct Parquet;

impl FileFormat for Parquet {
    fn open(&self, path: &str, context: &Arc<Context>) -> Result<Arc<dyn FileReader>> {
        let input = Arc::new(Input::open(path, context)?);
        let footer = Footer::of(&input).map_err(|error| error.in_file(path))?;
        Ok(Arc::new(ParquetFile { input, footer }))
    }

    fn name(&self) -> &str {
        "Parquet"
    }

    fn extensions(&self) -> &[&str] {
        &["parquet", "parq", "pq"]
    }

    fn magic(&self) -> &[u8] {
        b"PAR1"
    }
}

#[derive(Clone)]
pub(crate) struct ParquetFile {
    pub(crate) input: Arc<Input>,
    pub(crate) footer: Arc<Footer>,
}

impl ParquetFile {
    pub(crate) fn described(&self, column: usize) -> &Column {
        &self.footer.schema.columns[column]
    }

    fn flat_chunk(&self, group: usize, column: usize) -> Option<&Chunk> {
        let column = self.described(column);
        (column.layout == Layout::Flat).then(|| self.footer.chunk(group, column.leaves.start))
    }

    /// Names the file and the column in an error of reading. A predicate's own error stays as it is.
    pub(crate) fn blame(&self, column: usize, error: Error) -> Error {
        if error.kind() == nilas_scan::ErrorKind::Invalid {
            return error;
        }
        error.at(format_args!("column \"{}\"", self.schema().field(column).name())).in_file(self.input.source.path())
    }
}

impl FileReader for ParquetFile {
    fn schema(&self) -> &SchemaRef {
        &self.footer.schema.arrow
    }

    fn is_uuid(&self, column: usize) -> bool {
        let column = self.described(column);
        column.layout == Layout::Flat && column.leaf.logical_type_ref() == Some(&parquet::basic::LogicalType::Uuid)
    }

    fn row_groups(&self) -> &[usize] {
        &self.footer.rows
    }

    fn column(&self, group: usize, column: usize) -> Result<Box<dyn ColumnReader>> {
        let reader = match self.described(column).layout {
            Layout::Flat => flat::reader(self, group, column),
            Layout::Nested => Ok(Box::new(NestedColumn::new(self.clone(), group, column)) as _),
            Layout::Refused(reason) => Err(Error::unsupported(reason)),
        };
        reader.map_err(|error| self.blame(column, error))
    }

    fn prefetch(&self, group: usize, columns: &[usize]) -> Prefetch {
        let leaves = columns.iter().flat_map(|&column| self.described(column).leaves.clone());
        self.input.prefetch(leaves.map(|leaf| self.footer.chunk(group, leaf).pages))
    }

    fn stored_bytes(&self, group: usize, column: usize) -> u64 {
        let bytes = |leaf| u64::try_from(self.footer.chunk(group, leaf).pages.1).unwrap_or(0);
        self.described(column).leaves.clone().map(bytes).fold(0, u64::saturating_add)
    }

    fn summary(&self, group: usize, column: usize) -> Summary {
        self.footer.summary(group, self.described(column))
    }

    fn null_count(&self, group: usize, column: usize) -> Option<u64> {
        self.flat_chunk(group, column)?.null_count?.try_into().ok()
    }

    fn dictionary_len(&self, group: usize, column: usize) -> Option<usize> {
        let chunk = self.flat_chunk(group, column).filter(|chunk| chunk.only_codes == Some(true))?;
        let first = Pages::new(&self.input, chunk).ok()?.next().ok()??;
        (first.kind == Kind::Dictionary).then_some(first.values)
    }

    fn page_summaries(&self, group: usize, column: usize) -> Vec<(Range<usize>, Summary)> {
        page_index::summaries(&self.input, &self.footer, group, self.described(column)).unwrap_or_default()
    }

    fn lacks_all(&self, group: usize, column: usize, values: &[Value]) -> bool {
        bloom::lacks_all(&self.input, &self.footer, group, self.described(column), values) == Some(true)
    }
}
