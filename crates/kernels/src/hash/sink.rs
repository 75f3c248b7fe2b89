//! Writes hashes into memory that was never filled, 64 rows at a time.
//!
//! The length of the vector grows only over slots that have been written. Each block is finished,
//! NULLs included, while it is still in the nearest cache.

use std::mem::MaybeUninit;

use arrow::buffer::NullBuffer;

use super::NULL_HASH;
use crate::mask::low_bits;

/// The rows of one validity word.
pub(super) const BLOCK: usize = 64;

/// For four validity bits, [`NULL_HASH`] in the lanes that are NULL.
static NULL_LANES: [[u64; 4]; 16] = {
    let (mut lanes, mut index) = ([[0; 4]; 16], 0);
    while index < 64 {
        if (index / 4) >> (index % 4) & 1 == 0 {
            lanes[index / 4][index % 4] = NULL_HASH;
        }
        index += 1;
    }
    lanes
};

/// Appends `hash` of each of `values`.
#[inline(always)]
pub(super) fn append<T>(out: &mut Vec<u64>, values: &[T], hash: impl Fn(&T) -> u64) {
    append_indexed(
        out,
        values.len(),
        #[inline(always)]
        |index| hash(&values[index]),
    );
}

/// Appends `hash` of each index below `len`.
#[inline(always)]
pub(super) fn append_indexed(out: &mut Vec<u64>, len: usize, hash: impl Fn(usize) -> u64) {
    out.reserve(len);
    write_all(&mut out.spare_capacity_mut()[..len], hash);
    // SAFETY: the `len` slots past the old length lie within the capacity, and each was just written.
    unsafe { out.set_len(out.len() + len) };
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "a shared index lets the compiler drop the caller's bounds checks")]
fn write_all(slots: &mut [MaybeUninit<u64>], hash: impl Fn(usize) -> u64) {
    for index in 0..slots.len() {
        slots[index].write(hash(index));
    }
}

/// Has `block` append the hashes of `len` rows, a block at a time, and then marks the NULL ones.
///
/// `block` is given the first row, the number of rows and their validity bits.
#[inline(always)]
pub(super) fn append_blocks(
    out: &mut Vec<u64>,
    len: usize,
    nulls: Option<&NullBuffer>,
    block: impl Fn(&mut Vec<u64>, usize, usize, u64),
) {
    out.reserve(len);
    let chunks = nulls.filter(|nulls| nulls.null_count() != 0).map(|nulls| nulls.inner().bit_chunks());
    let mut words = chunks.as_ref().map(|chunks| chunks.iter());
    for start in (0..len - len % BLOCK).step_by(BLOCK) {
        let valid = words.as_mut().and_then(Iterator::next).unwrap_or(u64::MAX);
        block(out, start, BLOCK, valid);
        if let (true, Some(hashes)) = (valid != u64::MAX, out.last_chunk_mut::<BLOCK>()) {
            for (index, hashes) in hashes.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                let lanes = NULL_LANES[(valid >> (index * 4) & 15) as usize];
                *hashes = [hashes[0] | lanes[0], hashes[1] | lanes[1], hashes[2] | lanes[2], hashes[3] | lanes[3]];
            }
        }
    }
    let (rest, written) = (len % BLOCK, out.len());
    if rest != 0 {
        let valid = chunks.as_ref().map_or(low_bits(rest), |chunks| chunks.remainder_bits());
        block(out, len - rest, rest, valid);
        for (row, hash) in out[written..].iter_mut().enumerate() {
            *hash = if valid >> row & 1 == 1 { *hash } else { NULL_HASH };
        }
    }
}

/// Appends `hash` of each of `values`, or [`NULL_HASH`]. What lies under a NULL is hashed too.
#[inline(always)]
pub(super) fn append_nullable<T>(
    out: &mut Vec<u64>,
    values: &[T],
    nulls: Option<&NullBuffer>,
    hash: impl Fn(&T) -> u64 + Copy,
) {
    append_blocks(
        out,
        values.len(),
        nulls,
        #[inline(always)]
        |out, start, rows, _| append(out, &values[start..][..rows], hash),
    );
}

/// As [`append_nullable`], for the rows below `len`.
#[inline(always)]
pub(super) fn append_rows(out: &mut Vec<u64>, len: usize, nulls: Option<&NullBuffer>, hash: impl Fn(usize) -> u64) {
    append_blocks(
        out,
        len,
        nulls,
        #[inline(always)]
        |out, start, rows, _| {
            append_indexed(
                out,
                rows,
                #[inline(always)]
                |row| hash(start + row),
            )
        },
    );
}
