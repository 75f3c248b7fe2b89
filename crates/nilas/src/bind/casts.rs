//! Tells apart the keys and calls of one `SELECT` that differ only in their casts.
//!
//! DataFusion names each of them by its text without casts, so `sum(x)` and `sum(CAST(x AS DOUBLE))` would clash.

use std::collections::HashMap;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::utils::take_function_args;
use datafusion::error::Result;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    self as logical, ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDFImpl, Signature, TypeSignature,
    Volatility,
};
use datafusion::sql::sqlparser::ast::{
    Distinct, Expr, GroupByExpr, Ident, OrderBy, Select, SelectItem, Value, WindowType,
};

use super::own_values::{each_part, each_value};
use super::scope::call;

/// Puts [`NamedCast`] around each cast in the clauses that see groups or windows, if names would clash without.
pub(super) fn set_apart(select: &mut Select, mut order_by: Option<&mut OrderBy>) {
    let (mut named, mut has_casts) = (Vec::new(), false);
    each_value(select, order_by.as_deref_mut(), |value| has_casts |= is_cast(value));
    if !has_casts {
        return;
    }
    each_value(select, order_by.as_deref_mut(), |value| match value {
        Expr::Function(_) => named.push(value.clone()),
        Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets) => named.extend(sets.concat()),
        _ => {}
    });
    if let GroupByExpr::Expressions(keys, _) = &select.group_by
        && !keys.is_empty()
    {
        // A key may be the position or the alias of a result.
        named.extend(keys.iter().filter(|key| !matches!(key, Expr::Value(_))).cloned());
        named.extend(select.projection.iter().filter_map(|item| match item {
            SelectItem::ExprWithAlias { expr, .. } => Some(expr.clone()),
            _ => None,
        }));
    }
    if let Some(Distinct::On(keys)) = &select.distinct {
        named.extend(keys.iter().cloned());
    }
    let mut known = HashMap::new();
    if named.iter().any(|value| *known.entry(name_of(value)).or_insert(value) != value) {
        each_value(select, order_by, |value| {
            if is_cast(value) {
                *value = call(Ident::new(NamedCast.name()), vec![take(value)]);
            }
        });
    }
}

fn is_cast(value: &Expr) -> bool {
    matches!(value, Expr::Cast { .. } | Expr::TypedString(_))
}

fn take(value: &mut Expr) -> Expr {
    std::mem::replace(value, Expr::value(Value::Null))
}

/// A text that is the same for values that DataFusion would name alike.
fn name_of(value: &Expr) -> String {
    let mut bare = value.clone();
    let change = |part: &mut Expr| match part {
        Expr::Cast { expr: inner, .. } | Expr::Nested(inner) => *part = take(inner),
        Expr::TypedString(text) => *part = Expr::Value(text.value.clone()),
        // One window has many spellings.
        Expr::Function(call) if call.over.is_some() => call.over = Some(WindowType::NamedWindow(Ident::new(""))),
        _ => {}
    };
    each_part(&mut bare, change);
    bare.to_string().replace("count(*)", "count(1)")
}

/// Gives a cast a name that holds its type. The optimizer removes the call, and keeps the name.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct NamedCast;

impl ScalarUDFImpl for NamedCast {
    fn name(&self) -> &str {
        "named_cast"
    }

    fn schema_name(&self, arguments: &[logical::Expr]) -> Result<String> {
        take_function_args(self.name(), arguments).map(|[cast]| cast.to_string())
    }

    fn signature(&self) -> &Signature {
        static ANY: Signature = Signature {
            type_signature: TypeSignature::Any(1),
            volatility: Volatility::Immutable,
            parameter_names: None,
        };
        &ANY
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        take_function_args(self.name(), arguments).map(|[cast]| cast.clone())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        take_function_args(self.name(), call.arg_fields).map(|[cast]| cast.clone())
    }

    fn simplify(&self, arguments: Vec<logical::Expr>, _: &SimplifyContext) -> Result<ExprSimplifyResult> {
        take_function_args(self.name(), arguments).map(|[cast]| ExprSimplifyResult::Simplified(cast))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        take_function_args(self.name(), call.args).map(|[cast]| cast)
    }
}
