//! Asks the scan for dictionary codes in place of the strings that serve only as keys.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;

use super::spec::Spec;
use crate::scan::ScanExec;

/// `input`, with codes for those keys of `spec` that come straight from a scan.
pub(super) fn for_keys(input: Arc<dyn ExecutionPlan>, spec: &Spec) -> Result<Arc<dyn ExecutionPlan>> {
    let uses = spec.keys.iter().map(|key| (key, true)).chain(spec.arguments().map(|argument| (argument, false)));
    Ok(coded(&input, passed_on(uses))?.unwrap_or(input))
}

/// The columns that are used only as they are, and only where codes will do.
fn passed_on<'a>(uses: impl Iterator<Item = (&'a Arc<dyn PhysicalExpr>, bool)>) -> BTreeSet<usize> {
    let (mut passed, mut needed) = (BTreeSet::new(), BTreeSet::new());
    for (expression, takes_codes) in uses {
        match expression.downcast_ref::<Column>() {
            Some(column) if takes_codes => passed.extend([column.index()]),
            _ => needed.extend(collect_columns(expression).iter().map(Column::index)),
        }
    }
    &passed - &needed
}

fn coded(plan: &Arc<dyn ExecutionPlan>, mut columns: BTreeSet<usize>) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    let schema = plan.schema();
    columns.retain(|&column| matches!(schema.field(column).data_type(), DataType::Utf8View | DataType::BinaryView));
    if columns.is_empty() {
        return Ok(None);
    }
    if let Some(scan) = plan.downcast_ref::<ScanExec>() {
        return Ok(Some(Arc::new(scan.with_codes(&Vec::from_iter(columns)))));
    }
    let Some(projection) = plan.downcast_ref::<ProjectionExec>() else {
        return Ok(None);
    };
    let uses = projection.expr().iter().enumerate().map(|(index, it)| (&it.expr, columns.contains(&index)));
    let input = coded(projection.input(), passed_on(uses))?;
    input.map(|input| Ok(Arc::new(ProjectionExec::try_new(projection.expr().to_vec(), input)?) as _)).transpose()
}
