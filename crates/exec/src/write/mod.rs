//! Runs plans into Iceberg tables.
//!
//! `assign` and `convert` bring values to a column's type, `read` finds what a plan depends on in its table, `feed`
//! takes a plan's batches on all threads, and `changes` hands them to a transaction.

mod assign;
mod changes;
mod convert;
mod feed;
mod read;

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::error::DataFusionError;
use nilas_iceberg::IcebergTable;
use nilas_parquet::Parquet;
use nilas_scan::Context;
use nilas_write::Resources;

pub use self::assign::assigned;
pub use self::changes::{Act, Counts};
pub use self::feed::{Feed, Stop};
pub use self::read::rows_read;
use crate::scan::for_session;
use crate::{Engine, OpenTable};

impl Engine {
    /// What a transaction may use of the session, until `stop` is set.
    pub fn resources(&self, session: &dyn Session, stop: &Stop) -> Resources {
        Resources {
            parquet: Arc::new(Parquet),
            context: for_session(Context::new(self.cache.clone()), session),
            threads: session.config().target_partitions(),
            spill_folder: session.runtime_env().disk_manager.temp_dir_paths().into_iter().next(),
            cancel: stop.flag(),
        }
    }
}

impl OpenTable {
    /// Another reading of the same table, such as a transaction's, under the same label.
    pub fn read_as(&self, table: Arc<IcebergTable>) -> Self {
        let mut other = self.clone();
        (other.table, other.iceberg) = (table.clone(), Some(table));
        other
    }
}

fn external(error: nilas_write::Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}
