//! Leaves the optimizer only those join keys that its rules keep intact.
//!
//! A join says once for all its keys whether NULLs match. DataFusion's rules add keys to a join, and move them
//! between joins, without regard to that. So `IS NOT DISTINCT FROM` becomes a key only after they have run.
//! The rule that reorders inner joins also loses a key of which one side is constant, or reads several tables.

use datafusion::common::NullEquality::NullEqualsNull;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::error::Result;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan};
use datafusion::optimizer::extract_equijoin_predicate::ExtractEquijoinPredicate;
use datafusion::optimizer::{OptimizerConfig, OptimizerContext, OptimizerRule};

fn is_null_safe(node: &LogicalPlan) -> bool {
    matches!(node, LogicalPlan::Join(join) if join.null_equality == NullEqualsNull)
}

fn may_gain_keys(node: &LogicalPlan) -> bool {
    matches!(node, LogicalPlan::Join(join) if join.filter.is_some()) && !is_null_safe(node)
}

/// Lets the optimizer find the keys of `=` alone.
pub(super) fn guard(
    extract: &dyn OptimizerRule,
    node: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    if !may_gain_keys(&node) {
        return Ok(Transformed::no(node));
    }
    let keyed = extract.rewrite(node.clone(), config)?;
    Ok(if is_null_safe(&keyed.data) { Transformed::no(node) } else { keyed })
}

/// Makes filters of the keys that `reorder` could lose.
pub(super) fn guard_reordering(
    reorder: &dyn OptimizerRule,
    plan: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    let kept = plan.transform_up_with_subqueries(|mut node| {
        if let LogicalPlan::Join(Join { join_type: JoinType::Inner, left, right, on, filter, .. }) = &mut node {
            let loose = on.extract_if(.., |key| !reads_one_input(&key.0, left) || !reads_one_input(&key.1, right));
            *filter = conjunction(filter.take().into_iter().chain(loose.map(|(left, right)| left.eq(right))));
        }
        Ok(Transformed::yes(node))
    });
    reorder.rewrite(kept?.data, config)
}

fn reads_one_input(value: &Expr, joined: &LogicalPlan) -> bool {
    match joined {
        LogicalPlan::Join(Join { join_type: JoinType::Inner, left, right, .. }) => {
            reads_one_input(value, left) || reads_one_input(value, right)
        }
        _ => value.any_column_refs() && value.column_refs().iter().all(|column| joined.schema().has_column(column)),
    }
}

/// Gives the joins of an optimized plan the keys that were kept from the optimizer.
pub(crate) fn with_all_keys(plan: LogicalPlan) -> Result<LogicalPlan> {
    plan.transform_up_with_subqueries(|node| match may_gain_keys(&node) {
        true => ExtractEquijoinPredicate::new().rewrite(node, &OptimizerContext::new()),
        false => Ok(Transformed::no(node)),
    })
    .data()
}
