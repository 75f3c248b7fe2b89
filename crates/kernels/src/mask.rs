//! One bit for each row of a batch: set while the row is still wanted.
//!
//! Row `i` is bit `i % 64` of word `i / 64`, as in Arrow. Bits past the length are always zero.

use std::ops::Range;

use arrow::buffer::{BooleanBuffer, Buffer};

use crate::Isa;

/// A word with its lowest `count` bits set, for a `count` up to 64 and beyond.
#[inline(always)]
pub(crate) fn low_bits(count: usize) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

/// An owned run of bits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RowMask {
    words: Vec<u64>,
    len: usize,
}

/// A borrowed run of bits that may start anywhere in a word.
#[derive(Clone, Copy, Debug)]
pub struct Bits<'a> {
    words: &'a [u64],
    shift: usize,
    len: usize,
}

impl RowMask {
    /// A mask of `len` rows, all set or all clear.
    pub fn filled(len: usize, set: bool) -> Self {
        let mut mask = Self::default();
        mask.push_run(set, len);
        mask
    }

    /// The same bits as an Arrow buffer holds.
    pub fn from_buffer(buffer: &BooleanBuffer) -> Self {
        Self { words: buffer.bit_chunks().iter_padded().take(buffer.len().div_ceil(64)).collect(), len: buffer.len() }
    }

    /// The same bits as an Arrow buffer, without a copy.
    pub fn into_buffer(self) -> BooleanBuffer {
        BooleanBuffer::new(Buffer::from_vec(self.words), 0, self.len)
    }

    /// The number of rows, set or not.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the mask covers no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of set rows.
    pub fn count(&self) -> usize {
        self.bits().count()
    }

    /// Whether any row is set.
    pub fn any(&self) -> bool {
        self.words.iter().any(|&word| word != 0)
    }

    /// Whether `row` is set.
    #[inline]
    pub fn get(&self, row: usize) -> bool {
        self.words[row / 64] >> (row % 64) & 1 == 1
    }

    /// Sets `row`.
    #[inline]
    pub fn set(&mut self, row: usize) {
        assert!(row < self.len);
        self.words[row / 64] |= 1 << (row % 64);
    }

    /// All of the bits, borrowed.
    pub fn bits(&self) -> Bits<'_> {
        Bits { words: &self.words, shift: 0, len: self.len }
    }

    /// Some of the bits, borrowed.
    pub fn slice(&self, rows: Range<usize>) -> Bits<'_> {
        self.bits().slice(rows)
    }

    pub(crate) fn words(&self) -> &[u64] {
        &self.words
    }

    /// The words, for a kernel that sets no bit past the length.
    pub(crate) fn words_mut(&mut self) -> &mut [u64] {
        &mut self.words
    }

    /// Shortens the mask to no rows, and keeps its memory.
    pub fn reset(&mut self) {
        self.words.clear();
        self.len = 0;
    }

    /// Appends the lowest `count` bits of `word`, at most 64.
    #[inline(always)]
    pub fn push_word(&mut self, word: u64, count: usize) {
        debug_assert!(count <= 64);
        let (word, used) = (word & low_bits(count), self.len % 64);
        match self.words.last_mut() {
            Some(last) if used != 0 => {
                *last |= word << used;
                if used + count > 64 {
                    self.words.push(word >> (64 - used));
                }
            }
            _ if count != 0 => self.words.push(word),
            _ => {}
        }
        self.len += count;
    }

    /// Appends `count` bits, given 64 at a time: `word` gets the index of each, in order.
    #[inline(always)]
    pub fn push_words(&mut self, count: usize, mut word: impl FnMut(usize) -> u64) {
        let (start, used) = (self.len / 64, self.len % 64);
        self.len += count;
        self.words.resize(start + count.div_ceil(64) + 1, 0);
        let mut carry = self.words[start];
        if let Some((last, whole)) = self.words[start..].split_last_mut() {
            for (index, slot) in whole.iter_mut().enumerate() {
                let bits = u128::from(word(index)) << used;
                (*slot, carry) = (carry | bits as u64, (bits >> 64) as u64);
            }
            *last = carry;
        }
        self.words.truncate(self.len.div_ceil(64));
        if let (Some(last), spare @ 1..) = (self.words.last_mut(), self.len % 64) {
            *last &= low_bits(spare);
        }
    }

    /// A mask of whether each of `values` passes `test`, in a loop that the compiler can vectorise.
    #[inline(always)]
    pub fn from_test<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> Self {
        let (whole, rest) = values.as_chunks::<64>();
        let mut words = Vec::with_capacity(whole.len() + 1);
        for values in whole {
            words.push((0..64).fold(0, |word, place| word | u64::from(test(values[place])) << place));
        }
        if !rest.is_empty() {
            words.push(rest.iter().rev().fold(0, |word, &value| word << 1 | u64::from(test(value))));
        }
        Self { words, len: values.len() }
    }

    /// Appends `count` equal bits.
    pub fn push_run(&mut self, set: bool, count: usize) {
        let word = if set { u64::MAX } else { 0 };
        let head = count.min(self.len.wrapping_neg() % 64);
        self.push_word(word, head);
        let whole = (count - head) / 64;
        self.words.resize(self.words.len() + whole, word);
        self.len += whole * 64;
        self.push_word(word, (count - head) % 64);
    }

    /// Appends the first `count` bits of `bytes`, lowest bit first.
    pub fn push_bytes(&mut self, bytes: &[u8], count: usize) {
        for (index, chunk) in bytes[..count.div_ceil(8)].chunks(8).enumerate() {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            self.push_word(u64::from_le_bytes(word), (count - index * 64).min(64));
        }
    }

    /// Appends the bits of `values` that stand where `selected` is set.
    pub fn push_selected(&mut self, values: Bits, selected: Bits) {
        assert_eq!(values.len, selected.len);
        for index in 0..selected.word_count() {
            let (mut word, mut wanted) = (values.word(index), selected.word(index));
            let count = wanted.count_ones() as usize;
            if word & wanted == wanted || word & wanted == 0 {
                word = if word & wanted == 0 { 0 } else { u64::MAX };
            } else if count > 32 {
                // Close each gap, the highest first.
                let mut gaps = !wanted;
                while gaps != 0 {
                    let below = low_bits(63 - gaps.leading_zeros() as usize);
                    word = word & below | word >> 1 & !below;
                    gaps &= below;
                }
            } else {
                let all = std::mem::take(&mut word);
                for place in 0..count {
                    word |= (all >> wanted.trailing_zeros() & 1) << place;
                    wanted &= wanted - 1;
                }
            }
            self.push_word(word, count);
        }
    }

    /// Clears every row of `rows`.
    pub fn clear_range(&mut self, rows: Range<usize>) {
        assert!(rows.end <= self.len);
        if rows.is_empty() {
            return;
        }
        let (first, last) = (rows.start / 64, (rows.end - 1) / 64);
        let (before, after) = (low_bits(rows.start % 64), !low_bits(rows.end - last * 64));
        if first == last {
            self.words[first] &= before | after;
        } else {
            self.words[first] &= before;
            self.words[first + 1..last].fill(0);
            self.words[last] &= after;
        }
    }

    /// Keeps, of the rows from `start` on that `keep` covers, those that it sets.
    pub fn intersect(&mut self, start: usize, keep: Bits) {
        assert!(start + keep.len <= self.len);
        let head = keep.len.min(start.wrapping_neg() % 64);
        if head != 0 {
            self.words[start / 64] &= !((!keep.word(0) & low_bits(head)) << (start % 64));
        }
        let keep = keep.slice(head..keep.len);
        let Some(last) = keep.word_count().checked_sub(1) else {
            return;
        };
        let words = &mut self.words[start.div_ceil(64)..][..=last];
        // Shifting by one and then by the rest also gives zero where there is no shift at all.
        for ((word, low), high) in words[..last].iter_mut().zip(keep.words).zip(&keep.words[1..]) {
            *word &= low >> keep.shift | high << 1 << (63 - keep.shift);
        }
        words[last] &= keep.word(last) | !low_bits(keep.len - last * 64);
    }

    /// Keeps the n-th set row where the n-th bit of `verdicts` is set.
    pub fn refine(&mut self, verdicts: Bits) {
        debug_assert_eq!(self.count(), verdicts.len);
        let mut used = 0;
        for word in &mut self.words {
            let count = word.count_ones() as usize;
            if count == 0 {
                continue;
            }
            let mut keep = verdicts.slice(used..used + count).word(0);
            used += count;
            if keep == 0 || count == 64 {
                *word = keep;
            } else if keep == low_bits(count) {
            } else if count > 32 {
                // Open a gap at each clear row, the lowest first.
                let mut gaps = !*word;
                while gaps != 0 {
                    let below = low_bits(gaps.trailing_zeros() as usize);
                    keep = keep & below | (keep & !below) << 1;
                    gaps &= gaps - 1;
                }
                *word = keep;
            } else {
                let mut rows = std::mem::take(word);
                while keep != 0 {
                    *word |= rows & rows.wrapping_neg() & (keep & 1).wrapping_neg();
                    rows &= rows - 1;
                    keep >>= 1;
                }
            }
        }
    }

    /// Flips every row.
    pub fn invert(&mut self) {
        for (index, word) in self.words.iter_mut().enumerate() {
            *word = !*word & low_bits(self.len - index * 64);
        }
    }
}

impl FromIterator<bool> for RowMask {
    fn from_iter<I: IntoIterator<Item = bool>>(rows: I) -> Self {
        let mut mask = Self::default();
        rows.into_iter().for_each(|set| mask.push_word(set.into(), 1));
        mask
    }
}

impl<'a> Bits<'a> {
    /// The number of rows, set or not.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether no rows are covered.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Some of the bits.
    #[inline]
    pub fn slice(&self, rows: Range<usize>) -> Bits<'a> {
        assert!(rows.start <= rows.end && rows.end <= self.len);
        let (start, end) = (self.shift + rows.start, self.shift + rows.end);
        Bits { words: &self.words[start / 64..end.div_ceil(64)], shift: start % 64, len: rows.len() }
    }

    /// The number of words that [`Bits::word`] offers.
    #[inline(always)]
    pub fn word_count(&self) -> usize {
        self.len.div_ceil(64)
    }

    /// The 64 rows from `index * 64` on; those past the end read as clear.
    #[inline(always)]
    pub fn word(&self, index: usize) -> u64 {
        let next = self.words.get(index + 1).copied().unwrap_or(0);
        let word = (u128::from(next) << 64 | u128::from(self.words[index])) >> (self.shift % 64);
        word as u64 & low_bits(self.len - index * 64)
    }

    /// The number of set rows.
    pub fn count(&self) -> usize {
        let (Some(first), Some(last), true) = (self.words.first(), self.words.last(), self.len != 0) else {
            return 0;
        };
        let end = self.shift + self.len - (self.words.len() - 1) * 64;
        let outside = (first & low_bits(self.shift)).count_ones() + (last & !low_bits(end)).count_ones();
        let all: usize = Isa::best().vectorised(
            #[inline(always)]
            || self.words.iter().map(|word| word.count_ones() as usize).sum(),
        );
        all - outside as usize
    }

    /// Whether any row is set.
    pub fn any(&self) -> bool {
        match self.words {
            [_, inner @ .., _] if inner.iter().any(|&word| word != 0) => true,
            _ => self.len != 0 && (self.word(0) != 0 || self.count() != 0),
        }
    }

    /// Calls `visit` with each set row, in order.
    #[inline(always)]
    pub fn for_each_set(&self, mut visit: impl FnMut(usize)) {
        for index in 0..self.word_count() {
            let mut word = self.word(index);
            while word != 0 {
                visit(index * 64 + word.trailing_zeros() as usize);
                word &= word - 1;
            }
        }
    }

    /// An owned copy.
    pub fn to_mask(&self) -> RowMask {
        RowMask { words: (0..self.word_count()).map(|index| self.word(index)).collect(), len: self.len }
    }
}
