//! Runs one of DataFusion's optimizer rules, under its own name, through a function of ours.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

/// Decides whether, and on what, the rule runs.
type Guard = fn(&dyn OptimizerRule, LogicalPlan, &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>>;

#[derive(Debug)]
pub(super) struct Guarded {
    pub(super) rule: Arc<dyn OptimizerRule + Send + Sync>,
    pub(super) guard: Guard,
    /// The order in which the guard is given the nodes. With none, it is given the whole plan.
    pub(super) order: Option<ApplyOrder>,
}

impl OptimizerRule for Guarded {
    fn name(&self) -> &str {
        self.rule.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.order
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        (self.guard)(self.rule.as_ref(), plan, config)
    }
}
