//! CSV with RFC 4180's quoting. NULL is an empty field, and an empty string is `""`.

use arrow::datatypes::Schema;

use super::values::{Values, Written};

/// What a spreadsheet takes for the start of a formula. East Asian editions accept the full-width forms too.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// The choices in writing CSV. The default has commas, a header and `\n` line ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Csv {
    delimiter: u8,
    /// Whether the first line names the columns.
    pub header: bool,
    /// Whether to add a byte order mark, end lines in `\r\n`, quote all text, and keep it from running as a formula.
    pub spreadsheet: bool,
}

impl Default for Csv {
    fn default() -> Self {
        Self { delimiter: b',', header: true, spreadsheet: false }
    }
}

impl Csv {
    /// The default, with tabs.
    pub const TABS: Self = Self { delimiter: b'\t', header: true, spreadsheet: false };

    /// The same with another delimiter. It must be ASCII, and neither a quote, a line break nor part of a number.
    pub fn with_delimiter(self, delimiter: char) -> Option<Self> {
        let is_free = delimiter.is_ascii() && !delimiter.is_ascii_alphanumeric() && !"\"'\r\n.+-".contains(delimiter);
        is_free.then_some(Self { delimiter: delimiter as u8, ..self })
    }

    pub(super) fn start(self, schema: &Schema, out: &mut String) {
        if self.spreadsheet {
            // Without it, Excel reads the file in the system's legacy encoding.
            out.push('\u{feff}');
        }
        if self.header {
            for (index, field) in schema.fields().iter().enumerate() {
                self.start_field(index, out);
                let start = out.len();
                out.push_str(field.name());
                self.end_text(start, out);
            }
            self.end_line(out);
        }
    }

    pub(super) fn rows(self, columns: &[Values], rows: usize, out: &mut String) -> Written {
        // The default gets a copy of the loop in which its choices are constants.
        if self == Self::default() { Self::default().lines(columns, rows, out) } else { self.lines(columns, rows, out) }
    }

    #[inline(always)]
    fn lines(self, columns: &[Values], rows: usize, out: &mut String) -> Written {
        for row in 0..rows {
            for (index, column) in columns.iter().enumerate() {
                self.start_field(index, out);
                if !column.is_null(row) {
                    let start = out.len();
                    column.text(row, out)?;
                    if !column.is_number() || self.spreadsheet && out.ends_with("-Infinity") {
                        self.end_text(start, out);
                    }
                }
            }
            self.end_line(out);
        }
        Ok(())
    }

    #[inline]
    fn start_field(self, index: usize, out: &mut String) {
        if index > 0 {
            out.push(char::from(self.delimiter & 0x7f));
        }
    }

    #[inline]
    fn end_line(self, out: &mut String) {
        if self.spreadsheet {
            out.push('\r');
        }
        out.push('\n');
    }

    /// Quotes the field that `out` ends in, if it needs that.
    #[inline(always)]
    fn end_text(self, start: usize, out: &mut String) {
        let field = &out.as_bytes()[start..];
        // Some readers, ours among them, trim a field that has no quotes.
        let at_the_ends = !matches!(field, [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'])
            && (field.is_empty() || out[start..].trim().len() < field.len());
        if self.spreadsheet || at_the_ends || holds_any(field, [self.delimiter, b'"', b'\n', b'\r']) {
            self.quote(start, out);
        }
    }

    fn quote(self, start: usize, out: &mut String) {
        let is_formula = self.spreadsheet && may_be_formula(&out[start..]);
        if out.as_bytes()[start..].contains(&b'"') {
            let field = out.split_off(start);
            for piece in field.split_inclusive('"') {
                out.extend([piece, if piece.ends_with('"') { "\"" } else { "" }]);
            }
        }
        out.insert_str(start, if is_formula { "\"'" } else { "\"" });
        out.push('"');
    }
}

/// Looks at eight bytes at a time. Most fields are too short for a vector loop to pay.
#[inline(always)]
fn holds_any(text: &[u8], wanted: [u8; 4]) -> bool {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let Some(last) = text.last_chunk() else {
        return text.iter().any(|byte| wanted.iter().fold(false, |found, wanted| found | (byte == wanted)));
    };
    // Sets the top bit of some byte if, and only if, a byte of `word` is zero.
    let zeros = |word: u64| word.wrapping_sub(ONES) & !word & (ONES << 7);
    let matches = |word: &[u8; 8]| {
        wanted.iter().fold(0, |found, byte| found | zeros(u64::from_ne_bytes(*word) ^ (ONES * u64::from(*byte)))) != 0
    };
    text.as_chunks().0.iter().any(matches) || matches(last)
}

/// Some spreadsheets drop blanks and control characters before they look for a formula.
fn may_be_formula(text: &str) -> bool {
    text.trim_start_matches(|first: char| first.is_whitespace() || first.is_control()).starts_with(FORMULA_STARTS)
}
