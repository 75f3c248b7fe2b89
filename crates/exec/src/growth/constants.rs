//! Holds a large constant in a select list to the same limit, since it is copied into every row.
//!
//! A call without columns is evaluated once, while the statement is planned, and so was judged for one row only.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility};
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};

use super::{MAX_CALL_BYTES, check};

#[derive(Debug)]
pub(crate) struct LimitConstants;

impl PhysicalOptimizerRule for LimitConstants {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, options: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let large = |column: &ProjectionExpr| {
            let bytes = column.expr.downcast_ref::<Literal>()?.value().size();
            (bytes.saturating_mul(options.execution.batch_size.get()) > MAX_CALL_BYTES).then_some(bytes)
        };
        let limit = |node: Arc<dyn ExecutionPlan>| {
            let projection = node.downcast_ref::<ProjectionExec>();
            let Some(projection) = projection.filter(|it| it.expr().iter().any(|column| large(column).is_some()))
            else {
                return Ok(Transformed::no(node));
            };
            let (mut columns, schema) = (projection.expr().to_vec(), node.schema());
            for (column, field) in columns.iter_mut().zip(schema.fields()) {
                let Some(bytes) = large(column) else { continue };
                let function = Arc::new(EachRow { bytes, signature: Signature::any(1, Volatility::Volatile) }.into());
                let (constant, options) = (vec![column.expr.clone()], Arc::new(options.clone()));
                column.expr = Arc::new(ScalarFunctionExpr::new(NAME, function, constant, field.clone(), options));
            }
            let limited = ProjectionExec::try_new_with_schema_metadata(columns, projection.input().clone(), &schema)?;
            Ok(Transformed::yes(Arc::new(limited) as _))
        };
        plan.transform_up(limit).data()
    }

    fn name(&self) -> &str {
        "limit_constants"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

const NAME: &str = "in_each_row";

/// Returns its argument, a constant of so many bytes, unless the batch has too many rows for that.
#[derive(Debug, PartialEq, Eq, Hash)]
struct EachRow {
    bytes: usize,
    signature: Signature,
}

impl ScalarUDFImpl for EachRow {
    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let rows = call.number_rows;
        check("a constant in a select list", self.bytes as f64 * rows.saturating_sub(1) as f64, rows)?;
        Ok(call.args.swap_remove(0))
    }
}
