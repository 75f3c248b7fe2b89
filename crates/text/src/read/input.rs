//! A file's text from front to back: decompressed, and turned into UTF-8 if it has another encoding.
//!
//! Offsets into a file's text count these bytes. Text that should be UTF-8 already is checked by its user.

use std::io::{self, BufRead, Cursor, Read};
use std::sync::Arc;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use flate2::bufread::MultiGzDecoder;
use nilas_scan::{Context, Error, Result, Source};

/// Large enough that an object store's delay is a small part of each read.
const FETCH_BYTES: u64 = 4 << 20;

const DECODE_BYTES: usize = 64 << 10;

/// Stands for bytes that the encoding does not have. It is not UTF-8, so the check of the text finds its line.
const MALFORMED: u8 = 0xFF;

const GZIP: &[u8] = b"\x1f\x8b";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";
/// Follows the first byte of a frame that zstd skips. Parallel compressors start with one.
const ZSTD_SKIPPED: &[u8] = b"\x2a\x4d\x18";

pub(super) struct Input {
    bytes: Box<dyn Read + Send>,
    decoder: Option<Decoder>,
    is_compressed: bool,
    ended: bool,
}

impl Input {
    /// Starts at the file's first byte. Compression is told by content, not by name.
    pub(super) fn open(source: &Arc<Source>, context: &Arc<Context>) -> Result<Self> {
        let mut stored = Stored { source: source.clone(), context: context.clone(), next: 0, held: Cursor::default() };
        let start = stored.fill_buf().map_err(explain)?;
        let gzip = start.starts_with(GZIP);
        let zstd = start.starts_with(ZSTD) || start.get(1..4) == Some(ZSTD_SKIPPED);
        let bytes: Box<dyn Read + Send> = match (gzip, zstd) {
            (true, _) => Box::new(MultiGzDecoder::new(stored)),
            (_, true) => Box::new(zstd::Decoder::with_buffer(stored).map_err(explain)?),
            _ => Box::new(stored),
        };
        Ok(Self { bytes, decoder: None, is_compressed: gzip || zstd, ended: false })
    }

    /// Decodes from here on, with `unread` put back first.
    pub(super) fn decoded(self, encoding: &'static Encoding, unread: Vec<u8>) -> Self {
        let decoder = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
        Self { bytes: Box::new(Cursor::new(unread).chain(self.bytes)), decoder, ended: false, ..self }
    }

    /// Whether offsets into the text are offsets into the file.
    pub(super) fn is_direct(&self) -> bool {
        !self.is_compressed && self.decoder.is_none()
    }

    /// Appends to `text` until it has `len` bytes or a few more. It has fewer only at the end of the file.
    pub(super) fn fill(&mut self, text: &mut Vec<u8>, len: usize) -> Result<()> {
        while text.len() < len && !self.ended {
            let Some(decoder) = &mut self.decoder else {
                self.ended = append(&mut self.bytes, text, len - text.len())?;
                continue;
            };
            let mut raw = Vec::new();
            self.ended = append(&mut self.bytes, &mut raw, DECODE_BYTES)?;
            decode(decoder, &raw, text, self.ended);
        }
        Ok(())
    }
}

/// Appends `count` bytes, and tells whether there were fewer.
fn append(from: &mut dyn Read, to: &mut Vec<u8>, count: usize) -> Result<bool> {
    to.reserve_exact(count);
    Ok(from.take(count as u64).read_to_end(to).map_err(explain)? < count)
}

fn decode(decoder: &mut Decoder, mut raw: &[u8], text: &mut Vec<u8>, last: bool) {
    let mut decoded = vec![0; DECODE_BYTES];
    loop {
        let (result, read, written) = decoder.decode_to_utf8_without_replacement(raw, &mut decoded, last);
        text.extend_from_slice(&decoded[..written]);
        raw = &raw[read..];
        match result {
            DecoderResult::InputEmpty => return,
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(..) => text.push(MALFORMED),
        }
    }
}

fn explain(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|cause| Error::damaged(format!("it cannot be decompressed: {cause}")))
}

/// The bytes of the file as they are stored.
struct Stored {
    source: Arc<Source>,
    context: Arc<Context>,
    next: u64,
    held: Cursor<Vec<u8>>,
}

impl BufRead for Stored {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.held.fill_buf()?.is_empty() && self.next < self.source.size() {
            let end = self.source.size().min(self.next + FETCH_BYTES);
            self.held = Cursor::new(self.source.read(self.next..end, &self.context).map_err(io::Error::other)?);
            self.next = end;
        }
        self.held.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.held.consume(amount);
    }
}

impl Read for Stored {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.held.read(out)
    }
}
