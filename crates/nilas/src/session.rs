//! A session: its tables and settings, and the running of one statement.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};

use datafusion::datasource::{MemTable, ViewTable};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_plan::ExecutionPlan;
use futures::FutureExt;
use parking_lot::Mutex;

use crate::bind::{Action, Creation, Headers};
use crate::catalog::{Catalog, Entry, anchored};
use crate::error::{Error, Result, Translate, contain};
use crate::prepare::{prepare, set_up_planner};
use crate::rows::{Rows, StatementKind};
use crate::settings::{Options, Settings};

/// Tables, views and settings, and the statements that use them.
///
/// A session may be shared between tasks, and may run several statements at once.
pub struct Session {
    catalog: Arc<Catalog>,
    settings: Mutex<Settings>,
    /// The plan of the statement that was started last, while it runs.
    latest: Mutex<Option<Weak<dyn ExecutionPlan>>>,
}

/// The names in one table or view.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TableNames {
    /// Its own name.
    pub name: String,
    /// Its columns, as they were when it was registered or created.
    pub columns: Vec<String>,
}

impl Session {
    /// A session without tables.
    pub fn new(options: Options) -> Result<Self> {
        let catalog = Arc::new(Catalog::new(options.engine()));
        let settings = Settings::new(&options, &catalog)?;
        set_up_planner(&catalog, &settings.state)?;
        Ok(Self { catalog, settings: Mutex::new(settings), latest: Mutex::default() })
    }

    /// Gives `name` to the table at `path`, in place of whatever had that name.
    ///
    /// The path is an Iceberg folder or metadata file, or a Parquet file, folder or glob. Its schema is read now,
    /// and each statement sees the table as it stands when the statement starts. A relative path starts at the
    /// working folder as it is now.
    pub async fn register(&self, name: &str, path: &str) -> Result<()> {
        if name.is_empty() {
            return Err(Error::invalid("a table's name cannot be empty"));
        }
        let path = anchored(path)?;
        let registered = contain(|| self.catalog.open(&path).map(|table| table.provider(&[])))??;
        self.catalog.entries.write().insert(name.to_owned(), Entry::Path { path, ranges: None, registered });
        Ok(())
    }

    /// Starts one statement. Use [`split`](crate::split) for a script of several.
    ///
    /// A panic in the engine comes back as an [`ErrorKind::Internal`](crate::ErrorKind::Internal) error.
    pub async fn sql(&self, statement: &str) -> Result<Rows> {
        // Boxed, so that callers' futures stay small and their types shallow.
        AssertUnwindSafe(self.run(statement).boxed()).catch_unwind().await.map_err(Error::from_panic)?
    }

    /// How much of its input the latest statement has scanned, from 0 to 1, while it runs and if it scans any.
    ///
    /// Unlike [`Rows::progress`], this can be asked from another thread, and while `CREATE TABLE AS` is awaited.
    pub fn progress(&self) -> Option<f64> {
        let plan = self.latest.lock().as_ref()?.upgrade()?;
        nilas_exec::progress(&*plan)
    }

    /// The session's tables and views in order of name, for completion. Reads no file.
    pub fn tables(&self) -> Vec<TableNames> {
        let tables = self.catalog.schemas().into_iter().map(|(name, schema)| {
            let columns = schema.fields().iter().map(|field| field.name().clone()).collect();
            TableNames { name, columns }
        });
        tables.collect()
    }

    /// What the user should know since the last call, such as a stale version hint. Each notice is given once.
    pub fn take_notices(&self) -> Vec<String> {
        self.catalog.take_notices()
    }

    async fn run(&self, sql: &str) -> Result<Rows> {
        let Settings { state, task, .. } = self.settings.lock().begin_statement();
        let action = prepare(sql, Arc::clone(&self.catalog), state).await?;
        if let Action::Query(plan, ..) | Action::CreateTable(_, plan) = &action {
            *self.latest.lock() = Some(Arc::downgrade(plan));
        }
        match action {
            Action::Query(plan, kind, headers) => return Rows::start(kind, plan, task, &headers),
            Action::Set(change) => {
                let mut current = self.settings.lock();
                *current = current.changed(change)?;
            }
            Action::CreateTable(creation, plan) => {
                if self.may_create(&creation)? {
                    let entry = collect(plan, task).await?;
                    self.catalog.entries.write().insert(creation.name, entry);
                }
            }
            Action::Register(creation, mut entry) => {
                if let Entry::Path { path, .. } = &mut entry {
                    *path = anchored(path)?;
                }
                if self.may_create(&creation)? {
                    self.catalog.entries.write().insert(creation.name, entry);
                }
            }
            Action::CreateView(creation, plan) => {
                if self.may_create(&creation)? {
                    let declared = Arc::new(ViewTable::new(plan, Some(sql.to_owned())));
                    self.catalog.entries.write().insert(creation.name, Entry::View { sql: sql.to_owned(), declared });
                }
            }
            Action::Drop(names) => self.catalog.entries.write().retain(|name, _| !names.contains(name)),
        }
        Ok(Rows::none())
    }

    fn may_create(&self, Creation { name, or_replace, if_not_exists }: &Creation) -> Result<bool> {
        match self.catalog.entries.read().contains_key(name) {
            true if *if_not_exists => Ok(false),
            true if !or_replace => Err(Error::invalid(format_args!("'{name}' already exists"))),
            _ => Ok(true),
        }
    }
}

/// Runs `plan` into an in-memory table.
async fn collect(plan: Arc<dyn ExecutionPlan>, task: Arc<TaskContext>) -> Result<Entry> {
    let reserved = MemoryConsumer::new("CREATE TABLE").register(task.memory_pool());
    let mut rows = Rows::start(StatementKind::Query, plan, task, &Headers::default())?;
    let mut batches = Vec::new();
    while let Some(batch) = rows.next_batch().await? {
        reserved.try_grow(batch.get_array_memory_size()).translate()?;
        batches.push(batch);
    }
    // A caller who gave up during the last step gets the chance to drop the statement before it takes effect.
    tokio::task::yield_now().await;
    let table = MemTable::try_new(rows.schema(), vec![batches]).translate()?;
    Ok(Entry::Memory { rows: Arc::new(table), _reserved: Arc::new(reserved) })
}

impl fmt::Debug for Session {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Session").field("tables", &self.catalog.entries.read().keys()).finish_non_exhaustive()
    }
}
