//! Reads CSV and JSON files as people save them, and never guesses in silence.
//!
//! A file is read twice. The *survey* cuts its text into pieces of whole rows, and gathers *evidence* from every
//! value. The evidence of all of a table's files settles each column's *kind*. The scan then reads each piece as a
//! row group, and converts only the values that it wants. Only the survey is cached.

mod csv;
mod encoding;
mod format;
mod input;
mod json;
mod options;
mod parallel;
mod pieces;
mod reader;
mod shape;
mod survey;
mod values;

pub use format::TextFormat;
pub use options::Argument;

/// A row must fit in a piece, and each thread holds one. The limit also ends the search for a closing quote.
const MAX_ROW_BYTES: usize = 16 << 20;

/// As many as a spreadsheet has. The fields of nested JSON objects count too.
const MAX_COLUMNS: usize = 16_384;

/// Levels of JSON objects and arrays, the row's own included. Types are walked by recursion.
const MAX_NESTING: usize = 64;

fn too_many_columns() -> nilas_scan::Error {
    nilas_scan::Error::unsupported(format!("it has more than {MAX_COLUMNS} columns, which is the limit"))
}
