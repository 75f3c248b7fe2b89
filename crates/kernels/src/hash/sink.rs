//! Writes hashes into memory that was never filled.
//!
//! The length of the vector grows only over slots that have been written. What lies under a NULL is
//! hashed like any value and then overwritten, which costs less than a branch for each row.

use std::mem::MaybeUninit;

use arrow::buffer::NullBuffer;

use super::NULL_HASH;
use super::column::Hasher;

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

/// Appends `hash` of each index below `len`.
#[inline(always)]
pub(super) fn append(out: &mut Vec<u64>, len: usize, hash: impl Fn(usize) -> u64) {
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

impl Hasher {
    /// Appends `hash` of each of `values`, or [`NULL_HASH`].
    pub(super) fn each<T>(
        self,
        values: &[T],
        nulls: Option<&NullBuffer>,
        out: &mut Vec<u64>,
        hash: impl Fn(&T) -> u64,
    ) {
        let written = out.len();
        let sink = &mut *out;
        self.isa.vectorised(
            #[inline(always)]
            move || {
                append(
                    sink,
                    values.len(),
                    #[inline(always)]
                    move |row| hash(&values[row]),
                )
            },
        );
        self.mark_nulls(&mut out[written..], nulls);
    }

    /// Appends `hash` of each row below `len`, or [`NULL_HASH`].
    pub(super) fn each_row(
        self,
        len: usize,
        nulls: Option<&NullBuffer>,
        out: &mut Vec<u64>,
        hash: impl Fn(usize) -> u64,
    ) {
        let written = out.len();
        let sink = &mut *out;
        self.isa.vectorised(
            #[inline(always)]
            move || append(sink, len, hash),
        );
        self.mark_nulls(&mut out[written..], nulls);
    }

    /// Sets the hash of each NULL row to [`NULL_HASH`].
    pub(super) fn mark_nulls(self, hashes: &mut [u64], nulls: Option<&NullBuffer>) {
        let Some(nulls) = nulls.filter(|nulls| nulls.null_count() != 0) else { return };
        let (words, (blocks, rest)) = (nulls.inner().bit_chunks(), hashes.as_chunks_mut::<64>());
        for (row, hash) in rest.iter_mut().enumerate() {
            *hash = if words.remainder_bits() >> row & 1 == 1 { *hash } else { NULL_HASH };
        }
        self.isa.vectorised(
            #[inline(always)]
            move || {
                for (block, valid) in blocks.iter_mut().zip(words.iter()) {
                    for (index, hashes) in block.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                        let lanes = NULL_LANES[(valid >> (index * 4) & 15) as usize];
                        *hashes =
                            [hashes[0] | lanes[0], hashes[1] | lanes[1], hashes[2] | lanes[2], hashes[3] | lanes[3]];
                    }
                }
            },
        );
    }
}
