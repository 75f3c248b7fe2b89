//! The table and Markdown formats: columns aligned by display width, a page of rows at a time.
//!
//! No value is ever cut. A column widens when a later page needs it to, and never narrows.

use std::iter::repeat_n;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::error::ArrowError;
use nilas_text::write::Values;
use unicode_width::UnicodeWidthStr;

use super::{Printer, push_printable};

/// Rows that are measured together before any of them is printed.
const PAGE_ROWS: usize = 1000;
/// One huge value must not pad every other row to its size, so a wider one overhangs its column.
const MAX_PADDED_WIDTH: usize = 200;
/// Markdown's rule under the header needs room for a colon and dashes.
const MIN_MARKDOWN_WIDTH: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Table,
    Markdown,
}

struct Column {
    width: usize,
    right_aligned: bool,
}

pub(super) struct Grid {
    style: Style,
    columns: Vec<Column>,
    /// The header, until it is printed.
    header: Option<Vec<String>>,
    page: Vec<Vec<String>>,
    count: usize,
}

impl Grid {
    pub(super) fn new(schema: &Schema, style: Style) -> Self {
        let width = if style == Style::Markdown { MIN_MARKDOWN_WIDTH } else { 0 };
        let columns =
            schema.fields().iter().map(|field| Column { width, right_aligned: field.data_type().is_numeric() });
        let header = schema.fields().iter().map(|field| cell(field.name(), style)).collect();
        Self { style, columns: columns.collect(), header: Some(header), page: Vec::new(), count: 0 }
    }

    fn print_page(&mut self, out: &mut String) {
        for row in self.header.iter().chain(&self.page) {
            for (column, cell) in self.columns.iter_mut().zip(row) {
                column.width = column.width.max(cell.width().min(MAX_PADDED_WIDTH));
            }
        }
        if let Some(header) = self.header.take() {
            if self.style == Style::Table {
                self.print_rule(out);
            }
            self.print_row(&header, out);
            self.print_rule(out);
        }
        self.page.iter().for_each(|row| self.print_row(row, out));
        self.page.clear();
    }

    fn print_row(&self, row: &[String], out: &mut String) {
        for (column, cell) in self.columns.iter().zip(row) {
            let padding = column.width.saturating_sub(cell.width());
            let (before, after) = if column.right_aligned { (padding, 0) } else { (0, padding) };
            out.push('|');
            out.extend(repeat_n(' ', before + 1));
            out.push_str(cell);
            out.extend(repeat_n(' ', after + 1));
        }
        out.push_str("|\n");
    }

    fn print_rule(&self, out: &mut String) {
        let corner = if self.style == Style::Table { '+' } else { '|' };
        for column in &self.columns {
            out.push(corner);
            out.extend(repeat_n('-', column.width + 1));
            out.push(if self.style == Style::Markdown && column.right_aligned { ':' } else { '-' });
        }
        out.extend([corner, '\n']);
    }
}

impl Printer for Grid {
    fn rows(&mut self, batch: &RecordBatch, out: &mut String) -> Result<(), ArrowError> {
        let columns = Values::of_batch(batch)?;
        let mut text = String::new();
        for row in 0..batch.num_rows() {
            let cells = columns.iter().map(|column| {
                if column.is_null(row) {
                    return Ok("NULL".to_owned());
                }
                text.clear();
                column.text(row, &mut text).map(|()| cell(&text, self.style))
            });
            self.page.push(cells.collect::<Result<_, _>>()?);
            if self.page.len() == PAGE_ROWS {
                self.print_page(out);
            }
        }
        self.count += batch.num_rows();
        Ok(())
    }

    fn finish(&mut self, out: &mut String) {
        self.print_page(out);
        if self.style == Style::Markdown {
            // Without a blank line, the next result would be read as more rows of this one.
            return out.push('\n');
        }
        if self.count > 0 {
            self.print_rule(out);
        }
        out.push_str(&format!("{} {}\n", self.count, if self.count == 1 { "row" } else { "rows" }));
    }
}

/// A value's text on one line, with nothing in it that Markdown or a terminal would act on.
fn cell(text: &str, style: Style) -> String {
    let mut cell = String::with_capacity(text.len());
    let mut previous = ' ';
    for character in text.chars() {
        // An underscore inside a word opens no emphasis.
        let markup = "\\|`*<[&~".contains(character) || character == '_' && !previous.is_alphanumeric();
        if style == Style::Markdown && markup {
            cell.push('\\');
        }
        push_printable(character, &mut cell);
        previous = character;
    }
    cell
}
