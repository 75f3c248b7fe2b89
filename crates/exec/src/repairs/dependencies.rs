//! Hides which columns determine others, where DataFusion is wrong about it.
//!
//! It holds a group's key for unique after `UNNEST` has repeated it, and takes a cast of a column for that column.
//! It also holds some keys of a group for unique if they were so before a join.
//! It then leaves out a `DISTINCT`, or keys of a sort or a group.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{FunctionalDependencies, JoinType};
use datafusion::error::Result;
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use super::opaque::Opaque;

/// The rules that rely on dependencies. Each rule may bring some back.
pub(super) const RELYING: [&str; 4] =
    ["replace_distinct_aggregate", "eliminate_join", "eliminate_duplicated_expr", "optimize_projections"];

#[derive(Debug)]
pub(crate) struct HideDependencies;

impl OptimizerRule for HideDependencies {
    fn name(&self) -> &str {
        "hide_dependencies"
    }

    fn rewrite(&self, plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let is_misled = plan.apply_with_subqueries(misleads)? == TreeNodeRecursion::Stop;
        // That alone is no reason for another pass.
        Ok(Transformed::no(match is_misled {
            true => plan.transform_up_with_subqueries(hide).data()?,
            false => plan,
        }))
    }
}

/// For the rule that makes an aggregate of each `DISTINCT`, and so learns dependencies as it goes.
pub(super) fn guard(
    replacer: &dyn OptimizerRule,
    node: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    let is_distinct = matches!(node, LogicalPlan::Distinct(_));
    replacer.rewrite(if is_distinct { HideDependencies.rewrite(node, config)?.data } else { node }, config)
}

/// The same plan, with no dependencies among its columns. DataFusion would add them to a `GROUP BY` above it.
pub fn without_dependencies(plan: LogicalPlan) -> Result<LogicalPlan> {
    if plan.schema().functional_dependencies().is_empty() { Ok(plan) } else { plan.transform_up(hide).data() }
}

fn misleads(node: &LogicalPlan) -> Result<TreeNodeRecursion> {
    let stop_if = |found| Ok(if found { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue });
    // What the aggregate itself says may be newer than what the steps above it do, so only its shape counts.
    if matches!(node, LogicalPlan::Aggregate(it) if it.group_expr.len() > 1) && node.exists(repeats_groups)? {
        return stop_if(true);
    }
    if node.inputs().iter().all(|input| input.schema().functional_dependencies().is_empty()) {
        return stop_if(false);
    }
    if matches!(node, LogicalPlan::Unnest(_)) {
        return stop_if(true);
    }
    node.apply_expressions(|expr| stop_if(is_cast(expr)))
}

/// Whether it is a join that may repeat the rows of an aggregate.
fn repeats_groups(node: &LogicalPlan) -> Result<bool> {
    let is_grouped = |below: &LogicalPlan| Ok(matches!(below, LogicalPlan::Aggregate(it) if !it.group_expr.is_empty()));
    let repeats = matches!(node, LogicalPlan::Join(it) if it.join_type == JoinType::Inner || it.join_type.is_outer());
    Ok(repeats && node.exists(is_grouped)?)
}

fn is_cast(expr: &Expr) -> bool {
    match expr {
        Expr::Alias(alias) => is_cast(&alias.expr),
        Expr::ScalarFunction(call) => call.func.inner().is::<Opaque>(),
        _ => matches!(expr, Expr::Cast(_) | Expr::TryCast(_)),
    }
}

fn hide(mut node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    // The other kinds have their input's schema, or no dependencies.
    let schema = match &mut node {
        LogicalPlan::Aggregate(it) => &mut it.schema,
        LogicalPlan::Distinct(Distinct::On(it)) => &mut it.schema,
        LogicalPlan::Join(it) => &mut it.schema,
        LogicalPlan::Projection(it) => &mut it.schema,
        LogicalPlan::SubqueryAlias(it) => &mut it.schema,
        LogicalPlan::Unnest(it) => &mut it.schema,
        LogicalPlan::Window(it) => &mut it.schema,
        _ => return Ok(Transformed::no(node)),
    };
    if !schema.functional_dependencies().is_empty() {
        *schema = Arc::new(schema.as_ref().clone().with_functional_dependencies(FunctionalDependencies::empty())?);
    }
    Ok(Transformed::yes(node))
}
