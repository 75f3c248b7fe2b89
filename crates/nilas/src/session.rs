//! A session: its tables and settings, and the running of one statement.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use datafusion::physical_plan::ExecutionPlan;
use futures::FutureExt;
use nilas_write::Target;
use parking_lot::Mutex;

use crate::bind::{Action, Destination, Export};
use crate::description::Description;
use crate::error::{Error, ErrorKind, Result, contain};
use crate::in_memory;
use crate::options::{Options, properties};
use crate::prepare::{Planner, apart};
use crate::rows::Rows;
use crate::session_catalog::{Catalog, Clash, Entry, anchored};
use crate::settings::Settings;

/// How often a statement starts anew after a conflict. Each time may cost all its work again.
const RERUNS: usize = 4;

/// Tables, views and settings, and the statements that use them.
///
/// A session may be shared between tasks, and may run several statements at once.
pub struct Session {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) settings: Mutex<Settings>,
    /// The plan of the statement that was started last, while it runs.
    latest: Mutex<Option<Weak<dyn ExecutionPlan>>>,
}

impl Session {
    /// A session without tables of its own. No catalog is contacted before a statement names it.
    pub fn new(options: Options) -> Result<Self> {
        let catalog = Arc::new(options.catalog_of_session()?);
        let session = Self::of(Settings::new(&options, &catalog)?, catalog);
        session.begin_statement().0.warm_up()?;
        Ok(session)
    }

    fn of(settings: Settings, catalog: Arc<Catalog>) -> Self {
        Self { catalog, settings: Mutex::new(settings), latest: Mutex::default() }
    }

    /// A session for someone who may use this one's tables and catalogs and nothing else, such as a server's client.
    ///
    /// It shares the cache and the memory limit. Its views, its `USE` and its settings are its own, and start as
    /// this session's are now. Its SQL cannot name a path or URL, or change a setting that bears on memory or files.
    /// Only if it is `writable` can it create, change and drop shared tables. Refusals are of the kind
    /// [`ErrorKind::Denied`](crate::ErrorKind::Denied).
    #[doc(hidden)]
    pub fn guest(&self, writable: bool) -> Self {
        let catalog = Arc::new(self.catalog.for_guest(writable));
        let settings = self.settings.lock().clone();
        Self::of(settings.for_guest(&catalog), catalog)
    }

    /// Gives `name` to the table at `path`, in place of whatever had that name.
    ///
    /// The path or URL is an Iceberg folder or metadata file, or a data file, folder or glob. Its schema is read now,
    /// and each statement sees the table as it stands when the statement starts. A relative path starts at the
    /// working folder as it is now.
    pub async fn register(&self, name: &str, path: &str) -> Result<()> {
        self.register_with(name, path, std::iter::empty::<(String, String)>()).await
    }

    /// As [`register`](Self::register), with properties for its store that win over [`Options::storage`].
    pub async fn register_with(
        &self,
        name: &str,
        path: &str,
        storage: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<()> {
        self.check_name(name)?;
        let (path, storage) = (anchored(path)?, self.catalog.storage.with_properties(&properties(storage)));
        let (is_local, catalog) = (!nilas_store::is_remote(&path), self.catalog.clone());
        let open = move || {
            let registered = catalog.open(&path, &storage)?.provider(&[]);
            Ok(Entry::Path { path, storage, ranges: None, registered })
        };
        let entry = if is_local { contain(open)?? } else { apart(open).await? };
        self.catalog.insert(name.to_owned(), entry, Clash::Replace)
    }

    /// Gives `name` to rows in memory, in place of whatever had that name.
    ///
    /// They are not copied, and do not count against the memory limit.
    pub fn register_batches(&self, name: &str, schema: SchemaRef, batches: Vec<RecordBatch>) -> Result<()> {
        self.check_name(name)?;
        self.catalog.insert(name.to_owned(), in_memory::given(schema, batches)?, Clash::Replace)
    }

    fn check_name(&self, name: &str) -> Result<()> {
        match name {
            _ if self.catalog.is_guest() => Err(Error::denied("a guest cannot register a table")),
            "" => Err(Error::invalid("a table's name cannot be empty")),
            _ => Ok(()),
        }
    }

    /// Forgets the table or view of exactly this name, and says whether it did. No file is touched.
    pub fn unregister(&self, name: &str) -> bool {
        self.catalog.remove(name).unwrap_or(false)
    }

    /// Starts one statement. Use [`split`](crate::split) for a script of several.
    ///
    /// A panic in the engine comes back as an [`ErrorKind::Internal`](crate::ErrorKind::Internal) error.
    pub async fn sql(&self, statement: &str) -> Result<Rows> {
        self.sql_with(statement, &[]).await
    }

    /// Starts one statement with values for its parameters, which are written `$1`, `$2` and so on, or each as `?`.
    ///
    /// Each array holds one value. Whatever it holds, it stays a value and never becomes SQL. It is a name or a path
    /// only as the argument of a function that takes one, such as `table_changes`.
    pub async fn sql_with(&self, statement: &str, parameters: &[ArrayRef]) -> Result<Rows> {
        // Boxed, so that callers' futures stay small and their types shallow.
        AssertUnwindSafe(self.run(statement, parameters).boxed()).catch_unwind().await.map_err(Error::from_panic)?
    }

    /// Writes the rows of `query` to the file at `path`, as `COPY` does, and returns how many there were.
    ///
    /// The options are `COPY`'s, such as `("header", "false")`. Neither they nor the path are read as SQL.
    /// If this fails or is dropped, a file that was there is untouched.
    pub async fn copy_to(&self, query: &str, path: &str, options: &[(&str, &str)]) -> Result<u64> {
        let options = options.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        let (planner, task) = self.begin_statement();
        let planner = Planner { output: Some(Destination { path: path.to_owned(), options }), ..planner };
        let copy = async {
            let Action::Copy(export, plan) = planner.prepare(query, &[]).await? else {
                return Err(Error::internal("a copy was planned as another statement"));
            };
            *self.latest.lock() = Some(Arc::downgrade(&plan));
            export.run(plan, &self.catalog.storage, task).await
        };
        AssertUnwindSafe(copy.boxed()).catch_unwind().await.map_err(Error::from_panic)?
    }

    /// The columns that a statement would return and the parameters that it takes. Nothing is run or changed.
    pub async fn describe(&self, statement: &str) -> Result<Description> {
        self.begin_statement().0.describe(statement).await
    }

    /// How much of its input the latest statement has scanned, from 0 to 1, while it runs and if it scans any.
    #[doc(hidden)]
    pub fn progress(&self) -> Option<f64> {
        let plan = self.latest.lock().as_ref()?.upgrade()?;
        nilas_exec::progress(&*plan)
    }

    /// What the user should know since the last call, such as a stale version hint. Each notice is given once.
    pub fn take_notices(&self) -> Vec<String> {
        let mut notices = self.catalog.take_notices();
        notices.extend(self.settings.lock().cluster.iter().flat_map(|cluster| cluster.take_notices()));
        notices
    }

    fn begin_statement(&self) -> (Planner, Arc<datafusion::execution::TaskContext>) {
        let Settings { state, task, place, .. } = self.settings.lock().begin_statement();
        (Planner { catalog: self.catalog.clone(), state, place, output: None }, task)
    }

    /// A statement that met a conflict has changed and returned nothing, so it can start anew from the next snapshot.
    async fn run(&self, sql: &str, parameters: &[ArrayRef]) -> Result<Rows> {
        for _ in 0..RERUNS {
            match self.run_once(sql, parameters).await {
                Err(error) if error.kind() == ErrorKind::Conflict => {}
                other => return other,
            }
        }
        self.run_once(sql, parameters).await
    }

    async fn run_once(&self, sql: &str, parameters: &[ArrayRef]) -> Result<Rows> {
        let (planner, task) = self.begin_statement();
        let action = planner.prepare(sql, parameters).await?;
        if let Action::Query(plan, ..)
        | Action::CreateTable(_, plan)
        | Action::Copy(_, plan)
        | Action::Write(_, Some(plan)) = &action
        {
            *self.latest.lock() = Some(Arc::downgrade(plan));
        }
        match action {
            Action::Query(plan, kind, headers) => return Rows::start(kind, plan, task, &headers),
            Action::Copy(export, plan) => {
                return Export::result(export.run(plan, &self.catalog.storage, task.clone()).await?, task);
            }
            Action::Set(change) => {
                let mut current = self.settings.lock();
                *current = current.changed(change, self.catalog.is_guest())?;
            }
            Action::Use(place) => self.settings.lock().place = Some(place),
            Action::CreateTable(creation, plan) => {
                if self.catalog.may_create(&creation.name, creation.clash)? {
                    self.catalog.insert(creation.name, in_memory::collect(plan, task).await?, creation.clash)?;
                }
            }
            Action::Register(creation, entry) => self.catalog.insert(creation.name, entry, creation.clash)?,
            Action::Drop(names, tables) => {
                for Target { catalog, namespace, name } in tables {
                    apart(move || catalog.drop_table(&namespace, &name).map_err(Error::from_change)).await?;
                }
                names.iter().try_for_each(|name| self.catalog.remove(name).map(drop))?;
            }
            Action::Write(job, plan) => return job.run(plan, task).await,
        }
        Ok(Rows::none())
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Session").field("tables", &self.catalog.names()).finish_non_exhaustive()
    }
}
