//! Limits what one call may make out of small arguments, as `repeat('x', 2000000000)` would.
//!
//! The memory limit counts no value while it is being made, and a failed allocation ends the process. So a function
//! that can multiply its input works out the size first. `estimate` does that from the `sizes` of the arguments.

mod centroids;
mod constants;
mod estimate;
mod sizes;

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{exec_err, plan_err};
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::{
    ColumnarValue, Documentation, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};

pub(crate) use self::constants::LimitConstants;
use self::estimate::Growth;

/// What one call may add for a batch of rows. In a batch of the usual size, each row has 32 KiB.
const MAX_CALL_BYTES: usize = 256 << 20;

/// Even a NULL of a fixed-size type takes all its bytes. This holds a vector of 16,384 floats.
const MAX_TYPE_BYTES: usize = 64 << 10;

/// Puts the limits on DataFusion's default functions. They keep their names.
pub(crate) fn limit(builder: &mut SessionStateBuilder) {
    for function in builder.scalar_functions().iter_mut().flatten() {
        if let Some(growth) = Growth::of(function.name()) {
            *function = Arc::new(Limited(ScalarUDF::clone(function), growth).into());
        }
    }
    builder.aggregate_functions().iter_mut().flatten().for_each(centroids::limit);
}

/// Refuses a type that a cast names, if each of its values would be too large.
pub fn check_width(data_type: &DataType) -> Result<()> {
    if sizes::widest(data_type) > MAX_TYPE_BYTES {
        return plan_err!("a value of {data_type} takes more than the limit of {} KiB", MAX_TYPE_BYTES >> 10);
    }
    Ok(())
}

/// Refuses that `what` adds so many bytes for so many rows, if they are too many.
fn check(what: &str, bytes: f64, rows: usize) -> Result<()> {
    if bytes > MAX_CALL_BYTES as f64 {
        return exec_err!(
            "{what} would make about {:.0} MiB for {rows} row{}, more than the limit of {} MiB for one call",
            (bytes / f64::from(1 << 20)).ceil(),
            if rows == 1 { "" } else { "s" },
            MAX_CALL_BYTES >> 20
        );
    }
    Ok(())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Limited(ScalarUDF, Growth);

impl ScalarUDFImpl for Limited {
    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        check(self.name(), self.1.bytes(&self.0, &call)?, call.number_rows.max(1))?;
        self.0.inner().invoke_with_args(call)
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn aliases(&self) -> &[String] {
        self.0.aliases()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.0.return_type(arguments)
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        self.0.return_field_from_args(call)
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.0.documentation()
    }
}
