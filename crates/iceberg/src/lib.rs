//! Iceberg snapshots as nilas scan tasks.
//! The crate is internal to nilas, and may change in any release.
//!
//! [`IcebergTable`] finds and reads a table's metadata. A scan of it prunes the manifest list, makes
//! a group of each manifest that is left, and a task of each file in it that may hold passing rows.
//! A task binds the table's columns to the file's by field id, and loads the file's deletes.
//! A table also gives its earlier versions, the [`ChangedRows`] between two, and its [`MetadataTable`]s.
//! Writers find what they build on in [`inventory`].

mod avro;
mod binding;
mod changes;
mod deletes;
mod describe;
pub mod inventory;
mod layout;
mod literal;
mod manifest;
mod metadata;
mod partition;
mod plan;
mod stray;
mod table;
mod task;
mod transform;

pub use changes::ChangedRows;
pub use describe::{MetadataPart, MetadataTable, Subject};
pub use metadata::{MAIN, NAME_MAPPING, Version};
pub use table::IcebergTable;

/// The most bytes that a metadata file, manifest list or manifest may hold, once decompressed.
///
/// Writers aim at manifests of 8 MB compressed. Offsets within this limit fit in 32 bits.
const MAX_METADATA_BYTES: usize = 512 << 20;

/// Reads the whole of a metadata file, manifest list or manifest.
fn read_whole(path: &str, context: &nilas_scan::Context) -> nilas_scan::Result<Vec<u8>> {
    let _asked = nilas_scan::Source::expect_whole(path, context);
    let source = nilas_scan::Source::open(path, context)?;
    if source.size() > MAX_METADATA_BYTES as u64 {
        return Err(too_large().in_file(path));
    }
    source.read(0..source.size(), context)
}

/// Gives `take` each of `items` in order with what `read` made of it, reading so many `at_once`.
fn read_ahead<I: Sync, T: Send>(
    items: &[I],
    at_once: usize,
    read: impl Fn(&I) -> nilas_scan::Result<T> + Sync,
    mut take: impl FnMut(&I, T) -> nilas_scan::Result<()>,
) -> nilas_scan::Result<()> {
    let read = &read;
    items.chunks(at_once).try_for_each(|chunk| {
        std::thread::scope(|scope| {
            let start = |item| std::thread::Builder::new().spawn_scoped(scope, move || read(item));
            let others: Vec<_> = chunk[1..].iter().map(start).collect();
            take(&chunk[0], read(&chunk[0])?)?;
            chunk[1..].iter().zip(others).try_for_each(|(item, thread)| match thread {
                Ok(thread) => take(item, thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?),
                Err(_) => take(item, read(item)?),
            })
        })
    })
}

fn too_large() -> nilas_scan::Error {
    nilas_scan::Error::unsupported(format!("it holds more than the limit of {} MiB", MAX_METADATA_BYTES >> 20))
}
