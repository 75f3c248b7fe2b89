//! Our own reader for flat columns: it decodes only the rows under a mask, and filters on codes.
//!
//! `chunk` keeps the pages of the latest span, each decompressed when a row of it is first wanted.
//! A [`Decoder`](decoder::Decoder) knows one family of types, and `stored` brings the odd stored
//! forms into those families.

mod chunk;
mod decoder;
mod filter;
mod page;
mod reader;
mod stored;

use arrow::datatypes::{BinaryViewType, DataType, StringViewType};
use nilas_scan::{ColumnReader, Result};
use parquet::basic::Type as Physical;
pub(crate) use stored::decimal;

use self::decoder::{Fixed, Views};
use self::reader::FlatColumn;
use crate::file::ParquetFile;

/// The reader for a flat column, chosen by the width of its decoded values.
pub(crate) fn reader(file: &ParquetFile, group: usize, column: usize) -> Result<Box<dyn ColumnReader>> {
    let described = file.described(column);
    Ok(match (described.leaf.physical_type(), &described.data_type) {
        (Physical::BOOLEAN, _) => Box::new(FlatColumn::<Fixed<u8>>::new(file, group, column)?),
        (Physical::INT32 | Physical::FLOAT, _) => Box::new(FlatColumn::<Fixed<i32>>::new(file, group, column)?),
        (Physical::INT64 | Physical::DOUBLE | Physical::INT96, _) => {
            Box::new(FlatColumn::<Fixed<i64>>::new(file, group, column)?)
        }
        (_, DataType::Decimal128(..) | DataType::Interval(_)) => {
            Box::new(FlatColumn::<Fixed<i128>>::new(file, group, column)?)
        }
        (_, DataType::Utf8View) => Box::new(FlatColumn::<Views<StringViewType>>::new(file, group, column)?),
        _ => Box::new(FlatColumn::<Views<BinaryViewType>>::new(file, group, column)?),
    })
}
