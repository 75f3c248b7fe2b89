//! Proves that no group has rows on both sides of a declared split.
//!
//! Trailing components that are the first possible value of their key part no rows, and are
//! dropped. Let key j be the last one left. Rows of one group must agree on every key before j, or
//! they could fall on either side by those. That leaves key j to decide, so it must be grouped
//! unchanged, or by bins one of which begins at the split.

use arrow::array::Array;
use arrow::datatypes::DataType;
use nilas_scan::{RangeKey, Ranges, Value};

use super::lineage::Traced;
use super::monotone;

/// Whether split number `split` parts no group, save those in which a function made NULL of a value.
pub(super) fn separates(ranges: &Ranges, split: usize, grouped: &[Traced]) -> bool {
    let Some(last) = ranges.keys().iter().rposition(|key| !is_first(key, split)) else {
        return true;
    };
    let uses = |column: usize| grouped.iter().filter(move |traced| traced.column == column);
    let (before, last) = (&ranges.keys()[..last], &ranges.keys()[last]);
    before.iter().all(|key| uses(key.column).any(Traced::is_unchanged))
        && uses(last.column).any(|traced| traced.is_unchanged() || begins_bin(last, split, traced))
}

/// Whether nothing sorts before the key's value at the split.
fn is_first(key: &RangeKey, split: usize) -> bool {
    match key.splits.is_null(split) {
        true => key.order.nulls_first,
        false => !key.order.nulls_first && is_first_value(key, split),
    }
}

/// Whether nothing but NULL can sort before the key's value at the split.
fn is_first_value(key: &RangeKey, split: usize) -> bool {
    let data_type = key.splits.data_type();
    let (least, greatest) = match (data_type, data_type.primitive_width().map(|bytes| bytes * 8)) {
        (DataType::Utf8View | DataType::BinaryView, _) => (Value::Bytes(Vec::new()), None),
        (DataType::Boolean, _) => (Value::Int(0), Some(Value::Int(1))),
        (_, Some(bits)) if data_type.is_unsigned_integer() => (Value::Int(0), Some(Value::Int((1 << bits) - 1))),
        (_, Some(bits @ ..=64)) => (Value::Int(-(1 << (bits - 1))), Some(Value::Int((1 << (bits - 1)) - 1))),
        _ => return false,
    };
    let first = if key.order.descending { greatest } else { Some(least) };
    first.is_some() && Value::of(&key.splits, split) == first
}

/// Whether the function's value at the split differs from its value just before it in sort order.
fn begins_bin(key: &RangeKey, split: usize, traced: &Traced) -> bool {
    // NULL has a bin of its own.
    if key.splits.is_null(split) || is_first_value(key, split) {
        return true;
    }
    let Some(Value::Int(at)) = Value::of(&key.splits, split) else { return false };
    let before = if key.order.descending { at + 1 } else { at - 1 };
    let bins = monotone::apply(&traced.steps, vec![Some(Value::Int(before)), Some(Value::Int(at))]);
    matches!(&bins[..], [Some(before), Some(at)] if before != at)
}
