//! Makes one key of `0.0` and `-0.0`, and one of all NaNs.
//!
//! DataFusion tells NaNs apart by their bits, and the one that `0.0 / 0.0` gives is not the one that text gives.
//! It also tells the zeros apart in distinct aggregates, windows, `nullif` and a `CASE` with an operand.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, ExprSchemable, LogicalPlan, Operator};

use super::step::Step;
use super::walk::rewrite_expressions;

/// Repairs the keys of groups, windows and joins. The optimizer makes some of them, so it must have run.
pub(crate) fn with_float_keys(plan: LogicalPlan) -> Result<LogicalPlan> {
    plan.transform_up_with_subqueries(|mut node| {
        let names = NamePreserver::new(&node);
        let mut changed = false;
        let input = match &mut node {
            LogicalPlan::Join(join) => {
                for (left, right) in &mut join.on {
                    changed |= make_keys([left], join.left.schema()) | make_keys([right], join.right.schema());
                }
                return Ok(Transformed::new_transformed(node, changed));
            }
            LogicalPlan::Aggregate(aggregate) => {
                for key in aggregate.group_expr.iter_mut().flat_map(members) {
                    let name = names.save(key);
                    if make_keys([&mut *key], aggregate.input.schema()) {
                        (*key, changed) = (name.restore(std::mem::take(key)), true);
                    }
                }
                aggregate.input.schema().clone()
            }
            LogicalPlan::Window(window) => window.input.schema().clone(),
            _ => return Ok(Transformed::no(node)),
        };
        let node = rewrite_expressions(node, |mut call| {
            let changed = match &mut call {
                // With an order, DataFusion wants the argument to be the sort key.
                Expr::AggregateFunction(call) if call.params.distinct && call.params.order_by.is_empty() => {
                    make_keys(call.params.args.iter_mut().filter(|value| value.as_literal().is_none()), &input)
                }
                Expr::WindowFunction(call) => {
                    let order = call.params.order_by.iter_mut().map(|key| &mut key.expr);
                    make_keys(call.params.partition_by.iter_mut().chain(order), &input)
                }
                _ => false,
            };
            Ok(Transformed::new_transformed(call, changed))
        })?;
        Ok(Transformed::new_transformed(node.data, node.transformed || changed))
    })
    .data()
}

/// Repairs the operands of `expr`, if it tests floats for equality. Says whether it did.
pub(super) fn repair_equality(expr: &mut Expr, schema: &DFSchema) -> bool {
    use Operator::{Eq, IsDistinctFrom, IsNotDistinctFrom, NotEq};
    let varies = |operand: &Expr| operand.any_column_refs() || operand.contains_outer();
    match expr {
        // It may become a join's key. Beside a constant, a column stays bare so that it can prune.
        Expr::BinaryExpr(BinaryExpr { left, op: Eq | NotEq | IsDistinctFrom | IsNotDistinctFrom, right })
            if varies(left) && varies(right) =>
        {
            make_keys([&mut **left, &mut **right], schema)
        }
        Expr::Case(Case { expr: Some(operand), when_then_expr, .. }) => {
            make_keys(when_then_expr.iter_mut().map(|(when, _)| &mut **when).chain([&mut **operand]), schema)
        }
        Expr::ScalarFunction(call) if call.name() == "nullif" => make_keys(&mut call.args, schema),
        _ => false,
    }
}

/// The keys that one item of a `GROUP BY` holds.
fn members(item: &mut Expr) -> Vec<&mut Expr> {
    use datafusion::logical_expr::GroupingSet::{Cube, GroupingSets, Rollup};
    match item {
        Expr::GroupingSet(Rollup(keys) | Cube(keys)) => keys.iter_mut().collect(),
        Expr::GroupingSet(GroupingSets(sets)) => sets.iter_mut().flatten().collect(),
        key => vec![key],
    }
}

/// Puts [`Step::FloatKey`] around the floats among `values`, and says whether there were any.
fn make_keys<'a>(values: impl IntoIterator<Item = &'a mut Expr>, schema: &DFSchema) -> bool {
    let mut changed = false;
    for value in values {
        if !Step::FloatKey.is_around(value)
            && matches!(value.get_type(schema), Ok(DataType::Float32 | DataType::Float64))
        {
            Step::FloatKey.put_around(value);
            changed = true;
        }
    }
    changed
}

pub(super) fn keys(values: &ArrayRef) -> ArrayRef {
    // The sum of the two zeros is 0.0.
    if let Some(floats) = values.as_primitive_opt::<Float32Type>() {
        Arc::new(floats.unary::<_, Float32Type>(|x| if x.is_nan() { f32::NAN } else { x + 0.0 }))
    } else if let Some(doubles) = values.as_primitive_opt::<Float64Type>() {
        Arc::new(doubles.unary::<_, Float64Type>(|x| if x.is_nan() { f64::NAN } else { x + 0.0 }))
    } else {
        values.clone()
    }
}
