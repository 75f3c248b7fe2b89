//! Where join order meets DataFusion: before physical planning, and in place of its own choice of build sides.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::join_selection::JoinSelection;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use nilas_scan::Switch;

use crate::repairs::{with_all_keys, with_float_keys};
use crate::settings::switches;

/// Repairs keys, orders joins, and then plans as DataFusion does. An optimizer rule would run again in every pass.
#[derive(Debug)]
pub(crate) struct OrderingPlanner;

#[async_trait]
impl QueryPlanner for OrderingPlanner {
    async fn create_physical_plan(&self, plan: &LogicalPlan, session: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        let plan = with_all_keys(plan.clone())?;
        let ordered = match &plan {
            _ if !switches(session.config_options()).on(Switch::JoinOrder) => None,
            LogicalPlan::Explain(explain) if !explain.logical_optimization_succeeded => None,
            _ => super::reorder(&plan, session)?,
        };
        let plan = with_float_keys(ordered.unwrap_or(plan))?;
        DefaultPhysicalPlanner::default().create_physical_plan(&plan, session).await
    }
}

/// DataFusion's join selection, which may swap a join's inputs only while join order is switched off.
#[derive(Debug)]
pub(crate) struct KeepBuildSides;

impl PhysicalOptimizerRule for KeepBuildSides {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, options: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        if !plan.exists(|node| Ok(node.children().len() == 2))? {
            return Ok(plan);
        }
        let mut options = options.clone();
        options.optimizer.join_reordering &= !switches(&options).on(Switch::JoinOrder);
        JoinSelection::new().optimize(plan, &options)
    }

    fn name(&self) -> &str {
        "join_selection"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
