//! Computes outside a correlated subquery what it makes of an aggregate without keys.
//!
//! A join finds no row where that aggregate has no input, and DataFusion guesses what the steps above would have made of
//! it. The guess holds for arithmetic on calls that are then NULL. Otherwise each call becomes a subquery of its own.

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, JoinType};
use datafusion::error::Result;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{BinaryExpr, Expr, Join, LogicalPlan, LogicalPlanBuilder, Operator, when};

use super::subqueries::{is_correlated, subquery};

/// The name of a call in its own subquery. The outer query may have one of the same text.
const CALL: &str = "(call)";

/// The one row of a subquery, as expressions of the outer query.
struct Total {
    values: Vec<Expr>,
    /// Unless all of these hold, there is no row.
    conditions: Vec<Expr>,
    /// Whether DataFusion's guess may be wrong.
    is_doubtful: bool,
}

/// The value of a scalar subquery, unless DataFusion is right as it stands.
pub(super) fn value(plan: &LogicalPlan) -> Result<Option<Expr>> {
    let Some(Total { mut values, conditions, is_doubtful: true }) = total(plan)? else { return Ok(None) };
    values.pop().map(|value| only_if(in_turn(conditions)?, value)).transpose()
}

/// The rows of a lateral join, unless DataFusion is right as it stands.
pub(super) fn lateral(join: &Join) -> Result<Option<LogicalPlan>> {
    let LogicalPlan::SubqueryAlias(alias) = join.right.as_ref() else { return Ok(None) };
    let LogicalPlan::Subquery(lateral) = alias.input.as_ref() else { return Ok(None) };
    let (Some(Total { values, mut conditions, is_doubtful: true }), JoinType::Inner | JoinType::Left) =
        (total(&lateral.subquery)?, join.join_type)
    else {
        return Ok(None);
    };
    for test in join.on.iter().map(|(left, right)| left.clone().eq(right.clone())).chain(join.filter.clone()) {
        conditions.push(substituted(test, &alias.schema, &values)?);
    }
    let (mut rows, mut condition) = (LogicalPlanBuilder::from(join.left.clone()), in_turn(conditions)?);
    if let Some(condition) = condition.take_if(|_| join.join_type == JoinType::Inner) {
        rows = rows.filter(condition)?;
    }
    let mut columns: Vec<_> = join.left.schema().columns().into_iter().map(Expr::Column).collect();
    for (value, column) in values.into_iter().zip(alias.schema.columns()) {
        columns.push(only_if(condition.clone(), value)?.alias_qualified(column.relation, column.name));
    }
    rows.project(columns)?.build().map(Some)
}

/// A condition that holds if all do. Each is tested only where those before it hold, as it may fail elsewhere.
fn in_turn(conditions: Vec<Expr>) -> Result<Option<Expr>> {
    let mut tests: Vec<_> = conditions.into_iter().flat_map(split_conjunction_owned).collect();
    let Some(last) = tests.pop() else { return Ok(None) };
    tests.into_iter().try_rfold(last, |rest, test| only_if(Some(test), rest)).map(Some)
}

fn only_if(condition: Option<Expr>, value: Expr) -> Result<Expr> {
    match condition {
        Some(condition) => when(condition, value).end(),
        None => Ok(value),
    }
}

fn total(plan: &LogicalPlan) -> Result<Option<Total>> {
    let (input, expressions) = match plan {
        LogicalPlan::Aggregate(it) if it.group_expr.is_empty() && is_correlated(&it.input) => {
            let own = |call: &Expr| {
                let rows = LogicalPlanBuilder::from(it.input.clone())
                    .aggregate(Vec::<Expr>::new(), [call.clone().alias(CALL)])?;
                Ok(Expr::ScalarSubquery(subquery(rows.build()?)))
            };
            let values = it.aggr_expr.iter().map(own).collect::<Result<_>>()?;
            return Ok(Some(Total { values, conditions: Vec::new(), is_doubtful: false }));
        }
        LogicalPlan::SubqueryAlias(alias) => return total(&alias.input),
        LogicalPlan::Projection(projection) => (&projection.input, projection.expr.as_slice()),
        LogicalPlan::Filter(filter) => (&filter.input, std::slice::from_ref(&filter.predicate)),
        _ => return Ok(None),
    };
    let Some(mut below) = total(input)? else { return Ok(None) };
    let mut results = Vec::new();
    for expr in expressions {
        if expr.exists(|part| Ok(reads_outer_columns(part)))? {
            return Ok(None);
        }
        let result = substituted(expr.clone().unalias(), input.schema(), &below.values)?;
        below.is_doubtful |= !(is_call(expr, &result) || is_null_for_no_input(&result));
        results.push(result);
    }
    match plan {
        LogicalPlan::Filter(_) => below.conditions.append(&mut results),
        _ => below.values = results,
    }
    below.is_doubtful |= !below.conditions.is_empty();
    Ok(Some(below))
}

/// Whether `expr`, which stands for `result`, only passes a call on.
fn is_call(expr: &Expr, result: &Expr) -> bool {
    expr.clone().unalias_nested().data.try_as_col().is_some() && matches!(result, Expr::ScalarSubquery(_))
}

fn is_null_for_no_input(value: &Expr) -> bool {
    use Operator::{Divide, Minus, Multiply, Plus};
    match value {
        Expr::ScalarSubquery(it) => match it.subquery.as_ref() {
            LogicalPlan::Aggregate(total) if is_correlated(&total.input) => total.aggr_expr.iter().all(|call| {
                matches!(call.clone().unalias(), Expr::AggregateFunction(call) if matches!(call.func.name(), "avg" | "max" | "min" | "sum"))
            }),
            _ => false,
        },
        Expr::Cast(cast) => is_null_for_no_input(&cast.expr),
        Expr::BinaryExpr(BinaryExpr { left, op: Plus | Minus | Multiply | Divide, right }) => {
            let mut operands = [left, right].into_iter().filter(|it| it.as_literal().is_none()).peekable();
            operands.peek().is_some() && operands.all(|it| is_null_for_no_input(it))
        }
        _ => false,
    }
}

fn reads_outer_columns(part: &Expr) -> bool {
    match part {
        Expr::ScalarSubquery(it) => !it.outer_ref_columns.is_empty(),
        Expr::Exists(it) => !it.subquery.outer_ref_columns.is_empty(),
        Expr::InSubquery(it) => !it.subquery.outer_ref_columns.is_empty(),
        Expr::SetComparison(it) => !it.subquery.outer_ref_columns.is_empty(),
        _ => matches!(part, Expr::OuterReferenceColumn(..)),
    }
}

/// `expr` with `values` in place of the columns of `schema`.
fn substituted(expr: Expr, schema: &DFSchema, values: &[Expr]) -> Result<Expr> {
    expr.transform_up(|part| {
        Ok(match part.try_as_col().and_then(|column| schema.maybe_index_of_column(column)) {
            Some(index) => Transformed::yes(values[index].clone()),
            None => Transformed::no(part),
        })
    })
    .map(|expr| expr.data.unalias_nested())
    .data()
}
