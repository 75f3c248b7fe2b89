//! Hashes rows of key columns, for the hash tables of deletes, joins and aggregates.
//!
//! The buffer is never zero-filled: the first column writes every slot, and later columns combine
//! into it. A hash depends on the value and the seed alone, never on the instruction set or the
//! encoding. So plain, dictionary and run-end arrays agree, as do all layouts of strings and
//! binaries, all layouts of lists, and all widths of integers. Floats
//! hash `-0.0` as `0.0`, and all NaNs alike.

#[cfg(target_arch = "x86_64")]
mod aes;
#[cfg(target_arch = "x86_64")]
mod avx2;
mod bytes;
mod column;
mod fixed;
mod mix;
mod nested;
mod sink;
mod wide;

use arrow::array::ArrayRef;
use arrow::error::ArrowError;

pub(crate) use fixed::never_collides;
pub use mix::{NULL_HASH, Seed};

use crate::Isa;

/// Room for the hashes of a batch, kept from one batch to the next.
#[derive(Debug, Default)]
pub struct HashBuffer {
    hashes: Vec<u64>,
    scratch: Vec<u64>,
}

impl HashBuffer {
    /// One hash for each row of `columns`. There must be at least one, and all of one length.
    pub fn hash(&mut self, isa: Isa, seed: Seed, columns: &[ArrayRef]) -> Result<&[u64], ArrowError> {
        let invalid = ArrowError::InvalidArgumentError;
        let (first, rest) = columns.split_first().ok_or_else(|| invalid("there is no key column to hash".into()))?;
        if let Some(other) = rest.iter().find(|column| column.len() != first.len()) {
            return Err(invalid(format!("key columns differ in length: {} and {} rows", first.len(), other.len())));
        }
        let hasher = column::Hasher { isa, seed };
        self.hashes.clear();
        hasher.append(first, &mut self.hashes)?;
        for column in rest {
            hasher.combine_into(column, &mut self.hashes, &mut self.scratch)?;
        }
        Ok(&self.hashes)
    }
}

impl Seed {
    /// Sets `hashes` to one hash for each row of `words`, which are at least one and of one length.
    pub(crate) fn hash_words(self, isa: Isa, words: &[&[i64]], hashes: &mut Vec<u64>) {
        hashes.clear();
        hashes.resize(words[0].len(), 0);
        isa.vectorised(
            #[inline(always)]
            || {
                for word in words {
                    for (hash, &value) in hashes.iter_mut().zip(*word) {
                        *hash = self.mix(*hash ^ value as u64);
                    }
                }
            },
        );
    }
}
