//! `SHOW CATALOGS`, `SHOW SCHEMAS` and `SHOW TABLES`: names alone, so no table is loaded.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::logical_expr::{LogicalPlanBuilder, col, lit};
use datafusion::sql::sqlparser::ast::{
    Ident, ShowStatementFilter, ShowStatementFilterPosition, ShowStatementIn, ShowStatementOptions,
};

use super::namespaces::own_place;
use super::{Action, Binder, Headers, names};
use crate::catalogs::Place;
use crate::error::{Error, Result, Translate};
use crate::rows::StatementKind;
use crate::session_catalog::TableKind;
use crate::sql::refuse;

/// The parts of the name after `FROM` or `IN`, and the filter on the listed names.
fn clauses(options: ShowStatementOptions) -> Result<(Vec<Ident>, Option<ShowStatementFilter>)> {
    let ShowStatementOptions { show_in, starts_with, limit, limit_from, filter_position } = options;
    refuse::any([(starts_with.is_some() || limit.is_some() || limit_from.is_some(), "STARTS WITH or LIMIT in SHOW")])?;
    let within = match show_in {
        Some(ShowStatementIn { parent_name: Some(name), .. }) => names::parts(&name)?,
        Some(_) => return Err(Error::invalid("SHOW needs a name after FROM or IN")),
        None => Vec::new(),
    };
    use ShowStatementFilterPosition::{Infix, Suffix};
    Ok((within, filter_position.map(|(Infix(filter) | Suffix(filter))| filter)))
}

impl Binder<'_> {
    pub(super) fn show_catalogs(&self, options: ShowStatementOptions) -> Result<Action> {
        let (within, filter) = clauses(options)?;
        refuse::any([(!within.is_empty(), "FROM or IN after SHOW CATALOGS")])?;
        let rows: Vec<_> = self.catalog.catalogs.names()?.into_iter().map(|name| [name]).collect();
        filtered(text_table(["catalog_name"], &rows)?, "catalog_name", filter)
    }

    pub(super) fn show_schemas(&self, options: ShowStatementOptions) -> Result<Action> {
        let (within, filter) = clauses(options)?;
        let mut place = self.find_place(&within)?;
        if within.is_empty() {
            place.namespace.clear();
        }
        let row = |child| [place.catalog.clone(), [place.namespace.as_slice(), &[child]].concat().join(".")];
        let rows: Vec<_> = self.children(&place)?.into_iter().map(row).collect();
        filtered(text_table(["catalog_name", "schema_name"], &rows)?, "schema_name", filter)
    }

    /// Without `FROM`, lists all that a name of one part can mean.
    pub(super) fn show_tables(&self, options: ShowStatementOptions) -> Result<Action> {
        let (within, filter) = clauses(options)?;
        let named = self.find_place(&within)?;
        let mut places = Vec::new();
        if within.is_empty() && named != own_place() {
            places.push(own_place());
        }
        if named.namespace.is_empty() && !within.is_empty() {
            self.may_wait()?;
            let schemas = self.catalog.schemas_in(&named.catalog)?.into_iter();
            places.extend(schemas.map(|namespace| Place { catalog: named.catalog.clone(), namespace }));
        } else if !named.namespace.is_empty() {
            places.push(named);
        }
        let mut rows = Vec::new();
        for place in places {
            if place != own_place() {
                self.may_wait()?;
            }
            for (name, kind) in self.catalog.tables_in(&place)? {
                let kind = if kind == TableKind::View { "VIEW" } else { "BASE TABLE" };
                rows.push([place.catalog.clone(), place.namespace.join("."), name, kind.to_owned()]);
            }
        }
        filtered(
            text_table(["table_catalog", "table_schema", "table_name", "table_type"], &rows)?,
            "table_name",
            filter,
        )
    }
}

/// A scan of `rows` under the name `listing`.
pub(super) fn text_table<const N: usize>(
    headers: [&str; N],
    rows: &[[impl Clone + Into<Option<String>>; N]],
) -> Result<LogicalPlanBuilder> {
    let column = |at: usize| StringArray::from(rows.iter().map(|row| row[at].clone().into()).collect::<Vec<_>>());
    let columns = headers.iter().enumerate().map(|(at, header)| (header, Arc::new(column(at)) as ArrayRef));
    let batch = RecordBatch::try_from_iter(columns).map_err(Error::internal)?;
    let table = MemTable::try_new(batch.schema(), vec![vec![batch]]).translate()?;
    LogicalPlanBuilder::scan("listing", provider_as_source(Arc::new(table)), None).translate()
}

/// The statement that returns those rows of `plan` whose `column` passes `filter`.
pub(super) fn filtered(plan: LogicalPlanBuilder, column: &str, filter: Option<ShowStatementFilter>) -> Result<Action> {
    let plan = match filter {
        None => Ok(plan),
        Some(ShowStatementFilter::Like(pattern)) => plan.filter(col(column).like(lit(pattern))),
        Some(ShowStatementFilter::ILike(pattern)) => plan.filter(col(column).ilike(lit(pattern))),
        Some(_) => return Err(Error::unsupported("a filter on SHOW other than LIKE and ILIKE")),
    };
    Ok(Action::Query(plan.and_then(LogicalPlanBuilder::build).translate()?, StatementKind::Query, Headers::default()))
}
