//! The value of a correlated scalar subquery that does not aggregate, which DataFusion refuses.
//!
//! It becomes two that do: a first value, and a count. The count is checked for the outer rows alone, so several
//! inner rows are no error where no outer row asks for them.

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::exec_err;
use datafusion::common::utils::take_function_args;
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature};

use super::opaque::{ANY_MANY, only};

/// `value`, or an error where `count` is more than one.
pub(super) fn sole(value: Expr, count: Expr) -> Expr {
    ScalarUDF::from(Sole).call(vec![value, count])
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Sole;

impl ScalarUDFImpl for Sole {
    fn name(&self) -> &str {
        "sole"
    }

    fn signature(&self) -> &Signature {
        &ANY_MANY
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        only(arguments).cloned()
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [value, counts] = take_function_args(self.name(), call.args)?;
        if arrow::compute::max(counts.into_array(1)?.as_primitive::<Int64Type>()) > Some(1) {
            return exec_err!("a subquery that stands for one value gave more than one row");
        }
        Ok(value)
    }
}
