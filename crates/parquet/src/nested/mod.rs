//! Reads nested columns, and a few rare flat types, with the `parquet` crate's Arrow reader.
//!
//! That reader only moves forward, so the batches of the latest span are kept and the mask is
//! applied to them.

mod pages;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{Array, ArrayRef, BooleanArray, new_empty_array};
use arrow::compute::{concat, filter};
use nilas_kernels::RowMask;
use nilas_scan::{ColumnReader, Error, Result};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowSelector};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::ConvertedType;
use parquet::file::metadata::{FileMetaData, ParquetMetaData};

use self::pages::{Failure, OneGroup};
use crate::file::ParquetFile;
use crate::guarded;

pub(crate) struct NestedColumn {
    file: ParquetFile,
    group: usize,
    column: usize,
    reader: Option<ParquetRecordBatchReader>,
    /// The batches of the latest span, each with its first row.
    batches: VecDeque<(usize, ArrayRef)>,
    /// The row that the reader gives next.
    next_row: usize,
    /// How many batches were asked for, which tells the leaves when a new one starts.
    asked: Arc<AtomicUsize>,
    failure: Failure,
}

impl NestedColumn {
    pub(crate) fn new(file: ParquetFile, group: usize, column: usize) -> Self {
        let (batches, asked, failure) = Default::default();
        Self { file, group, column, reader: None, batches, next_row: 0, asked, failure }
    }

    /// A reader that skips to `start`.
    fn open(&self, start: usize) -> Result<ParquetRecordBatchReader> {
        let (schema, rows) = (&self.file.footer.schema, self.file.footer.rows[self.group]);
        let leaves = ProjectionMask::leaves(&schema.parquet, self.file.described(self.column).leaves.clone());
        let levels = parquet_to_arrow_field_levels(&schema.parquet, leaves, Some(schema.arrow.fields()))
            .map_err(Error::unsupported)?;
        let metadata = ParquetMetaData::new(
            FileMetaData::new(2, rows as i64, None, None, schema.parquet.clone(), None),
            Vec::new(),
        );
        let selection = (start != 0).then(|| vec![RowSelector::skip(start), RowSelector::select(rows - start)].into());
        let batch_rows = self.file.input.context.batch_rows.min(rows);
        ParquetRecordBatchReader::try_new_with_row_groups(&levels, &OneGroup(self, metadata), batch_rows, selection)
            .map_err(Error::damaged)
    }

    fn holds_json(&self) -> bool {
        let leaves = &self.file.footer.schema.parquet.columns()[self.file.described(self.column).leaves.clone()];
        leaves.iter().any(|leaf| leaf.converted_type() == ConvertedType::JSON)
    }

    fn decode(&mut self, start: usize, mask: &RowMask) -> Result<ArrayRef> {
        let end = start + mask.len();
        // Starting again skips every earlier row anew, so it pays only if the gap is the larger part.
        if self.reader.is_none() || start > 2 * self.next_row {
            (self.reader, self.next_row) = (Some(self.open(start)?), start);
        }
        loop {
            self.batches.retain(|(first, batch)| first + batch.len() > start);
            if self.next_row >= end {
                break;
            }
            self.asked.fetch_add(1, Ordering::Relaxed);
            let batch =
                self.reader.as_mut().and_then(Iterator::next).transpose()?.filter(|batch| batch.num_rows() != 0);
            let batch = batch.ok_or_else(|| Error::damaged("its pages hold fewer rows than their row group"))?;
            // The Arrow reader gives JSON as text, but checks only other text for UTF-8.
            if self.holds_json() {
                batch.column(0).to_data().validate_full()?;
            }
            self.batches.push_back((self.next_row, nilas_scan::push_down_nulls(batch.column(0).clone())?));
            self.next_row += batch.num_rows();
        }
        let mut pieces = Vec::new();
        for (first, batch) in self.batches.iter().filter(|(first, _)| *first < end) {
            let rows = start.max(*first)..end.min(first + batch.len());
            let wanted =
                BooleanArray::new(mask.slice(rows.start - start..rows.end - start).to_mask().into_buffer(), None);
            pieces.push(filter(&batch.slice(rows.start - first, rows.len()), &wanted)?);
        }
        match pieces.is_empty() {
            true => Ok(new_empty_array(&self.file.described(self.column).data_type)),
            false => Ok(concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())?),
        }
    }
}

impl ColumnReader for NestedColumn {
    fn read(&mut self, start: usize, mask: &RowMask) -> Result<ArrayRef> {
        guarded(|| self.decode(start, mask))
            .map_err(|error| self.file.blame(self.column, self.failure.get().cloned().unwrap_or(error)))
    }
}
