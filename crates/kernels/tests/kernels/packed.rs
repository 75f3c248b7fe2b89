//! Every instruction set's unpacking and matching against the codes that were packed.

use nilas_kernels::{CodeTest, Isa, Packed, RowMask};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::masks::{mask_of, random_bits};

/// The codes end to end, followed by `slack` bytes of ones that must never be taken for codes.
fn pack(codes: &[u32], width: usize, slack: usize) -> Vec<u8> {
    let mut bytes = vec![u8::MAX; (codes.len() * width).div_ceil(8) + slack];
    for bit in (0..codes.len() * width).filter(|bit| codes[bit / width] >> (bit % width) & 1 == 0) {
        bytes[bit / 8] &= !(1 << (bit % 8));
    }
    bytes
}

#[test]
fn every_width_unpacks_and_matches_from_any_start() {
    let mut rng = StdRng::seed_from_u64(11);
    for (width, case) in (0..=32).flat_map(|width| (0..40).map(move |case| (width, case))) {
        let entries = [1, 9, 256, 257, 512, 513, 5000, u64::MAX][case % 8].min(1 << width);
        let codes: Vec<u32> = (0..rng.random_range(1..700)).map(|_| rng.random_range(0..entries) as u32).collect();
        let bytes = pack(&codes, width, [0, 3, 100][case % 3]);
        let start = rng.random_range(0..codes.len());
        let range = start..rng.random_range(start..=codes.len());
        let (packed, wanted) = (Packed::new(&bytes, width), &codes[range.clone()]);
        let table = random_bits(&mut rng, entries.min(5000) as usize);
        let table_mask = mask_of(&table);
        for isa in Isa::supported() {
            let mut unpacked = vec![7];
            packed.unpack(isa, range.clone(), &mut unpacked);
            assert_eq!(unpacked, [&[7], wanted].concat(), "{isa:?}, width {width}");

            let mut hits = RowMask::filled(3, true);
            let largest = packed.matches(isa, range.clone(), CodeTest::Equal(codes[start]), &mut hits);
            assert_eq!(largest, wanted.iter().copied().max().unwrap_or(0), "{isa:?}, width {width}");
            assert_eq!(hits, [true; 3].into_iter().chain(wanted.iter().map(|&code| code == codes[start])).collect());

            // Codes past the table may give any bit, but must show in the largest code.
            hits.reset();
            assert_eq!(packed.matches(isa, range.clone(), CodeTest::Table(&table_mask), &mut hits), largest);
            for (row, &code) in wanted.iter().enumerate() {
                assert!(table.get(code as usize).is_none_or(|&bit| hits.get(row) == bit), "{isa:?}, width {width}");
            }
        }
    }
}

#[test]
fn a_match_past_the_width_of_the_codes_is_no_code() {
    let codes: Vec<u32> = (0..256).collect();
    let bytes = pack(&codes, 8, 0);
    let table: RowMask = (0..600).map(|entry| entry == 256 + 5 || entry == 512 + 9).collect();
    for isa in Isa::supported() {
        for test in [CodeTest::Equal(256 + 5), CodeTest::Table(&table), CodeTest::Table(&table.slice(0..300).to_mask())]
        {
            let mut hits = RowMask::default();
            Packed::new(&bytes, 8).matches(isa, 0..256, test, &mut hits);
            assert_eq!(hits, RowMask::filled(256, false), "{isa:?}");
        }
    }
}
