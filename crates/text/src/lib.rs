//! CSV and JSON files as nilas tables.
//! The crate is internal to nilas, and may change in any release.

mod read;
pub mod write;

pub use read::{Argument, TextFormat};
