//! Writes, alters and maintains Iceberg tables.
//! The crate is internal to nilas, and may change in any release.
//!
//! One statement is one [`Transaction`]. It takes new rows, and the files and positions of deleted ones; how they are
//! stored is decided here. `rows` writes data files and `deletes` delete files. `commit` turns them into a snapshot,
//! through `manifest`, and validates it against other writers. `metadata` edits the table's JSON, and `maintain`
//! compacts files and expires snapshots. Calls block, and may come from any thread.

mod commit;
mod deletes;
mod error;
mod maintain;
mod manifest;
mod metadata;
mod rows;
mod settings;
mod transaction;
mod workspace;

pub use commit::{Change, Command, Committed};
pub use deletes::{DeleteWriter, Positions};
pub use error::{Error, ErrorKind, Result};
pub use maintain::{Expired, Expiry, Rewrite};
pub use metadata::{
    Alteration, ColumnPath, DOC, Definition, ICEBERG_TYPE, IfExists, PartitionField, Place, RefKind, Retention,
    SortField,
};
pub use nilas_iceberg::inventory::Transform;
pub use rows::{Files, RowOptions, RowWriter};
pub use transaction::{Target, Transaction};
pub use workspace::Resources;
