//! Answers `count(*)` over a whole table from its proven row count, and leaves the scan in the plan to show it.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::functions_aggregate::count::Count;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::{Literal, lit};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::projection::ProjectionExec;

use crate::scan::ScanExec;

#[derive(Debug)]
pub(crate) struct CountFromMetadata;

impl PhysicalOptimizerRule for CountFromMetadata {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_down(|node| {
            let Some((rows, scan)) = counted_scan(node.as_ref()).and_then(ScanExec::counted_from_metadata) else {
                return Ok(Transformed::no(node));
            };
            let schema = node.schema();
            let counts = schema.fields().iter().map(|field| (lit(rows), field.name().clone()));
            Ok(Transformed::yes(Arc::new(ProjectionExec::try_new(counts, Arc::new(scan))?) as _))
        })
        .data()
    }

    fn name(&self) -> &str {
        "count_from_metadata"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// The scan whose rows `node` does nothing but count.
fn counted_scan(node: &dyn ExecutionPlan) -> Option<&ScanExec> {
    let last = node.downcast_ref::<AggregateExec>().filter(|last| *last.mode() == AggregateMode::Final)?;
    let first = last.input().downcast_ref::<AggregateExec>().filter(|first| *first.mode() == AggregateMode::Partial)?;
    let is_plain = first.group_expr().is_true_no_grouping() && first.filter_expr().iter().all(Option::is_none);
    first.input().downcast_ref().filter(|_| is_plain && first.aggr_expr().iter().all(|call| counts_rows(call)))
}

/// Whether the call is `count(*)`, or counts another literal that is not NULL.
pub(crate) fn counts_rows(call: &AggregateFunctionExpr) -> bool {
    let arguments = call.expressions();
    let never_null =
        arguments.iter().all(|argument| argument.downcast_ref::<Literal>().is_some_and(|it| !it.value().is_null()));
    call.fun().inner().is::<Count>() && !call.is_distinct() && never_null
}
