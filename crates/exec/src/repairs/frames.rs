//! Lets a window be ordered by any type.
//!
//! DataFusion refuses a `RANGE` frame on types that it cannot add to, though the default frame has no offset to add.
//! Without offsets, `GROUPS` means the same.

use arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::common::{DFSchema, not_impl_err};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, WindowFrameBound, WindowFrameUnits};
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
    if let Expr::WindowFunction(call) = &mut expr
        && let frame = &mut call.params.window_frame
        && frame.units == WindowFrameUnits::Range
        && let Some(Ok(key)) = call.params.order_by.first().map(|key| key.expr.get_type(schema))
        && !key.is_numeric()
    {
        let has_no_offset = |bound: &WindowFrameBound| bound.is_unbounded() || *bound == WindowFrameBound::CurrentRow;
        if has_no_offset(&frame.start_bound) && has_no_offset(&frame.end_bound) {
            frame.units = WindowFrameUnits::Groups;
            return Ok(Transformed::yes(expr));
        }
        if matches!(key, DataType::Duration(_) | DataType::Interval(_)) {
            return not_impl_err!(
                "RANGE with an offset over intervals is not supported: order by extract(epoch FROM …)"
            );
        }
    }
    Ok(Transformed::no(expr))
}
