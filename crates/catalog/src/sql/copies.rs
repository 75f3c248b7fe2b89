//! Tells a copied warehouse from its original. Paths are absolute, so a copy's tables still lead to the original's files.
//!
//! A table in its usual place shows whose it is by its path. For any other, the catalog notes its own folder.

use std::path::{Path, PathBuf};

use nilas_store::{is_remote, local_path};

use super::{Failure, SqlCatalog, WAREHOUSE_DATABASE, WAREHOUSE_NAMESPACE};
use crate::Result;
use crate::config::property;

/// The property of the default namespace that holds that folder.
const HOME: &str = "nilas.home";

impl SqlCatalog {
    /// The warehouse that a metadata file belongs to, if that is another one that is still there.
    pub(super) fn other_warehouse(&self, metadata: &str) -> Result<Option<PathBuf>> {
        let Some(own) = self.home_unless_it_holds(metadata) else { return Ok(None) };
        let sql = "SELECT property_value FROM iceberg_namespace_properties \
                   WHERE catalog_name = $1 AND namespace = $2 AND property_key = $3";
        let row =
            self.database.query(sql, &[self.stored_name()?, WAREHOUSE_NAMESPACE, HOME])?.pop().unwrap_or_default();
        let noted = property(&row, "property_value").and_then(|home| Path::new(home).canonicalize().ok());
        Ok(holder(metadata)
            .into_iter()
            .chain(noted)
            .find(|other| *other != own && other.join(WAREHOUSE_DATABASE).is_file()))
    }

    /// Notes the warehouse's folder, once, if a metadata file's path does not show it.
    pub(super) fn note_home(&self, metadata: &str) -> Result<(), Failure> {
        let Some(own) = self.home_unless_it_holds(metadata) else { return Ok(()) };
        let sql = "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value) \
                   VALUES ($1, $2, $3, $4)";
        let (catalog, own) = (self.stored_name().map_err(Failure::Refused)?, own.to_string_lossy());
        self.insert(sql, &[catalog, WAREHOUSE_NAMESPACE, HOME, &own]).map(drop)
    }

    fn home_unless_it_holds(&self, metadata: &str) -> Option<PathBuf> {
        let own = property(&self.properties, "warehouse").filter(|_| self.embedded)?;
        Path::new(own).canonicalize().ok().filter(|own| holder(metadata).as_ref() != Some(own))
    }
}

/// The folder above `metadata`, the table and the namespace.
fn holder(metadata: &str) -> Option<PathBuf> {
    let path = local_path(metadata).ok().filter(|path| !is_remote(path))?;
    Path::new(path).ancestors().nth(4)?.canonicalize().ok()
}
