//! Computes groups once where a query compares each with an aggregate of them all.
//!
//! In `WHERE total = (SELECT max(total) FROM groups)`, the subquery's input is the filter's own. If the two plans are
//! the same and deterministic, the aggregate can be a window over the rows that the filter gets anyway.

use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::expr::{AggregateFunction, WindowFunction};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan, Window};

use super::rebuild::select;
use crate::scan::ScanProvider;

/// A window holds all its rows and cannot spill, so more groups than this are computed twice.
const MAX_GROUPS: f64 = 500_000.0;

/// The window's column, as `EXPLAIN` shows it.
const NAME: &str = "shared_groups";

/// The aggregates that give as a window over all rows what they give alone.
const FUNCTIONS: [&str; 5] = ["min", "max", "sum", "avg", "count"];

/// Whether `plan` filters groups by a subquery.
pub(super) fn may_apply(plan: &LogicalPlan) -> bool {
    let LogicalPlan::Filter(Filter { predicate, input, .. }) = plan else { return false };
    matches!(**input, LogicalPlan::Aggregate(_))
        && matches!(predicate.exists(|part| Ok(matches!(part, Expr::ScalarSubquery(_)))), Ok(true))
}

/// The filter with a window in place of a subquery, if one is proven to be the same. `groups` is an estimate.
pub(super) fn rewrite(plan: &LogicalPlan, groups: f64) -> Option<LogicalPlan> {
    let LogicalPlan::Filter(Filter { predicate, input, .. }) = plan else { return None };
    if groups > MAX_GROUPS || !may_apply(plan) {
        return None;
    }
    let mut window = None;
    let predicate = predicate.clone().transform_down(|part| {
        if let Expr::ScalarSubquery(scalar) = &part
            && window.is_none()
            && scalar.outer_ref_columns.is_empty()
            && let Some((value, call)) = as_window(&scalar.subquery, input)
        {
            window = Some(call);
            return Ok(Transformed::new(value, true, TreeNodeRecursion::Jump));
        }
        Ok(Transformed::no(part))
    });
    let window = LogicalPlan::Window(Window::try_new(vec![window?.alias(NAME)], input.clone()).ok()?);
    let filter = Filter::try_new(predicate.ok()?.data, Arc::new(window)).ok()?;
    select(LogicalPlan::Filter(filter), input.schema().columns()).ok()
}

/// The subquery's value in terms of the window's column, and that window over `rows`.
fn as_window(subquery: &LogicalPlan, rows: &LogicalPlan) -> Option<(Expr, Expr)> {
    let (value, below) = inline(Expr::Column(subquery.schema().columns().into_iter().next()?), subquery)?;
    let LogicalPlan::Aggregate(aggregate) = below else { return None };
    let ([], [call]) = (&aggregate.group_expr[..], &aggregate.aggr_expr[..]) else { return None };
    let Expr::AggregateFunction(AggregateFunction { func, params }) = call.clone().unalias_nested().data else {
        return None;
    };
    let is_plain = !params.distinct && params.filter.is_none() && params.order_by.is_empty();
    let ([argument], true) = (&params.args[..], is_plain && FUNCTIONS.contains(&func.name())) else { return None };
    let (argument, source) = inline(argument.clone(), &aggregate.input)?;
    if source != rows || !same_tables(&tables(subquery)?, &tables(rows)?) {
        return None;
    }
    let value = replace_columns(value, |_| Some(Expr::Column(Column::new_unqualified(NAME))))?;
    Some((value, WindowFunction::new(func, vec![argument]).into()))
}

/// `expr` in terms of the first node under `plan` that does more than compute and rename columns, and that node.
fn inline(mut expr: Expr, mut plan: &LogicalPlan) -> Option<(Expr, &LogicalPlan)> {
    loop {
        let (outputs, input) = match plan {
            LogicalPlan::Projection(projection) => (projection.expr.clone(), &projection.input),
            LogicalPlan::SubqueryAlias(alias) => (alias.input.schema().iter().map(Expr::from).collect(), &alias.input),
            _ => return Some((expr.unalias_nested().data, plan)),
        };
        expr = replace_columns(expr, |column| outputs.get(plan.schema().maybe_index_of_column(column)?).cloned())?;
        plan = input;
    }
}

fn replace_columns(expr: Expr, new: impl Fn(&Column) -> Option<Expr>) -> Option<Expr> {
    let mut all_known = true;
    let replaced = expr.transform_up(|part| {
        let Expr::Column(column) = &part else { return Ok(Transformed::no(part)) };
        let new = new(column);
        all_known &= new.is_some();
        Ok(Transformed::yes(new.unwrap_or(part)))
    });
    Some(replaced.ok()?.data).filter(|_| all_known)
}

/// The tables that `plan` scans; `None` if it reads anything else, or calls a volatile function.
fn tables(plan: &LogicalPlan) -> Option<Vec<ScanProvider>> {
    let (mut tables, mut proven) = (Vec::new(), true);
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node {
            let table = source_as_provider(&scan.source)?.downcast_ref::<ScanProvider>().cloned();
            proven &= table.is_some();
            tables.extend(table);
        }
        node.apply_expressions(|expr| {
            proven &= !expr.is_volatile();
            Ok(TreeNodeRecursion::Continue)
        })
    })
    .ok()?;
    proven.then_some(tables)
}

/// Plans compare their tables by name alone.
fn same_tables(these: &[ScanProvider], those: &[ScanProvider]) -> bool {
    these.len() == those.len() && these.iter().zip(those).all(|(this, that)| this.reads_same_rows(that))
}
