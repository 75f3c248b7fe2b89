//! Makes one key of `0.0` and `-0.0`, and one of all NaNs.
//!
//! DataFusion tells NaNs apart by their bits, and the one that `0.0 / 0.0` gives is not the one that text gives.
//! It also tells the zeros apart in distinct aggregates, windows, `nullif` and a `CASE` with an operand.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, FieldRef, Float32Type, Float64Type};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{
    BinaryExpr, Case, ColumnarValue, Expr, ExprSchemable, LogicalPlan, Operator, ReturnFieldArgs, ScalarFunctionArgs,
    ScalarUDF, ScalarUDFImpl, Signature, TypeSignature, Volatility,
};

use super::opaque::only;
use super::walk::rewrite_expressions;

static SIGNATURE: Signature =
    Signature { type_signature: TypeSignature::Any(1), volatility: Volatility::Immutable, parameter_names: None };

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
                    make_keys(&mut call.params.args, &input)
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

/// Puts [`FloatKey`] around the floats among `values`, and says whether there were any.
fn make_keys<'a>(values: impl IntoIterator<Item = &'a mut Expr>, schema: &DFSchema) -> bool {
    let mut changed = false;
    for value in values {
        let is_key = matches!(value, Expr::ScalarFunction(call) if call.func.inner().is::<FloatKey>());
        if !is_key && matches!(value.get_type(schema), Ok(DataType::Float32 | DataType::Float64)) {
            (*value, changed) = (ScalarUDF::from(FloatKey).call(vec![std::mem::take(value).unalias()]), true);
        }
    }
    changed
}

/// The same floats, with one zero and one NaN.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct FloatKey;

impl ScalarUDFImpl for FloatKey {
    fn name(&self) -> &str {
        "float_key"
    }

    /// The usual name leaves casts out, and the keys of a join must differ in name.
    fn schema_name(&self, arguments: &[Expr]) -> Result<String> {
        Ok(format!("{}({})", self.name(), only(arguments)?))
    }

    fn signature(&self) -> &Signature {
        &SIGNATURE
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        only(arguments).cloned()
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        only(call.arg_fields).cloned()
    }

    /// Lets an equality turn an outer join into an inner one.
    fn is_strict(&self) -> bool {
        true
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let values = only(&call.args)?.to_array(call.number_rows)?;
        // The sum of the two zeros is 0.0.
        let keys: ArrayRef = if let Some(floats) = values.as_primitive_opt::<Float32Type>() {
            Arc::new(floats.unary::<_, Float32Type>(|x| if x.is_nan() { f32::NAN } else { x + 0.0 }))
        } else if let Some(doubles) = values.as_primitive_opt::<Float64Type>() {
            Arc::new(doubles.unary::<_, Float64Type>(|x| if x.is_nan() { f64::NAN } else { x + 0.0 }))
        } else {
            values
        };
        Ok(keys.into())
    }
}
