//! What the scan asks of a file format: row groups, what metadata says of them, and their columns.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, DictionaryArray, UInt64Array};
use arrow::compute::{partition, take};
use arrow::datatypes::{SchemaRef, UInt32Type};
use nilas_kernels::RowMask;

use crate::{Context, Prefetch, Result, Summary, Value, Verdicts};

/// A kind of data file.
pub trait FileFormat: Debug + Send + Sync {
    /// Opens a file and reads its footer. Every error, now and later, names the file.
    fn open(&self, path: &str, context: &Arc<Context>) -> Result<Arc<dyn FileReader>>;

    /// What messages call it, such as `Parquet`.
    fn name(&self) -> &str;

    /// The endings of its files' names, in lower case and without the first dot, such as `csv` and `csv.gz`.
    fn extensions(&self) -> &[&str];

    /// The bytes, at most eight, that each of its files starts with. Text has none.
    fn magic(&self) -> &[u8] {
        &[]
    }

    /// The format in which to read these files of one table, if it depends on them, and notices for the user.
    fn for_table(&self, _paths: &[String], _context: &Arc<Context>) -> Result<Option<TableFormat>> {
        Ok(None)
    }
}

/// A format that is settled for one table, and what the user should be told of it.
pub type TableFormat = (Arc<dyn FileFormat>, Vec<String>);

/// An open data file. Columns are the top-level fields of its schema, by index.
pub trait FileReader: Send + Sync {
    /// The stored columns, with strings as `Utf8View` and binaries as `BinaryView`.
    ///
    /// A field's id, at any depth, is in its metadata under `PARQUET:field_id`.
    fn schema(&self) -> &SchemaRef;

    /// Whether a column's text is stored as a UUID.
    fn is_uuid(&self, _column: usize) -> bool {
        false
    }

    /// The number of rows in each row group.
    fn row_groups(&self) -> &[usize];

    /// A reader for one column of one row group. Making it reads nothing.
    fn column(&self, group: usize, column: usize) -> Result<Box<dyn ColumnReader>>;

    /// The ranges that reading these columns of a row group will need, from [`Source::prefetch`](crate::Source::prefetch).
    ///
    /// The scan starts it when there is room, and holds it while it reads the row group.
    fn prefetch(&self, _group: usize, _columns: &[usize]) -> Prefetch {
        Prefetch::default()
    }

    /// The bytes that the column takes in the file.
    fn stored_bytes(&self, _group: usize, _column: usize) -> u64 {
        0
    }

    /// What the footer says of the column.
    fn summary(&self, _group: usize, _column: usize) -> Summary {
        Summary::UNKNOWN
    }

    /// The NULLs that the footer records for the column. It serves estimates only.
    fn null_count(&self, _group: usize, _column: usize) -> Option<u64> {
        None
    }

    /// The entries of a dictionary that seems to hold all the column's values. It serves estimates only.
    fn dictionary_len(&self, _group: usize, _column: usize) -> Option<usize> {
        None
    }

    /// The rows and the summary of each of the column's pages; none if there is no usable page index.
    fn page_summaries(&self, _group: usize, _column: usize) -> Vec<(Range<usize>, Summary)> {
        Vec::new()
    }

    /// Whether a Bloom filter proves that the column holds none of `values`.
    fn lacks_all(&self, _group: usize, _column: usize, _values: &[Value]) -> bool {
        false
    }
}

/// Reads one column of one row group, a span of rows at a time.
///
/// A span is `mask.len()` rows from row `start` of the group. Spans come in order and may leave
/// gaps, and the latest may be asked for again under any mask.
pub trait ColumnReader: Send {
    /// The values of the span's set rows.
    fn read(&mut self, start: usize, mask: &RowMask) -> Result<ArrayRef>;

    /// The same values as codes into the column's dictionary, if the span has nothing but codes.
    ///
    /// The dictionary is the same `Arc` in every span that shares it, and holds no NULL.
    fn read_codes(&mut self, _start: usize, _mask: &RowMask) -> Result<Option<DictionaryArray<UInt32Type>>> {
        Ok(None)
    }

    /// Clears the span's rows that fail `filter`. After an error, some of those may still be set.
    fn filter(&mut self, start: usize, mask: &mut RowMask, filter: &mut ColumnFilter) -> Result<()> {
        let passed = (filter.test)(self.read(start, mask)?)?;
        mask.refine(passed.bits());
        Ok(())
    }

    /// Every value of the column but NULL, if a dictionary of at most `max_bytes` provably holds them.
    ///
    /// It is the dictionary that [`ColumnReader::filter`] gives to the filter's verdicts.
    fn whole_dictionary(&mut self, _max_bytes: u64) -> Result<Option<ArrayRef>> {
        Ok(None)
    }

    /// A span as runs of equal values, which is cheap for a sorted, dictionary-encoded column.
    fn read_runs(&mut self, rows: Range<usize>) -> Result<Runs> {
        Runs::of(self.read(rows.start, &RowMask::filled(rows.len(), true))?)
    }
}

/// A filter on one column, with what it has learnt about that column's dictionary.
pub struct ColumnFilter<'a> {
    /// The rows of an array of stored values that pass.
    pub test: &'a dyn Fn(ArrayRef) -> Result<RowMask>,
    /// The verdicts on the dictionary; `None` if filters on dictionaries are switched off.
    pub verdicts: Option<&'a mut Verdicts>,
}

/// Consecutive rows that hold equal values. Two runs in a row may hold the same value.
#[derive(Debug)]
pub struct Runs {
    /// The value of each run.
    pub values: ArrayRef,
    /// The number of rows in each run.
    pub lengths: Vec<usize>,
}

impl Runs {
    /// Finds the runs by comparing each value with the next.
    pub fn of(values: ArrayRef) -> Result<Self> {
        let runs = partition(std::slice::from_ref(&values))?.ranges();
        let starts: UInt64Array = runs.iter().map(|run| run.start as u64).collect();
        Ok(Self { values: take(&values, &starts, None)?, lengths: runs.iter().map(Range::len).collect() })
    }
}
