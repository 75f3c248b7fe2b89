//! Runs each target on its seeds and on some mutations of them, and keeps the faults that were found.

mod manifests;
mod pages;

use std::panic::catch_unwind;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::{Outcome, TARGETS};

const MUTATIONS: u64 = 300;

fn mutated(seeds: &[Vec<u8>], rng: &mut StdRng) -> Vec<u8> {
    let mut input = seeds[rng.random_range(0..seeds.len())].clone();
    let other = &seeds[rng.random_range(0..seeds.len())];
    let (at, from) = (rng.random_range(0..input.len()), rng.random_range(0..other.len()));
    let len = rng.random_range(1..12usize);
    match rng.random_range(0..4) {
        0 => input[at] ^= 1u8 << rng.random_range(0..8u32),
        1 => input[at] = [0, 1, 0x7f, 0xff][len % 4],
        2 => input = [&input[..at], &input[input.len().min(at + len)..]].concat(),
        _ => input = [&input[..at], &other[from..other.len().min(from + len)], &input[at..]].concat(),
    }
    input
}

/// Every seed must be read, and some mutations must be read and some refused, or the target is too shallow.
fn exercise(name: &str, has_reference: bool) {
    let target = TARGETS.iter().find(|target| target.name == name).unwrap();
    let run = |input: &[u8]| {
        catch_unwind(|| (target.run)(input)).unwrap_or_else(|_| panic!("a fault on b\"{}\"", input.escape_ascii()))
    };
    let (seeds, mut agreed) = ((target.seeds)(), 0);
    for seed in &seeds {
        let outcome = run(seed);
        assert_ne!(outcome, Outcome::Refused, "{}", seed.escape_ascii());
        agreed += usize::from(outcome == Outcome::Agreed);
    }
    assert!(!has_reference || agreed * 4 > seeds.len(), "{agreed} of {} seeds were compared", seeds.len());
    let outcomes = (0..MUTATIONS).map(|seed| run(&mutated(&seeds, &mut StdRng::seed_from_u64(seed))));
    let refused = outcomes.filter(|outcome| *outcome == Outcome::Refused).count() as u64;
    assert!((5..MUTATIONS - 5).contains(&refused), "{refused} mutations were refused");
}

#[test]
fn mutated_pages() {
    exercise("pages", true);
}

#[test]
fn mutated_levels() {
    exercise("levels", true);
}

#[test]
fn mutated_vectors() {
    exercise("vectors", true);
}

#[test]
fn mutated_manifests() {
    exercise("manifests", true);
}

#[test]
fn mutated_sql() {
    exercise("sql", false);
}
