//! CSV and JSON files as nilas tables.

mod read;
pub mod write;

pub use read::{Argument, TextFormat};
