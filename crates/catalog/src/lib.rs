//! Iceberg catalogs: where a table's name leads, and the storage credentials that come with it.
//! The crate is internal to nilas, and may change in any release.
//!
//! Catalogs are described by PyIceberg's properties. Calls block, and may come from any thread. Nothing is asked of a
//! server or a file until a call needs it, no answer about a table is cached, and no error or `Debug` output holds a
//! secret.

mod commit;
mod config;
mod error;
mod kind;
mod rest;
mod sql;

use std::fmt::Debug;

pub use commit::{Commit, NewTable, Outcome, StagedTable};
pub use config::{Configuration, configured, default_name};
pub use error::{Error, ErrorKind, Result};
pub use kind::connect;
pub use nilas_store::Properties;
use nilas_store::Storage;
pub use sql::{WAREHOUSE_CATALOG, WAREHOUSE_NAMESPACE, warehouse};

/// A catalog of Iceberg tables. A namespace is the list of its levels, and names are matched exactly.
pub trait Catalog: Debug + Send + Sync {
    /// The namespaces one level below `parent`, in full and sorted. The top level has an empty parent.
    ///
    /// A parent that does not exist is an error of kind [`ErrorKind::NotFound`].
    fn namespaces(&self, parent: &[String]) -> Result<Vec<Vec<String>>>;

    /// The names of the tables in `namespace`, sorted. Views are not tables.
    ///
    /// A namespace that does not exist is an error of kind [`ErrorKind::NotFound`].
    fn tables(&self, namespace: &[String]) -> Result<Vec<String>>;

    /// The table as it stands now, or `None` if there is no such table or namespace.
    fn load(&self, namespace: &[String], name: &str) -> Result<Option<LoadedTable>>;

    /// Makes a namespace, and says whether it did: false means that there is one already.
    fn create_namespace(&self, namespace: &[String], properties: &Properties) -> Result<bool>;

    /// Removes a namespace, and says whether there was one. One that is not empty is refused.
    fn drop_namespace(&self, namespace: &[String]) -> Result<bool>;

    /// Removes a table, and says whether there was one. Its files stay, except in S3 Tables, which owns them.
    fn drop_table(&self, namespace: &[String], name: &str) -> Result<bool>;

    /// Finds the place for a new table's files. A name that is taken is refused.
    fn stage(&self, namespace: &[String], name: &str, table: NewTable) -> Result<StagedTable>;

    /// Creates or changes a table, atomically.
    fn commit(&self, namespace: &[String], name: &str, commit: Commit) -> Outcome;
}

/// One version of a table.
#[derive(Clone)]
pub struct LoadedTable {
    /// The path of its metadata file.
    pub metadata_location: String,
    /// That file's JSON, if the catalog sent it along.
    pub metadata: Option<String>,
    /// The way to its files, with the catalog's properties and any credentials that it vends.
    pub storage: Storage,
}

/// Leaves out the metadata, whose table properties may hold secrets.
impl Debug for LoadedTable {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("LoadedTable").field("metadata_location", &self.metadata_location).finish_non_exhaustive()
    }
}

/// The distinct namespaces one level below `parent` that are among `known` or lead to one of them, sorted.
fn children(parent: &[String], known: impl IntoIterator<Item = Vec<String>>) -> Vec<Vec<String>> {
    let below = known.into_iter().filter(|namespace| namespace.len() > parent.len() && namespace.starts_with(parent));
    let distinct: std::collections::BTreeSet<_> = below.map(|namespace| namespace[..=parent.len()].to_vec()).collect();
    distinct.into_iter().collect()
}
