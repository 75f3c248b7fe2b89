//! Finds the runs of equal keys in a batch, without a branch for each row.

use arrow::datatypes::ToByteSlice;

use crate::{Isa, RowMask, select};

/// Room for the runs of a batch, kept from one batch to the next.
#[derive(Default)]
pub(super) struct Runs {
    /// The rows that begin a run.
    begins: RowMask,
    heads: Vec<Vec<i64>>,
}

impl Runs {
    /// The number of runs in `words`, which have at least one row.
    pub(super) fn count(&mut self, isa: Isa, words: &[&[i64]]) -> usize {
        let (rows, begins) = (words[0].len(), &mut self.begins);
        begins.reset();
        begins.push_word(1, 1);
        isa.vectorised(
            #[inline(always)]
            || {
                for start in (1..rows).step_by(64) {
                    let (end, mut changes) = (rows.min(start + 64), 0);
                    for word in words {
                        let (before, values) = (&word[start - 1..end - 1], &word[start..end]);
                        // A known length lets the compiler unroll the loop, with the bits as constants.
                        changes |= match (before.first_chunk::<64>(), values.first_chunk::<64>()) {
                            (Some(before), Some(values)) => differences(before, values),
                            _ => differences(before, values),
                        };
                    }
                    begins.push_word(changes, end - start);
                }
                begins.count()
            },
        )
    }

    /// The key of each run that was just counted.
    pub(super) fn heads(&mut self, isa: Isa, words: &[&[i64]]) -> Vec<&[i64]> {
        self.heads.resize_with(words.len(), Vec::new);
        for (heads, word) in self.heads.iter_mut().zip(words) {
            heads.clear();
            select(isa, word.to_byte_slice(), self.begins.bits(), heads);
        }
        self.heads.iter().map(Vec::as_slice).collect()
    }

    /// Sets `groups` to the group of each row's run.
    #[inline(always)]
    pub(super) fn spread(&self, groups: &mut Vec<usize>, group_of_run: impl Fn(usize) -> usize) {
        groups.resize(self.begins.len(), 0);
        let (begins, mut run) = (self.begins.bits(), usize::MAX);
        for (index, groups) in groups.chunks_mut(64).enumerate() {
            let mut begins = begins.word(index);
            for group in groups {
                run = run.wrapping_add(begins as usize & 1);
                begins >>= 1;
                *group = group_of_run(run);
            }
        }
    }
}

#[inline(always)]
fn differences(before: &[i64], values: &[i64]) -> u64 {
    let mut bits = 0;
    for (bit, (before, value)) in before.iter().zip(values).enumerate() {
        bits |= u64::from(before != value) << bit;
    }
    bits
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
