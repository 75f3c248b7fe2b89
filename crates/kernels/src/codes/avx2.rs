//! Thirty-two codes of one or two bytes at a time. A table is looked up by byte shuffles, 128 entries to each.

use std::arch::x86_64::*;

use super::Code;
use crate::{CodeTest, RowMask};

/// The place of a code's byte in the table must itself fit a byte.
const MAX_TABLE_ENTRIES: usize = 2048;

/// `None` for codes or a table that these loops do not serve.
#[target_feature(enable = "avx2")]
pub(super) fn matches<T: Code>(codes: &[T], test: CodeTest) -> Option<RowMask> {
    match (size_of::<T>(), test) {
        (1 | 2, CodeTest::Equal(code)) => {
            let wanted = _mm256_set1_epi16(u16::try_from(code).ok()? as i16);
            Some(each_word(codes, |a, b| {
                _mm256_packs_epi16(_mm256_cmpeq_epi16(a, wanted), _mm256_cmpeq_epi16(b, wanted))
            }))
        }
        (1 | 2, CodeTest::Table(table)) if table.len() <= MAX_TABLE_ENTRIES => Some(in_table(codes, table)),
        _ => None,
    }
}

#[target_feature(enable = "avx2")]
fn in_table<T: Code>(codes: &[T], table: &RowMask) -> RowMask {
    // Each 128 entries of which some pass, and the place of their first byte.
    let mut parts = Vec::new();
    for (index, words) in table.words().chunks(2).enumerate() {
        let (low, high) = (words[0] as i64, words.get(1).map_or(0, |&word| word as i64));
        if low | high != 0 {
            parts.push((_mm256_setr_epi64x(low, high, low, high), _mm256_set1_epi8((index * 16) as i8)));
        }
    }
    let (bits, seven) = (_mm256_set1_epi64x(0x8040_2010_0804_0201_u64 as i64), _mm256_set1_epi16(7));
    each_word(codes, |a, b| {
        let places = _mm256_packus_epi16(_mm256_srli_epi16::<3>(a), _mm256_srli_epi16::<3>(b));
        let mut bytes = _mm256_setzero_si256();
        for &(entries, first) in &parts {
            // A place in another part ends with its top bit set, for which a shuffle gives zero.
            let within = _mm256_adds_epu8(_mm256_xor_si256(places, first), _mm256_set1_epi8(0x70));
            bytes = _mm256_or_si256(bytes, _mm256_shuffle_epi8(entries, within));
        }
        let bit = _mm256_packus_epi16(_mm256_and_si256(a, seven), _mm256_and_si256(b, seven));
        let bit = _mm256_shuffle_epi8(bits, bit);
        _mm256_cmpeq_epi8(_mm256_and_si256(bytes, bit), bit)
    })
}

/// `test` gets two registers of 16-bit codes, and packs them into bytes whose sign is set where they match.
#[inline]
#[target_feature(enable = "avx2")]
fn each_word<T: Code>(codes: &[T], test: impl Fn(__m256i, __m256i) -> __m256i) -> RowMask {
    assert!(size_of::<T>() <= 2);
    let word = |codes: &[T; 64]| {
        let load = |quarter: usize| {
            let from = codes[quarter * 16..][..16].as_ptr();
            // SAFETY: `from` has sixteen codes of one or two bytes, which is what the load reads.
            unsafe {
                match size_of::<T>() {
                    1 => _mm256_cvtepu8_epi16(_mm_loadu_si128(from.cast())),
                    _ => _mm256_loadu_si256(from.cast()),
                }
            }
        };
        // Packing leaves the groups of eight interleaved.
        let half = |a, b| u64::from(_mm256_movemask_epi8(_mm256_permute4x64_epi64::<0b1101_1000>(test(a, b))) as u32);
        half(load(0), load(1)) | half(load(2), load(3)) << 32
    };
    let (whole, rest) = codes.as_chunks::<64>();
    let mut matches = RowMask::filled(whole.len() * 64, false);
    for (slot, codes) in matches.words_mut().iter_mut().zip(whole) {
        *slot = word(codes);
    }
    let mut last = [T::default(); 64];
    last[..rest.len()].copy_from_slice(rest);
    matches.push_word(word(&last), rest.len());
    matches
}
