//! Cuts a script into statements, at the semicolons that the tokenizer finds.
//!
//! The script is read a window at a time, so its tokens never take much more memory than one statement's.

use std::ops::Range;

use datafusion::sql::sqlparser::tokenizer::{Location, Token};

use super::limits::MAX_BYTES;
use super::tokens::{is_blank, tokenize};

/// Room for the longest statement, its semicolon and a character that the window's end would cut.
const WINDOW: usize = MAX_BYTES + 8;

/// The statements of `script`, as slices of it, without their semicolons or the comments before them.
///
/// Nothing is parsed, so a mistake in one statement shows only when that statement is run. From a quote
/// or comment that is never closed, the rest of the script is one statement.
///
/// ```
/// let statements: Vec<_> = nilas::split("SELECT ';'; -- next\nSELECT 2;").collect();
/// assert_eq!(statements, ["SELECT ';'", "SELECT 2"]);
/// ```
pub fn split(script: &str) -> impl Iterator<Item = &str> {
    let mut rest = script;
    let windows = std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let (text, window) = (rest, rest.floor_char_boundary(WINDOW));
        let Cut { mut ended, consumed, open } = cut(&text[..window]);
        rest = &text[consumed..];
        if window == text.len() || consumed == 0 {
            ended.extend(open.or((window < text.len()).then_some(0)).map(|start| start..text.len()));
            rest = "";
        }
        Some(ended.into_iter().map(move |range| &text[range]))
    });
    windows.flatten()
}

/// Whether `text` leaves no statement open: all that follows its last semicolon is white space and comments.
#[doc(hidden)]
pub fn is_complete(text: &str) -> bool {
    cut(text).open.is_none()
}

#[derive(Default)]
struct Cut {
    /// The statements that end in a semicolon.
    ended: Vec<Range<usize>>,
    /// The bytes up to and including the last semicolon.
    consumed: usize,
    /// Where the statement after the last semicolon starts.
    open: Option<usize>,
}

fn cut(text: &str) -> Cut {
    let (tokens, ended) = tokenize(text);
    let mut cursor = Cursor { text, offset: 0, line: 1, column: 1 };
    let mut cut = Cut::default();
    for token in &tokens {
        if token.token == Token::SemiColon {
            let end = cursor.seek(token.span.start);
            cut.ended.extend(cut.open.take().map(|start| start..end));
            cut.consumed = end + 1;
        } else if cut.open.is_none() && !is_blank(&token.token) {
            cut.open = Some(cursor.seek(token.span.start));
        }
    }
    if ended.is_err() && cut.open.is_none() {
        cut.open = Some(tokens.last().map_or(0, |token| cursor.seek(token.span.end)));
    }
    cut
}

/// Turns the tokenizer's lines and columns into byte offsets. It only moves forward.
struct Cursor<'a> {
    text: &'a str,
    offset: usize,
    line: u64,
    column: u64,
}

impl Cursor<'_> {
    fn seek(&mut self, to: Location) -> usize {
        let mut characters = self.text[self.offset..].chars();
        while (self.line, self.column) < (to.line, to.column)
            && let Some(character) = characters.next()
        {
            self.offset += character.len_utf8();
            (self.line, self.column) =
                if character == '\n' { (self.line + 1, 1) } else { (self.line, self.column + 1) };
        }
        self.offset
    }
}
