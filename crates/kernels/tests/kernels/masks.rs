//! Row masks against a vector of booleans.

use nilas_kernels::RowMask;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

/// Bits of a random density, with stretches that are all set or all clear.
pub fn random_bits(rng: &mut StdRng, len: usize) -> Vec<bool> {
    let mut bits = Vec::new();
    while bits.len() < len {
        let density = [0.0, 0.02, 0.5, 0.93, 1.0][rng.random_range(0..5)];
        bits.extend((0..rng.random_range(1..200)).map(|_| rng.random_bool(density)));
    }
    bits.truncate(len);
    bits
}

pub fn mask_of(bits: &[bool]) -> RowMask {
    bits.iter().copied().collect()
}

fn cases(mut check: impl FnMut(&mut StdRng, Vec<bool>, std::ops::Range<usize>)) {
    let mut rng = StdRng::seed_from_u64(7);
    for len in (0..3000).map(|case| case % 400) {
        let (bits, start) = (random_bits(&mut rng, len), rng.random_range(0..=len));
        let end = rng.random_range(start..=len);
        check(&mut rng, bits, start..end);
    }
}

#[test]
fn slices_count_and_list_their_own_bits_only() {
    cases(|_, bits, range| {
        let (mask, expected) = (mask_of(&bits), &bits[range.clone()]);
        assert!(bits.iter().enumerate().all(|(row, &bit)| mask.get(row) == bit));
        let (slice, mut listed) = (mask.slice(range), Vec::new());
        slice.for_each_set(|row| listed.push(row));
        assert_eq!(listed, (0..expected.len()).filter(|&row| expected[row]).collect::<Vec<_>>());
        assert_eq!((slice.count(), slice.any()), (listed.len(), !listed.is_empty()));
        assert_eq!(slice.to_mask(), mask_of(expected));
    });
}

#[test]
fn arrow_buffers_round_trip_at_any_offset() {
    cases(|_, bits, range| {
        let buffer = mask_of(&bits).into_buffer().slice(range.start, range.len());
        assert_eq!(buffer.iter().collect::<Vec<_>>(), bits[range.clone()]);
        assert_eq!(RowMask::from_buffer(&buffer), mask_of(&bits[range]));
    });
}

#[test]
fn runs_and_bytes_append_at_any_offset() {
    cases(|rng, mut bits, range| {
        let (mut mask, set) = (mask_of(&bits), rng.random());
        mask.push_run(set, range.len());
        bits.extend(vec![set; range.len()]);
        let bytes: Vec<u8> = (0..60).map(|_| rng.random()).collect();
        mask.push_bytes(&bytes, range.end);
        bits.extend((0..range.end).map(|bit| bytes[bit / 8] >> (bit % 8) & 1 == 1));
        assert_eq!(mask, mask_of(&bits));
    });
}

#[test]
fn clearing_intersecting_and_inverting_touch_their_rows_only() {
    cases(|rng, mut bits, range| {
        let (mut mask, keep) = (mask_of(&bits), random_bits(rng, range.len() + 5));
        mask.intersect(range.start, mask_of(&keep).slice(5..keep.len()));
        bits[range.clone()].iter_mut().zip(&keep[5..]).for_each(|(bit, keep)| *bit &= keep);
        assert_eq!(mask, mask_of(&bits));
        mask.invert();
        bits.iter_mut().for_each(|bit| *bit = !*bit);
        mask.clear_range(range.clone());
        bits[range].fill(false);
        assert_eq!(mask, mask_of(&bits));
    });
}

#[test]
fn refining_and_selecting_are_inverse() {
    cases(|rng, bits, _| {
        let (mask, other) = (mask_of(&bits), random_bits(rng, bits.len()));
        let mut selected = RowMask::default();
        selected.push_selected(mask_of(&other).bits(), mask.bits());
        assert_eq!(selected, other.iter().zip(&bits).filter(|(_, set)| **set).map(|(bit, _)| *bit).collect());
        let mut refined = mask.clone();
        refined.refine(selected.bits());
        assert_eq!(refined, bits.iter().zip(&other).map(|(a, b)| a & b).collect());
    });
}

#[test]
fn words_and_tests_append_at_any_offset() {
    cases(|rng, mut bits, range| {
        let (mut mask, words) = (mask_of(&bits), [(); 7].map(|()| rng.random::<u64>()));
        mask.push_words(range.len(), |index| words[index]);
        bits.extend((0..range.len()).map(|bit| words[bit / 64] >> (bit % 64) & 1 == 1));
        assert_eq!(mask, mask_of(&bits));
        assert_eq!(RowMask::from_test(&bits, |bit| bit), mask);
    });
}
