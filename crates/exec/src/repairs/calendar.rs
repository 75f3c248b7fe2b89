//! `date_trunc` and `date_bin` for times that nanoseconds cannot hold.
//!
//! DataFusion computes both in nanoseconds: outside the years 1677 to 2262 one fails and the other gives NULL. Both
//! are periodic, so a far time is moved near 1970 by whole periods, and its result is moved back.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::kernels::numeric::{add, sub};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{cast, is_not_null, nullif};
use arrow::datatypes::{DataType, Field, FieldRef, Int64Type, TimeUnit};
use datafusion::common::{ScalarValue, not_impl_err};
use datafusion::error::Result;
use datafusion::functions::datetime::to_local_time;
use datafusion::logical_expr::sort_properties::{ExprProperties, SortProperties};
use datafusion::logical_expr::type_coercion::functions::fields_with_udf;
use datafusion::logical_expr::{
    ColumnarValue, Documentation, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use nilas_scan::per_second;

const DAY: i64 = 86_400;
/// The calendar, with its weekdays, repeats after 400 years.
const CYCLE: i64 = 146_097 * DAY;
const CYCLE_MONTHS: i32 = 4_800;
/// Within so many seconds of 1970, the start of a time's year still fits nanoseconds. Outside, no zone changes.
const NEAR: i64 = 290 * 365 * DAY;

/// Replaces `function` if it is one of the two. It keeps its name.
pub(super) fn widen(function: &mut Arc<ScalarUDF>) {
    if matches!(function.name(), "date_trunc" | "date_bin") {
        *function = Arc::new(AnyYear(function.clone(), Signature::user_defined(Volatility::Immutable)).into());
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct AnyYear(Arc<ScalarUDF>, Signature);

impl AnyYear {
    fn bins(&self) -> bool {
        self.name() == "date_bin"
    }

    /// A number of seconds after which the function repeats itself, and by which a time can be brought near.
    fn period(&self, first_argument: &ColumnarValue) -> Option<i64> {
        let (months, days, nanoseconds) = match first_argument {
            _ if !self.bins() => return Some(CYCLE),
            ColumnarValue::Scalar(ScalarValue::IntervalMonthDayNano(Some(it))) => (it.months, it.days, it.nanoseconds),
            _ => return None,
        };
        if months != 0 {
            return (CYCLE_MONTHS % months == 0).then_some(CYCLE);
        }
        let second = per_second(TimeUnit::Nanosecond);
        let stride = i64::from(days).checked_mul(DAY * second)?.checked_add(nanoseconds)?.checked_abs()?;
        let (mut divisor, mut rest) = (stride, second);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        Some(stride / divisor).filter(|period| (1..NEAR).contains(period))
    }

    fn with_far_times(
        &self,
        call: &ScalarFunctionArgs,
        times: &ArrayRef,
        unit: TimeUnit,
        period: i64,
    ) -> Result<ArrayRef> {
        let counts = cast(times, &DataType::Int64)?;
        let is_far = |count: &i64| (count / per_second(unit)).unsigned_abs() > NEAR.unsigned_abs();
        // The nearest multiple of the period, unless that lies beyond the last time.
        let whole_periods = |count: i64| {
            let inner = count - count % period;
            inner.checked_add(count % period / (period / 2 + 1) * period).unwrap_or(inner)
        };
        let shifts = counts.as_primitive::<Int64Type>().iter().map(|count| count.filter(is_far).map(whole_periods));
        let shifts: Int64Array = shifts.collect();
        let far = is_not_null(&shifts)?;

        let run = |function: &ScalarUDF, mut arguments: Vec<ColumnarValue>, place: usize, times: ArrayRef| {
            let result = if place == 0 { DataType::Timestamp(unit, None) } else { times.data_type().clone() };
            let (number_rows, return_field) = (times.len(), Arc::new(Field::new("time", result, true)));
            arguments[place] = times.into();
            let call = ScalarFunctionArgs { args: arguments, number_rows, return_field, ..call.clone() };
            function.invoke_with_args(call)?.into_array(number_rows)
        };
        // `date_trunc` goes by the local clock, which at a far time has another offset than at a near one.
        let clock = match self.bins() {
            true => counts.clone(),
            false => cast(&run(&to_local_time(), vec![call.args[1].clone()], 0, times.clone())?, &DataType::Int64)?,
        };
        let moved = sub(&clock, &shifts)?;
        let results = run(&self.0, call.args.clone(), 1, cast(&moved, &DataType::Timestamp(unit, None))?)?;
        let far_results = add(&counts, &sub(&cast(&results, &DataType::Int64)?, &moved)?)?;
        let near_results = run(&self.0, call.args.clone(), 1, nullif(times, &far)?)?;
        Ok(zip(&far, &cast(&far_results, times.data_type())?, &near_results)?)
    }
}

fn nulls(value: &ColumnarValue) -> usize {
    match value {
        ColumnarValue::Array(array) => array.null_count(),
        ColumnarValue::Scalar(scalar) => scalar.is_null().into(),
    }
}

impl ScalarUDFImpl for AnyYear {
    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let result = self.0.invoke_with_args(call.clone());
        let Some(times) = call.args.get(1) else { return result };
        let DataType::Timestamp(unit, _) = times.data_type() else { return result };
        if unit == TimeUnit::Nanosecond || result.as_ref().is_ok_and(|result| nulls(result) == nulls(times)) {
            return result;
        }
        // An error that is not about the range comes again from the near times.
        let Some(period) = self.period(&call.args[0]) else {
            return result
                .and(not_impl_err!("date_bin with this stride is not supported outside the years 1677 to 2262"));
        };
        let result = |times: &ArrayRef| self.with_far_times(&call, times, unit, period * per_second(unit));
        match times {
            ColumnarValue::Array(times) => Ok(result(times)?.into()),
            ColumnarValue::Scalar(time) => Ok(ScalarValue::try_from_array(&result(&time.to_array()?)?, 0)?.into()),
        }
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn aliases(&self) -> &[String] {
        self.0.aliases()
    }

    fn signature(&self) -> &Signature {
        if self.bins() { &self.1 } else { self.0.signature() }
    }

    /// As DataFusion's `date_bin` does, except that it would give a time with a zone nanoseconds.
    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        let fields: Vec<_> = given.iter().map(|of| Arc::new(Field::new("argument", of.clone(), true))).collect();
        let coerced = fields_with_udf(&fields, self.0.as_ref())?;
        let choose = |(place, (given, coerced)): (usize, (&DataType, FieldRef))| match given {
            DataType::Timestamp(..) if place == 1 => given.clone(),
            _ => coerced.data_type().clone(),
        };
        Ok(given.iter().zip(coerced).enumerate().map(choose).collect())
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.0.return_type(arguments)
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        self.0.return_field_from_args(call)
    }

    fn output_ordering(&self, inputs: &[ExprProperties]) -> Result<SortProperties> {
        self.0.output_ordering(inputs)
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.0.documentation()
    }
}
