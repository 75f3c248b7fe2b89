//! Functions that return their argument, and so hide its form from the simplifier's rules for what lies above it.

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::internal_datafusion_err;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature,
    Volatility,
};

/// The signature of a function that takes one value of any type.
pub(super) static ANY_ONE: Signature =
    Signature { type_signature: TypeSignature::Any(1), volatility: Volatility::Immutable, parameter_names: None };

/// The same for any number of values.
pub(super) static ANY_MANY: Signature =
    Signature { type_signature: TypeSignature::VariadicAny, volatility: Volatility::Immutable, parameter_names: None };

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Opaque {
    /// Stays in the plan, around a cast.
    AfterCast,
    /// Stays in the plan, and says that its value may be NULL.
    Nullable,
    /// Lasts for one run of the simplifier.
    Guard,
}

impl Opaque {
    pub(super) fn around(self, expr: Expr) -> Expr {
        ScalarUDF::from(self).call(vec![expr])
    }
}

impl ScalarUDFImpl for Opaque {
    fn name(&self) -> &str {
        match self {
            Self::AfterCast => "after_cast",
            Self::Nullable => "nullable",
            Self::Guard => "guard",
        }
    }

    fn schema_name(&self, arguments: &[Expr]) -> Result<String> {
        Ok(match self {
            // The key of a join must not have the name of the column that it casts.
            Self::AfterCast | Self::Nullable => format!("{}({})", self.name(), only(arguments)?),
            Self::Guard => only(arguments)?.schema_name().to_string(),
        })
    }

    fn signature(&self) -> &Signature {
        &ANY_ONE
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        only(arguments).cloned()
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let field = only(call.arg_fields)?;
        Ok(if *self == Self::Nullable { Field::clone(field).with_nullable(true).into() } else { field.clone() })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        only(&call.args).cloned()
    }
}

pub(super) fn only<T>(arguments: &[T]) -> Result<&T> {
    arguments.first().ok_or_else(|| internal_datafusion_err!("a function lacks its argument"))
}
