//! The hash functions, none of them cryptographic.
//!
//! A value of up to 64 bits is mixed by 32-bit multiplies and whole-byte rotations, which AVX2 has.
//! That is a bijection, so such values never collide. Wider values go through full 64-bit products,
//! which are quicker for them even without vectors.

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
    wide: [u64; 4],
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
        Self { word: rng.random(), wide: rng.random() }
    }

    /// The hash of one word. With only four rounds, some seeds bunch up keys of some strides.
    #[inline(always)]
    pub(super) fn mix(self, word: u64) -> u64 {
        let word = round(word ^ self.word, 0x927D_87EA).rotate_right(32);
        let word = round(word, 0xDDD1_845E).rotate_right(24);
        let word = round(word, 0xE54A_0112).rotate_right(40);
        let word = round(word, 0xA0A5_6F7A).rotate_right(24);
        round(word, 0xD34F_B832)
    }

    /// The hash of two words.
    #[inline(always)]
    pub(super) fn pair(self, both: u128) -> u64 {
        finish(folded_product(both as u64 ^ self.wide[0], (both >> 64) as u64 ^ self.wide[1]))
    }

    /// The hash of four words.
    #[inline(always)]
    pub(super) fn quad(self, low: u128, high: u128) -> u64 {
        finish(self.products(low, high, self.word))
    }

    /// The hash of more than eight bytes: a sum of products, each under the key of its place.
    ///
    /// The last words overlap what came before, so no byte is read on its own.
    #[inline(always)]
    pub(super) fn long(self, bytes: &[u8]) -> u64 {
        let step = self.wide[3];
        let mut key = self.word.wrapping_add((bytes.len() as u64).wrapping_mul(step));
        let both = |chunk: &[u8; 32], key| {
            let halves = chunk.as_chunks().0;
            self.products(u128::from_le_bytes(halves[0]), u128::from_le_bytes(halves[1]), key)
        };
        finish(if bytes.len() <= 16 {
            let word = |word: Option<&[u8; 8]>| word.map_or(0, |&word| u64::from_le_bytes(word));
            folded_product(word(bytes.first_chunk()) ^ self.wide[0], word(bytes.last_chunk()) ^ key)
        } else if let Some(last) = bytes.last_chunk() {
            let mut sum = both(last, key);
            for chunk in bytes[..bytes.len() - 1].as_chunks().0 {
                key = key.wrapping_add(step);
                sum = sum.wrapping_add(both(chunk, key));
            }
            sum
        } else {
            let half = |half: Option<&[u8; 16]>| half.map_or(0, |&half| u128::from_le_bytes(half));
            self.products(half(bytes.first_chunk()), half(bytes.last_chunk()), key)
        })
    }

    #[inline(always)]
    fn products(self, low: u128, high: u128, key: u64) -> u64 {
        let product = |both: u128, lane: u64| folded_product(both as u64 ^ lane, (both >> 64) as u64 ^ key);
        product(low, self.wide[1]).wrapping_add(product(high, self.wide[2]))
    }
}

/// One product alone leaves regular keys bunched under some seeds; a second spreads them.
#[inline(always)]
fn finish(sum: u64) -> u64 {
    folded_product(sum, 0x9E37_79B9_7F4A_7C15)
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

#[inline(always)]
fn folded_product(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}
