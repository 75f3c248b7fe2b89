//! Splits text into rows and fields, strictly: a quote that opens a field must close it.
//!
//! A field is a span of the text, quotes included, so that `""` can be told from nothing at all.

use std::borrow::Cow;

use memchr::{memchr, memrchr2};
use nilas_scan::{Error, Result};

use crate::read::pieces::{Framing, line_breaks};
use crate::read::{MAX_COLUMNS, too_many_columns};

#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    pub(super) delimiter: u8,
    pub(super) quote: Option<u8>,
    /// Whether a blank line is a row. Only a table of one column can need that.
    pub(super) keeps_blanks: bool,
    /// A row with fewer fields gets empty ones at its end.
    pub(super) least_fields: usize,
}

/// Pieces are far shorter than 4 GiB.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span(u32, u32);

impl Span {
    pub(super) fn of(self, text: &str) -> &str {
        &text[self.0 as usize..self.1 as usize]
    }
}

impl Dialect {
    pub(super) fn is_quoted(self, field: &str) -> bool {
        self.quote.is_some() && field.as_bytes().first().copied() == self.quote
    }

    /// What a field holds: all that is between its quotes, or else the field without the spaces around it.
    pub(super) fn content(self, field: &str) -> Cow<'_, str> {
        if !self.is_quoted(field) {
            return field.trim().into();
        }
        let (quote, inside) = (&field[..1], &field[1..field.len() - 1]);
        match memchr(quote.as_bytes()[0], inside.as_bytes()) {
            Some(_) => inside.replace(&quote.repeat(2), quote).into(),
            None => inside.into(),
        }
    }

    fn is_padding(self, byte: u8) -> bool {
        matches!(byte, b' ' | b'\t') && byte != self.delimiter
    }

    fn ends_field(self, byte: u8) -> bool {
        byte == self.delimiter || matches!(byte, b'\n' | b'\r')
    }
}

/// The place after the quote that closes the one at `open`.
fn after_quoted(text: &[u8], open: usize) -> Option<usize> {
    let (quote, mut at) = (text[open], open + 1);
    loop {
        at += memchr(quote, &text[at..])? + 1;
        if text.get(at) != Some(&quote) {
            return Some(at);
        }
        at += 1;
    }
}

/// Jumps from quote to quote, so it is much quicker than splitting the rows.
impl Framing for Dialect {
    fn whole_rows(&mut self, text: &[u8], _line: u64, _last: bool) -> Result<usize> {
        let (mut whole, mut at) = (0, 0);
        loop {
            let quote = self.quote.and_then(|quote| memchr(quote, &text[at..])).map(|found| at + found);
            if let Some(last) = memrchr2(b'\n', b'\r', &text[at..quote.unwrap_or(text.len())]) {
                whole = at + last + 1;
            }
            let Some(quote) = quote else { return Ok(whole) };
            let before = text[..quote].iter().rfind(|&&byte| !self.is_padding(byte));
            let next = if before.is_none_or(|&byte| self.ends_field(byte)) {
                after_quoted(text, quote)
            } else {
                Some(quote + 1)
            };
            let Some(next) = next else { return Ok(whole) };
            at = next;
        }
    }
}

pub(super) struct Records<'a> {
    text: &'a str,
    dialect: Dialect,
    /// Where the next row starts, and on which line.
    pub(super) at: usize,
    pub(super) line: u64,
    /// The blank rows passed so far.
    pub(super) blanks: u64,
}

impl<'a> Records<'a> {
    pub(super) fn new(text: &'a str, line: u64, dialect: Dialect) -> Self {
        Self { text, dialect, at: 0, line, blanks: 0 }
    }

    /// Appends the fields of the next row that is not blank, and returns its offset and line.
    ///
    /// After an error, it still stands at the start of the faulty row.
    pub(super) fn next(&mut self, fields: &mut Vec<Span>) -> Result<Option<(usize, u64)>> {
        let first = fields.len();
        while self.at < self.text.len() {
            let start = (self.at, self.line);
            self.row(fields)?;
            let is_filled = |field: &Span| !field.of(self.text).trim_start().is_empty();
            if self.dialect.keeps_blanks || fields[first..].iter().any(is_filled) {
                fields.resize(fields.len().max(first + self.dialect.least_fields), Span(0, 0));
                return Ok(Some(start));
            }
            fields.truncate(first);
            self.blanks += 1;
        }
        Ok(None)
    }

    fn row(&mut self, fields: &mut Vec<Span>) -> Result<()> {
        let (text, dialect, limit) = (self.text.as_bytes(), self.dialect, fields.len() + MAX_COLUMNS);
        let (mut at, mut line) = (self.at, self.line);
        let past_padding = |at: usize| at + text[at..].iter().take_while(|&&byte| dialect.is_padding(byte)).count();
        loop {
            let (start, open) = (at, past_padding(at));
            if dialect.quote.is_some() && text.get(open).copied() == dialect.quote {
                let end = after_quoted(text, open).ok_or_else(|| bad_quote(line, "is never closed"))?;
                let opened_on = line;
                if text[open..end].iter().any(|byte| matches!(byte, b'\n' | b'\r')) {
                    line += line_breaks(&text[open..end]);
                }
                at = past_padding(end);
                if text.get(at).is_some_and(|&byte| !dialect.ends_field(byte)) {
                    return Err(bad_quote(opened_on, &format!("ends on line {line}, before its field does")));
                }
                fields.push(Span(open as u32, end as u32));
            } else {
                at += text[at..].iter().position(|&byte| dialect.ends_field(byte)).unwrap_or(text.len() - at);
                fields.push(Span(start as u32, at as u32));
            }
            if fields.len() > limit {
                return Err(too_many_columns().at(format_args!("line {line}")));
            }
            if text.get(at) != Some(&dialect.delimiter) {
                let line_break = if text[at..].starts_with(b"\r\n") { 2 } else { 1 };
                (self.at, self.line) = (text.len().min(at + line_break), line + 1);
                return Ok(());
            }
            at += 1;
        }
    }
}

fn bad_quote(line: u64, fault: &str) -> Error {
    Error::damaged(format!(
        "the quote that opens on line {line} {fault}; a quote inside quotes must be doubled, and if the file's quotes \
         are plain text, use read_csv(path, quote => '')"
    ))
}
