//! The transforms of partition specs and sort orders, on whole arrays.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, Int32Array, Int64Array, RecordBatch, StringArray, new_null_array,
};
use arrow::compute::{cast, is_null, nullif};
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type};
use chrono::{Datelike, NaiveDate};
use nilas_iceberg::inventory::{Cell, Primitive, from_bytes};
use nilas_scan::Value;

use super::metrics::{prefix, shortest};
use crate::metadata::Derived;
use crate::{Error, Result, Transform};

/// 1970-01-01, counted from the first of year 1.
const EPOCH_DAY: i32 = 719_163;

/// The field at `places`, which is NULL wherever a struct around it is.
pub(super) fn leaf(batch: &RecordBatch, places: &[usize]) -> Result<ArrayRef> {
    places[1..].iter().try_fold(batch.column(places[0]).clone(), |outer, &place| {
        Ok(nullif(outer.as_struct().column(place), &is_null(&outer)?)?)
    })
}

/// The values of `field` for a batch of stored rows.
pub(super) fn apply(field: &Derived, batch: &RecordBatch) -> Result<ArrayRef> {
    if field.transform == Transform::Void {
        return Ok(new_null_array(&DataType::Int32, batch.num_rows()));
    }
    let source = field.source.as_ref().and_then(|source| Some((source.kind, source.places.as_ref()?)));
    let (kind, places) = source.ok_or_else(|| field.unknown())?;
    let values = leaf(batch, places)?;
    match field.transform {
        Transform::Identity => Ok(values),
        Transform::Bucket(count) => bucket(&values, kind, count),
        Transform::Truncate(width) => Ok(truncate(&values, kind, width)),
        transform => {
            let day = kind.ticks_per_day().ok_or_else(|| field.unknown())? as i64;
            let periods: Int32Array = longs(&values)?.try_unary(|ticks| {
                let far = || {
                    Error::invalid(format!("a date is too far from 1970 for the partition field '{}'", field.name()))
                };
                period(transform, ticks, day).ok_or_else(far)
            })?;
            Ok(Arc::new(periods))
        }
    }
}

/// The partition value in a row of what [`apply`] gave.
pub(super) fn cell(field: &Derived, values: &dyn Array, row: usize) -> Cell {
    let is_uuid = field.transform == Transform::Identity
        && field.source.as_ref().is_some_and(|source| source.kind == Primitive::Uuid);
    let value = match values.data_type() {
        _ if values.is_null(row) => None,
        DataType::Float32 => Some(Value::Float(values.as_primitive::<Float32Type>().value(row).into())),
        DataType::Float64 => Some(Value::Float(values.as_primitive::<Float64Type>().value(row))),
        _ if is_uuid => from_bytes(Primitive::Uuid, values.as_fixed_size_binary().value(row)),
        _ => Value::of(values, row),
    };
    value.map_or(Cell::Null, Cell::of)
}

fn longs(values: &ArrayRef) -> Result<Int64Array> {
    Ok(cast(values, &DataType::Int64)?.as_primitive().clone())
}

/// Which hour, day, month or year a time lies in, counted from 1970. A day has `day` ticks.
fn period(transform: Transform, ticks: i64, day: i64) -> Option<i32> {
    if transform == Transform::Hour {
        return ticks.checked_div_euclid(day / 24)?.try_into().ok();
    }
    let days = i32::try_from(ticks.div_euclid(day)).ok()?;
    if transform == Transform::Day {
        return Some(days);
    }
    let date = NaiveDate::from_num_days_from_ce_opt(days.checked_add(EPOCH_DAY)?)?;
    let years = date.year() - 1970;
    Some(if transform == Transform::Year { years } else { years * 12 + date.month0() as i32 })
}

fn bucket(values: &ArrayRef, kind: Primitive, count: u32) -> Result<ArrayRef> {
    // Reading from memory cannot fail.
    let of = |mut bytes: &[u8]| ((murmur3::murmur3_32(&mut bytes, 0).unwrap_or(0) & i32::MAX as u32) % count) as i32;
    let buckets: Int32Array = match kind {
        Primitive::String => values.as_string::<i32>().iter().map(|text| Some(of(text?.as_bytes()))).collect(),
        Primitive::Binary => values.as_binary::<i32>().iter().map(|bytes| bytes.map(of)).collect(),
        Primitive::Uuid | Primitive::Fixed(_) => {
            values.as_fixed_size_binary().iter().map(|bytes| bytes.map(of)).collect()
        }
        Primitive::Decimal(..) => values.as_primitive::<Decimal128Type>().unary(|int| of(shortest(&int.to_be_bytes()))),
        // It must land where it would in microseconds.
        Primitive::Timestamp { nanos: true, .. } => {
            longs(values)?.unary(|nanos| of(&nanos.div_euclid(1000).to_le_bytes()))
        }
        _ => longs(values)?.unary(|int| of(&int.to_le_bytes())),
    };
    Ok(Arc::new(buckets))
}

/// The least ints and longs wrap round, as they do for the readers that prune by them.
fn truncate(values: &ArrayRef, kind: Primitive, width: u32) -> ArrayRef {
    match kind {
        Primitive::Int => Arc::new(
            values
                .as_primitive::<Int32Type>()
                .unary::<_, Int32Type>(|int| int.wrapping_sub(int.rem_euclid(width as i32))),
        ),
        Primitive::Long => Arc::new(
            values
                .as_primitive::<Int64Type>()
                .unary::<_, Int64Type>(|int| int.wrapping_sub(int.rem_euclid(width.into()))),
        ),
        Primitive::Decimal(..) => Arc::new(
            values
                .as_primitive::<Decimal128Type>()
                .unary::<_, Decimal128Type>(|int| int.wrapping_sub(int.rem_euclid(width.into()))),
        ),
        Primitive::String => Arc::new(
            values.as_string::<i32>().iter().map(|text| Some(prefix(text?, width as usize))).collect::<StringArray>(),
        ),
        _ => {
            let starts = values
                .as_binary::<i32>()
                .iter()
                .map(|bytes| bytes.map(|bytes| &bytes[..bytes.len().min(width as usize)]));
            Arc::new(starts.collect::<BinaryArray>())
        }
    }
}
