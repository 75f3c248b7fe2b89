//! The Vortex reader and writer of nilas.
//! The crate is internal to nilas, and may change in any release.
//!
//! The `vortex` crates parse the footer and decode arrays. `layout` flattens a column's tree into
//! chunks and their dictionaries, `zones` turns its statistics into summaries, and `column` reads
//! and filters it under a row mask. Dictionary codes are matched by our own kernels.

mod codes;
mod column;
mod dictionary;
mod error;
mod file;
mod footer;
mod input;
mod layout;
mod shared;
mod stored;
mod types;
mod writer;
mod zones;

use std::sync::LazyLock;

pub use file::Vortex;
use vortex::VortexSessionDefault;
use vortex::session::VortexSession;
pub use writer::VortexWriter;

/// The encodings and the types that arrays are decoded with.
static SESSION: LazyLock<VortexSession> = LazyLock::new(VortexSession::default);
