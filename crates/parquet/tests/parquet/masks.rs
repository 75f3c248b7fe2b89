//! Reading and filtering under random masks and spans, against the arrays that were written.

use std::sync::Arc;

use arrow::array::*;
use arrow::compute::{cast, filter};
use arrow::datatypes::{DataType, Int32Type, IntervalDayTime, IntervalMonthDayNano, IntervalMonthDayNanoType};
use arrow::util::display::array_value_to_string;
use nilas_kernels::RowMask;
use nilas_scan::{ColumnFilter, Context, Counter, Result, Verdicts};
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterVersion};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::support::{open, open_in, read_all, write};

const ROWS: usize = 3000;

pub fn columns(rng: &mut StdRng, rows: usize) -> Vec<(&'static str, ArrayRef)> {
    let (distinct, nulls) =
        ([1, 2, 40, 700, 1 << 30][rng.random_range(0..5)], [0.0, 0.03, 0.6, 1.0][rng.random_range(0..4)]);
    let mut keys = Vec::new();
    while keys.len() < rows {
        let key = Some(rng.random_range(0..distinct)).filter(|_| !rng.random_bool(nulls));
        keys.extend(vec![key; if rng.random_bool(0.02) { rng.random_range(1..200) } else { 1 }]);
    }
    let ints = Int32Array::from(keys[..rows].to_vec());
    let texts: StringViewArray =
        ints.iter().map(|key| key.map(|key| format!("{key}{}", "é".repeat(key as usize % 9)))).collect();
    let fixed = ints.iter().map(|key| key.map(i32::to_be_bytes));
    let lists = ints.iter().map(|key| key.map(|key| vec![Some(key); key as usize % 3]));
    vec![
        ("int", Arc::new(ints.clone())),
        (
            "long",
            Arc::new(
                ints.iter()
                    .map(|key| key.map(|key| i64::from(key).wrapping_mul(0x1234_5678_9abc_def1)))
                    .collect::<Int64Array>(),
            ),
        ),
        ("double", cast(&ints, &DataType::Float64).unwrap()),
        ("flag", Arc::new(ints.iter().map(|key| key.map(|key| key % 2 == 1)).collect::<BooleanArray>())),
        ("money", cast(&ints, &DataType::Decimal128(30, 4)).unwrap()),
        ("text", Arc::new(texts)),
        ("fixed", Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(fixed, 4).unwrap())),
        ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))),
    ]
}

pub fn properties(rng: &mut StdRng) -> WriterProperties {
    let codecs =
        [Compression::UNCOMPRESSED, Compression::SNAPPY, Compression::LZ4, Compression::ZSTD(Default::default())];
    WriterProperties::builder()
        .set_writer_version([WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0][rng.random_range(0..2)])
        .set_compression(codecs[rng.random_range(0..codecs.len())])
        .set_dictionary_enabled(rng.random_bool(0.8))
        .set_dictionary_page_size_limit([600, 1 << 20][rng.random_range(0..2)])
        .set_write_batch_size(rng.random_range(1..100))
        .set_data_page_row_count_limit(rng.random_range(20..1500))
        .build()
}

/// A test that looks at nothing but a value's text, and that NULL may pass.
fn passes(values: &dyn Array, modulus: usize) -> RowMask {
    let sum = |row| array_value_to_string(values, row).unwrap().bytes().map(usize::from).sum::<usize>();
    (0..values.len()).map(|row| (sum(row) + 3) % modulus == 0).collect()
}

#[test]
fn any_span_reads_and_filters_as_written_under_any_mask() {
    for seed in 0..60 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let written = columns(rng, ROWS);
        let file = open(&write(written.clone(), properties(rng))).unwrap();
        for (column, (name, values)) in written.iter().enumerate() {
            let (mut reader, mut verdicts) = (file.column(0, column).unwrap(), Verdicts::default());
            let (modulus, mut start) = ([1, 2, 3, 50, 100_000][rng.random_range(0..5)], 0);
            while start < ROWS {
                let span = values.slice(start, rng.random_range(1..900).min(ROWS - start));
                let density = [0.01, 0.5, 0.95, 1.0][rng.random_range(0..4)];
                let mut mask: RowMask = (0..span.len()).map(|_| rng.random_bool(density)).collect();
                let mut expected = mask.clone();
                expected.intersect(0, passes(&span, modulus).bits());
                let test = |values: ArrayRef| -> Result<RowMask> { Ok(passes(&values, modulus)) };
                let wanted = filter(&span, &BooleanArray::new(mask.clone().into_buffer(), None)).unwrap();
                assert_eq!(reader.read(start, &mask).unwrap().to_data(), wanted.to_data(), "seed {seed}, {name}");
                reader
                    .filter(start, &mut mask, &mut ColumnFilter { test: &test, verdicts: Some(&mut verdicts) })
                    .unwrap();
                assert_eq!(mask, expected, "seed {seed}, {name}");

                let runs = reader.read_runs(start..start + span.len()).unwrap();
                let places = runs.lengths.iter().enumerate().flat_map(|(run, &len)| vec![run as u32; len]);
                let expanded =
                    arrow::compute::take(&runs.values, &UInt32Array::from_iter_values(places), None).unwrap();
                assert_eq!(expanded.to_data(), span.to_data(), "seed {seed}, {name}");
                start += span.len() + [0, 0, rng.random_range(0..900)][rng.random_range(0..3)];
            }
        }
    }
}

#[test]
fn pages_without_a_wanted_row_are_not_decompressed() {
    let properties = WriterProperties::builder().set_write_batch_size(100).set_data_page_row_count_limit(100).build();
    let context = Arc::new(Context::default());
    let file =
        open_in(&write(vec![("n", Arc::new(Int64Array::from_iter_values(0..1000)))], properties), &context).unwrap();
    let values = file.column(0, 0).unwrap().read(0, &(0..1000).map(|row| row == 250 || row == 777).collect()).unwrap();
    assert_eq!(values.as_ref(), &Int64Array::from(vec![250, 777]));
    assert_eq!([Counter::PagesRead, Counter::PagesSkipped].map(|counter| context.counters.get(counter)), [2, 8]);
}

#[test]
fn intervals_keep_their_months() {
    let properties = WriterProperties::builder().set_dictionary_enabled(false).build();
    let mut bytes =
        write(vec![("i", Arc::new(IntervalDayTimeArray::from(vec![IntervalDayTime::new(77, 88)])))], properties);
    let months = bytes.windows(12).position(|stored| stored == [0, 0, 0, 0, 77, 0, 0, 0, 88, 0, 0, 0]).unwrap();
    bytes[months] = 14;
    let values = read_all(open(&bytes).unwrap().as_ref()).unwrap();
    assert_eq!(
        values[0].as_primitive::<IntervalMonthDayNanoType>().value(0),
        IntervalMonthDayNano::new(14, 77, 88_000_000)
    );
}
