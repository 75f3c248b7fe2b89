//! Sums, minima and maxima of whole arrays of integers, in vector code.

use arrow::array::AsArray;
use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, Int64Array, PrimitiveArray, downcast_integer_array, downcast_temporal,
};
use std::sync::Arc;

use crate::Isa;

/// What to make of many values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// Their sum. It is refused unless they are signed 64-bit integers, and it is one too.
    Sum,
    /// The least.
    Min,
    /// The greatest.
    Max,
}

/// The result as one row of the same type. `None` unless `array` is integers, dates or times, some and none NULL.
pub fn reduce(isa: Isa, reduction: Reduction, array: &dyn Array) -> Option<ArrayRef> {
    macro_rules! temporal {
        ($type:ty) => {
            of(isa, reduction, array.as_primitive::<$type>())
        };
    }
    downcast_integer_array! {
        array => of(isa, reduction, array),
        other => downcast_temporal! { other => (temporal), _ => None }
    }
}

fn of<T: ArrowPrimitiveType<Native: Ord>>(isa: Isa, how: Reduction, array: &PrimitiveArray<T>) -> Option<ArrayRef> {
    let (&first, rest) = array.values().split_first().filter(|_| array.null_count() == 0)?;
    let result = match how {
        Reduction::Sum => return sum(isa, array.as_any().downcast_ref()?),
        Reduction::Min => fold(isa, first, rest, Ord::min),
        Reduction::Max => fold(isa, first, rest, Ord::max),
    };
    Some(Arc::new(PrimitiveArray::<T>::from_value(result, 1).with_data_type(array.data_type().clone())))
}

/// The low halves of fewer than 2^32 values have a sum that fits 64 bits, so the high halves tell the exact sum.
fn sum(isa: Isa, array: &Int64Array) -> Option<ArrayRef> {
    u32::try_from(array.len()).ok()?;
    let values: &[i64] = array.values();
    let (wrapped, high) = isa.vectorised(
        #[inline(always)]
        || {
            let (mut wrapped, mut high) = (0i64, 0i64);
            for &value in values {
                wrapped = wrapped.wrapping_add(value);
                high = high.wrapping_add(value >> 32);
            }
            (wrapped, high)
        },
    );
    let low = wrapped.wrapping_sub(high << 32) as u64;
    Some(Arc::new(Int64Array::from_value(((i128::from(high) << 32) + i128::from(low)).try_into().ok()?, 1)))
}

fn fold<T: Copy>(isa: Isa, first: T, rest: &[T], step: impl Fn(T, T) -> T) -> T {
    isa.vectorised(
        #[inline(always)]
        || {
            let mut result = first;
            for &value in rest {
                result = step(result, value);
            }
            result
        },
    )
}
