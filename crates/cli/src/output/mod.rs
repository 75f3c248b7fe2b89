//! The output formats. Each turns a batch into text as it arrives, and holds at most a page of rows.

mod grid;
mod plan;
mod text;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::error::ArrowError;
use nilas::StatementKind;
use nilas_text::write::{Csv, Layout};

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    /// Aligned columns, for reading
    Table,
    /// Comma-separated values under a header line
    Csv,
    /// One array of objects for each query
    Json,
    /// One object on each line
    Jsonl,
    /// A table for Markdown documents
    Markdown,
}

/// Prints one statement's result, by appending to `out`.
pub(crate) trait Printer {
    fn rows(&mut self, batch: &RecordBatch, out: &mut String) -> Result<(), ArrowError>;

    /// Called only after the last row of a statement that succeeded.
    fn finish(&mut self, _out: &mut String) {}
}

/// The printer for a result. What comes before the first row is appended to `out`.
pub(crate) fn printer(format: Format, kind: StatementKind, schema: &Schema, out: &mut String) -> Box<dyn Printer> {
    match format {
        Format::Table if kind == StatementKind::Explain => Box::new(plan::Plan::new(false)),
        Format::Markdown if kind == StatementKind::Explain => Box::new(plan::Plan::new(true)),
        Format::Table => Box::new(grid::Grid::new(schema, grid::Style::Table)),
        Format::Markdown => Box::new(grid::Grid::new(schema, grid::Style::Markdown)),
        Format::Csv => Box::new(text::Text::new(schema, Layout::Csv(Csv::default()), out)),
        Format::Json => Box::new(text::Text::new(schema, Layout::Json, out)),
        Format::Jsonl => Box::new(text::Text::new(schema, Layout::JsonLines, out)),
    }
}

/// Appends a character, as an escape if it would move the cursor, drive the terminal or reorder the line.
fn push_printable(character: char, out: &mut String) {
    let reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if character.is_control() || reorders {
        out.extend(character.escape_default());
    } else {
        out.push(character);
    }
}

/// `text` with every control character escaped but its line breaks and tabs.
pub(crate) fn printable_lines(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        if matches!(character, '\n' | '\t') { out.push(character) } else { push_printable(character, &mut out) }
    }
    out
}
