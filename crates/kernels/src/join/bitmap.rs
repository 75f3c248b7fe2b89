//! A set of integer keys as one bit for each value of their range, with each key's rank.
//!
//! A word holds the bits of 32 values and, above them, the number of keys before those. So one load
//! both tests a key and numbers it among the distinct keys, and counting those comes for free.

use std::sync::atomic::Ordering::Relaxed;

use arrow::array::Array;

use super::integers::{Integer, with_integers, without_nulls};
use super::shared::{in_parallel, settled_u64, zeroed_u64};
use crate::{Isa, RowMask};

/// A range this wide is addressed directly however few the keys: it takes 256 KB.
const SMALL_SPAN: u64 = 1 << 20;

/// The widest range for each build row. At that, the bitmap is about twice the size of a hash table.
const SPAN_PER_ROW: u64 = 128;

/// A bitmap of up to 16 MB is worth having for keys this much sparser, since probes often come in order.
const SPARSE_SPAN: (u64, u64) = (1 << 26, 4096);

/// The distinct keys of an integer column.
#[derive(Debug)]
pub struct KeyBitmap {
    base: i128,
    span: u64,
    /// One more than the range needs, which is empty and stands for every key outside it.
    words: Vec<u64>,
    distinct: u64,
}

impl KeyBitmap {
    /// The bytes that the bitmap of `rows` keys with these bounds takes, if they are dense enough for one.
    pub fn size_for((min, max): (i128, i128), rows: usize) -> Option<usize> {
        let (span, rows) = (u64::try_from(max - min + 1).ok()?, rows as u64);
        let widest = SMALL_SPAN.max(rows * SPAN_PER_ROW).max(SPARSE_SPAN.0.min(rows * SPARSE_SPAN.1));
        (span <= widest).then_some(span as usize / 4)
    }

    /// The set of the `keys` that are not NULL. Their bounds are given, and [`KeyBitmap::size_for`] allows them.
    pub fn new(keys: &dyn Array, (base, max): (i128, i128), threads: usize) -> Self {
        let span = (max - base + 1) as u64;
        let words = zeroed_u64(span.div_ceil(32) as usize + 1);
        in_parallel(keys.len(), threads, |rows| {
            // Keys in order share words, which are then written once.
            let (mut index, mut bits) = (0, 0);
            each_offset(keys.slice(rows.start, rows.len()).as_ref(), base, |_, offset| {
                if offset / 32 != index {
                    words[index as usize].fetch_or(std::mem::take(&mut bits), Relaxed);
                    index = offset / 32;
                }
                bits |= 1 << (offset % 32);
            });
            words[index as usize].fetch_or(bits, Relaxed);
        });
        let (mut words, mut distinct) = (settled_u64(words), 0);
        Isa::best().vectorised(
            #[inline(always)]
            || {
                for word in words.iter_mut().filter(|word| **word != 0) {
                    (*word, distinct) = (*word | distinct << 32, distinct + u64::from(word.count_ones()));
                }
            },
        );
        Self { base, span, words, distinct }
    }

    /// The least and the greatest key.
    pub fn bounds(&self) -> (i128, i128) {
        (self.base, self.base + i128::from(self.span) - 1)
    }

    /// The number of distinct keys.
    pub fn distinct(&self) -> u64 {
        self.distinct
    }

    /// The bytes that it takes.
    pub fn memory_size(&self) -> usize {
        size_of_val(&self.words[..])
    }

    /// The keys, in order.
    pub fn keys(&self) -> impl Iterator<Item = i128> {
        let words = self.words.iter().enumerate().filter(|(_, word)| **word != 0);
        let offsets = words
            .flat_map(|(index, word)| (0..32).filter(move |bit| word >> bit & 1 == 1).map(move |bit| index * 32 + bit));
        offsets.map(|offset| self.base + offset as i128)
    }

    /// The rows of `keys`, a column of the set's own type, that are in the set.
    pub fn contains(&self, keys: &dyn Array) -> RowMask {
        let (words, base) = (self.words.as_slice(), self.base);
        let rows = with_integers!(
            keys,
            |values| Isa::best().vectorised(
                #[inline(always)]
                || RowMask::from_test(values, |key| word_of(words, key.above(base)) as u32 >> (key.above(base) % 32)
                    & 1
                    == 1)
            ),
            RowMask::filled(keys.len(), false)
        );
        without_nulls(rows, keys)
    }

    /// Appends for each row of `keys` its key's place among the set's, from one, or zero if it has none.
    pub(super) fn ranks(&self, keys: &dyn Array, out: &mut Vec<u32>) {
        let (start, words, base, span) = (out.len(), self.words.as_slice(), self.base, self.span);
        with_integers!(
            keys,
            |values| Isa::best().vectorised(
                #[inline(always)]
                || {
                    out.resize(start + values.len(), 0);
                    let rows = out[start..].iter_mut().zip(values.iter().map(|key| key.above(base)));
                    if self.distinct == span {
                        rows.for_each(|(rank, offset)| *rank = if offset < span { offset as u32 + 1 } else { 0 });
                        return;
                    }
                    for (rank, offset) in rows {
                        let word = word_of(words, offset);
                        let up_to_key = (word as u32) << (31 - offset % 32);
                        *rank = ((word >> 32) as u32 + up_to_key.count_ones()) & (up_to_key >> 31).wrapping_neg();
                    }
                }
            ),
            out.resize(start + keys.len(), 0)
        );
        if let Some(nulls) = keys.nulls().filter(|nulls| nulls.null_count() != 0) {
            (!nulls.inner()).set_indices().for_each(|row| out[start + row] = 0);
        }
    }
}

#[inline(always)]
fn word_of(words: &[u64], offset: u64) -> u64 {
    words.get((offset / 32).min(words.len() as u64 - 1) as usize).copied().unwrap_or(0)
}

/// Calls `visit` with each row that is not NULL, and how far its key lies above `base`.
#[inline(always)]
fn each_offset(keys: &dyn Array, base: i128, mut visit: impl FnMut(usize, u64)) {
    with_integers!(
        keys,
        |values| match keys.nulls().filter(|nulls| nulls.null_count() != 0) {
            Some(nulls) => nulls.valid_indices().for_each(|row| visit(row, values[row].above(base))),
            None => values.iter().enumerate().for_each(|(row, key)| visit(row, key.above(base))),
        },
        ()
    );
}
