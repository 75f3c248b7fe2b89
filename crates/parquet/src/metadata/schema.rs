//! A file's schema: each top-level column's Arrow type, and which reader decodes it.
//!
//! Types come from the Parquet schema alone. Files with the same schema share one parsed copy.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, IntervalUnit, Schema, SchemaRef, TimeUnit};
use nilas_scan::{Error, MetadataCache, Result};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{LogicalType, Type as Physical};
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::schema::types::{ColumnDescPtr, SchemaDescPtr};

use crate::guarded;
use crate::thrift::Thrift;

/// Groups within groups; a list or a map takes two levels. Readers recurse this deep.
const MAX_DEPTH: usize = 64;

/// A NULL of a fixed-length type takes this much memory, though none in the file.
const MAX_FIXED_LENGTH: i32 = 1 << 16;

/// About what a parsed leaf column takes.
const LEAF_BYTES: usize = 512;

pub(crate) struct FileSchema {
    pub(crate) parquet: SchemaDescPtr,
    pub(crate) arrow: SchemaRef,
    /// One for each field of `arrow`.
    pub(crate) columns: Vec<Column>,
}

pub(crate) struct Column {
    /// Its leaf columns, of which a flat column has one.
    pub(crate) leaves: Range<usize>,
    pub(crate) layout: Layout,
    /// The first leaf.
    pub(crate) leaf: ColumnDescPtr,
    pub(crate) data_type: DataType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// Our own decoder reads it.
    Flat,
    /// The `parquet` crate's Arrow reader does.
    Nested,
    /// Neither can, for this reason.
    Refused(&'static str),
}

impl FileSchema {
    /// The schema whose Thrift list of elements is `elements`.
    pub(super) fn of(elements: &[u8], cache: &MetadataCache) -> Result<Arc<Self>> {
        cache.get_or_load(Vec::new(), elements, || {
            // A footer with nothing but field 2, a list.
            let footer = [&[0x29], elements, &[0]].concat();
            check_shape(&footer)?;
            let schema = guarded(|| Self::new(ParquetMetaDataReader::decode_schema(&footer).map_err(Error::damaged)?))?;
            let size = LEAF_BYTES * schema.parquet.num_columns();
            Ok((schema, size))
        })
    }

    fn new(parquet: SchemaDescPtr) -> Result<Self> {
        let stored = parquet_to_arrow_schema(&parquet, None).map_err(Error::unsupported)?;
        let all_leaves: Vec<usize> = (0..parquet.num_columns()).collect();
        let roots = all_leaves.chunk_by(|&a, &b| parquet.get_column_root_idx(a) == parquet.get_column_root_idx(b));
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for (field, leaves) in stored.fields().iter().zip(roots) {
            let leaves = leaves[0]..leaves[0] + leaves.len();
            let descriptors = &parquet.columns()[leaves.clone()];
            let (leaf, mut data_type) = (descriptors[0].clone(), our_type(field.data_type(), &mut descriptors.iter()));
            let layout = layout(&data_type, descriptors);
            if layout == Layout::Flat && leaf.logical_type_ref() == Some(&LogicalType::Uuid) {
                data_type = DataType::Utf8View;
            }
            fields.push(field.as_ref().clone().with_data_type(data_type.clone()));
            columns.push(Column { leaves, layout, leaf, data_type });
        }
        Ok(Self { parquet, arrow: Arc::new(Schema::new(fields)), columns })
    }
}

/// Views for strings and binaries, and units wide enough for every date and interval.
fn our_type(stored: &DataType, leaves: &mut std::slice::Iter<ColumnDescPtr>) -> DataType {
    let mut child =
        |field: &FieldRef| Arc::new(field.as_ref().clone().with_data_type(our_type(field.data_type(), leaves)));
    match stored {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(child).collect()),
        DataType::List(element) => DataType::List(child(element)),
        DataType::Map(entries, sorted) => DataType::Map(child(entries), *sorted),
        _ => match (stored, leaves.next().map(|leaf| leaf.physical_type())) {
            (DataType::Utf8, _) => DataType::Utf8View,
            (DataType::Binary, _) => DataType::BinaryView,
            (DataType::Interval(_), _) => DataType::Interval(IntervalUnit::MonthDayNano),
            // Nanoseconds end in 2262, and Spark writes the year 9999.
            (_, Some(Physical::INT96)) => DataType::Timestamp(TimeUnit::Microsecond, None),
            _ => stored.clone(),
        },
    }
}

fn layout(data_type: &DataType, leaves: &[ColumnDescPtr]) -> Layout {
    let is_fixed = |leaf: &&ColumnDescPtr| leaf.physical_type() == Physical::FIXED_LEN_BYTE_ARRAY;
    let is_interval = |leaf: &ColumnDescPtr| leaf.converted_type() == parquet::basic::ConvertedType::INTERVAL;
    match data_type {
        _ if leaves.iter().filter(is_fixed).any(|leaf| !(1..=MAX_FIXED_LENGTH).contains(&leaf.type_length())) => {
            Layout::Refused("its fixed length is not between 1 and 65,536 bytes")
        }
        _ if data_type.is_nested() && leaves.iter().any(is_interval) => {
            Layout::Refused("it has an interval in a nested type")
        }
        DataType::Null | DataType::Float16 | DataType::Decimal256(..) => Layout::Nested,
        _ if data_type.is_nested() => Layout::Nested,
        _ => Layout::Flat,
    }
}

/// Checks that the elements form one tree of bounded depth, before a library recurses into it.
fn check_shape(footer: &[u8]) -> Result<()> {
    // The children still to come at each level, under a level that holds the root alone.
    let mut expected = vec![1];
    Thrift::new(footer).fields(|thrift, _| {
        thrift.each(|thrift| {
            let mut children = 0;
            thrift.fields(|thrift, id| if id == 5 { thrift.size().map(|count| children = count) } else { Ok(()) })?;
            *expected.last_mut().ok_or_else(|| Error::damaged("its schema has more than one root"))? -= 1;
            expected.push(children);
            while expected.pop_if(|left| *left == 0).is_some() {}
            match expected.len() {
                ..=MAX_DEPTH => Ok(()),
                _ => Err(Error::unsupported(format!("its schema nests more than {MAX_DEPTH} levels deep"))),
            }
        })
    })?;
    if expected.is_empty() { Ok(()) } else { Err(Error::damaged("its schema lacks some of the fields that it counts")) }
}
