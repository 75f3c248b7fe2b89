//! Finds the timestamps and times of day that Vortex cannot hold. Its writer panics on them.

use std::ops::RangeInclusive;

use arrow::array::{ArrayData, AsArray, make_array};
use arrow::compute::{cast, max, min};
use arrow::datatypes::{DataType, Int64Type};
use nilas_scan::{Error, Result};

/// Vortex's calendar ends a day short of the years -9999 and 9999, to leave room for any time zone.
const TIMESTAMP_SECONDS: RangeInclusive<i64> = -377_705_023_201..=253_402_207_200;
const TIME_SECONDS: RangeInclusive<i64> = 0..=86_399;

/// Fails if `values` of `column` hold such a value, at any depth.
pub(super) fn check(column: &str, values: &ArrayData) -> Result<()> {
    let (unit, seconds, what) = match values.data_type() {
        DataType::Timestamp(unit, _) => {
            (unit, TIMESTAMP_SECONDS, "a timestamp after 9999-12-30 22:00 UTC, or before the year -9999")
        }
        DataType::Time32(unit) | DataType::Time64(unit) => (unit, TIME_SECONDS, "a time that lies outside one day"),
        _ => return values.child_data().iter().try_for_each(|child| check(column, child)),
    };
    let per_second = nilas_scan::per_second(*unit);
    let ticks = cast(&make_array(values.clone()), &DataType::Int64)?;
    let ticks = ticks.as_primitive::<Int64Type>();
    if [min(ticks), max(ticks)].into_iter().flatten().all(|end| seconds.contains(&end.div_euclid(per_second))) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "Vortex cannot hold column \"{column}\", which has {what}; replace it, or cast to text"
    )))
}
