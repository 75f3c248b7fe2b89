//! What a session is given when it starts: its share of the machine, its catalogs and its stores.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;

use nilas_exec::{Engine, MetadataCache};
use nilas_store::{Properties, Storage};

use crate::catalogs::Catalogs;
use crate::error::{Error, Result};
use crate::session_catalog::{CATALOG, Catalog, anchored};

/// The cache of metadata is not counted against the memory limit, so it takes at most one part in so many on top.
const CACHE_SHARE: usize = 4;

/// How a [`Session`](crate::Session) uses the machine, and where it finds tables.
#[derive(Clone, Default)]
pub struct Options {
    pub(crate) threads: Option<NonZeroUsize>,
    pub(crate) memory_limit: Option<usize>,
    catalogs: BTreeMap<String, Properties>,
    ignores_configuration: bool,
    warehouse: Option<String>,
    storage: Properties,
    pub(crate) workers: Vec<String>,
    pub(crate) access: nilas_cluster::Access,
}

pub(crate) fn properties(pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Properties {
    pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

impl Options {
    /// Into how many parallel tasks a statement is cut, at most 4,096. The default is the number of cores.
    #[must_use]
    pub fn threads(mut self, threads: NonZeroUsize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// The bytes that running statements and in-memory tables may hold together. The default is no limit.
    ///
    /// Sorts and aggregates spill to the temporary folder; what cannot spill fails with
    /// [`ErrorKind::Memory`](crate::ErrorKind::Memory). The cache of metadata comes on top, and shrinks from 256 MiB
    /// to a quarter of the limit if that is less.
    #[must_use]
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.memory_limit = Some(bytes);
        self
    }

    /// Adds an Iceberg catalog, or adds to the properties of one. They have PyIceberg's names, such as `uri`.
    ///
    /// They win over those of a [configured](Self::configured_catalogs) catalog of the same name.
    #[must_use]
    pub fn catalog(
        mut self,
        name: impl Into<String>,
        with: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.catalogs.entry(name.into()).or_default().extend(properties(with));
        self
    }

    /// Whether the catalogs in `.pyiceberg.yaml` and the variables `PYICEBERG_CATALOG__*` count. By default they do.
    #[must_use]
    pub fn configured_catalogs(mut self, count: bool) -> Self {
        self.ignores_configuration = !count;
        self
    }

    /// A local folder of tables: the catalog `nilas`, kept in its `catalog.db`. Names start in its schema `default`.
    #[must_use]
    pub fn warehouse(mut self, folder: impl Into<String>) -> Self {
        self.warehouse = Some(folder.into());
        self
    }

    /// Properties for object stores, with PyIceberg's names, such as `s3.endpoint`. A catalog's own win over them.
    #[must_use]
    pub fn storage(mut self, with: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.storage.extend(properties(with));
        self
    }

    pub(crate) fn catalog_of_session(&self) -> Result<Catalog> {
        let mut given = self.catalogs.clone();
        if given.contains_key("") {
            return Err(Error::invalid("a catalog's name cannot be empty"));
        }
        if let Some(folder) = &self.warehouse {
            if folder.is_empty() || nilas_store::is_remote(folder) {
                return Err(Error::invalid("a warehouse must be a local folder; give a catalog for tables on a store"));
            }
            let own = given.remove(CATALOG).unwrap_or_default();
            given.insert(
                CATALOG.to_owned(),
                nilas_catalog::warehouse(&anchored(folder)?).into_iter().chain(own).collect(),
            );
        }
        let share = self.memory_limit.map_or(usize::MAX, |limit| limit / CACHE_SHARE);
        let storage = Storage::default().with_properties(&self.storage);
        let catalogs = Catalogs::new(given, !self.ignores_configuration, storage.clone());
        let engine = Engine::with_cache_size(share.min(MetadataCache::DEFAULT_BYTES)).with_threads(self.threads);
        Ok(Catalog::new(engine, storage, catalogs))
    }
}

/// Properties hold secrets.
impl fmt::Debug for Options {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Options")
            .field("threads", &self.threads)
            .field("memory_limit", &self.memory_limit)
            .field("catalogs", &self.catalogs.keys())
            .field("warehouse", &self.warehouse)
            .finish_non_exhaustive()
    }
}
