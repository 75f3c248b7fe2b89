//! Brings subqueries into forms that DataFusion answers rightly, and refuses the correlated ones that have none.
//!
//! DataFusion turns a correlated subquery into a join by lifting its correlated filters to its top. That changes
//! what a limit or a window above such a filter sees, and loses the row that an aggregate without keys gives for no
//! input. That row is made up for only in a scalar or lateral subquery that ends in the aggregate: see `totals`.

use std::sync::Arc;

use datafusion::common::alias::AliasGenerator;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, ScalarValue, not_impl_err};
use datafusion::error::Result;
use datafusion::functions_aggregate::count::{count, count_all};
use datafusion::functions_aggregate::first_last::first_value;
use datafusion::logical_expr::expr::{Exists, InSubquery, SetComparison};
use datafusion::logical_expr::{
    Distinct, Expr, FetchType, LogicalPlan, LogicalPlanBuilder, SkipType, Subquery, ident, lit, when,
};
use datafusion::optimizer::AnalyzerRule;

use super::sole::sole;
use super::totals;
use super::volatile::{tests_a_volatile_value, with_calls_below};
use super::walk::{input_schema, rewrite_expressions};

/// A name for the column of an `IN` subquery, which sets it apart from the outer query's.
const LISTED: &str = "(listed value)";

#[derive(Debug)]
pub(super) struct RepairSubqueries;

impl AnalyzerRule for RepairSubqueries {
    fn name(&self) -> &str {
        "repair_subqueries"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let names = AliasGenerator::new();
        plan.transform_up_with_subqueries(|node| {
            if let LogicalPlan::SubqueryAlias(alias) = &node
                && let LogicalPlan::Subquery(lateral) = alias.input.as_ref()
            {
                check(&lateral.subquery, true)?;
            }
            let rows = if let LogicalPlan::Join(join) = &node { totals::lateral(join)? } else { None };
            if let Some(rows) = rows {
                // The tests of its `ON` may have become values.
                return Ok(Transformed::yes(repair_node(rows)?.data));
            }
            let has_subquery = node.apply_subqueries(|_| Ok(TreeNodeRecursion::Stop))? == TreeNodeRecursion::Stop;
            if !has_subquery {
                return Ok(Transformed::no(node));
            }
            if tests_a_volatile_value(&node)? {
                return with_calls_below(node, || names.next("(tested)"), repair_node);
            }
            repair_node(node)
        })
        .data()
    }
}

fn repair_node(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    // DataFusion joins to test a condition, but it has no plan for a test that is a value.
    let is_value = !matches!(node, LogicalPlan::Filter(_) | LogicalPlan::Join(_));
    let schema = input_schema(&node)?;
    rewrite_expressions(node, |expr| repair(expr, is_value, &schema))
}

fn repair(expr: Expr, is_value: bool, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let (repaired, negated) = match &expr {
        Expr::Exists(Exists { subquery, negated }) if is_value || is_correlated(&subquery.subquery) => {
            (exists(&subquery.subquery, 0, is_value)?, *negated)
        }
        Expr::InSubquery(InSubquery { expr: value, subquery, negated }) => {
            match membership(value, &subquery.subquery, is_value, schema)? {
                Some(repaired) => (repaired, *negated),
                // A cast of the listed column would have the name of that column, which the join may need too.
                None if is_correlated(&subquery.subquery) && subquery.subquery.schema().fields().len() == 1 => {
                    let subquery =
                        Subquery { subquery: Arc::new(listing(&subquery.subquery)?.build()?), ..subquery.clone() };
                    return Ok(Transformed::yes(Expr::InSubquery(InSubquery::new(value.clone(), subquery, *negated))));
                }
                None => return Ok(Transformed::no(expr)),
            }
        }
        Expr::ScalarSubquery(Subquery { subquery: plan, .. }) if is_correlated(plan) && !ends_in_aggregate(plan) => {
            let total = |call| scalar(LogicalPlanBuilder::from(plan.clone()).aggregate(Vec::<Expr>::new(), [call])?);
            let value = Expr::Column(Column::from(plan.schema().qualified_field(0)));
            (sole(total(first_value(value, Vec::new()))?, total(count_all())?), false)
        }
        Expr::ScalarSubquery(Subquery { subquery: plan, .. }) => {
            return Ok(one_value(plan)?.map_or(Transformed::no(expr), Transformed::yes));
        }
        Expr::SetComparison(test) => (Expr::SetComparison(comparison(test)?), false),
        _ => return Ok(Transformed::no(expr)),
    };
    Ok(Transformed::yes(match repaired {
        Expr::Exists(test) => Expr::Exists(Exists { negated, ..test }),
        other if negated => !other,
        other => other,
    }))
}

pub(super) fn is_correlated(plan: &LogicalPlan) -> bool {
    // A lateral subquery's references are to the plan that holds it.
    !matches!(plan, LogicalPlan::Subquery(_))
        && (plan.contains_outer_reference() || plan.inputs().into_iter().any(is_correlated))
}

/// Refuses what a correlated filter cannot be lifted over. `may_total` allows a last aggregate without keys.
fn check(plan: &LogicalPlan, may_total: bool) -> Result<()> {
    let refuse = |what| not_impl_err!("{what} in a correlated subquery is not supported here");
    for input in plan.inputs().into_iter().filter(|input| is_correlated(input)) {
        match plan {
            LogicalPlan::Limit(_) => refuse("LIMIT or OFFSET"),
            LogicalPlan::Window(_) => refuse("a window function"),
            LogicalPlan::Aggregate(it) if matches!(it.group_expr.first(), Some(Expr::GroupingSet(_))) => {
                refuse("ROLLUP, CUBE or GROUPING SETS")
            }
            LogicalPlan::Aggregate(it) if it.group_expr.is_empty() && !may_total => {
                refuse("an aggregate without GROUP BY")
            }
            LogicalPlan::Projection(_) | LogicalPlan::SubqueryAlias(_) | LogicalPlan::Filter(_) => {
                check(input, may_total)
            }
            _ => check(input, false),
        }?;
    }
    Ok(())
}

pub(super) fn subquery(plan: LogicalPlan) -> Subquery {
    Subquery { outer_ref_columns: plan.all_out_ref_exprs(), subquery: Arc::new(plan), spans: Default::default() }
}

fn scalar(rows: LogicalPlanBuilder) -> Result<Expr> {
    let plan = rows.build()?;
    Ok(one_value(&plan)?.unwrap_or_else(|| Expr::ScalarSubquery(subquery(plan))))
}

/// The value of a scalar subquery, unless DataFusion is right as it stands.
fn one_value(plan: &LogicalPlan) -> Result<Option<Expr>> {
    check(plan, true)?;
    if is_correlated(plan) {
        return totals::value(plan);
    }
    if is_total(plan, false) || plan.schema().fields().len() != 1 {
        return Ok(None);
    }
    // Without a row it is NULL, though its column never is. An aggregate always has a row.
    let first = first_value(Expr::Column(Column::from(plan.schema().qualified_field(0))), Vec::new());
    let rows = LogicalPlanBuilder::from(plan.clone())
        .aggregate(Vec::<Expr>::new(), [first.alias("(first)"), count(lit(1)).alias("(rows)")])?
        .project([sole(ident("(first)"), ident("(rows)")).alias(plan.schema().field(0).name())])?;
    Ok(Some(Expr::ScalarSubquery(subquery(rows.build()?))))
}

/// Whether `plan` is an aggregate without keys under steps that keep its row, or, if `filtered`, may drop it.
fn is_total(plan: &LogicalPlan, filtered: bool) -> bool {
    match plan {
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.is_empty(),
        LogicalPlan::Projection(projection) => is_total(&projection.input, filtered),
        LogicalPlan::SubqueryAlias(alias) => is_total(&alias.input, filtered),
        // A join with the row of an aggregate that is not itself correlated loses nothing.
        LogicalPlan::Filter(filter) if is_correlated(plan) && !is_correlated(&filter.input) => false,
        LogicalPlan::Filter(filter) => filtered && is_total(&filter.input, filtered),
        _ => false,
    }
}

/// Whether DataFusion takes `plan` for a scalar subquery as it stands.
fn ends_in_aggregate(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(_) | LogicalPlan::SubqueryAlias(_) | LogicalPlan::Filter(_) => {
            plan.inputs().into_iter().any(ends_in_aggregate)
        }
        _ => is_total(plan, false) || plan.max_rows().is_some_and(|rows| rows <= 1),
    }
}

/// Whether `plan` has more than `skipped` rows.
fn exists(plan: &Arc<LogicalPlan>, skipped: usize, is_value: bool) -> Result<Expr> {
    let rows = || LogicalPlanBuilder::from(plan.clone());
    let below = |input| exists(input, skipped, is_value);
    match plan.as_ref() {
        LogicalPlan::Projection(projection) => return below(&projection.input),
        LogicalPlan::Sort(sort) if sort.fetch.is_none() => return below(&sort.input),
        LogicalPlan::Window(window) => return below(&window.input),
        LogicalPlan::Distinct(Distinct::All(input)) if skipped == 0 => return below(input),
        LogicalPlan::SubqueryAlias(alias) if is_total(plan, true) => return below(&alias.input),
        LogicalPlan::Limit(limit) => {
            if let (SkipType::Literal(skip), FetchType::Literal(fetch)) =
                (limit.get_skip_type()?, limit.get_fetch_type()?)
            {
                return match fetch {
                    Some(fetch) if fetch <= skipped => Ok(lit(false)),
                    _ => exists(&limit.input, skipped.saturating_add(skip), is_value),
                };
            }
        }
        _ if is_total(plan, true) && skipped > 0 => return Ok(lit(false)),
        _ if is_total(plan, false) => return Ok(lit(true)),
        LogicalPlan::Filter(having) if is_total(plan, true) => {
            let holds =
                LogicalPlanBuilder::from(having.input.clone()).project([having.predicate.clone().alias("holds")]);
            return Ok(scalar(holds?)?.is_true());
        }
        _ => {}
    }
    if skipped == 0 && !is_value {
        check(plan, false)?;
        return Ok(Expr::Exists(Exists::new(subquery(rows().build()?), false)));
    }
    let needed = if is_correlated(plan) { rows() } else { rows().limit(0, Some(skipped.saturating_add(1)))? };
    let found = scalar(needed.aggregate(Vec::<Expr>::new(), [count_all()])?)?;
    Ok(found.gt(lit(i64::try_from(skipped).unwrap_or(i64::MAX))))
}

/// Whether a join could not tell a column of `value` from one of the same table that the subquery lifts.
///
/// It lifts those of the steps that are correlated, and of their inputs.
fn is_shadowed(value: &Expr, plan: &LogicalPlan) -> bool {
    let has_namesake = |node: &LogicalPlan| value.column_refs().iter().any(|it| node.schema().has_column(it));
    is_correlated(plan)
        && (has_namesake(plan)
            || plan.inputs().into_iter().any(|input| has_namesake(input) || is_shadowed(value, input)))
}

/// The subquery, with its column named [`LISTED`].
fn listing(plan: &Arc<LogicalPlan>) -> Result<LogicalPlanBuilder> {
    let item = Expr::Column(Column::from(plan.schema().qualified_field(0)));
    LogicalPlanBuilder::from(plan.clone()).project([item.alias(LISTED)])
}

/// `ANY` or `ALL`. If the subquery's column had the name of the outer one, DataFusion would compare it with itself.
fn comparison(test: &SetComparison) -> Result<SetComparison> {
    let plan = &test.subquery.subquery;
    check(plan, false)?;
    if is_shadowed(&test.expr, plan) {
        return not_impl_err!(
            "ANY or ALL over a correlated subquery of the same table is not supported without an alias"
        );
    }
    let subquery = Subquery { subquery: Arc::new(listing(plan)?.build()?), ..test.subquery.clone() };
    Ok(SetComparison { subquery, ..test.clone() })
}

/// `value IN (plan)`, unless DataFusion is right as it stands.
fn membership(value: &Expr, plan: &Arc<LogicalPlan>, is_value: bool, schema: &DFSchema) -> Result<Option<Expr>> {
    if (is_value || is_correlated(plan)) && is_total(plan, true) {
        let equal = value.clone().eq(scalar(plan.clone().into())?);
        return Ok(Some(if is_total(plan, false) { equal } else { exists(plan, 0, true)?.and(equal) }));
    }
    check(plan, false)?;
    if !is_value {
        return Ok(None);
    }
    if is_shadowed(value, plan) {
        return Ok(None);
    }
    let rows = listing(plan)?;
    let listed = Expr::Column(Column::new_unqualified(LISTED));
    let outer = value.clone().transform_up(|part| match part {
        Expr::Column(column) => {
            let field = schema.qualified_field_from_column(&column)?.1.clone();
            Ok(Transformed::yes(Expr::OuterReferenceColumn(field, column)))
        }
        other => Ok(Transformed::no(other)),
    });
    let any = |test| exists(&Arc::new(rows.clone().filter(test)?.build()?), 0, true);
    let is_unknown = any(listed.clone().is_null())?.or(value.clone().is_null().and(exists(plan, 0, true)?));
    when(any(listed.eq(outer?.data))?, lit(true))
        .when(is_unknown, lit(ScalarValue::Boolean(None)))
        .otherwise(lit(false))
        .map(Some)
}
