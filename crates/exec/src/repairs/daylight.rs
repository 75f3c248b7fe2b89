//! The instant at which a zone's clock shows a time, where the clock skips that time or shows it twice.
//!
//! Arrow's cast fails for both. As in PostgreSQL, a skipped time has the offset from before the change, and a
//! repeated one the offset from after it. Either way that is the lesser of the two.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{CastOptions, cast, cast_with_options, is_not_null};
use arrow::datatypes::{DataType, Field, FieldRef, Int64Type, TimeUnit, TimestampSecondType};
use arrow::error::ArrowError;
use arrow::temporal_conversions::{SECONDS_IN_DAY, as_datetime_with_timezone};
use datafusion::common::utils::take_function_args;
use datafusion::common::{ScalarValue, internal_err};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, lit,
};
use nilas_scan::per_second;

use super::opaque::{ANY_MANY, only};

/// Casts dates, texts or plain timestamps to timestamps in `zone`. If `safe`, what has no such value becomes NULL.
pub(crate) fn in_zone(values: &dyn Array, unit: TimeUnit, zone: &str, safe: bool) -> Result<ArrayRef, ArrowError> {
    let to = DataType::Timestamp(unit, Some(zone.into()));
    let clear = cast(values, &to)?;
    if clear.null_count() == values.logical_null_count() {
        return Ok(clear);
    }
    let options = CastOptions { safe, ..CastOptions::default() };
    let clock = cast(&cast_with_options(values, &DataType::Timestamp(unit, None), &options)?, &DataType::Int64)?;
    let (zone, per_second) = (zone.parse::<Tz>()?, per_second(unit));
    let offset_at = |seconds: i64| {
        let time = as_datetime_with_timezone::<TimestampSecondType>(seconds, zone)?;
        Some(i64::from(time.fixed_offset().offset().local_minus_utc()))
    };
    let instants: Int64Array = clock.as_primitive::<Int64Type>().unary_opt(|ticks| {
        let seconds = ticks.div_euclid(per_second);
        let before = offset_at(seconds.checked_sub(SECONDS_IN_DAY)?)?;
        let after = offset_at(seconds.checked_add(SECONDS_IN_DAY)?)?;
        ticks.checked_sub(before.min(after) * per_second)
    });
    let all = zip(&is_not_null(&clear)?, &clear, &cast(&instants, &to)?)?;
    if !safe && all.null_count() > values.logical_null_count() {
        return Err(ArrowError::CastError("a timestamp lies outside the calendar".to_owned()));
    }
    Ok(all)
}

/// Whether a cast reads the clock of a zone whose offset may change.
pub(super) fn reads_a_changing_clock(from: &DataType, to: &DataType) -> bool {
    let is_reading =
        from.is_string() || matches!(from, DataType::Timestamp(_, None) | DataType::Date32 | DataType::Date64);
    is_reading && has_changing_clock(to)
}

pub(super) fn has_changing_clock(of: &DataType) -> bool {
    matches!(of, DataType::Timestamp(_, Some(zone)) if &**zone != "UTC" && !zone.starts_with(['+', '-']))
}

/// What stands for such a cast.
pub(super) fn cast_in_zone(value: Expr, to: &DataType, may_give_null: bool) -> Result<Expr> {
    let function = if may_give_null { InZone::TryCast } else { InZone::Cast };
    Ok(ScalarUDF::from(function).call(vec![value, lit(ScalarValue::try_new_null(to)?)]))
}

pub(super) fn functions() -> [ScalarUDF; 2] {
    [InZone::Cast, InZone::TryCast].map(ScalarUDF::from)
}

/// Casts its first argument to the type of its second.
#[derive(Debug, PartialEq, Eq, Hash)]
enum InZone {
    Cast,
    TryCast,
}

impl ScalarUDFImpl for InZone {
    fn name(&self) -> &str {
        match self {
            Self::Cast => "cast_in_zone",
            Self::TryCast => "try_cast_in_zone",
        }
    }

    fn signature(&self) -> &Signature {
        &ANY_MANY
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        let [_, to] = take_function_args(self.name(), arguments)?;
        Ok(to.clone())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let [from, to] = take_function_args(self.name(), call.arg_fields)?;
        let nullable = from.is_nullable() || *self == Self::TryCast;
        Ok(Arc::new(Field::clone(from).with_data_type(to.data_type().clone()).with_nullable(nullable)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let DataType::Timestamp(unit, Some(zone)) = call.return_type() else {
            return internal_err!("{} is given no zone", self.name());
        };
        let values = only(&call.args)?.to_array(call.number_rows)?;
        Ok(in_zone(&values, *unit, zone, *self == Self::TryCast)?.into())
    }
}
