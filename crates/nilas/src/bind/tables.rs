//! Plans a table that is named in `FROM`: a path, a `WITH` query, a view, or a table of the session or a catalog.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::catalog::TableProvider;
use datafusion::common::{Column, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::planner::ContextProvider;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast};
use datafusion::sql::parser::Statement as Parsed;
use datafusion::sql::sqlparser::ast::{CreateView, Ident, ObjectName, Statement, TableAlias, TableVersion};
use nilas_exec::{Hidden, OpenTable, TextFormat};
use nilas_iceberg::Subject;
use nilas_store::Storage;

use super::aliases::{qualify, rename, with_alias};
use super::context::INFORMATION_SCHEMA;
use super::namespaces::{Listed, is_own};
use super::scope::placeholder;
use super::{Binder, Planned, names};
use crate::error::{Error, Result, Translate};
use crate::session_catalog::{CATALOG, Entry, SCHEMA};
use crate::settings::UTC;
use crate::sql;

/// An Iceberg or Parquet table, with all that is needed to plan it again with more hidden columns.
pub(super) struct Stored {
    pub(super) table: OpenTable,
    name: String,
    alias: Option<TableAlias>,
    hidden: Vec<Hidden>,
}

/// What a name in `FROM` turned out to be. The plan qualifies its columns by `name`.
pub(super) struct Found {
    pub(super) name: String,
    prefix: Vec<String>,
    pub(super) planned: Planned,
    pub(super) table: Option<OpenTable>,
}

impl Binder<'_> {
    /// Adds the relation that `name` means, and returns its index and depth.
    pub(super) fn named_table(
        &mut self,
        name: &ObjectName,
        version: Option<TableVersion>,
        alias: Option<TableAlias>,
    ) -> Result<(usize, usize)> {
        let found = self.find_version_or_ref(name, version)?;
        self.add_table(found, alias)
    }

    pub(super) fn add_table(&mut self, found: Found, alias: Option<TableAlias>) -> Result<(usize, usize)> {
        let Found { name, prefix, planned, table } = found;
        let index = match &alias {
            Some(alias) => self.add_relation(alias.name.value.clone(), with_alias(planned.plan, alias)?)?,
            None => self.add_relation(name.clone(), planned.plan)?,
        };
        let relation = &mut self.relations[index];
        relation.prefix = if alias.is_some() { Vec::new() } else { prefix };
        relation.stored = table.map(|table| Stored { table, name, alias, hidden: Vec::new() });
        Ok((index, planned.depth))
    }

    /// Makes a relation return a hidden column, and gives that column's place in its schema.
    pub(super) fn reveal(&mut self, index: usize, hidden: Hidden) -> Result<usize> {
        let relation = &mut self.relations[index];
        let stored = relation.stored.as_mut().ok_or_else(|| Error::internal("a hidden column outside a table"))?;
        if let Some(at) = stored.hidden.iter().position(|known| known.name() == hidden.name()) {
            return Ok(relation.columns.len() + at);
        }
        stored.hidden.push(hidden);
        let mut plan = scan(&stored.name, stored.table.provider(&stored.hidden), self.context.options())?;
        if let Some(alias) = &stored.alias {
            plan = with_alias(plan, alias)?;
        }
        relation.schema = Arc::clone(plan.schema());
        self.placeholders.insert_cte(placeholder(index), plan);
        Ok(relation.schema.fields().len() - 1)
    }

    pub(super) fn find_table(&mut self, written: &ObjectName) -> Result<Found> {
        let parts = names::parts(written)?;
        if let [name] = parts.as_slice() {
            if name.quote_style == Some('\'') {
                let table = self.open_path(&name.value)?;
                return self.found(nilas_store::redact(&name.value).to_string(), Vec::new(), table);
            }
            if let Some((name, planned)) = self.use_with_query(name)? {
                return Ok(Found { name, prefix: Vec::new(), planned, table: None });
            }
        }
        if let [catalog @ .., schema, name] = parts.as_slice()
            && catalog.len() <= 1
            && catalog.iter().all(|catalog| names::matches(catalog, CATALOG))
            && names::matches(schema, INFORMATION_SCHEMA)
        {
            let name = name.value.to_lowercase();
            let source = self.context.get_table_source(TableReference::partial(INFORMATION_SCHEMA, name.as_str()));
            let plan = LogicalPlanBuilder::scan(TableReference::bare(name.as_str()), source.translate()?, None);
            let planned = Planned { plan: plan.and_then(LogicalPlanBuilder::build).translate()?, depth: 0 };
            return Ok(Found {
                name,
                prefix: [CATALOG, INFORMATION_SCHEMA].map(str::to_owned).into(),
                planned,
                table: None,
            });
        }
        let Some((name, before)) = parts.split_last().filter(|(name, _)| name.quote_style != Some('\'')) else {
            return Err(Error::invalid(format_args!("{written} cannot name a table: a path stands alone")));
        };
        if is_own(before)
            && let Some((name, entry)) = self.find_entry(name)?
        {
            return self.own_table(name, entry);
        }
        // A URL in the wrong quotes may hold a secret, which is no catalog's business.
        if nilas_store::is_remote(&name.value) {
            return Err(self.unknown_table(written));
        }
        match self.find_listed(before, name)? {
            Some(Listed { place, name, table, .. }) => {
                self.found(name, [vec![place.catalog], place.namespace].concat(), table)
            }
            None if let Some(hint) = misspelt(&dotted(written)).filter(|_| !before.is_empty()) => Err(hint),
            None => Err(self.unlisted(before, name)?.unwrap_or_else(|| self.unknown_table(written))),
        }
    }

    fn own_table(&mut self, name: String, entry: Entry) -> Result<Found> {
        let prefix = [CATALOG, SCHEMA].map(str::to_owned).into();
        let planned = match entry {
            Entry::Path { path, storage, ranges, .. } => {
                let table = self.open(&path, &storage, None)?;
                let table = ranges.iter().try_fold(table, |table, ranges| table.with_ranges(ranges)).translate()?;
                return self.found(name, prefix, table);
            }
            Entry::Memory { rows, .. } => Planned { plan: scan(&name, rows, self.context.options())?, depth: 0 },
            Entry::View { sql, place, by_guest, .. } => {
                let around =
                    (std::mem::replace(&mut self.place, place), std::mem::replace(&mut self.by_guest, by_guest));
                let planned = self.expand_view(&name, &sql);
                (self.place, self.by_guest) = around;
                planned?
            }
        };
        Ok(Found { name, prefix, planned, table: None })
    }

    /// The session's table or view that `written` means, with its stored name.
    pub(super) fn find_entry(&self, written: &Ident) -> Result<Option<(String, Entry)>> {
        self.catalog.entries(self.by_guest, |entries| {
            let found = names::find(written, entries.iter().map(|entry| (entry.0.as_str(), entry)))?;
            Ok(found.map(|(name, entry)| (name.clone(), entry.clone())))
        })
    }

    pub(super) fn unknown_table(&self, written: &ObjectName) -> Error {
        let written = dotted(written);
        misspelt(&written)
            .unwrap_or_else(|| names::unknown("table", &written, self.catalog.names().iter().map(String::as_str)))
    }

    /// The table at a path that SQL names.
    pub(super) fn open_path(&mut self, path: &str) -> Result<OpenTable> {
        self.open_path_as(path, None)
    }

    /// The same, in a `format` that is given.
    pub(super) fn open_path_as(&mut self, path: &str, format: Option<&TextFormat>) -> Result<OpenTable> {
        self.check_path(path)?;
        self.open(path, &self.catalog.storage, format)
    }

    fn open(&mut self, path: &str, storage: &Storage, format: Option<&TextFormat>) -> Result<OpenTable> {
        let key = format.map_or_else(|| path.to_owned(), |format| format!("{path}\0{format:?}"));
        if let Some(table) = self.opened.get(&key) {
            return Ok(table.clone());
        }
        // Opening a text file reads all of it.
        if nilas_store::is_remote(path) || format.is_some() || TextFormat::is_named_by(path) {
            self.may_wait()?;
        }
        let table = match format {
            Some(format) => self.catalog.noted(self.catalog.engine.open_text(path, format, storage).translate()?),
            None => self.catalog.open(path, storage)?,
        };
        self.opened.insert(key, table.clone());
        Ok(table)
    }

    pub(super) fn found(&self, name: String, prefix: Vec<String>, table: OpenTable) -> Result<Found> {
        let planned = Planned { plan: scan(&name, table.provider(&[]), self.context.options())?, depth: 0 };
        Ok(Found { name, prefix, planned, table: Some(table) })
    }

    fn expand_view(&mut self, name: &str, text: &str) -> Result<Planned> {
        if let Parsed::Statement(statement) = sql::parse(text)?
            && let Statement::CreateView(view) = *statement
        {
            let outermost = self.views.is_empty();
            let named = |error: Error| if outermost { error.within(format_args!("in view '{name}'")) } else { error };
            return self.plan_view(name, view).map_err(named);
        }
        Err(Error::internal(format_args!("view '{name}' has no definition")))
    }

    /// Plans a view's query, which sees nothing of the statement around it.
    pub(super) fn plan_view(&mut self, name: &str, view: CreateView) -> Result<Planned> {
        if self.views.iter().any(|open| open == name) {
            return Err(Error::invalid(format_args!("view '{name}' refers to itself")));
        }
        self.views.push(name.to_owned());
        let around = (std::mem::take(&mut self.scopes), std::mem::take(&mut self.with));
        let Planned { plan, depth } = self.plan_query(view.query)?;
        (self.scopes, self.with) = around;
        self.views.pop();
        let plan = rename(plan, view.columns.iter().map(|column| column.name.value.as_str()))?;
        Ok(Planned { plan: qualify(plan, name)?, depth })
    }
}

fn dotted(written: &ObjectName) -> String {
    written.0.iter().filter_map(|part| Some(part.as_ident()?.value.as_str())).collect::<Vec<_>>().join(".")
}

/// The error for a missing table whose name looks like a path, or like Spark's name of a metadata table.
fn misspelt(written: &str) -> Option<Error> {
    let (table, ending) = written.rsplit_once('.').unwrap_or_default();
    let hint = if written.contains('/') || matches!(ending, "parquet" | "vortex") || TextFormat::is_named_by(written) {
        "a path goes in single quotes".to_owned()
    } else {
        let subject = Subject::ALL.iter().find(|subject| subject.name() == ending)?;
        format!("if {table} is a table, write {table}${}", subject.name())
    };
    Some(Error::invalid(format_args!("no table named '{written}'; {hint}")))
}

/// The last part of a name, if the others name the session's own catalog and schema.
pub(super) fn session_name(written: &ObjectName) -> Result<Ident> {
    let mut parts = names::parts(written)?;
    let name = parts.pop().filter(|name| name.quote_style != Some('\''));
    name.filter(|_| is_own(&parts)).ok_or_else(|| {
        Error::invalid(format_args!(
            "{written} cannot name a table here: only the schema {SCHEMA} can be changed, and only FROM takes a path"
        ))
    })
}

/// Reads a table, with its zoned timestamps in the session's time zone if one is set.
pub(super) fn scan(
    name: &str,
    table: Arc<dyn TableProvider>,
    options: &datafusion::config::ConfigOptions,
) -> Result<LogicalPlan> {
    let scan = LogicalPlanBuilder::scan(TableReference::bare(name), provider_as_source(table), None).translate()?;
    let zoned = |data_type: &DataType| matches!(data_type, DataType::Timestamp(_, Some(_)));
    let zone = options.execution.time_zone.as_deref().filter(|zone| *zone != UTC);
    let Some(zone) = zone.filter(|_| scan.schema().fields().iter().any(|field| zoned(field.data_type()))) else {
        return scan.build().translate();
    };
    let columns = scan.schema().iter().map(|(qualifier, field)| {
        let column = Expr::Column(Column::from((qualifier, field)));
        match field.data_type() {
            DataType::Timestamp(unit, Some(_)) => {
                cast(column, DataType::Timestamp(*unit, Some(zone.into()))).alias(field.name())
            }
            _ => column,
        }
    });
    let columns: Vec<_> = columns.collect();
    qualify(scan.project(columns).and_then(LogicalPlanBuilder::build).translate()?, name)
}
