//! Binds `$1` and `?` to values, or works out which types they ask for.
//!
//! A value enters the syntax tree as a node, never as SQL text. A string becomes a literal, so that it meets dates
//! and decimals as one does. Any other value becomes the call of a constant function, which keeps its exact type.

use std::ops::ControlFlow;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{DataType, Field, IntervalUnit, Schema, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, TypeSignature, Volatility,
};
use datafusion::sql::sqlparser::ast::{Expr, Value, Visit, visit_expressions};

use super::expr::Aliases;
use super::literals::{UNIFYING, arguments};
use super::scope::call;
use super::{Binder, names};
use crate::error::{Error, Result, Translate};

/// The types that are tried, in this order, for a parameter that stands beside no other value.
const GUESSES: [DataType; 7] = [
    DataType::Utf8,
    DataType::Float64,
    DataType::Int64,
    DataType::Timestamp(TimeUnit::Microsecond, None),
    DataType::Date32,
    DataType::Interval(IntervalUnit::MonthDayNano),
    DataType::Boolean,
];

/// The values of a statement's parameters.
#[derive(Clone, Debug, Default)]
pub(crate) struct Parameters {
    values: Vec<ScalarValue>,
    /// Whether the values are NULLs that stand for types yet to be found.
    pub(super) describing: bool,
}

impl Parameters {
    pub(crate) fn given(arrays: &[ArrayRef], wanted: usize) -> Result<Self> {
        if arrays.len() != wanted {
            let (given, plural) = (arrays.len(), if wanted == 1 { "" } else { "s" });
            return Err(Error::invalid(format_args!("the statement has {wanted} parameter{plural}, but got {given}")));
        }
        let value = |(index, array): (usize, &ArrayRef)| match array.len() {
            1 => ScalarValue::try_from_array(array, 0).translate().map(plain),
            rows => Err(Error::invalid(format_args!("parameter {} holds {rows} values, not one", index + 1))),
        };
        Ok(Self { values: arrays.iter().enumerate().map(value).collect::<Result<_>>()?, describing: false })
    }

    pub(crate) fn unknown(count: usize) -> Self {
        Self { values: vec![ScalarValue::Null; count], describing: true }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// A field for each parameter. One whose type nothing settles has the type `Null`.
    pub(crate) fn schema(&self) -> Schema {
        let field = |(index, value): (usize, &ScalarValue)| Field::new(name(index), value.data_type(), true);
        Schema::new(self.values.iter().enumerate().map(field).collect::<Vec<_>>())
    }

    /// The function that a parameter's call means.
    pub(super) fn function(&self, name: &str) -> Option<Constant> {
        Some(Constant { name: name.to_owned(), value: self.values.get(index(name)?)?.clone() })
    }

    /// The expression for a placeholder such as `$1`.
    pub(super) fn bind(&self, placeholder: &str) -> Result<Expr> {
        let value = index(placeholder).and_then(|index| self.values.get(index));
        let value =
            value.ok_or_else(|| Error::unsupported(format_args!("the parameter {placeholder} (write $1 or ?)")))?;
        Ok(match value.try_as_str().flatten() {
            Some(text) => Expr::value(Value::SingleQuotedString(text.to_owned())),
            None if *value == ScalarValue::Null && !self.describing => Expr::value(Value::Null),
            None => call(names::quoted(placeholder), Vec::new()),
        })
    }

    /// Which parameter a bound expression is, if its type is still to be found.
    fn untyped(&self, expr: &Expr) -> Option<usize> {
        match expr {
            Expr::Nested(inner) => self.untyped(inner),
            Expr::Function(call) => {
                let index = index(&call.name.0.first()?.as_ident()?.value)?;
                (self.describing && *self.values.get(index)? == ScalarValue::Null).then_some(index)
            }
            _ => None,
        }
    }

    fn set_type(&mut self, index: usize, data_type: &DataType) {
        self.values[index] = ScalarValue::try_new_null(data_type).map_or(ScalarValue::Null, plain);
    }

    /// Gives a type to the bound `expr`, if it is a parameter that has none.
    pub(super) fn suggest(&mut self, expr: &Expr, data_type: &DataType) {
        self.untyped(expr).into_iter().for_each(|index| self.set_type(index, data_type));
    }

    /// Gives the type of a row count to the untyped parameters in a bound `LIMIT`.
    pub(super) fn type_counts(&mut self, limit: &impl Visit) {
        let _ = visit_expressions(limit, |expr| {
            self.suggest(expr, &DataType::Int64);
            ControlFlow::<()>::Continue(())
        });
    }
}

fn name(index: usize) -> String {
    format!("${}", index + 1)
}

fn index(name: &str) -> Option<usize> {
    name.strip_prefix('$')?.parse::<usize>().ok()?.checked_sub(1)
}

/// The value without its encoding.
fn plain(value: ScalarValue) -> ScalarValue {
    match value {
        ScalarValue::Dictionary(_, value) | ScalarValue::Union(Some((_, value)), ..) => plain(*value),
        ScalarValue::Utf8View(text) | ScalarValue::LargeUtf8(text) => ScalarValue::Utf8(text),
        ScalarValue::BinaryView(bytes) | ScalarValue::LargeBinary(bytes) => ScalarValue::Binary(bytes),
        other => other,
    }
}

/// The operands of `expr`, in groups that tend to share a type, each with that type if the syntax settles it.
fn groups(expr: &mut Expr) -> Vec<(Vec<&Expr>, Option<DataType>)> {
    let together: Vec<&Expr> = match expr {
        Expr::BinaryOp { left, right, .. }
        | Expr::IsDistinctFrom(left, right)
        | Expr::IsNotDistinctFrom(left, right)
        | Expr::Like { expr: left, pattern: right, .. }
        | Expr::ILike { expr: left, pattern: right, .. }
        | Expr::SimilarTo { expr: left, pattern: right, .. } => vec![left, right],
        Expr::Between { expr, low, high, .. } => vec![expr, low, high],
        Expr::InList { expr, list, .. } => std::iter::once(&**expr).chain(&*list).collect(),
        Expr::Cast { expr, .. } | Expr::UnaryOp { expr, .. } => vec![expr],
        Expr::Case { operand, conditions, else_result, .. } => {
            let tested = operand.as_deref().into_iter().chain(conditions.iter().map(|when| &when.condition));
            let results = conditions.iter().map(|when| &when.result).chain(else_result.as_deref());
            return vec![(tested.collect(), operand.is_none().then_some(DataType::Boolean)), (results.collect(), None)];
        }
        Expr::Substring { expr, substring_from, substring_for, .. } => {
            let places = [substring_from.as_deref(), substring_for.as_deref()].into_iter().flatten();
            return vec![(vec![expr], Some(DataType::Utf8)), (places.collect(), Some(DataType::Int64))];
        }
        Expr::Function(call) => {
            let unifies = UNIFYING.contains(&call.name.to_string().as_str());
            let each = arguments(call).into_iter().map(|argument| &*argument);
            if !unifies {
                return each.map(|argument| (vec![argument], None)).collect();
            }
            each.collect()
        }
        _ => Vec::new(),
    };
    vec![(together, None)]
}

impl Binder<'_> {
    /// Finds the types of the parameters among the operands of `expr`, which are already bound.
    pub(super) fn type_parameters(&mut self, expr: &Expr, aliases: Aliases) {
        if !self.context.parameters.describing {
            return;
        }
        for (operands, hint) in groups(&mut expr.clone()) {
            let open: Vec<usize> = operands.iter().filter_map(|it| self.context.parameters.untyped(it)).collect();
            if open.is_empty() {
                continue;
            }
            let sources = if matches!(expr, Expr::Cast { .. }) { vec![expr] } else { operands };
            let beside =
                sources.into_iter().filter_map(|source| self.type_of(source, aliases)).find(|of| !of.is_null());
            self.try_types(&open, hint.iter().chain(&beside).chain(&GUESSES), expr, aliases);
        }
    }

    /// Gives the `open` parameters the first of `types` with which `expr` can be planned, if any.
    fn try_types<'t>(
        &mut self,
        open: &[usize],
        types: impl Iterator<Item = &'t DataType>,
        expr: &Expr,
        aliases: Aliases,
    ) {
        for data_type in types.chain([&DataType::Null]) {
            open.iter().for_each(|index| self.context.parameters.set_type(*index, data_type));
            if self.type_of(expr, aliases).is_some() {
                return;
            }
        }
    }
}

/// A function without arguments that gives a parameter's value. The optimiser folds it into a literal.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Constant {
    name: String,
    value: ScalarValue,
}

impl ScalarUDFImpl for Constant {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        static NONE: Signature = Signature {
            type_signature: TypeSignature::Nullary,
            volatility: Volatility::Immutable,
            parameter_names: None,
        };
        &NONE
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(self.value.data_type())
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> datafusion::error::Result<ColumnarValue> {
        Ok(self.value.clone().into())
    }
}
