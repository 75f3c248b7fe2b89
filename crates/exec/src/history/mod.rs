//! An Iceberg table's past as DataFusion tables: its earlier versions, its metadata tables and its changes.
//!
//! `changes` plans two scans, of the rows that left and of those that entered. `net` cancels the rows that are in
//! both, which `tally` counts.

mod changes;
mod metadata;
mod net;
mod tally;

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::plan_datafusion_err;
use datafusion::error::Result;
use nilas_iceberg::{IcebergTable, Subject, Version};

use self::changes::ChangesProvider;
use self::metadata::MetadataProvider;
use crate::OpenTable;
use crate::scan::external;

impl OpenTable {
    /// Its path or metadata file, and then its version if that is not the current one.
    pub fn place(&self) -> &str {
        &self.path
    }

    fn with_history(&self) -> Result<&Arc<IcebergTable>> {
        self.iceberg.as_ref().ok_or_else(|| plan_datafusion_err!("only an Iceberg table has a history"))
    }

    /// The table as it was at `version`.
    pub fn at(&self, version: &Version) -> Result<Self> {
        let table = Arc::new(self.with_history()?.at(version).map_err(external)?);
        let mut earlier = self.clone();
        earlier.path = format!("{} at {}", self.path, table.snapshot_and_schema()).into();
        (earlier.table, earlier.iceberg) = (table.clone(), Some(table));
        Ok(earlier)
    }

    /// One of its metadata tables.
    pub fn describe(&self, subject: Subject) -> Result<Arc<dyn TableProvider>> {
        let described = Arc::new(self.with_history()?.describe(subject).map_err(external)?);
        Ok(Arc::new(MetadataProvider { table: self.clone(), described }))
    }

    /// The net rows that were inserted and deleted between two versions.
    ///
    /// Without `from`, the start is the empty table. Without `to`, the end is the current snapshot.
    pub fn changes(&self, from: Option<Version>, to: Option<Version>) -> Result<Arc<dyn TableProvider>> {
        Ok(Arc::new(ChangesProvider::new(self.clone(), from, to)?))
    }
}
