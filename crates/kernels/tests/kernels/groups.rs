//! The grouper and the reductions, against a map and plain loops.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, StringViewArray, UInt32Array};
use arrow::datatypes::{Int64Type, UInt32Type};
use nilas_kernels::{GroupCounts, GroupShortcuts, Grouper, Isa, Reduction, StringIds, reduce};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

/// One word of some rows: ascending, drifting, wide, or at either end of its type.
fn word(random: &mut StdRng, shape: usize, rows: usize, next: &mut i64) -> Vec<i64> {
    let run = random.random_range(1..6);
    let mut value = || match shape {
        0 => {
            *next += random.random_range(0..3);
            *next
        }
        1 => random.random_range(-3..4),
        2 => {
            *next -= 1;
            *next / 7 + random.random_range(0..9)
        }
        3 => random.random_range(0..300i64).wrapping_mul(0x0123_4567_89ab_cdef),
        4 => i64::MAX.wrapping_add(random.random_range(-2..3)),
        _ => i64::MIN + random.random_range(0..5),
    };
    std::iter::repeat_with(|| std::iter::repeat_n(value(), run)).flatten().take(rows).collect()
}

#[test]
fn groups_are_numbered_as_they_first_appear_whatever_the_keys_do() {
    let mut all = GroupCounts::default();
    for (isa, seed) in Isa::supported().into_iter().flat_map(|isa| (0..300).map(move |seed| (isa, seed))) {
        let random = &mut StdRng::seed_from_u64(seed);
        let shortcuts = GroupShortcuts { arrays: seed % 5 != 0, runs: seed % 7 != 0 };
        let (mut grouper, mut model, mut groups) = (Grouper::new(isa, shortcuts), HashMap::new(), Vec::new());
        let mut shapes = Vec::from_iter((0..random.random_range(1..4)).map(|_| (random.random_range(0..6), 0)));
        for _ in 0..12 {
            match random.random_range(0..12) {
                0 if shapes.len() < 5 => shapes.push((1, 0)),
                1 => shapes[0].0 = random.random_range(0..6),
                _ => {}
            }
            let rows = random.random_range(1..200);
            let words = Vec::from_iter(shapes.iter_mut().map(|(shape, next)| word(random, *shape, rows, next)));
            grouper.assign(&Vec::from_iter(words.iter().map(Vec::as_slice)), &mut groups);
            let expected = (0..rows).map(|row| {
                let key: [i64; 5] = std::array::from_fn(|index| words.get(index).map_or(0, |word| word[row]));
                let next = model.len();
                *model.entry(key).or_insert(next)
            });
            assert_eq!(groups, Vec::from_iter(expected), "seed {seed} on {isa:?}");
        }
        let counts = grouper.counts();
        assert!((shortcuts.arrays || counts.by_array == 0) && (shortcuts.runs || counts.by_run == 0));
        all.by_array += counts.by_array;
        all.by_run += counts.by_run;
        all.by_hash += counts.by_hash;
        let keys = grouper.into_keys();
        assert!(model.iter().all(|(key, &group)| keys.iter().zip(key).all(|(word, value)| word[group] == *value)));
    }
    assert!(all.by_array > 10_000 && all.by_run > 10_000 && all.by_hash > 10_000, "{all:?}");
}

#[test]
fn without_lookups_only_neighbours_share_a_group() {
    let mut grouper = Grouper::without_lookups(Isa::best(), GroupShortcuts { arrays: true, runs: true });
    let mut groups = Vec::new();
    grouper.assign(&[&[5, 5, 2, 5]], &mut groups);
    assert_eq!(groups, [0, 0, 1, 2]);
    grouper.assign(&[&[5, 2]], &mut groups);
    assert_eq!(groups, [2, 3]);
}

#[test]
fn strings_that_share_a_prefix_or_a_place_in_their_buffers_are_told_apart() {
    let (mut ids, mut seen) = (StringIds::default(), Vec::new());
    for batch in 0..40 {
        // Every other batch has runs.
        let run = 1 + batch % 2 * 15;
        let text = |row: usize| format!("{}{}", "é".repeat(row / run % 9), (row / run + batch * 13) % 101);
        let texts = StringViewArray::from_iter((0..200).map(|row| (row % 17 != 3).then(|| text(row))));
        let numbers = ids.assign(Isa::best(), &(Arc::new(texts.clone()) as ArrayRef)).unwrap();
        seen.extend(texts.iter().zip(numbers).filter_map(|(text, number)| Some((text?.to_owned(), number))));
    }
    let values = ids.into_values();
    assert!(seen.iter().all(|(text, number)| values.as_string_view().value(*number as usize) == text));
    assert_eq!(values.len(), HashMap::<_, _>::from_iter(seen).len());
}

#[test]
fn reductions_agree_with_plain_loops() {
    let random = &mut StdRng::seed_from_u64(1);
    for (isa, rows) in Isa::supported().into_iter().flat_map(|isa| (1..150).map(move |rows| (isa, rows))) {
        let longs = Vec::from_iter((0..rows).map(|_| random.random::<i64>()));
        let of = |how| reduce(isa, how, &Int64Array::from(longs.clone())).unwrap().as_primitive::<Int64Type>().value(0);
        for shift in [0, 3, 40] {
            let terms = Int64Array::from_iter_values(longs.iter().map(|value| value >> shift));
            let exact: i128 = terms.values().iter().map(|&term| i128::from(term)).sum();
            let sum = reduce(isa, Reduction::Sum, &terms).map(|sum| sum.as_primitive::<Int64Type>().value(0));
            assert_eq!(sum, exact.try_into().ok());
        }
        assert_eq!(Some(&of(Reduction::Min)), longs.iter().min());
        assert_eq!(Some(&of(Reduction::Max)), longs.iter().max());
        let unsigned = UInt32Array::from_iter_values(longs.iter().map(|&value| value as u32));
        let greatest = reduce(isa, Reduction::Max, &unsigned).unwrap();
        assert_eq!(greatest.as_primitive::<UInt32Type>().values().first(), unsigned.values().iter().max());
    }
    assert!(reduce(Isa::best(), Reduction::Min, &Int64Array::from(vec![Some(1), None])).is_none());
}
