//! Times the Snappy decoder against the `snap` crate, on pages as Parquet's PLAIN encoding lays them out.
//!
//! The two take turns, and each one's best time counts, so that noise falls on both alike.

#![allow(clippy::unwrap_used, missing_docs)]

use std::hint::black_box;
use std::time::Instant;

use nilas_kernels::{Isa, decompress_snappy};
use rand::prelude::*;

const PAGE_BYTES: usize = 1 << 20;
const VOCABULARY: usize = 2000;
const ROUNDS: usize = 100;

fn page(mut value: impl FnMut() -> Vec<u8>) -> Vec<u8> {
    std::iter::repeat_with(&mut value).flatten().take(PAGE_BYTES).collect()
}

fn prefixed(text: String) -> Vec<u8> {
    [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat()
}

fn pages() -> [(&'static str, Vec<u8>); 5] {
    let (mut rng, mut key) = (StdRng::seed_from_u64(1), 0i64);
    let words: Vec<String> =
        (0..VOCABULARY).map(|_| (0..rng.random_range(3..10)).map(|_| rng.random_range('a'..='z')).collect()).collect();
    let word = |rng: &mut StdRng| words[(rng.random::<f64>().powi(4) * VOCABULARY as f64) as usize].as_str();
    let ascending = page(|| {
        key += rng.random_range(0..3);
        key.to_le_bytes().to_vec()
    });
    [
        ("Ascending longs", ascending),
        ("Longs below ten million", page(|| rng.random_range(0..10_000_000i64).to_le_bytes().to_vec())),
        ("Prices as doubles", page(|| (f64::from(rng.random_range(0..100_000)) / 100.0).to_le_bytes().to_vec())),
        ("Sentences", page(|| prefixed([(); 8].map(|()| word(&mut rng)).join(" ")))),
        ("URLs", page(|| prefixed(format!("https://shop.example/{}?id={}", word(&mut rng), rng.random::<u32>())))),
    ]
}

fn by_library(stored: &[u8], out: &mut Vec<u8>) {
    out.resize(PAGE_BYTES, 0);
    snap::raw::Decoder::new().decompress(stored, out).unwrap();
}

fn by_kernel(stored: &[u8], out: &mut Vec<u8>) {
    if !decompress_snappy(Isa::best(), stored, PAGE_BYTES, out) {
        by_library(stored, out);
    }
}

fn main() {
    println!("| Page | Compressed to | `snap` (MB/s) | nilas | Gain |\n|---|---:|---:|---:|---:|");
    for (name, page) in pages() {
        let stored = snap::raw::Encoder::new().compress_vec(&page).unwrap();
        let (mut best, mut out) = ([f64::INFINITY; 2], Vec::with_capacity(PAGE_BYTES));
        for _ in 0..ROUNDS {
            for (best, decompress) in best.iter_mut().zip([by_library, by_kernel]) {
                out.clear();
                let start = Instant::now();
                decompress(black_box(&stored), &mut out);
                *best = best.min(start.elapsed().as_secs_f64());
                assert!(out == page);
            }
        }
        let ([theirs, ours], share) =
            (best.map(|time| PAGE_BYTES as f64 / time / 1e6), stored.len() * 100 / PAGE_BYTES);
        println!("| {name} | {share}% | {theirs:.0} | {ours:.0} | {:.2}x |", ours / theirs);
    }
}
