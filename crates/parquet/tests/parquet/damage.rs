//! Damaged files: an error that names the file, and never a panic, a wrong row or a false proof.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int32Array, StringArray, StructArray};
use arrow::datatypes::Field;
use nilas_kernels::RowMask;
use nilas_scan::{ColumnFilter, Context, Error, ErrorKind, MemoryPool, Reservation, Result, Value, Verdicts};
use parquet::basic::Encoding;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::masks::properties;
use crate::suite::columns;
use crate::support::{open, open_in, read_all, write};

/// A file of 300 rows, whose dictionary page, at offset 4, holds "a", "b" and "c".
fn three_letters() -> Vec<u8> {
    let letters = StringArray::from_iter_values((0..300).map(|row| ["a", "b", "c"][row % 3]));
    write(vec![("letter", Arc::new(letters))], WriterProperties::default())
}

/// Replaces the first occurrence of `old`.
fn patched(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
    [&bytes[..at], new, &bytes[at + old.len()..]].concat()
}

/// The start of a dictionary page's own header, with its count of values.
fn dictionary_header(values: u8) -> [u8; 3] {
    [0x4c, 0x15, values * 2]
}

fn rows_among(bytes: &[u8], wanted: &[&str], mut mask: RowMask) -> Result<usize> {
    let test = |values: ArrayRef| {
        Ok(values.as_string_view().iter().map(|text| text.is_some_and(|text| wanted.contains(&text))).collect())
    };
    let mut filter = ColumnFilter { test: &test, verdicts: Some(&mut Verdicts::default()) };
    open(bytes)?.column(0, 0)?.filter(0, &mut mask, &mut filter)?;
    Ok(mask.count())
}

#[test]
fn a_dictionary_with_more_values_than_it_claims_never_prunes() {
    let whole = three_letters();
    assert_eq!(open(&whole).unwrap().column(0, 0).unwrap().whole_dictionary(u64::MAX).unwrap().unwrap().len(), 3);
    assert_eq!(rows_among(&whole, &["c"], RowMask::filled(300, true)).unwrap(), 100);

    let hiding = patched(&whole, &dictionary_header(3), &dictionary_header(2));
    assert!(open(&hiding).unwrap().column(0, 0).unwrap().whole_dictionary(u64::MAX).unwrap().is_none());
    // No value matches, one does and all do; under a full mask, and under one that wants a single "c".
    for wanted in [&["c"][..], &["a"], &["a", "b"]] {
        for mask in [RowMask::filled(300, true), (0..300).map(|row| row == 2).collect()] {
            let error = rows_among(&hiding, wanted, mask).unwrap_err().to_string();
            assert!(
                error.contains("sample.parquet") && error.contains("outside its dictionary of 2 values"),
                "{error}"
            );
        }
    }
    assert!(read_all(open(&hiding).unwrap().as_ref()).unwrap_err().to_string().contains("outside its dictionary"));
}

#[test]
fn a_dictionary_with_fewer_values_than_it_claims_is_an_error() {
    let boasting = patched(&three_letters(), &dictionary_header(3), &dictionary_header(4));
    let error = open(&boasting).unwrap().column(0, 0).unwrap().whole_dictionary(u64::MAX).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Damaged);
}

#[test]
fn a_dictionary_too_large_to_repay_the_test_is_not_read() {
    let boasting = patched(&three_letters(), &dictionary_header(3), &dictionary_header(4));
    assert!(open(&boasting).unwrap().column(0, 0).unwrap().whole_dictionary(10).unwrap().is_none());
}

#[test]
fn a_page_cannot_claim_more_memory_than_its_chunk() {
    // The dictionary page's type, and then its size: 15 bytes, or one short of 2 GiB.
    let whole = three_letters();
    let mut huge = patched(&whole, &[0x15, 0x04, 0x15, 30], &[0x15, 0x04, 0x15, 0xfe, 0xff, 0xff, 0xff, 0x0f]);
    // Four bytes go from the dictionary's end, so that the data page stays where it was.
    let last = huge.windows(5).position(|value| value == b"\x01\0\0\0c").unwrap();
    huge.drain(last + 1..last + 5);
    huge = patched(&huge, &[0x15, 30, 0x4c], &[0x15, 22, 0x4c]);
    let error = read_all(open(&huge).unwrap().as_ref()).unwrap_err().to_string();
    assert!(error.contains("larger than its column chunk"), "{error}");
}

#[test]
fn a_schema_that_nests_too_deeply_is_refused() {
    let nested = |depth: usize| {
        let wrap = |inner: ArrayRef, _| -> ArrayRef {
            Arc::new(StructArray::from(vec![(Arc::new(Field::new("a", inner.data_type().clone(), true)), inner)]))
        };
        let column = (0..depth).fold(Arc::new(Int32Array::from(vec![1])) as _, wrap);
        // The writer needs more stack than a reader may count on.
        let writer = std::thread::Builder::new().stack_size(64 << 20);
        writer.spawn(|| write(vec![("deep", column)], WriterProperties::default())).unwrap().join().unwrap()
    };
    assert_eq!(read_all(open(&nested(62)).unwrap().as_ref()).unwrap()[0].len(), 1);
    assert!(open(&nested(63)).err().unwrap().to_string().contains("more than 64 levels"));
}

#[test]
fn every_truncation_is_an_error_that_names_the_file() {
    let whole = three_letters();
    for len in 0..whole.len() {
        let error = open(&whole[..len]).err().unwrap();
        assert!(error.kind() == ErrorKind::Damaged && error.to_string().contains("sample.parquet"), "{error}");
    }
}

#[test]
fn changed_bytes_give_rows_or_an_error_that_names_the_file() {
    let mut errors = 0;
    for seed in 0..30 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let properties =
            properties(rng).into_builder().set_bloom_filter_enabled(true).set_bloom_filter_max_ndv(10).build();
        let whole = write(columns(rng, 120), properties);
        for _ in 0..200 {
            let mut bytes = whole.clone();
            for _ in 0..rng.random_range(1..3) {
                bytes[rng.random_range(0..whole.len())] = [0, 0x7f, 0xff, rng.random()][rng.random_range(0..4)];
            }
            let outcome = open(&bytes).and_then(|file| {
                for column in (0..file.schema().fields().len()).filter(|_| !file.row_groups().is_empty()) {
                    let _ = (
                        file.summary(0, column),
                        file.page_summaries(0, column),
                        file.lacks_all(0, column, &[Value::Int(1)]),
                    );
                }
                read_all(file.as_ref())
            });
            match outcome {
                Ok(arrays) => arrays.iter().for_each(|array| array.to_data().validate_full().unwrap()),
                Err(error) => {
                    assert!(
                        error.kind() != ErrorKind::Internal && error.to_string().contains("sample.parquet"),
                        "{error}"
                    );
                    errors += 1;
                }
            }
        }
    }
    assert!(errors > 1000, "{errors}");
}

#[test]
fn page_headers_prove_a_whole_dictionary_where_the_footer_does_not() {
    let entries = |distinct: i32, kinds_of_page: u8| {
        let properties =
            WriterProperties::builder().set_statistics_enabled(EnabledStatistics::None).set_write_batch_size(50);
        let values = Arc::new(Int32Array::from_iter_values((0..100).map(|n| n % distinct)));
        let bytes = write(vec![("n", values)], properties.set_dictionary_page_size_limit(100).build());
        // The footer's list of pages by encoding gets a field id that readers do not know.
        let list = kinds_of_page << 4 | 0xc;
        let file = open(&patched(&bytes, &[0x29, list, 0x15, 0x04], &[0xd9, list, 0x15, 0x04])).unwrap();
        file.column(0, 0).unwrap().whole_dictionary(u64::MAX).unwrap().map(|values| values.len())
    };
    assert_eq!([entries(7, 2), entries(100, 3)], [Some(7), None]);
}

#[test]
fn a_delta_page_counts_its_expanded_size_against_the_memory_limit() {
    #[derive(Debug)]
    struct Full;
    impl MemoryPool for Full {
        fn reserve(&self, _: usize, purpose: &str) -> Result<Reservation> {
            Err(Error::memory(format!("no room for {purpose}")))
        }
    }
    let properties =
        WriterProperties::builder().set_dictionary_enabled(false).set_encoding(Encoding::DELTA_BINARY_PACKED);
    let zeros = Arc::new(Int32Array::from(vec![0; 600_000]));
    let bytes = write(vec![("n", zeros)], properties.set_data_page_row_count_limit(usize::MAX).build());
    let file = open_in(&bytes, &Arc::new(Context { memory: Arc::new(Full), ..Context::default() })).unwrap();
    assert_eq!(read_all(file.as_ref()).unwrap_err().kind(), ErrorKind::Memory);
}
