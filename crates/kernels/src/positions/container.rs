//! The lower 16 bits of the positions that share a key, as an array, a bitmap or runs.
//!
//! Arrays ascend strictly. Runs ascend and do not overlap. A bitmap's words are laid out as a
//! [`RowMask`]'s are, so it clears 64 rows in one step.

use std::ops::Range;

use crate::mask::low_bits;
use crate::{Isa, RowMask};

/// The positions that one container can hold.
pub(super) const SPAN: usize = 1 << 16;
/// The words of a bitmap.
pub(super) const WORDS: usize = SPAN / 64;
/// The longest array: beyond it a bitmap is smaller. The portable format fixes the same bound.
pub(super) const MAX_ARRAY: usize = 4096;
/// A bitmap with up to this many runs is kept as runs: an eighth of the size, and about as quick.
const MAX_RUNS: usize = 256;

pub(super) type Words = Box<[u64; WORDS]>;

/// The values `first..=last`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub(super) first: u16,
    pub(super) last: u16,
}

impl Run {
    fn range(&self) -> Range<usize> {
        usize::from(self.first)..usize::from(self.last) + 1
    }
}

#[derive(Clone, Debug)]
pub(super) enum Container {
    Array(Box<[u16]>),
    Bitmap { words: Words, len: u32 },
    Runs(Box<[Run]>),
}

impl Container {
    /// The container of at most [`MAX_ARRAY`] values, in any order and with any repeats.
    pub(super) fn from_values(mut values: Vec<u16>) -> Self {
        if !ascends(&values) {
            values.sort();
            values.dedup();
        }
        Self::Array(values.into())
    }

    /// The container of the bits set in `words`.
    pub(super) fn from_words(words: Words) -> Self {
        // A bit is set in an edge word where a run starts, and just past where one ends.
        let edges =
            |index: usize| words[index] ^ (words[index] << 1 | index.checked_sub(1).map_or(0, |i| words[i] >> 63));
        let mut bounds = Vec::new();
        for index in 0..WORDS {
            let mut edges = edges(index);
            while edges != 0 {
                bounds.push(index * 64 + edges.trailing_zeros() as usize);
                edges &= edges - 1;
            }
            if bounds.len() > 2 * MAX_RUNS {
                return Self::bitmap(words);
            }
        }
        let run = |pair: &[usize]| Run { first: pair[0] as u16, last: (pair.get(1).unwrap_or(&SPAN) - 1) as u16 };
        Self::Runs(bounds.chunks(2).map(run).collect())
    }

    pub(super) fn bitmap(words: Words) -> Self {
        Self::Bitmap { len: count_ones(&words[..]) as u32, words }
    }

    pub(super) fn union<'a>(parts: impl Iterator<Item = &'a Self> + Clone) -> Self {
        if parts.clone().map(Self::len).sum::<usize>() <= MAX_ARRAY {
            let mut all = Vec::new();
            for part in parts {
                match part {
                    Self::Array(values) => all.extend_from_slice(values),
                    Self::Bitmap { words, .. } => {
                        all.extend((0..=u16::MAX).filter(|&low| words[usize::from(low) / 64] >> (low % 64) & 1 == 1))
                    }
                    Self::Runs(runs) => all.extend(runs.iter().flat_map(|run| run.first..=run.last)),
                }
            }
            return Self::from_values(all);
        }
        let mut all: Words = Box::new([0; WORDS]);
        for part in parts {
            match part {
                Self::Array(values) => set_bits(&mut all, values, |low| low),
                Self::Bitmap { words, .. } => all.iter_mut().zip(words.iter()).for_each(|(all, word)| *all |= word),
                Self::Runs(runs) => {
                    for (index, bits) in runs.iter().flat_map(|run| word_parts(run.range())) {
                        all[index] |= bits;
                    }
                }
            }
        }
        Self::from_words(all)
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Array(values) => values.len(),
            Self::Bitmap { len, .. } => *len as usize,
            Self::Runs(runs) => runs.iter().map(|run| run.range().len()).sum(),
        }
    }

    pub(super) fn heap_size(&self) -> usize {
        match self {
            Self::Array(values) => size_of_val(&**values),
            Self::Bitmap { words, .. } => size_of_val(&**words),
            Self::Runs(runs) => size_of_val(&**runs),
        }
    }

    /// The number of values within `lows`, which is not empty.
    pub(super) fn count_in(&self, lows: Range<usize>) -> usize {
        match self {
            _ if lows.len() == SPAN => self.len(),
            Self::Array(values) => values_in(values, &lows).len(),
            Self::Bitmap { words, .. } => {
                let (first, last) = (lows.start / 64, (lows.end - 1) / 64);
                let outside = [words[first] & low_bits(lows.start % 64), words[last] & !low_bits(lows.end - last * 64)];
                count_ones(&words[first..=last]) - count_ones(&outside)
            }
            Self::Runs(runs) => runs_in(runs, lows).map(|run| run.len()).sum(),
        }
    }

    /// Clears a row for each value within `lows`, which is not empty and starts at row `row`.
    pub(super) fn clear(&self, lows: Range<usize>, mask: &mut RowMask, row: usize) {
        let shift = row.wrapping_sub(lows.start);
        match self {
            Self::Array(values) => {
                let rows = mask.words_mut();
                interleaved(values_in(values, &lows), |low| {
                    let row = usize::from(low).wrapping_add(shift);
                    rows[row / 64] &= !(1 << (row % 64));
                });
            }
            Self::Bitmap { words, .. } => clear_words(words, lows, mask.words_mut(), row),
            Self::Runs(runs) => {
                for run in runs_in(runs, lows) {
                    mask.clear_range(run.start.wrapping_add(shift)..run.end.wrapping_add(shift));
                }
            }
        }
    }
}

/// Whether each value is above the one before. It never stops early, so it vectorises.
pub(super) fn ascends(values: &[u16]) -> bool {
    values.iter().zip(values.iter().skip(1)).fold(true, |ascends, (a, b)| ascends & (a < b))
}

/// Sets the bit that `low` gives for each of `values`.
pub(super) fn set_bits<T: Copy>(words: &mut Words, values: &[T], low: impl Fn(T) -> u16) {
    interleaved(values, |value| words[usize::from(low(value)) / 64] |= 1 << (low(value) % 64));
}

/// Visits four quarters of `values` in turn. Sorted neighbours fall in one word, and each change
/// to it would otherwise wait for the one before.
#[inline(always)]
fn interleaved<T: Copy>(values: &[T], mut visit: impl FnMut(T)) {
    let quarter = values.len() / 4;
    let [a, b, c, d] = [0, 1, 2, 3].map(|part| &values[part * quarter..][..quarter]);
    for (((&a, &b), &c), &d) in a.iter().zip(b).zip(c).zip(d) {
        visit(a);
        visit(b);
        visit(c);
        visit(d);
    }
    values[quarter * 4..].iter().copied().for_each(visit);
}

fn count_ones(words: &[u64]) -> usize {
    Isa::best().vectorised(
        #[inline(always)]
        || words.iter().map(|word| word.count_ones() as usize).sum(),
    )
}

fn values_in<'a>(values: &'a [u16], lows: &Range<usize>) -> &'a [u16] {
    let below = |bound: usize| values.partition_point(|&low| usize::from(low) < bound);
    &values[below(lows.start)..below(lows.end)]
}

/// The parts of `runs` within `lows`.
fn runs_in(runs: &[Run], lows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let Range { start, end } = lows;
    let rest = runs[runs.partition_point(|run| usize::from(run.last) < start)..].iter().map(Run::range);
    rest.take_while(move |run| run.start < end).map(move |run| run.start.max(start)..run.end.min(end))
}

/// Each word that `bits` meets, with the bits of it that lie within.
fn word_parts(bits: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    (bits.start / 64..bits.end.div_ceil(64))
        .map(move |index| (index, low_bits(bits.end - index * 64) & !low_bits(bits.start.saturating_sub(index * 64))))
}

/// Clears the rows from `row` on by the bits `lows` of `words`.
fn clear_words(words: &Words, lows: Range<usize>, rows: &mut [u64], row: usize) {
    // The `count` bits from `low` on.
    let read = |low: usize, count: usize| {
        let word = |index: usize| u128::from(words.get(index).copied().unwrap_or(0));
        ((word(low / 64 + 1) << 64 | word(low / 64)) >> (low % 64)) as u64 & low_bits(count)
    };
    let head = lows.len().min(row.wrapping_neg() % 64);
    rows[row / 64] &= !(read(lows.start, head) << (row % 64));

    let low = lows.start + head;
    let (whole, tail) = ((lows.end - low) / 64, (lows.end - low) % 64);
    let (rows, source, shift) = (&mut rows[row.div_ceil(64)..], &words[low / 64..], low % 64);
    if shift == 0 {
        rows[..whole].iter_mut().zip(source).for_each(|(rows, word)| *rows &= !word);
    } else {
        for (rows, (word, next)) in rows[..whole].iter_mut().zip(source.iter().zip(&source[1..])) {
            *rows &= !(word >> shift | next << (64 - shift));
        }
    }
    if tail != 0 {
        rows[whole] &= !read(lows.end - tail, tail);
    }
}
