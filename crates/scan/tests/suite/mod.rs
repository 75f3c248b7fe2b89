//! The suite that every file format's reader must pass. Each format's tests include it by path.
//!
//! It reads and filters random spans under random masks, against the arrays that were written.

use std::sync::Arc;

use arrow::array::*;
use arrow::compute::{cast, filter, take};
use arrow::datatypes::{DataType, Int32Type};
use arrow::util::display::array_value_to_string;
use nilas_kernels::RowMask;
use nilas_scan::{ColumnFilter, ColumnReader, FileReader, Result, Summary, Value, Verdicts};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

const ROWS: usize = 3000;

pub type Columns = Vec<(&'static str, ArrayRef)>;

pub fn columns(rng: &mut StdRng, rows: usize) -> Columns {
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

/// Runs the suite. `write_and_open` may lay each file out as it likes.
pub fn run(seeds: u64, write_and_open: impl Fn(Columns, &mut StdRng) -> Arc<dyn FileReader>) {
    for seed in 0..seeds {
        let rng = &mut StdRng::seed_from_u64(seed);
        let written = columns(rng, ROWS);
        let file = write_and_open(written.clone(), rng);
        for (column, (name, values)) in written.iter().enumerate() {
            check_column(&*file, column, values, rng, &format!("seed {seed}, {name}"));
        }
    }
}

/// Holds all that a file gives and says of one column against its `values`.
pub fn check_column(file: &dyn FileReader, column: usize, values: &ArrayRef, rng: &mut StdRng, case: &str) {
    let values = match (values.data_type(), file.schema().field(column).data_type()) {
        (DataType::FixedSizeBinary(_), stored @ DataType::BinaryView) => cast(values, stored).unwrap(),
        _ => values.clone(),
    };
    assert_eq!(file.row_groups().iter().sum::<usize>(), values.len(), "{case}");
    let mut first = 0;
    for (group, &rows) in file.row_groups().iter().enumerate() {
        let values = values.slice(first, rows);
        first += rows;
        check_summary(&file.summary(group, column), &values, case);
        for (rows, summary) in file.page_summaries(group, column) {
            check_summary(&summary, &values.slice(rows.start, rows.len()), case);
        }
        if let Some(dictionary) = file.column(group, column).unwrap().whole_dictionary(u64::MAX).unwrap() {
            let entries: std::collections::HashSet<_> =
                (0..dictionary.len()).map(|row| text(&dictionary, row)).collect();
            assert!((0..rows).all(|row| values.is_null(row) || entries.contains(&text(&values, row))), "{case}");
        }
        check_spans(&mut *file.column(group, column).unwrap(), &values, rng, case);
    }
}

fn check_summary(summary: &Summary, values: &ArrayRef, case: &str) {
    assert!(summary.may_have_null || values.null_count() == 0, "{case}");
    assert!(summary.may_have_value || values.null_count() == values.len(), "{case}");
    for value in (0..values.len()).filter_map(|row| Value::of(values, row)) {
        assert!(summary.low.as_ref().is_none_or(|low| *low <= value), "{case}: {value:?} in {summary:?}");
        assert!(summary.high.as_ref().is_none_or(|high| *high >= value), "{case}: {value:?} in {summary:?}");
    }
}

fn check_spans(reader: &mut dyn ColumnReader, values: &ArrayRef, rng: &mut StdRng, case: &str) {
    let (modulus, mut start, mut verdicts) = ([1, 2, 3, 50, 100_000][rng.random_range(0..5)], 0, Verdicts::default());
    while start < values.len() {
        let span = values.slice(start, rng.random_range(1..900).min(values.len() - start));
        let density = [0.01, 0.5, 0.95, 1.0][rng.random_range(0..4)];
        let mut mask: RowMask = (0..span.len()).map(|_| rng.random_bool(density)).collect();
        let mut expected = mask.clone();
        expected.intersect(0, passes(&span, modulus).bits());
        let wanted = filter(&span, &BooleanArray::new(mask.clone().into_buffer(), None)).unwrap();
        assert_eq!(reader.read(start, &mask).unwrap().to_data(), wanted.to_data(), "{case}");
        if let Some(codes) = reader.read_codes(start, &mask).unwrap() {
            assert_eq!(codes.values().null_count(), 0, "{case}");
            assert_eq!(take(codes.values(), codes.keys(), None).unwrap().to_data(), wanted.to_data(), "{case}");
        }
        let test = |values: ArrayRef| -> Result<RowMask> { Ok(passes(&values, modulus)) };
        reader.filter(start, &mut mask, &mut ColumnFilter { test: &test, verdicts: Some(&mut verdicts) }).unwrap();
        assert_eq!(mask, expected, "{case}");

        let runs = reader.read_runs(start..start + span.len()).unwrap();
        let places = runs.lengths.iter().enumerate().flat_map(|(run, &len)| vec![run as u32; len]);
        let expanded = take(&runs.values, &UInt32Array::from_iter_values(places), None).unwrap();
        assert_eq!(expanded.to_data(), span.to_data(), "{case}");
        start += span.len() + [0, 0, rng.random_range(0..900)][rng.random_range(0..3)];
    }
}

fn text(values: &dyn Array, row: usize) -> String {
    array_value_to_string(values, row).unwrap()
}

/// A test that looks at nothing but a value's text, and that NULL may pass.
fn passes(values: &dyn Array, modulus: usize) -> RowMask {
    let sum = |row| text(values, row).bytes().map(usize::from).sum::<usize>();
    (0..values.len()).map(|row| (sum(row) + 3) % modulus == 0).collect()
}
