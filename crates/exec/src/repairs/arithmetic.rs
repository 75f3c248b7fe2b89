//! Integer arithmetic that fails on overflow, where DataFusion's operators wrap around.
//!
//! The operators become functions before the optimiser runs, so constant folding checks too.

use std::sync::Arc;

use arrow::compute::kernels::numeric;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, ScalarValue, internal_err};
use datafusion::error::Result;
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature,
};
use datafusion::physical_expr_common::datum::apply;

use super::opaque::{ANY_MANY, only};

/// `expr` with its own operator checked, if that is one on integers. Its operands are already coerced.
pub(super) fn checked(expr: Expr, schema: &DFSchema) -> Transformed<Expr> {
    let integer = |operand: &Expr| operand.get_type(schema).ok().filter(DataType::is_integer);
    let (function, operands) = match expr {
        Expr::Negative(operand) if integer(&operand).is_some() => (Checked::Negate, vec![*operand]),
        Expr::BinaryExpr(BinaryExpr { left, op, right })
            if matches!(op, Operator::Plus | Operator::Minus | Operator::Multiply)
                && integer(&right).is_some_and(|right| integer(&left) == Some(right)) =>
        {
            let function = match op {
                Operator::Plus => Checked::Add,
                Operator::Minus => Checked::Subtract,
                _ => Checked::Multiply,
            };
            (function, vec![*left, *right])
        }
        other => return Transformed::no(other),
    };
    Transformed::yes(ScalarUDF::from(function).call(operands))
}

pub(super) fn functions() -> [ScalarUDF; 4] {
    [Checked::Add, Checked::Subtract, Checked::Multiply, Checked::Negate].map(ScalarUDF::from)
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Checked {
    Add,
    Subtract,
    Multiply,
    Negate,
}

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        match self {
            Self::Add => "add",
            Self::Subtract => "subtract",
            Self::Multiply => "multiply",
            Self::Negate => "negate",
        }
    }

    fn signature(&self) -> &Signature {
        &ANY_MANY
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        only(arguments).cloned()
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let nullable = call.arg_fields.iter().any(|field| field.is_nullable());
        Ok(Arc::new(Field::new(self.name(), only(call.arg_fields)?.data_type().clone(), nullable)))
    }

    /// Lets a filter on the result turn an outer join into an inner one, as it does with the operators.
    fn is_strict(&self) -> bool {
        true
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        match (self, call.args.as_slice()) {
            (Self::Add, [left, right]) => apply(left, right, numeric::add),
            (Self::Subtract, [left, right]) => apply(left, right, numeric::sub),
            (Self::Multiply, [left, right]) => apply(left, right, numeric::mul),
            (Self::Negate, [ColumnarValue::Array(values)]) => Ok(numeric::neg(values)?.into()),
            (Self::Negate, [ColumnarValue::Scalar(value)]) => {
                Ok(ScalarValue::try_from_array(&numeric::neg(&value.to_array()?)?, 0)?.into())
            }
            _ => internal_err!("{} has the wrong number of arguments", self.name()),
        }
    }
}
