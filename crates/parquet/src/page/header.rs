//! A page's header.

use std::ops::Range;

use nilas_scan::{Error, Result};

use crate::encoding::RLE;
use crate::thrift::Thrift;

pub(crate) const DATA_PAGE: i64 = 0;
const INDEX_PAGE: i64 = 1;
const DICTIONARY_PAGE: i64 = 2;
pub(crate) const DATA_PAGE_V2: i64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Dictionary,
    /// Levels and values are compressed together, and levels have these encodings.
    V1 {
        repetition: i64,
        definition: i64,
    },
    /// Levels of these sizes come first, and are never compressed.
    V2 {
        repetition_bytes: usize,
        definition_bytes: usize,
        compressed: bool,
        rows: usize,
        nulls: usize,
    },
    /// An index page, which holds no values.
    Other,
}

#[derive(Clone, Debug)]
pub(crate) struct Header {
    pub(crate) kind: Kind,
    /// Its values, NULLs included.
    pub(crate) values: usize,
    pub(crate) encoding: i64,
    /// Where its stored bytes lie in the file.
    pub(crate) body: Range<u64>,
    pub(super) uncompressed_bytes: usize,
    pub(super) checksum: Option<u32>,
}

impl Header {
    /// Parses the `PageHeader` that starts at `offset` in the file.
    pub(super) fn parse(thrift: &mut Thrift, offset: u64) -> Result<Self> {
        let (mut page_type, mut uncompressed, mut stored, mut checksum) = (None, None, None, None);
        // The headers of each page type are structs of small integers, kept here by field id.
        let (mut details, mut details_id, mut compressed) = ([None; 7], 0, true);
        thrift.fields(|thrift, id| {
            match id {
                1 => page_type = Some(thrift.int()?),
                2 => uncompressed = Some(thrift.size()?),
                3 => stored = Some(thrift.size()?),
                4 => checksum = Some(thrift.int()? as u32),
                5 | 7 | 8 => {
                    details_id = id;
                    thrift.fields(|thrift, field| match (id, field) {
                        (5, 1..=4) | (7, 1..=2) | (8, 1..=6) => {
                            thrift.size().map(|size| details[field as usize] = Some(size))
                        }
                        (8, 7) => thrift.bool().map(|flag| compressed = flag),
                        _ => Ok(()),
                    })?;
                }
                _ => {}
            }
            Ok(())
        })?;
        let required = |field: Option<usize>| field.ok_or_else(|| Error::damaged("a required field is missing"));
        let levels = |id: usize| details[id].map_or(RLE, |encoding| encoding as i64);
        let (kind, values, encoding) = match (page_type, details_id) {
            (Some(DICTIONARY_PAGE), 7) => (Kind::Dictionary, details[1], details[2]),
            (Some(DATA_PAGE), 5) => (Kind::V1 { definition: levels(3), repetition: levels(4) }, details[1], details[2]),
            (Some(DATA_PAGE_V2), 8) => {
                let [nulls, rows, definition_bytes, repetition_bytes] = [2, 3, 5, 6].map(|id| required(details[id]));
                let kind = Kind::V2 {
                    repetition_bytes: repetition_bytes?,
                    definition_bytes: definition_bytes?,
                    compressed,
                    rows: rows?,
                    nulls: nulls?,
                };
                (kind, details[1], details[4])
            }
            (Some(INDEX_PAGE), 0) => (Kind::Other, Some(0), Some(0)),
            _ => return Err(Error::damaged("the page is of no known type")),
        };
        let start = offset + thrift.position() as u64;
        Ok(Self {
            kind,
            values: required(values)?,
            encoding: required(encoding)? as i64,
            body: start..start + required(stored)? as u64,
            uncompressed_bytes: required(uncompressed)?,
            checksum,
        })
    }
}
