//! Decompresses Snappy's raw format with vector code.
//!
//! A stream is its size, and then elements: literals, which hold their bytes, and copies of earlier output. The low two
//! bits of an element's first byte, its tag, tell which. `avx2` takes the usual elements, and this file any that is left.

#[cfg(target_arch = "x86_64")]
mod avx2;

use crate::Isa;

/// A stream that shrinks more than this is mostly long copies, and is left to the `snap` crate.
const MAX_RATIO: usize = 6;

/// So is one that saves less than one part in so many, with its long literals. One that saves nothing is a few moves.
const PARTS_SAVED: usize = 20;

/// Appends the `size` bytes that `stored` holds to `out`.
///
/// False, with `out` as it was, if the stream is not valid or not of that size, or is one that this would be slow on.
#[must_use]
pub fn decompress_snappy(isa: Isa, stored: &[u8], size: usize, out: &mut Vec<u8>) -> bool {
    let (start, is_dense) = (out.len(), stored.len() < size - size / PARTS_SAVED);
    let takes_it =
        if is_dense { size / MAX_RATIO <= stored.len() && isa != Isa::PORTABLE } else { stored.len() >= size };
    let Some(mut rest) = elements(stored, size).filter(|_| takes_it && out.try_reserve_exact(size).is_ok()) else {
        return false;
    };
    let mut output = Output { bytes: out, start, end: start + size };
    loop {
        #[cfg(target_arch = "x86_64")]
        if is_dense {
            // SAFETY: every `Isa` but the portable one proves that the processor has AVX2 and BMI2.
            rest = unsafe { avx2::usual_elements(rest, &mut output) };
        }
        let Some(after) = output.element(rest) else { break };
        rest = after;
    }
    let is_whole = rest.is_empty() && output.room() == 0;
    if !is_whole {
        out.truncate(start);
    }
    is_whole
}

/// What follows the stream's size, if that is `size`.
fn elements(stored: &[u8], size: usize) -> Option<&[u8]> {
    let (digits, rest) = stored.split_at(stored.iter().take(5).position(|byte| byte & 0x80 == 0)? + 1);
    let claimed = digits.iter().rev().fold(0, |high, byte| high << 7 | u64::from(byte & 0x7f));
    (claimed == size as u64).then_some(rest)
}

/// A stream's bytes so far, from `start` on. The vector has the capacity for all, up to `end`.
struct Output<'a> {
    bytes: &'a mut Vec<u8>,
    start: usize,
    end: usize,
}

impl Output<'_> {
    fn len(&self) -> usize {
        self.bytes.len() - self.start
    }

    fn room(&self) -> usize {
        self.end - self.bytes.len()
    }

    /// Appends what the first element stands for, and returns the others. `None` unless there is a valid one.
    fn element<'s>(&mut self, stored: &'s [u8]) -> Option<&'s [u8]> {
        let (&tag, rest) = stored.split_first()?;
        let high = usize::from(tag >> 2);
        let number = |bytes: usize| {
            let (digits, rest) = rest.split_at_checked(bytes)?;
            Some((digits.iter().rev().fold(0, |high, &byte| high << 8 | usize::from(byte)), rest))
        };
        let (len, (offset, rest)) = match tag & 3 {
            0 => {
                let (last, rest) = if high < 60 { (high, rest) } else { number(high - 59)? };
                let (literal, rest) = rest.split_at_checked(last + 1).filter(|_| last < self.room())?;
                self.bytes.extend_from_slice(literal);
                return Some(rest);
            }
            1 => (high % 8 + 4, number(1).map(|(low, rest)| ((high / 8) << 8 | low, rest))?),
            2 => (high + 1, number(2)?),
            _ => (high + 1, number(4)?),
        };
        if offset == 0 || offset > self.len() || len > self.room() {
            return None;
        }
        // A copy that is longer than its offset repeats itself.
        let (from, end) = (self.bytes.len() - offset, self.bytes.len() + len);
        while self.bytes.len() < end {
            let now = self.bytes.len();
            self.bytes.extend_from_within(from..now.min(from + end - now));
        }
        Some(rest)
    }
}
