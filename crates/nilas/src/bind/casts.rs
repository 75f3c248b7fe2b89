//! Tells apart the keys and calls of one `SELECT` that differ only in their casts or subqueries.
//!
//! DataFusion names each of them by its text without those, so `sum(x)` and `sum(CAST(x AS DOUBLE))` would clash.

use std::collections::HashMap;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::plan_datafusion_err;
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

/// Puts [`NamedCast`] around each cast, and each subquery in a call, in the clauses that see groups or windows, if names would clash without.
pub(super) fn set_apart(select: &mut Select, mut order_by: Option<&mut OrderBy>) {
    let (mut named, mut may_clash) = (Vec::new(), false);
    each_value(select, order_by.as_deref_mut(), |value| may_clash |= is_cast(value) || is_subquery(value));
    if !may_clash {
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
        let mut numbers = HashMap::new();
        let mut number = |part: &mut Expr| {
            if is_subquery(part) {
                let next = numbers.len().to_string();
                let number = Value::SingleQuotedString(numbers.entry(part.clone()).or_insert(next).clone());
                *part = call(Ident::new(NamedCast.name()), vec![take(part), Expr::value(number)]);
            }
        };
        each_value(select, order_by, |value| {
            if is_cast(value) {
                *value = call(Ident::new(NamedCast.name()), vec![take(value)]);
            } else if matches!(value, Expr::Function(_)) {
                each_part(value, &mut number);
            }
        });
    }
}

fn is_cast(value: &Expr) -> bool {
    matches!(value, Expr::Cast { .. } | Expr::TypedString(_))
}

fn is_subquery(value: &Expr) -> bool {
    matches!(value, Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. })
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
        _ if is_subquery(part) => *part = Expr::value(Value::Null),
        // One window has many spellings.
        Expr::Function(call) if call.over.is_some() => call.over = Some(WindowType::NamedWindow(Ident::new(""))),
        _ => {}
    };
    each_part(&mut bare, change);
    bare.to_string().replace("count(*)", "count(1)")
}

/// Gives a cast a name that holds its type, or a subquery one that holds the number after it.
///
/// The optimizer removes the call, and keeps the name.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct NamedCast;

fn first<T: Clone>(arguments: &[T]) -> Result<T> {
    arguments.first().cloned().ok_or_else(|| plan_datafusion_err!("{} needs an argument", NamedCast.name()))
}

impl ScalarUDFImpl for NamedCast {
    fn name(&self) -> &str {
        "named_cast"
    }

    fn schema_name(&self, arguments: &[logical::Expr]) -> Result<String> {
        Ok(arguments.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "))
    }

    fn signature(&self) -> &Signature {
        static ANY: Signature = Signature {
            type_signature: TypeSignature::VariadicAny,
            volatility: Volatility::Immutable,
            parameter_names: None,
        };
        &ANY
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        first(arguments)
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        first(call.arg_fields)
    }

    fn simplify(&self, arguments: Vec<logical::Expr>, _: &SimplifyContext) -> Result<ExprSimplifyResult> {
        first(&arguments).map(ExprSimplifyResult::Simplified)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        first(&call.args)
    }
}
