//! An array with one cell for each possible key, where every word keeps to a small range.
//!
//! A key's cell is its words' offsets from their ranges' starts, side by side in one number.

use crate::Isa;

const VACANT: u32 = u32::MAX;

/// 64 MB of cells. Beyond that a hash table is no slower, and far smaller.
const MAX_BITS: u32 = 24;

/// An array may have this many cells for each key seen, which is a few times the size of a hash table.
const CELLS_PER_KEY: usize = 32;

/// The 2^bits values from `low` on, which may wrap round.
#[derive(Clone, Copy)]
struct Span {
    low: i64,
    bits: u32,
}

pub(super) struct Dense {
    spans: Vec<Span>,
    /// The group of each possible key.
    cells: Vec<u32>,
    /// The cell of each row that was last located.
    places: Vec<u32>,
}

/// The least and the greatest of `values`, if there are any.
pub fn bounds<T: Copy + Ord>(isa: Isa, values: &[T]) -> Option<(T, T)> {
    let first = *values.first()?;
    Some(isa.vectorised(
        #[inline(always)]
        || {
            let (mut low, mut high) = (first, first);
            for &value in values {
                (low, high) = (low.min(value), high.max(value));
            }
            (low, high)
        },
    ))
}

impl Dense {
    /// An array that holds `keys` and has located `words`, unless it would be too large.
    pub(super) fn covering(isa: Isa, keys: &[&[i64]], words: &[&[i64]], earlier: Option<&Dense>) -> Option<Self> {
        let span = |(index, (keys, word)): (usize, (&&[i64], &&[i64]))| {
            let (low, high) = bounds(isa, word)?;
            let (low, high) = bounds(isa, keys).map_or((low, high), |known| (low.min(known.0), high.max(known.1)));
            let width = high.abs_diff(low);
            let needed = u64::BITS - width.leading_zeros();
            // A range that is outgrown doubles at least, so that drifting keys cause few rebuilds.
            let bits = match earlier.and_then(|earlier| earlier.spans.get(index)) {
                Some(&old) if old.holds(low) && old.holds(high) && needed <= old.bits => return Some(old),
                Some(old) => needed.max(old.bits + 1),
                None => needed,
            };
            let spare = 1u64.checked_shl(bits)? - 1 - width;
            Some(Span { low: low.wrapping_sub_unsigned(spare / 2), bits })
        };
        let spans: Vec<Span> = keys.iter().zip(words).enumerate().map(span).collect::<Option<_>>()?;
        let bits = spans.iter().map(|span| span.bits).sum::<u32>();
        if bits > MAX_BITS || 1 << bits > (keys[0].len() + words[0].len()) * CELLS_PER_KEY {
            return None;
        }
        let mut dense = Self { spans, cells: vec![VACANT; 1 << bits], places: Vec::new() };
        dense.locate(isa, keys).then_some(())?;
        for (place, group) in std::mem::take(&mut dense.places).into_iter().zip(0..) {
            dense.cells[place as usize] = group;
        }
        dense.locate(isa, words).then_some(dense)
    }

    pub(super) fn memory_size(&self) -> usize {
        size_of_val(self.cells.as_slice())
    }

    /// Finds the cell of each row. False if some row has none.
    pub(super) fn locate(&mut self, isa: Isa, words: &[&[i64]]) -> bool {
        self.places.clear();
        self.places.resize(words[0].len(), 0);
        let places = self.places.as_mut_slice();
        self.spans.iter().zip(words).all(|(&Span { low, bits }, word)| {
            isa.vectorised(
                #[inline(always)]
                || {
                    let mut all = 0;
                    for (place, value) in places.iter_mut().zip(*word) {
                        let offset = value.wrapping_sub(low) as u64;
                        all |= offset;
                        *place = *place << bits | offset as u32;
                    }
                    all >> bits == 0
                },
            )
        })
    }

    /// Sets the group of each row that was last located, and adds new keys to `keys`.
    pub(super) fn assign(&mut self, words: &[&[i64]], keys: &mut [Vec<i64>], groups: &mut [usize]) {
        // This pass has no branch, so its cache misses overlap.
        let (cells, mut any) = (self.cells.as_mut_slice(), 0);
        let last = cells.len() - 1;
        for (group, &place) in groups.iter_mut().zip(&self.places) {
            let found = cells[place as usize & last];
            any |= found;
            *group = found as usize;
        }
        if any != VACANT {
            return;
        }
        for (row, group) in groups.iter_mut().enumerate().filter(|(_, group)| **group == VACANT as usize) {
            let cell = &mut cells[self.places[row] as usize];
            if *cell == VACANT {
                *cell = keys[0].len() as u32;
                keys.iter_mut().zip(words).for_each(|(keys, word)| keys.push(word[row]));
            }
            *group = *cell as usize;
        }
    }
}

impl Span {
    fn holds(self, value: i64) -> bool {
        value.wrapping_sub(self.low) as u64 >> self.bits == 0
    }
}
