//! CSV and JSON files as nilas tables.

pub mod write;
