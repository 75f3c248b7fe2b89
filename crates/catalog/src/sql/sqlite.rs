//! A catalog's database in a SQLite file.
//!
//! Each call opens the file anew, which takes microseconds, holds no lock between calls, and sees a replaced file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, params_from_iter};

use super::{Database, Failure, Row, decode};
use crate::config::absolute;
use crate::{Error, Result};

/// How long to wait for another process's lock. A commit holds it for milliseconds.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Sqlite {
    path: PathBuf,
    /// Whether a missing file is an empty catalog, rather than a mistyped path.
    may_be_missing: bool,
}

/// The URI by which SQLAlchemy knows the database at `path`.
pub(super) fn uri(path: &Path) -> String {
    format!("sqlite:///{}", path.to_string_lossy().replace('%', "%25").replace('?', "%3F"))
}

impl Sqlite {
    /// `address` follows `sqlite:`. JDBC has the path there, and SQLAlchemy three slashes and then the path.
    pub(super) fn new(address: &str, jdbc: bool, may_be_missing: bool) -> Result<Self> {
        let (path, options) = address.split_once('?').unwrap_or((address, ""));
        let path = match path.strip_prefix("///") {
            _ if jdbc => path,
            Some(path) => path,
            None if path == "//" => "",
            None => return Err(Error::invalid("the 'uri' must look like sqlite:///RELATIVE or sqlite:////ABSOLUTE")),
        };
        let path = path.strip_prefix("file:").unwrap_or(path);
        if path.is_empty() || path == ":memory:" || options.split('&').any(|option| option == "mode=memory") {
            return Err(Error::unsupported("its database is in memory, where only the program that made it sees it"));
        }
        // SQLAlchemy undoes percent-encoding in the path since 2.1; before, it took the path as written.
        let as_written = !may_be_missing && path.contains('%') && Path::new(path).exists();
        let path = if as_written { path.to_owned() } else { decode(path) };
        Ok(Self { path: absolute(Path::new(&path)), may_be_missing })
    }

    fn open(&self, flags: OpenFlags) -> rusqlite::Result<Connection> {
        let connection = Connection::open_with_flags(&self.path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        Ok(connection)
    }

    fn rows(&self, sql: &str, parameters: &[&str]) -> rusqlite::Result<Vec<Row>> {
        // A read-only connection could not get past the journal of a writer that was killed. SQLite falls back to one
        // by itself where the file is protected.
        let connection = self.open(OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.pragma_update(None, "query_only", true)?;
        let mut statement = connection.prepare(&sql.replace('$', "?"))?;
        let names: Vec<_> = statement.column_names().map(str::to_lowercase).collect();
        let rows = statement.query_map(params_from_iter(parameters), |row| {
            let texts = names.iter().enumerate().filter_map(|(index, name)| match row.get_ref(index) {
                Ok(ValueRef::Text(text)) => Some((name.clone(), String::from_utf8_lossy(text).into_owned())),
                _ => None,
            });
            Ok(texts.collect())
        })?;
        rows.collect()
    }

    fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::unavailable(format!("cannot use the SQLite database '{}': {cause}", self.path.display()))
    }
}

impl Database for Sqlite {
    fn query(&self, sql: &'static str, parameters: &[&str]) -> Result<Vec<Row>> {
        if !self.path.try_exists().map_err(|error| self.error(error))? {
            return if self.may_be_missing { Ok(Vec::new()) } else { Err(self.error("there is no such file")) };
        }
        match self.rows(sql, parameters) {
            // SQLite has no code of its own for this.
            Err(error) if error.to_string().starts_with("no such table") => Ok(Vec::new()),
            rows => rows.map_err(|error| self.error(error)),
        }
    }

    fn execute(&self, sql: &str, parameters: &[&str]) -> Result<u64, Failure> {
        let refused = |error: rusqlite::Error| Failure::Refused(self.error(error));
        let connection = self.open(OpenFlags::SQLITE_OPEN_READ_WRITE).map_err(refused)?;
        // Deleting the journal is what commits, and only this level makes that deletion outlast a power cut.
        connection.pragma_update(None, "synchronous", "EXTRA").map_err(refused)?;
        connection.execute_batch("BEGIN IMMEDIATE").map_err(refused)?;
        let changed = connection.execute(&sql.replace('$', "?"), params_from_iter(parameters));
        // Before the commit, closing the connection undoes whatever was done.
        let is_in_doubt = changed.is_ok();
        changed.and_then(|rows| connection.execute_batch("COMMIT").map(|()| rows as u64)).map_err(|cause| {
            let (text, error) = (cause.to_string(), self.error(&cause));
            match cause.sqlite_error_code() {
                Some(ErrorCode::SystemIoFailure) if is_in_doubt => Failure::Unknown(error),
                _ if text.starts_with("UNIQUE constraint failed") => Failure::Collision(error),
                _ if text.starts_with("no such table") => Failure::NoTable(error),
                _ if text.contains("has no column named") => Failure::NoColumn(error),
                _ => Failure::Refused(error),
            }
        })
    }

    fn create(&self) -> Result<()> {
        let missing: Vec<_> = self.path.ancestors().take_while(|path| !path.exists()).collect();
        let Some(folder) = self.path.parent().filter(|_| !missing.is_empty()) else { return Ok(()) };
        std::fs::create_dir_all(folder).map_err(|error| self.error(error))?;
        self.open(OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)
            .map_err(|error| self.error(error))?;
        let mut parents = missing.iter().filter_map(|path| path.parent());
        parents.try_for_each(|parent| std::fs::File::open(parent)?.sync_all()).map_err(|error| self.error(error))
    }
}
