//! The names that a session knows, and the opening of the paths behind them.
//!
//! Only paths and SQL text are kept, never a snapshot or a plan, so each statement sees current data.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{SchemaProvider, TableProvider};
use datafusion::datasource::{TableType, ViewTable};
use datafusion::error::DataFusionError;
use datafusion::execution::memory_pool::MemoryReservation;
use nilas_exec::{DeclaredRanges, Engine, OpenTable};
use parking_lot::{Mutex, RwLock};

use crate::error::{Error, Result, Translate};

/// The catalog and the schema that hold every table of a session.
pub(crate) const CATALOG: &str = "nilas";
pub(crate) const SCHEMA: &str = "public";

/// What a name stands for.
#[derive(Clone, Debug)]
pub(crate) enum Entry {
    /// A table on disk. `registered` only describes it when the path can no longer be opened.
    Path { path: String, ranges: Option<Arc<DeclaredRanges>>, registered: Arc<dyn TableProvider> },
    /// The rows of `CREATE TABLE AS`, which count against the memory limit while the entry lives.
    Memory { rows: Arc<dyn TableProvider>, _reserved: Arc<MemoryReservation> },
    /// A `CREATE VIEW` statement. `declared` only describes its columns.
    View { sql: String, declared: Arc<ViewTable> },
}

impl Entry {
    fn description(&self) -> Arc<dyn TableProvider> {
        match self {
            Self::Path { registered: table, .. } | Self::Memory { rows: table, .. } => Arc::clone(table),
            Self::View { declared, .. } => Arc::clone(declared) as _,
        }
    }
}

#[derive(Debug, Default)]
struct Notices {
    seen: HashSet<String>,
    waiting: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Catalog {
    pub(crate) engine: Engine,
    pub(crate) entries: RwLock<BTreeMap<String, Entry>>,
    notices: Mutex<Notices>,
}

/// The path that means what `path` means now, wherever the working folder moves.
pub(crate) fn anchored(path: &str) -> Result<String> {
    let local = nilas_exec::local_path(path).map_err(|error| DataFusionError::External(error.into())).translate()?;
    if local.is_empty() || Path::new(local).is_absolute() {
        return Ok(local.to_owned());
    }
    let lost = |why: &dyn Display| Error::invalid(format_args!("cannot find '{path}' from the working folder: {why}"));
    let absolute = std::path::absolute(local).map_err(|error| lost(&error))?;
    absolute.into_os_string().into_string().map_err(|_| lost(&"its name is not UTF-8"))
}

impl Catalog {
    pub(crate) fn new(engine: Engine) -> Self {
        Self { engine, entries: RwLock::default(), notices: Mutex::default() }
    }

    /// The table at `path` as it stands now.
    pub(crate) fn open(&self, path: &str) -> Result<OpenTable> {
        let table = self.engine.open(path).translate()?;
        let mut notices = self.notices.lock();
        for notice in table.notices() {
            if notices.seen.insert(notice.clone()) {
                notices.waiting.push(notice.clone());
            }
        }
        Ok(table)
    }

    pub(crate) fn has_views(&self) -> bool {
        self.entries.read().values().any(|entry| matches!(entry, Entry::View { .. }))
    }

    pub(crate) fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.notices.lock().waiting)
    }

    /// Each name with the columns it had when it was made. Reads no file.
    pub(crate) fn schemas(&self) -> Vec<(String, SchemaRef)> {
        self.entries.read().iter().map(|(name, entry)| (name.clone(), entry.description().schema())).collect()
    }
}

/// Serves `information_schema` alone: statements find their tables through the binder.
#[async_trait]
impl SchemaProvider for Catalog {
    fn table_names(&self) -> Vec<String> {
        self.entries.read().keys().cloned().collect()
    }

    async fn table(&self, name: &str) -> datafusion::error::Result<Option<Arc<dyn TableProvider>>> {
        let entry = self.entries.read().get(name).cloned();
        if let Some(Entry::Path { path, .. }) = &entry
            && let Ok(table) = self.open(path)
        {
            return Ok(Some(table.provider(&[])));
        }
        Ok(entry.map(|entry| entry.description()))
    }

    async fn table_type(&self, name: &str) -> datafusion::error::Result<Option<TableType>> {
        Ok(self.entries.read().get(name).map(|entry| entry.description().table_type()))
    }

    fn table_exist(&self, name: &str) -> bool {
        self.entries.read().contains_key(name)
    }
}
