//! CSV and JSON files as nilas tables.
