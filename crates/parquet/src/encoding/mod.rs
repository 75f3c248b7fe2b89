//! Parquet's encodings. Codes and levels are read where they lie; the rarer ones are turned into PLAIN.

mod delta;
mod hybrid;

pub(crate) use hybrid::{Hybrid, Run};
use nilas_scan::{Error, Reservation, Result};
use parquet::basic::Type as Physical;
use parquet::schema::types::ColumnDescriptor;

use crate::page::Pages;

pub(crate) const PLAIN: i64 = 0;
pub(crate) const PLAIN_DICTIONARY: i64 = 2;
pub(crate) const RLE: i64 = 3;
pub(crate) const BIT_PACKED: i64 = 4;
const DELTA_BINARY_PACKED: i64 = 5;
const DELTA_LENGTH_BYTE_ARRAY: i64 = 6;
const DELTA_BYTE_ARRAY: i64 = 7;
const RLE_DICTIONARY: i64 = 8;
const BYTE_STREAM_SPLIT: i64 = 9;

/// Whether a data page in this encoding holds dictionary codes.
pub(crate) fn is_dictionary(encoding: i64) -> bool {
    matches!(encoding, PLAIN_DICTIONARY | RLE_DICTIONARY)
}

/// Whether a page in this encoding can grow without bound as it is decoded.
pub(crate) fn is_delta(encoding: i64) -> bool {
    matches!(encoding, DELTA_BINARY_PACKED | DELTA_LENGTH_BYTE_ARRAY | DELTA_BYTE_ARRAY)
}

/// The error for a page that holds fewer values than it should.
pub(crate) fn cut_short() -> Error {
    Error::damaged("a page ends before its values do")
}

/// The bytes after a 4-byte length, and those that follow them.
pub(crate) fn split_prefixed(bytes: &[u8]) -> Result<(&[u8], &[u8])> {
    let (len, rest) = bytes.split_first_chunk().ok_or_else(cut_short)?;
    rest.split_at_checked(u32::from_le_bytes(*len) as usize).ok_or_else(cut_short)
}

/// Appends to `out` the PLAIN form of a page's delta or byte-stream-split values, at most `most`.
///
/// Returns the count against the memory limit of what the page's header could not show.
pub(crate) fn to_plain(
    source: &Pages,
    encoding: i64,
    leaf: &ColumnDescriptor,
    bytes: &[u8],
    most: usize,
    out: &mut Vec<u8>,
) -> Result<Option<Reservation>> {
    let width = match leaf.physical_type() {
        Physical::INT32 | Physical::FLOAT => Some(4),
        Physical::INT64 | Physical::DOUBLE => Some(8),
        Physical::FIXED_LEN_BYTE_ARRAY => Some(leaf.type_length() as usize),
        _ => None,
    };
    match (encoding, leaf.physical_type(), width) {
        _ if bytes.is_empty() => {}
        (DELTA_BINARY_PACKED, Physical::INT32, _) => {
            out.extend(delta::integers(bytes, most)?.0.into_iter().flat_map(|int| (int as i32).to_le_bytes()));
        }
        (DELTA_BINARY_PACKED, Physical::INT64, _) => {
            out.extend(delta::integers(bytes, most)?.0.into_iter().flat_map(i64::to_le_bytes));
        }
        (DELTA_LENGTH_BYTE_ARRAY, Physical::BYTE_ARRAY, _) => delta::byte_arrays(&[], bytes, most, None, out)?,
        (DELTA_BYTE_ARRAY, Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY, _) => {
            let (shared, used) = delta::integers(bytes, most)?;
            let counted = source.reserve_bytes(delta::shared_bytes(&shared)?)?;
            delta::byte_arrays(&shared, &bytes[used..], most, width, out)?;
            return Ok(counted);
        }
        (BYTE_STREAM_SPLIT, _, Some(width)) => join_streams(bytes, width, out)?,
        (..=BYTE_STREAM_SPLIT, physical, _) => {
            return Err(Error::damaged(format!(
                "a page of {physical} values has encoding {encoding}, which is not for them"
            )));
        }
        _ => return Err(Error::unsupported(format!("a page has the unknown encoding {encoding}"))),
    }
    Ok(None)
}

/// Stream `k` holds byte `k` of every value.
fn join_streams(bytes: &[u8], width: usize, out: &mut Vec<u8>) -> Result<()> {
    if !bytes.len().is_multiple_of(width) {
        return Err(cut_short());
    }
    let start = out.len();
    out.resize(start + bytes.len(), 0);
    for (place, stream) in bytes.chunks(bytes.len() / width).enumerate() {
        out[start..].chunks_exact_mut(width).zip(stream).for_each(|(value, &byte)| value[place] = byte);
    }
    Ok(())
}
