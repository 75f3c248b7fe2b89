//! A Bloom filter over a key column of any type, in which a key's three bits share one word.

use std::sync::atomic::Ordering::Relaxed;

use arrow::array::ArrayRef;
use arrow::error::ArrowError;

use super::hashed::each_hashed_chunk;
use super::integers::without_nulls;
use super::shared::{in_parallel, settled_u64, zeroed_u64};
use crate::{HashBuffer, Isa, RowMask, Seed};

/// At least 16 bits for each key, which let about one absent key in a hundred through.
const KEYS_PER_WORD: usize = 4;

/// Holds every key that it was made from, and few others.
#[derive(Debug)]
pub struct KeyBloom {
    seed: Seed,
    /// A power of two of them.
    words: Vec<u64>,
}

impl KeyBloom {
    /// The bytes that the filter of `rows` keys takes.
    pub fn size_for(rows: usize) -> usize {
        rows.div_ceil(KEYS_PER_WORD).next_power_of_two() * size_of::<u64>()
    }

    /// The filter of `keys`.
    pub fn new(keys: &ArrayRef, threads: usize) -> Result<Self, ArrowError> {
        let (seed, words) = (Seed::random(), zeroed_u64(Self::size_for(keys.len()) / size_of::<u64>()));
        let fill = |rows| {
            each_hashed_chunk(std::slice::from_ref(keys), rows, seed, |_, hashes| {
                hashes.iter().for_each(|&hash| _ = words[place(hash, words.len())].fetch_or(bits(hash), Relaxed));
            })
        };
        in_parallel(keys.len(), threads, fill).into_iter().collect::<Result<(), _>>()?;
        Ok(Self { seed, words: settled_u64(words) })
    }

    /// The rows of `keys` that are not NULL and may be in the set.
    pub fn may_contain(&self, keys: &ArrayRef) -> Result<RowMask, ArrowError> {
        let (mut buffer, words) = (HashBuffer::default(), self.words.as_slice());
        let hashes = buffer.hash(Isa::best(), self.seed, std::slice::from_ref(keys))?;
        let rows = Isa::best().vectorised(
            #[inline(always)]
            || RowMask::from_test(hashes, |hash| bits(hash) & !words.get(place(hash, words.len())).unwrap_or(&0) == 0),
        );
        Ok(without_nulls(rows, keys))
    }
}

#[inline(always)]
fn place(hash: u64, words: usize) -> usize {
    (hash >> 18) as usize & (words - 1)
}

#[inline(always)]
fn bits(hash: u64) -> u64 {
    1 << (hash % 64) | 1 << (hash >> 6 & 63) | 1 << (hash >> 12 & 63)
}
