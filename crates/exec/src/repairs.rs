//! Rewrites expressions that stock DataFusion would answer wrongly or not at all.
//!
//! The rewrites run after type coercion, so they see implicit casts too, and they keep every type.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::functions::core::getfield::GetFieldFunc;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{
    Cast, ColumnarValue, Expr, ExprSchemable, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    TryCast, Volatility,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::function_rewrite::ApplyFunctionRewrites;
use nilas_scan::Adapter;

/// The rule that applies every repair.
pub(crate) fn rule() -> Arc<dyn AnalyzerRule + Send + Sync> {
    Arc::new(ApplyFunctionRewrites::new(vec![Arc::new(Repairs)]))
}

#[derive(Debug)]
struct Repairs;

impl FunctionRewrite for Repairs {
    fn name(&self) -> &str {
        "repairs"
    }

    fn rewrite(&self, mut expr: Expr, schema: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
        let may_give_null = matches!(expr, Expr::TryCast(_));
        match &mut expr {
            Expr::Cast(Cast { expr: inner, field }) | Expr::TryCast(TryCast { expr: inner, field }) => {
                let changes = |from: DataType| changes_values(&from, field.data_type(), may_give_null);
                if inner.as_literal().is_none() && inner.get_type(schema).is_ok_and(changes) {
                    let signature = Signature::any(1, Volatility::Immutable);
                    return Ok(Transformed::yes(ScalarUDF::from(AfterCast(signature)).call(vec![expr])));
                }
                Ok(Transformed::no(expr))
            }
            Expr::ScalarFunction(call) if call.func.inner().is::<GetFieldFunc>() => {
                let changed = retype_map_keys(call, schema).is_some_and(|changed| changed);
                Ok(Transformed::new_transformed(expr, changed))
            }
            _ => Ok(Transformed::no(expr)),
        }
    }
}

/// Whether a comparison may differ once this cast is taken off its operand and put on the literal.
///
/// DataFusion does that wherever the literal fits, which turns `CAST(price AS INT) = 2` into `price = 2.00`.
fn changes_values(from: &DataType, to: &DataType, may_give_null: bool) -> bool {
    use DataType::*;
    let scale = |of: &DataType| match of {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => Some(*scale),
        _ => of.is_integer().then_some(0),
    };
    match (from, to) {
        (Timestamp(_, None), Timestamp(_, Some(zone))) => !matches!(zone.as_ref(), "UTC" | "+00:00"),
        _ => scale(from).zip(scale(to)).is_some_and(|(from_scale, to_scale)| {
            to_scale < from_scale || may_give_null && Adapter::lossless(from, to).is_none()
        }),
    }
}

/// Gives each key in `map[key]` the type of the map's keys, as `get_field` compares the two as they are.
fn retype_map_keys(call: &mut ScalarFunction, schema: &DFSchema) -> Option<bool> {
    let (base, steps) = call.args.split_first_mut()?;
    let (mut reached, mut changed) = (base.get_type(schema).ok()?, false);
    for step in steps {
        let Expr::Literal(name, _) = step else { break };
        reached = match &reached {
            DataType::Struct(fields) => fields.find(name.try_as_str()??)?.1.data_type().clone(),
            DataType::Map(entries, _) => {
                let DataType::Struct(pair) = entries.data_type() else { break };
                let (own_type, key_type) = (name.data_type(), pair.first()?.data_type());
                let same_kind =
                    own_type.is_string() && key_type.is_string() || own_type.is_integer() && key_type.is_integer();
                if same_kind && own_type != *key_type {
                    (*name, changed) = (name.cast_to(key_type).ok()?, true);
                }
                pair.get(1)?.data_type().clone()
            }
            _ => break,
        };
    }
    Some(changed)
}

/// Returns its argument, and so hides a cast from the comparison above it.
#[derive(Debug, PartialEq, Eq, Hash)]
struct AfterCast(Signature);

impl ScalarUDFImpl for AfterCast {
    fn name(&self) -> &str {
        "after_cast"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        only(arguments)
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        only(call.arg_fields)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        only(&call.args)
    }
}

fn only<T: Clone>(arguments: &[T]) -> Result<T> {
    arguments.first().cloned().ok_or_else(|| internal_datafusion_err!("after_cast lacks its argument"))
}
