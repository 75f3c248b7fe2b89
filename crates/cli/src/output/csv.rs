//! CSV with RFC 4180's quoting and `\n` line ends. NULL is an empty field, and an empty string is `""`.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::error::ArrowError;

use super::Printer;
use super::values::Values;

pub(super) struct Csv;

impl Csv {
    pub(super) fn new(schema: &Schema, out: &mut String) -> Self {
        for (index, field) in schema.fields().iter().enumerate() {
            if index > 0 {
                out.push(',');
            }
            let start = out.len();
            out.push_str(field.name());
            quote_from(start, out);
        }
        out.push('\n');
        Self
    }
}

impl Printer for Csv {
    fn rows(&mut self, batch: &RecordBatch, out: &mut String) -> Result<(), ArrowError> {
        let columns = Values::of_batch(batch)?;
        for row in 0..batch.num_rows() {
            for (index, column) in columns.iter().enumerate() {
                if index > 0 {
                    out.push(',');
                }
                if !column.is_null(row) {
                    let start = out.len();
                    column.text(row, out)?;
                    if !column.is_number() {
                        quote_from(start, out);
                    }
                }
            }
            out.push('\n');
        }
        Ok(())
    }
}

/// Quotes the field that `out` ends in, if it needs that.
fn quote_from(start: usize, out: &mut String) {
    let field = &out.as_bytes()[start..];
    // A fold has no early exit, so it compiles to vector code.
    if field.iter().fold(field.is_empty(), |found, byte| found | matches!(byte, b',' | b'"' | b'\n' | b'\r')) {
        let field = out.split_off(start);
        out.push('"');
        for piece in field.split_inclusive('"') {
            out.extend([piece, if piece.ends_with('"') { "\"" } else { "" }]);
        }
        out.push('"');
    }
}
