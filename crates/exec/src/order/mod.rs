//! Chooses the order of joins, and the side that each builds on, from estimates.
//!
//! It runs once, on the plan that DataFusion's rules have settled. `estimate`, `tables` and `selectivity` say how
//! large each input is, `region` collects the joins that commute, `graph` sizes any set of their relations, `search`
//! finds the tree that is cheapest by `cost`, and `rebuild` writes it out. A join builds on its left input.
//! `shared` uses the same estimates to spare a subquery. Every node that is replaced keeps its columns and their order.

mod cost;
mod estimate;
mod graph;
mod pair;
mod planner;
mod rebuild;
mod region;
mod search;
mod selectivity;
mod shared;
mod tables;

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::optimize_projections::OptimizeProjections;
use datafusion::optimizer::{OptimizerContext, OptimizerRule};
use nilas_scan::Switch;
pub(crate) use planner::{KeepBuildSides, OrderingPlanner};

use self::estimate::Estimate;
use self::graph::Graph;
use self::region::Region;
use self::tables::Tables;
use crate::repairs::HideDependencies;
use crate::settings::switches;

/// `plan` with its joins in order, or `None` if it has no use for estimates.
fn reorder(plan: &LogicalPlan, session: &dyn Session) -> Result<Option<LogicalPlan>> {
    let shares_groups = switches(session.config_options()).on(Switch::SharedGroups);
    let mut is_wanted = false;
    plan.apply_with_subqueries(|node| {
        is_wanted = matches!(node, LogicalPlan::Join(_)) || shares_groups && shared::may_apply(node);
        Ok(if is_wanted { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    })?;
    if !is_wanted {
        return Ok(None);
    }
    let (ordered, _) = Orderer { tables: Tables::of(plan, session)?, shares_groups }.order(plan.clone())?;
    let context = OptimizerContext::new_with_config_options(Arc::clone(session.config().options()));
    let ordered = HideDependencies.rewrite(ordered, &context)?.data;
    Ok(Some(OptimizeProjections::new().rewrite(ordered, &context)?.data))
}

struct Orderer<'a> {
    tables: Tables<'a>,
    shares_groups: bool,
}

impl Orderer<'_> {
    fn order(&self, plan: LogicalPlan) -> Result<(LogicalPlan, Estimate)> {
        let mut estimate = Estimate::default();
        // The walk stops at once. It is there because it grows the stack when a deep plan needs that.
        let ordered = plan.transform_down(|node| {
            let ordered;
            (ordered, estimate) = self.order_node(node)?;
            Ok(Transformed::new(ordered, true, TreeNodeRecursion::Jump))
        })?;
        Ok((ordered.data, estimate))
    }

    fn order_node(&self, plan: LogicalPlan) -> Result<(LogicalPlan, Estimate)> {
        if let Some(region) = Region::at(&plan) {
            let graph = Graph::new(region.with_inputs(|input| self.order(input))?);
            let best = search::cheapest(&graph)?;
            return rebuild::region(&graph, &best, plan.schema(), &|node| self.order_subqueries(node));
        }
        let mut inputs = Vec::new();
        let plan = self.order_subqueries(plan)?.map_children(|input| {
            let (input, estimate) = self.order(input)?;
            inputs.push(estimate);
            Ok(Transformed::yes(input))
        })?;
        match (plan.data, &inputs[..]) {
            (LogicalPlan::TableScan(scan), _) => Ok(self.tables.scan(scan)),
            (LogicalPlan::Join(join), [left, right]) => pair::order(join, left, right),
            (plan, _) => {
                let input = inputs.first().filter(|_| self.shares_groups);
                let shared = input.and_then(|input| shared::rewrite(&plan, input.rows));
                let estimate = Estimate::of(&plan, inputs);
                Ok((shared.unwrap_or(plan), estimate))
            }
        }
    }

    fn order_subqueries(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        Ok(plan.map_subqueries(|subquery| Ok(Transformed::yes(self.order(subquery)?.0)))?.data)
    }
}
