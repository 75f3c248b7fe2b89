//! Turns stored bounds and counts into summaries, where they can be trusted.

use arrow::datatypes::DataType;
use nilas_scan::{Summary, Value};
use parquet::basic::Type as Physical;

use super::{Column, Footer, Layout};
use crate::flat::decimal;

impl Footer {
    /// What the footer proves of a column in a row group.
    pub(crate) fn summary(&self, group: usize, column: &Column) -> Summary {
        let (chunk, rows) = (self.chunk(group, column.leaves.start), self.rows[group] as i64);
        if column.layout != Layout::Flat || chunk.values != rows {
            return Summary::UNKNOWN;
        }
        let bounds =
            chunk.bounds.clone().map(|range| self.bounds.get(range.clone()?.start as usize..range?.end as usize));
        let bounds = if chunk.has_codes && self.faults.dictionary_bounds { [None; 2] } else { bounds };
        let nulls = chunk.null_count.filter(|_| !self.faults.null_counts);
        self.summarise(column, bounds, chunk.signed_bounds, nulls, rows)
    }

    /// The summary of `rows` rows of a flat column, from their stored bounds and count of NULLs.
    pub(super) fn summarise(
        &self,
        column: &Column,
        bounds: [Option<&[u8]>; 2],
        signed_bounds: bool,
        nulls: Option<i64>,
        rows: i64,
    ) -> Summary {
        let nulls = if column.leaf.max_def_level() == 0 { Some(0) } else { nulls };
        let ordered = self.ordered[column.leaves.start] && !signed_bounds;
        let [low, high] = bounds.map(|bytes| self.value(column, bytes?, ordered));
        // Writers that let a NaN into one bound did not keep the other right.
        let spoilt = [&low, &high].iter().any(|bound| matches!(bound, Some(Value::Float(float)) if float.is_nan()));
        let (low, high) = if spoilt { (None, None) } else { (low, high) };
        Summary { low, high, may_have_null: nulls != Some(0), may_have_value: nulls != Some(rows), may_have_nan: true }
    }

    /// Without a declared order, a bound holds only for types that signed comparison orders rightly.
    fn value(&self, column: &Column, bytes: &[u8], ordered: bool) -> Option<Value> {
        let unsigned = column.data_type.is_unsigned_integer();
        let whole = bytes.len() == column.leaf.type_length() as usize;
        Some(match (column.leaf.physical_type(), &column.data_type) {
            (Physical::BOOLEAN, _) if matches!(bytes, [0 | 1]) => Value::Int(bytes[0].into()),
            (Physical::FLOAT, _) => Value::Float(f32::from_le_bytes(bytes.try_into().ok()?).into()),
            (Physical::DOUBLE, _) => Value::Float(f64::from_le_bytes(bytes.try_into().ok()?)),
            (Physical::INT32, _) if !unsigned => Value::Int(i32::from_le_bytes(bytes.try_into().ok()?).into()),
            (Physical::INT64, _) if !unsigned => Value::Int(i64::from_le_bytes(bytes.try_into().ok()?).into()),
            _ if !ordered => return None,
            (Physical::INT32, _) => Value::Int(u32::from_le_bytes(bytes.try_into().ok()?).into()),
            (Physical::INT64, _) => Value::Int(u64::from_le_bytes(bytes.try_into().ok()?).into()),
            (Physical::BYTE_ARRAY, DataType::Utf8View | DataType::BinaryView) | (_, DataType::FixedSizeBinary(_)) => {
                Value::Bytes(bytes.to_vec())
            }
            (Physical::FIXED_LEN_BYTE_ARRAY, DataType::Decimal128(..)) if whole && !self.faults.decimal_bounds => {
                Value::Int(decimal(bytes)?)
            }
            _ => return None,
        })
    }
}
