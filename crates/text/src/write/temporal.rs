//! The text of dates, times, timestamps and durations, over the whole range of their integers.
//!
//! Arrow prints these through chrono, which ends at the year 262,142 and fails beyond it. Tables hold such values
//! as stand-ins for "never" and "for ever".

use arrow::array::temporal_conversions::as_datetime_with_timezone;
use arrow::array::timezone::Tz;
use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int32Type, Int64Type, TimestampSecondType};
use arrow::error::ArrowError;
use nilas_scan::per_second;

use super::values::{self, Writer, push_digits};

const DAY_SECONDS: i64 = 86_400;
const SECOND_NANOS: i64 = 1_000_000_000;

/// Appends the text of a value, given as its integer.
type Push = Box<dyn Fn(i64, &mut String)>;

/// The writer for `array`, if it is of one of these types.
pub(super) fn writer(array: &dyn Array) -> Result<Option<Writer<'static>>, ArrowError> {
    let push: Push = match *array.data_type() {
        DataType::Date32 => Box::new(push_date),
        DataType::Date64 => Box::new(|millis, out| push_date(millis.div_euclid(DAY_SECONDS * 1000), out)),
        DataType::Time32(unit) | DataType::Time64(unit) | DataType::Duration(unit) => {
            Box::new(move |ticks, out| push_span(ticks, per_second(unit), out))
        }
        DataType::Timestamp(unit, ref zone) => {
            let zone = zone.as_deref().map(str::parse::<Tz>).transpose()?;
            Box::new(move |ticks, out| push_timestamp(ticks, per_second(unit), zone, out))
        }
        _ => return Ok(None),
    };
    let integers = match array.data_type().primitive_width() {
        Some(4) => cast(array, &DataType::Int32)?.as_primitive::<Int32Type>().unary::<_, Int64Type>(i64::from),
        _ => cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone(),
    };
    Ok(Some(values::writer(move |row, out| {
        push(integers.value(row), out);
        Ok(())
    })))
}

/// The Gregorian year, month and day that lie `days` after 1970-01-01.
///
/// Years are counted from March, which puts the leap day last, in cycles of 400.
fn civil(days: i64) -> (i64, i64, i64) {
    const CYCLE_DAYS: i64 = 146_097;
    const DAYS_FROM_MARCH_OF_YEAR_0: i64 = 719_468;
    let days = days + DAYS_FROM_MARCH_OF_YEAR_0;
    let (cycle, day) = (days.div_euclid(CYCLE_DAYS), days.rem_euclid(CYCLE_DAYS));
    // The last century of a cycle, and the last year of four, are a day longer than the others.
    let century = (day / 36_524).min(3);
    let day = day - century * 36_524;
    let (olympiad, day) = (day / 1_461, day % 1_461);
    let year = (day / 365).min(3);
    let day = day - year * 365;
    let year = cycle * 400 + century * 100 + olympiad * 4 + year;
    // From March on, every five months hold 153 days.
    let month = (5 * day + 2) / 153;
    let day = day - (153 * month + 2) / 5 + 1;
    if month < 10 { (year, month + 3, day) } else { (year + 1, month - 9, day) }
}

/// `2024-02-29`. As in ISO 8601, a year beyond 0 to 9999 has a sign.
fn push_date(days: i64, out: &mut String) {
    let (year, month, day) = civil(days);
    if !(0..=9999).contains(&year) {
        out.push(if year < 0 { '-' } else { '+' });
    }
    push_digits(year.unsigned_abs(), 4, out);
    for part in [month, day] {
        out.push('-');
        push_digits(part.unsigned_abs(), 2, out);
    }
}

/// `03:04:05`, with six or nine more digits if they are needed.
fn push_clock(seconds: u64, nanos: u64, out: &mut String) {
    push_digits(seconds / 3600, 2, out);
    for part in [seconds / 60 % 60, seconds % 60] {
        out.push(':');
        push_digits(part, 2, out);
    }
    if nanos > 0 {
        out.push('.');
        if nanos.is_multiple_of(1000) { push_digits(nanos / 1000, 6, out) } else { push_digits(nanos, 9, out) }
    }
}

/// A time of day or a duration, whose hours may pass 24.
fn push_span(ticks: i64, per_second: i64, out: &mut String) {
    if ticks < 0 {
        out.push('-');
    }
    let nanos = (ticks % per_second * (SECOND_NANOS / per_second)).unsigned_abs();
    push_clock((ticks / per_second).unsigned_abs(), nanos, out);
}

/// `2024-02-29 03:04:05+01:00`. Beyond the years that the zone database knows, a zoned value is shown in UTC.
fn push_timestamp(ticks: i64, per_second: i64, zone: Option<Tz>, out: &mut String) {
    let (seconds, nanos) = (ticks.div_euclid(per_second), ticks.rem_euclid(per_second) * (SECOND_NANOS / per_second));
    let local = zone.and_then(|zone| as_datetime_with_timezone::<TimestampSecondType>(seconds, zone));
    let offset = local.map_or(0, |local| i64::from(local.fixed_offset().offset().local_minus_utc()));
    let seconds = seconds + offset;
    push_date(seconds.div_euclid(DAY_SECONDS), out);
    out.push(' ');
    push_clock(seconds.rem_euclid(DAY_SECONDS).unsigned_abs(), nanos.unsigned_abs(), out);
    if zone.is_some() {
        out.push(if offset < 0 { '-' } else { '+' });
        push_clock(offset.unsigned_abs(), 0, out);
        if offset % 60 == 0 {
            out.truncate(out.len() - ":00".len());
        }
    }
}
