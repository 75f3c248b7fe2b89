//! The Parquet reader and writer of nilas.
//! The crate is internal to nilas, and may change in any release.
//!
//! `metadata` reads the footer and the indexes, `page` finds and decompresses pages, and `flat`
//! decodes and filters them under a row mask. Nested columns, and a few rare types, go through the
//! `parquet` crate's Arrow reader in `nested`, fed with the same checked pages.

mod encoding;
mod file;
mod flat;
mod input;
mod metadata;
mod nested;
mod page;
mod thrift;
mod write;

pub use file::Parquet;
pub use write::{Codec, ParquetWriter, WriteOptions, WrittenFile, as_uuid, conform};

use nilas_scan::{Error, Result};

/// Runs code of the `parquet` crate, which panics on some damaged input.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        Err(Error::damaged(format!("it cannot be decoded ({})", nilas_scan::panic_text(&*panic))))
    })
}
