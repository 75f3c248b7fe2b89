//! `coalesce` for binaries of any layout and for dates in quotes, and `nvl` and `ifnull` as its equals.
//!
//! DataFusion's `nvl` knows only some types, so it makes a double of a decimal and text of a date.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::utils::take_function_args;
use datafusion::error::Result;
use datafusion::functions::core::coalesce;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Documentation, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};

/// Replaces `function` if it is one of them. It keeps its names.
pub(super) fn generalize(function: &mut Arc<ScalarUDF>) {
    if matches!(function.name(), "coalesce" | "nvl") {
        *function = Arc::new(Coalesce { named: function.clone(), stock: coalesce() }.into());
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Coalesce {
    named: Arc<ScalarUDF>,
    stock: Arc<ScalarUDF>,
}

impl ScalarUDFImpl for Coalesce {
    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        if self.named != self.stock {
            take_function_args::<2, _>(self.name(), given)?;
        }
        let differ = given.iter().any(|of| *of != given[0]);
        let may_be_binary = |of: &DataType| of.is_binary() || of.is_string() || of.is_null();
        if differ && given.iter().any(DataType::is_binary) && given.iter().all(may_be_binary) {
            return Ok(vec![DataType::BinaryView; given.len()]);
        }
        self.stock.coerce_types(given).or_else(|error| {
            // Text stands for a date, a time or a boolean, as it does in `CASE`.
            let others: Vec<_> = given.iter().filter(|of| !of.is_string() && !of.is_null()).cloned().collect();
            match self.stock.coerce_types(&others).as_deref() {
                Ok([common, ..]) if !common.is_nested() => Ok(vec![common.clone(); given.len()]),
                _ => Err(error),
            }
        })
    }

    fn name(&self) -> &str {
        self.named.name()
    }

    fn aliases(&self) -> &[String] {
        self.named.aliases()
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.named.documentation()
    }

    fn signature(&self) -> &Signature {
        self.stock.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.stock.return_type(arguments)
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        self.stock.return_field_from_args(call)
    }

    fn simplify(&self, arguments: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        self.stock.simplify(arguments, context)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        self.stock.invoke_with_args(call)
    }

    fn conditional_arguments<'a>(&self, arguments: &'a [Expr]) -> Option<(Vec<&'a Expr>, Vec<&'a Expr>)> {
        self.stock.conditional_arguments(arguments)
    }

    fn short_circuits(&self) -> bool {
        true
    }
}
