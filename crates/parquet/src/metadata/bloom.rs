//! Asks a split-block Bloom filter about some values, reading only the 32-byte block of each.

use arrow::datatypes::DataType;
use nilas_scan::Value;
use parquet::basic::Type as Physical;
use twox_hash::XxHash64;

use super::{Column, Footer, Layout};
use crate::input::Input;
use crate::thrift::Thrift;

const BLOCK_BYTES: u64 = 32;

/// The header is some 16 bytes.
const MAX_HEADER_BYTES: u64 = 64;

/// A remote filter this small is fetched whole, in place of its header and then its blocks.
const SMALL_FILTER_BYTES: u32 = 128 << 10;

/// The multipliers that the format gives for the eight words of a block.
const SALT: [u32; 8] = [0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d, 0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31];

/// Whether the column holds none of `values`; `None` if no Bloom filter can say.
pub(crate) fn lacks_all(
    input: &Input,
    footer: &Footer,
    group: usize,
    column: &Column,
    values: &[Value],
) -> Option<bool> {
    let chunk = footer.chunk(group, column.leaves.start);
    let offset = chunk.bloom_filter.filter(|_| column.layout == Layout::Flat)?;
    let hashes: Vec<u64> = values.iter().map(|value| hash(column, value)).collect::<Option<_>>()?;
    let start = input.source.range(offset, 1).ok()?.start;
    let _whole = input
        .fetch((chunk.bloom_filter_bytes <= SMALL_FILTER_BYTES).then_some((offset, chunk.bloom_filter_bytes.into())));
    let header = input.read(start..input.source.size().min(start + MAX_HEADER_BYTES)).ok()?;
    let (mut thrift, mut len, mut known) = (Thrift::new(&header), 0, 0);
    let parsed = thrift.fields(|thrift, id| match id {
        1 => thrift.int().map(|bytes| len = bytes),
        // The algorithm, the hash and the compression: the format has one of each.
        2..=4 => thrift.variant().map(|variant| known += usize::from(variant == 1)),
        _ => Ok(()),
    });
    let bits = input.source.range(offset + thrift.position() as i64, len).ok()?;
    if parsed.is_err()
        || known != 3
        || !(BLOCK_BYTES as i64..=i32::MAX.into()).contains(&len)
        || len % BLOCK_BYTES as i64 != 0
    {
        return None;
    }
    let start_of = |hash: u64| bits.start + (((hash >> 32) * (len as u64 / BLOCK_BYTES)) >> 32) * BLOCK_BYTES;
    let is_fetched = (1..=SMALL_FILTER_BYTES).contains(&chunk.bloom_filter_bytes);
    let _blocks =
        input.fetch(hashes.iter().filter(|_| !is_fetched).map(|&hash| (start_of(hash) as i64, BLOCK_BYTES as i64)));
    for hash in hashes {
        let start = start_of(hash);
        let block = input.read(start..start + BLOCK_BYTES).ok()?;
        let has_bit = |(word, salt): (&[u8; 4], u32)| {
            u32::from_le_bytes(*word) >> ((hash as u32).wrapping_mul(salt) >> 27) & 1 == 1
        };
        if block.as_chunks().0.iter().zip(SALT).all(has_bit) {
            return Some(false);
        }
    }
    Some(true)
}

/// The hash of a value's stored form. Floats have none, because equal ones can differ in their bytes.
fn hash(column: &Column, value: &Value) -> Option<u64> {
    let of = |bytes: &[u8]| Some(XxHash64::oneshot(0, bytes));
    match (column.leaf.physical_type(), &column.data_type, value) {
        (Physical::INT32, _, Value::Int(int)) => of(&(*int as u32).to_le_bytes()),
        (Physical::INT64, _, Value::Int(int)) => of(&(*int as u64).to_le_bytes()),
        (Physical::BYTE_ARRAY, _, Value::Bytes(bytes)) | (_, DataType::FixedSizeBinary(_), Value::Bytes(bytes)) => {
            of(bytes)
        }
        (Physical::FIXED_LEN_BYTE_ARRAY, DataType::Decimal128(..), Value::Int(int)) => {
            of(int.to_be_bytes().get(16usize.checked_sub(column.leaf.type_length() as usize)?..)?)
        }
        (Physical::FIXED_LEN_BYTE_ARRAY, DataType::Utf8View, Value::Bytes(text)) => {
            of(uuid::Uuid::try_parse_ascii(text).ok()?.as_bytes())
        }
        _ => None,
    }
}
