//! Keeps nested loops from multiplying the buffers behind the strings of structs, lists and maps.
//!
//! Such a join gathers a batch from many small ones, each of which brings the list of all its input's buffers.

use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;

use super::step::Step;
use crate::views::has_views;

/// It runs last, as it hides what is known of those columns.
#[derive(Debug)]
pub(crate) struct CompactAfterLoops;

impl PhysicalOptimizerRule for CompactAfterLoops {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, options: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let gathers = |field: &FieldRef| field.data_type().is_nested() && has_views(field.data_type());
        plan.transform_up(|node| {
            let schema = node.schema();
            if !node.is::<NestedLoopJoinExec>() || !schema.fields().iter().any(gathers) {
                return Ok(Transformed::no(node));
            }
            let column = |(at, field): (usize, &FieldRef)| {
                let mut value: Arc<dyn PhysicalExpr> = Arc::new(Column::new(field.name(), at));
                if gathers(field) {
                    let (function, options) = (Arc::new(Step::Compact.into()), Arc::new(options.clone()));
                    value = Arc::new(ScalarFunctionExpr::try_new(function, vec![value], &schema, options)?);
                }
                Ok((value, field.name().clone()))
            };
            let columns = schema.fields().iter().enumerate().map(column).collect::<Result<Vec<_>>>()?;
            Ok(Transformed::yes(Arc::new(ProjectionExec::try_new(columns, node)?) as _))
        })
        .data()
    }

    fn name(&self) -> &str {
        "compact_after_loops"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
