//! Gives `x IN (subquery)` its third value, unknown, wherever that differs from false.
//!
//! DataFusion turns the test into a join that only tells whether `x` has a match. That is right where
//! unknown counts as false, and its anti join covers a plain `NOT IN`. Anywhere else the two ways to be
//! unknown are spelt out: the subquery has a NULL, or `x` is NULL and the subquery has a row.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, LogicalPlanBuilder, Operator, Subquery, case, lit};
use datafusion::optimizer::AnalyzerRule;

#[derive(Debug)]
pub(crate) struct ThreeValuedIn;

/// What an expression's place in a filter makes of unknown.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// It is one of the conditions of a WHERE or HAVING clause.
    Conjunct,
    /// Unknown has the effect of false.
    Positive,
    Other,
}

impl AnalyzerRule for ThreeValuedIn {
    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan.transform_up_with_subqueries(|node| match node {
            LogicalPlan::Filter(_) => node.map_expressions(|filter| rewrite(filter, Place::Conjunct)),
            LogicalPlan::Join(_) => node.map_expressions(|filter| rewrite(filter, Place::Positive)),
            _ => Ok(Transformed::no(node)),
        })
        .data()
    }

    fn name(&self) -> &str {
        "three_valued_in"
    }
}

fn rewrite(expression: Expr, place: Place) -> Result<Transformed<Expr>> {
    let inner_place = match &expression {
        Expr::BinaryExpr(BinaryExpr { op: Operator::And, .. }) => place,
        Expr::BinaryExpr(BinaryExpr { op: Operator::Or, .. }) if place != Place::Other => Place::Positive,
        _ => Place::Other,
    };
    expression.map_children(|inner| rewrite(inner, inner_place))?.transform_data(|expression| match expression {
        Expr::InSubquery(test) if !is_right_as_planned(&test, place) => spelt_out(test).map(Transformed::yes),
        other => Ok(Transformed::no(other)),
    })
}

fn is_right_as_planned(test: &InSubquery, place: Place) -> bool {
    let is_plain = test.subquery.outer_ref_columns.is_empty() && matches!(*test.expr, Expr::Column(_));
    if test.negated { place == Place::Conjunct && is_plain } else { place != Place::Other }
}

fn spelt_out(test: InSubquery) -> Result<Expr> {
    let InSubquery { expr: value, subquery, negated } = test.clone();
    let exists = |rows: LogicalPlanBuilder| -> Result<Expr> {
        // Without a correlation the join has no key, so it should meet one row and not all.
        let rows = if subquery.outer_ref_columns.is_empty() { rows.limit(0, Some(1))? } else { rows };
        Ok(Expr::Exists(Exists::new(Subquery { subquery: Arc::new(rows.build()?), ..subquery.clone() }, false)))
    };
    let rows = LogicalPlanBuilder::from(subquery.subquery.clone());
    let listed = Expr::Column(Column::from(subquery.subquery.schema().qualified_field(0)));
    let is_unknown = exists(rows.clone().filter(listed.is_null())?)?.or(value.is_null().and(exists(rows)?));
    // Without an operand, the simplifier may make NOT IN of it again, whose join takes any key for the tested value.
    case(lit(true))
        .when(Expr::InSubquery(InSubquery { negated: false, ..test }), lit(!negated))
        .when(is_unknown, lit(ScalarValue::Boolean(None)))
        .otherwise(lit(negated))
}
