//! Gives an aggregate its own types back, after a rule has split it in two.
//!
//! Beside a `count(DISTINCT …)`, DataFusion sums twice, which makes a decimal wider than the steps above expect.

use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, cast};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

pub(super) fn guard(
    split: &dyn OptimizerRule,
    node: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    let expected = node.schema().clone();
    let split = split.rewrite(node, config)?;
    let types = || expected.fields().iter().map(|field| field.data_type());
    if !split.transformed || split.data.schema().fields().iter().map(|field| field.data_type()).eq(types()) {
        return Ok(split);
    }
    let columns = split.data.schema().iter().zip(types()).map(|((table, field), own)| {
        let column = Expr::Column(Column::from((table, field)));
        let is_same = field.data_type() == own;
        if is_same { column } else { cast(column, own.clone()).alias_qualified(table.cloned(), field.name()) }
    });
    let columns = columns.collect();
    Ok(Transformed::yes(LogicalPlan::Projection(Projection::try_new(columns, Arc::new(split.data))?)))
}
