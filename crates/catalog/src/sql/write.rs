//! Changes to a SQL catalog. Each is one statement, so it is atomic without a transaction.
//!
//! A commit writes a new metadata file, and then swaps the table's pointer if it still points at the commit's base.
//! The database and its tables are made by the first change that needs them.

use std::io::Write;

use serde::Deserialize;

use super::{Failure, SqlCatalog, WAREHOUSE_DATABASE, WAREHOUSE_NAMESPACE, is_table};
use crate::config::{flag, property};
use crate::{Catalog, Commit, Error, ErrorKind, Outcome, Properties, Result, StagedTable};

/// The width of the columns that hold names.
const MAX_NAME_CHARS: usize = 255;

/// Keeps a folder's name under the 255 bytes that file systems allow.
const MAX_FOLDER_BYTES: usize = 200;

const LAYOUT: [&str; 2] = [
    "CREATE TABLE IF NOT EXISTS iceberg_tables (catalog_name VARCHAR(255) NOT NULL, \
     table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL, metadata_location VARCHAR(1000), \
     previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5), \
     PRIMARY KEY (catalog_name, table_namespace, table_name))",
    "CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (catalog_name VARCHAR(255) NOT NULL, \
     namespace VARCHAR(255) NOT NULL, property_key VARCHAR(255) NOT NULL, property_value VARCHAR(1000), \
     PRIMARY KEY (catalog_name, namespace, property_key))",
];

const THE_TABLE: &str = "catalog_name = $1 AND table_namespace = $2 AND table_name = $3";

/// The part of a table's metadata that says where its metadata files go.
#[derive(Deserialize)]
struct Placement {
    location: String,
    #[serde(default)]
    properties: Properties,
}

impl SqlCatalog {
    pub(super) fn add_namespace(&self, namespace: &[String], properties: &Properties) -> Result<bool> {
        let stored = stored_namespace(namespace)?;
        self.database.create()?;
        if self.has_namespace(namespace)? {
            return Ok(false);
        }
        // Every namespace has this property, so of two that race to make one, the second breaks the primary key.
        let mut rows = "($1, $2, 'exists', 'true')".to_owned();
        let mut parameters = vec![self.stored_name()?, &stored];
        for (key, value) in properties.iter().filter(|(key, _)| *key != "exists") {
            parameters.extend([key.as_str(), value]);
            rows += &format!(", ($1, $2, ${}, ${})", parameters.len() - 1, parameters.len());
        }
        let columns = "catalog_name, namespace, property_key, property_value";
        let sql = format!("INSERT INTO iceberg_namespace_properties ({columns}) VALUES {rows}");
        Ok(self.insert(&sql, &parameters)?)
    }

    pub(super) fn remove_namespace(&self, namespace: &[String]) -> Result<bool> {
        let stored = stored_namespace(namespace)?;
        let refuse = |why| Err(Error::new(ErrorKind::Refused, format!("the namespace '{stored}' {why}")));
        if self.embedded && stored == WAREHOUSE_NAMESPACE {
            return refuse("is part of every warehouse");
        }
        if !self.has_namespace(namespace)? {
            return Ok(false);
        }
        let parameters = [self.stored_name()?, &stored];
        let rows = "SELECT table_name FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2 LIMIT 1";
        if !self.database.query(rows, &parameters)?.is_empty() || !self.namespaces(namespace)?.is_empty() {
            return refuse("is not empty");
        }
        let sql = "DELETE FROM iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2";
        Ok(self.database.execute(sql, &parameters)? > 0)
    }

    pub(super) fn remove_table(&self, namespace: &[String], name: &str) -> Result<bool> {
        let Some(row) = self.row(namespace, name)?.filter(is_table) else { return Ok(false) };
        let not_a_view = if row.contains_key("iceberg_type") { " AND iceberg_type = 'TABLE'" } else { "" };
        let sql = format!("DELETE FROM iceberg_tables WHERE {THE_TABLE}{not_a_view}");
        Ok(self.database.execute(&sql, &[self.stored_name()?, &namespace.join("."), name])? > 0)
    }

    pub(super) fn place_table(&self, namespace: &[String], name: &str, given: Option<&str>) -> Result<StagedTable> {
        let stored = self.check_new(namespace, name)?;
        if self.row(namespace, name)?.is_some() {
            return Err(Error::new(ErrorKind::Refused, format!("'{stored}.{name}' already exists")));
        }
        let sql = "SELECT property_value FROM iceberg_namespace_properties \
                   WHERE catalog_name = $1 AND namespace = $2 AND property_key = 'location'";
        let row = self.database.query(sql, &[self.stored_name()?, &stored])?.pop().unwrap_or_default();
        let inside = |parent: &str, name: &str| format!("{}/{}", parent.trim_end_matches('/'), folder(name));
        let location = match (given, property(&row, "property_value"), property(&self.properties, "warehouse")) {
            (Some(given), ..) => given.trim_end_matches('/').to_owned(),
            (_, Some(of_namespace), _) => inside(of_namespace, name),
            (_, _, Some(warehouse)) => inside(&inside(warehouse, &stored), name),
            _ => return Err(Error::invalid("a new table needs a location, since the property 'warehouse' is missing")),
        };
        Ok(StagedTable { location, metadata: None, base: None, storage: self.storage.clone() })
    }

    /// An error means that nothing was changed.
    pub(super) fn try_commit(&self, namespace: &[String], name: &str, commit: Commit) -> Result<Outcome> {
        let stored = if commit.base.is_none() { self.check_new(namespace, name)? } else { namespace.join(".") };
        let conflict = |what| Outcome::Conflict(Error::new(ErrorKind::Refused, format!("'{stored}.{name}' {what}")));
        // This spares a file that is bound to lose. It also finds a lost connection while that is still harmless.
        match (self.row(namespace, name)?, commit.base) {
            (Some(_), None) => return Ok(conflict("already exists")),
            (Some(row), base) if property(&row, "metadata_location") != base => return Ok(conflict("has changed")),
            (None, Some(_)) => return Err(Error::new(ErrorKind::NotFound, format!("'{stored}.{name}' was dropped"))),
            _ => {}
        }
        if let Some(original) = commit.base.map(|base| self.other_warehouse(base)).transpose()?.flatten() {
            let why = format!(
                "its files belong to the warehouse '{}', which a change through this copy could destroy",
                original.display()
            );
            return Err(Error::new(ErrorKind::Refused, format!("cannot change '{stored}.{name}': {why}")));
        }
        let key = [self.stored_name()?, &stored, name];
        let file = self.write_metadata(commit)?;
        let outcome = match self.note_home(&file).and_then(|()| self.point(key, &file, commit.base)) {
            Ok(true) => return Ok(Outcome::Committed(file)),
            Ok(false) | Err(Failure::Collision(_)) => conflict("has changed"),
            Err(Failure::Unknown(error)) => {
                let row = self.row(namespace, name).ok().flatten().unwrap_or_default();
                let landed = row.values().any(|location| *location == file);
                return Ok(if landed { Outcome::Committed(file) } else { Outcome::Unknown(error) });
            }
            Err(failure) => Outcome::Refused(failure.into()),
        };
        // Nothing points at the file, so one that cannot be deleted only wastes room.
        let _ = self.storage.delete(&file);
        Ok(outcome)
    }

    /// Points the table at `file` if it points at `base`, and says whether it did.
    fn point(&self, [catalog, namespace, name]: [&str; 3], file: &str, base: Option<&str>) -> Result<bool, Failure> {
        if let Some(base) = base {
            let swap = "UPDATE iceberg_tables SET metadata_location = $4, previous_metadata_location = $5";
            let sql = format!("{swap} WHERE {THE_TABLE} AND metadata_location = $5");
            return Ok(self.database.execute(&sql, &[catalog, namespace, name, file, base])? > 0);
        }
        let insert = |column: &str, value: &str| {
            let columns = format!("catalog_name, table_namespace, table_name, metadata_location{column}");
            let sql = format!("INSERT INTO iceberg_tables ({columns}) VALUES ($1, $2, $3, $4{value})");
            self.insert(&sql, &[catalog, namespace, name, file])
        };
        match insert(", iceberg_type", ", 'TABLE'") {
            Err(Failure::NoColumn(_)) => insert("", ""),
            inserted => inserted,
        }
    }

    /// Runs an `INSERT`, making the catalog's tables if it must. It returns false if the key is taken.
    pub(super) fn insert(&self, sql: &str, parameters: &[&str]) -> Result<bool, Failure> {
        self.database.create().map_err(Failure::Refused)?;
        let mut outcome = self.database.execute(sql, parameters);
        let may_make = flag(&self.properties, "init_catalog_tables").map_err(Failure::Refused)? != Some(false);
        if may_make && matches!(outcome, Err(Failure::NoTable(_))) {
            for table in LAYOUT {
                match self.database.execute(table, &[]) {
                    // Another writer made it at the same moment.
                    Ok(_) | Err(Failure::Collision(_)) => {}
                    Err(failure) => return Err(Failure::Refused(failure.into())),
                }
            }
            outcome = self.database.execute(sql, parameters);
        }
        match outcome {
            Err(Failure::Collision(_)) => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }

    /// Writes the new metadata under the name that other writers would give it, and returns that.
    fn write_metadata(&self, commit: Commit) -> Result<String> {
        let placement: Placement = serde_json::from_str(commit.metadata)
            .map_err(|_| Error::invalid("the new metadata is not that of a table with a location"))?;
        let usual = format!("{}/metadata", placement.location.trim_end_matches('/'));
        let folder = property(&placement.properties, "write.metadata.path").unwrap_or(&usual).trim_end_matches('/');
        let previous = commit.base.and_then(|base| base.rsplit('/').next()?.split_once('-')?.0.parse::<u32>().ok());
        let version = previous.map_or(0, |previous| u64::from(previous) + 1);
        let path = format!("{folder}/{version:05}-{}.metadata.json", uuid::Uuid::new_v4());
        let mut file = self.storage.create(&path).map_err(Error::unavailable)?;
        file.write_all(commit.metadata.as_bytes()).map_err(Error::unavailable)?;
        file.finish().map_err(Error::unavailable)?;
        Ok(path)
    }

    fn has_namespace(&self, namespace: &[String]) -> Result<bool> {
        Ok(self.known_namespaces()?.iter().any(|known| known.starts_with(namespace)))
    }

    /// Checks that a table can have this name, and returns its namespace as it is stored.
    fn check_new(&self, namespace: &[String], name: &str) -> Result<String> {
        let stored = stored_namespace(namespace)?;
        check_name(name)?;
        if self.has_namespace(namespace)? { Ok(stored) } else { Err(Error::no_namespace(namespace)) }
    }
}

fn stored_namespace(namespace: &[String]) -> Result<String> {
    if let Some(level) = namespace.iter().find(|level| level.is_empty() || level.contains('.')) {
        return Err(Error::invalid(format!("{level:?} cannot be a level of a namespace in a SQL catalog")));
    }
    let stored = namespace.join(".");
    check_name(&stored).map(|()| stored)
}

fn check_name(name: &str) -> Result<()> {
    if name.is_empty() || name.contains('\0') || name.chars().count() > MAX_NAME_CHARS {
        return Err(Error::invalid(format!("a name must have 1 to {MAX_NAME_CHARS} characters, and no NUL")));
    }
    Ok(())
}

/// The folder for a name. One that could mean something in a path or a URL is made plain, and then unique.
fn folder(name: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    // SQLite keeps its journal beside the database, under that name and more.
    let is_reserved = name.starts_with('.') || name.to_lowercase().starts_with(WAREHOUSE_DATABASE);
    if name.len() <= MAX_FOLDER_BYTES && !is_reserved && name.chars().all(is_plain) {
        return name.to_owned();
    }
    let plain = name.chars().take(MAX_FOLDER_BYTES).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    format!("{}-{}", plain.collect::<String>(), uuid::Uuid::new_v4().simple())
}
