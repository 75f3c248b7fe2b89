//! Lets an aggregate keep only its best few groups where a top-k sort sees its very result.
//!
//! DataFusion follows the sort's key down by name, and so also through `-x AS x`, and through windows that read every
//! group. Its limits are taken off again wherever they cannot be traced to a sort.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::topk_aggregation::TopKAggregation;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;

type Plan = Arc<dyn ExecutionPlan>;

/// Takes the place of DataFusion's rule.
#[derive(Debug)]
pub(crate) struct KeepBestGroups;

impl PhysicalOptimizerRule for KeepBestGroups {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        Ok(checked(TopKAggregation::new().optimize(plan, options)?, None)?.data)
    }

    fn name(&self) -> &str {
        "keep_best_groups"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// The rows of a step that matter: so many of the first, by one of its columns.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Wanted {
    column: usize,
    rows: usize,
    descending: bool,
}

fn checked(mut node: Plan, wanted: Option<Wanted>) -> Result<Transformed<Plan>> {
    let (mut below, mut changed) = (None, false);
    if let Some(sort) = node.downcast_ref::<SortExec>() {
        let key = Some(sort.expr().first()).filter(|_| sort.expr().len() == 1);
        below = key.and_then(|key| {
            let column = key.expr.downcast_ref::<Column>()?.index();
            Some(Wanted { column, rows: sort.fetch()?, descending: key.options.descending })
        });
    } else if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
        below = wanted.and_then(|it| {
            Some(Wanted { column: projection.expr()[it.column].expr.downcast_ref::<Column>()?.index(), ..it })
        });
    } else if node.is::<RepartitionExec>() || node.is::<CoalescePartitionsExec>() {
        below = wanted;
    } else if let Some(aggregate) = node.downcast_ref::<AggregateExec>()
        && let Some(limit) = aggregate.limit_options()
        && let Some(descending) = limit.descending
    {
        // It has one key, and one call at most.
        if wanted != Some(Wanted { column: aggregate.aggr_expr().len(), rows: limit.limit, descending }) {
            (node, changed) = (Arc::new(aggregate.with_new_limit_options(None)), true);
        } else if matches!(aggregate.mode(), AggregateMode::Final | AggregateMode::FinalPartitioned) {
            below = wanted;
        }
    }
    let node = node.map_children(|input| checked(input, below))?;
    Ok(Transformed::new_transformed(node.data, node.transformed || changed))
}
