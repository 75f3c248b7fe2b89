//! One row group while it is written: how many more rows it takes, and the encoding of its columns side by side.

use std::io::Write;
use std::sync::{Mutex, PoisonError};
use std::thread;

use arrow::array::RecordBatch;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::errors::Result;
use parquet::file::writer::SerializedFileWriter;

use super::WriteOptions;

/// The rows that open a row group, and show how wide its rows are.
const FIRST_ROWS: usize = 16;

/// Encoding so many values takes several times as long as starting a thread.
const VALUES_PER_THREAD: usize = 16 << 10;

pub(super) struct Group {
    /// One for each leaf column.
    writers: Vec<ArrowColumnWriter>,
    rows: usize,
}

impl Group {
    pub(super) fn new(factory: &ArrowRowGroupWriterFactory, index: usize) -> Result<Self> {
        Ok(Self { writers: factory.create_column_writers(index)?, rows: 0 })
    }

    pub(super) fn bytes(&self) -> usize {
        self.writers.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum()
    }

    /// How many rows to write before asking again, or 0 if the group is full.
    ///
    /// Later rows may be wider than those so far, so the group at most doubles in one step.
    pub(super) fn room(&self, options: &WriteOptions) -> usize {
        let bytes = self.bytes();
        let by_bytes = match self.rows {
            0 => FIRST_ROWS,
            rows => (options.row_group_bytes.saturating_sub(bytes) / bytes.div_ceil(rows).max(1)).min(rows),
        };
        by_bytes.min(options.row_group_rows.saturating_sub(self.rows))
    }

    pub(super) fn write(&mut self, batch: &RecordBatch, threads: usize) -> Result<()> {
        let mut leaves = Vec::with_capacity(self.writers.len());
        for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            leaves.extend(compute_leaves(field, column)?);
        }
        self.rows += batch.num_rows();
        let threads = threads.min(leaves.len()).min(leaves.len() * batch.num_rows() / VALUES_PER_THREAD);
        let queue = Mutex::new(self.writers.iter_mut().zip(&leaves));
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || std::iter::from_fn(next).try_for_each(|(writer, leaf)| writer.write(leaf));
        thread::scope(|scope| {
            // If a thread cannot start, the others do its share.
            let others: Vec<_> = (1..threads).flat_map(|_| thread::Builder::new().spawn_scoped(scope, work)).collect();
            others.into_iter().fold(work(), |result, other| {
                result.and(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            })
        })
    }

    pub(super) fn close<W: Write + Send>(self, file: &mut SerializedFileWriter<W>) -> Result<()> {
        let mut group = file.next_row_group()?;
        for writer in self.writers {
            writer.close()?.append_to_row_group(&mut group)?;
        }
        group.close().map(drop)
    }
}
