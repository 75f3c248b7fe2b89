//! Keeps a filter above an aggregate, a window or a join where it would mean something else below.
//!
//! DataFusion moves down every condition that names keys alone, and so also one that names no column. Below an
//! aggregate without keys, that leaves the row of totals in place. A volatile one would choose rows, not groups or pairs.
//! It also drops comparisons that others seem to imply, and misjudges those with NULL or with the constant on the left.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{BinaryExpr, Expr, Filter, LogicalPlan, Operator, lit};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

pub(super) fn guard(
    pushdown: &dyn OptimizerRule,
    node: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    // DataFusion first merges filters that follow each other.
    let (mut conditions, mut below) = (Vec::new(), &node);
    while let LogicalPlan::Filter(filter) = below {
        conditions.splice(..0, split_conjunction(&filter.predicate));
        below = &filter.input;
    }
    let filter = |condition, input| Filter::try_new(condition, Arc::new(input)).map(LogicalPlan::Filter);
    if conditions.iter().any(|condition| usual_form(condition).is_some()) {
        let usual = conditions.iter().map(|&condition| usual_form(condition).unwrap_or_else(|| condition.clone()));
        let node = filter(conjunction(usual).unwrap_or_else(|| lit(true)), below.clone())?;
        return Ok(Transformed::yes(guard(pushdown, node, config)?.data));
    }
    let stays = |condition: &&Expr| match below {
        LogicalPlan::Aggregate(_) | LogicalPlan::Window(_) => !condition.any_column_refs() || condition.is_volatile(),
        LogicalPlan::Join(_) => condition.is_volatile(),
        _ => false,
    };
    let (staying, others): (Vec<_>, Vec<_>) = conditions.into_iter().partition(stays);
    let Some(staying) = conjunction(staying.into_iter().cloned()) else { return pushdown.rewrite(node, config) };
    let Some(others) = conjunction(others.into_iter().cloned()) else { return Ok(Transformed::no(node)) };
    // The walk comes to the lower filter next.
    filter(staying, filter(others, below.clone())?).map(Transformed::yes)
}

/// What simplifying would make of a comparison that comes from a join's `ON` or through a projection, if that differs.
fn usual_form(condition: &Expr) -> Option<Expr> {
    use Operator::{Eq, Gt, GtEq, Lt, LtEq};
    let Expr::BinaryExpr(BinaryExpr { left, op: op @ (Eq | Lt | LtEq | Gt | GtEq), right }) = condition else {
        return None;
    };
    if [left, right].iter().any(|side| side.as_literal().is_some_and(ScalarValue::is_null)) {
        return Some(lit(ScalarValue::Boolean(None)));
    }
    left.as_literal().and(right.try_as_col())?;
    Some(Expr::BinaryExpr(BinaryExpr::new(right.clone(), op.swap()?, left.clone())))
}
