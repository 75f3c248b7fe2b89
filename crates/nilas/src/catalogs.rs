//! The Iceberg catalogs that a session can reach.
//!
//! Nothing is read until a statement needs it: not the configuration, and no catalog but the one that is named.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use nilas_catalog::{Catalog as IcebergCatalog, Configuration, ErrorKind, WAREHOUSE_NAMESPACE};
use nilas_store::{Properties, Storage};
use parking_lot::Mutex;

use crate::error::{Error, Result, Translate};
use crate::session_catalog::CATALOG;

/// How deep a listing of all schemas looks. It also ends the listing of a server that invents ever deeper ones.
pub(crate) const MAX_LEVELS: usize = 8;

/// A catalog and a namespace in it, where names with fewer parts are looked for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub(crate) catalog: String,
    pub(crate) namespace: Vec<String>,
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.catalog)?;
        self.namespace.iter().try_for_each(|part| write!(out, ".{part}"))
    }
}

struct Known {
    properties: BTreeMap<String, Properties>,
    default: Option<String>,
}

pub(crate) struct Catalogs {
    given: BTreeMap<String, Properties>,
    reads_configuration: bool,
    storage: Storage,
    known: OnceLock<Result<Known>>,
    connected: Mutex<BTreeMap<String, Arc<dyn IcebergCatalog>>>,
}

impl Catalogs {
    /// The `given` catalogs, whose properties win over those of configured ones of the same names.
    pub(crate) fn new(given: BTreeMap<String, Properties>, reads_configuration: bool, storage: Storage) -> Self {
        Self { given, reads_configuration, storage, known: OnceLock::new(), connected: Mutex::default() }
    }

    fn known(&self) -> Result<&Known> {
        let read = || {
            let mut known = Known { properties: BTreeMap::new(), default: None };
            if self.reads_configuration {
                let configuration = Configuration::from_environment().translate()?;
                known.default = Some(configuration.default_name().to_owned());
                known.properties = configuration.catalogs;
            }
            for (name, properties) in &self.given {
                // PyIceberg keeps names in lower case.
                let mut merged = known.properties.remove(&name.to_lowercase()).unwrap_or_default();
                merged.retain(|key, _| properties.keys().all(|given| folded(given) != folded(key)));
                merged.extend(properties.clone());
                known.properties.insert(name.clone(), merged);
            }
            Ok(known)
        };
        self.known.get_or_init(read).as_ref().map_err(Error::clone)
    }

    /// The name of each catalog, the session's own included, in order.
    pub(crate) fn names(&self) -> Result<Vec<String>> {
        let mut names: Vec<_> = self.known()?.properties.keys().cloned().chain([CATALOG.to_owned()]).collect();
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// The warehouse's first namespace, if the session was given a warehouse.
    pub(crate) fn warehouse(&self) -> Option<Place> {
        let place = || Place { catalog: CATALOG.to_owned(), namespace: vec![WAREHOUSE_NAMESPACE.to_owned()] };
        self.given.contains_key(CATALOG).then(place)
    }

    /// Where a session stands before any `USE`: in the warehouse, or else at the top of PyIceberg's default catalog.
    pub(crate) fn first_place(&self) -> Result<Place> {
        if let Some(warehouse) = self.warehouse() {
            return Ok(warehouse);
        }
        let Known { properties, default } = self.known()?;
        let named = properties.keys().rfind(|name| default.as_ref() == Some(&name.to_lowercase()));
        let catalog = named.map_or(CATALOG, String::as_str);
        Ok(Place { catalog: catalog.to_owned(), namespace: Vec::new() })
    }

    /// The catalog of exactly this name. The session's own is one only if it has a warehouse.
    pub(crate) fn get(&self, name: &str) -> Result<Option<Arc<dyn IcebergCatalog>>> {
        let Some(properties) = self.known()?.properties.get(name) else { return Ok(None) };
        let mut connected = self.connected.lock();
        if !connected.contains_key(name) {
            connected.insert(name.to_owned(), nilas_catalog::connect(name, properties, &self.storage).translate()?);
        }
        Ok(connected.get(name).cloned())
    }

    /// The same, for a statement that changes it.
    pub(crate) fn require(&self, name: &str) -> Result<Arc<dyn IcebergCatalog>> {
        let missing = || Error::invalid("there is no catalog to write to: give a warehouse, or name a catalog");
        self.get(name)?.ok_or_else(missing)
    }

    /// The last parts of the namespaces that lie directly in `place`, in order.
    pub(crate) fn children(&self, place: &Place) -> Result<Vec<String>> {
        let Some(catalog) = self.get(&place.catalog)? else { return Ok(Vec::new()) };
        Ok(listed(catalog.namespaces(&place.namespace))?.into_iter().filter_map(|mut child| child.pop()).collect())
    }

    /// Every namespace within `place`, each before those that it holds.
    pub(crate) fn descendants(&self, place: &Place) -> Result<Vec<Vec<String>>> {
        let mut found = Vec::new();
        if place.namespace.len() < MAX_LEVELS {
            for child in self.children(place)? {
                let child = Place { namespace: [place.namespace.as_slice(), &[child]].concat(), ..place.clone() };
                found.push(child.namespace.clone());
                found.extend(self.descendants(&child)?);
            }
        }
        Ok(found)
    }

    /// The tables in `place`, in order.
    pub(crate) fn tables(&self, place: &Place) -> Result<Vec<String>> {
        let catalog = self.get(&place.catalog)?.filter(|_| !place.namespace.is_empty());
        catalog.map_or(Ok(Vec::new()), |catalog| listed(catalog.tables(&place.namespace)))
    }
}

/// One spelling for the properties that have several: a header has any letter case, and `auth` takes `_` or `-`.
fn folded(key: &str) -> String {
    match key.split_once('.') {
        Some(("header", _)) => key.to_lowercase(),
        Some(("auth", _)) => key.replace('_', "-"),
        _ => key.to_owned(),
    }
}

/// A namespace that does not exist holds nothing.
fn listed<T>(answer: nilas_catalog::Result<Vec<T>>) -> Result<Vec<T>> {
    match answer {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        other => other.translate(),
    }
}

/// Properties hold secrets.
impl fmt::Debug for Catalogs {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Catalogs").field("given", &self.given.keys()).finish_non_exhaustive()
    }
}
