//! Runs a bound statement that changes a catalog or one of its tables, on a thread that may block.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use nilas_catalog::Catalog as IcebergCatalog;
use nilas_exec::{Counts, Feed, Stop};
use nilas_scan::Condition;
use nilas_store::Properties;
use nilas_write::{
    Alteration, Change, Command, Committed, Definition, Expiry, Files, Resources, Rewrite, RowOptions, SortField,
    Target, Transaction,
};
use tokio::runtime::Handle;

use crate::catalogs::Place;
use crate::error::{Error, Result, Translate, contain};
use crate::rows::{Rows, StatementKind};
use crate::session_catalog::Clash;

/// All of a statement that writes but its plan. Nothing has been written or changed yet.
pub(crate) struct Job {
    pub(crate) work: Work,
    pub(crate) stop: Stop,
}

pub(crate) enum Work {
    CreateSchema { catalog: Arc<dyn IcebergCatalog>, place: Place, properties: Properties, if_not_exists: bool },
    DropSchema(Arc<dyn IcebergCatalog>, Place),
    CreateTable { target: Target, resources: Resources, definition: Definition, clash: Clash },
    Table(Transaction, Edit),
}

/// A change of a table that exists.
pub(crate) enum Edit {
    /// The plan's rows become files, and the function says what those are to the table.
    Insert(fn(Files) -> Change),
    /// The plan's rows are only counted.
    Truncate,
    /// The plan is one for [`Feed::changes`]. Without a `command`, it overwrites some of the table's rows.
    Rows {
        command: Option<Command>,
        matches_once: bool,
        read: Condition,
    },
    Compact(Condition),
    /// The plan gives the rows of the chosen files with their lineage.
    Sort(Rewrite, Vec<SortField>),
    ConvertDeletes,
    Alter(Vec<Alteration>),
    Expire(Expiry),
    Rollback(i64),
}

impl Job {
    /// What the statement returns: nothing, or one row of numbers.
    pub(crate) fn result(&self) -> (StatementKind, SchemaRef) {
        use StatementKind::{Change, Command as Nothing, Query};
        let edit = if let Work::Table(_, edit) = &self.work { Some(edit) } else { None };
        let (kind, names): (_, &[&str]) = match edit {
            None | Some(Edit::Alter(_)) => (Nothing, &[]),
            Some(Edit::Rows { command: Some(Command::Merge), .. }) => {
                (Change, &["count", "inserted", "updated", "deleted"])
            }
            Some(Edit::Insert(_) | Edit::Truncate | Edit::Rows { .. }) => (Change, &["count"]),
            Some(Edit::Compact(_) | Edit::Sort(..) | Edit::ConvertDeletes) => {
                (Query, &["removed_data_files", "added_data_files", "removed_delete_files", "added_delete_files"])
            }
            Some(Edit::Expire(_)) => (Query, &EXPIRED),
            Some(Edit::Rollback(_)) => (Query, &["previous_snapshot_id", "current_snapshot_id"]),
        };
        let fields = names.iter().map(|name| Field::new(*name, DataType::Int64, false));
        (kind, Arc::new(Schema::new(fields.collect::<Vec<_>>())))
    }

    /// If the future is dropped before the commit is sent, there is none, and the thread removes what it wrote.
    pub(crate) async fn run(self, plan: Option<Arc<dyn ExecutionPlan>>, task: Arc<TaskContext>) -> Result<Rows> {
        let ((kind, schema), _guard) = (self.result(), self.stop.on_drop());
        let feed = plan.map(|plan| Feed { plan, task: task.clone(), runtime: Handle::current(), stop: self.stop });
        let running = tokio::task::spawn_blocking(move || contain(|| self.work.run(feed.as_ref())));
        let numbers = running.await.map_err(Error::internal)???;
        if kind == StatementKind::Command { Ok(Rows::none()) } else { Rows::of_numbers(kind, schema, &numbers, task) }
    }
}

const EXPIRED: [&str; 6] = [
    "expired_snapshots",
    "deleted_data_files",
    "deleted_delete_files",
    "deleted_manifests",
    "deleted_manifest_lists",
    "deleted_statistics_files",
];

impl Work {
    fn run(self, feed: Option<&Feed>) -> Result<Vec<i64>> {
        match self {
            Self::Table(transaction, edit) => return edit.run(transaction, feed),
            Self::CreateSchema { catalog, place, properties, if_not_exists } => {
                if !catalog.create_namespace(&place.namespace, &properties).map_err(Error::from_change)?
                    && !if_not_exists
                {
                    return Err(Error::invalid(format_args!("the schema {place} already exists")));
                }
            }
            Self::DropSchema(catalog, place) => {
                _ = catalog.drop_namespace(&place.namespace).map_err(Error::from_change)?
            }
            Self::CreateTable { target, resources, definition, clash } => {
                let made = match Transaction::create(target, resources, &definition, clash == Clash::Replace) {
                    Ok(transaction) => {
                        let files = feed.map(|feed| feed.rows(&transaction, RowOptions::default()));
                        transaction.commit(Change::Append(files.transpose().translate()?.unwrap_or_default())).map(drop)
                    }
                    Err(error) => Err(error),
                };
                match made {
                    Err(error) if error.kind() == nilas_write::ErrorKind::Exists && clash == Clash::Keep => {}
                    other => other.translate()?,
                }
            }
        }
        Ok(Vec::new())
    }
}

impl Edit {
    fn run(self, transaction: Transaction, feed: Option<&Feed>) -> Result<Vec<i64>> {
        let feed = || feed.ok_or_else(|| Error::internal("a statement that writes rows has no plan"));
        let files_of = |done: Committed| {
            vec![done.removed_data_files, done.added_data_files, done.removed_delete_files, done.added_delete_files]
        };
        let counts = match self {
            Self::Insert(change) => {
                let files = feed()?.rows(&transaction, RowOptions::default()).translate()?;
                let rows = files.rows();
                transaction.commit(change(files)).map(|_| vec![rows])
            }
            Self::Truncate => {
                let rows = feed()?.count().translate()?;
                transaction.commit(Change::Overwrite(Files::default())).map(|_| vec![rows])
            }
            Self::Rows { command, matches_once, read } => {
                let (positions, added, counts) = feed()?.changes(&transaction, matches_once).translate()?;
                let Counts { inserted, updated, deleted } = counts;
                let counts = match command {
                    Some(Command::Merge) => vec![inserted + updated + deleted, inserted, updated, deleted],
                    Some(_) => vec![updated + deleted],
                    None => vec![inserted],
                };
                let command = command.unwrap_or(Command::Merge);
                transaction.commit(Change::Rows { command, deleted: positions, added, read }).map(|_| counts)
            }
            Self::Compact(filter) => {
                let chosen = transaction.choose_files(&filter, false).translate()?;
                let files = transaction.rewrite(&chosen).translate()?;
                transaction.commit(Change::Rewrite(chosen, files)).map(files_of)
            }
            Self::Sort(chosen, order) => {
                let options = RowOptions { lineage: transaction.has_lineage(), order };
                let files = feed()?.rows(&transaction, options).translate()?;
                transaction.commit(Change::Rewrite(chosen, files)).map(files_of)
            }
            Self::ConvertDeletes => transaction.convert_equality_deletes().map(files_of),
            Self::Alter(changes) => transaction.alter(&changes).map(|()| Vec::new()),
            Self::Expire(expiry) => transaction.expire_snapshots(&expiry).map(|it| {
                let deletes = it.position_delete_files + it.equality_delete_files;
                vec![it.snapshots, it.data_files, deletes, it.manifests, it.manifest_lists, it.statistics_files]
            }),
            Self::Rollback(id) => return Ok(vec![transaction.rollback_to_snapshot(id).translate()?, id]),
        };
        Ok(counts.translate()?.into_iter().map(u64::cast_signed).collect())
    }
}
