//! Rows come and go as a model says, in every version and mode.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use nilas_iceberg::inventory::Format;
use nilas_scan::Hidden;
use nilas_write::*;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::support::*;

const COPY: (&str, &str) = ("write.delete.mode", "copy-on-write");

#[test]
fn random_changes_match_a_model() {
    for (seed, (version, more)) in
        [(1, &[][..]), (2, &[]), (2, &[COPY]), (3, &[]), (3, &[COPY])].into_iter().enumerate()
    {
        let mut definition = notes(version, &[more, &[("commit.manifest.min-count-to-merge", "4")]].concat());
        definition.partitioning = vec![by(Transform::Bucket(3), "id")];
        let (lake, mut random) = (Lake::new(&definition), StdRng::seed_from_u64(seed as u64));
        let (mut model, mut next) = (Vec::new(), 0);
        for step in 0..25 {
            let from = random.random_range(0..=next);
            match random.random_range(0..10) {
                _ if step == 12 => {
                    lake.alter(Alteration::AddPartitionField(by(Transform::Truncate(100), "id"))).unwrap()
                }
                0..4 => {
                    let ids = next..next + random.random_range(1..40);
                    lake.insert(ids.clone());
                    next = ids.end;
                    model.extend(ids);
                }
                4..8 => {
                    let ids = from..=from + random.random_range(0..20);
                    lake.delete(ids.clone());
                    model.retain(|id| !ids.contains(id));
                }
                8 => drop(lake.run(compaction)),
                _ => drop(
                    lake.begin()
                        .expire_snapshots(&Expiry { older_than_ms: Some(i64::MAX), ..Expiry::default() })
                        .unwrap(),
                ),
            }
            assert_eq!(lake.ids(), model, "seed {seed}, step {step}");
        }
        lake.assert_tidy();
        let ([data, deletes], summary) = (lake.entries(), lake.snapshot()["summary"].clone());
        let bytes: u64 =
            data.iter().chain(&deletes).map(|file| file.content_size.map_or(file.bytes, |size| size as u64)).sum();
        assert_eq!(summary["total-files-size"], bytes.to_string());
        assert_eq!(summary["total-records"], data.iter().map(|file| file.rows).sum::<u64>().to_string());
        assert_eq!(summary["total-position-deletes"], deletes.iter().map(|file| file.rows).sum::<u64>().to_string());
        assert!(deletes.is_empty() || version > 1 && more.is_empty());
    }
}

#[test]
fn a_data_file_has_one_delete_file_until_it_has_no_rows() {
    for (version, format) in [(2, Format::Parquet), (3, Format::Puffin)] {
        let lake = Lake::new(&notes(version, &[]));
        lake.insert(0..10);
        lake.delete(1..=2);
        assert_eq!(lake.delete(5..=7).removed_delete_files, 1);
        let [data, deletes] = lake.entries();
        assert_eq!(Vec::from_iter(deletes.iter().map(|file| (file.format, file.rows))), [(format, 5)]);
        assert_eq!(deletes[0].referenced_file.as_ref(), Some(&data[0].path));
        assert_eq!(deletes[0].bytes, std::fs::metadata(&deletes[0].path).unwrap().len());
        assert_eq!(lake.delete(20..=30), Committed::default());
        lake.delete(0..=9);
        assert!(lake.entries().iter().all(Vec::is_empty));
    }
}

#[test]
fn a_vector_takes_over_the_position_deletes_of_an_upgraded_table() {
    let lake = Lake::new(&notes(1, &[]));
    lake.insert(0..6);
    for (version, id) in [("2", 1), ("3", 3)] {
        lake.alter(Alteration::SetProperties(properties(&[("format-version", version)]))).unwrap();
        lake.delete(id..=id);
    }
    assert_eq!(Vec::from_iter(lake.entries()[1].iter().map(|file| (file.format, file.rows))), [(Format::Puffin, 2)]);
    assert_eq!(longs(&lake.read(&[Hidden::RowId]), "_row_id"), [0, 2, 4, 5]);
    assert_eq!(lake.metadata()["next-row-id"], 6);
    assert_fails(
        lake.alter(Alteration::SetProperties(properties(&[("format-version", "2")]))),
        ErrorKind::Invalid,
        "go back",
    );
}

#[test]
fn rows_keep_their_lineage_through_updates_copies_and_compaction() {
    for more in [&[][..], &[COPY]] {
        let lake = Lake::new(&notes(3, more));
        let lineage = || {
            let rows = lake.read(&[Hidden::RowId, Hidden::LastUpdated]);
            let pairs = longs(&rows, "_row_id").into_iter().zip(longs(&rows, "_last_updated_sequence_number"));
            BTreeMap::from_iter(longs(&rows, "id").into_iter().zip(pairs))
        };
        lake.insert(10..13);
        lake.insert(20..22);
        lake.run(|tx| {
            let mut columns = batch([11, 30], "changed").columns().to_vec();
            columns
                .extend([vec![Some(1), None], vec![None, None]].map(|values| Arc::new(Int64Array::from(values)) as _));
            let writer = tx.rows(RowOptions { lineage: true, order: Vec::new() }).unwrap();
            writer.write(&RecordBatch::try_from_iter(["a", "b", "c", "d"].into_iter().zip(columns)).unwrap()).unwrap();
            update(tx, 11..=11, writer.finish().unwrap())
        });
        let before = lineage();
        assert_eq!([10, 11, 12, 20, 21].map(|id| before[&id]), [(0, 1), (1, 3), (2, 1), (3, 2), (4, 2)]);
        assert!(before[&30].0 >= 5 && before[&30].1 == 3);
        assert_eq!(lake.run(compaction).added_data_files, 1);
        assert_eq!(lineage(), before);
        lake.insert([40]);
        assert!(lineage()[&40].0 > before[&30].0);
    }
}

#[test]
fn an_overwrite_replaces_the_table_or_the_partitions_that_get_rows() {
    let lake = Lake::new(&Definition { partitioning: vec![by(Transform::Truncate(10), "id")], ..notes(2, &[]) });
    lake.insert([1, 2, 11, 12, 21]);
    lake.delete(2..=11);
    lake.run(|tx| Change::OverwritePartitions(files(tx, &batch([5, 35], "x"))));
    assert_eq!((lake.ids(), lake.entries()[1].len()), (vec![5, 12, 21, 35], 1));
    lake.alter(Alteration::AddPartitionField(by(Transform::Identity, "note"))).unwrap();
    let tx = lake.begin();
    let change = Change::OverwritePartitions(files(&tx, &batch([6], "x")));
    assert_fails(tx.commit(change), ErrorKind::Invalid, "OPTIMIZE");
    lake.run(|tx| Change::Overwrite(files(tx, &batch([7], "x"))));
    assert_eq!((lake.ids(), lake.entries()[1].len()), (vec![7], 0));
    lake.assert_tidy();
}

#[test]
fn a_row_that_is_deleted_twice_is_counted() {
    let deletes = DeleteWriter::default();
    let delete = |files: &[&str], positions: &[i64]| {
        deletes.delete(&arrow::array::StringArray::from(files.to_vec()), &Int64Array::from(positions.to_vec())).unwrap()
    };
    assert_eq!(delete(&["a", "b", "b", "a"], &[1, 1, 1, 2]), 1);
    assert_eq!(delete(&["a", "a", "c"], &[2, 1, 1]), 2);
    assert_eq!(deletes.finish().rows(), 4);
}
