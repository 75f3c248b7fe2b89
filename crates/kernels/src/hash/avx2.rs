//! Mixes 64-bit values four at a time, to the same hashes as [`Seed::mix`].
//!
//! The compiler vectorises that function too, but spells some rotations as shifts, which takes a fifth longer.

use std::arch::x86_64::*;
use std::hint::black_box;

use super::mix::{FACTORS, ROTATIONS, Seed};

/// Appends the hash of each of `words`.
#[target_feature(enable = "avx2")]
pub(super) fn append_mixed(seed: Seed, words: &[u64], out: &mut Vec<u64>) {
    let rotation = |bits: u32| {
        let order: [u8; 32] = std::array::from_fn(|at| (at as u8 & 8) | (at as u8 + bits as u8 / 8) & 7);
        // SAFETY: the load is unaligned, and reads the array's 32 bytes.
        unsafe { _mm256_loadu_si256(order.as_ptr().cast()) }
    };
    // Hidden, or the shuffles would be turned back into shifts.
    let rotations = black_box(ROTATIONS.map(rotation));
    let round = |word, factor: u32| _mm256_xor_si256(word, _mm256_mul_epu32(word, _mm256_set1_epi64x(factor.into())));
    let (fours, rest) = words.as_chunks::<4>();
    out.reserve(words.len());
    for (four, slots) in fours.iter().zip(out.spare_capacity_mut().as_chunks_mut::<4>().0) {
        // SAFETY: the load is unaligned, and reads the chunk's four words.
        let four = unsafe { _mm256_loadu_si256(four.as_ptr().cast()) };
        let mut word = round(_mm256_xor_si256(four, _mm256_set1_epi64x(seed.word as i64)), FACTORS[0]);
        for (order, factor) in rotations.iter().zip(&FACTORS[1..]) {
            word = round(_mm256_shuffle_epi8(word, *order), *factor);
        }
        // SAFETY: the store is unaligned, and fills the chunk's four slots.
        unsafe { _mm256_storeu_si256(slots.as_mut_ptr().cast(), word) };
    }
    // SAFETY: the capacity holds all of `words`, so the loop wrote four slots for each of `fours`.
    unsafe { out.set_len(out.len() + 4 * fours.len()) };
    out.extend(rest.iter().map(|word| seed.mix(*word)));
}
