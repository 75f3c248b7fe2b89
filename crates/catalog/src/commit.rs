//! What a writer hands to a catalog, and what it hears back.
//!
//! A REST catalog applies a change itself, and a SQL catalog only swaps a pointer to a file. So a commit carries its
//! change in both forms, and the writer need not know which kind it has.

use std::fmt;

use nilas_store::Storage;
use serde_json::Value;

use crate::{Error, Properties};

/// A table that is to be made. The JSON values have the forms of Iceberg's specification.
#[derive(Clone, Copy)]
pub struct NewTable<'a> {
    /// Where its files go, unless the catalog is to choose.
    pub location: Option<&'a str>,
    /// Its schema.
    pub schema: &'a Value,
    /// Its partition spec, if it is partitioned.
    pub partition_spec: Option<&'a Value>,
    /// Its sort order, if it has one.
    pub sort_order: Option<&'a Value>,
    /// Its properties, `format-version` among them.
    pub properties: &'a Properties,
}

/// A place for a new table's files. The table appears with its first [`Commit`].
#[derive(Clone)]
pub struct StagedTable {
    /// The table's folder.
    pub location: String,
    /// The JSON to start from, if the catalog drew it up. Its UUID and field ids are the ones that count.
    pub metadata: Option<String>,
    /// The [base](Commit::base) of the first commit. Glue and S3 Tables cannot stage a table, so there it is set: the
    /// table already exists, empty, and a writer that fails has to drop it.
    pub base: Option<String>,
    /// The way to its files.
    pub storage: Storage,
}

/// Leaves out the metadata, whose table properties may hold secrets.
impl fmt::Debug for StagedTable {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("StagedTable").field("location", &self.location).finish_non_exhaustive()
    }
}

/// One atomic change of a table.
#[derive(Clone, Copy)]
pub struct Commit<'a> {
    /// The metadata location of the version that the change builds on. `None` creates the table.
    pub base: Option<&'a str>,
    /// What must still hold, as the REST specification's `TableRequirement`. A creation gets `assert-create` added.
    pub requirements: &'a [Value],
    /// The change, as its `TableUpdate`. A creation lists all that makes up the table.
    pub updates: &'a [Value],
    /// The JSON of the table after the change, with `base` in its metadata log.
    pub metadata: &'a str,
}

/// What became of a [`Commit`].
#[derive(Clone, Debug)]
#[must_use]
pub enum Outcome {
    /// It is durable, and this is the table's metadata location after it or later.
    Committed(String),
    /// It had no effect, because another writer came first. Load the table, validate, and try again.
    Conflict(Error),
    /// It had no effect, and would have none if it were tried again now.
    Refused(Error),
    /// It may have taken effect, or may yet. Delete none of its files, and do not try again.
    Unknown(Error),
}
