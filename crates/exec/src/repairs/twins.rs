//! Leaves common subexpressions alone where two window calls have become equal.
//!
//! DataFusion would move the call into a projection, where it cannot run.

use std::collections::HashSet;

use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

pub(super) fn guard(
    eliminator: &dyn OptimizerRule,
    plan: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    let found = plan.apply_with_subqueries(|mut node| {
        let mut calls = HashSet::new();
        while let LogicalPlan::Window(window) = node {
            if !window.window_expr.iter().all(|call| calls.insert(call.clone().unalias_nested().data)) {
                return Ok(TreeNodeRecursion::Stop);
            }
            node = &window.input;
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    if found == TreeNodeRecursion::Stop { Ok(Transformed::no(plan)) } else { eliminator.rewrite(plan, config) }
}
