//! Which rows of a range belong to groups that no other range can have.
//!
//! The verdict depends on a row's keys alone, so all rows of a group get the same one.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{ArrowNativeType, DataType, UInt32Type};
use nilas_kernels::{Isa, bounds};
use nilas_scan::Value;

use super::span::Point;
use crate::aggregate::natives;

#[derive(Clone, Debug, Default)]
pub(crate) struct Interior {
    /// A key, and the values that it must lie strictly between.
    pub(super) between: Option<(usize, Point, Point)>,
    /// The keys that must not be NULL.
    pub(super) not_null: Vec<usize>,
}

impl Interior {
    /// The rows inside, or `None` if all are.
    pub(crate) fn rows(&self, keys: &[ArrayRef]) -> Option<BooleanBuffer> {
        let not_null = self.not_null.iter().chain(self.between.as_ref().map(|(key, ..)| key));
        let valid = not_null.filter_map(|&key| Some(keys[key].logical_nulls()?.into_inner()));
        let between = self.between.as_ref().and_then(|(key, above, below)| between(&keys[*key], above, below));
        valid.chain(between).reduce(|all, one| &all & &one).filter(|inside| inside.count_set_bits() < inside.len())
    }
}

fn between(key: &ArrayRef, above: &Point, below: &Point) -> Option<BooleanBuffer> {
    let is_signed = key.data_type().is_signed_integer() || key.data_type().is_temporal();
    match key.data_type().primitive_width() {
        Some(4) if is_signed => integers::<i32>(key, above, below),
        Some(8) if is_signed => integers::<i64>(key, above, below),
        Some(16) if key.data_type().is_decimal() => integers::<i128>(key, above, below),
        _ => {
            let coded = key.as_dictionary_opt::<UInt32Type>();
            let values = coded.map_or(key, |coded| coded.values());
            let is_inside = |entry: usize| match values.data_type() {
                DataType::Utf8View => holds_bytes(values.as_string_view().value(entry).as_bytes(), above, below),
                _ => Point::of(Value::of(values, entry)).is_some_and(|value| *above < value && value < *below),
            };
            let entry = |row: usize| coded.map_or(row, |coded| coded.keys().value(row) as usize);
            Some(BooleanBuffer::collect_bool(key.len(), |row| key.is_valid(row) && is_inside(entry(row))))
        }
    }
}

fn holds_bytes(value: &[u8], above: &Point, below: &Point) -> bool {
    (*above == Point::Least || matches!(above, Point::Bytes(above) if above.as_slice() < value))
        && (*below == Point::Greatest || matches!(below, Point::Bytes(below) if value < below.as_slice()))
}

fn integers<T: ArrowNativeType + Ord + Into<i128>>(
    key: &ArrayRef,
    above: &Point,
    below: &Point,
) -> Option<BooleanBuffer> {
    let values = natives::<T>(key);
    let number = |point: &Point| match point {
        Point::Least => i128::MIN,
        Point::Int(int) => *int,
        Point::Bytes(_) | Point::Greatest => i128::MAX,
    };
    let (above, below) = (number(above), number(below));
    let is_inside = |value: T| above < value.into() && value.into() < below;
    let (low, high) = bounds(Isa::best(), &values)?;
    (!is_inside(low) || !is_inside(high))
        .then(|| BooleanBuffer::collect_bool(values.len(), |row| is_inside(values[row])))
}
