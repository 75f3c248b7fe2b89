//! Rewrites the expressions of one plan node, and keeps the names by which its parents know them.

use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};

/// The columns that the expressions of `node` can read.
pub(super) fn input_schema(node: &LogicalPlan) -> Result<DFSchema> {
    match node {
        LogicalPlan::TableScan(scan) => {
            DFSchema::try_from_qualified_schema(scan.table_name.clone(), &scan.source.schema())
        }
        _ => Ok(merge_schema(&node.inputs())),
    }
}

/// Applies `rewrite` to every part of every expression of `node`, from the leaves up.
pub(super) fn rewrite_expressions(
    node: LogicalPlan,
    mut rewrite: impl FnMut(Expr) -> Result<Transformed<Expr>>,
) -> Result<Transformed<LogicalPlan>> {
    let names = NamePreserver::new(&node);
    let mut named = |expr: Expr| {
        let name = names.save(&expr);
        Ok(expr.transform_up(&mut rewrite)?.update_data(|expr| name.restore(expr)))
    };
    // Each member of a grouping set is a column of its own.
    node.map_expressions(|expr| match expr {
        Expr::GroupingSet(_) => expr.map_children(&mut named),
        _ => named(expr),
    })
}

/// The columns of `kept` from `input`, and then the `added` ones.
pub(super) fn projected(input: LogicalPlan, kept: &DFSchema, added: &[Expr]) -> Result<LogicalPlan> {
    let columns = kept.columns().into_iter().map(Expr::Column).chain(added.iter().cloned());
    Projection::try_new(columns.collect(), Arc::new(input)).map(LogicalPlan::Projection)
}
