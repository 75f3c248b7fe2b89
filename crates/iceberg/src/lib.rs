//! Iceberg snapshots as nilas scan tasks.
//!
//! [`IcebergTable`] finds and reads a table's metadata. A scan of it prunes the manifest list, makes
//! a group of each manifest that is left, and a task of each file in it that may hold passing rows.
//! A task binds the table's columns to the file's by field id, and loads the file's deletes.

mod avro;
mod binding;
mod deletes;
mod literal;
mod manifest;
mod metadata;
mod partition;
mod plan;
mod stray;
mod table;
mod task;
mod transform;

pub use table::IcebergTable;

/// The most bytes that a metadata file, manifest list or manifest may hold, once decompressed.
///
/// Writers aim at manifests of 8 MB compressed. Offsets within this limit fit in 32 bits.
const MAX_METADATA_BYTES: usize = 512 << 20;

/// Reads the whole of a metadata file, manifest list or manifest.
fn read_whole(path: &str, context: &nilas_scan::Context) -> nilas_scan::Result<Vec<u8>> {
    let source = nilas_scan::Source::open(path)?;
    if source.size() > MAX_METADATA_BYTES as u64 {
        return Err(too_large().in_file(path));
    }
    source.read(0..source.size(), context)
}

fn too_large() -> nilas_scan::Error {
    nilas_scan::Error::unsupported(format!("it holds more than the limit of {} MiB", MAX_METADATA_BYTES >> 20))
}
