//! Merges sorted runs of rows, holding one batch of each.

use arrow::array::RecordBatch;
use arrow::compute::interleave_record_batch;
use arrow::row::{Row, Rows};

use super::Batches;
use super::layout::Keys;
use crate::Result;

struct Cursor<'a> {
    rest: Batches<'a>,
    batch: RecordBatch,
    keys: Rows,
    row: usize,
}

impl<'a> Cursor<'a> {
    /// At the next batch of a run, if it has one. None of them is empty.
    fn next(order: &Keys, mut rest: Batches<'a>) -> Result<Option<Self>> {
        let Some(batch) = rest.next().transpose()? else { return Ok(None) };
        Ok(Some(Self { keys: order.of(&batch)?.1, rest, batch, row: 0 }))
    }

    fn key(&self) -> Row<'_> {
        self.keys.row(self.row)
    }
}

/// Gives `write` the rows of all `runs` in order.
pub(super) fn merge(order: &Keys, runs: Vec<Batches>, mut write: impl FnMut(&RecordBatch) -> Result<()>) -> Result<()> {
    let cursors = runs.into_iter().filter_map(|run| Cursor::next(order, run).transpose());
    let mut cursors = cursors.collect::<Result<Vec<_>>>()?;
    while cursors.len() > 1 {
        // The cursor with the least key is the last.
        let mut queue = Vec::from_iter(0..cursors.len());
        queue.sort_by_key(|&cursor| std::cmp::Reverse(cursors[cursor].key()));
        let (mut places, mut least) = (Vec::new(), 0);
        while let Some(next) = queue.pop() {
            least = next;
            places.push((least, cursors[least].row));
            cursors[least].row += 1;
            if cursors[least].row == cursors[least].batch.num_rows() {
                break;
            }
            queue.insert(queue.partition_point(|&other| cursors[other].key() >= cursors[least].key()), least);
        }
        write(&interleave_record_batch(&Vec::from_iter(cursors.iter().map(|cursor| &cursor.batch)), &places)?)?;
        let spent = cursors.swap_remove(least);
        cursors.extend(Cursor::next(order, spent.rest)?);
    }
    cursors.into_iter().try_for_each(|mut last| {
        write(&last.batch.slice(last.row, last.batch.num_rows() - last.row))?;
        last.rest.try_for_each(|batch| write(&batch?))
    })
}
