//! An integer times an interval, as in `day + n * INTERVAL '1 day'`, which DataFusion refuses.

use std::sync::Arc;

use arrow::array::{AsArray, IntervalMonthDayNanoArray};
use arrow::compute::try_binary;
use arrow::datatypes::{DataType, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType};
use arrow::error::ArrowError;
use datafusion::common::DFSchema;
use datafusion::common::utils::take_function_args;
use datafusion::error::Result;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, cast,
};
use datafusion::sql::sqlparser::ast::BinaryOperator;

use super::intervals::INTERVAL;
use super::opaque::ANY_MANY;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Multiple;

impl ExprPlanner for Multiple {
    fn plan_binary_op(&self, raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        let fit = |count: &Expr, interval: &Expr| {
            matches!(interval.get_type(schema), Ok(INTERVAL)) && count.get_type(schema).is_ok_and(|of| of.is_integer())
        };
        let (count, interval) = match raw {
            RawBinaryExpr { op: BinaryOperator::Multiply, left, right } if fit(&left, &right) => (left, right),
            RawBinaryExpr { op: BinaryOperator::Multiply, left, right } if fit(&right, &left) => (right, left),
            other => return Ok(PlannerResult::Original(other)),
        };
        Ok(PlannerResult::Planned(ScalarUDF::from(Self).call(vec![cast(count, DataType::Int64), interval])))
    }
}

impl ScalarUDFImpl for Multiple {
    fn name(&self) -> &str {
        "multiple"
    }

    fn signature(&self) -> &Signature {
        &ANY_MANY
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(INTERVAL)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [counts, intervals] = take_function_args(self.name(), call.args)?;
        let (counts, intervals) = (counts.to_array(call.number_rows)?, intervals.to_array(call.number_rows)?);
        let product = |count: i64, interval: IntervalMonthDayNano| {
            let times = |part: i32| i32::try_from(count.checked_mul(part.into())?).ok();
            Some(IntervalMonthDayNano::new(
                times(interval.months)?,
                times(interval.days)?,
                count.checked_mul(interval.nanoseconds)?,
            ))
        };
        let (counts, intervals) =
            (counts.as_primitive::<Int64Type>(), intervals.as_primitive::<IntervalMonthDayNanoType>());
        let products: IntervalMonthDayNanoArray = try_binary(counts, intervals, |count, interval| {
            product(count, interval).ok_or_else(|| ArrowError::ArithmeticOverflow(format!("{count} times an interval")))
        })?;
        Ok(ColumnarValue::Array(Arc::new(products)))
    }
}
