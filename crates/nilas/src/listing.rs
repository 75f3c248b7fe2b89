//! The names in a session, as the shell's completion and the server's metadata calls want them.
//!
//! None of this is part of the API: other programs have `SHOW` and `information_schema`, whose results can grow.

use crate::catalogs::Place;
use crate::error::Result;
use crate::prepare::apart;
use crate::session::Session;
use crate::session_catalog::{CATALOG, SCHEMA, TableKind, TableNames};

impl Session {
    /// The session's own tables and views in order of name, for completion. Reads no file.
    #[doc(hidden)]
    pub fn tables(&self) -> Vec<TableNames> {
        self.catalog.tables()
    }

    /// The names of the catalogs, in order. The session's own tables are in the schema `public` of the catalog `nilas`.
    #[doc(hidden)]
    pub fn catalogs(&self) -> Result<Vec<String>> {
        self.catalog.catalogs.names()
    }

    /// The catalog and the schema, which may be empty, in which a table's bare name is looked for.
    ///
    /// The session's own tables are found from anywhere.
    #[doc(hidden)]
    pub fn current_schema(&self) -> Result<(String, String)> {
        let chosen = self.settings.lock().place.clone();
        let Place { catalog, namespace } = chosen.map_or_else(|| self.catalog.catalogs.first_place(), Ok)?;
        let is_own = catalog == CATALOG && namespace.is_empty();
        Ok((catalog, if is_own { SCHEMA.to_owned() } else { namespace.join(".") }))
    }

    /// The schemas of the catalog of exactly this name, if there is one. A nested one has dots between its levels.
    #[doc(hidden)]
    pub async fn schemas(&self, catalog: &str) -> Result<Vec<String>> {
        let (names, catalog) = (self.catalog.clone(), catalog.to_owned());
        Ok(apart(move || names.schemas_in(&catalog)).await?.iter().map(|levels| levels.join(".")).collect())
    }

    /// The tables and views in one of the [`schemas`](Self::schemas) of a catalog, in order of name.
    #[doc(hidden)]
    pub async fn table_list(&self, catalog: &str, schema: &str) -> Result<Vec<(String, TableKind)>> {
        let place = Place { catalog: catalog.to_owned(), namespace: schema.split('.').map(str::to_owned).collect() };
        let names = self.catalog.clone();
        apart(move || names.tables_in(&place)).await
    }
}
