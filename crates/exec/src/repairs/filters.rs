//! Keeps a filter above an aggregate, a window or a join where it would mean something else below.
//!
//! DataFusion moves down every condition that names keys alone, and so also one that names no column. Below an
//! aggregate without keys, that leaves the row of totals in place. A volatile one would choose rows, not groups or pairs.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

pub(super) fn guard(
    pushdown: &dyn OptimizerRule,
    node: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    // DataFusion first merges filters that follow each other.
    let (mut conditions, mut below) = (Vec::new(), &node);
    while let LogicalPlan::Filter(filter) = below {
        conditions.splice(..0, split_conjunction(&filter.predicate));
        below = &filter.input;
    }
    let stays = |condition: &&Expr| match below {
        LogicalPlan::Aggregate(_) | LogicalPlan::Window(_) => !condition.any_column_refs() || condition.is_volatile(),
        LogicalPlan::Join(_) => condition.is_volatile(),
        _ => false,
    };
    let (staying, others): (Vec<_>, Vec<_>) = conditions.into_iter().partition(stays);
    let Some(staying) = conjunction(staying.into_iter().cloned()) else { return pushdown.rewrite(node, config) };
    let Some(others) = conjunction(others.into_iter().cloned()) else { return Ok(Transformed::no(node)) };
    // The walk comes to the lower filter next.
    let filter = |condition, input| Filter::try_new(condition, Arc::new(input)).map(LogicalPlan::Filter);
    filter(staying, filter(others, below.clone())?).map(Transformed::yes)
}
