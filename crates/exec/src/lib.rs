//! The DataFusion operators and plan rules of nilas.
//!
//! [`Engine`] builds a DataFusion session with our settings and rules, and opens tables for it.

mod aggregate;
mod engine;
mod give_way;
mod in_subquery;
mod join;
mod metadata_count;
mod order;
mod pushdown;
mod ranges;
mod repairs;
mod scan;
mod settings;

pub use engine::{Engine, LimitedMemory, OpenTable};
pub use nilas_scan::{Error as ScanError, ErrorKind as ScanErrorKind, Hidden, MetadataCache, local_path};
pub use ranges::{DeclaredKey, DeclaredRanges};
pub use scan::progress;
