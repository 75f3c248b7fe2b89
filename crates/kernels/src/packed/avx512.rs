//! Sixteen codes at a time: a byte permute brings each code's four bytes to its lane.

use std::arch::x86_64::*;
use std::mem::transmute;
use std::ops::Range;

use super::{CodeTest, Packed};
use crate::RowMask;
use crate::mask::low_bits;

/// The entries of a table that fits one register.
const REGISTER_BITS: usize = 512;

#[derive(Clone, Copy)]
struct Lanes {
    bytes: __m512i,
    shifts: __m512i,
    code: __m512i,
    width: usize,
}

impl Lanes {
    #[inline]
    #[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
    fn new(width: usize) -> Self {
        let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
        let bits = _mm512_mullo_epi16(lanes, _mm512_set1_epi32(width as i32));
        let first = _mm512_mullo_epi32(_mm512_srli_epi32::<3>(bits), _mm512_set1_epi32(0x0101_0101));
        Self {
            bytes: _mm512_add_epi32(first, _mm512_set1_epi32(0x0302_0100)),
            shifts: _mm512_and_si512(bits, _mm512_set1_epi32(7)),
            code: _mm512_set1_epi32(low_bits(width) as i32),
            width,
        }
    }

    /// The codes from `16 * quarter` on.
    ///
    /// # Safety
    /// `block` comes from [`Packed::with_block`], and `quarter` is below 4.
    #[inline]
    #[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
    unsafe fn load(self, block: *const u8, quarter: usize) -> __m512i {
        // SAFETY: the load starts within the block's codes, and is no longer than its slack.
        let window = unsafe { _mm512_loadu_si512(block.add(quarter * 2 * self.width).cast()) };
        _mm512_and_si512(_mm512_srlv_epi32(_mm512_permutexvar_epi8(self.bytes, window), self.shifts), self.code)
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
pub(super) fn unpack(packed: &Packed, range: Range<usize>, out: &mut Vec<u32>) {
    let (lanes, start) = (Lanes::new(packed.width), range.start / 8 * packed.width);
    out.reserve(range.len() + 64);
    let to = out.spare_capacity_mut().as_mut_ptr().cast::<__m512i>();
    for index in 0..range.len().div_ceil(64) {
        packed.with_block(start + index * 8 * packed.width, |block| {
            for quarter in 0..4 {
                // SAFETY: as `load` asks. The last block ends less than 64 codes past the range, and those are reserved.
                unsafe { _mm512_storeu_si512(to.add(index * 4 + quarter), lanes.load(block, quarter)) };
            }
        });
    }
    // SAFETY: the blocks wrote at least this many codes.
    unsafe { out.set_len(out.len() + range.len()) };
}

#[target_feature(enable = "avx512f,avx512bw,avx512vbmi,bmi2")]
pub(super) fn matches(packed: &Packed, range: Range<usize>, test: CodeTest, out: &mut RowMask) -> u32 {
    let bit = |words, codes| _mm512_test_epi32_mask(_mm512_rorv_epi32(words, codes), _mm512_set1_epi32(1));
    match test {
        CodeTest::Equal(code) => {
            let wanted = _mm512_set1_epi32(code as i32);
            each_word(packed, range, out, |codes| _mm512_cmpeq_epi32_mask(codes, wanted))
        }
        CodeTest::Table(table) if table.len() <= REGISTER_BITS => {
            let mut words = [0; 8];
            words[..table.words().len()].copy_from_slice(table.words());
            // SAFETY: both types are 64 bytes, of which any value is valid.
            let words = unsafe { transmute::<[u64; 8], __m512i>(words) };
            each_word(packed, range, out, |codes| {
                bit(_mm512_permutexvar_epi32(_mm512_srli_epi32::<5>(codes), words), codes)
            })
        }
        CodeTest::Table(table) => {
            let last = _mm512_set1_epi32((table.words().len() * 2 - 1).min(i32::MAX as usize) as i32);
            each_word(packed, range, out, |codes| {
                let halves = _mm512_min_epu32(_mm512_srli_epi32::<5>(codes), last);
                // SAFETY: each index is clamped to the table's last 32-bit half word.
                bit(unsafe { _mm512_i32gather_epi32::<4>(halves, table.words().as_ptr().cast()) }, codes)
            })
        }
    }
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi,bmi2")]
fn each_word(packed: &Packed, range: Range<usize>, out: &mut RowMask, test: impl Fn(__m512i) -> u16) -> u32 {
    let (lanes, start) = (Lanes::new(packed.width), range.start / 8 * packed.width);
    let mut largest = _mm512_setzero_si512();
    out.push_words(range.len(), |index| {
        packed.with_block(start + index * 8 * packed.width, |block| {
            let (wanted, mut word) = (low_bits(range.len() - index * 64), 0);
            for quarter in 0..4 {
                // SAFETY: as `load` asks.
                let codes = unsafe { lanes.load(block, quarter) };
                largest = _mm512_mask_max_epu32(largest, (wanted >> (quarter * 16)) as u16, largest, codes);
                word |= u64::from(test(codes)) << (quarter * 16);
            }
            word
        })
    });
    _mm512_reduce_max_epu32(largest)
}
