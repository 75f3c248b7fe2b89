//! Races between writers, and what a failure leaves behind.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use nilas_catalog::{Catalog, Commit, LoadedTable, NewTable, Outcome, Properties, StagedTable};
use nilas_write::*;
use serde_json::json;

use crate::support::*;

type Statement = fn(&Transaction) -> Change;

#[test]
fn the_loser_of_a_race_commits_only_if_the_winner_does_not_matter_to_it() {
    let insert: Statement = |tx| Change::Append(files(tx, &batch([2], "x")));
    let insert_far: Statement = |tx| Change::Append(files(tx, &batch([50], "x")));
    let overwrite: Statement = |tx| Change::Overwrite(files(tx, &batch([9], "x")));
    let (delete, delete_near, delete_far): (Statement, Statement, Statement) =
        (|tx| deletion(tx, 1..=2), |tx| deletion(tx, 3..=3), |tx| deletion(tx, 11..=11));
    // The winner, the loser, and the ids if both commit.
    let races: [(Statement, Statement, Option<&[i64]>); 11] = [
        (delete, insert, Some(&[2, 3, 10, 11])),
        (insert_far, delete, Some(&[3, 10, 11, 50])),
        (delete_far, delete, Some(&[3, 10])),
        (insert, compaction, Some(&[1, 2, 3, 10, 11])),
        (insert, delete, None),
        (delete_near, delete, None),
        (compaction, delete, None),
        (delete, compaction, None),
        (compaction, compaction, None),
        (overwrite, delete, None),
        (insert_far, overwrite, None),
    ];
    for version in 1..=3 {
        for (case, (winner, loser, both)) in races.into_iter().enumerate() {
            let lake = Lake::new(&notes(version, &[("commit.manifest.min-count-to-merge", "2")]));
            lake.insert([1, 3]);
            lake.insert([10, 11]);
            let tx = lake.begin();
            let change = loser(&tx);
            lake.run(winner);
            let won = lake.ids();
            match both {
                Some(_) => drop(tx.commit(change).unwrap()),
                None => assert_fails(tx.commit(change), ErrorKind::Conflict, "another writer"),
            }
            assert_eq!(lake.ids(), both.unwrap_or(&won), "version {version}, case {case}");
            lake.assert_tidy();
        }
    }
}

#[test]
fn snapshot_isolation_lets_new_rows_pass() {
    let lake = Lake::new(&notes(2, &[("write.delete.isolation-level", "snapshot")]));
    lake.insert([1, 5]);
    let tx = lake.begin();
    let change = deletion(&tx, 1..=2);
    lake.insert([2]);
    tx.commit(change).unwrap();
    assert_eq!(lake.ids(), [2, 5]);
}

#[test]
fn an_equality_delete_that_comes_meanwhile_is_never_undone() {
    let (delete, conflict): (Statement, _) = (|tx| deletion(tx, 1..=1), Err(ErrorKind::Conflict));
    for (loser, outcome, ids) in [(compaction as Statement, Ok(()), [1, 3]), (delete, conflict, [1, 3])] {
        let lake = Lake::new(&notes(2, &[("write.delete.mode", "copy-on-write")]));
        lake.insert([1, 2]);
        lake.insert([3]);
        let tx = lake.begin();
        let change = loser(&tx);
        lake.delete_by_key([2]);
        assert_eq!(tx.commit(change).map(drop).map_err(|error| error.kind()), outcome);
        assert_eq!(lake.ids(), ids);
    }
}

#[test]
fn a_rollback_or_a_new_schema_is_a_conflict() {
    let lake = Lake::new(&notes(2, &[]));
    let first = lake.insert([1, 2]);
    let second = lake.insert([3]);
    let tx = lake.begin();
    let change = deletion(&tx, 1..=1);
    assert_eq!(lake.begin().rollback_to_snapshot(first).unwrap(), second);
    assert_fails(tx.commit(change), ErrorKind::Conflict, "rolled back");
    assert_fails(lake.begin().rollback_to_snapshot(second), ErrorKind::Invalid, "not an ancestor");
    let tx = lake.begin();
    let change = Change::Append(files(&tx, &batch([4], "x")));
    lake.alter(Alteration::DropColumn { column: path("note"), if_exists: false }).unwrap();
    assert_fails(tx.commit(change), ErrorKind::Conflict, "columns");
    assert_eq!(lake.ids(), [1, 2]);
}

#[test]
fn eight_writers_all_get_their_rows_in_with_distinct_ids() {
    let lake = Lake::new(&notes(3, &[("commit.manifest.min-count-to-merge", "5")]));
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let lake = &lake;
            scope.spawn(move || (0..4).for_each(|step| _ = lake.insert([writer * 4 + step])));
        }
    });
    assert_eq!(lake.ids(), Vec::from_iter(0..32));
    let row_ids = sorted(longs(&lake.read(&[nilas_scan::Hidden::RowId]), "_row_id"));
    assert!(row_ids.is_sorted_by(|a, b| a < b));
    assert!(lake.begin().table().inventory(&ALL, &lake.resources.context).unwrap().manifests().len() <= 5);
    lake.assert_tidy();
}

#[test]
fn a_cancelled_or_dropped_transaction_leaves_no_file() {
    let lake = Lake::new(&notes(2, &[]));
    drop(files(&lake.begin(), &batch([1], "x")));
    let tx = lake.begin();
    let change = Change::Append(files(&tx, &batch([1], "x")));
    assert_eq!(lake.on_disk().len(), 1);
    lake.resources.cancel.store(true, Relaxed);
    assert_fails(tx.commit(change), ErrorKind::Cancelled, "cancelled");
    assert!(lake.on_disk().is_empty() && lake.ids().is_empty());
}

/// Checks that a REST catalog would make the same table of each commit, and may lose or refuse the answer.
#[derive(Debug)]
struct Watched(Arc<dyn Catalog>, fn(Outcome, nilas_catalog::Error) -> Outcome);

impl Catalog for Watched {
    fn namespaces(&self, parent: &[String]) -> nilas_catalog::Result<Vec<Vec<String>>> {
        self.0.namespaces(parent)
    }
    fn tables(&self, namespace: &[String]) -> nilas_catalog::Result<Vec<String>> {
        self.0.tables(namespace)
    }
    fn load(&self, namespace: &[String], name: &str) -> nilas_catalog::Result<Option<LoadedTable>> {
        self.0.load(namespace, name)
    }
    fn create_namespace(&self, namespace: &[String], properties: &Properties) -> nilas_catalog::Result<bool> {
        self.0.create_namespace(namespace, properties)
    }
    fn drop_namespace(&self, namespace: &[String]) -> nilas_catalog::Result<bool> {
        self.0.drop_namespace(namespace)
    }
    fn drop_table(&self, namespace: &[String], name: &str) -> nilas_catalog::Result<bool> {
        self.0.drop_table(namespace, name)
    }
    fn stage(&self, namespace: &[String], name: &str, table: NewTable) -> nilas_catalog::Result<StagedTable> {
        self.0.stage(namespace, name, table)
    }
    fn commit(&self, namespace: &[String], name: &str, commit: Commit) -> Outcome {
        use iceberg::spec::TableMetadata;
        let ours: TableMetadata = serde_json::from_str(commit.metadata).unwrap();
        let updates: Vec<iceberg::TableUpdate> = serde_json::from_value(commit.updates.into()).unwrap();
        let requirements: Vec<iceberg::TableRequirement> = serde_json::from_value(commit.requirements.into()).unwrap();
        if let Some(base) = commit.base {
            let base: TableMetadata = serde_json::from_slice(&std::fs::read(base).unwrap()).unwrap();
            requirements.iter().for_each(|requirement| requirement.check(Some(&base)).unwrap());
            let built =
                updates.into_iter().fold(base.into_builder(None), |builder, update| update.apply(builder).unwrap());
            let [theirs, ours] = [built.build().unwrap().metadata, ours].map(|table| {
                let (json, snapshots) =
                    (json!(table), sorted(table.snapshots().map(|snapshot| snapshot.snapshot_id())));
                let keys = [
                    "refs",
                    "properties",
                    "last-column-id",
                    "last-partition-id",
                    "last-sequence-number",
                    "next-row-id",
                ];
                let layout = (table.default_partition_spec().clone(), table.default_sort_order().clone());
                (keys.map(|key| json[key].clone()), snapshots, json!(table.current_schema()), layout)
            });
            assert_eq!(theirs, ours);
        }
        self.1(self.0.commit(namespace, name, commit), self.0.tables(&["missing".into()]).unwrap_err())
    }
}

#[test]
fn the_updates_for_a_rest_catalog_make_the_same_table() {
    let mut lake = Lake::empty();
    lake.target.catalog = Arc::new(Watched(lake.target.catalog.clone(), |outcome, _| outcome));
    lake.create(&notes(2, &[("a", "b")]), false).unwrap().commit(Change::Append(Files::default())).unwrap();
    let first = lake.insert(0..5);
    let order =
        vec![SortField { column: path("id"), transform: Transform::Identity, descending: false, nulls_first: true }];
    let changes = [
        Alteration::RenameColumn { column: path("note"), name: "text".into() },
        Alteration::MakeOptional(path("id")),
        Alteration::AddPartitionField(by(Transform::Bucket(2), "id")),
        Alteration::SetOrder(order),
        Alteration::UnsetProperties(vec!["a".into()]),
        Alteration::SetProperties(properties(&[("format-version", "3"), ("c", "d")])),
        Alteration::SetRef {
            name: "v".into(),
            kind: RefKind::Tag,
            snapshot_id: None,
            if_exists: IfExists::Fail,
            retention: Retention::default(),
        },
    ];
    lake.begin().alter(&changes).unwrap();
    lake.delete(1..=1);
    lake.run(compaction);
    lake.begin().rollback_to_snapshot(first).unwrap();
    lake.begin().expire_snapshots(&Expiry { older_than_ms: Some(i64::MAX), ..Expiry::default() }).unwrap();
    let tx = lake.create(&notes(3, &[]), true).unwrap();
    let change = Change::Append(files(&tx, &batch([7], "x")));
    tx.commit(change).unwrap();
    assert_eq!(lake.ids(), [7]);
}

#[test]
fn an_unknown_outcome_deletes_nothing() {
    let mut lake = Lake::new(&notes(2, &[]));
    lake.target.catalog = Arc::new(Watched(lake.target.catalog.clone(), |_, error| Outcome::Unknown(error)));
    let tx = lake.begin();
    let change = Change::Append(files(&tx, &batch([1], "x")));
    assert_fails(tx.commit(change), ErrorKind::Unknown, "unknown whether");
    assert_eq!(lake.ids(), [1]);
    lake.assert_tidy();
}

#[test]
fn of_two_creations_one_wins() {
    let lake = Lake::empty();
    let tx = lake.create(&notes(2, &[]), false).unwrap();
    let change = Change::Append(files(&tx, &batch([1], "x")));
    lake.create(&notes(2, &[]), false).unwrap().commit(Change::Append(Files::default())).unwrap();
    assert_fails(tx.commit(change), ErrorKind::Exists, "'default.t' already exists");
    assert_fails(lake.create(&notes(2, &[]), false), ErrorKind::Exists, "already exists");
    assert!(lake.on_disk().is_empty());
}

#[test]
fn manifests_and_their_lists_are_named_as_other_writers_name_them() {
    let lake = Lake::new(&notes(2, &[]));
    let snapshot = lake.insert([1]);
    let names =
        Vec::from_iter(lake.on_disk().iter().map(|path| path.file_name().unwrap().to_str().unwrap().to_owned()));
    let id = &names[0][..36];
    assert!(uuid::Uuid::try_parse(id).is_ok());
    assert_eq!(names[1..], [format!("{id}-m1.avro"), format!("snap-{snapshot}-2-{id}.avro")]);
}
