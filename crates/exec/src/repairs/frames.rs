//! Lets a window be ordered by any type, and reads its offsets in the unit of that type.
//!
//! DataFusion refuses a `RANGE` frame on types that it cannot add to, though the default frame has no offset to add.
//! Without offsets, `GROUPS` means the same.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::common::{DFSchema, ScalarValue, not_impl_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, WindowFrameBound, WindowFrameUnits, cast};
use datafusion::optimizer::AnalyzerRule;

use super::walk::{input_schema, rewrite_expressions};

#[derive(Debug)]
pub(super) struct RepairFrames;

impl AnalyzerRule for RepairFrames {
    fn name(&self) -> &str {
        "repair_frames"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan.transform_up_with_subqueries(|node| {
            if !matches!(node, LogicalPlan::Window(_)) {
                return Ok(Transformed::no(node));
            }
            let schema = input_schema(&node)?;
            rewrite_expressions(node, |expr| repair(expr, &schema))
        })
        .data()
    }
}

fn repair(mut expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let Expr::WindowFunction(call) = &mut expr else { return Ok(Transformed::no(expr)) };
    if let ("lag" | "lead", [value, _, default]) = (call.fun.name(), call.params.args.as_slice()) {
        check_default(&value.get_type(schema)?, default)?;
    }
    let frame = &mut call.params.window_frame;
    let (WindowFrameUnits::Range, Some(Ok(mut key))) =
        (frame.units, call.params.order_by.first().map(|key| key.expr.get_type(schema)))
    else {
        return Ok(Transformed::no(expr));
    };
    let has_no_offset = |bound: &WindowFrameBound| bound.is_unbounded() || *bound == WindowFrameBound::CurrentRow;
    let has_offset = !has_no_offset(&frame.start_bound) || !has_no_offset(&frame.end_bound);
    if !key.is_numeric() && !has_offset {
        frame.units = WindowFrameUnits::Groups;
    }
    if let (Some(wide), [sort]) = (roomier(&key).filter(|_| has_offset), call.params.order_by.as_mut_slice()) {
        (sort.expr, key) = (cast(std::mem::take(&mut sort.expr), wide.clone()), wide);
    }
    for (bound, is_start) in [(&mut frame.start_bound, true), (&mut frame.end_bound, false)] {
        let widens = matches!(bound, WindowFrameBound::Preceding(_)) == is_start;
        if let WindowFrameBound::Preceding(offset) | WindowFrameBound::Following(offset) = bound
            && let ScalarValue::Utf8(Some(offset)) = offset
        {
            repair_offset(offset, &key, widens)?;
        }
    }
    Ok(Transformed::yes(expr))
}

/// A type for a key and its offsets. Where a bound does not fit its type, DataFusion lets the frame run to the end.
fn roomier(key: &DataType) -> Option<DataType> {
    match key {
        DataType::Decimal128(_, scale) => Some(DataType::Decimal128(DECIMAL128_MAX_PRECISION, *scale)),
        _ => key.is_integer().then_some(DataType::Decimal128(DECIMAL128_MAX_PRECISION, 0)),
    }
}

/// DataFusion reads a bare number as months, and rounds to the scale of a decimal key.
fn repair_offset(offset: &mut String, key: &DataType, widens: bool) -> Result<()> {
    use DataType::*;
    let refuse =
        |keys| not_impl_err!("RANGE with an offset over {keys} is not supported: order by extract(epoch FROM …)");
    let is_number = offset.parse::<f64>().is_ok();
    match key {
        Duration(_) | Interval(_) => return refuse("intervals"),
        Time32(_) | Time64(_) => return refuse("times of day"),
        Date32 | Date64 if is_number => offset.push_str(" days"),
        Timestamp(..) if is_number => {
            return plan_err!("RANGE over timestamps needs an offset with a unit, such as INTERVAL '{offset} days'");
        }
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            let kept = offset.find('.').map(|point| point + 1 + usize::try_from(*scale).unwrap_or(0));
            if let Some((kept, rest)) = kept.and_then(|kept| offset.split_at_checked(kept))
                && rest.bytes().any(|digit| digit != b'0')
            {
                if !widens || !rest.bytes().all(|digit| digit.is_ascii_digit()) {
                    return not_impl_err!("the RANGE offset {offset} has more places than its key: cast the key");
                }
                *offset = kept.to_owned();
            }
        }
        _ => {}
    }
    Ok(())
}

/// DataFusion casts the default of `lag` or `lead` to the type of the value.
fn check_default(value: &DataType, default: &Expr) -> Result<()> {
    match default.as_literal() {
        Some(ScalarValue::Float64(Some(default))) if value.is_integer() && default.fract() != 0.0 => {
            plan_err!("the default {default} of lag or lead is no integer: cast the value to DOUBLE")
        }
        _ => Ok(()),
    }
}
