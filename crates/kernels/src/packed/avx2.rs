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
    width: usize,
}

impl Lanes {
    #[inline]
    #[target_feature(enable = "avx2")]
    fn new(width: usize) -> Self {
        // The upper half is loaded from the byte in which the fifth code starts.
        let skipped = (width / 2 * 8) as i32;
        let bits = _mm256_mullo_epi16(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(width as i32));
        let bits = _mm256_sub_epi32(bits, _mm256_setr_epi32(0, 0, 0, 0, skipped, skipped, skipped, skipped));
        let first = _mm256_mullo_epi32(_mm256_srli_epi32::<3>(bits), _mm256_set1_epi32(0x0101_0101));
        Self {
            bytes: _mm256_add_epi32(first, _mm256_set1_epi32(0x0302_0100)),
            shifts: _mm256_and_si256(bits, _mm256_set1_epi32(7)),
            code: _mm256_set1_epi32(low_bits(width) as i32),
            width,
        }
    }

    /// The codes from `8 * eighth` on.
    ///
    /// # Safety
    /// `block` comes from [`Packed::with_block`], and `eighth` is below 8.
    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn load(self, block: *const u8, eighth: usize) -> __m256i {
        // SAFETY: both loads start within the block's codes, and are shorter than its slack.
        let window = unsafe {
            let low = block.add(eighth * self.width);
            _mm256_loadu2_m128i(low.add(self.width / 2).cast(), low.cast())
        };
        _mm256_and_si256(_mm256_srlv_epi32(_mm256_shuffle_epi8(window, self.bytes), self.shifts), self.code)
    }
}

#[target_feature(enable = "avx2")]
pub(super) fn unpack(packed: &Packed, range: Range<usize>, out: &mut Vec<u32>) {
    let (lanes, start) = (Lanes::new(packed.width), range.start / 8 * packed.width);
    out.reserve(range.len() + 64);
    let to = out.spare_capacity_mut().as_mut_ptr().cast::<__m256i>();
    for index in 0..range.len().div_ceil(64) {
        packed.with_block(start + index * 8 * packed.width, |block| {
            for eighth in 0..8 {
                // SAFETY: as `load` asks. The last block ends less than 64 codes past the range, and those are reserved.
                unsafe { _mm256_storeu_si256(to.add(index * 8 + eighth), lanes.load(block, eighth)) };
            }
        });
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
            let words = table.words().as_ptr().cast();
            each_word(packed, range, out, |codes| {
                let halves = _mm256_min_epu32(_mm256_srli_epi32::<5>(codes), last);
                // SAFETY: each index is clamped to the table's last 32-bit half word.
                bit(unsafe { _mm256_i32gather_epi32::<4>(words, halves) }, codes)
            })
        }
    }
}

/// `test` sets the sign of each lane that matches.
#[inline]
#[target_feature(enable = "avx2,bmi2")]
fn each_word(packed: &Packed, range: Range<usize>, out: &mut RowMask, test: impl Fn(__m256i) -> __m256i) -> u32 {
    let (lanes, start) = (Lanes::new(packed.width), range.start / 8 * packed.width);
    let mut largest = _mm256_setzero_si256();
    out.push_words(range.len(), |index| {
        packed.with_block(start + index * 8 * packed.width, |block| {
            let (left, mut word) = (range.len() - index * 64, 0);
            for half in 0..2 {
                let mut hits = [_mm256_setzero_si256(); 4];
                for (eighth, hits) in (half * 4..).zip(&mut hits) {
                    // SAFETY: as `load` asks.
                    let mut codes = unsafe { lanes.load(block, eighth) };
                    if left < 64 {
                        let wanted = _mm256_set1_epi32(left as i32 - eighth as i32 * 8);
                        codes = _mm256_and_si256(
                            codes,
                            _mm256_cmpgt_epi32(wanted, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)),
                        );
                    }
                    largest = _mm256_max_epu32(largest, codes);
                    *hits = test(codes);
                }
                // Packing keeps signs, and leaves the groups of four interleaved.
                let bytes =
                    _mm256_packs_epi16(_mm256_packs_epi32(hits[0], hits[1]), _mm256_packs_epi32(hits[2], hits[3]));
                let bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
                word |= u64::from(_mm256_movemask_epi8(bytes) as u32) << (half * 32);
            }
            word
        })
    });
    let four = _mm_max_epu32(_mm256_castsi256_si128(largest), _mm256_extracti128_si256::<1>(largest));
    let two = _mm_max_epu32(four, _mm_shuffle_epi32::<0b1110>(four));
    _mm_cvtsi128_si32(_mm_max_epu32(two, _mm_shuffle_epi32::<1>(two))) as u32
}
