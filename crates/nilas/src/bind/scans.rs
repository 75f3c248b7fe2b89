//! Gives scans that read different rows different names.
//!
//! DataFusion compares scans by name and columns, never by source, and runs equal subqueries once. It would take
//! `a.orders` for `b.orders`, one version of a table for another, and `range(3)` for `range(5)`. So the second source
//! of a name is scanned as `orders#2`, under an alias that restores the name.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, TableScan};

use super::Binder;
use super::scope::placeholder;
use crate::error::{Error, Result, Translate};

/// The source that each name of a scan stands for in one statement.
#[derive(Default)]
pub(super) struct Scans(HashMap<String, Arc<dyn TableProvider>>);

impl Scans {
    /// The first of `name`, `name#2`, `name#3` and so on that stands for `source`, or is free to.
    fn label(&mut self, name: &str, source: &Arc<dyn TableProvider>) -> String {
        let (mut label, mut count) = (name.to_owned(), 1);
        while !nilas_exec::same_rows(self.0.entry(label.clone()).or_insert_with(|| Arc::clone(source)), source) {
            count += 1;
            label = format!("{name}#{count}");
        }
        label
    }

    fn labelled(&mut self, scan: TableScan) -> datafusion::error::Result<LogicalPlan> {
        let (name, source) = (scan.table_name.table(), source_as_provider(&scan.source)?);
        // A work table's rows depend on the recursive query around it, which is compared too.
        let label = if source.is::<CteWorkTable>() { name.to_owned() } else { self.label(name, &source) };
        if label == name {
            return Ok(LogicalPlan::TableScan(scan));
        }
        LogicalPlanBuilder::scan(TableReference::bare(label), scan.source, scan.projection)?
            .alias(scan.table_name)?
            .build()
    }
}

impl Binder<'_> {
    /// Follows each planning of a relation. A scan below any other operator is of a relation that came earlier.
    pub(super) fn label_scan(&mut self, relation: usize) -> Result<()> {
        let plan = self.placeholders.get_cte(&placeholder(relation)).cloned();
        let plan = plan.ok_or_else(|| Error::internal("a relation has no plan"))?.transform_down(|node| {
            Ok(match node {
                LogicalPlan::SubqueryAlias(_) | LogicalPlan::Projection(_) => Transformed::no(node),
                LogicalPlan::TableScan(scan) => {
                    Transformed::new(self.scans.labelled(scan)?, true, TreeNodeRecursion::Stop)
                }
                _ => Transformed::new(node, false, TreeNodeRecursion::Stop),
            })
        });
        self.placeholders.insert_cte(placeholder(relation), plan.translate()?.data);
        Ok(())
    }
}
