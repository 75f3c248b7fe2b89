//! Enough of Avro to read manifests quickly: values are borrowed from their block or stepped over.
//!
//! Every length is checked against the bytes that are left, so work and memory stay in proportion
//! to the decompressed file.

mod codec;
mod container;
mod cursor;
mod quota;
mod schema;

pub(crate) use container::{Container, Ending};
pub(crate) use cursor::{Cursor, Datum};
pub(crate) use quota::Quota;
pub(crate) use schema::{Field, Node, Payload};
