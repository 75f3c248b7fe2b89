//! Damaged files and files from the future: an error that names the file, or the right rows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use nilas_scan::{Error, ErrorKind};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use vortex::array::{ArrayRef as Encoded, VortexSessionExecute};
use vortex::compressor::BtrBlocksCompressor;

use crate::handmade::{Handmade, SESSION, dictionary, encoded};
use crate::support::{fixture, open, read_all, write};

fn failure(bytes: &[u8]) -> Error {
    let error = open(bytes).and_then(|file| read_all(&*file)).unwrap_err();
    assert!(error.to_string().contains("sample.vortex"), "{error}");
    error
}

fn numbers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

fn compressed(values: &ArrayRef) -> Encoded {
    let compressor = BtrBlocksCompressor::from_session(&SESSION);
    compressor.compress(&encoded(values, false), &mut SESSION.create_execution_ctx()).unwrap()
}

#[test]
fn a_negative_or_too_large_code_is_an_error() {
    use DataType::*;
    // As an unsigned byte, -1 would name the 256th of these 300 values, and 2^32 cut to 32 bits the first.
    for (code_type, code) in [(Int8, -1), (Int16, -1), (Int32, -1), (Int64, -1), (UInt16, 300), (UInt64, 1 << 32)] {
        let mut file = Handmade::new();
        let codes = file.flat(&encoded(&cast(&numbers([0, 5, code, 7]), &code_type).unwrap(), false));
        let column = dictionary(file.flat(&encoded(&numbers(0..300), false)), codes);
        let error = failure(&file.with_column(column)).to_string();
        assert!(error.contains("column \"c\": a code lies outside its dictionary of 300"), "{code_type}: {error}");
    }
}

#[test]
fn a_dictionary_longer_than_its_layout_claims_rules_nothing_out() {
    let words = |word: fn(i64) -> String, count| Arc::new(StringViewArray::from_iter_values((0..count).map(word))) as _;
    let dictionaries: [ArrayRef; 7] = [
        words(|n| format!("C{n}"), 4),
        words(|n| format!("a longer value, number {}", n * n), 300),
        words(|n| "x".repeat(99 - n as usize), 100),
        numbers(0..2000),
        numbers((0..2000).map(|n| (n * 7 + 3) % 2000)),
        numbers((1..=2000).map(|n| 5000 + n * 7 % 2000)),
        cast(&numbers((0..2000).map(|n| (n * 7 + 3) % 2000)), &DataType::Float64).unwrap(),
    ];
    for values in &dictionaries {
        for array in [encoded(values, false), compressed(values)] {
            let claiming = |entries| {
                let mut file = Handmade::new();
                let codes = file.flat(&encoded(&numbers(0..values.len() as i64), false));
                let column = dictionary(file.flat_claiming(&array, entries), codes);
                file.with_column(column)
            };
            let whole = |bytes| open(bytes).unwrap().column(0, 0).unwrap().whole_dictionary(u64::MAX);
            let (sound, short) = (claiming(values.len()), claiming(values.len() - 1));
            assert!(whole(&sound).unwrap().is_none_or(|found| &found == values), "{}", array.display_tree());
            assert!(!matches!(whole(&short), Ok(Some(_))), "{}", array.display_tree());
            assert_eq!(failure(&short).kind(), ErrorKind::Damaged);
        }
    }
}

#[test]
fn the_writers_own_dictionaries_are_proven_whole() {
    let shapes: [fn(i64) -> i64; 4] =
        [|n| n % 50 * 2_000_000_011, |n| n * n % 97 * 1_000_003, |n| -(n * n % 7) << 40, |n| (n * n % 301) << 33];
    let mut proven = 0;
    for shape in shapes {
        let values = numbers((0..9000).map(shape));
        let columns =
            [DataType::Int64, DataType::Float64, DataType::Utf8View].map(|to| ("c", cast(&values, &to).unwrap()));
        for column in columns {
            let (kind, file) = (column.1.data_type().clone(), open(&write(vec![column])).unwrap());
            let whole = file.column(0, 0).unwrap().whole_dictionary(u64::MAX).unwrap();
            assert_eq!(whole.map(|values| values.len()), file.dictionary_len(0, 0), "{kind}");
            proven += usize::from(file.dictionary_len(0, 0).is_some());
        }
    }
    assert!(proven >= 8, "the writer chose only {proven} dictionaries");
}

#[test]
fn a_file_from_a_newer_vortex_is_refused_with_that_reason() {
    let sound = fixture("dictionary_300");
    let renamed = |old: &str, new: &str| {
        let (mut bytes, stored) = (sound.clone(), format!("{old}\0"));
        let at = bytes.windows(stored.len()).position(|window| window == stored.as_bytes()).unwrap();
        bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
        bytes
    };
    let mut later = sound.clone();
    later[sound.len() - 8] = 2;
    for (bytes, what) in [
        (later, "version 2"),
        (renamed("vortex.dict", "vortex.next"), "the layout vortex.next"),
        (renamed("vortex.struct", "vortex.future"), "the layout vortex.future"),
        (renamed("vortex.sequence", "vortex.sequent2"), "the encoding vortex.sequent2"),
    ] {
        let error = failure(&bytes);
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
        assert!(error.to_string().contains(what) && error.to_string().contains("newer Vortex"), "{error}");
    }
}

#[test]
fn a_file_that_is_cut_short_is_damaged() {
    let sound = fixture("dictionary_4");
    for len in [0, 3, 8, sound.len() / 2, sound.len() - 1] {
        assert_eq!(failure(&sound[..len]).kind(), ErrorKind::Damaged);
    }
    assert_eq!(failure(&sound[sound.len() / 2..]).kind(), ErrorKind::Damaged);
}

#[test]
fn a_claim_of_endless_rows_is_refused() {
    let mut file = Handmade::new();
    let column = file.flat_claiming(&encoded(&numbers([1]), false), 1 << 60);
    assert!(failure(&file.with_column(column)).to_string().contains("claims more than"));
}

#[test]
fn changed_bytes_give_valid_arrays_or_an_error_that_names_the_file() {
    let effort = std::env::var("NILAS_TEST_EFFORT").map_or(1, |effort| effort.parse().unwrap());
    let mut failures = 0;
    for name in ["dictionary_nulls", "types", "types_compact"] {
        let sound = fixture(name);
        for seed in 0..30 * effort {
            let (rng, mut bytes) = (&mut StdRng::seed_from_u64(seed), sound.clone());
            for _ in 0..rng.random_range(1..20) {
                let at = rng.random_range(0..bytes.len() * [2, 3][seed as usize % 2] / 3);
                bytes[at] = [0, 0xff, bytes[at] ^ 1, rng.random()][rng.random_range(0..4)];
            }
            println!("{name}, seed {seed}");
            match open(&bytes).and_then(|file| read_all(&*file)) {
                Ok(arrays) => arrays.iter().for_each(|array| array.to_data().validate_full().unwrap()),
                Err(error) => {
                    assert!(
                        error.kind() != ErrorKind::Internal && error.to_string().contains("sample.vortex"),
                        "{error}"
                    );
                    failures += 1;
                }
            }
        }
    }
    assert!(failures > 0);
}
