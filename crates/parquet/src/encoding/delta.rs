//! The delta encodings: integers as packed differences, and byte arrays as lengths and shared prefixes.

use nilas_kernels::{Isa, Packed};
use nilas_scan::{Error, Result};

use super::cut_short;
use crate::thrift::{varint, zigzag};

/// Writers use blocks of 128 to a few thousand values.
const MAX_BLOCK_VALUES: u64 = 1 << 20;

/// No page may be larger, in any encoding.
const MAX_PAGE_BYTES: usize = i32::MAX as usize;

/// The integers that `bytes` start with, at most `most`, and the bytes that they take.
///
/// Sums wrap, so the low half of each is right for a 32-bit column too.
pub(super) fn integers(bytes: &[u8], most: usize) -> Result<(Vec<i64>, usize)> {
    let mut at = 0;
    let mut number = || varint(bytes, &mut at).ok_or_else(cut_short);
    let (block, parts, count, mut last) = (number()?, number()?, number()?, zigzag(number()?));
    let is_even = parts != 0 && block.is_multiple_of(parts) && (block / parts).is_multiple_of(8);
    if !(1..=MAX_BLOCK_VALUES).contains(&block) || !is_even || count > most as u64 {
        return Err(Error::damaged("a delta-encoded page has a malformed header"));
    }
    let (part_len, count) = ((block / parts) as usize, count as usize);
    let (mut values, mut narrow) = (vec![last; count.min(1)], Vec::new());
    while values.len() < count {
        let least = zigzag(varint(bytes, &mut at).ok_or_else(cut_short)?);
        let widths = bytes.get(at..at + parts as usize).ok_or_else(cut_short)?;
        at += widths.len();
        for width in widths.iter().map(|&width| usize::from(width)).take((count - values.len()).div_ceil(part_len)) {
            let wanted = part_len.min(count - values.len());
            let packed = bytes
                .get(at..)
                .filter(|packed| width <= 64 && packed.len() * 8 >= wanted * width)
                .ok_or_else(cut_short)?;
            let mut next = |delta: u64| {
                last = last.wrapping_add(least).wrapping_add(delta as i64);
                last
            };
            if width <= 32 {
                narrow.clear();
                Packed::new(packed, width).unpack(Isa::best(), 0..wanted, &mut narrow);
                values.extend(narrow.iter().map(|&delta| next(delta.into())));
            } else {
                values.extend((0..wanted).map(|index| next(wide(packed, index * width, width))));
            }
            at += part_len / 8 * width;
        }
    }
    Ok((values, at.min(bytes.len())))
}

/// The `width` bits from `bit` on.
fn wide(packed: &[u8], bit: usize, width: usize) -> u64 {
    let (mut window, bytes) = ([0; 16], &packed[bit / 8..(bit + width).div_ceil(8)]);
    window[..bytes.len()].copy_from_slice(bytes);
    (u128::from_le_bytes(window) >> (bit % 8) & ((1 << width) - 1)) as u64
}

/// The bytes that `shared` prefixes of these lengths take once they are written out.
pub(super) fn shared_bytes(shared: &[i64]) -> Result<usize> {
    let total = shared.iter().map(|&len| len as u32 as usize).sum();
    if total > MAX_PAGE_BYTES { Err(malformed()) } else { Ok(total) }
}

fn malformed() -> Error {
    Error::damaged("a delta-encoded page has a malformed length")
}

/// Appends byte arrays in PLAIN form. `bytes` holds their lengths and then their own bytes, which
/// follow the `shared` first bytes of the one before. Arrays of a `fixed` length get no prefix.
pub(super) fn byte_arrays(
    shared: &[i64],
    bytes: &[u8],
    most: usize,
    fixed: Option<usize>,
    out: &mut Vec<u8>,
) -> Result<()> {
    let (lengths, used) = integers(bytes, most)?;
    if !shared.is_empty() && shared.len() != lengths.len() {
        return Err(malformed());
    }
    let (mut rest, mut previous) = (&bytes[used..], 0..0);
    for (index, &len) in lengths.iter().enumerate() {
        let (own, after) = rest.split_at_checked(len as u32 as usize).ok_or_else(cut_short)?;
        let shared = shared.get(index).map_or(0, |&shared| shared as u32 as usize);
        let len = shared + own.len();
        if shared > previous.len() || fixed.is_some_and(|fixed| fixed != len) || out.len() + len > MAX_PAGE_BYTES {
            return Err(malformed());
        }
        if fixed.is_none() {
            out.extend_from_slice(&(len as u32).to_le_bytes());
        }
        out.extend_from_within(previous.start..previous.start + shared);
        out.extend_from_slice(own);
        (rest, previous) = (after, out.len() - len..out.len());
    }
    Ok(())
}
