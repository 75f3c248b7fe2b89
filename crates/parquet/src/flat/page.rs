//! One decompressed page of a flat column: which of its rows hold a value, and those values.

use std::ops::Range;

use arrow::buffer::Buffer;
use nilas_kernels::{Bits, RowMask};
use nilas_scan::{Error, Reservation, Result};
use parquet::basic::Type as Physical;

use super::decoder::Decoder;
use super::stored;
use crate::encoding::{self, BIT_PACKED, Hybrid, PLAIN, RLE, cut_short, split_prefixed};
use crate::metadata::Column;
use crate::page::{Header, Kind, Pages};

pub(super) enum Values<D: Decoder> {
    Plain(D::Values),
    Codes(Hybrid),
}

pub(super) struct Content<D: Decoder> {
    /// The rows that are not NULL, unless all are.
    valid: Option<RowMask>,
    /// A row, and the values before it, so that each span counts only its own.
    counted: (usize, usize),
    values: Values<D>,
    /// The page's rows that it holds, from the first on.
    pub(super) rows: usize,
    _expanded: Option<Reservation>,
}

/// Some consecutive rows of a page.
pub(super) struct Piece<'a, D: Decoder> {
    pub(super) values: &'a Values<D>,
    /// The place among the page's values of the first that these rows hold.
    pub(super) first: usize,
    /// The rows that are not NULL, unless the page has no NULLs.
    pub(super) valid: Option<Bits<'a>>,
}

impl<D: Decoder> Content<D> {
    pub(super) fn parse(source: &Pages, column: &Column, header: &Header, body: Buffer) -> Result<Self> {
        let (valid, used) = validity(column, header, &body)?;
        let (bytes, count) = (body.slice(used), valid.as_ref().map_or(header.values, RowMask::count));
        let mut expanded = None;
        let values = match header.encoding {
            encoding if encoding::is_dictionary(encoding) => Values::Codes(match bytes.first() {
                Some(&width) if count != 0 => Hybrid::parse(bytes.slice(1), width.into(), count)?,
                _ => Hybrid::parse(bytes, 0, count)?,
            }),
            encoding => {
                let (bytes, counted) = as_plain(source, column, encoding, bytes, count)?;
                expanded = counted;
                Values::Plain(plain::<D>(column, bytes, count)?.0)
            }
        };
        Ok(Self { valid, counted: (0, 0), values, rows: header.values, _expanded: expanded })
    }

    /// The first `rows` of a PLAIN page, from the `start` of its body. `None` unless the page has no NULL.
    pub(super) fn parse_start(column: &Column, header: &Header, start: Buffer, rows: usize) -> Option<Self> {
        let (None, used) = validity(column, header, &start).ok()? else { return None };
        let values = Values::Plain(plain::<D>(column, start.slice(used), rows).ok()?.0);
        Some(Self { valid: None, counted: (0, 0), values, rows, _expanded: None })
    }

    pub(super) fn piece(&mut self, rows: Range<usize>) -> Piece<'_, D> {
        let Some(valid) = &self.valid else {
            return Piece { values: &self.values, first: rows.start, valid: None };
        };
        let (row, before) = if self.counted.0 <= rows.start { self.counted } else { (0, 0) };
        self.counted = (rows.start, before + valid.slice(row..rows.start).count());
        Piece { values: &self.values, first: self.counted.1, valid: Some(valid.slice(rows)) }
    }
}

impl<D: Decoder> Piece<'_, D> {
    /// A mask over the rows as one over their values, which may use `scratch`.
    pub(super) fn wanted_values<'a>(&self, rows: Bits<'a>, scratch: &'a mut RowMask) -> Bits<'a> {
        let Some(valid) = self.valid else {
            return rows;
        };
        scratch.reset();
        scratch.push_selected(rows, valid);
        scratch.bits()
    }
}

/// The first `count` PLAIN values of `bytes`, and whether they are all that it holds.
pub(super) fn plain<D: Decoder>(column: &Column, bytes: Buffer, count: usize) -> Result<(D::Values, bool)> {
    let size = bytes.len();
    match stored::rewrite(column, &bytes, count)? {
        Some((rewritten, used)) => Ok((D::parse(rewritten, count)?.0, used == size)),
        None => D::parse(bytes, count).map(|(values, used)| (values, used == size)),
    }
}

fn as_plain(
    source: &Pages,
    column: &Column,
    encoding: i64,
    bytes: Buffer,
    count: usize,
) -> Result<(Buffer, Option<Reservation>)> {
    match (encoding, column.leaf.physical_type()) {
        _ if encoding == PLAIN || count == 0 => Ok((bytes, None)),
        (RLE, Physical::BOOLEAN) => {
            let runs = bytes.slice_with_length(4.min(bytes.len()), split_prefixed(&bytes)?.0.len());
            Ok((Hybrid::parse(runs, 1, count)?.to_mask()?.into_buffer().into_inner(), None))
        }
        _ => {
            let mut plain = Vec::new();
            let counted = encoding::to_plain(source, encoding, &column.leaf, &bytes, count, &mut plain)?;
            Ok((Buffer::from_vec(plain), counted))
        }
    }
}

/// The page's rows that are not NULL, unless all are, and the bytes that its levels take.
fn validity(column: &Column, header: &Header, body: &Buffer) -> Result<(Option<RowMask>, usize)> {
    let (optional, rows) = (column.leaf.max_def_level() != 0, header.values);
    let levels = match header.kind {
        Kind::V2 { repetition_bytes, definition_bytes, .. } => repetition_bytes..repetition_bytes + definition_bytes,
        _ if !optional => 0..0,
        Kind::V1 { definition: RLE, .. } => 4..4 + split_prefixed(body)?.0.len(),
        Kind::V1 { definition: BIT_PACKED, .. } => {
            // This old encoding starts from each byte's highest bit.
            let bytes: Vec<u8> =
                body.get(..rows.div_ceil(8)).ok_or_else(cut_short)?.iter().map(|byte| byte.reverse_bits()).collect();
            let mut valid = RowMask::default();
            valid.push_bytes(&bytes, rows);
            return Ok((Some(valid), bytes.len()));
        }
        _ => return Err(Error::damaged("a page's levels have no known encoding")),
    };
    if !optional {
        return Ok((None, levels.end));
    }
    let runs = Hybrid::parse(body.slice_with_length(levels.start, levels.len()), 1, rows)?;
    let valid = if runs.is_all_ones() { None } else { Some(runs.to_mask()?).filter(|valid| valid.count() != rows) };
    Ok((valid, levels.end))
}
