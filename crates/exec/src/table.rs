//! A table as it stood when it was bound, with the way to its files.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::error::Result;
use nilas_iceberg::IcebergTable;
use nilas_scan::{Context, Hidden, MetadataCache, Storage, Table, redact};

use crate::ranges::DeclaredRanges;
use crate::scan::{ScanProvider, external};

/// A table as it stood when it was bound.
#[derive(Clone, Debug)]
pub struct OpenTable {
    /// Its path, without any secret, for plans and errors.
    pub(crate) path: Arc<str>,
    pub(crate) table: Arc<dyn Table>,
    /// The same table, if it is of this kind.
    pub(crate) iceberg: Option<Arc<IcebergTable>>,
    cache: Arc<MetadataCache>,
    storage: Storage,
    notices: Vec<String>,
}

impl OpenTable {
    /// `table`, which was opened in `context`.
    pub(crate) fn new(path: &str, table: Arc<dyn Table>, notices: Vec<String>, context: &Context) -> Self {
        let (cache, storage) = (context.cache.clone(), context.storage.clone());
        Self { path: redact(path).into(), table, iceberg: None, cache, storage, notices }
    }

    pub(crate) fn of_iceberg(path: &str, table: IcebergTable, context: &Context) -> Self {
        let table = Arc::new(table);
        Self { iceberg: Some(table.clone()), ..Self::new(path, table.clone(), table.notices().to_vec(), context) }
    }

    /// A context that reaches its files, with every shortcut on and no memory limit.
    pub(crate) fn context(&self) -> Context {
        Context { storage: self.storage.clone(), ..Context::new(self.cache.clone()) }
    }

    /// The table for DataFusion, with the `hidden` columns after its own.
    ///
    /// With [`Hidden::Deleted`] among them, deleted rows are returned too.
    pub fn provider(&self, hidden: &[Hidden]) -> Arc<dyn TableProvider> {
        Arc::new(ScanProvider::new(self.clone(), hidden))
    }

    /// The same table, with its files declared to lie in `ranges`. A scan fails on a row that does not.
    pub fn with_ranges(self, ranges: &DeclaredRanges) -> Result<Self> {
        let table = self.table.with_ranges(ranges.bind(self.table.schema())?);
        Ok(Self { table: table.map_err(|error| external(error.in_file(&self.path)))?, ..self })
    }

    /// The hidden columns that this table offers. A real column of the same name takes a hidden one's place.
    pub fn hidden(&self) -> Vec<Hidden> {
        let is_free = |hidden: &Hidden| self.table.schema().column_with_name(hidden.name()).is_none();
        self.table.hidden().iter().copied().filter(is_free).collect()
    }

    /// Whether the table forbids NULL in a column. Plans take every column for nullable.
    pub fn is_required(&self, column: usize) -> bool {
        self.iceberg.as_ref().is_some_and(|table| table.is_required(column))
    }

    /// What the user should know about how the table was found, such as a stale version hint.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }
}
