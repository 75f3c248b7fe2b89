//! The function that stands around each value that a statement stores in a column.

use arrow::datatypes::{DataType, Field};
use datafusion::common::{ScalarValue, exec_datafusion_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature, Volatility,
};

use super::convert::{UTC, convert, is_assignable};

static SIGNATURE: Signature =
    Signature { type_signature: TypeSignature::Any(1), volatility: Volatility::Immutable, parameter_names: None };

/// `value` with the type of `column`, or an error if that would lose any of it.
pub fn assigned(value: Expr, column: &Field) -> Expr {
    // The optimiser would take far longer over each cell of a long VALUES. Only times depend on the session.
    if let Some(literal) =
        value.as_literal().filter(|_| !column.data_type().is_temporal() && !column.data_type().is_nested())
        && !literal.data_type().is_temporal()
        && let Ok(Ok(converted)) = literal.to_array().map(|literal| convert(&literal, column.data_type(), UTC))
        && let Ok(converted) = ScalarValue::try_from_array(&converted, 0)
    {
        return Expr::Literal(converted, None);
    }
    ScalarUDF::from(Assign { column: column.name().clone(), to: column.data_type().clone() }).call(vec![value])
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Assign {
    column: String,
    to: DataType,
}

impl ScalarUDFImpl for Assign {
    fn name(&self) -> &str {
        "assign"
    }

    fn signature(&self) -> &Signature {
        &SIGNATURE
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        let Self { column, to } = self;
        match arguments.iter().find(|from| !is_assignable(from, to)) {
            Some(from) => {
                plan_err!("the column '{column}' of type {to} cannot take a value of type {from} without a CAST")
            }
            None => Ok(to.clone()),
        }
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [value] = datafusion::common::utils::take_function_args(self.name(), call.args)?;
        let zone = call.config_options.execution.time_zone.as_deref().unwrap_or(UTC);
        let converted = convert(&value.to_array(1)?, &self.to, zone)
            .map_err(|why| exec_datafusion_err!("in the column '{}': {why}", self.column))?;
        Ok(match value {
            ColumnarValue::Scalar(_) => ScalarValue::try_from_array(&converted, 0)?.into(),
            ColumnarValue::Array(_) => converted.into(),
        })
    }
}
