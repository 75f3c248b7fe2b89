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
        }
    }

    #[inline]
    #[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
    fn unpack(self, window: &[u8; 64]) -> __m512i {
        // SAFETY: the reference covers the 64 bytes that are loaded.
        let window = unsafe { _mm512_loadu_si512(window.as_ptr().cast()) };
        _mm512_and_si512(_mm512_srlv_epi32(_mm512_permutexvar_epi8(self.bytes, window), self.shifts), self.code)
    }

    #[inline]
    #[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
    fn load(self, packed: &Packed, offset: usize) -> __m512i {
        match packed.bytes.get(offset..).and_then(<[u8]>::first_chunk) {
            Some(window) => self.unpack(window),
            None => self.unpack(&packed.last_window(offset)),
        }
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
pub(super) fn unpack(packed: &Packed, range: Range<usize>, out: &mut Vec<u32>) {
    let (lanes, start) = (Lanes::new(packed.width), range.start / 8 * packed.width);
    out.reserve(range.len() + 16);
    for block in 0..range.len().div_ceil(16) {
        let codes = lanes.load(packed, start + block * 2 * packed.width);
        // SAFETY: the last block ends less than 16 codes past the range, and those are reserved.
        unsafe { _mm512_storeu_si512(out.as_mut_ptr().add(out.len() + block * 16).cast(), codes) };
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
    let (lanes, step) = (Lanes::new(packed.width), 2 * packed.width);
    let (mut offset, mut left) = (range.start / 8 * packed.width, range.len());
    let mut largest = _mm512_setzero_si512();
    while left != 0 {
        let count = left.min(64);
        let (wanted, mut word) = (low_bits(count), 0);
        for quarter in 0..4 {
            let codes = lanes.load(packed, offset + quarter * step);
            largest = match count {
                64 => _mm512_max_epu32(largest, codes),
                _ => _mm512_mask_max_epu32(largest, (wanted >> (quarter * 16)) as u16, largest, codes),
            };
            word |= u64::from(test(codes)) << (quarter * 16);
        }
        out.push_word(word, count);
        (offset, left) = (offset + 4 * step, left - count);
    }
    _mm512_reduce_max_epu32(largest)
}
