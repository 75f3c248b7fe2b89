//! Traces an aggregate's keys, through filters and projections, to the columns of a scan.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;

use super::monotone::Step;
use crate::aggregate::Quick;
use crate::scan::ScanExec;

/// A key that is a column of the table, or a function of one that never decreases.
#[derive(Clone, Debug)]
pub(super) struct Traced {
    /// Its place among the aggregate's keys.
    pub(super) key: usize,
    pub(super) column: usize,
    /// The functions, the innermost first.
    pub(super) steps: Vec<Step>,
}

impl Traced {
    /// Whether rows of one group agree on the column itself.
    pub(super) fn is_unchanged(&self) -> bool {
        self.steps.iter().all(|step| step.is_injective)
    }
}

/// The input of a node that treats each row alone, and executes its input as it is executed itself.
fn below(node: &dyn ExecutionPlan) -> Option<&dyn ExecutionPlan> {
    let is_row_wise = node.is::<ProjectionExec>() || node.is::<FilterExec>() || node.is::<CooperativeExec>();
    node.children().pop().filter(|_| is_row_wise && node.fetch().is_none()).map(AsRef::as_ref)
}

/// The scan that all rows of `input` come from.
pub(super) fn source(input: &dyn ExecutionPlan) -> Option<&ScanExec> {
    std::iter::successors(Some(input), |&node| below(node)).last()?.downcast_ref()
}

/// Where the aggregate's key number `key`, an expression on `input`, comes from.
pub(super) fn trace(key: usize, expression: &Arc<dyn PhysicalExpr>, input: &dyn ExecutionPlan) -> Option<Traced> {
    let (mut node, mut expression, mut steps) = (input, expression.clone(), Vec::new());
    loop {
        if let Some(quick) = expression.downcast_ref::<Quick>() {
            expression = quick.original.clone();
        }
        let schema = node.schema();
        let Some(index) = expression.downcast_ref::<Column>().map(Column::index) else {
            let (step, operand) = Step::of(&expression, &schema)?;
            steps.insert(0, step);
            expression = operand.clone();
            continue;
        };
        if let Some(scan) = node.downcast_ref::<ScanExec>() {
            // Bounds leave out NaNs, and zeros of both signs share a group.
            let data_type = schema.field(index).data_type();
            let is_ordered = !data_type.is_floating() && !matches!(data_type, DataType::Null);
            return is_ordered.then(|| Traced { key, column: scan.table_column(index), steps });
        } else if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
            expression = projection.expr()[index].expr.clone();
        } else if let Some(kept) = node.downcast_ref::<FilterExec>().and_then(|filter| filter.projection().as_ref()) {
            expression = Arc::new(Column::new("", kept[index]));
        }
        node = below(node)?;
    }
}
