//! The names that a session knows, and the opening of the tables behind them.
//!
//! Only paths and SQL text are kept, never a snapshot or a plan, so each statement sees current data.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{SchemaProvider, TableProvider};
use datafusion::datasource::{TableType, ViewTable};
use datafusion::execution::memory_pool::MemoryReservation;
use nilas_catalog::LoadedTable;
use nilas_exec::{DeclaredRanges, Engine, OpenTable};
use nilas_store::{Storage, is_remote};
use parking_lot::{Mutex, RwLock};

use crate::catalogs::{Catalogs, Place};
use crate::error::{Error, Result, Translate};

/// The catalog and the schema that hold a session's own tables and views.
pub(crate) const CATALOG: &str = "nilas";
pub(crate) const SCHEMA: &str = "public";

/// A view's text and plan lie outside the memory limit, so a guest cannot be allowed any number of them.
const MAX_GUEST_VIEWS: usize = 100;

/// Whether a name stands for rows or for a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
#[non_exhaustive]
pub enum TableKind {
    /// A table of a catalog, at a path or in memory.
    Table,
    /// A view.
    View,
}

/// The names in one table or view.
#[derive(Clone, Debug)]
#[doc(hidden)]
#[non_exhaustive]
pub struct TableNames {
    /// Its own name.
    pub name: String,
    /// Its columns, as they were when it was registered or created.
    pub columns: Vec<String>,
    /// The path or URL that it was registered with, without any password or query.
    pub path: Option<String>,
}

/// What a name stands for.
#[derive(Clone, Debug)]
pub(crate) enum Entry {
    /// A stored table. `registered` only describes it when the path can no longer be opened.
    Path { path: String, storage: Storage, ranges: Option<Arc<DeclaredRanges>>, registered: Arc<dyn TableProvider> },
    /// The rows of `CREATE TABLE AS` count against the memory limit while the entry lives. A caller's own do not.
    Memory { rows: Arc<dyn TableProvider>, reserved: Option<Arc<MemoryReservation>> },
    /// A `CREATE VIEW` statement, and where the session stood then. `declared` only describes its columns.
    View { sql: String, place: Option<Place>, by_guest: bool, declared: Arc<ViewTable> },
}

impl Entry {
    fn description(&self) -> Arc<dyn TableProvider> {
        match self {
            Self::Path { registered: table, .. } | Self::Memory { rows: table, .. } => Arc::clone(table),
            Self::View { declared, .. } => Arc::clone(declared) as _,
        }
    }

    pub(crate) fn kind(&self) -> TableKind {
        if matches!(self, Self::View { .. }) { TableKind::View } else { TableKind::Table }
    }
}

type Entries = RwLock<BTreeMap<String, Entry>>;

#[derive(Debug, Default)]
struct Notices {
    seen: HashSet<String>,
    waiting: Vec<String>,
}

/// What a server's client has apart from its host.
#[derive(Debug)]
struct Guest {
    writable: bool,
    /// They come before the shared names.
    views: Entries,
}

#[derive(Debug)]
pub(crate) struct Catalog {
    pub(crate) engine: Arc<Engine>,
    /// For paths that no catalog gave.
    pub(crate) storage: Storage,
    pub(crate) catalogs: Arc<Catalogs>,
    shared: Arc<Entries>,
    guest: Option<Guest>,
    notices: Mutex<Notices>,
}

/// The path that means what `path` means now, wherever the working folder moves.
pub(crate) fn anchored(path: &str) -> Result<String> {
    let local = nilas_scan::local_path(path).map_err(|error| Error::from_scan(&error))?;
    if local.is_empty() || is_remote(local) || Path::new(local).is_absolute() {
        return Ok(local.to_owned());
    }
    let lost = |why: &dyn Display| Error::invalid(format_args!("cannot find '{path}' from the working folder: {why}"));
    let absolute = std::path::absolute(local).map_err(|error| lost(&error))?;
    absolute.into_os_string().into_string().map_err(|_| lost(&"its name is not UTF-8"))
}

impl Catalog {
    pub(crate) fn new(engine: Engine, storage: Storage, catalogs: Catalogs) -> Self {
        let (engine, catalogs) = (Arc::new(engine), Arc::new(catalogs));
        Self { engine, storage, catalogs, shared: Arc::default(), guest: None, notices: Mutex::default() }
    }

    /// The same tables and catalogs, as a guest has them. A guest's guest has no more rights than it has.
    pub(crate) fn for_guest(&self, writable: bool) -> Self {
        let writable = writable && self.guest.as_ref().is_none_or(|host| host.writable);
        Self {
            engine: self.engine.clone(),
            storage: self.storage.clone(),
            catalogs: self.catalogs.clone(),
            shared: self.shared.clone(),
            guest: Some(Guest { writable, views: Entries::default() }),
            notices: Mutex::default(),
        }
    }

    pub(crate) fn is_guest(&self) -> bool {
        self.guest.is_some()
    }

    /// Fails if the session may not do `what`, which changes what other sessions see.
    pub(crate) fn check_writable(&self, what: &str) -> Result<()> {
        match self.guest {
            Some(Guest { writable: false, .. }) => Err(Error::denied(format_args!("{what}: the server is read-only"))),
            _ => Ok(()),
        }
    }

    /// The table at `path` as it stands now.
    pub(crate) fn open(&self, path: &str, storage: &Storage) -> Result<OpenTable> {
        Ok(self.noted(self.engine.open(path, storage).translate()?))
    }

    pub(crate) fn open_loaded(&self, loaded: LoadedTable) -> Result<OpenTable> {
        let LoadedTable { metadata_location, metadata, storage } = loaded;
        Ok(self.noted(self.engine.open_listed(&metadata_location, metadata.as_deref(), &storage).translate()?))
    }

    pub(crate) fn noted(&self, table: OpenTable) -> OpenTable {
        table.notices().iter().cloned().for_each(|notice| self.note(notice));
        table
    }

    pub(crate) fn note(&self, notice: String) {
        let mut notices = self.notices.lock();
        if notices.seen.insert(notice.clone()) {
            notices.waiting.push(notice);
        }
    }

    pub(crate) fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.notices.lock().waiting)
    }

    /// Shows `look` the names in order. A guest's own views are among them only `with_own`.
    pub(crate) fn entries<T>(&self, with_own: bool, look: impl FnOnce(&BTreeMap<String, Entry>) -> T) -> T {
        let own = self.guest.as_ref().filter(|_| with_own).map(|guest| guest.views.read().clone());
        match own.filter(|own| !own.is_empty()) {
            Some(own) => {
                let all = self.shared.read().clone().into_iter().chain(own).collect();
                look(&all)
            }
            None => look(&self.shared.read()),
        }
    }

    fn entry(&self, name: &str) -> Option<Entry> {
        self.entries(true, |entries| entries.get(name).cloned())
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.entries(true, |entries| entries.keys().cloned().collect())
    }

    pub(crate) fn has_views(&self) -> bool {
        self.entries(true, |entries| entries.values().any(|entry| entry.kind() == TableKind::View))
    }

    /// Each name with the columns it had when it was made. Reads no file.
    pub(crate) fn tables(&self) -> Vec<TableNames> {
        let names = |(name, entry): (&String, &Entry)| TableNames {
            name: name.clone(),
            columns: entry.description().schema().fields().iter().map(|field| field.name().clone()).collect(),
            path: if let Entry::Path { path, .. } = entry { Some(nilas_store::redact(path).into()) } else { None },
        };
        self.entries(true, |entries| entries.iter().map(names).collect())
    }

    /// Whether a statement may give `name` to something new, or should do nothing.
    pub(crate) fn may_create(&self, name: &str, clash: Clash) -> Result<bool> {
        self.entry(name).map_or(Ok(true), |existing| self.may_replace(name, &existing, clash))
    }

    fn may_replace(&self, name: &str, existing: &Entry, clash: Clash) -> Result<bool> {
        match clash {
            Clash::Keep => Ok(false),
            Clash::Fail => Err(Error::invalid(format_args!("'{name}' already exists"))),
            Clash::Replace => self.check_removable(name, existing).map(|()| true),
        }
    }

    /// A guest may remove its own views, and tables that SQL made. What its host registered stays.
    pub(crate) fn check_removable(&self, name: &str, entry: &Entry) -> Result<()> {
        match entry {
            Entry::View { by_guest: true, .. } => Ok(()),
            Entry::Memory { reserved: Some(_), .. } => self.check_writable(&format!("cannot remove '{name}'")),
            _ if self.is_guest() => Err(Error::denied(format_args!("cannot remove '{name}': the server was given it"))),
            _ => Ok(()),
        }
    }

    /// Gives `name` to `entry`. Of two statements that create one name at once, the later meets the clash.
    pub(crate) fn insert(&self, name: String, entry: Entry, clash: Clash) -> Result<()> {
        let mut shared = self.shared.write();
        let mut views = self.guest.as_ref().map(|guest| guest.views.write());
        let existing = views.as_ref().and_then(|views| views.get(&name)).or(shared.get(&name));
        if !existing.map_or(Ok(true), |existing| self.may_replace(&name, existing, clash))? {
            return Ok(());
        }
        match views.as_mut() {
            Some(views) if entry.kind() == TableKind::View => {
                if views.len() >= MAX_GUEST_VIEWS && !views.contains_key(&name) {
                    return Err(Error::invalid(format_args!("a client has at most {MAX_GUEST_VIEWS} views")));
                }
                views.insert(name, entry);
            }
            views => {
                views.and_then(|views| views.remove(&name));
                shared.insert(name, entry);
            }
        }
        Ok(())
    }

    /// Forgets `name`, and says whether there was one.
    pub(crate) fn remove(&self, name: &str) -> Result<bool> {
        let mut shared = self.shared.write();
        if self.guest.as_ref().is_some_and(|guest| guest.views.write().remove(name).is_some()) {
            return Ok(true);
        }
        shared.get(name).map_or(Ok(()), |entry| self.check_removable(name, entry))?;
        Ok(shared.remove(name).is_some())
    }

    /// Every namespace of a catalog, at any depth.
    pub(crate) fn schemas_in(&self, catalog: &str) -> Result<Vec<Vec<String>>> {
        let mut schemas = self.catalogs.descendants(&Place { catalog: catalog.to_owned(), namespace: Vec::new() })?;
        if catalog == CATALOG {
            schemas.retain(|schema| *schema != [SCHEMA]);
            schemas.push(vec![SCHEMA.to_owned()]);
        }
        Ok(schemas)
    }

    pub(crate) fn tables_in(&self, place: &Place) -> Result<Vec<(String, TableKind)>> {
        if place.catalog == CATALOG && place.namespace == [SCHEMA] {
            return Ok(
                self.entries(true, |entries| entries.iter().map(|(name, it)| (name.clone(), it.kind())).collect())
            );
        }
        Ok(self.catalogs.tables(place)?.into_iter().map(|name| (name, TableKind::Table)).collect())
    }
}

/// What to do if a new name is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clash {
    Fail,
    Keep,
    Replace,
}

/// Serves `information_schema` alone: statements find their tables through the binder.
#[async_trait]
impl SchemaProvider for Catalog {
    fn table_names(&self) -> Vec<String> {
        self.names()
    }

    async fn table(&self, name: &str) -> datafusion::error::Result<Option<Arc<dyn TableProvider>>> {
        let entry = self.entry(name);
        if let Some(Entry::Path { path, storage, .. }) = &entry
            && let Ok(table) = self.open(path, storage)
        {
            return Ok(Some(table.provider(&[])));
        }
        // A host's view may name a path, or a URL with a secret.
        if let Some(Entry::View { by_guest: false, declared, .. }) = &entry
            && self.is_guest()
        {
            return Ok(Some(Arc::new(ViewTable::new(declared.logical_plan().clone(), None))));
        }
        Ok(entry.map(|entry| entry.description()))
    }

    async fn table_type(&self, name: &str) -> datafusion::error::Result<Option<TableType>> {
        Ok(self.entry(name).map(|entry| entry.description().table_type()))
    }

    fn table_exist(&self, name: &str) -> bool {
        self.entry(name).is_some()
    }
}
