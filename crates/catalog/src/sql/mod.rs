//! The SQL catalog, in the layout that PyIceberg and Iceberg's JDBC catalog share.
//!
//! `iceberg_tables` has a row for each table, and `iceberg_namespace_properties` some for each namespace. A namespace
//! is stored with dots between its levels, and exists if either table names it or one below it. The second version of
//! the layout adds the column `iceberg_type`, and rows for views. Reading creates and alters nothing: a database
//! without the two tables is an empty catalog.

mod copies;
mod postgres;
mod sqlite;
mod write;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::OnceLock;

use nilas_store::Storage;

use crate::config::{absolute, property, required};
use crate::{Catalog, Commit, Error, LoadedTable, NewTable, Outcome, Properties, Result, StagedTable, children};

/// The name of the catalog in a [`warehouse`].
pub const WAREHOUSE_CATALOG: &str = "nilas";

/// The namespace that every [`warehouse`] has.
pub const WAREHOUSE_NAMESPACE: &str = "default";

const WAREHOUSE_DATABASE: &str = "catalog.db";

/// Marks the properties of a warehouse, which has its default namespace even before it has a database.
const EMBEDDED: &str = "nilas.embedded";

/// The properties of the embedded catalog in `dir`, to [`connect`](crate::connect) as [`WAREHOUSE_CATALOG`].
pub fn warehouse(dir: &str) -> Properties {
    let dir = absolute(Path::new(dir.strip_prefix("file://").unwrap_or(dir)));
    Properties::from([
        ("type".to_owned(), "sql".to_owned()),
        ("uri".to_owned(), sqlite::uri(&dir.join(WAREHOUSE_DATABASE))),
        ("warehouse".to_owned(), dir.to_string_lossy().into_owned()),
        (EMBEDDED.to_owned(), "true".to_owned()),
    ])
}

/// The columns of a row that hold text, by their names in lower case. NULL is absent.
type Row = BTreeMap<String, String>;

trait Database: Send + Sync {
    /// Runs a query whose parameters are written `$1`, `$2`. A table that does not exist has no rows.
    fn query(&self, sql: &'static str, parameters: &[&str]) -> Result<Vec<Row>>;

    /// Runs a statement once, durably, and counts the rows that it changed.
    fn execute(&self, sql: &str, parameters: &[&str]) -> Result<u64, Failure>;

    /// Makes the database, empty, if it is missing and of a kind that a client can make.
    fn create(&self) -> Result<()> {
        Ok(())
    }
}

/// Why a statement failed. Unless that is unknown, it had no effect.
enum Failure {
    NoTable(Error),
    NoColumn(Error),
    /// Another writer took the key, or changed the row at the same moment.
    Collision(Error),
    Refused(Error),
    Unknown(Error),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::NoTable(error)
            | Failure::NoColumn(error)
            | Failure::Collision(error)
            | Failure::Refused(error) => error,
            Failure::Unknown(error) => error.in_doubt(),
        }
    }
}

pub(crate) struct SqlCatalog {
    name: String,
    stored_name: OnceLock<String>,
    embedded: bool,
    properties: Properties,
    database: Box<dyn Database>,
    storage: Storage,
}

impl SqlCatalog {
    pub(crate) fn new(name: &str, properties: &Properties, storage: &Storage) -> Result<Self> {
        let uri = required(properties, "uri")?;
        let embedded = property(properties, EMBEDDED).is_some();
        let (jdbc, uri) = uri.strip_prefix("jdbc:").map_or((false, uri), |rest| (true, rest));
        let (scheme, rest) =
            uri.split_once(':').filter(|(_, rest)| jdbc || rest.starts_with("//")).ok_or_else(|| {
                Error::invalid("the 'uri' must look like sqlite:///PATH or postgresql://USER:PASSWORD@HOST/DATABASE")
            })?;
        // SQLAlchemy names the Python driver after a plus.
        let database: Box<dyn Database> = match scheme.split('+').next().unwrap_or_default() {
            "sqlite" => Box::new(sqlite::Sqlite::new(rest, jdbc, embedded)?),
            "postgresql" | "postgres" => Box::new(postgres::Postgres::new(rest, jdbc, properties)?),
            other => {
                let message = format!("its database is '{other}', and nilas supports sqlite and postgresql");
                return Err(Error::unsupported(message));
            }
        };
        let (storage, properties) = (storage.with_properties(properties), properties.clone());
        Ok(Self { name: name.to_owned(), stored_name: OnceLock::new(), embedded, properties, database, storage })
    }

    /// The name under which the database knows this catalog.
    ///
    /// PyIceberg folds a name to lower case in its configuration, but stores it as the program spelled it. So where no
    /// row has the name itself, the only other spelling of it is meant.
    fn stored_name(&self) -> Result<&str> {
        if let Some(name) = self.stored_name.get() {
            return Ok(name);
        }
        let spellings = self.column(
            "SELECT catalog_name AS name FROM iceberg_tables WHERE lower(catalog_name) = lower($1) UNION \
             SELECT catalog_name FROM iceberg_namespace_properties WHERE lower(catalog_name) = lower($1)",
            &self.name,
        )?;
        match spellings.as_slice() {
            [] => Ok(&self.name),
            [only] => Ok(self.stored_name.get_or_init(|| only.clone())),
            _ if spellings.contains(&self.name) => Ok(self.stored_name.get_or_init(|| self.name.clone())),
            _ => Err(Error::invalid(format!("its name could mean any of '{}'", spellings.join("', '")))),
        }
    }

    fn column(&self, sql: &'static str, parameter: &str) -> Result<Vec<String>> {
        Ok(self.database.query(sql, &[parameter])?.into_iter().filter_map(|mut row| row.remove("name")).collect())
    }

    /// Every namespace that a row names.
    fn known_namespaces(&self) -> Result<Vec<Vec<String>>> {
        let mut names = self.column(
            "SELECT table_namespace AS name FROM iceberg_tables WHERE catalog_name = $1 UNION \
             SELECT namespace FROM iceberg_namespace_properties WHERE catalog_name = $1",
            self.stored_name()?,
        )?;
        names.extend(self.embedded.then(|| WAREHOUSE_NAMESPACE.to_owned()));
        Ok(names.iter().filter(|name| !name.is_empty()).map(|name| levels(name)).collect())
    }

    /// The row of a table or a view. Asking for all columns serves both versions of the layout.
    fn row(&self, namespace: &[String], name: &str) -> Result<Option<Row>> {
        let sql = "SELECT * FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3";
        Ok(self.database.query(sql, &[self.stored_name()?, &namespace.join("."), name])?.pop())
    }
}

impl Catalog for SqlCatalog {
    fn namespaces(&self, parent: &[String]) -> Result<Vec<Vec<String>>> {
        let known = self.known_namespaces()?;
        let parent: Vec<_> = parent.iter().flat_map(|level| levels(level)).collect();
        if !parent.is_empty() && !known.iter().any(|namespace| namespace.starts_with(&parent)) {
            return Err(Error::no_namespace(&parent));
        }
        Ok(children(&parent, known))
    }

    fn tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        let sql = "SELECT * FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2";
        let rows = self.database.query(sql, &[self.stored_name()?, &namespace.join(".")])?;
        if rows.is_empty() {
            self.namespaces(namespace)?;
        }
        let mut names: Vec<_> =
            rows.into_iter().filter(is_table).filter_map(|mut row| row.remove("table_name")).collect();
        names.sort();
        Ok(names)
    }

    fn load(&self, namespace: &[String], name: &str) -> Result<Option<LoadedTable>> {
        let Some(mut row) = self.row(namespace, name)?.filter(is_table) else { return Ok(None) };
        let metadata_location = row.remove("metadata_location").filter(|path| !path.is_empty()).ok_or_else(|| {
            Error::unavailable(format!("the table '{}.{name}' has no metadata location", namespace.join(".")))
        })?;
        Ok(Some(LoadedTable { metadata_location, metadata: None, storage: self.storage.clone() }))
    }

    fn create_namespace(&self, namespace: &[String], properties: &Properties) -> Result<bool> {
        self.add_namespace(namespace, properties)
    }

    fn drop_namespace(&self, namespace: &[String]) -> Result<bool> {
        self.remove_namespace(namespace)
    }

    fn drop_table(&self, namespace: &[String], name: &str) -> Result<bool> {
        self.remove_table(namespace, name)
    }

    fn stage(&self, namespace: &[String], name: &str, table: NewTable) -> Result<StagedTable> {
        self.place_table(namespace, name, table.location)
    }

    fn commit(&self, namespace: &[String], name: &str, commit: Commit) -> Outcome {
        self.try_commit(namespace, name, commit).unwrap_or_else(Outcome::Refused)
    }
}

impl fmt::Debug for SqlCatalog {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("SqlCatalog").finish_non_exhaustive()
    }
}

fn levels(namespace: &str) -> Vec<String> {
    namespace.split('.').map(str::to_owned).collect()
}

/// Rows from before the layout had views have no type.
fn is_table(row: &Row) -> bool {
    row.get("iceberg_type").is_none_or(|kind| kind == "TABLE")
}

/// Undoes the percent-encoding of a part of a URI.
fn decode(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}
