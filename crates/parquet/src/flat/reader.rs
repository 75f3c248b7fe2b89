//! Reads a flat column's values under a row mask.

use std::collections::VecDeque;
use std::ops::Range;

use arrow::array::{ArrayRef, DictionaryArray};
use arrow::datatypes::UInt32Type;
use nilas_kernels::{Bits, Isa, RowMask, coded};
use nilas_scan::{ColumnFilter, ColumnReader, Error, Result, Runs, code_outside};

use super::chunk::{Page, Window};
use super::decoder::Decoder;
use super::page::{Piece, Values};
use crate::encoding::Run;
use crate::file::ParquetFile;
use crate::metadata::Column;
use crate::page::HEADER_BYTES;
use crate::page::Pages;

/// Below one row in this many, strings are copied out so that a few do not keep whole pages alive.
const SPARSE: usize = 16;

pub(super) struct FlatColumn<D: Decoder> {
    pub(super) file: ParquetFile,
    pub(super) group: usize,
    pub(super) column: usize,
    pub(super) window: Window<D>,
    pub(super) scratch: Scratch,
}

/// Memory that one span leaves for the next.
#[derive(Default)]
pub(super) struct Scratch {
    pub(super) wanted: RowMask,
    pub(super) hits: RowMask,
    pub(super) unpacked: Vec<u32>,
    pub(super) codes: Vec<u32>,
}

impl<D: Decoder> FlatColumn<D> {
    pub(super) fn new(file: &ParquetFile, group: usize, column: usize) -> Result<Self> {
        let chunk = file.footer.chunk(group, file.described(column).leaves.start);
        let window = Window::new(Pages::new(&file.input, chunk)?);
        if chunk.values != file.footer.rows[group] as i64 {
            return Err(Error::damaged("it does not have as many values as its row group has rows"));
        }
        Ok(Self { file: file.clone(), group, column, window, scratch: Scratch::default() })
    }

    pub(super) fn decode(&mut self, start: usize, mask: &RowMask) -> Result<ArrayRef> {
        self.window.cover(start..start + mask.len())?;
        let (column, rows, scratch) = (self.file.described(self.column), mask.count(), &mut self.scratch);
        let Window { source, pages, dictionary, .. } = &mut self.window;
        let mut decoder = D::with_capacity(rows);
        let valid = each_piece(pages, source, column, start, mask, |source, piece, wanted| {
            match piece.values {
                Values::Plain(values) => decoder.select(values, piece.first, wanted),
                Values::Codes(_) if !wanted.any() => {}
                Values::Codes(codes) => {
                    codes.select(piece.first, wanted, &mut scratch.unpacked, &mut scratch.codes);
                    let dictionary = dictionary.get(source, column)?;
                    if !decoder.gather(&dictionary.values, &scratch.codes) {
                        return Err(code_outside(dictionary.len));
                    }
                }
            }
            Ok(())
        })?;
        decoder.finish(&column.data_type, valid, rows * SPARSE < mask.len())
    }

    /// Whether every page of the span, which the window covers, holds codes.
    pub(super) fn holds_only_codes(&self, end: usize) -> bool {
        let Window { pages, dictionary, .. } = &self.window;
        dictionary.header.is_some() && pages.iter().all(|page| page.holds_codes() || page.rows.start >= end)
    }

    fn codes(&mut self, start: usize, mask: &RowMask) -> Result<Option<DictionaryArray<UInt32Type>>> {
        self.window.cover(start..start + mask.len())?;
        if !self.holds_only_codes(start + mask.len()) {
            return Ok(None);
        }
        let (column, scratch) = (self.file.described(self.column), &mut self.scratch);
        let Window { source, pages, dictionary, .. } = &mut self.window;
        let mut keys = Vec::with_capacity(mask.count());
        let valid = each_piece(pages, source, column, start, mask, |_, piece, wanted| {
            if let Values::Codes(codes) = piece.values {
                codes.select(piece.first, wanted, &mut scratch.unpacked, &mut scratch.codes);
                keys.extend_from_slice(&scratch.codes);
            }
            Ok(())
        })?;
        let dictionary = dictionary.get(source, column)?;
        coded(Isa::best(), keys, valid, dictionary.array(column)?).map(Some).ok_or_else(|| code_outside(dictionary.len))
    }

    fn dictionary_of_all(&mut self, max_bytes: u64) -> Result<Option<ArrayRef>> {
        let column = self.file.described(self.column);
        let chunk = self.file.footer.chunk(self.group, column.leaves.start);
        let input = &self.file.input;
        // Where the footer does not settle it, the proof needs every page's header, and each would be a request.
        let is_costly = chunk.only_codes.is_none() || u64::from(chunk.dictionary_bytes) > max_bytes;
        if chunk.only_codes == Some(false) || is_costly && input.source.is_remote() {
            return Ok(None);
        }
        let _held = input.fetch([(chunk.pages.0, i64::from(chunk.dictionary_bytes).max(HEADER_BYTES as i64))]);
        if self.window.is_untouched() {
            self.window.walk()?;
        }
        let Window { source, dictionary, .. } = &mut self.window;
        if dictionary.header.as_ref().is_none_or(|header| header.body.end - header.body.start > max_bytes) {
            return Ok(None);
        }
        if chunk.only_codes.is_none() && !Pages::new(&self.file.input, chunk)?.hold_only_codes()? {
            return Ok(None);
        }
        let dictionary = dictionary.get(source, column)?;
        dictionary.exact.then(|| dictionary.array(column)).transpose()
    }

    /// The runs of a span, from its codes; `None` if it has NULLs or plain pages.
    fn runs_of_codes(&mut self, rows: Range<usize>) -> Result<Option<Runs>> {
        self.window.cover(rows.clone())?;
        let column = self.file.described(self.column);
        let Window { source, pages, dictionary, .. } = &mut self.window;
        let (mut run_codes, mut lengths) = (Vec::new(), Vec::new());
        let mut extend = |code: u32, len: usize| match lengths.last_mut() {
            Some(last) if run_codes.last() == Some(&code) => *last += len,
            _ => {
                run_codes.push(code);
                lengths.push(len);
            }
        };
        for page in pages.iter_mut().filter(|page| page.rows.start < rows.end) {
            let within = page.within(rows.start, rows.len());
            let Piece { values: Values::Codes(codes), first, valid: None } =
                page.piece(source, column, rows.start, within.clone())?
            else {
                return Ok(None);
            };
            for (run, places) in codes.runs(first..first + within.len()) {
                match run {
                    Run::Repeated(code) => extend(code, places.len()),
                    Run::Packed(packed) => places.for_each(|place| extend(packed.get(place), 1)),
                }
            }
        }
        let (dictionary, mut decoder) = (dictionary.get(source, column)?, D::with_capacity(lengths.len()));
        if !decoder.gather(&dictionary.values, &run_codes) {
            return Err(code_outside(dictionary.len));
        }
        Ok(Some(Runs { values: decoder.finish(&column.data_type, None, false)?, lengths }))
    }
}

/// Calls `take` with each page's part of a span that has a wanted row, and the mask over its values.
///
/// Returns which of the wanted rows are not NULL, unless all are.
fn each_piece<D: Decoder>(
    pages: &mut VecDeque<Page<D>>,
    source: &mut Pages,
    column: &Column,
    start: usize,
    mask: &RowMask,
    mut take: impl FnMut(&Pages, &Piece<D>, Bits) -> Result<()>,
) -> Result<Option<RowMask>> {
    let (mut valid, mut scratch) = (RowMask::default(), RowMask::default());
    for page in pages {
        let mut within = page.within(start, mask.len());
        let Some(last) = last_set(mask.slice(within.clone())) else { continue };
        within.end = within.start + last + 1;
        // The next span may want more of a page that goes on.
        if page.rows.end <= start + mask.len() {
            page.load_start(source, column, start + within.end - page.rows.start)?;
        }
        let wanted_rows = mask.slice(within.clone());
        let piece = page.piece(source, column, start, within)?;
        match piece.valid {
            Some(has_value) => valid.push_selected(has_value, wanted_rows),
            None => valid.push_run(true, wanted_rows.count()),
        }
        take(source, &piece, piece.wanted_values(wanted_rows, &mut scratch))?;
    }
    Ok(Some(valid).filter(|valid| valid.count() != valid.len()))
}

fn last_set(bits: Bits) -> Option<usize> {
    let (index, word) =
        (0..bits.word_count()).rev().map(|index| (index, bits.word(index))).find(|(_, word)| *word != 0)?;
    Some(index * 64 + word.ilog2() as usize)
}

impl<D: Decoder> ColumnReader for FlatColumn<D> {
    fn read_codes(&mut self, start: usize, mask: &RowMask) -> Result<Option<DictionaryArray<UInt32Type>>> {
        self.codes(start, mask).map_err(|error| self.file.blame(self.column, error))
    }

    fn read(&mut self, start: usize, mask: &RowMask) -> Result<ArrayRef> {
        self.decode(start, mask).map_err(|error| self.file.blame(self.column, error))
    }

    fn filter(&mut self, start: usize, mask: &mut RowMask, filter: &mut ColumnFilter) -> Result<()> {
        self.clear_failing(start, mask, filter).map_err(|error| self.file.blame(self.column, error))
    }

    fn whole_dictionary(&mut self, max_bytes: u64) -> Result<Option<ArrayRef>> {
        self.dictionary_of_all(max_bytes).map_err(|error| self.file.blame(self.column, error))
    }

    fn read_runs(&mut self, rows: Range<usize>) -> Result<Runs> {
        let from_codes = if rows.is_empty() { Ok(None) } else { self.runs_of_codes(rows.clone()) };
        match from_codes.map_err(|error| self.file.blame(self.column, error))? {
            Some(runs) => Ok(runs),
            None => Runs::of(self.read(rows.start, &RowMask::filled(rows.len(), true))?),
        }
    }
}
