//! Finds the rows of a table that a plan's result can depend on. Another writer's change to others is no conflict.

use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan};
use nilas_scan::Condition;

use crate::OpenTable;
use crate::scan::{ScanProvider, condition_of};

/// A condition that holds for each row that any scan of `table` in `plan` returns.
pub fn rows_read(plan: &LogicalPlan, table: &OpenTable, state: &SessionState) -> Result<Condition> {
    let columns = table.table.schema();
    let schema = DFSchema::try_from(columns.clone())?;
    let is_of_own_columns =
        |filter: &&Expr| filter.column_refs().iter().all(|column| columns.column_with_name(column.name()).is_some());
    let mut scans = Vec::new();
    state.optimize(plan)?.apply_with_subqueries(|node| {
        let LogicalPlan::TableScan(scan) = node else { return Ok(TreeNodeRecursion::Continue) };
        let source = source_as_provider(&scan.source)?;
        // The place of a version, such as a branch, starts with its table's.
        if let Some(read) = source.downcast_ref::<ScanProvider>().map(ScanProvider::table)
            && read.place().starts_with(table.place())
        {
            let filters = scan.filters.iter().filter(|_| read.table.schema() == columns).flat_map(split_conjunction);
            let conditions = filters.filter(is_of_own_columns).map(|filter| {
                Ok(condition_of(&state.create_physical_expr(unnormalize_col(filter.clone()), &schema)?, columns))
            });
            scans.push(Condition::all(conditions.collect::<Result<_>>()?));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(<[_; 1]>::try_from(scans).map_or_else(Condition::Or, |[only]| only))
}
