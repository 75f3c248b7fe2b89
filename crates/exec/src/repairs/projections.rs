//! Keeps a projection above a filter that chooses columns itself.
//!
//! DataFusion would move it below, and read the filter's input by the numbers of its output. It would also compute
//! the branches of a `CASE` in a join's condition for every row.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::expressions::CaseExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::projection_pushdown::ProjectionPushdown;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use datafusion::physical_plan::projection::{ProjectionExec, remove_unnecessary_projections};

/// Takes the place of DataFusion's projection pushdown.
#[derive(Debug)]
pub(crate) struct PushProjections;

impl PhysicalOptimizerRule for PushProjections {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, options: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        if !plan.exists(|node| Ok(chooses_columns(node) || joins_by_cases(node)?))? {
            return ProjectionPushdown::new().optimize(plan, options);
        }
        plan.transform_down(|node| match node.downcast_ref::<ProjectionExec>() {
            Some(projection) if chooses_columns(projection.input()) => Ok(Transformed::no(node)),
            _ => remove_unnecessary_projections(node),
        })
        .data()
    }

    fn name(&self) -> &str {
        "ProjectionPushdown"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn joins_by_cases(node: &Arc<dyn ExecutionPlan>) -> Result<bool> {
    let filter = node.downcast_ref().and_then(NestedLoopJoinExec::filter);
    filter.map_or(Ok(false), |filter| filter.expression().exists(|part| Ok(part.is::<CaseExpr>())))
}

fn chooses_columns(node: &Arc<dyn ExecutionPlan>) -> bool {
    node.downcast_ref().is_some_and(|filter: &FilterExec| filter.projection().is_some())
}
