//! The target for deletion vectors.
//!
//! The first byte of an input says what the rest is: a whole blob, a bitmap that is given a blob's length and
//! checksum, or, most often since it is by far the quickest, a bitmap that is read without a table.

use std::sync::Arc;

use nilas_iceberg::inventory::VECTOR_MAGIC;
use nilas_kernels::{PositionSet, PositionSetBuilder, RowMask};
use nilas_scan::Result;
use roaring::RoaringTreemap;
use serde_json::json;

use super::{avro_file, bytes, list_of, long, open, plain_metadata, record};
use crate::scratch::Scratch;
use crate::{Outcome, accepted, reference};

const BLOB: u8 = 0;
const BITMAP_IN_BLOB: u8 = 1;
const BITMAP: u8 = 2;

/// How many places of a set are compared, and how many positions around each.
const PROBES: u64 = 4;
const WINDOW: u64 = 200;

pub(crate) fn run(input: &[u8]) -> Outcome {
    let (set, bitmap) = match input {
        [BLOB, blob @ ..] => (accepted(through_table(blob)), blob.get(8..blob.len().saturating_sub(4))),
        [BITMAP_IN_BLOB, bitmap @ ..] => (accepted(through_table(&framed(bitmap))), Some(bitmap)),
        [_, bitmap @ ..] => (PositionSet::from_portable(bitmap).ok().map(Arc::new), Some(bitmap)),
        [] => (None, None),
    };
    let Some(set) = set else { return Outcome::Refused };
    let Some(mut expected) = reference(|| RoaringTreemap::deserialize_from(bitmap?).ok()) else {
        return Outcome::Read;
    };
    compare(&set, &expected);
    let more: Vec<u64> = probes(&expected).map(|(_, position)| position ^ 65).collect();
    let mut builder = PositionSetBuilder::default();
    builder.extend(&more);
    expected.extend(more);
    compare(&PositionSet::union(&[set.as_ref(), &builder.finish()]), &expected);
    Outcome::Agreed
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let sets: [Vec<u64>; 6] = [
        Vec::new(),
        vec![0, 1, 7, 65_535, 65_536],
        (0..10_000).step_by(2).collect(),
        (10..500).chain(1_000..70_000).collect(),
        (0..5u64).flat_map(|key| (key << 16)..(key << 16) + 100).chain([9 << 16]).collect(),
        vec![3, 1 << 32, (1 << 40) + 5, u64::MAX],
    ];
    let forms = |positions: Vec<u64>| {
        let (mut set, mut bitmap) = (positions.into_iter().collect::<RoaringTreemap>(), Vec::new());
        set.optimize();
        set.serialize_into(&mut bitmap).unwrap();
        [(BLOB, framed(&bitmap)), (BITMAP_IN_BLOB, bitmap.clone()), (BITMAP, bitmap)]
    };
    sets.into_iter().flat_map(forms).map(|(form, rest)| [vec![form], rest].concat()).collect()
}

fn framed(bitmap: &[u8]) -> Vec<u8> {
    let body = [&VECTOR_MAGIC[..], bitmap].concat();
    [&(body.len() as u32).to_be_bytes()[..], &body, &crc32fast::hash(&body).to_be_bytes()].concat()
}

/// What `blob` deletes from the only data file of a table.
fn through_table(blob: &[u8]) -> Result<Arc<PositionSet>> {
    let file = record(&[
        ("content", json!("int")),
        ("file_path", json!("string")),
        ("file_format", json!("string")),
        ("referenced_data_file", json!("string")),
        ("content_offset", json!("long")),
        ("content_size_in_bytes", json!("long")),
    ]);
    let schema = record(&[("status", json!("int")), ("data_file", file)]);
    let manifest = |content: i64, path: &str, format: &str| {
        let place = [bytes("/data.parquet"), long(0), long(blob.len() as i64)].concat();
        avro_file(&schema, 1, &[long(1), long(content), bytes(path), bytes(format), place].concat())
    };
    let scratch = Scratch::new();
    let data = manifest(0, "/data.parquet", "PARQUET");
    let deletes = manifest(1, &scratch.write("vector.puffin", blob), "PUFFIN");
    let list = list_of(&scratch, &[(&data, false), (&deletes, true)]);
    let (_, inventory) = open(&scratch, &plain_metadata(), &list)?;
    Ok(inventory.data_files()?[0].deleted_positions()?.unwrap())
}

/// Some positions of `set`, from its first to its last, each after the count of those below it.
fn probes(set: &RoaringTreemap) -> impl Iterator<Item = (u64, u64)> {
    let ranks = (0..PROBES).map(move |probe| set.len().saturating_sub(1) * probe / (PROBES - 1));
    ranks.filter_map(move |rank| Some((rank, set.select(rank)?)))
}

fn compare(set: &PositionSet, expected: &RoaringTreemap) {
    assert_eq!(set.len(), expected.len());
    for (below, position) in probes(expected) {
        assert!(set.contains(position));
        assert_eq!(set.count_in(0..position), below);
        let start = position.saturating_sub(WINDOW / 2).min(u64::MAX - WINDOW);
        let mut live = RowMask::filled(WINDOW as usize, true);
        set.clear_deleted(start, &mut live);
        assert!((0..WINDOW).all(|row| live.get(row as usize) != expected.contains(start + row)), "around {position}");
        assert_eq!(set.count_in(start..start + WINDOW), WINDOW - live.count() as u64);
    }
}
