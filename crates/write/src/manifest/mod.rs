//! Writes manifests and manifest lists, of format versions 1 to 3.

mod avro;
mod entries;
mod list;
mod partition;

pub(crate) use entries::{Status, write_manifest};
pub(crate) use list::write_list;

/// The snapshot that is being made.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    pub(crate) snapshot_id: i64,
    /// It is 0 in version 1.
    pub(crate) sequence: i64,
}
