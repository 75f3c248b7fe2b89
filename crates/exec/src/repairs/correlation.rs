//! Hands DataFusion's rules that make joins of subqueries only those whose conditions are [`lifted`].
//!
//! That happens just before each rule, since other rules would push the conditions down again.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, not_impl_err};
use datafusion::error::Result;
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::{Expr, Join, LogicalPlan, Subquery, SubqueryAlias};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use super::lift::{Use, lifted};
use super::subqueries::is_correlated;
use super::walk::{input_schema, projected, rewrite_expressions};

/// For subqueries in expressions.
pub(super) fn guard(
    joiner: &dyn OptimizerRule,
    node: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    if node.apply_subqueries(|_| Ok(TreeNodeRecursion::Stop))? != TreeNodeRecursion::Stop {
        return Ok(Transformed::no(node));
    }
    let (outer, joins_values) = (input_schema(&node)?, joiner.name() == "scalar_subquery_to_join");
    // The rule for tests would go on to the inner subqueries by itself.
    let inner = |subquery: LogicalPlan| subquery.transform_down(|step| guard(joiner, step, config));
    let node = if joins_values { node } else { node.map_subqueries(inner)?.data };
    let prepared = rewrite_expressions(node.clone(), |mut expr| {
        let (subquery, purpose) = match &mut expr {
            Expr::ScalarSubquery(subquery) if joins_values => (subquery, Use::Value),
            Expr::Exists(Exists { subquery, .. }) | Expr::InSubquery(InSubquery { subquery, .. }) if !joins_values => {
                (subquery, Use::Test)
            }
            _ => return Ok(Transformed::no(expr)),
        };
        // DataFusion finds no column to join on in `VALUES` or `UNNEST`, nor once it has proved that there are no rows.
        let plan = &subquery.subquery;
        if is_correlated(plan) || plan.schema().fields().len() == 1 && plan.head_output_expr()?.is_none() {
            *subquery = prepared(subquery, purpose, &outer, config)?;
        }
        Ok(Transformed::yes(expr))
    })?;
    Ok(or_else(node, joiner.rewrite(prepared.data, config)?))
}

pub(super) fn guard_lateral(
    joiner: &dyn OptimizerRule,
    node: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Join(join) = &node else { return Ok(Transformed::no(node)) };
    let (lateral, alias) = match join.right.as_ref() {
        LogicalPlan::SubqueryAlias(alias) => (alias.input.as_ref(), Some(alias.alias.clone())),
        other => (other, None),
    };
    let LogicalPlan::Subquery(lateral) = lateral else { return Ok(Transformed::no(node)) };
    // Its conditions on outer columns may have turned out to be constant.
    let is_plain = !is_correlated(&lateral.subquery);
    let mut right = match is_plain {
        true => lateral.subquery.as_ref().clone(),
        false => LogicalPlan::Subquery(prepared(lateral, Use::Lateral, join.left.schema(), config)?),
    };
    if let Some(alias) = alias {
        right = LogicalPlan::SubqueryAlias(SubqueryAlias::try_new(Arc::new(right), alias)?);
    }
    let join = LogicalPlan::Join(Join { right: Arc::new(right), ..join.clone() });
    let joined = if is_plain { Transformed::yes(join) } else { joiner.rewrite(join, config)? };
    // There may be more of them on its left.
    let joined = Transformed { tnr: TreeNodeRecursion::Continue, ..joined };
    // The keys are no columns of the join.
    let schema = node.schema().clone();
    or_else(node, joined)
        .map_data(|plan| if *plan.schema() == schema { Ok(plan) } else { projected(plan, &schema, &[]) })
}

fn prepared(subquery: &Subquery, purpose: Use, outer: &DFSchema, config: &dyn OptimizerConfig) -> Result<Subquery> {
    let plan = lifted(&subquery.subquery, purpose, config.alias_generator())?;
    check_reach(&plan, outer)?;
    Ok(Subquery { subquery: Arc::new(plan), ..subquery.clone() })
}

/// A join can test only the columns of the query just outside.
fn check_reach(plan: &LogicalPlan, outer: &DFSchema) -> Result<()> {
    if !is_correlated(plan) {
        return Ok(());
    }
    plan.apply_expressions(|expr| {
        expr.apply(|part| match part {
            Expr::OuterReferenceColumn(_, column) if !outer.has_column(column) => {
                not_impl_err!("a subquery that names {column}, a column from two or more queries out, is not supported")
            }
            _ => Ok(TreeNodeRecursion::Continue),
        })
    })?;
    plan.inputs().into_iter().try_for_each(|input| check_reach(input, outer))
}

/// Lifting alone is no reason for another pass.
fn or_else(unchanged: LogicalPlan, joined: Transformed<LogicalPlan>) -> Transformed<LogicalPlan> {
    if joined.transformed { joined } else { Transformed::no(unchanged) }
}
