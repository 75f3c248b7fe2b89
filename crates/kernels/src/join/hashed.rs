//! A hash table from keys of any type to one build row that holds them.
//!
//! A slot is 32 bits of the key's hash above that row's number, and zero while it is free. Slots are
//! probed linearly, and at least a third stay free. The keys themselves stay in their columns.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use arrow::error::ArrowError;

use super::NO_ROW;
use super::equal::KeysEqual;
use super::shared::{in_parallel, settled_u64, zeroed_u64};
use crate::isa::prefetch;
use crate::{HashBuffer, Isa, Seed};

/// The rows hashed at once, whose hashes stay in the first-level cache.
const CHUNK_ROWS: usize = 2048;

/// The rows between fetching a slot and using it: enough to cover a trip to memory.
const LOOKAHEAD: usize = 16;

#[derive(Debug)]
pub(super) struct Hashed {
    seed: Seed,
    /// A power of two of them.
    slots: Vec<u64>,
    keys: Vec<ArrayRef>,
    nulls_match: bool,
}

impl Hashed {
    pub(super) fn slots_for(rows: usize) -> usize {
        (rows + rows / 2 + 1).next_power_of_two()
    }

    /// The table, its distinct keys, and whether any repeats. Rows with equal keys are chained in `next`, if given.
    pub(super) fn new(
        keys: &[ArrayRef],
        nulls_match: bool,
        next: Option<&[AtomicU32]>,
        threads: usize,
    ) -> Result<(Self, u64, bool), ArrowError> {
        let (seed, slots) = (Seed::random(), zeroed_u64(Self::slots_for(keys[0].len())));
        let (equal, skipped, last) = (KeysEqual::new(keys, keys)?, unmatchable(keys, nulls_match), slots.len() - 1);
        let fill = |rows| {
            let (mut distinct, mut repeats) = (0, false);
            each_hashed_chunk(keys, rows, seed, |first, hashes| {
                for (index, &hash) in hashes.iter().enumerate() {
                    hashes.get(index + LOOKAHEAD).inspect(|&&ahead| prefetch(&slots[ahead as usize & last]));
                    let row = first + index;
                    if skipped.as_ref().is_some_and(|skipped| skipped.is_null(row)) {
                        continue;
                    }
                    let (own, mut place) = (hash >> 32 << 32 | (row as u64 + 1), hash as usize & last);
                    loop {
                        let slot = slots[place].load(Relaxed);
                        if slot == 0 {
                            if slots[place].compare_exchange(0, own, Relaxed, Relaxed).is_ok() {
                                distinct += 1;
                                break;
                            }
                        } else if slot >> 32 == hash >> 32 && equal.rows(slot as u32 as usize - 1, row) {
                            // A slot keeps its key for good, so swapping in another row with that key is safe.
                            next.inspect(|next| next[row + 1].store(slots[place].swap(own, Relaxed) as u32, Relaxed));
                            repeats = true;
                            break;
                        } else {
                            place = (place + 1) & last;
                        }
                    }
                }
            })
            .map(|()| (distinct, repeats))
        };
        let shares = in_parallel(keys[0].len(), threads, fill).into_iter().collect::<Result<Vec<(u64, bool)>, _>>()?;
        let table = Self { seed, slots: settled_u64(slots), keys: keys.to_vec(), nulls_match };
        Ok((table, shares.iter().map(|share| share.0).sum(), shares.iter().any(|share| share.1)))
    }

    pub(super) fn memory_size(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    /// Appends for each row of `keys` the number of a build row with its key, or [`NO_ROW`].
    pub(super) fn find(&self, keys: &[ArrayRef], out: &mut Vec<u32>) -> Result<(), ArrowError> {
        let (equal, start, last) = (KeysEqual::new(&self.keys, keys)?, out.len(), self.slots.len() - 1);
        each_hashed_chunk(keys, 0..keys[0].len(), self.seed, |first, hashes| {
            // By hash alone first, so that the fetches of the keys overlap in the second loop.
            out.extend(hashes.iter().enumerate().map(|(index, &hash)| {
                hashes.get(index + LOOKAHEAD).inspect(|&&ahead| prefetch(&self.slots[ahead as usize & last]));
                self.seek(hash, |_| true)
            }));
            for (row, (found, &hash)) in (first..).zip(out[start + first..].iter_mut().zip(hashes)) {
                if *found != NO_ROW && !equal.rows(*found as usize - 1, row) {
                    *found = self.seek(hash, |build_row| equal.rows(build_row, row));
                }
            }
        })?;
        // The table holds no key with a NULL unless NULLs match, so such probe rows have found nothing.
        debug_assert!(
            unmatchable(keys, self.nulls_match)
                .is_none_or(|rows| (!rows.inner()).set_indices().all(|row| out[start + row] == NO_ROW))
        );
        Ok(())
    }

    #[inline(always)]
    fn seek(&self, hash: u64, is_equal: impl Fn(usize) -> bool) -> u32 {
        let mut place = hash as usize;
        loop {
            let slot = self.slots[place & (self.slots.len() - 1)];
            if slot == 0 || slot >> 32 == hash >> 32 && is_equal(slot as u32 as usize - 1) {
                return slot as u32;
            }
            place = place.wrapping_add(1);
        }
    }
}

/// Marks as NULL the rows that can match none.
fn unmatchable(keys: &[ArrayRef], nulls_match: bool) -> Option<NullBuffer> {
    let keys = keys.iter().filter(|_| !nulls_match);
    keys.fold(None, |rows, key| NullBuffer::union(rows.as_ref(), key.logical_nulls().as_ref()))
}

/// Calls `visit` with the first row and the hashes of each chunk of `rows`.
#[inline(always)]
pub(super) fn each_hashed_chunk(
    keys: &[ArrayRef],
    rows: Range<usize>,
    seed: Seed,
    mut visit: impl FnMut(usize, &[u64]),
) -> Result<(), ArrowError> {
    let mut buffer = HashBuffer::default();
    for first in rows.clone().step_by(CHUNK_ROWS) {
        let chunk: Vec<_> = keys.iter().map(|key| key.slice(first, CHUNK_ROWS.min(rows.end - first))).collect();
        visit(first, buffer.hash(Isa::best(), seed, &chunk)?);
    }
    Ok(())
}
