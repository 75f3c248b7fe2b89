//! Hashes wide values with AES rounds, which mix 16 bytes in one instruction.
//!
//! Two rounds spread any change over all 16 bytes, so two lie between the blocks of a lane, and three at its end.

use std::arch::x86_64::*;

use super::mix::Seed;
use super::wide::{VIEW_PARTS, Wide, end_words};

/// The keys of a seed. Holding them is the proof that the processor has AES and AVX2.
#[derive(Clone, Copy)]
pub(super) struct Rounds {
    keys: [__m128i; 2],
}

/// Whether this processor can run [`Rounds`].
pub(super) fn is_supported() -> bool {
    is_x86_feature_detected!("aes") && is_x86_feature_detected!("avx2")
}

#[inline(always)]
fn block(bytes: &[u8; 16]) -> __m128i {
    // SAFETY: the load is unaligned, and reads the 16 bytes behind the reference.
    unsafe { _mm_loadu_si128(bytes.as_ptr().cast()) }
}

#[inline(always)]
fn words([low, high]: [u64; 2]) -> __m128i {
    // SAFETY: every x86-64 processor has SSE2.
    unsafe { _mm_set_epi64x(high as i64, low as i64) }
}

#[inline(always)]
fn xor(a: __m128i, b: __m128i) -> __m128i {
    // SAFETY: every x86-64 processor has SSE2.
    unsafe { _mm_xor_si128(a, b) }
}

impl Rounds {
    pub(super) fn of(seed: Seed) -> Option<Self> {
        let [a, b, c, d] = seed.wide;
        (seed.uses_aes && is_supported()).then(|| Self { keys: [words([a, b]), words([c, d])] })
    }

    /// One round of `state`, and then `added` XORed in.
    #[inline(always)]
    fn round(self, state: __m128i, added: __m128i) -> __m128i {
        // SAFETY: `of` saw that the processor has AES.
        unsafe { _mm_aesenc_si128(state, added) }
    }

    #[inline(always)]
    fn start(self, bytes: __m128i) -> __m128i {
        xor(bytes, self.keys[0])
    }

    #[inline(always)]
    fn absorb(self, state: __m128i, next: __m128i) -> __m128i {
        self.round(self.round(state, self.keys[1]), next)
    }

    /// `detail` enters after a round, where no byte of the value can make up for it.
    #[inline(always)]
    fn finish(self, state: __m128i, detail: __m128i) -> u64 {
        let state = self.round(self.round(self.round(state, detail), self.keys[0]), self.keys[1]);
        // SAFETY: every x86-64 processor has SSE2.
        unsafe { _mm_cvtsi128_si64(state) as u64 }
    }

    #[inline(always)]
    fn halves(self, bytes: &[u8; 32]) -> __m128i {
        let halves = bytes.as_chunks().0;
        self.absorb(self.start(block(&halves[0])), block(&halves[1]))
    }

    /// More than 64 bytes, in four lanes so that rounds overlap. Each lane starts under another key.
    #[inline(always)]
    fn lanes(self, before: &[[u8; 64]], last: &[u8; 64]) -> __m128i {
        let blocks = |bytes: &[u8; 64]| -> [__m128i; 4] { std::array::from_fn(|at| block(&bytes.as_chunks().0[at])) };
        let [a, b, c, d] = blocks(last);
        let [one, other] = self.keys;
        let mut lanes = [xor(a, one), xor(b, other), xor(c, self.round(one, other)), xor(d, self.round(other, one))];
        for chunk in before {
            for (lane, next) in lanes.iter_mut().zip(blocks(chunk)) {
                *lane = self.absorb(*lane, next);
            }
        }
        self.absorb(self.absorb(lanes[0], lanes[1]), self.round(self.absorb(lanes[2], lanes[3]), one))
    }
}

#[target_feature(enable = "aes,avx2")]
fn with_aes<R>(work: impl FnOnce() -> R) -> R {
    work()
}

impl Wide for Rounds {
    #[inline(always)]
    fn enabled<R>(self, work: impl FnOnce() -> R) -> R {
        // SAFETY: `of` saw both features.
        unsafe { with_aes(work) }
    }

    #[inline(always)]
    fn pair(self, bytes: &[u8; 16]) -> u64 {
        self.finish(self.start(block(bytes)), self.keys[1])
    }

    #[inline(always)]
    fn quad(self, bytes: &[u8; 32]) -> u64 {
        self.finish(self.halves(bytes), self.keys[1])
    }

    #[inline(always)]
    fn long(self, bytes: &[u8]) -> u64 {
        let len = bytes.len();
        let state = if len <= 16 {
            self.start(words(end_words(bytes)))
        } else if let (..=32, Some(first), Some(last)) = (len, bytes.first_chunk(), bytes.last_chunk()) {
            self.absorb(self.start(block(first)), block(last))
        } else if let (..=64, Some(first), Some(last)) = (len, bytes.first_chunk(), bytes.last_chunk()) {
            self.absorb(self.halves(first), self.round(self.halves(last), self.keys[0]))
        } else {
            self.lanes(bytes[..len - 1].as_chunks().0, bytes.last_chunk().unwrap_or(&[0; 64]))
        };
        self.finish(state, xor(self.keys[1], words([len as u64, 0])))
    }

    #[inline(always)]
    fn inline(self, window: &[u8; 16], len: usize) -> u64 {
        let [value, length] = &VIEW_PARTS[len];
        // SAFETY: every x86-64 processor has SSE2.
        let view = unsafe {
            _mm_or_si128(_mm_and_si128(block(window), block(&value.to_le_bytes())), block(&length.to_le_bytes()))
        };
        self.finish(self.start(view), self.keys[1])
    }
}
