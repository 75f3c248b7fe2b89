//! Sums, minima and maxima of whole arrays of integers, in vector code.

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray, downcast_integer_array, downcast_temporal};
use arrow::array::{ArrowNativeTypeOp, AsArray};
use std::sync::Arc;

use crate::Isa;

/// What to make of many values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// Their sum, which wraps round.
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
        Reduction::Sum => fold(isa, first, rest, T::Native::add_wrapping),
        Reduction::Min => fold(isa, first, rest, Ord::min),
        Reduction::Max => fold(isa, first, rest, Ord::max),
    };
    Some(Arc::new(PrimitiveArray::<T>::from_value(result, 1).with_data_type(array.data_type().clone())))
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
