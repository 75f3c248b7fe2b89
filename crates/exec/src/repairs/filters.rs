//! Keeps a filter above an aggregate or a window where it would mean something else below.
//!
//! DataFusion moves down every condition that names keys alone, and so also one that names no column. Below an
//! aggregate without keys, that leaves the row of totals in place. A volatile one would choose rows, not groups.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

#[derive(Debug)]
pub(super) struct GuardedPushdown(pub(super) Arc<dyn OptimizerRule + Send + Sync>);

impl OptimizerRule for GuardedPushdown {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    fn rewrite(&self, node: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        // DataFusion first merges filters that follow each other.
        let (mut conditions, mut below) = (Vec::new(), &node);
        while let LogicalPlan::Filter(filter) = below {
            conditions.splice(..0, split_conjunction(&filter.predicate));
            below = &filter.input;
        }
        let stays = |condition: &&Expr| !condition.any_column_refs() || condition.is_volatile();
        let (staying, others): (Vec<_>, Vec<_>) = conditions.into_iter().partition(stays);
        let is_grouped = matches!(below, LogicalPlan::Aggregate(_) | LogicalPlan::Window(_));
        let Some(staying) = is_grouped.then(|| conjunction(staying.into_iter().cloned())).flatten() else {
            return self.0.rewrite(node, config);
        };
        let Some(others) = conjunction(others.into_iter().cloned()) else { return Ok(Transformed::no(node)) };
        // The walk comes to the lower filter next.
        let filter = |condition, input| Filter::try_new(condition, Arc::new(input)).map(LogicalPlan::Filter);
        filter(staying, filter(others, below.clone())?).map(Transformed::yes)
    }
}
