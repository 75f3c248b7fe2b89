//! The hash function: a value is digested to one word, which is then mixed with the seed.
//!
//! Mixing uses only 32-bit multiplies and whole-byte rotations, each a single AVX2 instruction.
//! It is a bijection, so values of up to 64 bits never collide. It is not cryptographic.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

/// The hash of NULL in one column, under every seed.
// All ones, so that a mask of the NULL rows can simply be ORed in.
pub const NULL_HASH: u64 = u64::MAX;

/// The key of the hash function. Each hash table takes its own, so that rows that leave one table
/// in hash order do not pile up in the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seed {
    word: u64,
    halves: [u32; 2],
    bytes: [u64; 3],
}

impl Seed {
    /// A fresh, unpredictable seed.
    pub fn random() -> Self {
        Self::draw(&mut rand::rng())
    }

    /// A seed that is the same for the same `number`, within one build.
    pub fn fixed(number: u64) -> Self {
        Self::draw(&mut StdRng::seed_from_u64(number))
    }

    fn draw(rng: &mut impl Rng) -> Self {
        let halves = rng.random::<[u32; 2]>().map(|half| half | 0x8000_0001);
        Self { word: rng.random(), halves, bytes: rng.random() }
    }

    /// The hash of a digest. With only four rounds, some seeds bunch up keys of some strides.
    #[inline(always)]
    pub(super) fn mix(self, digest: u64) -> u64 {
        let word = round(digest ^ self.word, 0x927D_87EA).rotate_right(32);
        let word = round(word, 0xDDD1_845E).rotate_right(24);
        let word = round(word, 0xE54A_0112).rotate_right(40);
        let word = round(word, 0xA0A5_6F7A).rotate_right(24);
        round(word, 0xD34F_B832)
    }

    /// The digest of two words, which is `low` itself where `high` is zero.
    #[inline(always)]
    pub(super) fn digest_pair(self, low: u64, high: u64) -> u64 {
        let [a, b] = self.halves.map(u64::from);
        low ^ ((high & 0xffff_ffff) * a) ^ ((high >> 32) * b).rotate_right(32)
    }

    /// The digest of more than eight bytes: a sum of products, each under the key of its place.
    #[inline(always)]
    pub(super) fn digest_long(self, bytes: &[u8]) -> u64 {
        let [left, mut right, step] = self.bytes;
        let word = |bytes: &[u8], at: usize| bytes[at..].first_chunk().map_or(0, |&word| u64::from_le_bytes(word));
        let mut sum = (bytes.len() as u64).wrapping_mul(step);
        let mut rest = bytes;
        while rest.len() > 16 {
            sum = sum.wrapping_add(folded_product(word(rest, 0) ^ left, word(rest, 8) ^ right));
            right = right.wrapping_add(step);
            rest = &rest[16..];
        }
        // The last words overlap what came before, so no byte is read on its own.
        let (a, b) = (word(bytes, bytes.len().saturating_sub(16)), word(bytes, bytes.len() - 8));
        sum.wrapping_add(folded_product(a ^ left, b ^ right))
    }
}

/// The hash of a sequence so far, extended by the hash of its next element. Order matters.
#[inline(always)]
pub(super) fn combine(so_far: u64, next: u64) -> u64 {
    round(so_far, 0xD6E8_FEB6).rotate_right(32).wrapping_add(next)
}

/// With an even `factor`, a bit of the product depends only on lower bits, so this can be undone.
#[inline(always)]
fn round(word: u64, factor: u32) -> u64 {
    word ^ ((word & 0xffff_ffff) * u64::from(factor))
}

#[inline(always)]
fn folded_product(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}
