//! Bit-packed dictionary codes: unpacking them, and matching them without storing them.
//!
//! Codes of `width` bits lie end to end, lowest bit first, so every eighth one starts on a byte.
//! The vector loops start from such a code and unpack in registers.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;

use std::ops::Range;

use crate::isa::Level;
use crate::{Isa, RowMask};

/// A code and its offset within a byte must fit a 32-bit lane.
const MAX_VECTOR_WIDTH: usize = 25;

/// The widest load of a vector loop.
#[cfg(target_arch = "x86_64")]
const LOAD_BYTES: usize = 64;

/// Which codes match.
#[derive(Clone, Copy, Debug)]
pub enum CodeTest<'a> {
    /// This one alone.
    Equal(u32),
    /// Those whose bit is set. The result for a code past the table's end means nothing.
    Table(&'a RowMask),
}

impl CodeTest<'_> {
    /// Whether `code` matches.
    #[inline(always)]
    pub fn matches(&self, code: u32) -> bool {
        match self {
            Self::Equal(wanted) => code == *wanted,
            Self::Table(table) => (code as usize) < table.len() && table.get(code as usize),
        }
    }
}

/// Packed codes. Those past the end of the bytes read as zero.
#[derive(Clone, Copy, Debug)]
pub struct Packed<'a> {
    bytes: &'a [u8],
    width: usize,
}

impl<'a> Packed<'a> {
    /// Codes of `width` bits, at most 32. Spare bytes after them let the loops run faster.
    pub fn new(bytes: &'a [u8], width: usize) -> Self {
        assert!(width <= 32);
        Self { bytes, width }
    }

    /// One code.
    #[inline(always)]
    pub fn get(&self, index: usize) -> u32 {
        let bit = index * self.width;
        (u64::from_le_bytes(self.window(bit / 8)) >> (bit % 8) & ((1 << self.width) - 1)) as u32
    }

    /// Appends the codes of `range` to `out`.
    pub fn unpack(&self, isa: Isa, range: Range<usize>, out: &mut Vec<u32>) {
        let (head, rest) = self.split(isa, range);
        out.extend(head.map(|index| self.get(index)));
        match isa.level() {
            // SAFETY: an `Isa` of this level proves that the processor has its features.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 if !rest.is_empty() => unsafe { avx512::unpack(self, rest, out) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 if !rest.is_empty() => unsafe { avx2::unpack(self, rest, out) },
            _ => {}
        }
    }

    /// Appends to `out` whether each code of `range` matches, and returns the largest of them.
    ///
    /// The caller holds that against the dictionary's length, which saves a pass over the codes.
    pub fn matches(&self, isa: Isa, range: Range<usize>, test: CodeTest, out: &mut RowMask) -> u32 {
        let empty_table = matches!(test, CodeTest::Table(table) if table.is_empty());
        let (head, rest) = self.split(if empty_table { Isa::PORTABLE } else { isa }, range);
        let mut largest = 0;
        for start in head.clone().step_by(64) {
            let (count, mut word) = ((head.end - start).min(64), 0);
            for place in 0..count {
                let code = self.get(start + place);
                largest = largest.max(code);
                word |= u64::from(test.matches(code)) << place;
            }
            out.push_word(word, count);
        }
        largest.max(match isa.level() {
            // SAFETY: an `Isa` of this level proves that the processor has its features.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 if !rest.is_empty() => unsafe { avx512::matches(self, rest, test, out) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 if !rest.is_empty() => unsafe { avx2::matches(self, rest, test, out) },
            _ => 0,
        })
    }

    /// The part of `range` for the portable loop, and the part after it for a vector loop.
    fn split(&self, isa: Isa, range: Range<usize>) -> (Range<usize>, Range<usize>) {
        let portable = isa.level() == Level::Portable || self.width > MAX_VECTOR_WIDTH;
        let middle = if portable { range.end } else { range.start.next_multiple_of(8).min(range.end) };
        (range.start..middle, middle..range.end)
    }

    /// The `N` bytes from `offset`, with zeros past the end.
    #[inline(always)]
    fn window<const N: usize>(&self, offset: usize) -> [u8; N] {
        match self.bytes.get(offset..).and_then(<[u8]>::first_chunk) {
            Some(window) => *window,
            None => self.last_window(offset),
        }
    }

    /// Calls `work` with the bytes of the 64 codes from `offset` on, and of every load that unpacks them.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn with_block<R>(&self, offset: usize, work: impl FnOnce(*const u8) -> R) -> R {
        let padded: [u8; 8 * MAX_VECTOR_WIDTH + LOAD_BYTES];
        work(match self.bytes.get(offset..offset + 8 * self.width + LOAD_BYTES) {
            Some(block) => block.as_ptr(),
            None => {
                padded = self.last_window(offset);
                padded.as_ptr()
            }
        })
    }

    #[cold]
    fn last_window<const N: usize>(&self, offset: usize) -> [u8; N] {
        let (mut window, rest) = ([0; N], self.bytes.get(offset..).unwrap_or_default());
        window[..rest.len()].copy_from_slice(rest);
        window
    }
}
