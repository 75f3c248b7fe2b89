//! Rewrites the PLAIN values of odd stored types as little-endian numbers or length-prefixed bytes.

use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, IntervalMonthDayNano};
use nilas_scan::{Error, Result};
use parquet::basic::Type as Physical;

use crate::encoding::{cut_short, split_prefixed};
use crate::metadata::Column;

/// The Julian day of 1970-01-01.
const EPOCH_DAY: i64 = 2_440_588;
const MICROS_PER_DAY: i64 = 86_400_000_000;

/// The first `count` values of `bytes` in a decoder's form, and the bytes that they took. `None`
/// if they have that form already.
pub(super) fn rewrite(column: &Column, bytes: &[u8], count: usize) -> Result<Option<(Buffer, usize)>> {
    let width = match column.leaf.physical_type() {
        Physical::BOOLEAN => {
            let bits = bytes.get(..count.div_ceil(8)).ok_or_else(cut_short)?;
            return Ok(Some(((0..count).map(|bit| bits[bit / 8] >> (bit % 8) & 1).collect(), bits.len())));
        }
        Physical::BYTE_ARRAY if matches!(column.data_type, DataType::Decimal128(..)) => {
            return prefixed_decimals(bytes, count).map(Some);
        }
        Physical::INT96 => 12,
        Physical::FIXED_LEN_BYTE_ARRAY => column.leaf.type_length() as usize,
        _ => return Ok(None),
    };
    let values = bytes.get(..count * width).ok_or_else(cut_short)?.chunks_exact(width);
    let word = |value: &[u8], index: usize| u32::from_le_bytes(value.as_chunks().0[index]);
    let rewritten = match column.data_type {
        DataType::Decimal128(..) => Buffer::from_vec(fixed_decimals(&bytes[..count * width], width)),
        DataType::Timestamp(..) => Buffer::from_vec(
            values
                .map(|value| {
                    let nanos = i64::from(word(value, 0)) | i64::from(word(value, 1)) << 32;
                    // Spark's own sum wraps for the last years that it can hold, and this undoes that.
                    (i64::from(word(value, 2) as i32) - EPOCH_DAY)
                        .wrapping_mul(MICROS_PER_DAY)
                        .wrapping_add(nanos / 1000)
                })
                .collect(),
        ),
        DataType::Interval(_) => Buffer::from_vec(
            values
                .map(|value| {
                    IntervalMonthDayNano::new(
                        word(value, 0) as i32,
                        word(value, 1) as i32,
                        i64::from(word(value, 2)) * 1_000_000,
                    )
                })
                .collect(),
        ),
        _ => {
            let (mut prefixed, mut text) = (Vec::with_capacity(count * (4 + width)), uuid::Uuid::encode_buffer());
            for mut value in values {
                if column.data_type == DataType::Utf8View {
                    value = uuid::Uuid::from_slice(value)
                        .map_err(Error::damaged)?
                        .hyphenated()
                        .encode_lower(&mut text)
                        .as_bytes();
                }
                prefixed.extend_from_slice(&(value.len() as u32).to_le_bytes());
                prefixed.extend_from_slice(value);
            }
            Buffer::from_vec(prefixed)
        }
    };
    Ok(Some((rewritten, count * width)))
}

/// Each value is loaded together with the bytes after it, which a shift then drops.
fn fixed_decimals(bytes: &[u8], width: usize) -> Vec<i128> {
    let value = |index: usize| match bytes[index * width..].first_chunk::<16>() {
        Some(wide) if width <= 16 => i128::from_be_bytes(*wide) >> (128 - 8 * width),
        _ => decimal(&bytes[index * width..][..width]).unwrap_or(0),
    };
    (0..bytes.len() / width).map(value).collect()
}

fn prefixed_decimals(bytes: &[u8], count: usize) -> Result<(Buffer, usize)> {
    let (mut values, mut rest) = (Vec::new(), bytes);
    for _ in 0..count {
        let (value, after) = split_prefixed(rest)?;
        values.push(decimal(value).ok_or_else(|| Error::damaged("a decimal does not fit its precision"))?);
        rest = after;
    }
    Ok((Buffer::from_vec(values), bytes.len() - rest.len()))
}

/// A big-endian two's complement integer, if it fits 128 bits.
#[inline]
pub(crate) fn decimal(bytes: &[u8]) -> Option<i128> {
    let (excess, digits) = bytes.split_at(bytes.len().saturating_sub(16));
    let sign = i128::from(*digits.first()? as i8 >> 7);
    excess
        .iter()
        .all(|&byte| byte == sign as u8)
        .then(|| digits.iter().fold(sign, |value, &byte| value << 8 | i128::from(byte)))
}
