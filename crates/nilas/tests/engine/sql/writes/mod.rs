//! The statements that write to Iceberg tables, in a warehouse.

mod assignment;
mod definitions;
mod merge;
mod rows;
mod safety;

use std::ops::Deref;
use std::path::{Path, PathBuf};

use nilas::Options;
use tempfile::TempDir;

use super::Sql;

/// The properties of each way in which rows are changed.
const LAYOUTS: [&str; 5] = [
    "'format-version' = '1'",
    "'format-version' = '2'",
    "'format-version' = '3'",
    "'write.delete.mode' = 'copy-on-write', 'write.update.mode' = 'copy-on-write', 'write.merge.mode' = 'copy-on-write'",
    "'format-version' = '3', 'write.delete.mode' = 'copy-on-write', 'write.update.mode' = 'copy-on-write', \
     'write.merge.mode' = 'copy-on-write'",
];

/// A session on a warehouse that did not exist before.
struct Warehouse {
    sql: Sql,
    folder: TempDir,
}

impl Deref for Warehouse {
    type Target = Sql;

    fn deref(&self) -> &Sql {
        &self.sql
    }
}

impl Warehouse {
    #[track_caller]
    fn new(setup: &str) -> Self {
        Self::with(Options::default(), setup)
    }

    #[track_caller]
    fn with(options: Options, setup: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { sql: Sql::with(options.warehouse(folder.path().join("lake").to_str().unwrap()), setup), folder }
    }

    /// A partitioned table `t` and a table `s` in memory, with NULLs, and with a repeated key in `s`.
    #[track_caller]
    fn of_layout(layout: &str) -> Self {
        Self::new(&format!(
            "CREATE TABLE t (id BIGINT, v INT, p STRING) PARTITIONED BY (p) WITH ({layout});
             INSERT INTO t VALUES (1, 10, 'x'), (2, 20, 'y'), (3, NULL, 'y'), (NULL, 40, NULL);
             CREATE TEMP TABLE s AS FROM (VALUES (1, 0, 'z'), (3, 5, 'y'), (5, 7, 'x'), (5, 8, 'x'), (NULL, 9, 'n')) s(id, v, p)"
        ))
    }

    /// Runs a statement, and compares what it returns and then the rows of `t`.
    #[track_caller]
    fn changes(&self, statement: &str, counts: &str, rows: &str) {
        self.rows(statement, counts);
        self.rows("FROM t ORDER BY 1, 2", rows);
    }

    /// Every file below the temporary folder.
    fn files(&self) -> Vec<PathBuf> {
        fn below(path: &Path) -> Vec<PathBuf> {
            let Ok(entries) = std::fs::read_dir(path) else {
                return Vec::from_iter(path.is_file().then(|| path.into()));
            };
            entries.flat_map(|entry| below(&entry.unwrap().path())).collect()
        }
        let mut files = below(self.folder.path());
        files.sort();
        files
    }
}

/// The rows of [`Warehouse::of_layout`].
const FIRST_ROWS: &str = "1|10|x 2|20|y 3|NULL|y NULL|40|NULL";
