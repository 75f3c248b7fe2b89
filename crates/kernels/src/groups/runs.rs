//! Finds the runs of equal keys in a batch, without a branch for each row.

use crate::Isa;

/// Room for the runs of a batch, kept from one batch to the next.
#[derive(Default)]
pub(super) struct Runs {
    /// One for each row that begins a run, and otherwise zero; later, the run of each row.
    rows: Vec<u32>,
    starts: Vec<u32>,
    heads: Vec<Vec<i64>>,
}

impl Runs {
    /// The number of runs in `words`, which have at least one row.
    pub(super) fn count(&mut self, isa: Isa, words: &[&[i64]]) -> usize {
        self.rows.clear();
        self.rows.resize(words[0].len(), 0);
        self.rows[0] = 1;
        let begins = &mut self.rows[1..];
        isa.vectorised(
            #[inline(always)]
            || {
                for word in words {
                    for ((begins, before), value) in begins.iter_mut().zip(*word).zip(&word[1..]) {
                        *begins |= u32::from(before != value);
                    }
                }
                1 + begins.iter().fold(0u32, |sum, &begins| sum.wrapping_add(begins)) as usize
            },
        )
    }

    /// The key of each run that was just counted.
    pub(super) fn heads(&mut self, words: &[&[i64]]) -> Vec<&[i64]> {
        self.starts.resize(self.rows.len() + 1, 0);
        let (starts, mut runs) = (self.starts.as_mut_slice(), 0);
        for (index, row) in self.rows.iter_mut().enumerate() {
            starts[runs as usize] = index as u32;
            runs += *row;
            *row = runs - 1;
        }
        self.heads.resize_with(words.len(), Vec::new);
        for (heads, word) in self.heads.iter_mut().zip(words) {
            heads.clear();
            heads.extend(starts[..runs as usize].iter().map(|&row| word[row as usize]));
        }
        self.heads.iter().map(Vec::as_slice).collect()
    }

    /// The run of each row, once the heads have been taken.
    pub(super) fn of_rows(&self) -> &[u32] {
        &self.rows
    }
}

/// Whether each key is above the one before it, comparing word by word.
pub(super) fn ascend(isa: Isa, words: &[&[i64]]) -> bool {
    let mut above = vec![0i64; words[0].len() - 1];
    isa.vectorised(
        #[inline(always)]
        || {
            for word in words.iter().rev() {
                for ((above, before), value) in above.iter_mut().zip(*word).zip(&word[1..]) {
                    *above = i64::from(value > before) | i64::from(value == before) & *above;
                }
            }
            above.iter().fold(1, |all, above| all & above) == 1
        },
    )
}
