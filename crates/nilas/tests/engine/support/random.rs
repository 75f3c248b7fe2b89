//! Seeds for the property tests.
//!
//! `NILAS_TEST_EFFORT=20` runs twenty times as many cases, and `NILAS_TEST_SEED=7` only that one.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

fn setting(name: &str) -> Option<usize> {
    std::env::var(name).ok().map(|number| number.parse().expect(name))
}

/// How many times their usual number of cases the property tests run.
pub fn effort() -> usize {
    setting("NILAS_TEST_EFFORT").unwrap_or(1)
}

/// Runs `case` for each seed. A failing test's output ends with the seed that failed.
pub fn for_each_seed(usual: usize, mut case: impl FnMut(usize, &mut StdRng)) {
    let seeds = setting("NILAS_TEST_SEED").map_or(0..usual * effort(), |seed| seed..seed + 1);
    for seed in seeds {
        println!("NILAS_TEST_SEED={seed}");
        case(seed, &mut StdRng::seed_from_u64(seed as u64));
    }
}

pub fn pick<T: Clone>(random: &mut StdRng, choices: &[T]) -> T {
    choices[random.random_range(0..choices.len())].clone()
}
