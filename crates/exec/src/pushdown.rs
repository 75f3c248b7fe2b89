//! Keeps DataFusion's physical filter pushdown away from plans in which it would filter the wrong column.
//!
//! It finds a filter's columns in an operator's input by name alone, and the input of a join often has one name twice.
//! A semi join also offers a filter on its key to its other side, under the same name.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::HashJoinExec;

/// Runs a rule only on plans in which a name means one column.
#[derive(Debug)]
pub(crate) struct IfNamesAreClear(pub(crate) Arc<dyn PhysicalOptimizerRule + Send + Sync>);

impl PhysicalOptimizerRule for IfNamesAreClear {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, options: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        if plan.exists(|node| Ok(is_ambiguous(node.as_ref())))? { Ok(plan) } else { self.0.optimize(plan, options) }
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        self.0.schema_check()
    }
}

fn is_ambiguous(node: &dyn ExecutionPlan) -> bool {
    let repeats_a_name = |inputs: &[&Arc<dyn ExecutionPlan>]| {
        let schemas: Vec<_> = inputs.iter().map(|input| input.schema()).collect();
        let mut seen = HashSet::new();
        !schemas.iter().flat_map(|schema| schema.fields()).all(|field| seen.insert(field.name()))
    };
    match node.downcast_ref::<HashJoinExec>().map(HashJoinExec::join_type) {
        Some(JoinType::LeftSemi | JoinType::RightSemi) => repeats_a_name(&node.children()),
        _ => node.children().chunks(1).any(repeats_a_name),
    }
}
