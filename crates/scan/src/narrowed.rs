//! A task that scans only some of the rows of another task's file.
//!
//! What a table knows of a whole file, such as its columns and their bounds, holds for any of its rows, and is passed
//! on here. What depends on which rows are scanned is left to the wrapper.

use std::ops::Range;

use arrow::datatypes::Schema;

use crate::{Binding, Bucket, Condition, Deletes, FileFormat, FileTask, Hidden, Lineage, Ranges, Result, Summary};

/// A [`FileTask`] that wraps another. Its other methods stand for those of the same names, and default to the whole's.
pub trait Narrowed: Send + Sync {
    /// The task of the whole file.
    fn whole(&self) -> &dyn FileTask;

    /// See [`FileTask::live_rows`]. It has no default, since the whole's count may take in rows that are left out.
    fn live_rows(&self) -> Result<Option<u64>>;

    /// See [`FileTask::bytes`].
    fn bytes(&self) -> Option<u64> {
        self.whole().bytes()
    }

    /// See [`FileTask::only_row_groups`].
    fn only_row_groups(&self) -> Option<&[usize]> {
        self.whole().only_row_groups()
    }

    /// See [`FileTask::is_mostly_deleted`].
    fn is_mostly_deleted(&self) -> bool {
        self.whole().is_mostly_deleted()
    }

    /// See [`FileTask::deletes`].
    fn deletes(&self, stored: &Schema) -> Result<Deletes> {
        self.whole().deletes(stored)
    }
}

/// A method that was left to its default here would answer wrongly.
#[deny(clippy::missing_trait_methods)]
impl<T: Narrowed> FileTask for T {
    fn path(&self) -> &str {
        self.whole().path()
    }

    fn recorded_path(&self) -> &str {
        self.whole().recorded_path()
    }

    fn format(&self) -> Result<&dyn FileFormat> {
        self.whole().format()
    }

    fn rows(&self) -> Option<u64> {
        self.whole().rows()
    }

    fn bytes(&self) -> Option<u64> {
        Narrowed::bytes(self)
    }

    fn only_row_groups(&self) -> Option<&[usize]> {
        Narrowed::only_row_groups(self)
    }

    fn likely_ranges(&self, columns: &[usize]) -> Vec<Range<u64>> {
        self.whole().likely_ranges(columns)
    }

    fn load_deletes_early(&self) {
        self.whole().load_deletes_early();
    }

    fn ruled_out(&self, condition: &Condition) -> bool {
        self.whole().ruled_out(condition)
    }

    fn summary(&self, column: usize) -> Summary {
        self.whole().summary(column)
    }

    fn buckets(&self, column: usize) -> Vec<Bucket> {
        self.whole().buckets(column)
    }

    fn range(&self) -> Option<(&Ranges, usize)> {
        self.whole().range()
    }

    fn bind(&self, stored: &Schema, column: usize) -> Result<Binding> {
        self.whole().bind(stored, column)
    }

    fn lineage(&self, stored: &Schema, column: Hidden) -> Result<Lineage> {
        self.whole().lineage(stored, column)
    }

    fn live_rows(&self) -> Result<Option<u64>> {
        Narrowed::live_rows(self)
    }

    fn is_mostly_deleted(&self) -> bool {
        Narrowed::is_mostly_deleted(self)
    }

    fn deletes(&self, stored: &Schema) -> Result<Deletes> {
        Narrowed::deletes(self, stored)
    }
}
