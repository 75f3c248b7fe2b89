//! `to_timestamp` and its kin. From a column of text they give the right instants, but not the zone that they promise.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, Documentation, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature};

/// Replaces `function` if it is one of them. It keeps its name.
pub(super) fn label(function: &mut Arc<ScalarUDF>) {
    if function.name().starts_with("to_timestamp") {
        *function = Arc::new(Zoned(ScalarUDF::clone(function)).into());
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Zoned(ScalarUDF);

impl ScalarUDFImpl for Zoned {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.0.documentation()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.0.return_type(arguments)
    }

    fn with_updated_config(&self, config: &ConfigOptions) -> Option<ScalarUDF> {
        Some(Self(self.0.inner().with_updated_config(config)?).into())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let promised = call.return_type().clone();
        match self.0.inner().invoke_with_args(call)? {
            times if times.data_type() == promised => Ok(times),
            // A direct cast would take them for readings of the local clock.
            times => times.cast_to(&DataType::Int64, None)?.cast_to(&promised, None),
        }
    }
}
