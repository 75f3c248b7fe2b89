//! Numbers the distinct keys of an aggregate, in order of first appearance.
//!
//! A key is a row of 64-bit words; `strings` turns a string into one. [`Grouper`] takes the
//! cheapest way that the keys so far allow: no index while they ascend, an array (`dense`) while
//! their domain is small, and a hash table (`slots`) otherwise. Equal neighbours share one lookup.

mod dense;
mod runs;
mod slots;
mod strings;

use dense::Dense;
pub use dense::bounds;
use runs::Runs;
use slots::Slots;
pub use strings::StringIds;

use crate::{Isa, Seed};

/// Which shortcuts a [`Grouper`] may take.
#[derive(Clone, Copy, Debug)]
pub struct GroupShortcuts {
    /// Index an array by keys of a small domain.
    pub arrays: bool,
    /// Look up a run of equal keys once, and ascending keys not at all.
    pub runs: bool,
}

/// How a [`Grouper`] placed its rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GroupCounts {
    /// Rows that indexed an array.
    pub by_array: usize,
    /// Rows that needed no lookup.
    pub by_run: usize,
    /// Rows that probed the hash table.
    pub by_hash: usize,
}

enum Index {
    /// The keys ascend, so only the last can come again.
    Ascending,
    /// No key is looked up, so one may have many groups.
    Never,
    Dense(Dense),
    /// With the number of groups at which an array is considered again.
    Hashed(Slots, usize),
}

/// The groups of one table. It holds fewer than 2^31 of them.
pub struct Grouper {
    isa: Isa,
    seed: Seed,
    shortcuts: GroupShortcuts,
    /// For each word of the key, its value in each group.
    keys: Vec<Vec<i64>>,
    expected: usize,
    index: Index,
    counts: GroupCounts,
    runs: Runs,
    run_groups: Vec<usize>,
    hashes: Vec<u64>,
}

impl Grouper {
    /// A grouper without groups.
    pub fn new(isa: Isa, shortcuts: GroupShortcuts) -> Self {
        let (keys, expected, counts, runs, run_groups, hashes) = Default::default();
        Self {
            isa,
            seed: Seed::random(),
            shortcuts,
            keys,
            expected,
            index: Index::Ascending,
            counts,
            runs,
            run_groups,
            hashes,
        }
    }

    /// A grouper that only joins equal neighbours, for keys that seldom come again.
    pub fn without_lookups(isa: Isa, shortcuts: GroupShortcuts) -> Self {
        Self { index: Index::Never, ..Self::new(isa, shortcuts) }
    }

    /// Expects about `groups` groups, so that their keys need not be copied as they grow.
    pub fn expect(&mut self, groups: usize) {
        self.expected = groups;
    }

    /// The number of groups.
    pub fn len(&self) -> usize {
        self.keys.first().map_or(0, Vec::len)
    }

    /// Whether there are no groups.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether keys are looked up in an array at present.
    pub fn uses_array(&self) -> bool {
        matches!(self.index, Index::Dense(_))
    }

    /// How the rows so far were placed.
    pub fn counts(&self) -> GroupCounts {
        self.counts
    }

    /// The bytes that grow with the number of groups.
    pub fn memory_size(&self) -> usize {
        let index = match &self.index {
            Index::Ascending | Index::Never => 0,
            Index::Dense(dense) => dense.memory_size(),
            Index::Hashed(slots, _) => slots.memory_size(),
        };
        index + self.keys.iter().map(|word| word.capacity() * size_of::<i64>()).sum::<usize>()
    }

    /// For each word of the key, its value in each group.
    pub fn into_keys(self) -> Vec<Vec<i64>> {
        self.keys
    }

    /// Sets `groups` to the group of each row of `words`, which are at least one and of one length.
    ///
    /// A call may bring more words than those before it. They count as zero in the earlier keys.
    pub fn assign(&mut self, words: &[&[i64]], groups: &mut Vec<usize>) {
        assert!(words.len() >= self.keys.len().max(1) && words.iter().all(|word| word.len() == words[0].len()));
        let rows = words[0].len();
        groups.resize(rows, 0);
        if rows == 0 {
            return;
        }
        if words.len() > self.keys.len() {
            self.keys.resize(words.len(), vec![0; self.len()]);
            self.keys.iter_mut().for_each(|keys| keys.reserve(self.expected.saturating_sub(keys.len())));
            if matches!(self.index, Index::Dense(_) | Index::Hashed(..)) {
                self.rebuild(words);
            }
        }
        if self.assign_in_order(words, groups) {
            self.counts.by_run += rows;
            return;
        }
        let is_due = match &mut self.index {
            Index::Dense(dense) => !dense.locate(self.isa, words),
            Index::Hashed(_, review_at) => self.keys[0].len() >= *review_at,
            Index::Ascending | Index::Never => true,
        };
        if is_due {
            self.rebuild(words);
        }
        if let Index::Dense(dense) = &mut self.index {
            dense.assign(words, &mut self.keys, groups);
            self.counts.by_array += rows;
        } else if let Index::Hashed(slots, _) = &mut self.index {
            let mut probe = |words: &[&[i64]], groups: &mut Vec<usize>| {
                self.seed.hash_words(self.isa, words, &mut self.hashes);
                assign_by_hash(slots, &self.hashes, words, &mut self.keys, groups);
                self.counts.by_hash += groups.len();
            };
            if self.shortcuts.runs && self.runs.count(self.isa, words) <= rows / 2 {
                probe(&self.runs.heads(self.isa, words), &mut self.run_groups);
                let run_groups = self.run_groups.as_slice();
                self.runs.spread(groups, |run| run_groups[run]);
                self.counts.by_run += rows - self.run_groups.len();
            } else {
                probe(words, groups);
            }
        }
    }

    /// Makes each run a new group, unless the keys need an index.
    fn assign_in_order(&mut self, words: &[&[i64]], groups: &mut Vec<usize>) -> bool {
        if !self.shortcuts.runs || !matches!(self.index, Index::Ascending | Index::Never) {
            return false;
        }
        self.runs.count(self.isa, words);
        let heads = self.runs.heads(self.isa, words);
        let order = self.keys.iter().map(|word| word.last()).cmp(heads.iter().map(|word| word.first()));
        if matches!(self.index, Index::Ascending) && (order.is_gt() || !runs::ascend(self.isa, &heads)) {
            return false;
        }
        let continued = usize::from(order.is_eq());
        let first = self.keys[0].len() - continued;
        self.keys.iter_mut().zip(heads).for_each(|(keys, heads)| keys.extend_from_slice(&heads[continued..]));
        self.runs.spread(groups, |run| first + run);
        true
    }

    /// Indexes the keys anew, in a way that has room for the rows of `words`.
    fn rebuild(&mut self, words: &[&[i64]]) {
        let keys: Vec<&[i64]> = self.keys.iter().map(Vec::as_slice).collect();
        let earlier = if let Index::Dense(dense) = &self.index { Some(dense) } else { None };
        let dense = self.shortcuts.arrays.then(|| Dense::covering(self.isa, &keys, words, earlier)).flatten();
        let review_at = (self.len() + words[0].len()) * 2;
        match (dense, &mut self.index) {
            (Some(dense), _) => self.index = Index::Dense(dense),
            (None, Index::Hashed(slots, review)) if slots.width == words.len() => *review = review_at,
            (None, _) => {
                let mut slots = Slots::new(words.len());
                slots.reserve(keys[0].len());
                self.seed.hash_words(self.isa, &keys, &mut self.hashes);
                for &hash in &self.hashes {
                    slots.find_or_add(hash, |_| false);
                }
                self.hashes = Vec::new();
                self.index = Index::Hashed(slots, review_at);
            }
        }
    }
}

fn assign_by_hash(slots: &mut Slots, hashes: &[u64], words: &[&[i64]], keys: &mut [Vec<i64>], groups: &mut Vec<usize>) {
    /// A known width lets the compiler unroll the comparison.
    fn of_width<const N: usize>(
        slots: &mut Slots,
        hashes: &[u64],
        words: &[&[i64]],
        keys: &mut [Vec<i64>],
        groups: &mut [usize],
    ) {
        let width = if N == 0 { words.len() } else { N };
        let (words, keys) = (&words[..width], &mut keys[..width]);
        for (row, (&hash, group)) in hashes.iter().zip(groups).enumerate() {
            slots.fetch_ahead(hashes, row);
            let is_equal = |group: usize| keys.iter().zip(words).all(|(keys, word)| keys[group] == word[row]);
            let (found, is_new) = slots.find_or_add(hash, is_equal);
            if is_new {
                keys.iter_mut().zip(words).for_each(|(keys, word)| keys.push(word[row]));
            }
            *group = found;
        }
    }
    slots.reserve(hashes.len());
    groups.resize(hashes.len(), 0);
    match words.len() {
        1 => of_width::<1>(slots, hashes, words, keys, groups),
        2 => of_width::<2>(slots, hashes, words, keys, groups),
        3 => of_width::<3>(slots, hashes, words, keys, groups),
        _ => of_width::<0>(slots, hashes, words, keys, groups),
    }
}
