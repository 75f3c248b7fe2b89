//! Aggregates a window that slides, without subtracting the rows that leave it.
//!
//! DataFusion subtracts them, so a large float, an infinity or a NaN spoils every frame after its own. It refuses the
//! functions that cannot subtract.

mod afresh;
mod sums;

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{ExprSchemable, WindowFunctionDefinition};

use self::afresh::Afresh;
use self::sums::Sliding;

/// Replaces the function of such a call, whose arguments are coerced already. Says whether it did.
pub(super) fn repair(call: &mut WindowFunction, schema: &DFSchema) -> bool {
    let WindowFunctionDefinition::AggregateUDF(function) = &mut call.fun else { return false };
    if call.params.window_frame.is_ever_expanding() {
        return false;
    }
    let is_float = matches!(&call.params.args[..], [value] if matches!(value.get_type(schema), Ok(DataType::Float64)));
    *function = Arc::new(match (function.name(), is_float, call.params.distinct) {
        ("sum", true, false) => Sliding::Sum.into(),
        ("avg", true, false) => Sliding::Mean.into(),
        // These drop a row exactly.
        ("count" | "min" | "max" | "median", ..) | ("sum" | "avg", false, false) => return false,
        _ => Afresh::new(function.clone()).into(),
    });
    true
}
