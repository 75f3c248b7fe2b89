//! Lets a window be ordered by any type.
//!
//! DataFusion refuses a `RANGE` frame on types that it cannot add to, though the default frame has no offset to add.
//! Without offsets, `GROUPS` means the same.

use datafusion::common::DFSchema;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult};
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
            rewrite_expressions(node, |expr| Ok(repair(expr, &schema)))
        })
        .data()
    }
}

fn repair(mut expr: Expr, schema: &DFSchema) -> Transformed<Expr> {
    if let Expr::WindowFunction(call) = &mut expr
        && call.params.window_frame.units == WindowFrameUnits::Range
        && [&call.params.window_frame.start_bound, &call.params.window_frame.end_bound]
            .iter()
            .all(|bound| bound.is_unbounded() || **bound == WindowFrameBound::CurrentRow)
        && let Some(Ok(key)) = call.params.order_by.first().map(|key| key.expr.get_type(schema))
        && !key.is_numeric()
    {
        call.params.window_frame.units = WindowFrameUnits::Groups;
        return Transformed::yes(expr);
    }
    Transformed::no(expr)
}
