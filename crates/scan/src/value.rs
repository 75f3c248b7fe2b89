//! Single values and what metadata says about many, in a form that every format can fill in.

use std::cmp::Ordering;

use arrow::array::{Array, AsArray};
use arrow::datatypes::*;

/// How many of a unit make a second.
pub fn per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

/// A value that is not NULL, stripped of its type.
///
/// It only compares with values of the same column type, or of one that widens to it.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// An integer, a boolean, an unscaled decimal, or a date or time in its column's own unit.
    Int(i128),
    /// A float or a double.
    Float(f64),
    /// A string or a binary, ordered by unsigned bytes.
    Bytes(Vec<u8>),
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.partial_cmp(b),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(b),
            (Self::Bytes(a), Self::Bytes(b)) => a.partial_cmp(b),
            _ => None,
        }
    }
}

impl Value {
    /// Values of one column in ascending order, each once, as a [`Test`](crate::Test) lists them.
    pub fn ascending(mut values: Vec<Value>) -> Vec<Value> {
        values.sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
        values.dedup();
        values
    }

    /// The value in a row of `array`; `None` for NULL, NaN and types that have no [`Value`].
    pub fn of(array: &dyn Array, row: usize) -> Option<Value> {
        fn int<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &dyn Array, row: usize) -> Value {
            Value::Int(array.as_primitive::<T>().value(row).into())
        }
        if array.is_null(row) {
            return None;
        }
        let value = match array.data_type() {
            DataType::Boolean => Value::Int(array.as_boolean().value(row).into()),
            DataType::Int8 => int::<Int8Type>(array, row),
            DataType::Int16 => int::<Int16Type>(array, row),
            DataType::Int32 => int::<Int32Type>(array, row),
            DataType::Int64 => int::<Int64Type>(array, row),
            DataType::UInt8 => int::<UInt8Type>(array, row),
            DataType::UInt16 => int::<UInt16Type>(array, row),
            DataType::UInt32 => int::<UInt32Type>(array, row),
            DataType::UInt64 => int::<UInt64Type>(array, row),
            DataType::Decimal128(..) => int::<Decimal128Type>(array, row),
            DataType::Date32 => int::<Date32Type>(array, row),
            DataType::Time32(TimeUnit::Millisecond) => int::<Time32MillisecondType>(array, row),
            DataType::Time64(TimeUnit::Microsecond) => int::<Time64MicrosecondType>(array, row),
            DataType::Time64(TimeUnit::Nanosecond) => int::<Time64NanosecondType>(array, row),
            DataType::Timestamp(TimeUnit::Second, _) => int::<TimestampSecondType>(array, row),
            DataType::Timestamp(TimeUnit::Millisecond, _) => int::<TimestampMillisecondType>(array, row),
            DataType::Timestamp(TimeUnit::Microsecond, _) => int::<TimestampMicrosecondType>(array, row),
            DataType::Timestamp(TimeUnit::Nanosecond, _) => int::<TimestampNanosecondType>(array, row),
            DataType::Float32 => Value::Float(array.as_primitive::<Float32Type>().value(row).into()),
            DataType::Float64 => Value::Float(array.as_primitive::<Float64Type>().value(row)),
            DataType::Utf8 => Value::Bytes(array.as_string::<i32>().value(row).into()),
            DataType::LargeUtf8 => Value::Bytes(array.as_string::<i64>().value(row).into()),
            DataType::Utf8View => Value::Bytes(array.as_string_view().value(row).into()),
            DataType::Binary => Value::Bytes(array.as_binary::<i32>().value(row).into()),
            DataType::BinaryView => Value::Bytes(array.as_binary_view().value(row).into()),
            DataType::FixedSizeBinary(_) => Value::Bytes(array.as_fixed_size_binary().value(row).into()),
            _ => return None,
        };
        (!matches!(value, Value::Float(float) if float.is_nan())).then_some(value)
    }
}

/// What metadata promises about one column in some rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// No value other than NaN is below this. It need not be a value that occurs.
    pub low: Option<Value>,
    /// No value other than NaN is above this. It need not be a value that occurs.
    pub high: Option<Value>,
    /// False only if no row is NULL.
    pub may_have_null: bool,
    /// False only if every row is NULL.
    pub may_have_value: bool,
    /// False only if no row is NaN. It matters only beside [`Value::Float`] bounds.
    pub may_have_nan: bool,
}

impl Summary {
    /// Promises nothing.
    pub const UNKNOWN: Summary =
        Summary { low: None, high: None, may_have_null: true, may_have_value: true, may_have_nan: true };

    /// What holds of some rows that both this and `other` describe.
    pub fn and(self, other: &Summary) -> Summary {
        let tighter = |own: Option<Value>, other: &Option<Value>, order| match (&own, other) {
            (Some(own), Some(other)) if other.partial_cmp(own) == Some(order) => Some(other.clone()),
            _ => own.or_else(|| other.clone()),
        };
        Summary {
            low: tighter(self.low, &other.low, Ordering::Greater),
            high: tighter(self.high, &other.high, Ordering::Less),
            may_have_null: self.may_have_null && other.may_have_null,
            may_have_value: self.may_have_value && other.may_have_value,
            may_have_nan: self.may_have_nan && other.may_have_nan,
        }
    }

    /// What holds of these rows and those of `other` together.
    pub fn or(self, other: &Summary) -> Summary {
        let looser =
            |own: Option<Value>, theirs: &Option<Value>, order| match (self.may_have_value, other.may_have_value) {
                (_, false) => own,
                (false, _) => theirs.clone(),
                _ if theirs.as_ref()?.partial_cmp(own.as_ref()?)? == order => theirs.clone(),
                _ => own,
            };
        Summary {
            low: looser(self.low, &other.low, Ordering::Less),
            high: looser(self.high, &other.high, Ordering::Greater),
            may_have_null: self.may_have_null || other.may_have_null,
            may_have_value: self.may_have_value || other.may_have_value,
            may_have_nan: self.may_have_nan || other.may_have_nan,
        }
    }

    /// The summary of rows that all hold the first value of `array`.
    pub fn constant(array: &dyn Array) -> Summary {
        let null = array.logical_nulls().is_some_and(|nulls| nulls.is_null(0));
        let value = Value::of(array, 0);
        Summary {
            may_have_nan: value.is_none(),
            low: value.clone(),
            high: value,
            may_have_null: null,
            may_have_value: !null,
        }
    }
}
