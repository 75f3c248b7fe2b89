//! `PositionSet` against the `roaring` crate, and against damaged bytes.

use nilas_kernels::{PositionSet, PositionSetBuilder, RowMask};
use rand::prelude::*;
use roaring::RoaringTreemap;

const SPAN: u64 = 1 << 16;
/// Neighbours across 2^16 and 2^32, and the very last container.
const BASES: [u64; 7] = [0, SPAN, 2 * SPAN, (1 << 32) - SPAN, 1 << 32, 1 << 50, u64::MAX - (SPAN - 1)];

fn random_oracle(rng: &mut StdRng) -> RoaringTreemap {
    let mut oracle = RoaringTreemap::new();
    for base in BASES {
        match rng.random_range(0..7) {
            0 => {}
            1 => drop(oracle.insert_range(base..=base + (SPAN - 1))),
            2 => {
                for _ in 0..*[1, 5, 400].choose(rng).unwrap() {
                    let first = rng.random_range(0..SPAN);
                    oracle.insert_range(base + first..=base + (first + rng.random_range(0..200)).min(SPAN - 1));
                }
            }
            3 => oracle.extend([base, base + (SPAN - 1)]),
            _ => {
                let count = *[1, 300, 4095, 4096, 4097, 9000].choose(rng).unwrap();
                let mut lows = rand::seq::index::sample(rng, SPAN as usize, count).into_vec();
                lows.sort_unstable();
                oracle.extend(lows.into_iter().map(|low| base + low as u64));
            }
        }
    }
    if rng.random_bool(0.7) {
        oracle.optimize();
    }
    oracle
}

fn portable(oracle: &RoaringTreemap) -> Vec<u8> {
    let mut bytes = Vec::new();
    oracle.serialize_into(&mut bytes).unwrap();
    bytes
}

fn build(positions: &[u64], batch: usize) -> PositionSet {
    let mut builder = PositionSetBuilder::default();
    positions.chunks(batch).for_each(|chunk| builder.extend(chunk));
    builder.finish()
}

fn assert_agrees(set: &PositionSet, oracle: &RoaringTreemap, rng: &mut StdRng) {
    assert_eq!((set.len(), set.is_empty()), (oracle.len(), oracle.is_empty()));
    assert_eq!(set.count_in(0..u64::MAX) + u64::from(set.contains(u64::MAX)), oracle.len());
    for round in 0..40 {
        let reach = if round == 0 { 3 * SPAN } else { *[2, 70, 200, 9000].choose(rng).unwrap() };
        let edge = BASES.choose(rng).unwrap().saturating_add(*[0, SPAN, 12_345].choose(rng).unwrap());
        let start = edge.saturating_sub(rng.random_range(0..reach));
        let len = rng.random_range(0..=reach).min((u64::MAX - start).saturating_add(1));
        let deleted: Vec<bool> = (0..len).map(|row| oracle.contains(start + row)).collect();

        let cleared = if rng.random() { 0 } else { rng.random::<u64>() };
        let wanted = |row: usize| cleared >> (row % 61) & 1 == 0;
        let mut mask: RowMask = (0..deleted.len()).map(wanted).collect();
        set.clear_deleted(start, &mut mask);
        let expected: RowMask = deleted.iter().enumerate().map(|(row, &gone)| wanted(row) && !gone).collect();
        assert!(mask == expected, "{len} rows from {start}");

        if let Some(end) = start.checked_add(len) {
            assert_eq!(set.count_in(start..end), deleted.iter().filter(|&&gone| gone).count() as u64);
            assert_eq!(set.count_in(end..start), 0);
        }
        for (row, &gone) in deleted.iter().enumerate().take(70) {
            assert_eq!(set.contains(start + row as u64), gone);
        }
    }
}

#[test]
fn portable_bytes_read_as_roaring_wrote_them() {
    for seed in 0..60 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let oracle = random_oracle(rng);
        assert_agrees(&PositionSet::from_portable(&portable(&oracle)).unwrap(), &oracle, rng);
    }
}

#[test]
fn the_builder_takes_any_order_and_repeats() {
    for seed in 0..30 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let oracle = random_oracle(rng);
        let mut positions: Vec<u64> = oracle.iter().collect();
        if seed % 3 != 0 {
            positions.extend_from_within(..positions.len() / 2);
        }
        if seed % 3 == 2 {
            positions.shuffle(rng);
        }
        let batch = *[1, 17, 8192, usize::MAX].choose(rng).unwrap();
        assert_agrees(&build(&positions, batch), &oracle, rng);
    }
}

#[test]
fn a_union_holds_what_any_part_holds() {
    for seed in 0..40 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let oracles: Vec<_> = (0..seed % 4).map(|_| random_oracle(rng)).collect();
        let sets: Vec<_> = oracles.iter().map(|part| PositionSet::from_portable(&portable(part)).unwrap()).collect();
        let all = oracles.iter().fold(RoaringTreemap::new(), |all, part| all | part);
        assert_agrees(&PositionSet::union(&sets.iter().collect::<Vec<_>>()), &all, rng);
    }
}

#[test]
fn a_bitmap_that_repeats_left_sparse_joins_a_small_union() {
    let evens: Vec<u64> = (0..5000).map(|index| index % 1000 * 2).collect();
    let union = PositionSet::union(&[&build(&evens, 100), &build(&[1, 2], 2)]);
    assert_agrees(&union, &evens.into_iter().chain([1]).collect(), &mut StdRng::seed_from_u64(0));
}

#[test]
fn rows_past_the_last_position_are_left_alone() {
    let mut mask = RowMask::filled(4, true);
    build(&[0, 1, u64::MAX], 3).clear_deleted(u64::MAX - 1, &mut mask);
    assert_eq!(mask, [true, false, true, true].into_iter().collect());
}

#[test]
fn memory_follows_the_input() {
    let scattered: Vec<u64> = (0..10_000).map(|index| index << 20).collect();
    assert!((20_000..640_000).contains(&build(&scattered, 100).memory_size()));
    let solid: Vec<u64> = (0..1 << 20).collect();
    let set = build(&solid, 8192);
    assert!(PositionSet::union(&[&set, &set]).memory_size() < 1000);
}

/// One bucket under the upper bits zero, from the 16-bit words of its bitmap.
fn bucket(words: &[u16]) -> Vec<u8> {
    [1, 0, 0, 0, 0, 0].iter().chain(words).flat_map(|word| word.to_le_bytes()).collect()
}

/// A bitmap of one run container that claims `len` values.
fn runs(len: u16, pairs: &[u16]) -> Vec<u8> {
    let mut bytes = bucket(&[12347, 0]);
    bytes.push(1);
    bytes.extend([0, len - 1, pairs.len() as u16 / 2].iter().chain(pairs).flat_map(|word| word.to_le_bytes()));
    bytes
}

#[test]
fn empty_buckets_and_touching_runs_are_read() {
    assert!(PositionSet::from_portable(&[0; 8]).unwrap().is_empty());
    assert!(PositionSet::from_portable(&bucket(&[12346, 0, 0, 0])).unwrap().is_empty());
    assert_eq!(PositionSet::from_portable(&runs(4, &[5, 1, 7, 1])).unwrap().count_in(6..8), 2);
}

#[test]
fn each_kind_of_damage_is_named() {
    let mut repeated = bucket(&[12346, 0, 0, 0, 0, 0, 12346, 0, 0, 0]);
    repeated[0] = 2;
    let cases = [
        (vec![0xff; 40], "claims 18446744073709551615 buckets"),
        (repeated, "bucket 0 is out of order"),
        (bucket(&[999, 0, 0, 0]), "unknown cookie 999"),
        (bucket(&[12346, 0, 0xffff, 0xffff]), "ends within the container headers"),
        (bucket(&[12346, 0, 0, 0, 0]), "2 bytes follow"),
        (bucket(&[12346, 0, 2, 0, 1, 0, 1, 0, 24, 0, 26, 0, 7, 7]), "position 65536 is out of order"),
        (bucket(&[12346, 0, 1, 0, 0, 1, 16, 0, 7, 7]), "values out of order"),
        (bucket(&[&[12346, 0, 1, 0, 0, 5000, 16, 0][..], &[1; 4096]].concat()), "holds 4096 values but claims 5001"),
        (runs(4, &[5, 1, 6, 1]), "overlap"),
        (runs(2, &[0xffff, 1]), "past its end"),
        (runs(9, &[5, 1]), "holds 2 values but claims 9"),
        (runs(1, &[]), "holds 0 values but claims 1"),
    ];
    for (bytes, expected) in cases {
        let error = PositionSet::from_portable(&bytes).unwrap_err();
        assert!(error.contains(expected), "{error:?} lacks {expected:?}");
    }
}

#[test]
fn cut_bytes_are_refused_and_changed_bytes_never_misread() {
    let rng = &mut StdRng::seed_from_u64(1);
    let mut oracle: RoaringTreemap = [3, 9, 500, SPAN + 1, 9 * SPAN, 1 << 32, (1 << 32) + 4].into_iter().collect();
    oracle.insert_range(2 * SPAN + 5..2 * SPAN + 900);
    oracle.extend((0..5000).map(|index| (1 << 50) + index * 3));
    oracle.optimize();
    let bytes = portable(&oracle);
    for len in 0..bytes.len() {
        assert!(PositionSet::from_portable(&bytes[..len]).is_err(), "cut to {len}");
    }
    let mut accepted = 0;
    for place in 0..160 {
        let mut changed = bytes.clone();
        changed[place] ^= 1 << rng.random_range(0..8);
        if let Ok(set) = PositionSet::from_portable(&changed) {
            assert_agrees(&set, &RoaringTreemap::deserialize_from(&changed[..]).unwrap(), rng);
            accepted += 1;
        }
    }
    assert!((1..100).contains(&accepted), "{accepted}");
}
