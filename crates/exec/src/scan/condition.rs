//! Finds the structured form of an expression, by which metadata can judge it.
//!
//! Negation is pushed down to the comparisons, where three-valued logic makes it exact. Whatever is
//! not recognised becomes `Unknown`, which proves nothing either way.

use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::*;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use nilas_scan::{Adapter, Condition, Test, Value};

type Expression = Arc<dyn PhysicalExpr>;

/// The condition that holds for exactly the rows where `expression` is true.
pub(crate) fn of(expression: &Expression, schema: &Schema) -> Condition {
    Finder(schema).condition(expression, true)
}

struct Finder<'a>(&'a Schema);

impl Finder<'_> {
    /// The rows where `expression` is `wanted`, and so not NULL.
    fn condition(&self, expression: &Expression, wanted: bool) -> Condition {
        self.recognise(expression, wanted).unwrap_or(Condition::Unknown)
    }

    fn recognise(&self, expression: &Expression, wanted: bool) -> Option<Condition> {
        let null_test = |of: &Expression, is_null: bool| {
            Some(Condition::Test(self.column(of)?, if is_null { Test::IsNull } else { Test::NotNull }))
        };
        if let Some(binary) = expression.downcast_ref::<BinaryExpr>() {
            self.binary(binary, wanted)
        } else if let Some(not) = expression.downcast_ref::<NotExpr>() {
            self.recognise(not.arg(), !wanted)
        } else if let Some(is_null) = expression.downcast_ref::<IsNullExpr>() {
            null_test(is_null.arg(), wanted)
        } else if let Some(not_null) = expression.downcast_ref::<IsNotNullExpr>() {
            null_test(not_null.arg(), !wanted)
        } else if let Some(list) = expression.downcast_ref::<InListExpr>() {
            let values = list.list().iter().map(|item| self.literal(item, list.expr())).collect::<Option<_>>()?;
            let values = Value::ascending(values);
            Some(Condition::Test(
                self.column(list.expr())?,
                if wanted == list.negated() { Test::NotIn(values) } else { Test::In(values) },
            ))
        } else if let Some(like) = expression.downcast_ref::<LikeExpr>() {
            let Value::Bytes(mut prefix) = self.literal(like.pattern(), like.expr())? else { return None };
            prefix.truncate(prefix.iter().position(|byte| b"%_\\".contains(byte)).unwrap_or(prefix.len()));
            let range = Condition::Test(self.column(like.expr())?, starting_with(prefix));
            (wanted != like.negated() && !like.case_insensitive())
                .then(|| Condition::And(vec![range, Condition::Unknown]))
        } else if let Some(call) = expression.downcast_ref::<ScalarFunctionExpr>() {
            let ("starts_with", [text, prefix], true) = (call.name(), call.args(), wanted) else { return None };
            let Value::Bytes(prefix) = self.literal(prefix, text)? else { return None };
            Some(Condition::Test(self.column(text)?, starting_with(prefix)))
        } else if let Some(case) = expression.downcast_ref::<CaseExpr>() {
            // Whichever branch a row takes, that branch must hold for it.
            let branches = case.when_then_expr().iter().map(|(_, then)| then).chain(case.else_expr());
            let any = Condition::Or(branches.map(|branch| self.condition(branch, wanted)).collect());
            Some(Condition::And(vec![any, Condition::Unknown]))
        } else if let Some(literal) = expression.downcast_ref::<Literal>() {
            Some(if *literal.value() == wanted.into() { Condition::And(Vec::new()) } else { Condition::Or(Vec::new()) })
        } else {
            Some(Condition::Test(self.column(expression)?, Test::In(vec![Value::Int(wanted.into())])))
        }
    }

    fn binary(&self, binary: &BinaryExpr, wanted: bool) -> Option<Condition> {
        let (left, operator, right) = (binary.left(), *binary.op(), binary.right());
        if let Operator::And | Operator::Or = operator {
            let parts = vec![self.condition(left, wanted), self.condition(right, wanted)];
            return Some(if (operator == Operator::And) == wanted {
                Condition::all(parts)
            } else {
                Condition::Or(parts)
            });
        }
        let (column, operator, value) = match self.literal(right, left) {
            Some(value) => (self.column(left)?, operator, value),
            None => (self.column(right)?, operator.swap()?, self.literal(left, right)?),
        };
        let test = |test| Condition::Test(column, test);
        Some(match if wanted { operator } else { operator.negate()? } {
            Operator::Eq | Operator::IsNotDistinctFrom => test(Test::In(vec![value])),
            Operator::NotEq => test(Test::NotIn(vec![value])),
            Operator::IsDistinctFrom => Condition::Or(vec![test(Test::IsNull), test(Test::NotIn(vec![value]))]),
            Operator::Lt => test(Test::Range(Unbounded, Excluded(value))),
            Operator::LtEq => test(Test::Range(Unbounded, Included(value))),
            Operator::Gt => test(Test::Range(Excluded(value), Unbounded)),
            Operator::GtEq => test(Test::Range(Included(value), Unbounded)),
            _ => return None,
        })
    }

    /// The column that `expression` is, under any casts that keep its values.
    fn column(&self, expression: &Expression) -> Option<usize> {
        let Some(cast) = expression.downcast_ref::<CastExpr>() else {
            return expression.downcast_ref::<Column>().map(Column::index);
        };
        let from = cast.expr().data_type(self.0).ok()?;
        let keeps_values =
            is_text(&from) && is_text(cast.cast_type()) || Adapter::lossless(&from, cast.cast_type())?.keeps_values();
        self.column(cast.expr()).filter(|_| keeps_values)
    }

    /// The value of a literal that is neither NULL nor NaN, and has the type of `other`.
    fn literal(&self, expression: &Expression, other: &Expression) -> Option<Value> {
        let literal = expression.downcast_ref::<Literal>()?.value();
        let (own_type, other_type) = (literal.data_type(), other.data_type(self.0).ok()?);
        Value::of(&literal.to_array().ok()?, 0)
            .filter(|_| own_type == other_type || is_text(&own_type) && is_text(&other_type))
    }
}

fn is_text(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
}

/// The strings that start with `prefix`. UTF-8 has no byte 255, so its last byte has a next one.
fn starting_with(prefix: Vec<u8>) -> Test {
    let after: Bound<Value> = match prefix.split_last() {
        Some((&last, rest)) if last != u8::MAX => Excluded(Value::Bytes([rest, &[last + 1]].concat())),
        _ => Unbounded,
    };
    Test::Range(Included(Value::Bytes(prefix)), after)
}
