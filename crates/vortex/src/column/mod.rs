//! Reads one column of one row group under a row mask.
//!
//! A span is cut into pieces, one for each chunk that holds a wanted row. `chunk` decodes a piece,
//! and `filter` matches its codes.

mod chunk;
mod filter;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, DictionaryArray, new_empty_array};
use arrow::compute::concat;
use arrow::datatypes::UInt32Type;
pub(crate) use chunk::Loaded;
use nilas_kernels::RowMask;
use nilas_scan::{ColumnFilter, ColumnReader, Result};

use self::chunk::OpenChunk;
use crate::codes::Chosen;
use crate::dictionary::Dictionary;
use crate::file::FileColumn;

pub(crate) struct GroupColumn {
    column: FileColumn,
    /// The row group's rows, within the file.
    rows: Range<usize>,
    /// The chunks of the latest span.
    open: VecDeque<OpenChunk>,
    /// The chunks of the row group that follow them, by index.
    ahead: Range<usize>,
}

/// The part of a span that lies in one chunk.
struct Piece {
    /// Its rows, within the span.
    in_span: Range<usize>,
    /// Its rows, within the chunk.
    in_chunk: Range<usize>,
}

impl GroupColumn {
    pub(crate) fn new(column: FileColumn, rows: Range<usize>) -> Result<Self> {
        column.described().kind.check()?;
        let ahead = column.described().chunks()?.over(&rows);
        Ok(Self { column, rows, open: VecDeque::new(), ahead })
    }

    /// The chunks that hold a wanted row of the span, each with its piece.
    fn pieces(&mut self, start: usize, mask: &RowMask) -> Result<Vec<(&mut OpenChunk, Piece)>> {
        let span = self.rows.start + start..self.rows.start + start + mask.len();
        let chunks = &self.column.described().chunks()?.data;
        while !self.ahead.is_empty() && chunks[self.ahead.start].rows.start < span.end {
            let index = self.ahead.start;
            self.open.push_back(OpenChunk::new(self.column.clone(), index, &chunks[index], &self.rows));
            self.ahead.start += 1;
        }
        self.open.retain(|chunk| chunk.rows.end > span.start);
        let pieces = self.open.iter_mut().filter(|chunk| chunk.rows.start < span.end).map(|chunk| {
            let (from, to) = (span.start.max(chunk.rows.start), span.end.min(chunk.rows.end));
            let in_chunk = from - chunk.rows.start..to - chunk.rows.start;
            (chunk, Piece { in_span: from - span.start..to - span.start, in_chunk })
        });
        Ok(pieces.filter(|(_, piece)| mask.slice(piece.in_span.clone()).any()).collect())
    }

    fn values(&mut self, start: usize, mask: &RowMask) -> Result<ArrayRef> {
        let read = |(chunk, piece): (&mut OpenChunk, Piece)| chunk.values(piece.in_chunk, mask.slice(piece.in_span));
        let mut parts = self.pieces(start, mask)?.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        if parts.len() > 1 {
            return Ok(concat(&Vec::from_iter(parts.iter().map(AsRef::as_ref)))?);
        }
        Ok(parts.pop().unwrap_or_else(|| new_empty_array(self.column.described().kind.field.data_type())))
    }

    fn keys(&mut self, start: usize, mask: &RowMask) -> Result<Option<DictionaryArray<UInt32Type>>> {
        let (mut common, mut chosen): (Option<Arc<Dictionary>>, _) = (None, Chosen::default());
        for (chunk, piece) in self.pieces(start, mask)? {
            match chunk.dictionary()? {
                Some(own) if Arc::ptr_eq(&own, common.get_or_insert_with(|| own.clone())) => {
                    let (codes, rows) = chunk.codes(piece.in_chunk, &own)?;
                    codes.choose(rows, mask.slice(piece.in_span), &mut chosen);
                }
                _ => return Ok(None),
            }
        }
        common.map(|dictionary| dictionary.keys(chosen)).transpose()
    }

    fn dictionary_of_all(&self, max_bytes: u64) -> Result<Option<ArrayRef>> {
        let chunks = self.column.described().chunks()?;
        let Some(index) = chunks.dictionary_over(&self.rows) else { return Ok(None) };
        if self.column.share_of_bytes(&chunks.dictionaries[index], &self.rows) > max_bytes {
            return Ok(None);
        }
        let dictionary = self.column.dictionary(index)?;
        Ok(dictionary
            .is_whole(|| self.column.summary(&chunks.dictionaries[index].rows))
            .then(|| dictionary.values.clone()))
    }
}

impl ColumnReader for GroupColumn {
    fn read(&mut self, start: usize, mask: &RowMask) -> Result<ArrayRef> {
        self.column.clone().blamed(|| self.values(start, mask))
    }

    fn read_codes(&mut self, start: usize, mask: &RowMask) -> Result<Option<DictionaryArray<UInt32Type>>> {
        self.column.clone().blamed(|| self.keys(start, mask))
    }

    fn filter(&mut self, start: usize, mask: &mut RowMask, filter: &mut ColumnFilter) -> Result<()> {
        self.column.clone().blamed(|| {
            for (chunk, piece) in self.pieces(start, mask)? {
                let passed = filter::passing_rows(chunk, piece.in_chunk, mask.slice(piece.in_span.clone()), filter)?;
                mask.intersect(piece.in_span.start, passed.bits());
            }
            Ok(())
        })
    }

    fn whole_dictionary(&mut self, max_bytes: u64) -> Result<Option<ArrayRef>> {
        self.column.blamed(|| self.dictionary_of_all(max_bytes))
    }
}
