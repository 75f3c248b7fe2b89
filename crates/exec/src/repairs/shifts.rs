//! Adds days and months to a timestamp in a zone whose clock may skip the result, or show it twice.
//!
//! Arrow fails for both. Here such a result is read as a [cast](super::daylight) reads it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::compute::cast;
use arrow::compute::kernels::numeric::add;
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::{DataType, Field, IntervalMonthDayNano, IntervalMonthDayNanoType};
use datafusion::common::utils::take_function_args;
use datafusion::common::{DFSchema, internal_err};
use datafusion::error::Result;
use datafusion::functions::datetime::to_local_time;
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};

use super::daylight::{has_changing_clock, in_zone};
use super::intervals::INTERVAL;
use super::opaque::{ANY_MANY, only};

/// Repairs `expr` if it is such a sum or difference, and says whether it did.
pub(super) fn repair(expr: &mut Expr, schema: &DFSchema) -> bool {
    let Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::Plus | Operator::Minus), right }) = expr else {
        return false;
    };
    let fit = |time: &Expr, interval: &Expr| {
        matches!(interval.get_type(schema), Ok(INTERVAL))
            && time.get_type(schema).is_ok_and(|of| has_changing_clock(&of))
    };
    let (time, interval) = match op {
        _ if fit(left, right) => (std::mem::take(left), std::mem::take(right)),
        Operator::Plus if fit(right, left) => (std::mem::take(right), std::mem::take(left)),
        _ => return false,
    };
    let interval = if *op == Operator::Minus { Expr::Negative(interval) } else { *interval };
    *expr = ScalarUDF::from(Shift).call(vec![*time, interval]);
    true
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Shift;

impl ScalarUDFImpl for Shift {
    fn name(&self) -> &str {
        "shift_in_zone"
    }

    fn signature(&self) -> &Signature {
        &ANY_MANY
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        only(arguments).cloned()
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [times, intervals] = take_function_args(self.name(), &call.args)?;
        let (times, intervals) = (times.to_array(call.number_rows)?, intervals.to_array(call.number_rows)?);
        let DataType::Timestamp(unit, Some(zone)) = times.data_type() else {
            return internal_err!("{} is given no zone", self.name());
        };
        let intervals = intervals.as_primitive::<IntervalMonthDayNanoType>();
        let part = |pick: fn(IntervalMonthDayNano) -> IntervalMonthDayNano| {
            intervals.unary::<_, IntervalMonthDayNanoType>(pick)
        };
        let return_field = Arc::new(Field::new("clock", DataType::Timestamp(*unit, None), true));
        let local = ScalarFunctionArgs { args: vec![times.clone().into()], return_field, ..call.clone() };
        let clock = to_local_time().invoke_with_args(local)?.into_array(times.len())?;
        let moved = add(&clock, &part(|it| IntervalMonthDayNano::new(it.months, it.days, 0)))?;
        let moved: ArrayRef = cast(&in_zone(&moved, *unit, zone, false)?, times.data_type())?;
        // The first of two equal readings of the clock must not become the second.
        let stays = BooleanArray::from_unary(intervals, |it| it.months == 0 && it.days == 0);
        Ok(add(&zip(&stays, &times, &moved)?, &part(|it| IntervalMonthDayNano::new(0, 0, it.nanoseconds)))?.into())
    }
}
