//! Gives a plan the name and the column names that a statement gives its table.

use datafusion::common::TableReference;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::TableAlias;

use crate::error::{Error, Result, Translate};
use crate::sql::refuse;

pub(super) fn qualify(plan: LogicalPlan, name: &str) -> Result<LogicalPlan> {
    LogicalPlanBuilder::from(plan).alias(TableReference::bare(name)).and_then(LogicalPlanBuilder::build).translate()
}

/// Gives new names to the first columns of `plan`.
pub(super) fn rename<'a>(plan: LogicalPlan, mut names: impl ExactSizeIterator<Item = &'a str>) -> Result<LogicalPlan> {
    let (given, width) = (names.len(), plan.schema().fields().len());
    if given == 0 {
        return Ok(plan);
    }
    if given > width {
        return Err(Error::invalid(format_args!("{given} column names are given to a table of {width} columns")));
    }
    let columns = plan.schema().columns().into_iter().map(|column| {
        let name = names.next().unwrap_or(&column.name).to_owned();
        Expr::Column(column).alias(name)
    });
    LogicalPlanBuilder::from(plan).project(columns).and_then(LogicalPlanBuilder::build).translate()
}

pub(super) fn with_columns_of(plan: LogicalPlan, alias: &TableAlias) -> Result<LogicalPlan> {
    refuse::alias(alias)?;
    rename(plan, alias.columns.iter().map(|column| column.name.value.as_str()))
}

pub(super) fn with_alias(plan: LogicalPlan, alias: &TableAlias) -> Result<LogicalPlan> {
    qualify(with_columns_of(plan, alias)?, &alias.name.value)
}
