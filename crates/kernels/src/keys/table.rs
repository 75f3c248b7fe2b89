//! A hash table from a 64-bit hash to a number, behind a Bloom filter.
//!
//! Slots are probed linearly from the place that the hash's high bits give. Most probes miss, and
//! the filter, a twelfth the size of the slots, answers those from cache. Slots are fetched a few
//! rows ahead of their use, so that their cache misses overlap.

use std::num::NonZeroU32;

use arrow::error::ArrowError;

use crate::isa::prefetch;

/// The slots for each eight keys. Linear probing slows sharply in a fuller table.
const SLOTS_PER_EIGHT_KEYS: usize = 13;
/// At least 13 filter bits for a key, which let about one miss in a hundred through.
const SLOTS_PER_FILTER_WORD: usize = 8;
/// The rows between fetching a slot and using it: enough to cover a trip to memory.
const LOOKAHEAD: usize = 24;
/// The rows filtered before their slots are probed.
const PROBE_ROWS: usize = 4096;

#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(4))]
struct Slot {
    hash: u64,
    /// `None` while the slot is free.
    value: Option<NonZeroU32>,
}

/// At least one slot is always free, so every probe ends.
#[derive(Debug)]
pub(super) struct HashTable {
    slots: Vec<Slot>,
    filter: Vec<u64>,
    len: usize,
}

impl HashTable {
    pub(super) fn new() -> Self {
        Self { slots: vec![Slot::default()], filter: vec![0], len: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn memory_size(&self) -> usize {
        self.slots.capacity() * size_of::<Slot>() + self.filter.capacity() * size_of::<u64>()
    }

    /// Makes room for `more` entries.
    pub(super) fn reserve(&mut self, more: usize) -> Result<(), ArrowError> {
        let keys = self.len.saturating_add(more);
        let needed = keys.saturating_mul(SLOTS_PER_EIGHT_KEYS) / 8 + 1;
        if needed <= self.slots.len() {
            return Ok(());
        }
        let (count, mut slots) = (needed.max(self.slots.len() * 2), Vec::new());
        slots.try_reserve_exact(count).map_err(|_| ArrowError::MemoryError(format!("no room to index {keys} keys")))?;
        slots.resize(count, Slot::default());
        self.filter = vec![0; count.div_ceil(SLOTS_PER_FILTER_WORD)];
        self.len = 0;
        for Slot { hash, value } in std::mem::replace(&mut self.slots, slots) {
            if let Some(value) = value {
                self.occupy(self.seek(hash, |_| false), hash, value);
            }
        }
        Ok(())
    }

    /// For each of `hashes`, finds the entry whose value `matches` that row, and stores what
    /// `update` makes of it or of its absence.
    pub(super) fn upsert<S>(
        &mut self,
        hashes: &[u64],
        state: &mut S,
        matches: impl Fn(&S, usize, NonZeroU32) -> bool,
        update: impl Fn(&mut S, usize, Option<NonZeroU32>) -> NonZeroU32,
    ) -> Result<(), ArrowError> {
        self.reserve(hashes.len())?;
        for (row, &hash) in hashes.iter().enumerate() {
            if let Some(&ahead) = hashes.get(row + LOOKAHEAD) {
                self.fetch(ahead);
                prefetch(&self.filter[place(ahead, self.filter.len())]);
            }
            let index = self.seek(hash, |value| matches(state, row, value));
            match self.slots[index].value {
                None => self.occupy(index, hash, update(state, row, None)),
                old => self.slots[index].value = Some(update(state, row, old)),
            }
        }
        Ok(())
    }

    /// Calls `visit`, in row order, with each row of `hashes` and each value stored under its hash,
    /// until it says that the row is settled.
    pub(super) fn probe(&self, hashes: &[u64], mut visit: impl FnMut(usize, NonZeroU32) -> bool) {
        let (mut passed, filter) = ([0u16; PROBE_ROWS], self.filter.as_slice());
        for (chunk, hashes) in hashes.chunks(PROBE_ROWS).enumerate() {
            let count = crate::Isa::best().vectorised(
                #[inline(always)]
                || {
                    let mut count = 0;
                    // Verdicts gather in a register: a store whose address hung on one would stall later loads.
                    for (block, hashes) in hashes.chunks(64).enumerate() {
                        let mut verdicts = 0u64;
                        for (row, &hash) in hashes.iter().enumerate() {
                            let (word, [a, b, c]) = (filter[place(hash, filter.len())], filter_bits(hash));
                            verdicts |= (word >> a & word >> b & word >> c & 1) << row;
                        }
                        while verdicts != 0 {
                            passed[count] = (block * 64) as u16 + verdicts.trailing_zeros() as u16;
                            count += 1;
                            verdicts &= verdicts - 1;
                        }
                    }
                    count
                },
            );
            let passed = &passed[..count];
            let fetch = |&row: &u16| self.fetch(hashes[usize::from(row)]);
            passed.iter().take(LOOKAHEAD).for_each(fetch);
            for (index, &row) in passed.iter().enumerate() {
                passed.get(index + LOOKAHEAD).inspect(|row| fetch(row));
                self.seek(hashes[usize::from(row)], |value| visit(chunk * PROBE_ROWS + usize::from(row), value));
            }
        }
    }

    /// Starts to fetch the first few slots that a search for `hash` meets.
    #[inline(always)]
    fn fetch(&self, hash: u64) {
        let index = place(hash, self.slots.len());
        prefetch(&self.slots[index]);
        prefetch(&self.slots[(index + 4).min(self.slots.len() - 1)]);
    }

    /// The first slot with this hash and a value that `matches`, or else the free one after them.
    #[inline(always)]
    fn seek(&self, hash: u64, mut matches: impl FnMut(NonZeroU32) -> bool) -> usize {
        let mut index = place(hash, self.slots.len());
        while let Slot { hash: stored, value: Some(value) } = self.slots[index] {
            if stored == hash && matches(value) {
                break;
            }
            index = if index + 1 == self.slots.len() { 0 } else { index + 1 };
        }
        index
    }

    #[inline(always)]
    fn occupy(&mut self, index: usize, hash: u64, value: NonZeroU32) {
        self.slots[index] = Slot { hash, value: Some(value) };
        let (word, [a, b, c]) = (place(hash, self.filter.len()), filter_bits(hash));
        self.filter[word] |= 1 << a | 1 << b | 1 << c;
        self.len += 1;
    }
}

/// A place below `count`, from the hash's high bits.
#[inline(always)]
fn place(hash: u64, count: usize) -> usize {
    ((u128::from(hash) * count as u128) >> 64) as usize
}

/// Three bits of a filter word, from the hash's low bits.
#[inline(always)]
fn filter_bits(hash: u64) -> [u64; 3] {
    [hash % 64, (hash >> 6) % 64, (hash >> 12) % 64]
}
