//! The approximate percentiles, which make room for as many centroids as their last argument asks for.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, FieldRef, Schema};
use datafusion::common::{ScalarValue, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, ColumnarValue, Documentation, Signature};

/// A thousand times the default. Each takes 16 bytes.
const MAX_CENTROIDS: u64 = 100_000;

/// Replaces `function` if it is one of them.
pub(super) fn limit(function: &mut Arc<AggregateUDF>) {
    let place = match function.name() {
        "approx_percentile_cont" => 2,
        "approx_percentile_cont_with_weight" => 3,
        _ => return,
    };
    *function = Arc::new(FewCentroids(AggregateUDF::clone(function), place).into());
}

/// A function, and the place of the number among its arguments.
#[derive(Debug, PartialEq, Eq, Hash)]
struct FewCentroids(AggregateUDF, usize);

impl AggregateUDFImpl for FewCentroids {
    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        // The function itself refuses what is no positive constant.
        if let Some(argument) = call.exprs.get(self.1)
            && let Ok(ColumnarValue::Scalar(count)) =
                argument.evaluate(&RecordBatch::new_empty(Arc::new(Schema::empty())))
            && let Ok(ScalarValue::UInt64(Some(count))) = count.cast_to(&DataType::UInt64)
            && count > MAX_CENTROIDS
        {
            return plan_err!("{} takes at most {MAX_CENTROIDS} centroids", self.name());
        }
        self.0.accumulator(call)
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.0.return_type(arguments)
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.0.state_fields(call)
    }

    fn supports_within_group_clause(&self) -> bool {
        self.0.supports_within_group_clause()
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.0.documentation()
    }
}
