//! Hashes booleans and values of a fixed width.
//!
//! An integer's digest is its value, extended to 64 bits, so that all widths agree.

use arrow::array::{Array, BooleanArray};
use arrow::buffer::Buffer;
use arrow::datatypes::{ArrowNativeType, DataType, IntervalDayTime, IntervalMonthDayNano, IntervalUnit, i256};

use super::column::Hasher;
use super::{Seed, sink};

/// The bits of a half-precision infinity. Any greater magnitude is a NaN.
const HALF_INFINITY: u16 = 0x7c00;

/// Proves that two different values of this type, neither NULL, never share a hash.
///
/// That holds where the digest is the value itself, since mixing is a bijection.
pub(crate) fn never_collides(data_type: &DataType) -> bool {
    !data_type.is_floating() && data_type.primitive_width().is_some_and(|width| width <= size_of::<u64>())
}

impl Hasher {
    /// Hashes a primitive `array`, whose values fill `values`.
    pub(super) fn primitives(self, array: &dyn Array, values: &Buffer, out: &mut Vec<u64>) {
        use DataType::*;
        let seed = self.seed;
        macro_rules! digest {
            (|$value:ident: $native:ty| $digest:expr) => {
                self.natives(
                    array,
                    values,
                    out,
                    #[inline(always)]
                    move |$value: $native| $digest,
                )
            };
        }
        match array.data_type() {
            UInt8 => digest!(|value: u8| value.into()),
            UInt16 => digest!(|value: u16| value.into()),
            UInt32 => digest!(|value: u32| value.into()),
            Int8 => digest!(|value: i8| value as u64),
            Int16 => digest!(|value: i16| value as u64),
            Float16 => digest!(|bits: u16| half_bits(bits).into()),
            // Adding zero turns -0.0 into 0.0.
            Float32 => digest!(|value: f32| if value.is_nan() { u32::MAX } else { (value + 0.0).to_bits() }.into()),
            Float64 => digest!(|value: f64| if value.is_nan() { u64::MAX } else { (value + 0.0).to_bits() }),
            Decimal128(..) => digest!(|value: i128| digest_i128(seed, value)),
            Decimal256(..) => digest!(|value: i256| digest_i256(seed, value)),
            Interval(IntervalUnit::MonthDayNano) => digest!(|value: IntervalMonthDayNano| {
                seed.digest_pair(pack(value.months, value.days), value.nanoseconds as u64)
            }),
            Interval(IntervalUnit::DayTime) => {
                digest!(|value: IntervalDayTime| pack(value.days, value.milliseconds))
            }
            // All others are integers of 32 or 64 bits: dates, times, durations and narrow decimals.
            other if other.primitive_width() == Some(4) => digest!(|value: i32| value as u64),
            _ => digest!(|value: u64| value),
        }
    }

    fn natives<T: ArrowNativeType>(
        self,
        array: &dyn Array,
        values: &Buffer,
        out: &mut Vec<u64>,
        digest: impl Fn(T) -> u64 + Copy,
    ) {
        let (seed, values, nulls) = (self.seed, values.typed_data::<T>(), array.nulls());
        self.isa.vectorised(
            #[inline(always)]
            move || {
                sink::append_nullable(
                    out,
                    values,
                    nulls,
                    #[inline(always)]
                    move |&value| seed.mix(digest(value)),
                )
            },
        );
    }

    pub(super) fn booleans(self, array: &BooleanArray, out: &mut Vec<u64>) {
        let (no, yes) = (self.seed.mix(0), self.seed.mix(1));
        let words: Vec<u64> = array.values().bit_chunks().iter_padded().collect();
        self.isa.vectorised(
            #[inline(always)]
            move || {
                sink::append_blocks(
                    out,
                    array.len(),
                    array.nulls(),
                    #[inline(always)]
                    |out, start, rows, _| {
                        let word = words[start / sink::BLOCK];
                        sink::append_indexed(out, rows, move |row| if word >> row & 1 == 1 { yes } else { no });
                    },
                )
            },
        );
    }
}

#[inline(always)]
fn half_bits(bits: u16) -> u16 {
    match bits & 0x7fff {
        0 => 0,
        magnitude if magnitude > HALF_INFINITY => u16::MAX,
        _ => bits,
    }
}

#[inline(always)]
fn digest_i128(seed: Seed, value: i128) -> u64 {
    // Adding the lower word's sign leaves zero above a value that fits in it.
    seed.digest_pair(value as u64, ((value >> 64) as u64).wrapping_add(value as u64 >> 63))
}

#[inline(always)]
fn digest_i256(seed: Seed, value: i256) -> u64 {
    let (low, high) = value.to_parts();
    let (digest, excess) = (digest_i128(seed, low as i128), high ^ (low as i128) >> 127);
    if excess == 0 { digest } else { digest ^ seed.mix(digest_i128(seed, excess)) }
}

#[inline(always)]
fn pack(low: i32, high: i32) -> u64 {
    u64::from(low as u32) | u64::from(high as u32) << 32
}
