//! Times the delete indexes: by range against by row, and the cost of building each.
//!
//! Contestants take turns, and each one's best time counts, so that noise falls on all alike.

#![allow(clippy::unwrap_used, missing_docs)]

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::DataType;
use nilas_kernels::{KeyIndex, PositionSet, PositionSetBuilder, RowMask};
use rand::prelude::*;
use roaring::RoaringTreemap;

const BATCH: usize = 8192;
const FILE_ROWS: u64 = 1 << 20;
/// 6.1% is just below the share at which containers turn from arrays to bitmaps.
const PERCENT_DELETED: [f64; 5] = [0.5, 6.1, 7.0, 8.0, 50.0];
const ROUNDS: usize = 30;

fn main() {
    positions();
    println!();
    keys();
}

/// Runs `work`, and lowers `best` to its time in nanoseconds.
fn timed<R>(best: &mut f64, work: impl FnOnce() -> R) -> R {
    let start = Instant::now();
    let result = black_box(work());
    *best = best.min(start.elapsed().as_nanos() as f64);
    result
}

fn by_row(deleted: &RoaringTreemap, start: u64) -> RowMask {
    let mut mask = RowMask::default();
    for first in (start..start + BATCH as u64).step_by(64) {
        mask.push_word((0..64).fold(0, |word, row| word | u64::from(!deleted.contains(first + row)) << row), 64);
    }
    mask
}

fn by_range(deleted: &PositionSet, start: u64) -> RowMask {
    let mut mask = RowMask::filled(BATCH, true);
    deleted.clear_deleted(start, &mut mask);
    mask
}

fn positions() {
    println!(
        "| Deleted | By row (ns a batch) | By range (ns a batch) | Gain | Read a vector (ns a position) | Build (ns a position) |"
    );
    println!("|---:|---:|---:|---:|---:|---:|");
    let mut rng = StdRng::seed_from_u64(1);
    // Off the word boundary, as batches are after a row group of uneven size.
    let starts: Vec<u64> = (37..FILE_ROWS - BATCH as u64).step_by(BATCH).collect();
    for percent in PERCENT_DELETED {
        let positions: Vec<u64> = (0..FILE_ROWS).filter(|_| rng.random_bool(percent / 100.0)).collect();
        let (treemap, mut bytes) = (positions.iter().collect::<RoaringTreemap>(), Vec::new());
        treemap.serialize_into(&mut bytes).unwrap();
        let [mut row, mut range, mut read, mut build] = [f64::INFINITY; 4];
        for _ in 0..ROUNDS {
            let set = timed(&mut read, || PositionSet::from_portable(&bytes).unwrap());
            let built = timed(&mut build, || {
                let mut builder = PositionSetBuilder::default();
                positions.chunks(BATCH).for_each(|batch| builder.extend(batch));
                builder.finish()
            });
            let slow: Vec<_> = timed(&mut row, || starts.iter().map(|&start| by_row(&treemap, start)).collect());
            let fast: Vec<_> = timed(&mut range, || starts.iter().map(|&start| by_range(&set, start)).collect());
            assert!(slow == fast && built.len() == set.len());
        }
        let (batches, count) = (starts.len() as f64, positions.len() as f64);
        let (row, range, read, build) = (row / batches, range / batches, read / count, build / count);
        println!("| {percent}% | {row:.0} | {range:.0} | {:.0}x | {read:.2} | {build:.2} |", row / range);
    }
}

/// 200 commits each delete 5,000 of 8M keys; then every key is looked up.
fn keys() {
    const ROWS: i64 = 8 << 20;
    let mut rng = StdRng::seed_from_u64(1);
    let column = |keys: Vec<i64>| [Arc::new(Int64Array::from(keys)) as ArrayRef];
    let commits: Vec<_> = (0..200).map(|_| column((0..5000).map(|_| rng.random_range(0..ROWS)).collect())).collect();
    let batches: Vec<_> =
        (0..ROWS).step_by(BATCH).map(|first| column((first..first + BATCH as i64).collect())).collect();
    let ([mut insert, mut probe], mut size) = ([f64::INFINITY; 2], 0);
    for _ in 0..ROUNDS / 3 {
        let index = timed(&mut insert, || {
            let mut index = KeyIndex::new(&[DataType::Int64]).unwrap();
            index.reserve(1_000_000);
            commits.iter().zip(1..).for_each(|(keys, sequence)| index.insert(keys, sequence).unwrap());
            index
        });
        let live: usize =
            timed(&mut probe, || batches.iter().map(|keys| index.survivors(keys, 0).unwrap().count()).sum());
        assert_eq!(live + index.len(), ROWS as usize);
        size = index.memory_size();
    }
    println!("| Equality deletes | Insert (ns a key) | Probe (ns a row) | Index (MB) |");
    println!("|---|---:|---:|---:|");
    println!(
        "| 1M int64 keys, 8M rows | {:.1} | {:.1} | {:.0} |",
        insert / 1e6,
        probe / ROWS as f64,
        size as f64 / 1e6
    );
}
