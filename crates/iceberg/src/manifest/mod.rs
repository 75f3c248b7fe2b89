//! Manifest lists and manifests, decoded once and cached.
//!
//! What is cached depends on the file's bytes alone. Types, partition specs and inherited numbers
//! come from the table as each scan is planned.

mod decode;
mod entries;
mod extras;
mod list;
mod memo;

pub use entries::{Content, Format};
pub(crate) use entries::{Entry, Manifest, Metric};
pub(crate) use extras::{Extras, FullManifest};
pub use list::FieldSummary;
pub(crate) use list::{Listing, ManifestList};
