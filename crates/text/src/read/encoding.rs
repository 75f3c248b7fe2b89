//! Tells a file's encoding from its bytes.
//!
//! A file is taken for UTF-8 unless its start shows otherwise, or some byte in it proves that wrong.

use std::collections::BTreeSet;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};
use nilas_scan::{Error, Result};

use super::input::Input;

/// The bytes that [`declared`] wants to see.
pub(super) const START_BYTES: usize = 512;

/// The detector is slow, and sure of itself after far less text than this.
const SAMPLE_BYTES: usize = 256 << 10;

/// It takes this many different bytes to tell another alphabet from Western text: a lone `£` scores better as Polish `Ł`.
const TELLING_BYTES: usize = 3;

const OTHER_FORMATS: [(&[u8], &str); 8] = [
    (b"PK\x03\x04", "a ZIP archive or an Excel workbook; unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"),
    (b"PAR1\x15", "a Parquet file"),
    (b"%PDF-", "a PDF document"),
    (b"\xfd7zXZ\0", "compressed with xz; gzip and zstd are read"),
    (b"BZh91AY", "compressed with bzip2; gzip and zstd are read"),
    (b"\xff\xfe\0\0", "UTF-32; save it as UTF-8"),
    (b"\0\0\xfe\xff", "UTF-32; save it as UTF-8"),
];

/// The encoding that a byte-order mark names, or UTF-16 if every other byte is mostly zero.
pub(super) fn declared(start: &[u8]) -> Result<Option<&'static Encoding>> {
    if let Some((_, what)) = OTHER_FORMATS.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(Error::unsupported(format!("it is {what}")));
    }
    let zeros = |first: usize| start.iter().skip(first).step_by(2).filter(|&&byte| byte == 0).count();
    let wide = |high: usize, low: usize| zeros(high) * 8 > start.len() && zeros(low) * 16 < zeros(high);
    Ok(match Encoding::for_bom(start) {
        Some((encoding, _)) => Some(encoding),
        None if wide(1, 0) => Some(UTF_16LE),
        None if wide(0, 1) => Some(UTF_16BE),
        None => None,
    })
}

/// The likeliest encoding of a file that is not UTF-8; `None` if parts of it are UTF-8 all the same.
pub(super) fn guess(mut input: Input) -> Result<Option<&'static Encoding>> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let (mut text, mut fed, mut valid, mut invalid) = (Vec::new(), 0, 0u64, 0u64);
    let mut seen = BTreeSet::new();
    let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
    loop {
        input.fill(&mut text, SAMPLE_BYTES)?;
        if text.is_empty() {
            break;
        }
        let whole = text.iter().rposition(is_break).map_or(text.len(), |last| last + 1);
        for line in text[..whole].split_inclusive(is_break).filter(|line| !line.is_ascii()) {
            *(if simdutf8::basic::from_utf8(line).is_ok() { &mut valid } else { &mut invalid }) += 1;
            if fed < SAMPLE_BYTES {
                detector.feed(line, false);
                fed += line.len();
                seen.extend(line.iter().copied().filter(|byte| !byte.is_ascii()));
            }
        }
        text.drain(..whole);
    }
    let guess = detector.guess(None, Utf8Detection::Deny);
    let guess = if may_be_western(&seen, guess) { WINDOWS_1252 } else { guess };
    // By chance, a few lines in an East Asian encoding are valid UTF-8. In a Western one, next to none are.
    let by_chance = if guess.is_single_byte() { invalid / 1000 } else { invalid / 10 };
    Ok((valid <= by_chance).then_some(guess))
}

/// Whether Windows-1252, by far the commonest, has all these bytes, and too few of them speak for `guess`.
fn may_be_western(seen: &BTreeSet<u8>, guess: &'static Encoding) -> bool {
    let letter = |encoding: &'static Encoding, byte: u8| encoding.decode_without_bom_handling(&[byte]).0.into_owned();
    seen.iter().all(|&byte| !letter(WINDOWS_1252, byte).contains(char::is_control))
        && seen.iter().filter(|&&byte| letter(WINDOWS_1252, byte) != letter(guess, byte)).count() < TELLING_BYTES
}
