//! Has each call of `random()` or `uuid()` run once for a row.
//!
//! Rewrites copy operands: those of `BETWEEN`, `coalesce`, a `CASE` of booleans, `floor(x) = 1`, `IN (SELECT ...)`
//! and more. Where a call would be copied, it becomes a column of the node's input, and the copies read that.

use datafusion::common::alias::AliasGenerator;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, not_impl_err};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::walk::{projected, rewrite_expressions};

/// Applies `rewrite`, which changes the expressions of one node, in such a way that it copies no volatile call.
pub(super) fn without_copies(
    node: LogicalPlan,
    names: &AliasGenerator,
    rewrite: impl Fn(LogicalPlan) -> Result<Transformed<LogicalPlan>>,
) -> Result<Transformed<LogicalPlan>> {
    let before = count(&node, Expr::is_volatile_node)?;
    if before.iter().all(|calls| *calls == 0) {
        return rewrite(node);
    }
    let rewritten = rewrite(node.clone())?;
    if count(&rewritten.data, Expr::is_volatile_node)?.iter().zip(&before).all(|(after, before)| after <= before) {
        return Ok(rewritten);
    }
    with_calls_below(node, || names.next("(drawn)"), rewrite)
}

/// Whether `node` tests a volatile value against the rows of a subquery.
pub(super) fn tests_a_volatile_value(node: &LogicalPlan) -> Result<bool> {
    let is_such = |part: &Expr| matches!(part, Expr::InSubquery(_) | Expr::SetComparison(_)) && part.is_volatile();
    Ok(count(node, is_such)?.iter().any(|tests| *tests > 0))
}

/// Makes a column of the input of each volatile call in `node`, and then applies `rewrite`.
pub(super) fn with_calls_below(
    node: LogicalPlan,
    name: impl Fn() -> String,
    rewrite: impl Fn(LogicalPlan) -> Result<Transformed<LogicalPlan>>,
) -> Result<Transformed<LogicalPlan>> {
    // A lambda runs for each item of a list, and grouping sets are matched by their expressions.
    let is_bound = count(&node, |part| matches!(part, Expr::Lambda(_) | Expr::GroupingSet(_)))?.iter().any(|n| *n > 0);
    let passed_on = match &node {
        LogicalPlan::Projection(_) | LogicalPlan::Aggregate(_) if !is_bound => None,
        LogicalPlan::Filter(_) | LogicalPlan::Sort(_) if !is_bound => Some(node.schema().clone()),
        _ => {
            return not_impl_err!(
                "random() or uuid() is not supported here, where it would run twice; select it in an inner query"
            );
        }
    };
    let mut calls = Vec::new();
    let reading = rewrite_expressions(node, |part| {
        if !part.is_volatile_node() {
            return Ok(Transformed::no(part));
        }
        let name = name();
        calls.push(part.alias(&name));
        Ok(Transformed::yes(Expr::Column(Column::new_unqualified(name))))
    })?;
    let node = reading.data.map_children(|input| {
        let own = input.schema().clone();
        projected(input, &own, &calls).map(Transformed::yes)
    })?;
    let node = rewrite(node.data)?.data;
    match passed_on {
        Some(columns) => projected(node, &columns, &[]).map(Transformed::yes),
        None => Ok(Transformed::yes(node)),
    }
}

/// How many parts of each expression of `node` pass the test.
fn count(node: &LogicalPlan, test: impl Fn(&Expr) -> bool) -> Result<Vec<usize>> {
    let mut counts = Vec::new();
    node.apply_expressions(|expr| {
        let mut found = 0;
        expr.apply(|part| {
            found += usize::from(test(part));
            Ok(TreeNodeRecursion::Continue)
        })?;
        counts.push(found);
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(counts)
}
