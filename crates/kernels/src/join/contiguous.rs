//! Proves that a join's build keys fill their whole range.
//!
//! The keys lie within `min..=max`. With as many distinct keys as that range has values, the two
//! sets are equal, so bounds accept exactly the probe rows that membership would.

use std::ops::RangeInclusive;

use arrow::datatypes::DataType;

use super::integers::is_integer_key;

/// What a finished build knows of its keys that are not NULL. Every field describes the same keys.
#[derive(Clone, Debug)]
pub struct KeySummary {
    /// For each key column, its type on the build side and on the probe side.
    pub types: Vec<(DataType, DataType)>,
    /// The least and the greatest key.
    pub bounds: Option<(i128, i128)>,
    /// The number of distinct keys.
    pub distinct: Option<u64>,
    /// The number of build rows.
    pub rows: u64,
}

/// The range that the keys fill, or `None` where that is not proven.
pub fn filled_range(keys: &KeySummary) -> Option<RangeInclusive<i128>> {
    let [(build, probe)] = &keys.types[..] else {
        return None;
    };
    let (min, max) = keys.bounds.filter(|(min, max)| build == probe && is_integer_key(build) && min <= max)?;
    let span = u64::try_from(max.checked_sub(min)?.checked_add(1)?).ok()?;
    (keys.distinct? == span && span <= keys.rows).then_some(min..=max)
}
