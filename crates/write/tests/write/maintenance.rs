//! Compaction, the conversion of equality deletes, and expiry.

use nilas_iceberg::inventory::Content;
use nilas_scan::{Condition, Test, Value};
use nilas_write::*;

use crate::support::*;

fn everything_old() -> Expiry {
    Expiry { older_than_ms: Some(i64::MAX), ..Expiry::default() }
}

#[test]
fn compaction_takes_what_its_filter_may_match_and_then_has_nothing_to_do() {
    let lake = Lake::new(&Definition { partitioning: vec![by(Transform::Truncate(10), "id")], ..notes(2, &[]) });
    lake.insert([1, 11, 12, 21]);
    lake.insert([2]);
    lake.delete(11..=11);
    let rewrite = lake.begin().choose_files(&Condition::Test(0, Test::In(vec![Value::Int(12)])), false).unwrap();
    assert_eq!(longs(&read(rewrite.source(), &[]), "id"), [12]);
    let done = lake.run(compaction);
    assert_eq!((done.removed_data_files, done.added_data_files, done.removed_delete_files), (3, 2, 1));
    assert_eq!((lake.ids(), &lake.snapshot()["summary"]["operation"]), (vec![1, 2, 12, 21], &"replace".into()));
    assert_eq!(lake.run(compaction), Committed::default());
}

#[test]
fn an_equality_delete_stays_for_as_long_as_it_reaches_a_file() {
    let lake = Lake::new(&notes(2, &[]));
    lake.insert([1, 2]);
    lake.insert([11, 12]);
    lake.delete_by_key([1, 11]);
    lake.run(|tx| {
        let rewrite = tx.choose_files(&Condition::Test(0, Test::In(vec![Value::Int(2)])), false).unwrap();
        let files = tx.rewrite(&rewrite).unwrap();
        Change::Rewrite(rewrite, files)
    });
    assert_eq!((lake.ids(), lake.entries()[1].len()), (vec![2, 12], 1));
    lake.run(compaction);
    assert_eq!((lake.ids(), lake.entries()[1].len()), (vec![2, 12], 0));
}

#[test]
fn equality_deletes_become_positions_and_no_data_file_is_rewritten() {
    for version in [2, 3] {
        let lake = Lake::new(&notes(version, &[]));
        lake.insert(1..6);
        lake.delete(5..=5);
        lake.delete_by_key([1, 2]);
        lake.insert([2]);
        let done = lake.begin().convert_equality_deletes().unwrap();
        assert_eq!((done.added_data_files, done.removed_data_files, done.removed_delete_files), (0, 0, 2));
        assert_eq!(
            Vec::from_iter(lake.entries()[1].iter().map(|file| (file.content, file.rows))),
            [(Content::PositionDeletes, 3)]
        );
        assert_eq!(lake.ids(), [2, 3, 4]);
        assert_eq!(lake.snapshot()["summary"]["operation"], "delete");
        assert_eq!(lake.begin().convert_equality_deletes().unwrap(), Committed::default());
    }
}

#[test]
fn expiry_removes_what_no_snapshot_reaches_and_a_dry_run_only_counts_it() {
    let lake = Lake::new(&Definition { partitioning: vec![by(Transform::Truncate(10), "id")], ..notes(3, &[]) });
    let tagged = lake.insert([1, 2]);
    lake.insert([11, 12, 13, 21, 22]);
    // Two vectors share a file, and only one of them is replaced.
    lake.delete(13..=21);
    lake.delete(12..=12);
    lake.delete(1..=2);
    let retention = Retention::default();
    lake.alter(Alteration::SetRef {
        name: "v".into(),
        kind: RefKind::Tag,
        snapshot_id: Some(tagged),
        if_exists: IfExists::Fail,
        retention,
    })
    .unwrap();
    assert_eq!(lake.begin().expire_snapshots(&Expiry::default()).unwrap(), Expired::default());
    let named = Expiry { snapshot_ids: vec![tagged], ..Expiry::default() };
    assert_fails(lake.begin().expire_snapshots(&named), ErrorKind::Invalid, "'v' still names it");

    let before = (lake.on_disk(), lake.metadata_file());
    let counted = lake.begin().expire_snapshots(&Expiry { dry_run: true, ..everything_old() }).unwrap();
    assert_eq!((lake.on_disk(), lake.metadata_file()), before);
    assert_eq!(
        (counted.snapshots, counted.manifest_lists, counted.data_files, counted.position_delete_files),
        (3, 3, 0, 0)
    );
    assert_eq!(lake.begin().expire_snapshots(&everything_old()).unwrap(), counted);
    lake.assert_tidy();

    lake.alter(Alteration::DropRef { name: "v".into(), kind: RefKind::Tag, if_exists: false }).unwrap();
    lake.run(compaction);
    let expired = lake.begin().expire_snapshots(&everything_old()).unwrap();
    assert_eq!((expired.data_files, expired.position_delete_files), (3, 2));
    assert_eq!((lake.ids(), lake.metadata()["snapshot-log"].as_array().unwrap().len()), (vec![11, 22], 1));
    lake.assert_tidy();
}

#[test]
fn expiry_keeps_the_last_snapshots_and_honours_gc_enabled() {
    let lake = Lake::new(&notes(2, &[]));
    (0..4).for_each(|id| _ = lake.insert([id]));
    assert_eq!(
        lake.begin().expire_snapshots(&Expiry { retain_last: Some(3), ..everything_old() }).unwrap().snapshots,
        1
    );
    lake.alter(Alteration::SetProperties(properties(&[("gc.enabled", "false")]))).unwrap();
    assert_fails(lake.begin().expire_snapshots(&everything_old()), ErrorKind::Invalid, "gc.enabled");
}

#[test]
fn files_end_near_a_small_target_and_are_not_compacted_again() {
    let lake = Lake::new(&notes(2, &[("write.target-file-size-bytes", "50000")]));
    lake.insert(0..100_000);
    let sizes = Vec::from_iter(lake.entries()[0].iter().map(|file| file.bytes));
    assert!(
        sizes.len() > 2 && sizes[..sizes.len() - 1].iter().all(|size| (43_000..65_000).contains(size)),
        "{sizes:?}"
    );
    assert_eq!(lake.run(compaction), Committed::default());
}

#[test]
fn a_copy_of_a_warehouse_cannot_change_the_original() {
    let elsewhere = tempfile::tempdir().unwrap();
    for location in [None, Some(elsewhere.path().to_str().unwrap().to_owned())] {
        let (original, copy) = (Lake::new(&Definition { location, ..notes(2, &[]) }), Lake::empty());
        original.insert([1]);
        original.delete(1..=1);
        std::fs::copy(original.folder.path().join("catalog.db"), copy.folder.path().join("catalog.db")).unwrap();
        assert_fails(copy.begin().expire_snapshots(&everything_old()), ErrorKind::Invalid, "this copy");
        assert!(original.reachable().iter().all(|file| file.exists()));
    }
}
