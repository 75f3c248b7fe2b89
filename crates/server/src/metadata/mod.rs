//! What a database browser asks for: catalogs, schemas, tables with their columns, keys, types and abilities.
//!
//! Filters are applied before anything is listed or opened, so a question about one table opens one table.

mod abilities;
mod type_list;

use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use arrow::compute::kernels::comparison::like;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow_flight::sql::metadata::{SqlInfoData, XdbcTypeInfoData};
use arrow_flight::sql::{Command, CommandGetTables};
use nilas::{Session, TableKind};
use serde_json::json;
use tonic::Status;

use crate::clients::Caller;
use crate::config::Limits;
use crate::{log, service, status};

const TABLE: &str = "TABLE";
const VIEW: &str = "VIEW";

pub(crate) struct Metadata {
    abilities: SqlInfoData,
    types: XdbcTypeInfoData,
}

impl Metadata {
    pub(crate) fn new(writable: bool, limits: &Limits) -> arrow_flight::error::Result<Self> {
        Ok(Self { abilities: abilities::list(writable, limits)?, types: type_list::list()? })
    }

    /// The columns of the answer to `command`.
    pub(crate) fn schema(&self, command: &Command) -> Result<SchemaRef, Status> {
        Ok(match command.clone() {
            Command::CommandGetCatalogs(command) => command.into_builder().schema(),
            Command::CommandGetDbSchemas(command) => command.into_builder().schema(),
            Command::CommandGetTables(command) => command.into_builder().schema(),
            Command::CommandGetTableTypes(command) => command.into_builder().schema(),
            Command::CommandGetSqlInfo(_) => self.abilities.schema(),
            Command::CommandGetXdbcTypeInfo(_) => self.types.schema(),
            Command::CommandGetPrimaryKeys(_) => primary_keys(),
            Command::CommandGetImportedKeys(_)
            | Command::CommandGetExportedKeys(_)
            | Command::CommandGetCrossReference(_) => foreign_keys(),
            other => return Err(service::unsupported(&other)),
        })
    }

    pub(crate) async fn rows(&self, command: Command, caller: &Caller) -> Result<RecordBatch, Status> {
        let session = &caller.client.session;
        let built = match command {
            Command::CommandGetCatalogs(command) => {
                let mut builder = command.into_builder();
                session.catalogs().map_err(status::of_engine)?.into_iter().for_each(|catalog| builder.append(catalog));
                builder.build()
            }
            Command::CommandGetDbSchemas(command) => {
                let found = schemas(session, &command.catalog, &command.db_schema_filter_pattern).await?;
                let mut builder = command.into_builder();
                found.into_iter().for_each(|(catalog, schema)| builder.append(catalog, schema));
                builder.build()
            }
            Command::CommandGetTables(command) => return tables(command, caller).await,
            Command::CommandGetTableTypes(command) => {
                let mut builder = command.into_builder();
                [TABLE, VIEW].into_iter().for_each(|kind| builder.append(kind));
                builder.build()
            }
            Command::CommandGetSqlInfo(command) => command.into_builder(&self.abilities).build(),
            Command::CommandGetXdbcTypeInfo(command) => command.into_builder(&self.types).build(),
            // No table has keys.
            other => Ok(RecordBatch::new_empty(self.schema(&other)?)),
        };
        built.map_err(status::internal)
    }
}

/// `name` as SQL that names nothing else.
pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The items whose names are `LIKE` the pattern, if there is one.
fn matching<T>(items: Vec<T>, name: impl Fn(&T) -> &str, pattern: &Option<String>) -> Result<Vec<T>, Status> {
    let Some(pattern) = pattern else { return Ok(items) };
    let names = StringArray::from_iter_values(items.iter().map(name));
    let refuse = |error: ArrowError| status::invalid(format_args!("cannot match the pattern: {error}"));
    let matches = like(&names, &StringArray::new_scalar(pattern)).map_err(refuse)?;
    Ok(items.into_iter().zip(matches.values()).filter_map(|(item, matches)| matches.then_some(item)).collect())
}

async fn schemas(
    session: &Session,
    only: &Option<String>,
    pattern: &Option<String>,
) -> Result<Vec<(String, String)>, Status> {
    let mut found = Vec::new();
    for catalog in session.catalogs().map_err(status::of_engine)? {
        if only.as_ref().is_none_or(|only| *only == catalog) {
            let schemas = session.schemas(&catalog).await.map_err(status::of_engine)?;
            found.extend(
                matching(schemas, String::as_str, pattern)?.into_iter().map(|schema| (catalog.clone(), schema)),
            );
        }
    }
    Ok(found)
}

async fn tables(command: CommandGetTables, caller: &Caller) -> Result<RecordBatch, Status> {
    let (session, mut found) = (&caller.client.session, Vec::new());
    for (catalog, schema) in schemas(session, &command.catalog, &command.db_schema_filter_pattern).await? {
        let listed = session.table_list(&catalog, &schema).await.map_err(status::of_engine)?;
        for (table, kind) in matching(listed, |(name, _)| name, &command.table_name_filter_pattern)? {
            let kind = if kind == TableKind::View { VIEW } else { TABLE };
            if command.table_types.is_empty() || command.table_types.iter().any(|wanted| wanted == kind) {
                found.push(([catalog.clone(), schema.clone(), table], kind));
            }
        }
    }
    let (mut builder, alone) = (command.into_builder(), found.len() == 1);
    for ([catalog, schema, table], kind) in found {
        let mut columns = Arc::new(Schema::empty());
        if builder.include_schema() {
            let name = [&catalog, &schema, &table].map(|part| quoted(part)).join(".");
            match session.describe(&format!("SELECT * FROM {name}")).await {
                Ok(description) => columns = caller.driver.result_schema(&description.schema),
                Err(error) if alone => return Err(status::of_engine(error)),
                // One broken table must not hide the others.
                Err(_) => log::event("notice", json!({ "message": format!("cannot read the columns of {name}") })),
            }
            tokio::task::coop::consume_budget().await;
        }
        builder.append(catalog, schema, table, kind, &columns).map_err(status::internal)?;
    }
    builder.build().map_err(status::internal)
}

fn text(name: &str, nullable: bool) -> Field {
    Field::new(name, DataType::Utf8, nullable)
}

/// The four names of a key's column, each with `prefix`.
fn key_column(prefix: &str) -> impl Iterator<Item = Field> {
    let parts = [("catalog", true), ("db_schema", true), ("table", false), ("column", false)];
    parts.into_iter().map(move |(part, nullable)| text(&format!("{prefix}{part}_name"), nullable))
}

fn primary_keys() -> SchemaRef {
    let rest = [text("key_name", true), Field::new("key_sequence", DataType::Int32, false)];
    Arc::new(Schema::new(key_column("").chain(rest).collect::<Vec<_>>()))
}

fn foreign_keys() -> SchemaRef {
    let rest = [
        Field::new("key_sequence", DataType::Int32, false),
        text("fk_key_name", true),
        text("pk_key_name", true),
        Field::new("update_rule", DataType::UInt8, false),
        Field::new("delete_rule", DataType::UInt8, false),
    ];
    Arc::new(Schema::new(key_column("pk_").chain(key_column("fk_")).chain(rest).collect::<Vec<_>>()))
}
