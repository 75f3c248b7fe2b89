//! Orders intervals by their length, in which a day has 24 hours and a month 30 days.
//!
//! Arrow compares months, then days, then nanoseconds, and the difference of two timestamps has only the last. So any
//! difference would be less than a day. DataFusion's `extract` also counts all hours of one, and drops its fraction.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, IntervalMonthDayNanoArray};
use arrow::compute::cast;
use arrow::compute::kernels::cast_utils::IntervalUnit as Part;
use arrow::datatypes::{DataType, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit, TimeUnit};
use datafusion::common::{DFSchema, exec_datafusion_err, not_impl_err};
use datafusion::error::Result;
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::logical_expr::expr::{InSubquery, SetComparison, Sort};
use datafusion::logical_expr::{
    BinaryExpr, Case, Cast, ColumnarValue, Expr, ExprSchemable, LogicalPlanBuilder, Operator, ScalarFunctionArgs,
    ScalarUDFImpl, Signature, lit,
};
use nilas_scan::per_second;

use super::opaque::ANY_MANY;
use super::step::Step;

pub(super) const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);
const DAY_NANOSECONDS: i128 = 86_400_000_000_000;
const MONTH_DAYS: i128 = 30;

/// Repairs `expr` if it compares intervals or takes a duration apart, and says whether it did.
pub(super) fn repair(expr: &mut Expr, schema: &DFSchema) -> Result<bool> {
    use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
    let has_intervals = |values: &[Expr]| values.first().is_some_and(|value| is_interval(value, schema));
    Ok(match expr {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom,
            right,
        }) => by_length([&mut **left, &mut **right], schema),
        Expr::Cast(Cast { expr: value, field })
            if *field.data_type() == INTERVAL && matches!(value.get_type(schema), Ok(DataType::Duration(_))) =>
        {
            *expr = std::mem::take(value);
            Step::InDays.put_around(expr);
            true
        }
        Expr::InSubquery(InSubquery { expr: value, subquery, .. })
        | Expr::SetComparison(SetComparison { expr: value, subquery, .. })
            if is_interval(value, schema) =>
        {
            let rows = subquery.subquery.clone();
            let mut listed = Expr::Column(rows.schema().qualified_field(0).into());
            Step::InDays.put_around(&mut listed);
            subquery.subquery = Arc::new(LogicalPlanBuilder::from(rows).project([listed.alias("(length)")])?.build()?);
            by_length([&mut **value], schema);
            true
        }
        Expr::Between(test) => by_length([&mut *test.expr, &mut *test.low, &mut *test.high], schema),
        Expr::InList(test) if is_interval(&test.expr, schema) => {
            by_length(test.list.iter_mut().chain([&mut *test.expr]), schema)
        }
        Expr::Case(Case { expr: Some(operand), when_then_expr, .. }) => {
            by_length(when_then_expr.iter_mut().map(|(when, _)| &mut **when).chain([&mut **operand]), schema)
        }
        Expr::ScalarFunction(call) if call.name() == "date_part" => take_apart(expr, schema),
        Expr::ScalarFunction(call) => match Choice::ALL.into_iter().find(|choice| choice.replaces() == call.name()) {
            Some(choice) if call.args.iter().any(|value| matches!(value.get_type(schema), Ok(INTERVAL))) => {
                call.func = Arc::new(choice.into());
                true
            }
            _ => false,
        },
        Expr::AggregateFunction(call) => {
            if matches!(call.func.name(), "min" | "max") && has_intervals(&call.params.args) {
                call.params.order_by = vec![Sort::new(call.params.args[0].clone(), call.func.name() == "min", false)];
                (call.func, call.params.distinct) = (first_value_udaf(), false);
            }
            !call.params.distinct && order_by_length(&mut call.params.order_by, schema)
        }
        Expr::WindowFunction(call) if matches!(call.fun.name(), "min" | "max") && has_intervals(&call.params.args) => {
            return not_impl_err!(
                "{} of intervals over a window is not supported: use extract(epoch FROM …)",
                call.fun.name()
            );
        }
        Expr::WindowFunction(call) => order_by_length(&mut call.params.order_by, schema),
        _ => false,
    })
}

/// Repairs a call of `date_part`.
fn take_apart(expr: &mut Expr, schema: &DFSchema) -> bool {
    let Expr::ScalarFunction(call) = expr else { return false };
    let [part, value] = call.args.as_mut_slice() else { return false };
    let is_duration = matches!(value.get_type(schema), Ok(DataType::Duration(_)));
    if is_duration {
        Step::InDays.put_around(value);
    }
    // DataFusion takes these through 32 bits of nanoseconds, and has zero for the fraction where that fails.
    let (tick, result) = match part.as_literal().and_then(|name| name.try_as_str()??.parse().ok()) {
        _ if !is_interval(value, schema) => return false,
        Some(Part::Millisecond) => (1_000_000_i64, DataType::Int32),
        Some(Part::Microsecond) => (1_000, DataType::Int32),
        Some(Part::Nanosecond) => (1, DataType::Int64),
        _ => return is_duration,
    };
    Step::BelowMinutes.put_around(value);
    *expr = Expr::Cast(Cast::new(Box::new(std::mem::take(value) / lit(tick)), result));
    true
}

/// The nanoseconds of each interval that make no whole minute.
pub(super) fn below_minutes(values: &ArrayRef) -> Result<ArrayRef> {
    let intervals = cast(values, &INTERVAL)?;
    let rest = |interval: IntervalMonthDayNano| interval.nanoseconds % 60_000_000_000;
    Ok(Arc::new(intervals.as_primitive::<IntervalMonthDayNanoType>().unary::<_, Int64Type>(rest)))
}

pub(super) fn order_by_length(keys: &mut [Sort], schema: &DFSchema) -> bool {
    by_length(keys.iter_mut().map(|key| &mut key.expr), schema)
}

fn is_interval(value: &Expr, schema: &DFSchema) -> bool {
    matches!(value.get_type(schema), Ok(DataType::Interval(_)))
}

fn by_length<'a>(values: impl IntoIterator<Item = &'a mut Expr>, schema: &DFSchema) -> bool {
    let mut changed = false;
    for value in values.into_iter().filter(|value| is_interval(value, schema)) {
        if !Step::InDays.is_around(value) {
            Step::InDays.put_around(value);
            changed = true;
        }
    }
    changed
}

fn length(interval: IntervalMonthDayNano) -> i128 {
    (i128::from(interval.months) * MONTH_DAYS + i128::from(interval.days)) * DAY_NANOSECONDS
        + i128::from(interval.nanoseconds)
}

/// Both parts have the sign of the whole, so Arrow's order of these is that of their lengths.
pub(super) fn in_days(values: &ArrayRef) -> Result<ArrayRef> {
    let split = |length: i128| match i32::try_from(length / DAY_NANOSECONDS) {
        Ok(days) => Ok(IntervalMonthDayNano::new(0, days, (length % DAY_NANOSECONDS) as i64)),
        Err(_) => Err(exec_datafusion_err!("an interval is longer than {} days", i32::MAX)),
    };
    let intervals: IntervalMonthDayNanoArray = match values.data_type() {
        DataType::Duration(unit) => {
            let tick = i128::from(per_second(TimeUnit::Nanosecond) / per_second(*unit));
            cast(values, &DataType::Int64)?
                .as_primitive::<Int64Type>()
                .try_unary(|ticks| split(i128::from(ticks) * tick))?
        }
        _ => cast(values, &INTERVAL)?.as_primitive::<IntervalMonthDayNanoType>().try_unary(|it| split(length(it)))?,
    };
    Ok(Arc::new(intervals))
}

/// A function that gives one of its arguments as it is, and chooses by length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Choice {
    Shortest,
    Longest,
    FirstUnlessEqual,
}

impl Choice {
    pub(super) const ALL: [Self; 3] = [Self::Shortest, Self::Longest, Self::FirstUnlessEqual];

    fn replaces(self) -> &'static str {
        match self {
            Self::Shortest => "least",
            Self::Longest => "greatest",
            Self::FirstUnlessEqual => "nullif",
        }
    }
}

impl ScalarUDFImpl for Choice {
    fn name(&self) -> &str {
        match self {
            Self::Shortest => "shortest",
            Self::Longest => "longest",
            Self::FirstUnlessEqual => "null_if_as_long",
        }
    }

    fn signature(&self) -> &Signature {
        &ANY_MANY
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(INTERVAL)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let column = |value: &ColumnarValue| Ok(cast(&value.to_array(call.number_rows)?, &INTERVAL)?);
        let columns = call.args.iter().map(column).collect::<Result<Vec<_>>>()?;
        let mut columns: Vec<_> =
            columns.iter().map(|it| it.as_primitive::<IntervalMonthDayNanoType>().iter()).collect();
        let choose = |_| {
            let mut row = columns.iter_mut().map(|column| column.next().flatten());
            match self {
                Self::Shortest => row.flatten().min_by_key(|it| length(*it)),
                Self::Longest => row.flatten().max_by_key(|it| length(*it)),
                Self::FirstUnlessEqual => {
                    let (first, second) = (row.next().flatten(), row.next().flatten());
                    first.filter(|_| first.map(length) != second.map(length))
                }
            }
        };
        Ok(ColumnarValue::Array(Arc::new((0..call.number_rows).map(choose).collect::<IntervalMonthDayNanoArray>())))
    }
}
