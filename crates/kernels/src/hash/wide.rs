//! The hash of values wider than a word, in two families: AES rounds where the processor has them, and products.
//!
//! A seed keeps to one family, so equal values hash alike under it whichever instruction set is asked for.

use super::mix::Seed;

/// The longest value that a view holds within itself.
pub(super) const MAX_INLINE: usize = 12;

/// For each inline length, the bits of a view that hold the value, and the bits that hold that length.
pub(super) static VIEW_PARTS: [[u128; 2]; MAX_INLINE + 1] = {
    let (mut parts, mut len) = ([[0; 2]; MAX_INLINE + 1], 0);
    while len <= MAX_INLINE {
        parts[len] = [((1 << (8 * len)) - 1) << 32, len as u128];
        len += 1;
    }
    parts
};

/// A family of hash functions, under its keys.
pub(super) trait Wide: Copy {
    /// Runs `work`, which is inlined, with the instructions that the family needs.
    fn enabled<R>(self, work: impl FnOnce() -> R) -> R;

    /// The hash of 16 bytes.
    fn pair(self, bytes: &[u8; 16]) -> u64;

    /// The hash of 32 bytes.
    fn quad(self, bytes: &[u8; 32]) -> u64;

    /// The hash of more than eight bytes. The last words overlap what came before, so no byte is read on its own.
    fn long(self, bytes: &[u8]) -> u64;

    /// The [`pair`](Self::pair) hash of the view that holds `len` bytes of `window`, from its fifth on.
    fn inline(self, window: &[u8; 16], len: usize) -> u64;
}

/// Sums of full 64-bit products, which any processor has.
#[derive(Clone, Copy)]
pub(super) struct Products(pub(super) Seed);

impl Products {
    #[inline(always)]
    fn two(self, low: &[u8; 16], high: &[u8; 16], key: u64) -> u64 {
        product(low, self.0.wide[1], key).wrapping_add(product(high, self.0.wide[2], key))
    }

    #[inline(always)]
    fn both(self, bytes: &[u8; 32], key: u64) -> u64 {
        let halves = bytes.as_chunks().0;
        self.two(&halves[0], &halves[1], key)
    }
}

impl Wide for Products {
    #[inline(always)]
    fn enabled<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn pair(self, bytes: &[u8; 16]) -> u64 {
        finish(product(bytes, self.0.wide[0], self.0.wide[1]))
    }

    #[inline(always)]
    fn quad(self, bytes: &[u8; 32]) -> u64 {
        finish(self.both(bytes, self.0.word))
    }

    /// Each product is under the key of its place.
    #[inline(always)]
    fn long(self, bytes: &[u8]) -> u64 {
        let step = self.0.wide[3];
        let mut key = self.0.word.wrapping_add((bytes.len() as u64).wrapping_mul(step));
        finish(match (bytes.first_chunk(), bytes.last_chunk(), bytes.last_chunk()) {
            (_, _, Some(last)) => {
                let mut sum = self.both(last, key);
                for chunk in bytes[..bytes.len() - 1].as_chunks().0 {
                    key = key.wrapping_add(step);
                    sum = sum.wrapping_add(self.both(chunk, key));
                }
                sum
            }
            (Some(first), Some(last), None) if bytes.len() > 16 => self.two(first, last, key),
            _ => {
                let [first, last] = end_words(bytes);
                folded_product(first ^ self.0.wide[0], last ^ key)
            }
        })
    }

    #[inline(always)]
    fn inline(self, window: &[u8; 16], len: usize) -> u64 {
        self.pair(&(u128::from_le_bytes(*window) & VIEW_PARTS[len][0] | len as u128).to_le_bytes())
    }
}

/// The first and the last eight of at least as many bytes.
#[inline(always)]
pub(super) fn end_words(bytes: &[u8]) -> [u64; 2] {
    let word = |word: Option<&[u8; 8]>| word.map_or(0, |&word| u64::from_le_bytes(word));
    [word(bytes.first_chunk()), word(bytes.last_chunk())]
}

#[inline(always)]
fn product(bytes: &[u8; 16], low_key: u64, high_key: u64) -> u64 {
    let [low, high] = end_words(bytes);
    folded_product(low ^ low_key, high ^ high_key)
}

/// One product alone leaves regular keys bunched under some seeds; a second spreads them.
#[inline(always)]
fn finish(sum: u64) -> u64 {
    folded_product(sum, 0x9E37_79B9_7F4A_7C15)
}

#[inline(always)]
fn folded_product(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

/// Evaluates `$work` with `$wide` as the family of `$seed`.
macro_rules! with_family {
    ($seed:expr, |$wide:ident| $work:expr) => {
        match $seed {
            #[cfg(target_arch = "x86_64")]
            seed if let Some($wide) = super::aes::Rounds::of(seed) => $work,
            seed => {
                let $wide = super::wide::Products(seed);
                $work
            }
        }
    };
}
pub(super) use with_family;
