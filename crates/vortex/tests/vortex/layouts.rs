//! The reader suite on the writer's layouts and on handmade ones, and what each layout lets a reader skip.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, StringViewArray, StructArray};
use arrow::compute::{cast, concat, take};
use arrow::datatypes::{DataType, Int64Type};
use nilas_kernels::RowMask;
use nilas_scan::{ColumnFilter, Context, Counter, Value, Verdicts};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use vortex::array::IntoArray;
use vortex::array::arrays::DictArray;

use crate::handmade::{Handmade, chunked, dictionary, encoded};
use crate::suite::{self, check_column};
use crate::support::{open, open_in, write};

const CODE_TYPES: [DataType; 8] = {
    use DataType::*;
    [UInt8, UInt16, UInt32, UInt64, Int8, Int16, Int32, Int64]
};

#[test]
fn any_span_reads_and_filters_as_written_under_any_mask() {
    suite::run(20, |columns, _| open(&write(columns)).unwrap());
}

#[test]
fn dictionaries_of_every_shape_and_code_type_pass_the_suite() {
    for seed in 0..96 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (code_type, null_codes) = (&CODE_TYPES[seed as usize % 8], seed / 8 % 2 == 1);
        let most = if code_type.primitive_width() == Some(1) { 128 } else { 2500 };
        let (mut file, mut runs, mut written) = (Handmade::new(), Vec::new(), Vec::new());
        for _ in 0..rng.random_range(1..4) {
            let entries = [1, 4, 300, most][rng.random_range(0..4)].min(most);
            let word = |_| rng.random_bool(0.9).then(|| format!("word {}", rng.random_range(0..999)));
            let values: ArrayRef = Arc::new((0..entries).map(word).collect::<StringViewArray>());
            let mut chunks = Vec::new();
            for _ in 0..rng.random_range(1..4) {
                let rows = rng.random_range(0..700);
                let code = |_| Some(rng.random_range(0..entries)).filter(|_| !null_codes || rng.random_bool(0.8));
                let codes = cast(&(0..rows).map(code).collect::<Int64Array>(), code_type).unwrap();
                written.push(take(&values, &codes, None).unwrap());
                chunks.push(encoded(&codes, null_codes));
            }
            let values = encoded(&values, true);
            if rng.random_bool(0.7) {
                let codes = chunked(chunks.iter().map(|codes| file.flat(codes)).collect());
                runs.push(dictionary(file.flat(&values), codes));
            } else {
                let own = |codes| file.flat(&DictArray::try_new(codes, values.clone()).unwrap().into_array());
                runs.extend(chunks.into_iter().map(own));
            }
        }
        let written = concat(&Vec::from_iter(written.iter().map(AsRef::as_ref))).unwrap();
        check_column(&*open(&file.with_column(chunked(runs))).unwrap(), 0, &written, rng, &format!("seed {seed}"));
    }
}

#[test]
fn rows_that_are_not_stored_column_by_column_pass_the_suite() {
    let rng = &mut StdRng::seed_from_u64(3);
    let mut columns = suite::columns(rng, 2000);
    columns.retain(|(name, _)| *name != "fixed");
    let rows: ArrayRef = Arc::new(StructArray::from(RecordBatch::try_from_iter(columns.clone()).unwrap()));
    let mut file = Handmade::new();
    let root = chunked([0, 1000].map(|start| file.flat(&encoded(&rows.slice(start, 1000), false))).to_vec());
    let file = open(&file.with_root(root)).unwrap();
    for (column, (name, values)) in columns.iter().enumerate() {
        check_column(&*file, column, values, rng, name);
    }
}

#[test]
fn a_struct_column_passes_the_suite() {
    let rng = &mut StdRng::seed_from_u64(8);
    let mut fields = suite::columns(rng, 20_000);
    fields.retain(|(name, _)| ["int", "text", "list"].contains(name));
    let values: ArrayRef = Arc::new(StructArray::from(RecordBatch::try_from_iter(fields).unwrap()));
    check_column(&*open(&write(vec![("s", values.clone())])).unwrap(), 0, &values, rng, "struct");
}

#[test]
fn chunks_without_a_wanted_row_are_not_read() {
    let (mut file, context) = (Handmade::new(), Arc::new(Context::default()));
    let chunk = |start| file.flat(&encoded(&(Arc::new(Int64Array::from_iter_values(start..start + 100)) as _), false));
    let column = chunked((0..1000).step_by(100).map(chunk).collect());
    let file = open_in(&file.with_column(column), &context).unwrap();
    let values = file.column(0, 0).unwrap().read(0, &(0..1000).map(|row| row == 250 || row == 777).collect()).unwrap();
    assert_eq!(values.as_ref(), &Int64Array::from(vec![250, 777]));
    assert_eq!([Counter::PagesRead, Counter::PagesSkipped].map(|counter| context.counters.get(counter)), [2, 8]);
}

#[test]
fn a_filter_that_no_entry_passes_reads_no_codes() {
    let (mut file, context) = (Handmade::new(), Arc::new(Context::default()));
    let numbers = |values: Vec<i64>| encoded(&(Arc::new(Int64Array::from(values)) as _), false);
    let codes = chunked(vec![file.flat(&numbers(vec![0, 1, 1])), file.flat(&numbers(vec![1, 0]))]);
    let column = dictionary(file.flat(&numbers(vec![10, 20])), codes);
    let file = open_in(&file.with_column(column), &context).unwrap();
    for (wanted, rows, chunks_read) in [(15, 0, 0), (20, 3, 2)] {
        let test =
            |values: ArrayRef| Ok(RowMask::from_test(values.as_primitive::<Int64Type>().values(), |n| n == wanted));
        let (mut mask, verdicts) = (RowMask::filled(5, true), &mut Verdicts::default());
        let filter = &mut ColumnFilter { test: &test, verdicts: Some(verdicts) };
        file.column(0, 0).unwrap().filter(0, &mut mask, filter).unwrap();
        assert_eq!((mask.count(), context.counters.get(Counter::PagesRead)), (rows, chunks_read));
    }
    assert_eq!(context.counters.get(Counter::DictionariesRead), 1);
}

#[test]
fn zones_bound_their_rows_and_long_strings_loosely() {
    let numbers: Int64Array = (0..20_000).map(|n| (n < 16_384).then_some(n)).collect();
    let long = |n| Some(if n == 9_000 { char::MAX.to_string().repeat(40) } else { "m".repeat(70) });
    let texts: ArrayRef = Arc::new((0..20_000).map(long).collect::<StringViewArray>());
    let file = open(&write(vec![("n", Arc::new(numbers)), ("s", texts)])).unwrap();
    let zones = file.page_summaries(0, 0);
    assert_eq!(Vec::from_iter(zones.iter().map(|zone| zone.0.end)), [8192, 16_384, 20_000]);
    let (middle, last, all) = (&zones[1].1, &zones[2].1, file.summary(0, 0));
    assert_eq!((&middle.low, &middle.high), (&Some(Value::Int(8192)), &Some(Value::Int(16_383))));
    assert_eq!((middle.may_have_null, last.may_have_value, all.may_have_null), (false, false, true));
    assert_eq!((all.low, all.high), (Some(Value::Int(0)), Some(Value::Int(16_383))));
    // No short string lies above the odd one, so its zone has no upper bound, and nor has the whole.
    assert_eq!(Vec::from_iter(file.page_summaries(0, 1).iter().map(|zone| zone.1.high.is_some())), [true, false, true]);
    assert_eq!(file.summary(0, 1).high, None);
}
