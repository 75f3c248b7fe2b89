//! What the scan asks of a table: its files, how their columns map to its own, and their deletes.
//!
//! Planning streams. A table names groups of files cheaply, and the scan's threads expand one
//! group at a time, so a query that stops early never expands the rest.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use nilas_kernels::{KeyIndex, PositionSet};

use crate::{Binding, Condition, Context, Error, FileFormat, Ranges, Reservation, Result, Summary};

/// A column that a table offers beside its own, and that `*` leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Hidden {
    /// The path of the row's file.
    File,
    /// The row's position in its file, from zero.
    Pos,
    /// Whether the row is deleted. Asking for it makes the scan return deleted rows too.
    Deleted,
    /// The row's lasting identity in a format version 3 table.
    RowId,
    /// The sequence number of the commit that last changed the row, in such a table.
    LastUpdated,
}

impl Hidden {
    /// The column's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::File => "_file",
            Self::Pos => "_pos",
            Self::Deleted => "_deleted",
            Self::RowId => "_row_id",
            Self::LastUpdated => "_last_updated_sequence_number",
        }
    }

    /// The column's name and type.
    pub fn field(self) -> Field {
        let data_type = match self {
            Self::File => DataType::Utf8View,
            Self::Pos | Self::RowId | Self::LastUpdated => DataType::Int64,
            Self::Deleted => DataType::Boolean,
        };
        Field::new(self.name(), data_type, matches!(self, Self::RowId | Self::LastUpdated))
    }
}

/// How large a table is, from metadata that is cheap to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TableSize {
    /// Its live rows, or an estimate of them.
    pub rows: Option<u64>,
    /// Whether `rows` is proven, so that `count(*)` may return it.
    pub exact: bool,
}

/// What another process needs to bind a table just as this one has. It holds no secret.
#[derive(Clone, Debug)]
pub enum Address {
    /// An Iceberg table at one snapshot and schema, in that crate's own words.
    Iceberg(String),
    /// Plain files.
    Files {
        /// The name of their format.
        format: String,
        /// The folder that they were listed from.
        root: String,
        /// All of them, in order.
        paths: Vec<String>,
    },
}

/// A set of files with one schema, as it stood when it was bound.
pub trait Table: Debug + Send + Sync {
    /// Its columns. Strings are `Utf8View` and binaries `BinaryView`.
    fn schema(&self) -> &SchemaRef;

    /// Whether a column's text is stored as a UUID.
    fn is_uuid(&self, _column: usize) -> bool {
        false
    }

    /// The hidden columns that it can fill.
    fn hidden(&self) -> &[Hidden];

    /// Whether it lies on a store or a web server, so that even planning a scan of it may wait.
    fn is_remote(&self) -> bool {
        false
    }

    /// Its size, for planning.
    fn size(&self, context: &Arc<Context>) -> Result<TableSize>;

    /// The groups of files that may hold rows passing `condition`, in the table's order.
    ///
    /// The table honours the switches and keeps the counters of the manifest level, and
    /// `files`, `partition_pruned` and `bounds_pruned`. The condition may test columns past the
    /// schema's end; they are hidden ones, of which the table knows nothing.
    fn plan(&self, condition: &Arc<Condition>, context: &Arc<Context>) -> Result<Vec<Box<dyn FileGroup>>>;

    /// Where another process finds it, if one can.
    fn address(&self) -> Option<Address> {
        None
    }

    /// The ranges that its files are declared to lie in.
    fn ranges(&self) -> Option<&Ranges> {
        None
    }

    /// The same table, with one of `ranges` declared for each of its files.
    fn with_ranges(&self, _ranges: Ranges) -> Result<Arc<dyn Table>> {
        Err(Error::invalid("ranges are declared for plain files; this table's come from its own metadata"))
    }
}

/// Files that are planned together, such as those of one manifest.
pub trait FileGroup: Send {
    /// Those of its files that may hold passing rows. Groups are expanded on many threads at once.
    fn files(self: Box<Self>) -> Result<Vec<Box<dyn FileTask>>>;

    /// Tells it from the table's other groups, whatever the condition, if the table has an [`Address`].
    fn number(&self) -> usize {
        0
    }

    /// The bytes that are read to find them, if that is known.
    fn bytes(&self) -> u64 {
        0
    }
}

/// One data file to scan.
pub trait FileTask: Send + Sync {
    /// Where the file can be opened.
    fn path(&self) -> &str;

    /// What `_file` holds: the path as the table records it.
    fn recorded_path(&self) -> &str {
        self.path()
    }

    /// The reader for the file, or an error that names a format we lack.
    fn format(&self) -> Result<&dyn FileFormat>;

    /// Its rows, deleted or not, if the table records that.
    fn rows(&self) -> Option<u64>;

    /// Its length in bytes, if the table records that. It only shapes the first request for a remote file.
    fn bytes(&self) -> Option<u64> {
        None
    }

    /// Where the table's `columns` probably lie in the file. It too only shapes requests.
    fn likely_ranges(&self, _columns: &[usize]) -> Vec<Range<u64>> {
        Vec::new()
    }

    /// The row groups to scan, in ascending order, if other processes scan the rest.
    fn only_row_groups(&self) -> Option<&[usize]> {
        None
    }

    /// Whether the table's metadata proves that none of the file's rows passes a runtime filter.
    fn ruled_out(&self, condition: &Condition) -> bool;

    /// What the table's metadata promises about one of its columns in this file.
    fn summary(&self, _column: usize) -> Summary {
        Summary::UNKNOWN
    }

    /// The buckets that all of the column's values in this file hash to.
    fn buckets(&self, _column: usize) -> Vec<Bucket> {
        Vec::new()
    }

    /// The table's declared ranges, and which of them is this file's.
    fn range(&self) -> Option<(&Ranges, usize)> {
        None
    }

    /// Where a file with the `stored` schema holds the table's `column`.
    fn bind(&self, stored: &Schema, column: usize) -> Result<Binding>;

    /// Where [`Hidden::RowId`] or [`Hidden::LastUpdated`] comes from.
    fn lineage(&self, _stored: &Schema, _column: Hidden) -> Result<Lineage> {
        Ok(Lineage::default())
    }

    /// How many of its rows are live, if that can be proven without opening it.
    fn live_rows(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Whether its deletes are likely to take whole row groups, so that none should be fetched before they are known.
    fn is_mostly_deleted(&self) -> bool {
        false
    }

    /// Loads those of its deletes that do not depend on the file's schema. [`Self::deletes`] reports any failure.
    fn load_deletes_early(&self) {}

    /// Loads the deletes that apply to the file.
    fn deletes(&self, _stored: &Schema) -> Result<Deletes> {
        Ok(Deletes::default())
    }
}

/// One of the buckets that a table hashes a column into. Equal values share their bucket of each count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bucket {
    /// How many there are.
    pub count: u32,
    /// Which one it is; `None` for that of NULL.
    pub number: Option<i128>,
}

/// A row's value is the stored one unless that is NULL, and then `first` plus `step` times its position.
#[derive(Clone, Debug, Default)]
pub struct Lineage {
    /// The value of the file's first row, if the table assigned one.
    pub first: Option<i64>,
    /// One for row ids, and zero for sequence numbers.
    pub step: i64,
    /// The file's own column of `Int64` values, if it has one.
    pub stored: Option<usize>,
}

/// The deletes that apply to one file.
#[derive(Clone, Default)]
pub struct Deletes {
    /// The deleted positions.
    pub positions: Option<Arc<PositionSet>>,
    /// One entry for each set of key columns.
    pub equality: Vec<EqualityDeletes>,
    /// Keeps the indexes counted against the memory limit while the file is scanned.
    pub reservations: Vec<Arc<Reservation>>,
}

/// Rows are deleted whose key is in `index` with a sequence number above `sequence`.
#[derive(Clone)]
pub struct EqualityDeletes {
    /// The key columns in the data file, adapted to the index's types.
    pub keys: Vec<Binding>,
    /// Each deleted key, with its newest sequence number.
    pub index: Arc<KeyIndex>,
    /// The data file's sequence number.
    pub sequence: i64,
}
