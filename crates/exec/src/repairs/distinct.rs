//! Takes the limit off a `DISTINCT` whose input has turned out to be sorted.
//!
//! DataFusion lets one stop at a `LIMIT` above it. If later rules find an order in its input, it mistakes that limit
//! for a top-k without a direction, and fails.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;

#[derive(Debug)]
pub(crate) struct UnlimitSortedDistinct;

impl PhysicalOptimizerRule for UnlimitSortedDistinct {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| match node.downcast_ref::<AggregateExec>().filter(|it| is_mistaken(it)) {
            Some(distinct) => Ok(Transformed::yes(Arc::new(distinct.with_new_limit_options(None)) as _)),
            None => Ok(Transformed::no(node)),
        })
        .data()
    }

    fn name(&self) -> &str {
        "unlimit_sorted_distinct"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn is_mistaken(aggregate: &AggregateExec) -> bool {
    aggregate.aggr_expr().is_empty()
        && aggregate.limit_options().is_some_and(|limit| limit.descending.is_none())
        && !aggregate.is_unordered_unfiltered_group_by_distinct()
}
