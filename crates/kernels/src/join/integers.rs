//! Key columns whose values are integers of at most 64 bits: dates and timestamps too.

use std::ops::RangeInclusive;

use arrow::array::Array;
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{ArrowNativeType, DataType};

use crate::{Isa, RowMask};

/// An integer, as far as direct addressing needs to know it.
pub(super) trait Integer: ArrowNativeType + Ord + Into<i128> {
    /// How far it lies above `base`. Anything below the base wraps to beyond any range from it.
    #[inline(always)]
    fn above(self, base: i128) -> u64 {
        (self.into() as u64).wrapping_sub(base as u64)
    }
}

impl<T: ArrowNativeType + Ord + Into<i128>> Integer for T {}

/// Evaluates `$body` with `$values` as the slice of an integer key column, or else `$other`.
macro_rules! with_integers {
    ($array:expr, |$values:ident| $body:expr, $other:expr) => {{
        use arrow::datatypes::DataType::*;
        macro_rules! of {
            ($type:ty) => {{
                let $values: &[$type] = &$crate::join::integers::values($array);
                $body
            }};
        }
        match $array.data_type() {
            Int8 => of!(i8),
            Int16 => of!(i16),
            Int32 | Date32 => of!(i32),
            Int64 | Timestamp(..) => of!(i64),
            UInt8 => of!(u8),
            UInt16 => of!(u16),
            UInt32 => of!(u32),
            UInt64 => of!(u64),
            _ => $other,
        }
    }};
}
pub(super) use with_integers;

/// The values of a primitive array, as any type of their width.
pub(super) fn values<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// Whether keys of this type can be addressed directly.
pub(super) fn is_integer_key(data_type: &DataType) -> bool {
    data_type.is_integer() || matches!(data_type, DataType::Date32 | DataType::Timestamp(..))
}

/// The least and the greatest key that is not NULL, of an integer key column that has any.
pub fn integer_bounds(keys: &dyn Array) -> Option<(i128, i128)> {
    fn bounds<T: Integer>(values: &[T], keys: &dyn Array) -> Option<(i128, i128)> {
        let widen = |(low, high): (T, T), value: T| (low.min(value), high.max(value));
        let (low, high) = match keys.nulls().filter(|nulls| nulls.null_count() != 0) {
            Some(nulls) => {
                let first = values[nulls.valid_indices().next()?];
                nulls.valid_indices().map(|row| values[row]).fold((first, first), widen)
            }
            None => {
                let first = *values.first()?;
                Isa::best().vectorised(
                    #[inline(always)]
                    || values.iter().copied().fold((first, first), widen),
                )
            }
        };
        Some((low.into(), high.into()))
    }
    with_integers!(keys, |values| bounds(values, keys), None)
}

/// The rows of an integer key column that lie in `range`, whose ends are values of its type.
pub fn within(keys: &dyn Array, range: &RangeInclusive<i128>) -> RowMask {
    let (base, last) = (*range.start(), (range.end() - range.start()) as u64);
    let rows = with_integers!(
        keys,
        |values| Isa::best().vectorised(
            #[inline(always)]
            || RowMask::from_test(values, |key| key.above(base) <= last)
        ),
        RowMask::filled(keys.len(), true)
    );
    without_nulls(rows, keys)
}

/// Clears the rows where `keys` is NULL.
pub(super) fn without_nulls(mut rows: RowMask, keys: &dyn Array) -> RowMask {
    if let Some(nulls) = keys.logical_nulls() {
        rows.intersect(0, RowMask::from_buffer(nulls.inner()).bits());
    }
    rows
}
