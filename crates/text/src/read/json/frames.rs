//! Finds where JSON rows end, and checks what lies between them. The rows themselves are left to the parser.

use std::borrow::Cow;

use memchr::memmem;
use nilas_scan::{Error, Result};

use crate::read::MAX_NESTING;
use crate::read::pieces::{Framing, first_line, line_breaks};
use crate::read::values::excerpt;

/// What Python writes for floats that JSON lacks.
const SPECIALS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// Whether a byte may lie between rows. 0x1E starts each row of a JSON text sequence.
pub(super) fn is_between_rows(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r' | b',' | b'[' | b']' | 0x1E)
}

/// Rows are objects, which stand alone or in arrays.
#[derive(Default)]
pub(super) struct Frames {
    in_array: bool,
}

impl Framing for Frames {
    fn whole_rows(&mut self, text: &[u8], line: u64, last: bool) -> Result<usize> {
        let line_of = |at: usize| line + line_breaks(&text[..at]);
        let mut at = 0;
        while let Some(&byte) = text.get(at) {
            match byte {
                b'{' => match after_object(text, at, line_of)? {
                    Some(end) => at = end - 1,
                    // If the file ends inside a row, the parser can say better what is wrong with it.
                    None => return Ok(at),
                },
                b'[' if !self.in_array => self.in_array = true,
                b']' if self.in_array => self.in_array = false,
                _ if is_between_rows(byte) && !matches!(byte, b'[' | b']') => {}
                _ => {
                    let found = String::from_utf8_lossy(&text[at..at + first_line(&text[at..])]);
                    let (line, found) = (line_of(at), excerpt(found.trim_end()));
                    return Err(Error::damaged(format!(
                        "line {line} has {found} where a row should start; rows are JSON objects, in an array or one \
                         after another"
                    )));
                }
            }
            at += 1;
        }
        if last && self.in_array {
            return Err(Error::damaged(format!("it ends on line {} before its array is closed", line_of(at))));
        }
        Ok(at)
    }
}

/// The place after the object that starts at `at`, if the text holds all of it.
fn after_object(text: &[u8], mut at: usize, line_of: impl Fn(usize) -> u64) -> Result<Option<usize>> {
    let mut depth = 0;
    while let Some(byte) = text.get(at) {
        match byte {
            b'"' => match closing_quote(text, at) {
                Some(end) if text[end] == b'"' => at = end,
                Some(_) => return Err(Error::damaged(format!("a string on line {} is not closed", line_of(at)))),
                None => break,
            },
            b'{' | b'[' if depth == MAX_NESTING => {
                let line = line_of(at);
                return Err(Error::unsupported(format!(
                    "line {line} is nested beyond the limit of {MAX_NESTING} levels"
                )));
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return Ok(Some(at + 1)),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    Ok(None)
}

/// The place of the quote that closes the string at `open`, or of a line break that comes first.
fn closing_quote(text: &[u8], open: usize) -> Option<usize> {
    let mut at = open + 1;
    loop {
        match text.get(at)? {
            b'"' | b'\n' => return Some(at),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// Puts quotes around a bare NaN or Infinity, so that the parser takes it. Among numbers, it is then a float again.
pub(super) fn with_specials_quoted(text: &str) -> Cow<'_, str> {
    let bytes = text.as_bytes();
    if SPECIALS[..2].iter().all(|special| memmem::find(bytes, special.as_bytes()).is_none()) {
        return text.into();
    }
    let (mut quoted, mut copied, mut at) = (String::new(), 0, 0);
    while at < bytes.len() {
        if bytes[at] == b'"' {
            at = closing_quote(bytes, at).unwrap_or(bytes.len());
        } else if let Some(special) = SPECIALS.iter().find(|special| bytes[at..].starts_with(special.as_bytes())) {
            quoted.extend([&text[copied..at], "\"", special, "\""]);
            copied = at + special.len();
            at = copied - 1;
        }
        at += 1;
    }
    (quoted + &text[copied..]).into()
}
