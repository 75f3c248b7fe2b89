//! A join's table: from a probe key to the build rows that hold it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::ArrayRef;
use arrow::error::ArrowError;

use super::hashed::Hashed;
use super::shared::{in_parallel, settled_u32, zeroed_u32};
use super::{KeyBitmap, integer_bounds};
use crate::isa::prefetch;
use crate::{Isa, RowMask};

/// Build rows are numbered from one, and this stands for none.
pub const NO_ROW: u32 = 0;

/// The build rows ranked at once.
const CHUNK_ROWS: usize = 4096;

/// The rows between fetching a key's entry and writing it.
const LOOKAHEAD: usize = 16;

/// When a join must know which build rows match, and not only whether any does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowsNeeded {
    /// As in a semi join.
    Never,
    /// It only repeats each probe row once for each match.
    IfKeysRepeat,
    /// It reads or marks them.
    Always,
}

/// How to build a [`JoinTable`].
#[derive(Clone, Copy, Debug)]
pub struct TableOptions {
    /// Whether NULL matches NULL.
    pub nulls_match: bool,
    /// When the matching rows must be found.
    pub rows_needed: RowsNeeded,
    /// The most bytes that direct addressing may spend on its bitmap.
    pub bitmap_bytes: usize,
    /// The most threads that may build it.
    pub threads: usize,
}

#[derive(Debug)]
enum Index {
    /// The keys, and a row for each rank if rows are needed.
    Direct(Arc<KeyBitmap>, Vec<u32>),
    Hashed(Hashed),
}

/// The build side's keys. It holds fewer than 2^32 - 1 rows.
#[derive(Debug)]
pub struct JoinTable {
    index: Index,
    /// For each row's number, that of another row with the same key. Empty if no row has one.
    next: Vec<u32>,
    distinct: u64,
    has_rows: bool,
}

impl JoinTable {
    /// The most bytes that the table of `rows` takes, apart from a bitmap.
    pub fn size_for(rows: usize) -> usize {
        Hashed::slots_for(rows) * size_of::<u64>() + rows * size_of::<u32>()
    }

    /// The table of some key columns, at least one.
    pub fn new(keys: &[ArrayRef], options: TableOptions) -> Result<Self, ArrowError> {
        let rows = keys.first().map(|key| key.len()).filter(|&rows| rows < u32::MAX as usize);
        let rows = rows
            .ok_or_else(|| ArrowError::InvalidArgumentError("a join table needs a key, and under 2^32 rows".into()))?;
        let bounds = match keys {
            [key] if !options.nulls_match || key.null_count() == 0 => integer_bounds(key),
            _ => None,
        };
        if let Some(bounds) =
            bounds.filter(|&bounds| KeyBitmap::size_for(bounds, rows).is_some_and(|size| size <= options.bitmap_bytes))
        {
            return Ok(Self::direct(&keys[0], KeyBitmap::new(&keys[0], bounds, options.threads), options));
        }
        let next = (options.rows_needed != RowsNeeded::Never).then(|| zeroed_u32(rows + 1));
        let (hashed, distinct, repeats) = Hashed::new(keys, options.nulls_match, next.as_deref(), options.threads)?;
        let has_rows = options.rows_needed == RowsNeeded::Always || repeats && next.is_some();
        let next = next.filter(|_| repeats).map(settled_u32).unwrap_or_default();
        Ok(Self { index: Index::Hashed(hashed), next, distinct, has_rows })
    }

    fn direct(key: &ArrayRef, bitmap: KeyBitmap, options: TableOptions) -> Self {
        let (rows, distinct) = (key.len(), bitmap.distinct());
        let repeats = distinct != (rows - key.null_count()) as u64;
        let has_rows = options.rows_needed == RowsNeeded::Always || repeats && options.rows_needed != RowsNeeded::Never;
        let heads = zeroed_u32(if has_rows { distinct as usize + 1 } else { 0 });
        let next = zeroed_u32(if has_rows && repeats { rows + 1 } else { 0 });
        in_parallel(if has_rows { rows } else { 0 }, options.threads, |rows| {
            let mut ranks = Vec::new();
            for first in rows.clone().step_by(CHUNK_ROWS) {
                ranks.clear();
                bitmap.ranks(&key.slice(first, CHUNK_ROWS.min(rows.end - first)), &mut ranks);
                for (index, &rank) in ranks.iter().enumerate().filter(|(_, rank)| **rank != 0) {
                    ranks.get(index + LOOKAHEAD).inspect(|&&ahead| prefetch(&heads[ahead as usize]));
                    let (head, row) = (&heads[rank as usize], first + index + 1);
                    if repeats {
                        next[row].store(head.swap(row as u32, Relaxed), Relaxed)
                    } else {
                        head.store(row as u32, Relaxed)
                    }
                }
            }
        });
        Self { index: Index::Direct(Arc::new(bitmap), settled_u32(heads)), next: settled_u32(next), distinct, has_rows }
    }

    /// The number of distinct keys that can match.
    pub fn distinct(&self) -> u64 {
        self.distinct
    }

    /// The keys, if they are addressed directly.
    pub fn bitmap(&self) -> Option<&Arc<KeyBitmap>> {
        match &self.index {
            Index::Direct(bitmap, _) => Some(bitmap),
            Index::Hashed(_) => None,
        }
    }

    /// Whether [`JoinTable::find`] gives rows. If not, it only tells a match from [`NO_ROW`].
    pub fn has_rows(&self) -> bool {
        self.has_rows
    }

    /// Whether [`JoinTable::next`] ever gives a row.
    pub fn has_chains(&self) -> bool {
        !self.next.is_empty()
    }

    /// The bytes that it takes, without the key columns.
    pub fn memory_size(&self) -> usize {
        size_of_val(&self.next[..])
            + match &self.index {
                Index::Direct(bitmap, heads) => bitmap.memory_size() + size_of_val(&heads[..]),
                Index::Hashed(hashed) => hashed.memory_size(),
            }
    }

    /// Replaces `out` with the first matching build row for each row of `keys`, which have the build keys' types.
    pub fn find(&self, keys: &[ArrayRef], out: &mut Vec<u32>) -> Result<(), ArrowError> {
        out.clear();
        match &self.index {
            Index::Hashed(hashed) => hashed.find(keys, out)?,
            Index::Direct(bitmap, heads) => {
                bitmap.ranks(&keys[0], out);
                if self.has_rows {
                    out.iter_mut().for_each(|rank| *rank = heads[*rank as usize]);
                }
            }
        }
        Ok(())
    }

    /// The rows that [`JoinTable::find`] found a match for.
    pub fn matched(found: &[u32]) -> RowMask {
        Isa::best().vectorised(
            #[inline(always)]
            || RowMask::from_test(found, |row| row != NO_ROW),
        )
    }

    /// The next build row with the same key as `row`, or [`NO_ROW`].
    #[inline(always)]
    pub fn next(&self, row: u32) -> u32 {
        self.next.get(row as usize).copied().unwrap_or(NO_ROW)
    }
}
