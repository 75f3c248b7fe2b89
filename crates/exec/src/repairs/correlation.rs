//! Lets a subquery with an aggregate be correlated on a computed value, as in `WHERE b.id + 1 = a.id`.
//!
//! DataFusion groups by the inner columns of such a condition, which is right only for a bare column. It gives up on
//! most others, and for a cast it joins each outer row to several groups. So the value becomes a column first.

use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::alias::AliasGenerator;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{BinaryExpr, Expr, Filter, LogicalPlan, Operator, lit};
use datafusion::optimizer::AnalyzerRule;

use super::subqueries::is_correlated;
use super::walk::projected;

/// It runs after the rules that put casts and functions around operands.
#[derive(Debug)]
pub(super) struct ComputeCorrelatedKeys;

impl AnalyzerRule for ComputeCorrelatedKeys {
    fn name(&self) -> &str {
        "compute_correlated_keys"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let names = AliasGenerator::new();
        plan.transform_up_with_subqueries(|node| match &node {
            LogicalPlan::Aggregate(aggregate) if is_correlated(&aggregate.input) => {
                node.transform_up(|below| with_keys_below(below, &names))
            }
            _ => Ok(Transformed::no(node)),
        })
        .data()
    }
}

fn with_keys_below(node: LogicalPlan, names: &AliasGenerator) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Filter(filter) = &node else { return Ok(Transformed::no(node)) };
    let (mut conditions, mut keys) = (split_conjunction_owned(filter.predicate.clone()), Vec::new());
    for key in conditions.iter_mut().filter_map(computed_key) {
        let name = names.next("(correlated key)");
        keys.push(std::mem::replace(key, Expr::Column(Column::new_unqualified(&name))).alias(name));
    }
    let Some(condition) = conjunction(conditions).filter(|_| !keys.is_empty()) else {
        return Ok(Transformed::no(node));
    };
    let input = projected(LogicalPlan::clone(&filter.input), node.schema(), &keys)?;
    let filter = LogicalPlan::Filter(Filter::try_new(condition, Arc::new(input))?);
    projected(filter, node.schema(), &[]).map(Transformed::yes)
}

/// The inner side of an equality between inner and outer values, unless it is a bare column.
fn computed_key(condition: &mut Expr) -> Option<&mut Expr> {
    // A condition on outer columns alone is one too, with `true` for its inner side.
    let is_outer = condition.contains_outer() && !condition.any_column_refs();
    if is_outer {
        *condition = lit(true).eq(std::mem::take(condition));
    }
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = condition else { return None };
    let (inner, outer) = if right.contains_outer() { (left, right) } else { (right, left) };
    let is_computed = (is_outer || inner.any_column_refs()) && !inner.contains_outer() && inner.try_as_col().is_none();
    (is_computed && outer.contains_outer() && !outer.any_column_refs()).then_some(&mut **inner)
}
