//! Gives a literal such as `0.07` the type of the value that it meets.
//!
//! Such a literal is a double, so that doubles keep their range and NaNs, and division keeps its digits. Next to a
//! decimal or compared with an integer that would lose exactness, and next to a float it would never be equal. There
//! it is read again from its text, as a decimal or a float. So is a number in quotes, which DataFusion would round to a
//! decimal's scale.

use std::ops::ControlFlow;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, CastKind, ExactNumberInfo, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments,
    UnaryOperator, Value, ValueWithSpan, visit_expressions_mut,
};

use super::expr::Aliases;
use super::types::{cast_to, unify_layouts};
use super::{Binder, times};
use crate::error::{Error, Result};

/// Functions that bring all their arguments to one type.
pub(super) const UNIFYING: [&str; 6] = ["coalesce", "greatest", "ifnull", "least", "nullif", "nvl"];

/// The digits of the greatest unsigned integer.
const UNSIGNED_DIGITS: u64 = 20;
/// The digits after the point that a decimal has room for beside any integer.
const FRACTION_DIGITS: usize = DECIMAL128_MAX_PRECISION as usize - UNSIGNED_DIGITS as usize;

impl Binder<'_> {
    /// Retypes the literals among the operands of `expr`, which are already bound.
    pub(super) fn type_literals(&mut self, expr: &mut Expr, aliases: Aliases) -> Result<()> {
        use BinaryOperator::{And, Eq, Gt, GtEq, Lt, LtEq, Minus, Modulo, Multiply, NotEq, Or, Plus};
        match expr {
            Expr::BinaryOp { left, op: Eq | NotEq | Lt | LtEq | Gt | GtEq, right }
            | Expr::IsDistinctFrom(left, right)
            | Expr::IsNotDistinctFrom(left, right) => self.unify(vec![left, right], true, aliases),
            Expr::BinaryOp { left, op: Minus, right } => {
                // Ranks are unsigned, but their difference may be negative.
                let mut is_unsigned =
                    |it: &Expr| !is_constant(it) && self.type_of(it, aliases) == Some(DataType::UInt64);
                if is_unsigned(right) && is_unsigned(left) {
                    cast_to(left, ast::DataType::Decimal(ExactNumberInfo::PrecisionAndScale(UNSIGNED_DIGITS, 0)));
                }
                self.unify(vec![left, right], false, aliases)
            }
            Expr::BinaryOp { left, op: Plus | Multiply | Modulo, right } => {
                self.unify_numbers(vec![left, right], false, aliases);
                Ok(())
            }
            // Each bound may need another unit of time.
            Expr::Between { expr: value, negated, low, high }
                if (times::is_far(low) || times::is_far(high))
                    && !self.planned(value, aliases).is_some_and(|value| value.is_volatile()) =>
            {
                let (operators, op) = if *negated { ([Lt, Gt], Or) } else { ([GtEq, LtEq], And) };
                let mut test = |op, bound: &Expr| {
                    let mut test = Expr::BinaryOp { left: value.clone(), op, right: Box::new(bound.clone()) };
                    self.type_literals(&mut test, aliases).map(|()| Box::new(test))
                };
                let [from, to] = operators;
                *expr = Expr::BinaryOp { left: test(from, low)?, op, right: test(to, high)? };
                Ok(())
            }
            Expr::Between { expr, low, high, .. } => self.unify(vec![expr, low, high], true, aliases),
            Expr::InList { expr, list, .. } => {
                self.unify(list.iter_mut().chain([&mut **expr]).collect(), true, aliases)
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                if let Some(operand) = operand {
                    let values = conditions.iter_mut().map(|when| &mut when.condition);
                    self.unify(values.chain([&mut **operand]).collect(), true, aliases)?;
                }
                let results = conditions.iter_mut().map(|when| &mut when.result);
                self.unify(results.chain(else_result.as_deref_mut()).collect(), false, aliases)
            }
            // Rounding away from zero may need another digit, which DataFusion's result lacks.
            Expr::Ceil { expr: value, .. } | Expr::Floor { expr: value, .. } => {
                if let Some(DataType::Decimal128(precision, scale @ 1..)) = self.type_of(value, aliases)
                    && precision < DECIMAL128_MAX_PRECISION
                {
                    let wider = ExactNumberInfo::PrecisionAndScale((precision + 1).into(), scale.into());
                    cast_to(value, ast::DataType::Decimal(wider));
                }
                Ok(())
            }
            Expr::Function(call) if UNIFYING.contains(&call.name.to_string().to_lowercase().as_str()) => {
                self.unify(arguments(call), false, aliases)
            }
            Expr::Cast { expr, data_type: ast::DataType::Decimal(_) | ast::DataType::Numeric(_), .. }
                if is_constant(expr) =>
            {
                retype(expr, exact_type);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn unify(&mut self, mut operands: Vec<&mut Expr>, compared: bool, aliases: Aliases) -> Result<()> {
        if operands.iter().filter(|operand| !is_constant(operand)).count() > 1 {
            let typed = operands.iter_mut().filter(|operand| !is_constant(operand)).filter_map(|operand| {
                let of = if quoted_text(operand).is_some() { DataType::Utf8 } else { self.type_of(operand, aliases)? };
                Some((&mut **operand, of))
            });
            let mut typed: Vec<_> = typed.collect();
            times::unify(&mut typed, compared);
            unify_layouts(&mut typed, compared);
            if compared {
                self.unify_uuids(&mut typed);
            }
            if typed.iter().any(|(_, of)| of.is_decimal()) {
                typed.iter_mut().filter(|(_, of)| of.is_string()).try_for_each(|(text, _)| as_number(text))?;
            }
        }
        self.unify_numbers(operands, compared, aliases);
        Ok(())
    }

    fn unify_numbers(&mut self, operands: Vec<&mut Expr>, compared: bool, aliases: Aliases) {
        let (constants, others): (Vec<_>, Vec<_>) = operands.into_iter().partition(|operand| is_constant(operand));
        if constants.iter().all(|constant| doubles(constant).is_empty()) {
            return;
        }
        let Some(types) = others.iter().map(|other| self.type_of(other, aliases)).collect::<Option<Vec<_>>>() else {
            return;
        };
        if types.iter().any(DataType::is_decimal) && !types.iter().any(DataType::is_floating) {
            constants.into_iter().for_each(|constant| retype(constant, exact_type));
        } else if compared && !types.is_empty() && types.iter().all(|other| *other == DataType::Float32) {
            constants.into_iter().for_each(|constant| retype(constant, float_type));
        } else if compared && types.iter().all(DataType::is_integer) {
            let texts: Vec<_> = constants.iter().map(|constant| doubles(constant)).collect();
            let meets_an_integer = !types.is_empty() || texts.iter().any(Vec::is_empty);
            if meets_an_integer && texts.iter().flatten().all(|text| exact_type(&shortened(text)).is_some()) {
                constants.into_iter().for_each(read_beside_integers);
            }
        }
    }
}

/// Makes the literals of a value that will be stored as `to` keep all their digits.
pub(super) fn read_exactly(value: &mut Expr, to: &DataType) {
    match value {
        _ if is_constant(value) && (to.is_decimal() || to.is_integer() || to.is_string()) => retype(value, exact_type),
        Expr::Case { conditions, else_result, .. } if to.is_decimal() => {
            let results = conditions.iter_mut().map(|when| &mut when.result).chain(else_result.as_deref_mut());
            results.for_each(|result| read_exactly(result, to));
        }
        _ => {}
    }
}

/// The arguments of a call that are plain values.
pub(super) fn arguments(call: &mut Function) -> Vec<&mut Expr> {
    let FunctionArguments::List(list) = &mut call.args else { return Vec::new() };
    let values = list.args.iter_mut().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
        _ => None,
    });
    values.collect()
}

/// The content of a string literal.
pub(super) fn quoted_text(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Value(ValueWithSpan { value: Value::SingleQuotedString(text), .. }) => Some(text),
        Expr::Nested(inner) => quoted_text(inner),
        _ => None,
    }
}

/// Reads a text that meets a decimal with all its digits, as it would be read without quotes.
fn as_number(operand: &mut Expr) -> Result<()> {
    let refusal = || Error::unsupported("a decimal beside text that is not a literal (cast one of the two)");
    let text = quoted_text(operand).ok_or_else(refusal)?.trim();
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let digits = if digits.contains('.') { digits.trim_end_matches('0') } else { digits };
    let number = exact_type(digits).unwrap_or(ast::DataType::DoublePrecision);
    *operand = Expr::value(Value::SingleQuotedString(text.to_owned()));
    cast_to(operand, number);
    Ok(())
}

/// Whether `expr` is number literals, added, subtracted and multiplied.
fn is_constant(expr: &Expr) -> bool {
    match expr {
        Expr::Value(ValueWithSpan { value, .. }) => matches!(value, Value::Number(..) | Value::Null),
        Expr::Nested(inner) | Expr::UnaryOp { op: UnaryOperator::Minus | UnaryOperator::Plus, expr: inner } => {
            is_constant(inner)
        }
        Expr::BinaryOp { left, op: BinaryOperator::Plus | BinaryOperator::Minus | BinaryOperator::Multiply, right } => {
            is_constant(right) && is_constant(left)
        }
        _ => false,
    }
}

/// The text of a literal that DataFusion would read as a double.
fn double_text(expr: &Expr) -> Option<String> {
    let Expr::Value(ValueWithSpan { value: Value::Number(text, _), .. }) = expr else { return None };
    Some(text.replace('_', "")).filter(|text| text.parse::<u64>().is_err())
}

/// The texts of the doubles in a constant.
fn doubles(constant: &Expr) -> Vec<String> {
    match constant {
        Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. } => doubles(inner),
        Expr::BinaryOp { left, right, .. } => [doubles(left), doubles(right)].concat(),
        literal => double_text(literal).into_iter().collect(),
    }
}

/// A number with at most [`FRACTION_DIGITS`] after its point, which compares with every integer as `text` does.
fn shortened(text: &str) -> String {
    match text.split_once('.') {
        Some((whole, fraction)) if fraction.len() > FRACTION_DIGITS && !fraction.contains(['e', 'E']) => {
            let (kept, dropped) = fraction.split_at(FRACTION_DIGITS - 1);
            format!("{whole}.{kept}{}", u8::from(dropped.bytes().any(|digit| digit != b'0')))
        }
        _ => text.to_owned(),
    }
}

/// Reads the doubles in a constant as decimals whose type can hold any integer too.
fn read_beside_integers(constant: &mut Expr) {
    let _ = visit_expressions_mut(constant, |part| {
        if let Some(text) = double_text(part) {
            *part = Expr::value(Value::Number(shortened(&text), false));
        }
        ControlFlow::<()>::Continue(())
    });
    retype(constant, exact_type);
}

/// Reads each double in a constant from its text, as the type that `choose` gives for that text.
fn retype(constant: &mut Expr, choose: fn(&str) -> Option<ast::DataType>) {
    match constant {
        Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. } => retype(inner, choose),
        Expr::BinaryOp { left, right, .. } => {
            retype(left, choose);
            retype(right, choose);
        }
        literal => {
            if let Some(text) = double_text(literal)
                && let Some(data_type) = choose(&text)
            {
                let expr = Box::new(Expr::value(Value::SingleQuotedString(text)));
                *literal = Expr::Cast { kind: CastKind::Cast, expr, data_type, array: false, format: None };
            }
        }
    }
}

/// The decimal type that holds a literal exactly. One with an exponent, or too many digits, stays a double.
fn exact_type(text: &str) -> Option<ast::DataType> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let precision = (whole.trim_start_matches('0').len() + fraction.len()).max(1);
    let fits = !text.contains(['e', 'E']) && precision <= usize::from(DECIMAL128_MAX_PRECISION);
    fits.then_some(ast::DataType::Decimal(ExactNumberInfo::PrecisionAndScale(precision as u64, fraction.len() as i64)))
}

/// A float, unless the literal would overflow or vanish in one.
fn float_type(text: &str) -> Option<ast::DataType> {
    text.parse::<f32>().ok().filter(|value| value.is_normal()).map(|_| ast::DataType::Real)
}
