//! Our scan as a DataFusion table and operator.
//!
//! `provider` plans it, `filter` and `condition` hand it DataFusion's expressions, `runtime` follows
//! the filters that tighten while a query runs, and `exec` and `stream` run it.

mod assigned;
mod condition;
mod exec;
mod filter;
mod lead;
mod memory;
mod provider;
mod runtime;
mod shipped;
mod stream;

pub(crate) use assigned::execute_with;
pub(crate) use condition::of as condition_of;
use datafusion::error::DataFusionError;
pub(crate) use exec::ScanExec;
pub use exec::{progress, row_bytes};
pub(crate) use lead::LeadScans;
pub use provider::same_rows;
pub(crate) use provider::{ScanProvider, for_session};
pub(crate) use shipped::{ScanMessage, ShareExec};
pub(crate) use stream::on_scan;

/// A scan's error as DataFusion carries it.
pub(crate) fn external(error: nilas_scan::Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}
