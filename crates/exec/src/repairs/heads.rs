//! Ends a subquery in a projection where DataFusion would find no column to join on.
//!
//! It finds none in `VALUES` or `UNNEST`, nor once it has proved that the subquery has no rows.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::{LogicalPlan, Subquery};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use super::walk::projected;

pub(super) fn guard(
    joiner: &dyn OptimizerRule,
    node: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    let node = node.map_subqueries(|plan| match plan {
        LogicalPlan::Subquery(it)
            if it.subquery.schema().fields().len() == 1 && it.subquery.head_output_expr()?.is_none() =>
        {
            let subquery = Arc::new(projected(it.subquery.as_ref().clone(), it.subquery.schema(), &[])?);
            Ok(Transformed::yes(LogicalPlan::Subquery(Subquery { subquery, ..it })))
        }
        other => Ok(Transformed::no(other)),
    })?;
    // A projection alone is no reason for another pass, which would only remove it.
    joiner.rewrite(node.data, config)
}
