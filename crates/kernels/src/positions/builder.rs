//! Gathers positions, in any order, into a [`PositionSet`].
//!
//! Each stretch of positions with one key costs one look-up. A container becomes a bitmap only
//! once its values would take more room, so memory stays in proportion to the input.

use std::collections::BTreeMap;

use super::PositionSet;
use super::container::{Container, MAX_ARRAY, WORDS, Words, set_bits};

/// The positions whose keys are compared in one vector step.
const STRIDE: usize = 16;

/// A [`PositionSet`] in the making.
#[derive(Debug, Default)]
pub struct PositionSetBuilder {
    pending: BTreeMap<u64, Pending>,
}

#[derive(Debug)]
enum Pending {
    /// In the order of arrival, with any repeats.
    Values(Vec<u16>),
    Words(Words),
}

impl PositionSetBuilder {
    /// Adds `positions`, which may repeat. Sorted ones are the quickest.
    pub fn extend(&mut self, mut positions: &[u64]) {
        while let Some(first) = positions.first() {
            let key = first >> 16;
            let (stretch, rest) = positions.split_at(leading_with_key(positions, key));
            self.pending.entry(key).or_insert(Pending::Values(Vec::new())).extend(stretch);
            positions = rest;
        }
    }

    /// The set of every position added.
    pub fn finish(self) -> PositionSet {
        let mut set = PositionSet::default();
        for (key, pending) in self.pending {
            let container = match pending {
                Pending::Values(values) => Container::from_values(values),
                Pending::Words(words) => Container::from_words(words),
            };
            set.push(key, container);
        }
        set
    }
}

impl Pending {
    fn extend(&mut self, positions: &[u64]) {
        match self {
            Self::Values(values) if values.len() + positions.len() <= MAX_ARRAY => {
                values.extend(positions.iter().map(|&position| position as u16));
            }
            Self::Values(values) => {
                let mut words = Box::new([0; WORDS]);
                set_bits(&mut words, values, |low| low);
                *self = Self::Words(words);
                self.extend(positions);
            }
            Self::Words(words) => set_bits(words, positions, |position| position as u16),
        }
    }
}

/// How many of the first positions have the key `key`.
fn leading_with_key(positions: &[u64], key: u64) -> usize {
    let alike =
        |chunk: &&[u64; STRIDE]| chunk.iter().fold(0, |other, position| other | position ^ key << 16) >> 16 == 0;
    let whole = positions.as_chunks::<STRIDE>().0.iter().take_while(alike).count() * STRIDE;
    whole + positions[whole..].iter().take_while(|&position| position >> 16 == key).count()
}
