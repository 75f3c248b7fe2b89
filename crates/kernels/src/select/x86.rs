//! Compresses a register of values at a time, and stores it whole; the next store overwrites the rest.

use std::arch::x86_64::*;

use super::each_word;
use crate::Bits;

/// For each 8-bit mask, the places of its set bits, one to a byte.
const PLACES: [u64; 256] = {
    let (mut places, mut mask) = ([0; 256], 1usize);
    while mask < 256 {
        places[mask] = places[mask & (mask - 1)] << 8 | mask.trailing_zeros() as u64;
        mask += 1;
    }
    places
};

/// Each 4-bit mask with every bit doubled, to move a value that fills two lanes.
const DOUBLED: [u8; 16] = [0, 3, 12, 15, 48, 51, 60, 63, 192, 195, 204, 207, 240, 243, 252, 255];

/// # Safety
/// As for [`each_word`], with 64 bytes of slack. `T` has 4, 8 or 16 bytes.
#[target_feature(enable = "avx512f,popcnt,bmi1,bmi2")]
pub(super) unsafe fn select_avx512<T: Copy>(from: *const T, mask: Bits, to: *mut T) {
    let lanes = 64 / size_of::<T>();
    // SAFETY: loads stay within the word's 64 values, and a store overruns by less than the slack.
    unsafe {
        each_word(from, mask, to, |from, word, mut to| {
            for block in 0..64 / lanes {
                let keep = word >> (block * lanes) & ((1 << lanes) - 1);
                let values = _mm512_loadu_si512(from.add(block * lanes).cast());
                let kept = match size_of::<T>() {
                    4 => _mm512_mask_compress_epi32(values, keep as u16, values),
                    8 => _mm512_mask_compress_epi64(values, keep as u8, values),
                    _ => _mm512_mask_compress_epi64(values, DOUBLED[keep as usize % 16], values),
                };
                _mm512_storeu_si512(to.cast(), kept);
                to = to.add(keep.count_ones() as usize);
            }
        });
    }
}

/// # Safety
/// As for [`each_word`], with 32 bytes of slack. `T` has 4 or 8 bytes.
#[target_feature(enable = "avx2,popcnt,bmi1,bmi2")]
pub(super) unsafe fn select_avx2<T: Copy>(from: *const T, mask: Bits, to: *mut T) {
    let lanes = 32 / size_of::<T>();
    // SAFETY: loads stay within the word's 64 values, and a store overruns by less than the slack.
    unsafe {
        each_word(from, mask, to, |from, word, mut to| {
            for block in 0..64 / lanes {
                let keep = (word >> (block * lanes) & ((1 << lanes) - 1)) as u8;
                let halves = if size_of::<T>() == 4 { keep } else { DOUBLED[usize::from(keep) % 16] };
                let places = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(PLACES[usize::from(halves)] as i64));
                let values = _mm256_loadu_si256(from.add(block * lanes).cast());
                _mm256_storeu_si256(to.cast(), _mm256_permutevar8x32_epi32(values, places));
                to = to.add(keep.count_ones() as usize);
            }
        });
    }
}
