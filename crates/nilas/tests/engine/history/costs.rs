//! What `table_changes` reads, and what it holds.

use serde_json::{Value, json};

use super::{changes, mark_replaces};
use crate::support::iceberg::{File, Table, field};
use crate::support::{Mode, NO_ROWS, layout};

fn rows(ids: impl IntoIterator<Item = i64>) -> Value {
    let ids = Vec::from_iter(ids);
    json!({"id": ids, "zone": Vec::from_iter(ids.iter().map(|id| id / 200))})
}

/// Four commits, each of one partition with two files, each of four row groups of 25 rows.
fn zones() -> (Table, Vec<File>) {
    let mut table =
        Table::partitioned_by(2, &[field(1, "id", "long"), field(2, "zone", "long")], &[("identity", "zone")]);
    let files =
        Vec::from_iter((0..8).map(|at| table.file(rows(at * 100..at * 100 + 100)).layout(layout(25, 25)).data()));
    files.chunks(2).for_each(|two| table.commit(two));
    (table, files)
}

#[test]
fn only_what_changed_is_read() {
    let (mut table, files) = zones();
    table.append(rows([800]));
    table.delete_positions(&files[2], &[30]);
    table.commit([&table.file(json!({"id": [410]})).partition_of(rows([410])).equality_deletes(&["id"])]);
    table.replace([&files[7]], []);
    let db = table.db().tiny_batches(30);
    let names =
        ["manifests_unchanged", "manifests_read", "files_unchanged", "files_read", "row_groups_read", "rows_returned"];
    let cases = [
        (5, "800|800|INSERT", [4, 1, 0, 1, 1, 1]),
        (6, "230|230|DELETE", [4, 1, 1, 1, 1, 1]),
        (7, "410|410|DELETE", [4, 1, 1, 1, 1, 1]),
        (8, "700|799|DELETE", [4, 1, 1, 1, 4, 100]),
    ];
    for (commit, answer, counts) in cases {
        let sql = format!("SELECT min(id), max(id), _change_type FROM {} GROUP BY 3", changes(commit - 1, commit));
        db.check(&sql, [answer]);
        let funnel = db.funnel(&sql);
        assert_eq!(names.map(|name| funnel[name]), counts, "{funnel:?}");
        assert!(!funnel.plan.contains("NetChangesExec"), "{funnel:?}");
        let off = db.funnel_in(&Mode::default().off("change_pruning"), &sql);
        assert!(off["files_read"] >= 17 && !off.plan.contains("files_unchanged"), "{off:?}");
    }
    // Bounds spare the keys of one file, and of three row groups of the other.
    assert_eq!(db.funnel(&format!("SELECT * FROM {}", changes(6, 7)))["key_indexes_pruned"], 4);
}

#[test]
fn a_compaction_is_not_read() {
    let (mut table, files) = zones();
    table.delete_positions(&files[0], &[5]);
    table.replace(&files, &table.partitioned(rows((0..800).filter(|&id| id != 5))));
    table.append(rows([800]));
    let db = table.db_with(|metadata| mark_replaces(metadata, &[6])).tiny_batches(70);
    let cases: [(_, _, &[&str], _); 3] =
        [(5, 6, &NO_ROWS, 0), (4, 7, &["5|0|DELETE", "800|4|INSERT"], 2), (7, 5, &["800|4|DELETE"], 1)];
    for (from, to, answer, files_read) in cases {
        let sql = format!("SELECT * FROM {}", changes(from, to));
        db.check(&sql, answer);
        let (on, off) = (db.funnel(&sql), db.funnel_in(&Mode::default().off("compaction_skipping"), &sql));
        assert!(on["compactions_skipped"] > 0 && on["files_read"] == files_read, "{on:?}");
        assert!(off["files_read"] >= 12 && off.plan.contains("pairs_cancelled=799"), "{off:?}");
    }
}

#[test]
fn filters_prune_both_sides() {
    let (mut table, files) = zones();
    table.replace(&files, &table.partitioned(rows(1..801)));
    let (db, sql) = (table.db(), format!("SELECT id FROM {} WHERE id < 10", changes(4, 5)));
    db.check(&sql, [0]);
    assert_eq!(db.funnel(&sql)["files_read"], 2);
}

#[test]
fn a_rewrite_larger_than_memory_spills() {
    const ROWS: i64 = 8_000;
    let mut table = Table::new(2, &[field(1, "id", "long"), field(2, "word", "string")]);
    let file = |table: &Table, ids: Vec<i64>| {
        let words = Vec::from_iter(ids.iter().map(|id| format!("{:0100}", id % 3)));
        table.file(json!({"id": ids, "word": words})).layout(layout(2_000, 500)).data()
    };
    let old = file(&table, (0..ROWS).chain([7; 1_000]).collect());
    table.commit([&old]);
    table.replace([&old], [&file(&table, (10..ROWS + 5).rev().collect())]);
    table.replace([], [&file(&table, (ROWS + 5..2 * ROWS).collect())]);
    let db = table.db();
    let sql = |from, to| format!("SELECT _change_type, count(*), sum(id) FROM {} GROUP BY 1", changes(from, to));
    // The smaller limit is too small for one part, which is divided again.
    for limit in [1 << 20, 64 << 10] {
        let mode = Mode::default().memory_limit(limit).batch_rows(500).threads(2);
        assert_eq!(db.rows_in(&mode, &sql(1, 2)), ["DELETE|1010|7045", "INSERT|5|40010"]);
    }
    let mode = Mode::default().memory_limit(1 << 20).batch_rows(500);
    assert_eq!(db.rows_in(&mode, &sql(1, 3)), ["DELETE|1010|7045", "INSERT|8000|95996000"]);
    assert!(db.funnel_in(&mode, &sql(1, 2))["spills"] > 0);

    // Beside a few deleted rows, any number of new ones stream.
    let small = table.append(json!({"id": [-1], "word": ["gone"]}));
    table.replace([&small], [&file(&table, (0..ROWS).collect())]);
    let funnel = table.db().funnel_in(&mode, &sql(4, 5));
    assert!(funnel["spills"] == 0 && funnel.plan.contains("NetChangesExec"), "{funnel:?}");
}
