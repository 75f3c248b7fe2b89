//! Seeds, and the hash of one word. None of the hash functions is cryptographic.
//!
//! A value of up to 64 bits is mixed by 32-bit multiplies and whole-byte rotations, which AVX2 has.
//! That is a bijection, so such values never collide.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::Isa;

/// The hash of NULL in one column, under every seed.
// All ones, so that a mask of the NULL rows can simply be ORed in.
pub const NULL_HASH: u64 = u64::MAX;

/// The factor of each round, and the rotations to the right between them.
pub(super) const FACTORS: [u32; 5] = [0x927D_87EA, 0xDDD1_845E, 0xE54A_0112, 0xA0A5_6F7A, 0xD34F_B832];
pub(super) const ROTATIONS: [u32; 4] = [32, 24, 40, 24];

/// The key of the hash function. Each hash table takes its own, so that rows that leave one table
/// in hash order do not pile up in the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seed {
    pub(super) word: u64,
    pub(super) wide: [u64; 4],
    /// The family of functions for values wider than a word.
    pub(super) uses_aes: bool,
}

impl Seed {
    /// A fresh, unpredictable seed.
    pub fn random() -> Self {
        Self::draw(Isa::best(), &mut rand::rng())
    }

    /// A seed that is the same for the same `number`, within one build, and suits a processor with `isa`.
    pub fn fixed(isa: Isa, number: u64) -> Self {
        Self::draw(isa, &mut StdRng::seed_from_u64(number))
    }

    fn draw(isa: Isa, rng: &mut impl Rng) -> Self {
        Self { word: rng.random(), wide: rng.random(), uses_aes: isa != Isa::PORTABLE }
    }

    /// The hash of one word. With only four rounds, some seeds bunch up keys of some strides.
    #[inline(always)]
    pub(super) fn mix(self, word: u64) -> u64 {
        let word = round(word ^ self.word, FACTORS[0]).rotate_right(ROTATIONS[0]);
        let word = round(word, FACTORS[1]).rotate_right(ROTATIONS[1]);
        let word = round(word, FACTORS[2]).rotate_right(ROTATIONS[2]);
        let word = round(word, FACTORS[3]).rotate_right(ROTATIONS[3]);
        round(word, FACTORS[4])
    }
}

/// The hash of a sequence so far, extended by the hash of its next element. Order matters.
#[inline(always)]
pub(super) fn combine(so_far: u64, next: u64) -> u64 {
    // The round comes after the sum, or (a, (b, c)) would add up to the same as (b, (a, c)).
    round(so_far.rotate_left(8).wrapping_add(next), 0xD6E8_FEB6).rotate_right(32)
}

/// With an even `factor`, a bit of the product depends only on lower bits, so this can be undone.
#[inline(always)]
fn round(word: u64, factor: u32) -> u64 {
    word ^ ((word & 0xffff_ffff) * u64::from(factor))
}
