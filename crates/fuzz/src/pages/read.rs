//! Reads a column in every way that a scan can, and holds those ways to each other.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, BooleanArray, UInt64Array};
use arrow::compute::{filter, take};
use arrow::datatypes::DataType;
use nilas_kernels::RowMask;
use nilas_scan::{ColumnFilter, ColumnReader, FileReader, Result, Value, Verdicts};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::accepted;

/// One batch. A file of a few bytes can have any number of rows.
pub(crate) const MAX_ROWS: usize = 8192;

/// The first rows of a column, unless it is damaged. `seed` chooses the spans and masks that are tried as well.
pub(crate) fn column(file: &dyn FileReader, group: usize, column: usize, seed: usize) -> Option<ArrayRef> {
    let _ = (file.summary(group, column), file.page_summaries(group, column), file.dictionary_len(group, column));
    for value in [Value::Int(1), Value::Bytes(b"a".to_vec())] {
        file.lacks_all(group, column, &[value]);
    }
    let rows = file.row_groups()[group].min(MAX_ROWS);
    let reader = || accepted(file.column(group, column));
    let whole = accepted(reader()?.read(0, &RowMask::filled(rows, true)));
    let data_type = file.schema().field(column).data_type();
    if let Some(whole) = &whole {
        whole.to_data().validate_full().unwrap();
        assert_eq!((whole.len(), whole.data_type()), (rows, data_type));
    }
    // The Arrow reader skips a page by the count of rows in its header, which nothing checks.
    let is_ours =
        !data_type.is_nested() && !matches!(data_type, DataType::Null | DataType::Float16 | DataType::Decimal256(..));
    let expected = whole.as_ref().filter(|_| is_ours);
    accepted(in_spans(reader()?.as_mut(), rows, expected, &mut StdRng::seed_from_u64(seed as u64)));
    whole
}

fn in_spans(reader: &mut dyn ColumnReader, rows: usize, whole: Option<&ArrayRef>, rng: &mut StdRng) -> Result<()> {
    if let Some(dictionary) = reader.whole_dictionary(u64::MAX)? {
        dictionary.to_data().validate_full().unwrap();
    }
    let (mut verdicts, null_passes, mut end) = (Verdicts::default(), rng.random_bool(0.5), 0);
    let test = |values: ArrayRef| Ok(passing(&values, null_passes));
    loop {
        let start = end + rng.random_range(0..=rows / 3);
        end = rows.min(start + rng.random_range(1..=rows / 3 + 1));
        if start >= end {
            return Ok(());
        }
        let density = [0.02, 0.5, 1.0][rng.random_range(0..3usize)];
        let mask: RowMask = (start..end).map(|_| rng.random_bool(density)).collect();
        let span = whole.map(|whole| whole.slice(start, end - start));
        let wanted = BooleanArray::new(mask.clone().into_buffer(), None);
        let expected = span.as_ref().map(|span| filter(span, &wanted).unwrap());

        let mut passed = mask.clone();
        reader.filter(start, &mut passed, &mut ColumnFilter { test: &test, verdicts: Some(&mut verdicts) })?;
        if let Some(span) = &span {
            let passes = passing(span, null_passes);
            assert!((0..mask.len()).all(|row| passed.get(row) == (mask.get(row) && passes.get(row))), "the filter");
        }
        check(&reader.read(start, &mask)?, expected.as_ref());
        if let Some(codes) = reader.read_codes(start, &mask)? {
            check(&take(codes.values(), codes.keys(), None).unwrap(), expected.as_ref());
        }
        if span.is_some() {
            check(&through_runs(reader, start..end)?, span.as_ref());
        }
    }
}

fn through_runs(reader: &mut dyn ColumnReader, rows: Range<usize>) -> Result<ArrayRef> {
    let runs = reader.read_runs(rows)?;
    let places = runs.lengths.iter().enumerate().flat_map(|(run, &len)| std::iter::repeat_n(run as u64, len));
    Ok(take(&runs.values, &UInt64Array::from_iter_values(places), None).unwrap())
}

fn check(found: &ArrayRef, expected: Option<&ArrayRef>) {
    found.to_data().validate_full().unwrap();
    if let Some(expected) = expected {
        assert_eq!(found, expected);
    }
}

/// A test that depends on nothing but the value.
fn passing(values: &ArrayRef, null_passes: bool) -> RowMask {
    let passes = |row| match Value::of(values, row) {
        Some(Value::Int(int)) => int % 3 == 1,
        Some(Value::Float(float)) => float > 1.0,
        Some(Value::Bytes(bytes)) => bytes.last().is_some_and(|byte| byte % 3 == 1),
        None => null_passes,
    };
    (0..values.len()).map(passes).collect()
}
