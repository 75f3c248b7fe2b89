//! The deleted positions of one data file, laid out so that a batch asks once for its whole range.
//!
//! As in a roaring bitmap, positions that share their upper 48 bits (the key) share a container of
//! their lower 16. Keys ascend strictly, and no container is empty.

mod builder;
mod container;
mod portable;

use std::ops::Range;

pub use builder::PositionSetBuilder;
use container::{Container, SPAN};

use crate::RowMask;

/// An immutable set of row positions.
#[derive(Clone, Debug, Default)]
pub struct PositionSet {
    keys: Vec<u64>,
    containers: Vec<Container>,
    len: u64,
}

impl PositionSet {
    /// Reads the 64-bit portable roaring format, which a deletion vector holds after its magic.
    ///
    /// The bitmap must fill `bytes` exactly. The error says what is wrong with them.
    pub fn from_portable(bytes: &[u8]) -> Result<Self, String> {
        portable::read(bytes)
    }

    /// The positions that any of `sets` holds.
    pub fn union(sets: &[&PositionSet]) -> PositionSet {
        let mut all: Vec<_> = sets.iter().flat_map(|set| set.keys.iter().copied().zip(&set.containers)).collect();
        all.sort_by_key(|&(key, _)| key);
        let mut union = Self::default();
        for group in all.chunk_by(|a, b| a.0 == b.0) {
            let container = match group {
                [(_, only)] => (*only).clone(),
                _ => Container::union(group.iter().map(|&(_, container)| container)),
            };
            union.push(group[0].0, container);
        }
        union
    }

    /// The number of positions.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether there are no positions.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether `position` is in the set.
    pub fn contains(&self, position: u64) -> bool {
        self.overlaps(position, 1).any(|(container, lows, _)| container.count_in(lows) != 0)
    }

    /// The number of positions within `range`.
    pub fn count_in(&self, range: Range<u64>) -> u64 {
        let overlaps = self.overlaps(range.start, range.end.saturating_sub(range.start));
        overlaps.map(|(container, lows, _)| container.count_in(lows) as u64).sum()
    }

    /// The bytes that the set occupies.
    pub fn memory_size(&self) -> usize {
        size_of::<Self>()
            + self.keys.capacity() * size_of::<u64>()
            + self.containers.capacity() * size_of::<Container>()
            + self.containers.iter().map(Container::heap_size).sum::<usize>()
    }

    /// Clears each row of `mask` whose position is in the set, where row 0 has position `start`.
    pub fn clear_deleted(&self, start: u64, mask: &mut RowMask) {
        for (container, lows, row) in self.overlaps(start, mask.len() as u64) {
            container.clear(lows, mask, row as usize);
        }
    }

    /// Each container that meets the `len` positions from `start` on, with the part of it that
    /// does, and that part's distance from `start`.
    fn overlaps(&self, start: u64, len: u64) -> impl Iterator<Item = (&Container, Range<usize>, u64)> {
        let last = start.saturating_add(len.saturating_sub(1));
        let first = self.keys.partition_point(|&key| key < start >> 16);
        let rest = self.keys[first..].iter().zip(&self.containers[first..]);
        rest.take_while(move |&(&key, _)| len != 0 && key <= last >> 16).map(move |(&key, container)| {
            let base = key << 16;
            let (from, to) = (start.max(base), last.min(base + (SPAN as u64 - 1)));
            (container, (from - base) as usize..(to - base) as usize + 1, from - start)
        })
    }

    /// Appends a container whose key is above all others.
    fn push(&mut self, key: u64, container: Container) {
        self.len += container.len() as u64;
        self.keys.push(key);
        self.containers.push(container);
    }
}
