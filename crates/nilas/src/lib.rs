//! A SQL engine for Apache Iceberg tables, and for Parquet, Vortex, CSV and JSON files.
//!
//! A [`Session`] names tables and runs statements. Each result is [`Rows`], a stream of Arrow batches.
//! Statements run on the Tokio runtime that awaits them.
//!
//! ```no_run
//! # async fn run() -> nilas::Result<()> {
//! let session = nilas::Session::new(nilas::Options::default())?;
//! session.register("orders", "examples/orders").await?;
//! let mut rows = session.sql("SELECT status, sum(cents) FROM orders GROUP BY status").await?;
//! while let Some(batch) = rows.next_batch().await? {
//!     println!("{} rows", batch.num_rows());
//! }
//! # Ok(())
//! # }
//! ```
//!
//! # Versions
//!
//! The API is what this documentation shows, and later versions keep it. Enums may gain variants, and structs fields.
//! Items that are hidden from it serve nilas's own programs, and may change in any release, as may every crate whose
//! name starts with `nilas-`. Tell errors apart by their [`ErrorKind`], since their wording may change.
//!
//! Results are types of the [`arrow`] crate, so its major version is part of this crate's API, and later releases
//! keep it. Name those types through `nilas::arrow`, or depend on the same major version, since
//! a `RecordBatch` of any other is a different type. The `Stream` of futures 0.3 and the runtime of Tokio 1 are part of
//! the API in the same way. No DataFusion type is.

mod bind;
mod catalogs;
mod description;
mod error;
mod explain;
mod in_memory;
mod listing;
mod memory;
mod options;
mod prepare;
mod rows;
mod session;
mod session_catalog;
mod settings;
mod sql;
mod workers;
mod write;

/// The version of Arrow that results come in.
pub use arrow;
pub use description::Description;
pub use error::{Error, ErrorKind, Result};
pub use options::Options;
pub use rows::{Rows, StatementKind};
pub use session::Session;
#[doc(hidden)]
pub use session_catalog::{TableKind, TableNames};
#[doc(hidden)]
pub use sql::may_commit;
#[doc(hidden)]
pub use sql::script::is_complete;
pub use sql::script::split;
