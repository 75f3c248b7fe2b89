//! What a file says about itself: its footer and schema, statistics, page index and Bloom filters.
//!
//! A damaged footer is an error. Statistics and indexes only save work, so any that is unreadable,
//! or that a writer is known to get wrong, promises nothing.

pub(crate) mod bloom;
mod chunk;
mod footer;
pub(crate) mod page_index;
mod schema;
mod statistics;
mod writer;

pub(crate) use chunk::{Chunk, Extent};
pub(crate) use footer::Footer;
pub(crate) use schema::{Column, Layout};
