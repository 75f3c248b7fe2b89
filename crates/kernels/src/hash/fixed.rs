//! Hashes booleans and values of a fixed width.
//!
//! An integer is extended to 64 bits before it is mixed, so that all widths agree.

use arrow::array::{Array, BooleanArray};
use arrow::buffer::Buffer;
use arrow::datatypes::{ArrowNativeType, DataType, IntervalDayTime, IntervalUnit};

use super::column::Hasher;
use super::sink;

/// The bits of a half-precision infinity. Any greater magnitude is a NaN.
const HALF_INFINITY: u16 = 0x7c00;

/// The values between two passes stay in the nearest cache.
const BLOCK: usize = 1024;

/// Proves that two different values of this type, neither NULL, never share a hash.
///
/// That holds where the value itself is mixed, since mixing is a bijection.
pub(crate) fn never_collides(data_type: &DataType) -> bool {
    !data_type.is_floating() && data_type.primitive_width().is_some_and(|width| width <= size_of::<u64>())
}

impl Hasher {
    /// Hashes a primitive `array`, whose values fill `values`.
    pub(super) fn primitives(self, array: &dyn Array, values: &Buffer, out: &mut Vec<u64>) {
        use DataType::*;
        let seed = self.seed;
        macro_rules! hash {
            (|$value:ident: $native:ty| $hash:expr) => {
                self.natives(
                    array,
                    values,
                    out,
                    #[inline(always)]
                    move |$value: $native| $hash,
                )
            };
        }
        match array.data_type() {
            UInt8 => hash!(|value: u8| seed.mix(value.into())),
            UInt16 => hash!(|value: u16| seed.mix(value.into())),
            UInt32 => hash!(|value: u32| seed.mix(value.into())),
            Int8 => hash!(|value: i8| seed.mix(value as u64)),
            Int16 => hash!(|value: i16| seed.mix(value as u64)),
            Float16 => self.narrow_floats(array, values, out, half_bits),
            Float32 => self.narrow_floats(array, values, out, single_bits),
            Float64 => hash!(|value: f64| seed.mix(float_bits(value))),
            Decimal128(..) | Interval(IntervalUnit::MonthDayNano) => self.pairs(array, values, out),
            Decimal256(..) => self.quads(array, values, out),
            Interval(IntervalUnit::DayTime) => {
                hash!(|value: IntervalDayTime| seed.mix(pack(value.days, value.milliseconds)))
            }
            // All others are integers of 32 or 64 bits: dates, times, durations and narrow decimals.
            other if other.primitive_width() == Some(4) => hash!(|value: i32| seed.mix(value as u64)),
            #[cfg(target_arch = "x86_64")]
            _ if self.isa.level() == crate::isa::Level::Avx2 => {
                let written = out.len();
                // SAFETY: an `Isa` of this level is the proof that the processor has AVX2.
                unsafe { super::avx2::append_mixed(seed, values.typed_data(), out) };
                self.mark_nulls(&mut out[written..], array.nulls());
            }
            _ => hash!(|value: u64| seed.mix(value)),
        }
    }

    fn natives<T: ArrowNativeType>(
        self,
        array: &dyn Array,
        values: &Buffer,
        out: &mut Vec<u64>,
        hash: impl Fn(T) -> u64,
    ) {
        self.each(
            values.typed_data::<T>(),
            array.nulls(),
            out,
            #[inline(always)]
            move |&value| hash(value),
        );
    }

    /// Brings zeros and NaNs to one form in a pass of its own, where a vector holds more of them than it does hashes.
    fn narrow_floats<T: ArrowNativeType, Bits: Copy + Default + Into<u64>>(
        self,
        array: &dyn Array,
        values: &Buffer,
        out: &mut Vec<u64>,
        bits: impl Fn(T) -> Bits,
    ) {
        let (seed, written, mut plain) = (self.seed, out.len(), [Bits::default(); BLOCK]);
        out.reserve(array.len());
        self.isa.vectorised(
            #[inline(always)]
            || {
                for block in values.typed_data::<T>().chunks(BLOCK) {
                    let plain = &mut plain[..block.len()];
                    plain.iter_mut().zip(block).for_each(|(plain, &value)| *plain = bits(value));
                    sink::append(out, plain.len(), |row| seed.mix(plain[row].into()));
                }
            },
        );
        self.mark_nulls(&mut out[written..], array.nulls());
    }

    pub(super) fn booleans(self, array: &BooleanArray, out: &mut Vec<u64>) {
        let (no, yes) = (self.seed.mix(0), self.seed.mix(1));
        let (chunks, written) = (array.values().bit_chunks(), out.len());
        out.reserve(array.len());
        self.isa.vectorised(
            #[inline(always)]
            || {
                let bit = |word: u64| move |row: usize| if word >> row & 1 == 1 { yes } else { no };
                for word in chunks.iter() {
                    sink::append(out, 64, bit(word));
                }
                sink::append(out, chunks.remainder_len(), bit(chunks.remainder_bits()));
            },
        );
        self.mark_nulls(&mut out[written..], array.nulls());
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
fn single_bits(value: f32) -> u32 {
    (value + 0.0).to_bits() | u32::from(value.is_nan()).wrapping_neg()
}

#[inline(always)]
fn float_bits(value: f64) -> u64 {
    // Adding zero turns -0.0 into 0.0.
    (value + 0.0).to_bits() | u64::from(value.is_nan()).wrapping_neg()
}

#[inline(always)]
fn pack(low: i32, high: i32) -> u64 {
    u64::from(low as u32) | u64::from(high as u32) << 32
}
