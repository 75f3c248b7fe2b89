//! Dates, times and spans as objects of Python's `datetime` module, which ends at microseconds: finer digits are
//! dropped. A value beyond its range is a `ValueError`.

use arrow::array::timezone::Tz;
use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, IntervalMonthDayNanoType, IntervalUnit, TimeUnit};
use chrono::{DateTime, Datelike, NaiveDateTime, Offset, TimeZone, Timelike};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDate, PyDateTime, PyDelta, PyTime, PyTzInfo};

use super::{Converter, Object};
use crate::errors::{internal, invalid};

const SECOND: i128 = 1_000_000;
const DAY: i128 = 86_400 * SECOND;

pub(super) fn values<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Converter<'py>> {
    if let DataType::Interval(_) = array.data_type() {
        return intervals(py, array);
    }
    let counts: Int64Array = cast(array, &DataType::Int64).map_err(internal)?.as_primitive::<Int64Type>().clone();
    Ok(match array.data_type().clone() {
        DataType::Date32 => Box::new(move |row| date(py, i128::from(counts.value(row)) * DAY)),
        DataType::Date64 => Box::new(move |row| date(py, micros(counts.value(row), TimeUnit::Millisecond))),
        DataType::Time32(unit) | DataType::Time64(unit) => {
            Box::new(move |row| time(py, micros(counts.value(row), unit)))
        }
        DataType::Duration(unit) => Box::new(move |row| span(py, micros(counts.value(row), unit))),
        DataType::Timestamp(unit, None) => Box::new(move |row| moment(py, micros(counts.value(row), unit), None)),
        DataType::Timestamp(unit, Some(name)) => {
            let zone = zone(py, &name)?;
            // `fromutc` takes the reading of a clock in UTC, labelled with the zone that is wanted.
            let in_zone = zone.getattr("fromutc")?;
            Box::new(move |row| in_zone.call1((moment(py, micros(counts.value(row), unit), Some(&zone))?,)))
        }
        other => return Err(internal(format_args!("{other} is no type of time"))),
    })
}

fn micros(count: i64, unit: TimeUnit) -> i128 {
    let count = i128::from(count);
    match unit {
        TimeUnit::Second => count * SECOND,
        TimeUnit::Millisecond => count * 1000,
        TimeUnit::Microsecond => count,
        TimeUnit::Nanosecond => count.div_euclid(1000),
    }
}

fn zone<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyTzInfo>> {
    if name == "UTC" {
        return Ok(PyTzInfo::utc(py)?.to_owned());
    }
    if !name.starts_with(['+', '-']) {
        return PyTzInfo::timezone(py, name);
    }
    let offset = name.parse::<Tz>().map_err(invalid)?.offset_from_utc_datetime(&NaiveDateTime::default()).fix();
    PyTzInfo::fixed_offset(py, PyDelta::new(py, 0, offset.local_minus_utc(), 0, true)?)
}

fn calendar(micros: i128) -> PyResult<NaiveDateTime> {
    let moment = i64::try_from(micros).ok().and_then(DateTime::from_timestamp_micros);
    moment.map(|moment| moment.naive_utc()).ok_or_else(|| PyValueError::new_err("the year is out of range"))
}

fn date(py: Python<'_>, micros: i128) -> PyResult<Object<'_>> {
    let at = calendar(micros)?;
    Ok(PyDate::new(py, at.year(), at.month() as u8, at.day() as u8)?.into_any())
}

fn time(py: Python<'_>, micros: i128) -> PyResult<Object<'_>> {
    if !(0..DAY).contains(&micros) {
        return Err(PyValueError::new_err("the time lies outside a day"));
    }
    let at = calendar(micros)?;
    Ok(PyTime::new(py, at.hour() as u8, at.minute() as u8, at.second() as u8, at.nanosecond() / 1000, None)?.into_any())
}

fn moment<'py>(py: Python<'py>, micros: i128, zone: Option<&Bound<'py, PyTzInfo>>) -> PyResult<Object<'py>> {
    let at = calendar(micros)?;
    let [month, day, hour, minute, second] =
        [at.month(), at.day(), at.hour(), at.minute(), at.second()].map(|n| n as u8);
    Ok(PyDateTime::new(py, at.year(), month, day, hour, minute, second, at.nanosecond() / 1000, zone)?.into_any())
}

fn span(py: Python<'_>, micros: i128) -> PyResult<Object<'_>> {
    let days = i32::try_from(micros.div_euclid(DAY)).map_err(|_| PyValueError::new_err("the span is too long"))?;
    let rest = micros.rem_euclid(DAY);
    Ok(PyDelta::new(py, days, (rest / SECOND) as i32, (rest % SECOND) as i32, true)?.into_any())
}

fn intervals<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Converter<'py>> {
    let widest = cast(array, &DataType::Interval(IntervalUnit::MonthDayNano)).map_err(internal)?;
    let intervals = widest.as_primitive::<IntervalMonthDayNanoType>().clone();
    Ok(Box::new(move |row| match intervals.value(row) {
        interval if interval.months != 0 => Err(PyValueError::new_err("a timedelta has no months")),
        interval => span(py, i128::from(interval.days) * DAY + micros(interval.nanoseconds, TimeUnit::Nanosecond)),
    }))
}
