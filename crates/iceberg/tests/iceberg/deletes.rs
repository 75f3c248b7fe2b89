//! Which deletes apply to which rows, and what loading them costs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::{Array, ArrayRef, Float64Array, StructArray};
use arrow::datatypes::Schema;
use nilas_scan::{Context, Counter, Error, ErrorKind, MemoryPool, MetadataCache, Reservation, Switch, Table, Value};
use rand::prelude::*;
use serde_json::{Value as Json, json};

use crate::support::*;

type Row = [Option<i64>; 2];

/// A spec, and the value of its one field if it has one.
type Place = (usize, i64);

enum Delete {
    Positions(usize, Vec<i64>),
    Vector(usize, Vec<i64>),
    Equality(Vec<usize>, Vec<Row>),
}

/// A random table, and its live rows by the specification's rules applied row by row.
fn random_table(rng: &mut StdRng) -> (Fixture, Vec<String>) {
    let mut t = Fixture::new(3, &[field(1, "a", "long"), field(2, "b", "long")]);
    for transform in ["void", "mystery", "enigma"] {
        t.partition_by(&[(transform, 1, json!("long"))]);
    }
    let put = |file: File, (spec, value): Place| {
        file.within(spec, [json!([]), json!([null]), json!([value])][spec.min(2)].clone())
    };
    let some_place = |rng: &mut StdRng| *[(0, 0), (1, 0), (2, 0), (2, 0), (2, 1), (3, 0)].choose(rng).unwrap();
    let some_rows = |rng: &mut StdRng| -> Vec<Row> {
        let (base, nulls) = (rng.random_range(0..5), *[0.0, 0.0, 0.3, 1.0].choose(rng).unwrap());
        (0..rng.random_range(1..6))
            .map(|_| [nulls, 0.1].map(|p| (!rng.random_bool(p)).then(|| base + rng.random_range(0..2))))
            .collect()
    };
    let columns = |rows: &[Row], keys: &[usize]| -> Vec<_> {
        keys.iter().map(|&key| (key as i32 + 1, longs(rows.iter().map(|row| row[key])))).collect()
    };
    let (mut data, mut deletes) = (Vec::<(File, Place, i64, Vec<Row>)>::new(), Vec::<(Place, i64, Delete)>::new());
    for now in 1..8 {
        let mut files = Vec::new();
        for _ in 0..rng.random_range(1..5) {
            let (place, rows) = (some_place(rng), some_rows(rng));
            let stated = rng.random_bool(0.3).then(|| rng.random_range(1..=now));
            let (sequence, kind) = (stated.unwrap_or(now), if data.is_empty() { 0 } else { rng.random_range(0..5) });
            let targets: Vec<_> = (0..rng.random_range(1..3)).map(|_| rng.random_range(0..data.len().max(1))).collect();
            let positions: Vec<_> = (0..2).map(|_| rng.random_range(0..7)).collect();
            let place = if matches!(kind, 2 | 3) && rng.random_bool(0.8) { data[targets[0]].1 } else { place };
            let has_vector =
                deletes.iter().any(|(.., delete)| matches!(delete, Delete::Vector(of, _) if *of == targets[0]));
            let file = match kind {
                0 | 1 => {
                    data.push((t.data(&columns(&rows, &[0, 1])), place, sequence, rows));
                    data[data.len() - 1].0.clone()
                }
                2 if !has_vector => {
                    deletes.push((data[targets[0]].1, sequence, Delete::Vector(targets[0], positions.clone())));
                    t.vector(&data[targets[0]].0, &positions)
                }
                2 | 3 => {
                    // A file whose bounds name one data file applies to it from any partition.
                    let at = if targets.iter().all(|&of| of == targets[0]) { data[targets[0]].1 } else { place };
                    deletes.extend(targets.iter().map(|&of| (at, sequence, Delete::Positions(of, positions.clone()))));
                    t.positions(&targets.iter().map(|&of| (&data[of].0, positions.clone())).collect::<Vec<_>>())
                }
                _ => {
                    let keys = *[&[0][..], &[1], &[0, 1], &[1, 0]].choose(rng).unwrap();
                    deletes.push((place, sequence, Delete::Equality(keys.to_vec(), rows.clone())));
                    t.equality(&columns(&rows, keys))
                }
            };
            files.push(put(file, place).status(i32::from(stated.is_none() || rng.random()), stated));
        }
        t.commit(&files.iter().collect::<Vec<_>>());
    }
    let mut live = Vec::new();
    for (index, (_, place, sequence, rows)) in data.iter().enumerate() {
        let beside =
            || deletes.iter().filter(|(at, newer, _)| at == place && sequence <= newer).map(|(.., delete)| delete);
        let has_vector = beside().any(|delete| matches!(delete, Delete::Vector(of, _) if *of == index));
        for (position, row) in (0..).zip(rows) {
            let by_position = beside().any(|delete| match delete {
                Delete::Vector(of, positions) => *of == index && positions.contains(&position),
                Delete::Positions(of, positions) => !has_vector && *of == index && positions.contains(&position),
                Delete::Equality(..) => false,
            });
            let by_key = deletes.iter().any(|(at, newer, delete)| {
                let Delete::Equality(keys, rows) = delete else { return false };
                (at == place || at.0 < 2)
                    && sequence < newer
                    && rows.iter().any(|gone| keys.iter().all(|&key| gone[key] == row[key]))
            });
            if !by_position && !by_key {
                live.push(row.map(|value| value.map_or("NULL".into(), |value| value.to_string())).join("|"));
            }
        }
    }
    (t, live)
}

#[test]
fn random_tables_match_the_rules_applied_row_by_row() {
    let mut pruned = 0;
    for seed in 0..60 {
        let (mut t, mut expected) = random_table(&mut StdRng::seed_from_u64(seed));
        let (table, [on, off]) = (t.open(), [without(&[]), without(&[Switch::BoundsPruning])]);
        expected.sort();
        for context in [&on, &off] {
            let mut found = rows_where(&table, everything(), context).unwrap();
            found.sort();
            assert_eq!(found, expected, "seed {seed}");
        }
        assert_eq!(off.counters.get(Counter::KeyIndexesPruned), 0);
        pruned += on.counters.get(Counter::KeyIndexesPruned);
    }
    assert!(pruned > 25, "{pruned}");
}

fn ids() -> Fixture {
    Fixture::new(3, &[field(1, "id", "long")])
}

#[test]
fn shared_delete_files_are_read_once_with_no_cache_and_never_again_with_one() {
    let mut t = ids();
    let data: Vec<_> = (0..6).map(|_| t.data(&[(1, longs(0..4))])).collect();
    t.commit(&data.iter().collect::<Vec<_>>());
    let spanning = t.positions(&data.iter().map(|file| (file, vec![0])).collect::<Vec<_>>());
    let keys = [1, 2].map(|id| t.equality(&[(1, longs([id]))]));
    let table = t.commit(&[&spanning, &keys[0]]).commit(&[&keys[1]]).open();
    for (cache_bytes, reads) in [(1, [3, 3]), (1 << 20, [3, 0])] {
        let cache = Arc::new(MetadataCache::new(cache_bytes));
        for reads in reads {
            let context = Arc::new(Context::new(cache.clone()));
            assert_eq!(rows_where(&table, everything(), &context).unwrap(), ["3"; 6]);
            assert_eq!(
                [Counter::DeleteFilesRead, Counter::PagesRead].map(|counter| context.counters.get(counter)),
                [reads, 0]
            );
        }
    }
}

#[test]
fn a_cached_index_serves_only_its_own_files_and_sequence_numbers() {
    let (mut t, context) = (ids(), Arc::default());
    let (data, one, two) =
        (t.data(&[(1, longs(0..3))]), t.equality(&[(1, longs([1]))]), t.equality(&[(1, longs([2]))]));
    let read = |t: &mut Fixture| rows_where(&t.open(), everything(), &context).unwrap();
    assert_eq!(read(t.commit(&[&data]).commit(&[&one]).commit(&[&two])), ["0"]);
    t.listings[1]["sequence_number"] = 1.into();
    assert_eq!(read(&mut t), ["0", "1"]);
    t.listings.pop();
    t.listings[1]["sequence_number"] = 2.into();
    assert_eq!(read(&mut t), ["0", "2"]);
}

#[test]
fn deletes_of_other_partitions_and_files_are_not_read() {
    let mut t = Fixture::new(2, &[field(1, "id", "long"), field(2, "day", "long")]);
    let spec = t.partition_by(&[("identity", 2, json!("long"))]);
    let data = |t: &Fixture, day: i64, first| t.data(&[(1, longs(first..first + 2))]).within(spec, json!([day]));
    let (wanted, neighbour, far) = (data(&t, 1, 0), data(&t, 1, 10), data(&t, 2, 0));
    let deletes = [&wanted, &neighbour, &far].map(|file| t.positions(&[(file, vec![1])]));
    t.commit(&[&wanted, &neighbour, &far]).commit(&[&deletes[0], &deletes[1]]).commit(&[&deletes[2]]);
    for unread in [deletes[1].path(), &t.manifest(2)] {
        std::fs::remove_file(unread).unwrap();
    }
    let condition = nilas_scan::Condition::And(vec![equals(0, Value::Int(0)), equals(1, Value::Int(1))]);
    assert_eq!(rows_where(&t.open(), condition, &Arc::default()).unwrap(), ["0|1"]);
}

#[test]
fn a_long_delete_file_is_read_across_spans_and_row_groups() {
    let mut t = ids();
    let (a, b) = (t.phantom(300_000), t.phantom(300_000));
    let deletes = t.positions(&[(&a, (0..70_000).map(|n| n * 3).collect()), (&b, (250_000..350_000).collect())]);
    let found = tasks(&t.commit(&[&a, &b, &deletes]).open(), everything(), &Arc::default()).unwrap();
    assert_eq!(found.iter().map(|task| task.live_rows().unwrap()).collect::<Vec<_>>(), [Some(230_000), Some(250_000)]);
}

#[test]
fn equal_bounds_that_were_cut_short_name_no_file() {
    let mut t = ids();
    let data = t.data(&[(1, longs(0..2))]);
    let prefix = &data.path().as_bytes()[..8];
    let deletes = t.positions(&[(&data, vec![0])]).bounded(2_147_483_546, prefix, prefix);
    assert_eq!(t.commit(&[&data, &deletes]).rows().unwrap(), ["1"]);
}

#[test]
fn keys_and_partitions_still_match_once_widened_and_dropped() {
    let mut t = Fixture::new(2, &[field(1, "id", "int"), field(2, "part", "int"), field(3, "name", "string")]);
    let spec = t.partition_by(&[("identity", 2, json!("int"))]);
    let data = t.data(&[(1, ints([0, 1, 2])), (3, texts(["a", "b", "c"]))]).within(spec, json!([5]));
    let narrow = t.equality(&[(1, ints([1]))]).within(spec, json!([5]));
    t.commit(&[&data]).commit(&[&narrow]).evolve(&[
        field(1, "id", "long"),
        field(2, "part", "long"),
        field(3, "name", "string"),
    ]);
    t.retype_partition(spec, json!("long"));
    let wide = t.equality(&[(1, longs([2, 1 << 32]))]).within(spec, json!([5]));
    t.commit(&[&wide]).evolve(&[field(3, "name", "string")]);
    assert_eq!(t.rows().unwrap(), ["a"]);
}

#[test]
fn a_nested_key_is_null_where_its_struct_is_and_a_later_key_is_its_default() {
    let nested = |values: ArrayRef, valid: &[bool]| -> ArrayRef {
        Arc::new(StructArray::new(vec![stored(3, values.data_type())].into(), vec![values], Some(valid.into())))
    };
    let mut tier = field(4, "tier", "long");
    tier["initial-default"] = 7.into();
    let mut t = Fixture::new(
        3,
        &[field(1, "id", "long"), field(2, "s", json!({"type": "struct", "fields": [field(3, "k", "long")]})), tier],
    );
    let data = t.data(&[(1, longs(0..5)), (2, nested(longs([5, 6, 6, 8, 9]), &[true, true, false, true, true]))]);
    let lacking = t.data(&[(1, longs([9]))]);
    let by_child = t.equality(&[(2, nested(longs([Some(5), None]), &[true; 2]))]).with("equality_ids", json!([3]));
    let by_default = t.equality(&[(1, longs([3, 4])), (4, longs([7, 8]))]);
    assert_eq!(
        t.commit(&[&data, &lacking]).commit(&[&by_child, &by_default]).rows().unwrap(),
        ["1|{k: 6}|7", "4|{k: 9}|7"]
    );
}

#[test]
fn a_nan_key_deletes_although_it_lies_outside_the_bounds() {
    let mut t = Fixture::new(2, &[field(1, "x", "double")]);
    let doubles = |value| [(1, Arc::new(Float64Array::from(vec![value, f64::NAN])) as ArrayRef)];
    let (data, deletes) = (t.data(&doubles(1.0)), t.equality(&doubles(9.0)));
    assert_eq!(t.commit(&[&data]).commit(&[&deletes]).rows().unwrap(), ["1.0"]);
}

#[derive(Debug)]
struct Pool(Arc<AtomicUsize>, usize);

struct Held(Arc<AtomicUsize>, usize);

impl MemoryPool for Pool {
    fn reserve(&self, bytes: usize, purpose: &str) -> nilas_scan::Result<Reservation> {
        let (used, held) = (self.0.fetch_add(bytes, Relaxed), Held(self.0.clone(), bytes));
        if used + bytes > self.1 { Err(Error::memory(purpose)) } else { Ok(Box::new(held)) }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

#[test]
fn an_index_counts_against_the_memory_limit_once() {
    let mut t = ids();
    let data = [0, 1, 2].map(|id| t.data(&[(1, longs([id]))]));
    let deletes = t.equality(&[(1, longs(0..10_000))]);
    let (table, used) = (t.commit(&data.each_ref()).commit(&[&deletes]).open(), Arc::new(AtomicUsize::new(0)));
    let limited = |limit| Arc::new(Context { memory: Arc::new(Pool(used.clone(), limit)), ..Context::default() });
    refused(rows_where(&table, everything(), &limited(10_000)), ErrorKind::Memory, &["equality deletes"]);

    let schema = Schema::new(vec![stored(1, longs([0]).data_type())]);
    let found = tasks(&table, everything(), &limited(1 << 24)).unwrap();
    let held: Vec<_> = found.iter().map(|task| task.deletes(&schema).unwrap()).collect();
    assert_eq!(used.load(Relaxed), held[0].equality[0].index.memory_size());
    drop((held, found));
    assert_eq!(used.load(Relaxed), 0);
}

#[test]
fn the_size_is_exact_only_without_deletes_and_doubts() {
    let size = |bend: fn(&mut Fixture, &File)| {
        let mut t = ids();
        let (kept, removed) = (t.phantom(5), t.phantom(9).status(2, Some(1)));
        bend(t.commit(&[&kept, &removed]), &kept);
        let size = t.open().size(&Arc::default()).unwrap();
        size.rows.filter(|_| size.exact)
    };
    assert_eq!(size(|_, _| ()), Some(5));
    assert_eq!(size(|t, _| t.summary = json!({"total-records": "5"})), Some(5));
    assert_eq!(size(|t, data| _ = t.commit(&[&t.vector(data, &[0]).status(2, Some(1))])), Some(5));
    assert_eq!(size(|t, data| _ = t.commit(&[&t.vector(data, &[0])])), None);
    assert_eq!(size(|t, _| t.summary = json!({"total-records": "4"})), None);
    assert_eq!(size(|t, _| t.listings[0]["existing_rows_count"] = Json::Null), None);
    assert_eq!(size(|t, _| t.listings[0]["added_rows_count"] = 0.into()), None);
    assert_eq!(size(|t, _| _ = t.commit(&[&t.phantom(-1)])), None);
}
