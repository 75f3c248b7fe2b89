//! `UUID`, whose values are text in one spelling: casts to it, and other text that is compared with such a column.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion::common::exec_err;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, TypeSignature, Volatility,
};
use datafusion::sql::sqlparser::ast::{self, CastKind, Expr, Ident, Value};
use uuid::Uuid;

use super::Binder;
use super::literals::quoted_text;
use super::scope::{call, placeholder};

impl Binder<'_> {
    /// Respells the texts among compared `operands` that are UUIDs, if one operand is a column of them.
    pub(super) fn unify_uuids(&self, operands: &mut [(&mut Expr, DataType)]) {
        let texts = operands.iter_mut().filter(|(_, of)| of.is_string()).map(|(text, _)| &mut **text);
        let (uuids, others): (Vec<_>, Vec<_>) = texts.partition(|text| self.is_uuid_column(text));
        if uuids.is_empty() {
            return;
        }
        for other in others {
            *other = match quoted_text(other).map(Uuid::try_parse) {
                Some(Ok(uuid)) => Expr::value(Value::SingleQuotedString(uuid.to_string())),
                Some(Err(_)) => continue,
                None => call(Ident::new(ToUuid::Respell.name()), vec![other.clone()]),
            };
        }
    }

    fn is_uuid_column(&self, bound: &Expr) -> bool {
        let (table, column) = match bound {
            Expr::Nested(inner) => return self.is_uuid_column(inner),
            Expr::CompoundIdentifier(parts) if let [table, column] = parts.as_slice() => (table, column),
            _ => return false,
        };
        let visible = self.scopes.iter().rev().flat_map(|scope| &scope.relations);
        let found = visible.filter(|index| self.relations[**index].name == table.value).find_map(|index| {
            let plan = self.placeholders.get_cte(&placeholder(*index))?;
            Some((plan, plan.schema().index_of_column_by_name(None, &column.value)?))
        });
        found.is_some_and(|(plan, column)| nilas_exec::is_uuid(plan, column))
    }
}

/// A cast to `UUID`, which gives the text that a UUID column reads as: lower case, with hyphens.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum ToUuid {
    Cast,
    TryCast,
    /// Leaves text that is no UUID as it is.
    Respell,
}

impl ToUuid {
    pub(crate) const ALL: [Self; 3] = [Self::Cast, Self::TryCast, Self::Respell];

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|function| function.name() == name)
    }

    /// Replaces `expr` by a call if it is a cast to `UUID`, or such a literal.
    pub(super) fn bind(expr: &mut Expr) {
        let (function, operand) = match expr {
            Expr::Cast { kind, expr, data_type: ast::DataType::Uuid, format: None, .. } => {
                let tries = matches!(kind, CastKind::TryCast | CastKind::SafeCast);
                (if tries { Self::TryCast } else { Self::Cast }, Expr::clone(expr))
            }
            Expr::TypedString(ast::TypedString { data_type: ast::DataType::Uuid, value, .. }) => {
                (Self::Cast, Expr::Value(value.clone()))
            }
            _ => return,
        };
        *expr = call(Ident::new(function.name()), vec![operand]);
    }
}

impl ScalarUDFImpl for ToUuid {
    fn name(&self) -> &str {
        match self {
            Self::Cast => "cast_to_uuid",
            Self::TryCast => "try_cast_to_uuid",
            Self::Respell => "respell_uuid",
        }
    }

    fn signature(&self) -> &Signature {
        static TEXT: Signature = Signature {
            type_signature: TypeSignature::String(1),
            volatility: Volatility::Immutable,
            parameter_names: None,
        };
        &TEXT
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8View)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let canonical = |text: &str| match Uuid::try_parse(text) {
            Ok(uuid) => Ok(Some(uuid.to_string())),
            Err(_) if *self == Self::TryCast => Ok(None),
            Err(_) if *self == Self::Respell => Ok(Some(text.to_owned())),
            Err(_) => exec_err!("'{text:.100}' is not a UUID"),
        };
        let [texts] = datafusion::common::utils::take_function_args(self.name(), call.args)?;
        let texts = cast(&texts.into_array(call.number_rows)?, &DataType::Utf8View)?;
        let uuids = texts.as_string_view().iter().map(|text| text.map_or(Ok(None), canonical));
        Ok((Arc::new(uuids.collect::<Result<StringViewArray>>()?) as ArrayRef).into())
    }
}
