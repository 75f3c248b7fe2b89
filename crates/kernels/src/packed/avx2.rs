//! Eight codes at a time: each half of the register is loaded with four, and shuffled within itself.

use std::arch::x86_64::*;
use std::mem::transmute;
use std::ops::Range;

use super::{CodeTest, Packed};
use crate::RowMask;
use crate::mask::low_bits;

/// The entries of a table that fits one register.
const REGISTER_BITS: usize = 256;

#[derive(Clone, Copy)]
struct Lanes {
    bytes: __m256i,
    shifts: __m256i,
    code: __m256i,
    /// The byte in which the fifth code starts.
    half: usize,
}

impl Lanes {
    #[inline]
    #[target_feature(enable = "avx2")]
    fn new(width: usize) -> Self {
        let (half, skipped) = (width / 2, (width / 2 * 8) as i32);
        let bits = _mm256_mullo_epi16(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(width as i32));
        let bits = _mm256_sub_epi32(bits, _mm256_setr_epi32(0, 0, 0, 0, skipped, skipped, skipped, skipped));
        let first = _mm256_mullo_epi32(_mm256_srli_epi32::<3>(bits), _mm256_set1_epi32(0x0101_0101));
        Self {
            bytes: _mm256_add_epi32(first, _mm256_set1_epi32(0x0302_0100)),
            shifts: _mm256_and_si256(bits, _mm256_set1_epi32(7)),
            code: _mm256_set1_epi32(low_bits(width) as i32),
            half,
        }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn load(self, packed: &Packed, offset: usize) -> __m256i {
        let halves: [[u8; 16]; 2] = [packed.window(offset), packed.window(offset + self.half)];
        // SAFETY: both types are 32 bytes, of which any value is valid.
        let [low, high] = unsafe { transmute::<[[u8; 16]; 2], [__m128i; 2]>(halves) };
        let window = _mm256_set_m128i(high, low);
        _mm256_and_si256(_mm256_srlv_epi32(_mm256_shuffle_epi8(window, self.bytes), self.shifts), self.code)
    }
}

#[target_feature(enable = "avx2")]
pub(super) fn unpack(packed: &Packed, range: Range<usize>, out: &mut Vec<u32>) {
    let (lanes, start) = (Lanes::new(packed.width), range.start / 8 * packed.width);
    out.reserve(range.len() + 8);
    for block in 0..range.len().div_ceil(8) {
        let codes = lanes.load(packed, start + block * packed.width);
        // SAFETY: the last block ends less than 8 codes past the range, and those are reserved.
        unsafe { _mm256_storeu_si256(out.as_mut_ptr().add(out.len() + block * 8).cast(), codes) };
    }
    // SAFETY: the blocks wrote at least this many codes.
    unsafe { out.set_len(out.len() + range.len()) };
}

#[target_feature(enable = "avx2,bmi2")]
pub(super) fn matches(packed: &Packed, range: Range<usize>, test: CodeTest, out: &mut RowMask) -> u32 {
    // Moves each code's bit of its word to the lane's sign.
    let bit = |words, codes| _mm256_sllv_epi32(words, _mm256_andnot_si256(codes, _mm256_set1_epi32(31)));
    match test {
        CodeTest::Equal(code) => {
            let wanted = _mm256_set1_epi32(code as i32);
            each_word(packed, range, out, |codes| _mm256_cmpeq_epi32(codes, wanted))
        }
        CodeTest::Table(table) if table.len() <= REGISTER_BITS => {
            let mut words = [0; 4];
            words[..table.words().len()].copy_from_slice(table.words());
            // SAFETY: both types are 32 bytes, of which any value is valid.
            let words = unsafe { transmute::<[u64; 4], __m256i>(words) };
            each_word(packed, range, out, |codes| {
                bit(_mm256_permutevar8x32_epi32(words, _mm256_srli_epi32::<5>(codes)), codes)
            })
        }
        CodeTest::Table(table) => {
            let last = _mm256_set1_epi32((table.words().len() * 2 - 1).min(i32::MAX as usize) as i32);
            each_word(packed, range, out, |codes| {
                let halves = _mm256_min_epu32(_mm256_srli_epi32::<5>(codes), last);
                // SAFETY: each index is clamped to the table's last 32-bit half word.
                bit(unsafe { _mm256_i32gather_epi32::<4>(table.words().as_ptr().cast(), halves) }, codes)
            })
        }
    }
}

/// `test` sets the sign of each lane that matches.
#[inline]
#[target_feature(enable = "avx2,bmi2")]
fn each_word(packed: &Packed, range: Range<usize>, out: &mut RowMask, test: impl Fn(__m256i) -> __m256i) -> u32 {
    let lanes = Lanes::new(packed.width);
    let (mut offset, mut left) = (range.start / 8 * packed.width, range.len());
    let mut largest = _mm256_setzero_si256();
    while left != 0 {
        let (count, mut word) = (left.min(64), 0);
        for block in 0..count.div_ceil(8) {
            let mut codes = lanes.load(packed, offset + block * packed.width);
            if count < block * 8 + 8 {
                let wanted = _mm256_set1_epi32((count % 8) as i32);
                codes = _mm256_and_si256(codes, _mm256_cmpgt_epi32(wanted, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)));
            }
            largest = _mm256_max_epu32(largest, codes);
            word |= (_mm256_movemask_ps(_mm256_castsi256_ps(test(codes))) as u64) << (block * 8);
        }
        out.push_word(word, count);
        (offset, left) = (offset + 8 * packed.width, left - count);
    }
    // SAFETY: both types are 32 bytes, of which any value is valid.
    unsafe { transmute::<__m256i, [u32; 8]>(largest) }.into_iter().fold(0, u32::max)
}
