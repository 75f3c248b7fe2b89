//! Leaves the optimizer only those join keys that its rules keep intact.
//!
//! A join says once for all its keys whether NULLs match. DataFusion's rules add keys to a join, and move them
//! between joins, without regard to that. So `IS NOT DISTINCT FROM` becomes a key only after they have run.
//! They also lose a key of an inner join that has been simplified to a constant.

use datafusion::common::NullEquality::NullEqualsNull;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::error::Result;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Join, JoinType, LogicalPlan};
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
    mut node: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    if let LogicalPlan::Join(join @ Join { join_type: JoinType::Inner, .. }) = &mut node {
        let constant = join.on.extract_if(.., |(left, right)| !left.any_column_refs() || !right.any_column_refs());
        join.filter = conjunction(join.filter.take().into_iter().chain(constant.map(|(left, right)| left.eq(right))));
    }
    if !may_gain_keys(&node) {
        return Ok(Transformed::no(node));
    }
    let keyed = extract.rewrite(node.clone(), config)?;
    Ok(if is_null_safe(&keyed.data) { Transformed::no(node) } else { keyed })
}

/// Gives null-safe keys to the joins of an optimized plan that have no others.
pub(crate) fn with_null_safe_keys(plan: LogicalPlan) -> Result<LogicalPlan> {
    plan.transform_up_with_subqueries(|node| match &node {
        LogicalPlan::Join(join) if join.on.is_empty() && may_gain_keys(&node) => {
            ExtractEquijoinPredicate::new().rewrite(node, &OptimizerContext::new())
        }
        _ => Ok(Transformed::no(node)),
    })
    .data()
}
