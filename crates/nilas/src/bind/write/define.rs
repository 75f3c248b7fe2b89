//! Binds `CREATE TABLE`, `CREATE SCHEMA` and `DROP SCHEMA`, and keeps a guest from choosing where files go.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, TimeUnit};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::sqlparser::ast::{Ident, ObjectName, Query};
use nilas_write::{Alteration, Definition, ICEBERG_TYPE};

use super::rows::numbered;
use crate::bind::context::INFORMATION_SCHEMA;
use crate::bind::namespaces::{is_own, own_place};
use crate::bind::{Action, Binder, analyzed_schema, names};
use crate::error::{Error, Result, Translate};
use crate::session_catalog::{CATALOG, Clash, anchored};
use crate::sql::write::{CreateSchema, CreateTable, TableBody};
use crate::write::Work;

/// Parts of the names of properties that say where files go, what code writes them, or whether they may be removed.
const NOT_FOR_GUESTS: [&str; 4] = ["path", "location", "impl", "gc."];

impl Binder<'_> {
    pub(super) fn create_any_table(&mut self, create: CreateTable) -> Result<Action> {
        let CreateTable { name: written, replace, must_exist, if_not_exists, body } = create;
        let parts = names::parts(&written)?;
        let Some((name, before)) = parts.split_last() else { return Err(Error::internal("a name without parts")) };
        if self.is_for_memory(before, name)? {
            if must_exist || body.is_ok_and(|body| body.has_clauses) {
                return Err(Error::unsupported(format_args!(
                    "REPLACE TABLE or an option in CREATE TABLE for a table in memory (to make {written} an Iceberg table, \
                     give a warehouse or name a catalog's schema)"
                )));
            }
            let place = self.place()?;
            if before.is_empty() && place.catalog != CATALOG && self.find_entry(name)?.is_none() {
                self.catalog.note(format!(
                    "{name} is a table in memory, and ends with the session: to store it, name a schema of {place}"
                ));
            }
            return self.statement(crate::sql::parse(&self.text)?);
        }
        let TableBody { mut definition, query, .. } = *body.translate()?;
        self.check_properties(definition.properties.keys())?;
        if let Some(location) = &mut definition.location {
            self.check_path(location)?;
            *location = anchored(location)?;
        }
        let (place, stored) = self.place_of_new(before, name)?;
        let clash = match (if_not_exists, replace) {
            (true, true) => return Err(Error::invalid("a statement cannot have both REPLACE and IF NOT EXISTS")),
            (true, false) => Clash::Keep,
            (false, true) => Clash::Replace,
            (false, false) => Clash::Fail,
        };
        if must_exist && self.find_listed(before, name)?.is_none() {
            return Err(self.unlisted(before, name)?.unwrap_or_else(|| self.unknown_table(&written)));
        }
        let plan = query.map(|query| self.first_rows(&mut definition, query)).transpose()?;
        let target = self.address(&place, &stored)?;
        Ok(self.job(Work::CreateTable { target, resources: self.resources(), definition, clash }, plan))
    }

    /// A bare name is a catalog's table if the session stands in one of its schemas, and has no such name itself.
    fn is_for_memory(&self, before: &[Ident], name: &Ident) -> Result<bool> {
        if name.quote_style == Some('\'') || !before.is_empty() {
            return Ok(name.quote_style == Some('\'') || is_own(before));
        }
        Ok(self.find_entry(name)?.is_some() || self.place().map(|it| it.namespace.is_empty() || it == own_place())?)
    }

    /// Plans the query of `CREATE TABLE AS`. It gives the columns, unless they were listed.
    fn first_rows(&mut self, definition: &mut Definition, query: Box<Query>) -> Result<LogicalPlan> {
        let Definition { columns, properties, .. } = definition;
        let has_nanos = properties.get("format-version").is_some_and(|version| version.trim() == "3");
        if !columns.is_empty() {
            let fields: Fields = columns.iter().map(|column| optional(column, has_nanos)).collect();
            let rows = self.plan_for(&fields, query)?;
            let values = rows.schema().columns().into_iter().map(Expr::Column).zip(&fields);
            return numbered(rows, values.map(|(value, field)| nilas_exec::assigned(value, field)));
        }
        let rows = self.plan_query(query)?.plan;
        let schema = analyzed_schema(rows.clone(), self.context.state)?;
        columns.extend(
            self.headers.restore(&schema).unwrap_or(schema).fields().iter().map(|field| optional(field, has_nanos)),
        );
        for column in nilas_exec::uuid_columns(&rows) {
            columns[column].metadata_mut().insert(ICEBERG_TYPE.to_owned(), "uuid".to_owned());
        }
        Ok(rows)
    }

    pub(super) fn create_schema(&mut self, create: CreateSchema) -> Result<Action> {
        let CreateSchema { name, if_not_exists, mut properties } = create;
        self.check_properties(properties.keys())?;
        if let Some(location) = properties.get_mut("location") {
            *location = anchored(location)?;
        }
        let (place, _) = self.schema_named(&names::parts(&name)?)?;
        let catalog = self.catalog.catalogs.require(&place.catalog)?;
        let first = [Ident::new(&place.namespace[0])];
        if place.catalog == CATALOG && (is_own(&first) || names::matches(&first[0], INFORMATION_SCHEMA)) {
            return Err(Error::invalid(format_args!("the name {} is the session's own", first[0])));
        }
        Ok(self.job(Work::CreateSchema { catalog, place, properties, if_not_exists }, None))
    }

    pub(super) fn drop_schema(&mut self, name: &ObjectName, if_exists: bool) -> Result<Action> {
        match self.schema_named(&names::parts(name)?)? {
            (place, _) if place == own_place() => Err(Error::invalid("the session's own schema cannot be dropped")),
            (place, None) => {
                let catalogs = &self.catalog.catalogs;
                // The catalog checks this too, but its refusal does not say that the statement is to blame.
                if [catalogs.tables(&place), catalogs.children(&place)].iter().flatten().any(|names| !names.is_empty())
                {
                    return Err(Error::invalid(format_args!("the schema {place} is not empty")));
                }
                Ok(self.job(Work::DropSchema(self.catalog.catalogs.require(&place.catalog)?, place), None))
            }
            _ if if_exists => Ok(Action::Drop(Vec::new(), Vec::new())),
            (_, Some(missing)) => Err(missing),
        }
    }

    pub(super) fn check_alterations(&self, changes: &[Alteration]) -> Result<()> {
        changes.iter().try_for_each(|change| match change {
            Alteration::SetProperties(properties) => self.check_properties(properties.keys()),
            Alteration::UnsetProperties(keys) => self.check_properties(keys.iter()),
            _ => Ok(()),
        })
    }

    fn check_properties<'k>(&self, mut keys: impl Iterator<Item = &'k String>) -> Result<()> {
        let is_barred = |key: &&String| NOT_FOR_GUESTS.iter().any(|part| key.to_lowercase().contains(part));
        match keys.find(is_barred).filter(|_| self.by_guest) {
            Some(key) => {
                Err(Error::denied(format_args!("a client cannot change '{key}', which bears on the server's files")))
            }
            None => Ok(()),
        }
    }
}

/// The field as a new table takes it from a query: optional at every depth but a map's keys, and with nanoseconds only
/// if the table's version has them.
fn optional(field: &Field, has_nanos: bool) -> Field {
    let part = |part: &FieldRef| Arc::new(optional(part, has_nanos));
    let data_type = match field.data_type() {
        nanos @ DataType::Timestamp(TimeUnit::Nanosecond, zone) if has_nanos => {
            let kind = if zone.is_some() { "timestamptz_ns" } else { "timestamp_ns" };
            return Field::new(field.name(), nanos.clone(), true)
                .with_metadata([(ICEBERG_TYPE.into(), kind.into())].into());
        }
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(part).collect()),
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::FixedSizeList(item, _)
        | DataType::ListView(item)
        | DataType::LargeListView(item) => DataType::List(part(item)),
        DataType::Map(entries, _) if let DataType::Struct(pair) = entries.data_type() => {
            let pair = pair.iter().enumerate().map(|(at, field)| optional(field, has_nanos).with_nullable(at > 0));
            DataType::Map(Arc::new(Field::new("entries", DataType::Struct(pair.collect()), false)), false)
        }
        other => other.clone(),
    };
    Field::new(field.name(), data_type, true)
}
