//! A DataFusion expression as a filter of the scan.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::{DataFusionError, Result};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;
use nilas_kernels::RowMask;
use nilas_scan::{Error, Filter, Predicate};

use super::condition;

/// The filter for a boolean expression over the table's `schema`.
pub(super) fn of(expression: &Arc<dyn PhysicalExpr>, schema: &Schema) -> Result<Filter> {
    let mut columns: Vec<usize> = collect_columns(expression).iter().map(Column::index).collect();
    columns.sort_unstable();
    columns.dedup();
    let predicate = Expression {
        expression: renumber(expression, |index| columns.partition_point(|&column| column < index))?,
        schema: Arc::new(schema.project(&columns)?),
    };
    Ok(Filter { columns, predicate: Arc::new(predicate), condition: condition::of(expression, schema) })
}

/// Whether an expression that reads no column is true.
pub(super) fn always_holds(constant: &Arc<dyn PhysicalExpr>) -> Result<bool> {
    let one_row = RecordBatchOptions::new().with_row_count(Some(1));
    let row = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &one_row)?;
    let result = constant.evaluate(&row)?.into_array(1)?;
    Ok(result.as_boolean_opt().is_some_and(|passed| passed.true_count() == 1))
}

/// The expression with each column's index replaced.
pub(super) fn renumber(
    expression: &Arc<dyn PhysicalExpr>,
    new_index: impl Fn(usize) -> usize,
) -> Result<Arc<dyn PhysicalExpr>> {
    let replace = |part: Arc<dyn PhysicalExpr>| match part.downcast_ref::<Column>() {
        Some(column) => Ok(Transformed::yes(Arc::new(Column::new(column.name(), new_index(column.index()))) as _)),
        None => Ok(Transformed::no(part)),
    };
    expression.clone().transform_up(replace).data()
}

/// An expression over just the columns that it reads.
#[derive(Debug)]
struct Expression {
    expression: Arc<dyn PhysicalExpr>,
    schema: SchemaRef,
}

impl Predicate for Expression {
    fn evaluate(&self, columns: &[ArrayRef]) -> nilas_scan::Result<RowMask> {
        let batch = RecordBatch::try_new(self.schema.clone(), columns.to_vec()).map_err(Error::internal)?;
        let result =
            self.expression.evaluate(&batch).and_then(|value| value.into_array(batch.num_rows())).map_err(failure)?;
        let Some(passed) = result.as_boolean_opt() else {
            let all_null = result.logical_null_count() == result.len();
            return all_null
                .then(|| RowMask::filled(result.len(), false))
                .ok_or_else(|| Error::internal("a filter is not boolean"));
        };
        Ok(match passed.nulls() {
            Some(nulls) => RowMask::from_buffer(&(passed.values() & nulls.inner())),
            None => RowMask::from_buffer(passed.values()),
        })
    }
}

/// The cause of an expression's failure, without the names of the layers that it passed through.
fn failure(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::ArrowError(error, _) => match error.as_ref() {
            ArrowError::DivideByZero => Error::invalid("division by zero"),
            ArrowError::CastError(why) | ArrowError::ComputeError(why) | ArrowError::ParseError(why) => {
                Error::invalid(why)
            }
            other => Error::invalid(other),
        },
        other => Error::invalid(other.message().split(DataFusionError::BACK_TRACE_SEP).next().unwrap_or_default()),
    }
}
