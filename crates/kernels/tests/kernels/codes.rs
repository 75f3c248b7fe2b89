//! Every instruction set's matching of whole-integer codes against a test of each code.

use nilas_kernels::{Code, CodeTest, Isa, RowMask, largest_code, match_codes};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

fn check<T: Code>(most_entries: usize) {
    let mut rng = StdRng::seed_from_u64(5);
    for case in 0..200 {
        let entries = [1, 9, 128, 129, 256, 300, 1000, 2048, 2049, 70_000][case % 10].min(most_entries);
        let len = [0, 1, 64, rng.random_range(0..3000)][case / 10 % 4];
        let codes: Vec<T> = (0..len).map(|_| T::usize_as(rng.random_range(0..entries))).collect();
        let share = [0.0, 0.002, 0.5, 1.0][rng.random_range(0..4)];
        let table: RowMask = (0..entries).map(|_| rng.random_bool(share)).collect();
        let present = codes.last().map_or(0, |&code| code.into());
        // A code too wide for the type must not match the one that it would be cut down to.
        let tests = [present, present + 256, present + 65_536].map(CodeTest::Equal);
        for isa in Isa::supported() {
            assert_eq!(largest_code(isa, &codes), codes.iter().map(|&code| code.into()).max().unwrap_or(0));
            for test in tests.into_iter().chain([CodeTest::Table(&table)]) {
                let expected: RowMask = codes.iter().map(|&code| test.matches(code.into())).collect();
                assert_eq!(match_codes(isa, &codes, test), expected, "{isa:?}, {entries} entries, {len} codes");
            }
        }
    }
}

#[test]
fn codes_of_every_type_match_as_each_would_alone() {
    check::<u8>(1 << 8);
    check::<u16>(1 << 16);
    check::<u32>(usize::MAX);
}
