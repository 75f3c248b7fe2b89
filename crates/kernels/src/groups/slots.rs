//! A hash table of entry numbers, with linear probing. The entries themselves are the caller's.
//!
//! A slot is zero, or the top half of a hash above its entry's number plus one. That half rejects
//! most misses without a look at the entry, and also names the slot, so growing needs no keys.

use crate::isa::prefetch;

const SALT: u64 = 0xffff_ffff_0000_0000;

/// Far enough ahead for a line to arrive from memory.
const FETCH_AHEAD: usize = 16;

pub(super) struct Slots {
    /// The words in each key, for the owner to tell when its keys have changed shape.
    pub(super) width: usize,
    /// A power of two of them, at most half in use.
    slots: Vec<u64>,
    shift: u32,
    entries: usize,
}

impl Slots {
    pub(super) fn new(width: usize) -> Self {
        Self { width, slots: vec![0; 2], shift: 63, entries: 0 }
    }

    pub(super) fn memory_size(&self) -> usize {
        size_of_val(self.slots.as_slice())
    }

    /// Makes room for `more` entries.
    pub(super) fn reserve(&mut self, more: usize) {
        let wanted = ((self.entries + more) * 2).next_power_of_two();
        if wanted <= self.slots.len() {
            return;
        }
        assert!(wanted.ilog2() <= 32, "a table holds fewer than 2^31 groups");
        let mut old = std::mem::replace(&mut self.slots, vec![0; wanted]);
        self.shift = 64 - wanted.ilog2();
        // A branch on whether a slot is in use would be guessed wrongly half of the time.
        let mut used = 0;
        for place in 0..old.len() {
            let slot = old[place];
            old[used] = slot;
            used += usize::from(slot != 0);
        }
        for &slot in &old[..used] {
            let mut place = (slot >> self.shift) as usize;
            while self.slots[place] != 0 {
                place = (place + 1) & (wanted - 1);
            }
            self.slots[place] = slot;
        }
    }

    #[inline(always)]
    pub(super) fn fetch_ahead(&self, hashes: &[u64], row: usize) {
        if let Some(hash) = hashes.get(row + FETCH_AHEAD) {
            prefetch(&self.slots[(hash >> self.shift) as usize]);
        }
    }

    /// The entry that `is_equal` accepts or else the next number, for which there must be room, and whether it is new.
    #[inline(always)]
    pub(super) fn find_or_add(&mut self, hash: u64, is_equal: impl Fn(usize) -> bool) -> (usize, bool) {
        let mut place = (hash >> self.shift) as usize;
        loop {
            let slot = self.slots[place];
            if slot == 0 {
                self.entries += 1;
                self.slots[place] = hash & SALT | self.entries as u64;
                return (self.entries - 1, true);
            }
            let entry = slot as u32 as usize - 1;
            if (slot ^ hash) & SALT == 0 && is_equal(entry) {
                return (entry, false);
            }
            place = (place + 1) & (self.slots.len() - 1);
        }
    }
}
