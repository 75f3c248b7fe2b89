//! Manifest lists and manifests, decoded once and cached.
//!
//! What is cached depends on the file's bytes alone. Types, partition specs and inherited numbers
//! come from the table as each scan is planned.

mod decode;
mod entries;
mod extras;
mod list;
mod memo;

pub(crate) use entries::{Content, Entry, Format, Manifest, Metric};
pub(crate) use extras::{Extras, FullManifest};
pub(crate) use list::{FieldSummary, Listing, ManifestList};
