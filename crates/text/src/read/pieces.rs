//! Cuts a file's text into pieces of whole rows, which threads can parse apart.

use std::ops::Range;

use memchr::memchr_iter;
use nilas_scan::{Error, Result};

use super::MAX_ROW_BYTES;
use super::input::Input;

/// A piece and the index of its fields stay in a core's cache while its columns are converted.
pub(super) const PIECE_BYTES: usize = 1 << 20;

/// No cut is made this near the end, so the last piece holds the file's last lines.
const TAIL_BYTES: usize = 64 << 10;

/// Finds where rows end.
pub(super) trait Framing: Send {
    /// The length of the whole rows at the start of `text`, which begins on `line`. The next call starts there.
    ///
    /// If `last`, the file ends with `text`.
    fn whole_rows(&mut self, text: &[u8], line: u64, last: bool) -> Result<usize>;
}

/// Where a piece lies in its file's text.
#[derive(Clone, Debug)]
pub(super) struct Extent {
    pub(super) range: Range<u64>,
    pub(super) line: u64,
}

pub(super) struct Piece {
    pub(super) offset: u64,
    pub(super) line: u64,
    pub(super) bytes: Vec<u8>,
    pub(super) is_last: bool,
}

pub(super) struct Cutter {
    input: Input,
    /// What has been read and not yet cut off, with its offset and its first line.
    held: Vec<u8>,
    offset: u64,
    pub(super) line: u64,
}

impl Cutter {
    pub(super) fn new(input: Input) -> Self {
        Self { input, held: Vec::new(), offset: 0, line: 1 }
    }

    /// The next `len` bytes; fewer only at the end of the file.
    pub(super) fn peek(&mut self, len: usize) -> Result<&[u8]> {
        self.input.fill(&mut self.held, len)?;
        Ok(&self.held[..len.min(self.held.len())])
    }

    /// Cuts off `len` bytes that were peeked at. They must not end between a CR and its LF.
    pub(super) fn take(&mut self, len: usize) -> Vec<u8> {
        let rest = self.held.split_off(len);
        let taken = std::mem::replace(&mut self.held, rest);
        self.offset += len as u64;
        self.line += line_breaks(&taken);
        taken
    }

    /// The start of the text that is left: all of it, or whole lines of about a piece.
    pub(super) fn peek_lines(&mut self) -> Result<&[u8]> {
        let (len, _) = self.measure(&mut Lines)?;
        self.peek(len)
    }

    pub(super) fn next(&mut self, framing: &mut dyn Framing) -> Result<Option<Piece>> {
        let (len, is_last) = self.measure(framing)?;
        let (offset, line) = (self.offset, self.line);
        Ok((len != 0).then(|| Piece { offset, line, bytes: self.take(len), is_last }))
    }

    /// The length of the next piece, and whether it is the last.
    fn measure(&mut self, framing: &mut dyn Framing) -> Result<(usize, bool)> {
        let (mut window, line) = (PIECE_BYTES, self.line);
        while window <= MAX_ROW_BYTES {
            let text = self.peek(window + TAIL_BYTES)?;
            if text.len() < window + TAIL_BYTES {
                return framing.whole_rows(text, line, true).map(|_| (text.len(), true));
            }
            match framing.whole_rows(&text[..window], line, false)? {
                0 => window *= 2,
                len => return Ok((len + usize::from(text[len - 1..].starts_with(b"\r\n")), false)),
            }
        }
        let limit = MAX_ROW_BYTES >> 20;
        Err(Error::unsupported(format!(
            "the row that starts on line {line} is longer than the limit of {limit} MiB, or leaves a quote or a \
             bracket open"
        )))
    }
}

struct Lines;

impl Framing for Lines {
    fn whole_rows(&mut self, text: &[u8], _line: u64, _last: bool) -> Result<usize> {
        Ok(memchr::memrchr2(b'\n', b'\r', text).map_or(0, |last| last + 1))
    }
}

/// Counts LF, CRLF and CR alone.
pub(super) fn line_breaks(text: &[u8]) -> u64 {
    let alone = memchr_iter(b'\r', text).filter(|at| text.get(at + 1) != Some(&b'\n')).count();
    (memchr_iter(b'\n', text).count() + alone) as u64
}

/// The length of the first line, with its line break.
pub(super) fn first_line(text: &[u8]) -> usize {
    let end = memchr::memchr2(b'\n', b'\r', text);
    end.map_or(text.len(), |end| end + 1 + usize::from(text[end..].starts_with(b"\r\n")))
}
