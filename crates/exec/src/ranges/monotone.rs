//! Functions of one column that never decrease, and their values at given points.
//!
//! Each gives NULL for NULL. The values on which one succeeds form an interval; outside it the
//! function fails the query, except for `date_bin`, which may give NULL.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, CastExpr, Column, Literal};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use nilas_scan::Value;

/// Truncating a time within a day of the least one overflows. This is more than a day in any unit.
const LEAST_TIME: i64 = i64::MIN + (1 << 50);

/// One function, of column zero.
#[derive(Clone, Debug)]
pub(super) struct Step {
    function: Arc<dyn PhysicalExpr>,
    from: DataType,
    /// Whether different values stay different.
    pub(super) is_injective: bool,
}

impl Step {
    /// `expression` as a step and the operand that it applies to, if it is known never to decrease.
    pub(super) fn of<'a>(
        expression: &'a Arc<dyn PhysicalExpr>,
        schema: &Schema,
    ) -> Option<(Self, &'a Arc<dyn PhysicalExpr>)> {
        let children = expression.children();
        let mut operands = children.iter().enumerate().filter(|(_, child)| !child.is::<Literal>());
        let (place, &operand) = operands.next().filter(|_| operands.next().is_none())?;
        let (from, to) = (operand.data_type(schema).ok()?, expression.data_type(schema).ok()?);
        let literal = |index: usize| Some(children.get(index)?.downcast_ref::<Literal>()?.value());
        let is_known = if let Some(cast) = expression.downcast_ref::<CastExpr>() {
            !cast.cast_options().safe && cast_keeps_order(&from, &to)
        } else if let Some(binary) = expression.downcast_ref::<BinaryExpr>() {
            *binary.op() == Operator::Divide && from.is_integer() && to == from && is_positive(literal(1)?)
        } else {
            let function = expression.downcast_ref::<ScalarFunctionExpr>()?.name();
            let DataType::Timestamp(_, zone) = &from else { return None };
            // `date_bin` counts from its origin in UTC, whatever the zone.
            let bins = function == "date_bin" && is_positive(literal(0)?);
            place == 1 && (bins || function == "date_trunc" && is_fixed(zone))
        };
        let mut children: Vec<_> = children.into_iter().cloned().collect();
        children[place] = Arc::new(Column::new("operand", 0));
        let function = expression.clone().with_new_children(children).ok().filter(|_| is_known)?;
        let is_injective = expression.is::<CastExpr>() && cast_widens(&from, &to);
        Some((Self { function, from, is_injective }, operand))
    }

    /// The function of `operand`.
    pub(super) fn on(&self, operand: Arc<dyn PhysicalExpr>) -> Option<Arc<dyn PhysicalExpr>> {
        let children = self.function.children().into_iter();
        let children = children.map(|child| if child.is::<Column>() { &operand } else { child }.clone());
        self.function.clone().with_new_children(children.collect()).ok()
    }
}

/// Whether a zone's clocks never go back.
fn is_fixed(zone: &Option<Arc<str>>) -> bool {
    zone.as_deref().is_none_or(|zone| zone == "UTC" || zone.starts_with(['+', '-']))
}

fn cast_keeps_order(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (DataType::Timestamp(_, zone), DataType::Date32) | (DataType::Date32, DataType::Timestamp(_, zone)) => {
            is_fixed(zone)
        }
        (DataType::Timestamp(_, from), DataType::Timestamp(_, to)) => from == to || is_fixed(from) && is_fixed(to),
        _ => from.is_integer() && (to.is_integer() || matches!(to, DataType::Decimal128(_, 0..))),
    }
}

/// Whether a cast that keeps order also keeps different values apart.
fn cast_widens(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (DataType::Timestamp(from, _), DataType::Timestamp(to, _)) => from <= to,
        _ => from.is_integer() || *from == DataType::Date32,
    }
}

fn is_positive(value: &ScalarValue) -> bool {
    let all = |parts: &[i64]| parts.iter().all(|&part| part >= 0) && parts.iter().any(|&part| part > 0);
    match value {
        ScalarValue::IntervalMonthDayNano(Some(it)) => all(&[it.months.into(), it.days.into(), it.nanoseconds]),
        ScalarValue::IntervalDayTime(Some(it)) => all(&[it.days.into(), it.milliseconds.into()]),
        _ => value.data_type().is_integer() && value.to_array().is_ok_and(|it| Value::of(&it, 0) > Some(Value::Int(0))),
    }
}

/// The result of `steps` at each of `points`. It is `None` where it is NULL, and everywhere if any point fails.
pub(super) fn apply(steps: &[Step], points: Vec<Option<Value>>) -> Vec<Option<Value>> {
    let Some(first) = steps.first() else { return points };
    let long = |point: &Option<Value>| match point {
        Some(Value::Int(int)) => i64::try_from(*int).ok().filter(|&long| long >= LEAST_TIME || first.from.is_integer()),
        _ => None,
    };
    let step = |values: ArrayRef, step: &Step| {
        let batch = RecordBatch::try_from_iter_with_nullable([("operand", values, true)]).ok()?;
        step.function.evaluate(&batch).ok()?.into_array(batch.num_rows()).ok()
    };
    let operands = cast(&points.iter().map(long).collect::<Int64Array>(), &first.from).ok();
    let results = operands.and_then(|operands| steps.iter().try_fold(operands, step));
    (0..points.len()).map(|row| Value::of(results.as_ref()?, row)).collect()
}
