//! The scan that every nilas table and file format shares.
//! The crate is internal to nilas, and may change in any release.
//!
//! A [`Table`] plans [`FileTask`]s, a [`FileFormat`] reads their columns, and the scan carries one
//! row mask through deletes and [`Filter`]s before it decodes what is left. Nothing here knows of
//! DataFusion, Iceberg or Parquet.

mod cache;
mod condition;
mod context;
mod convert;
mod counters;
mod dictionary;
mod error;
mod estimate;
mod files;
mod filter;
mod memory;
mod narrowed;
mod network;
mod ranges;
mod reader;
mod run;
mod source;
mod struct_nulls;
mod switches;
mod table;
mod value;

pub use cache::MetadataCache;
pub use condition::{Condition, Outcome, Test};
pub use context::Context;
pub use convert::{Adapter, Binding, repeat};
pub use counters::{Counter, Counters};
pub use dictionary::{Passing, Verdicts, code_outside};
pub use error::{Error, ErrorKind, Result};
pub use estimate::{ColumnEstimate, Question, TableEstimate, estimate};
pub use files::{FileTable, IsTable};
pub use filter::{Filter, Predicate, RuntimeFilters};
pub use memory::{MemoryPool, Reservation};
pub use narrowed::Narrowed;
pub use network::{Network, Prefetch, Series};
pub use nilas_store::{Storage, is_remote, is_web, panic_text, redact, redact_within, split_store};
pub use ranges::{RangeKey, Ranges};
pub use reader::{ColumnFilter, ColumnReader, FileFormat, FileReader, Runs, TableFormat};
pub use run::{Lead, Part, Request, Scan, Scanner, Step};
pub use source::{Expected, Identity, Source};
pub use struct_nulls::push_down_nulls;
pub use switches::{Switch, Switches};
pub use table::{Address, Bucket, Deletes, EqualityDeletes, FileGroup, FileTask, Hidden, Lineage, Table, TableSize};
pub use value::{Summary, Value, per_second};

/// What a user's `path` means: a local path, or the URL as it is. A store that nilas lacks is refused by its name.
pub fn local_path(path: &str) -> Result<&str> {
    Ok(nilas_store::local_path(path)?)
}
