//! Coerces types as DataFusion does, but for two faults.
//!
//! A decimal that meets a float becomes a double. DataFusion makes a decimal of the float, with 15 digits after the
//! point, which turns `1e-20` into zero and fails on `1e20` and on NaN.
//!
//! A subquery sees an outer column in its final type. DataFusion keeps the one from before its `UNION` or `CASE` widened.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion, TreeNodeRewriter};
use datafusion::common::{DFSchema, DFSchemaRef};
use datafusion::error::Result;
use datafusion::logical_expr::expr::{InSubquery, SetComparison};
use datafusion::logical_expr::expr_rewriter::coerce_plan_expr_for_schema;
use datafusion::logical_expr::expr_schema::cast_subquery;
use datafusion::logical_expr::{BinaryExpr, Cast, Expr, ExprSchemable, LogicalPlan, Operator, Union};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::{TypeCoercion, TypeCoercionRewriter};

use super::walk::{input_schema, rewrite_expressions};

/// Functions that bring all their arguments to one type.
const UNIFYING: [&str; 6] = ["coalesce", "greatest", "least", "make_array", "nullif", "nvl"];

/// Takes the place of DataFusion's type coercion.
#[derive(Debug)]
pub(super) struct CoerceTypes;

impl AnalyzerRule for CoerceTypes {
    fn name(&self) -> &str {
        "type_coercion"
    }

    fn analyze(&self, plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
        let stock = TypeCoercion::new();
        if !has_outer_columns(&plan)? {
            let coerced = stock.analyze(plan.clone(), config)?;
            if !casts_a_float_to_a_decimal(&coerced)? {
                return Ok(coerced);
            }
        }
        // Only the plan as it was tells the user's casts from DataFusion's.
        stock.analyze(coerce_inputs_first(plan).data()?, config)
    }
}

fn has_outer_columns(plan: &LogicalPlan) -> Result<bool> {
    let search = plan.apply_with_subqueries(|node| {
        Ok(if node.contains_outer_reference() { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    })?;
    Ok(search == TreeNodeRecursion::Stop)
}

/// Coerces each step after its inputs and before its parent, and its subqueries in between.
fn coerce_inputs_first(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let mut left: Option<DFSchemaRef> = None;
    let node = node.map_children(|input| {
        let coerced = coerce_inputs_first(match left.take().filter(|_| is_lateral(&input)) {
            Some(left) => with_outer_types(input, &left)?,
            None => input,
        })?;
        left = Some(coerced.data.schema().clone());
        Ok(coerced)
    })?;
    let schema = input_schema(&node.data)?;
    let node = node.data.map_subqueries(|subquery| coerce_inputs_first(with_outer_types(subquery, &schema)?))?;
    coerce_node(node.data, &schema)
}

fn is_lateral(input: &LogicalPlan) -> bool {
    match input {
        LogicalPlan::SubqueryAlias(alias) => is_lateral(&alias.input),
        other => matches!(other, LogicalPlan::Subquery(_)),
    }
}

/// A subquery within `subquery` may mean a nearer column of the same name. It gets that one's type in its turn.
fn with_outer_types(subquery: LogicalPlan, outer: &DFSchema) -> Result<LogicalPlan> {
    let retyped = |expr: Expr| match &expr {
        Expr::OuterReferenceColumn(known, column)
            if let Ok((_, field)) = outer.qualified_field_from_column(column)
                && field.data_type() != known.data_type() =>
        {
            Ok(Transformed::yes(Expr::OuterReferenceColumn(field.clone(), column.clone())))
        }
        _ => Ok(Transformed::no(expr)),
    };
    subquery.transform_up_with_subqueries(|node| rewrite_expressions(node, retyped)).data()
}

fn casts_a_float_to_a_decimal(plan: &LogicalPlan) -> Result<bool> {
    let search = plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| {
            expr.apply(|part| {
                let Expr::Cast(Cast { expr: value, field }) = part else { return Ok(TreeNodeRecursion::Continue) };
                let found = field.data_type().is_decimal() && is(value, &input_schema(node)?, DataType::is_floating);
                Ok(if found { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
            })
        })
    })?;
    Ok(search == TreeNodeRecursion::Stop)
}

fn coerce_node(node: LogicalPlan, schema: &DFSchema) -> Result<Transformed<LogicalPlan>> {
    let mut stock = TypeCoercionRewriter::new(schema);
    let mut node = rewrite_expressions(node, |mut expr| {
        widen_operands(&mut expr, schema)?;
        stock.f_up(expr).map(|coerced| Transformed::yes(coerced.data))
    })?
    .data;
    match &mut node {
        LogicalPlan::Join(join) => {
            for (left, right) in &mut join.on {
                let float_on_the_left = is(left, join.left.schema(), DataType::is_floating);
                if float_on_the_left || is(right, join.right.schema(), DataType::is_floating) {
                    widen(left, join.left.schema());
                    widen(right, join.right.schema());
                }
            }
        }
        LogicalPlan::Union(union) => widen_union(union)?,
        _ => {}
    }
    stock.coerce_plan(node)?.recompute_schema().map(Transformed::yes)
}

fn widen_operands(expr: &mut Expr, schema: &DFSchema) -> Result<()> {
    use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
    let meet = |operands: Vec<&mut Expr>| {
        if operands.iter().any(|operand| is(operand, schema, DataType::is_floating)) {
            operands.into_iter().for_each(|operand| widen(operand, schema));
        }
    };
    match expr {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom,
            right,
        }) => meet(vec![&mut **left, &mut **right]),
        Expr::Between(test) => meet(vec![&mut *test.expr, &mut *test.low, &mut *test.high]),
        Expr::InList(test) => meet(test.list.iter_mut().chain([&mut *test.expr]).collect()),
        Expr::ScalarFunction(call) if UNIFYING.contains(&call.name()) => meet(call.args.iter_mut().collect()),
        Expr::Case(case) => {
            let (tests, results): (Vec<_>, Vec<_>) =
                case.when_then_expr.iter_mut().map(|(when, then)| (&mut **when, &mut **then)).unzip();
            meet(tests.into_iter().chain(case.expr.as_deref_mut()).collect());
            meet(results.into_iter().chain(case.else_expr.as_deref_mut()).collect());
        }
        Expr::InSubquery(InSubquery { expr: value, subquery, .. })
        | Expr::SetComparison(SetComparison { expr: value, subquery, .. }) => {
            let inner = subquery.subquery.schema().fields().first().map(|field| field.data_type().clone());
            if inner.as_ref().is_some_and(DataType::is_floating) {
                widen(value, schema);
            } else if inner.as_ref().is_some_and(DataType::is_decimal) && is(value, schema, DataType::is_floating) {
                *subquery = cast_subquery(subquery.clone(), &DataType::Float64)?;
            }
        }
        _ => {}
    }
    Ok(())
}

fn widen_union(union: &mut Union) -> Result<()> {
    let has_a_float = |column: usize| {
        let mut fields = union.inputs.iter().filter_map(|input| input.schema().fields().get(column));
        fields.any(|field| field.data_type().is_floating())
    };
    let floats: Vec<bool> = (0..union.schema.fields().len()).map(has_a_float).collect();
    let widened = |schema: &DFSchema| {
        let fields = schema.iter().zip(&floats).map(|((table, field), has_a_float)| {
            let widens = *has_a_float && field.data_type().is_decimal();
            let data_type = if widens { DataType::Float64 } else { field.data_type().clone() };
            (table.cloned(), Arc::new(field.as_ref().clone().with_data_type(data_type)))
        });
        DFSchema::new_with_metadata(fields.collect(), schema.metadata().clone())
    };
    for input in &mut union.inputs {
        let schema = widened(input.schema())?;
        *input = Arc::new(coerce_plan_expr_for_schema(input.as_ref().clone(), &schema)?);
    }
    union.schema = Arc::new(widened(&union.schema)?);
    Ok(())
}

fn widen(value: &mut Expr, schema: &DFSchema) {
    if is(value, schema, DataType::is_decimal) {
        *value = Expr::Cast(Cast::new(Box::new(std::mem::take(value)), DataType::Float64));
    }
}

fn is(value: &Expr, schema: &DFSchema, kind: fn(&DataType) -> bool) -> bool {
    value.get_type(schema).is_ok_and(|of| kind(&of))
}
