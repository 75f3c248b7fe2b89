//! What the footer records of one column in one row group.

use std::ops::Range;

use nilas_scan::{Error, Result};

use crate::encoding::{BIT_PACKED, PLAIN_DICTIONARY, RLE, is_dictionary};
use crate::page::{DATA_PAGE, DATA_PAGE_V2};
use crate::thrift::Thrift;

/// An offset and a length in the file, not yet checked against it.
pub(crate) type Extent = (i64, i64);

/// A lower and an upper bound, as ranges of [`Footer::bounds`](super::Footer).
pub(super) type Bounds = [Option<Range<u32>>; 2];

#[derive(Clone, Debug, Default)]
pub(crate) struct Chunk {
    /// Why its pages cannot be read, if they cannot.
    pub(crate) refusal: Option<&'static str>,
    pub(crate) codec: i64,
    pub(crate) pages: Extent,
    /// The bytes before its first data page, which are those of its dictionary; zero if the footer does not tell.
    pub(crate) dictionary_bytes: u32,
    pub(crate) uncompressed_bytes: i64,
    /// Its values, NULLs included.
    pub(crate) values: i64,
    /// Whether every data page holds dictionary codes, if the footer settles that.
    pub(crate) only_codes: Option<bool>,
    /// Whether any does.
    pub(super) has_codes: bool,
    pub(crate) null_count: Option<i64>,
    pub(super) bounds: Bounds,
    /// Whether the bounds are of the old kind, which were compared as signed whatever the type.
    pub(super) signed_bounds: bool,
    pub(super) bloom_filter: Option<i64>,
    /// Zero if the footer does not tell.
    pub(super) bloom_filter_bytes: u32,
    pub(super) column_index: Extent,
    pub(super) offset_index: Extent,
}

impl Chunk {
    /// Parses a `ColumnChunk`, and appends its bounds to `bounds`.
    pub(super) fn parse(thrift: &mut Thrift, bounds: &mut Vec<u8>) -> Result<Self> {
        let (mut chunk, mut described) = (Self::default(), false);
        thrift.fields(|thrift, id| {
            match id {
                1 if !thrift.binary()?.is_empty() => chunk.refusal = Some("its pages are in another file"),
                3 => described = chunk.parse_metadata(thrift, bounds)?,
                4 => chunk.offset_index.0 = thrift.int()?,
                5 => chunk.offset_index.1 = thrift.int()?,
                6 => chunk.column_index.0 = thrift.int()?,
                7 => chunk.column_index.1 = thrift.int()?,
                8 | 9 => chunk.refusal = Some("it is encrypted"),
                _ => {}
            }
            Ok(())
        })?;
        match chunk.refusal {
            Some(_) => Ok(Self { refusal: chunk.refusal, ..Self::default() }),
            None if described => Ok(chunk),
            None => Err(Error::damaged("a column chunk lacks its metadata")),
        }
    }

    /// Parses a `ColumnMetaData`. False if a required field is missing.
    fn parse_metadata(&mut self, thrift: &mut Thrift, bounds: &mut Vec<u8>) -> Result<bool> {
        const REQUIRED: [i64; 5] = [4, 5, 6, 7, 9];
        let (mut required, mut dictionary_offset) = (0, 0);
        let (mut others, mut by_page_counts) = (false, None);
        thrift.fields(|thrift, id| {
            required += usize::from(REQUIRED.contains(&id));
            match id {
                2 => (self.has_codes, others) = encodings(thrift)?,
                4 => self.codec = thrift.int()?,
                5 => self.values = thrift.int()?,
                6 => self.uncompressed_bytes = thrift.int()?,
                7 => self.pages.1 = thrift.int()?,
                9 => self.pages.0 = thrift.int()?,
                11 => dictionary_offset = thrift.int()?,
                12 => self.parse_statistics(thrift, bounds)?,
                13 => by_page_counts = Some(page_counts_prove_codes(thrift)?),
                14 => self.bloom_filter = Some(thrift.int()?),
                15 => self.bloom_filter_bytes = thrift.int()?.try_into().unwrap_or(0),
                _ => {}
            }
            Ok(())
        })?;
        // Some writers record zero for a dictionary that the first page's offset points to.
        if dictionary_offset > 0 && (dictionary_offset < self.pages.0 || self.pages.0 == 0) {
            self.dictionary_bytes = (self.pages.0 - dictionary_offset).try_into().unwrap_or(0);
            self.pages.0 = dictionary_offset;
        }
        self.only_codes = by_page_counts.or((!self.has_codes || !others).then_some(self.has_codes));
        Ok(required == REQUIRED.len())
    }

    fn parse_statistics(&mut self, thrift: &mut Thrift, bounds: &mut Vec<u8>) -> Result<()> {
        let (mut old, mut new) = ([None; 2], [None; 2]);
        thrift.fields(|thrift, id| {
            match id {
                1 => old[1] = Some(thrift.binary()?),
                2 => old[0] = Some(thrift.binary()?),
                3 => self.null_count = Some(thrift.int()?).filter(|&count| count >= 0),
                5 => new[1] = Some(thrift.binary()?),
                6 => new[0] = Some(thrift.binary()?),
                _ => {}
            }
            Ok(())
        })?;
        self.signed_bounds = new == [None; 2];
        self.bounds = if self.signed_bounds { old } else { new }.map(|bound| {
            let start = bounds.len() as u32;
            bounds.extend_from_slice(bound?);
            Some(start..bounds.len() as u32)
        });
        Ok(())
    }
}

/// Whether a chunk's list of encodings has codes, and anything that might be a fall-back from them.
///
/// Only the first format version had one name for a dictionary and its codes. Later lists hold PLAIN either way.
fn encodings(thrift: &mut Thrift) -> Result<(bool, bool)> {
    let (mut codes, mut others) = (false, false);
    thrift.each(|thrift| {
        match thrift.int()? {
            PLAIN_DICTIONARY => codes = true,
            RLE | BIT_PACKED => {}
            other => (codes, others) = (codes || is_dictionary(other), true),
        }
        Ok(())
    })?;
    Ok((codes, others))
}

fn page_counts_prove_codes(thrift: &mut Thrift) -> Result<bool> {
    let (mut codes, mut others) = (false, false);
    thrift.each(|thrift| {
        let (mut kind, mut encoding) = (DATA_PAGE, None);
        thrift.fields(|thrift, id| match id {
            1 => thrift.int().map(|found| kind = found),
            2 => thrift.int().map(|found| encoding = Some(found)),
            _ => Ok(()),
        })?;
        if matches!(kind, DATA_PAGE | DATA_PAGE_V2) {
            *(if encoding.is_some_and(is_dictionary) { &mut codes } else { &mut others }) = true;
        }
        Ok(())
    })?;
    Ok(codes && !others)
}
