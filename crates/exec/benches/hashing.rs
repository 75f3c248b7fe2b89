//! Times our hashing against DataFusion's `with_hashes`, on one batch of each type.
//!
//! The two take turns, and each one's best time counts, so that noise falls on both alike.

#![allow(clippy::unwrap_used, missing_docs)]

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::compute::{cast, nullif};
use arrow::datatypes::{DataType, Field, IntervalMonthDayNano};
use datafusion::common::hash_utils::{RandomState, with_hashes};
use nilas_kernels::{HashBuffer, Isa, Seed};
use rand::distr::{Alphanumeric, SampleString};
use rand::prelude::*;

const ROWS: usize = 8192;
const NULL_SHARE: f64 = 0.1;
const ROUNDS: usize = 300;
/// The calls timed together: enough to dwarf the clock's own cost.
const CALLS: usize = 8;

fn main() {
    println!("| Key | DataFusion (ns a row) | nilas | Gain | With 10% NULLs: DataFusion | nilas | Gain |");
    println!("|---|---:|---:|---:|---:|---:|---:|");
    let [plain, nullable] = [0.0, NULL_SHARE].map(|share| cases(share, &mut StdRng::seed_from_u64(1)));
    for ((name, plain), (_, nullable)) in plain.iter().zip(&nullable) {
        println!("| {name} | {} | {} |", race(plain), race(nullable));
    }
}

fn race(columns: &[ArrayRef]) -> String {
    let (state, seed, mut buffer) = (RandomState::with_seed(1), Seed::random(), HashBuffer::default());
    let (mut theirs, mut ours) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..ROUNDS {
        theirs = theirs.min(time(|| with_hashes(columns, &state, |hashes| Ok(black_box(hashes).len())).unwrap()));
        ours = ours.min(time(|| black_box(buffer.hash(Isa::best(), seed, columns).unwrap()).len()));
    }
    format!("{theirs:.2} | {ours:.2} | {:.2}x", theirs / ours)
}

/// Nanoseconds a row.
fn time(mut hash: impl FnMut() -> usize) -> f64 {
    let start = Instant::now();
    let rows: usize = (0..CALLS).map(|_| hash()).sum();
    start.elapsed().as_nanos() as f64 / rows as f64
}

fn cases(null_share: f64, rng: &mut StdRng) -> Vec<(String, Vec<ArrayRef>)> {
    use DataType::*;
    let gaps: BooleanArray = (0..ROWS).map(|_| Some(rng.random_bool(null_share))).collect();
    let holed = |array: &dyn Array| nullif(array, &gaps.slice(0, array.len())).unwrap();
    let numbers =
        |rng: &mut StdRng, len, bound| Int64Array::from_iter_values((0..len).map(|_| rng.random_range(0..bound)));
    let texts = |rng: &mut StdRng, len, shortest, longest| {
        StringArray::from_iter_values((0..len).map(|_| {
            let len = rng.random_range(shortest..=longest);
            Alphanumeric.sample_string(rng, len)
        }))
    };
    let mut cases = Vec::new();
    let mut add = |name: &str, columns: &[ArrayRef]| cases.push((name.to_string(), columns.to_vec()));

    let (large, small) = (holed(&numbers(rng, ROWS, i64::MAX)), numbers(rng, ROWS, 100));
    add("Int64", std::slice::from_ref(&large));
    for to in [Int32, Int16, Int8, Float64, Float32, Float16, Decimal128(20, 2), Decimal256(50, 2)] {
        add(&to.to_string(), &[holed(&cast(&small, &to).unwrap())]);
    }
    let intervals = small.values().iter().map(|&n| IntervalMonthDayNano::new(n as i32, 1, n));
    add("Interval", &[holed(&IntervalMonthDayNanoArray::from_iter_values(intervals))]);
    add("Boolean", &[holed(&(0..ROWS).map(|_| Some(rng.random())).collect::<BooleanArray>())]);

    for (shortest, longest) in [(1, 12), (1, 32), (36, 36), (100, 300)] {
        let text = texts(rng, ROWS, shortest, longest);
        let views = StringViewArray::from_iter_values(text.iter().flatten());
        for array in [&text as &dyn Array, &views, &cast(&text, &Binary).unwrap()] {
            add(&format!("{}, {shortest} to {longest} bytes", array.data_type()), &[holed(array)]);
        }
    }
    let uuids = FixedSizeBinaryArray::try_from_iter((0..ROWS).map(|_| rng.random::<[u8; 16]>())).unwrap();
    add("FixedSizeBinary(16)", &[holed(&uuids)]);

    let keys = holed(&cast(&small, &Int32).unwrap());
    let dictionary = DictionaryArray::<arrow::datatypes::Int32Type>::new(
        keys.as_primitive().clone(),
        Arc::new(texts(rng, 100, 5, 20)),
    );
    add("Dictionary of 100", &[Arc::new(dictionary)]);
    let ends = Int32Array::from_iter_values((1..=ROWS as i32 / 16).map(|run| run * 16));
    add("Runs of 16", &[Arc::new(RunArray::try_new(&ends, &large.slice(0, ends.len())).unwrap())]);

    let field = |name: &str, array: &ArrayRef| Arc::new(Field::new(name, array.data_type().clone(), true));
    let codes = holed(&StringViewArray::from_iter_values(texts(rng, ROWS, 12, 12).iter().flatten()));
    add(
        "Struct",
        &[holed(&StructArray::from(vec![(field("a", &large), large.clone()), (field("b", &codes), codes.clone())]))],
    );
    let offsets = OffsetBuffer::from_lengths((0..ROWS).map(|_| rng.random_range(0..8)));
    let items: ArrayRef = Arc::new(numbers(rng, offsets[ROWS] as usize, i64::MAX));
    add("List", &[holed(&ListArray::new(field("item", &items), offsets.clone(), items.clone(), None))]);
    let key = Arc::new(Field::new("key", Int64, false));
    let entries = StructArray::from(vec![(key, items.clone()), (field("value", &items), items.clone())]);
    let entry = Arc::new(Field::new("entries", entries.data_type().clone(), false));
    add("Map", &[holed(&MapArray::new(entry, offsets, entries, None, false))]);
    add("Two Int64 columns", &[large.clone(), holed(&small)]);
    add("Int64 and Utf8View", &[large, codes]);
    cases
}
