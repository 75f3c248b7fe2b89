//! The result of `EXPLAIN`, as plain text: each plan whole, under its title.

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use nilas_text::write::Values;

use super::{Printer, printable_lines};

pub(super) struct Plan {
    /// Whether plans are indented, which makes them code blocks in Markdown.
    indented: bool,
    started: bool,
}

impl Plan {
    pub(super) fn new(indented: bool) -> Self {
        Self { indented, started: false }
    }
}

impl Printer for Plan {
    fn rows(&mut self, batch: &RecordBatch, out: &mut String) -> Result<(), ArrowError> {
        let columns = Values::of_batch(batch)?;
        for row in 0..batch.num_rows() {
            let mut text = String::new();
            for (index, column) in columns.iter().enumerate().filter(|(_, column)| !column.is_null(row)) {
                column.text(row, &mut text)?;
                text.push_str(if index == 0 { ":\n" } else { "\n" });
            }
            if std::mem::replace(&mut self.started, true) {
                out.push('\n');
            }
            for line in printable_lines(text.trim_end()).lines() {
                out.extend([if self.indented { "    " } else { "" }, line, "\n"]);
            }
        }
        Ok(())
    }
}
