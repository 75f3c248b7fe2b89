//! The DataFusion operators and plan rules of nilas.
//! The crate is internal to nilas, and may change in any release.
//!
//! [`Engine`] builds a DataFusion session with our settings and rules, and opens tables for it.

mod aggregate;
mod copy;
mod engine;
mod executions;
mod give_way;
mod growth;
mod history;
mod in_subquery;
mod join;
mod metadata_count;
#[cfg(not(feature = "vortex"))]
mod no_vortex;
mod order;
mod pushdown;
mod ranges;
mod repairs;
mod scan;
mod settings;
pub mod shipping;
mod table;
mod unread_fields;
mod views;
mod write;

pub use copy::{CopyJob, CopyTarget, is_uuid, uuid_columns};
pub use engine::{Engine, LimitedMemory};
pub use growth::check_width;
pub use nilas_scan::{Error as ScanError, ErrorKind as ScanErrorKind, Hidden, MetadataCache};
pub use nilas_text::{Argument, TextFormat};
pub use ranges::{DeclaredKey, DeclaredRanges};
pub use repairs::{regular_time, without_dependencies};
pub use scan::{progress, same_rows};
pub use settings::default_setting;
pub use table::OpenTable;
pub use write::{Act, Counts, Feed, Stop, assigned, rows_read};
