//! Lets a query read the fields of a struct that also holds a type that nilas lacks, if it asks for none of that type.
//!
//! A scan returns whole columns. DataFusion moves each access to a field into a projection right above the scan, so
//! nothing beyond that projection can see the empty values that stand in for the other fields.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, TableScan};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::scan::ScanProvider;

/// Runs one of the rules that move an access only above such a table: with joins and subqueries, they often fail.
pub(crate) fn guard(
    rule: &dyn OptimizerRule,
    plan: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    let found = plan.apply_with_subqueries(|node| {
        let stops = matches!(node, LogicalPlan::TableScan(scan) if has_unreadable_struct(scan));
        Ok(if stops { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    })?;
    match (found, rule.apply_order()) {
        (TreeNodeRecursion::Stop, None) => rule.rewrite(plan, config),
        (TreeNodeRecursion::Stop, Some(_)) => plan.transform_down_with_subqueries(|node| rule.rewrite(node, config)),
        _ => Ok(Transformed::no(plan)),
    }
}

fn has_unreadable_struct(scan: &TableScan) -> bool {
    let Ok(provider) = source_as_provider(&scan.source) else { return false };
    let table = provider.downcast_ref::<ScanProvider>().and_then(|provider| provider.table().iceberg.as_ref());
    table.is_some_and(|table| table.unreadable_columns().next().is_some())
}

#[derive(Debug)]
pub(crate) struct PassOverUnreadFields;

impl OptimizerRule for PassOverUnreadFields {
    fn name(&self) -> &str {
        "pass_over_unread_fields"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(&self, plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let changed = match &plan {
            LogicalPlan::TableScan(scan) => passing_over(scan, None).map(LogicalPlan::TableScan),
            LogicalPlan::Projection(Projection { expr, input, schema, .. })
                if let LogicalPlan::TableScan(scan) = &**input
                    && let Some(scan) = passing_over(scan, Some(expr)) =>
            {
                let input = Arc::new(LogicalPlan::TableScan(scan));
                Some(LogicalPlan::Projection(Projection::try_new_with_schema(expr.clone(), input, schema.clone())?))
            }
            _ => None,
        };
        Ok(changed.map_or(Transformed::no(plan), Transformed::yes))
    }
}

/// The scan with stand-ins for unreadable fields, in the columns where neither it nor the projection `above` needs one.
fn passing_over(scan: &TableScan, above: Option<&[Expr]>) -> Option<TableScan> {
    let provider = source_as_provider(&scan.source).ok()?;
    let provider = provider.downcast_ref::<ScanProvider>()?;
    let table = provider.table().iceberg.as_ref()?;
    let schema = scan.source.schema();
    let is_spared = |&column: &usize| {
        let name = schema.field(column).name();
        let mut uses = scan.filters.iter().chain(above.into_iter().flatten());
        (above.is_some() || scan.projection.as_ref().is_some_and(|returned| !returned.contains(&column)))
            && uses.all(|expr| paths(expr, name).iter().all(|path| table.can_read(column, path)))
    };
    let columns: Vec<usize> = table.unreadable_columns().filter(is_spared).collect();
    let table = (!columns.is_empty()).then(|| Arc::new(table.passing_over(&columns)))?;
    Some(TableScan { source: provider_as_source(Arc::new(provider.of_same_files(table))), ..scan.clone() })
}

/// The fields that lead from `column` to each part of it that `expr` uses. The whole of it has an empty path.
fn paths<'a>(expr: &'a Expr, column: &str) -> Vec<Vec<&'a str>> {
    let mut found = Vec::new();
    let _ = expr.apply(|part| {
        let Some((name, path)) = access(part) else { return Ok(TreeNodeRecursion::Continue) };
        found.extend((name == column).then_some(path));
        Ok(TreeNodeRecursion::Jump)
    });
    found
}

/// The column and the fields, if `expr` is nothing but an access to them.
fn access(expr: &Expr) -> Option<(&str, Vec<&str>)> {
    match expr {
        Expr::Column(column) => Some((&column.name, Vec::new())),
        Expr::ScalarFunction(call) if call.name() == "get_field" => {
            let (of, fields) = call.args.split_first()?;
            let (column, mut path) = access(of)?;
            for field in fields {
                path.push(field.as_literal()?.try_as_str()??);
            }
            Some((column, path))
        }
        _ => None,
    }
}
