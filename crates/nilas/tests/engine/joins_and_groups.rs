//! Joins, top-k sorts and groups over our scan, and the runtime filters that they hand to it.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array};
use serde_json::json;

use crate::support::iceberg::{Table, field};
use crate::support::{Db, Folder, NO_ROWS, layout, longs};

/// Tables `t` and `u`, each of one column `k`, in row groups of two.
fn pair(folder: &Folder, t: ArrayRef, u: ArrayRef) -> Db {
    folder.table(&[("k", t)], layout(2, 2)).and("u", folder.write("u", &[("k", u)], layout(2, 2)))
}

#[test]
fn a_repeated_key_does_not_fill_a_gap_in_the_range() {
    let folder = Folder::new();
    let db = pair(&folder, longs(0..20), longs([5, 6, 6, 8, 9]));
    db.check("SELECT k FROM t WHERE k IN (SELECT k FROM u)", [5, 6, 8, 9]);
    db.check("SELECT t.k FROM t JOIN u USING (k)", [5, 6, 6, 8, 9]);
}

#[test]
fn a_deleted_key_leaves_a_gap_in_the_range() {
    let mut keys = Table::new(2, &[field(1, "k", "long")]);
    let file = keys.append(json!({"k": Vec::from_iter(0..50)}));
    keys.delete_positions(&file, &[20]);
    keys.delete_keys(json!({"k": [22]}));
    let folder = Folder::new();
    let db = keys.db().and("u", folder.write("u", &[("k", longs((0..500).map(|n| 19 + n % 5)))], layout(100, 100)));
    db.check("SELECT k, count(*) FROM t JOIN u USING (k) GROUP BY k", ["19|100", "21|100", "23|100"]);
}

#[test]
fn keys_at_the_ends_of_their_type_and_of_unequal_types_join() {
    let folder = Folder::new();
    let db = pair(&folder, longs([i64::MIN, i64::MIN + 1, 0, 7, i64::MAX]), longs([i64::MAX, i64::MIN]));
    db.check("SELECT t.k FROM t JOIN u USING (k)", [i64::MIN, i64::MAX]);
    let db = pair(&folder, Arc::new(Int32Array::from(vec![-3, 4, 5, 6, 9])), longs([-3, (1 << 32) + 4, 9]));
    db.check("SELECT t.k FROM t JOIN u ON t.k = u.k", [-3, 9]);
}

#[test]
fn runtime_filters_keep_the_rows_that_nulls_and_outer_joins_need() {
    let folder = Folder::new();
    let db = pair(&folder, longs([Some(4), Some(5), None, None, Some(6), Some(7)]), longs([None, Some(6)]));
    db.check("SELECT k FROM t WHERE k NOT IN (SELECT k FROM u)", NO_ROWS);
    db.check("SELECT k FROM u WHERE k NOT IN (SELECT k FROM t WHERE k < 6 OR k IS NULL)", NO_ROWS);
    db.check("SELECT t.k FROM t JOIN u ON t.k IS NOT DISTINCT FROM u.k", ["6", "NULL", "NULL"]);
    db.check("SELECT count(*), count(u.k) FROM t LEFT JOIN u ON t.k = u.k", ["6|1"]);
    db.check("SELECT count(*) FROM t FULL JOIN u ON t.k = u.k", [7]);
    db.check("SELECT count(*) FROM t WHERE NOT EXISTS (SELECT 1 FROM u WHERE u.k = t.k)", [5]);
}

#[test]
fn a_join_prunes_files_row_groups_and_rows_of_its_larger_side() {
    let mut facts = Table::new(2, &[field(1, "k", "long")]);
    let file =
        |start: i64| facts.file(json!({"k": Vec::from_iter(start..start + 400)})).layout(layout(100, 100)).data();
    facts.commit(&[0, 400, 800, 1_200].map(file));
    let folder = Folder::new();
    let db = facts.db().and("u", folder.write("u", &[("k", longs([910, 950]))], layout(10, 10)));
    let sql = "SELECT t.k FROM u JOIN t ON t.k = u.k";
    db.check(sql, [910, 950]);
    let funnel = db.funnel(sql);
    assert_eq!(funnel["files_runtime_pruned"] + funnel["bounds_pruned"], 3, "{funnel:?}");
    assert_eq!(funnel["runtime_pruned"], 3, "{funnel:?}");
    assert_eq!(funnel["rows_returned"], 4, "{funnel:?}");
}

#[test]
fn a_top_k_prunes_as_its_bound_tightens() {
    let mut table = Table::new(2, &[field(1, "k", "long")]);
    let file =
        |start: i64| table.file(json!({"k": Vec::from_iter(start..start + 400)})).layout(layout(100, 100)).data();
    let files: Vec<_> = (0..8).map(|n| file(n * 400)).collect();
    table.commit(&files);
    table.delete_positions(&files[0], &[0, 2]);
    let db = table.db().tiny_batches(50);
    let sql = "SELECT k FROM t ORDER BY k LIMIT 3";
    db.check(sql, [1, 3, 4]);
    db.check("SELECT k FROM t ORDER BY k DESC LIMIT 2 OFFSET 1", [3_198, 3_197]);
    let funnel = db.funnel(sql);
    assert!(funnel["files_runtime_pruned"] >= 6 && funnel["runtime_pruned"] >= 2, "{funnel:?}");
}

#[test]
fn a_top_k_keeps_late_nulls_and_ties() {
    let folder = Folder::new();
    let columns =
        [("k", longs([Some(1), Some(1), Some(5), Some(6), Some(1), Some(9), None, Some(7)])), ("n", longs(0..8))];
    let db = folder.table(&columns, layout(2, 2));
    db.check("SELECT n FROM t ORDER BY k NULLS FIRST, n DESC LIMIT 2", [6, 4]);
    db.check("SELECT n FROM t ORDER BY k DESC NULLS LAST LIMIT 2", [5, 7]);
    db.check("SELECT min(k), max(k) FROM t WHERE n > 0", ["1|9"]);
}

#[test]
fn a_group_may_straddle_files_that_are_sorted_by_a_compound_key() {
    let mut table = Table::new(2, &[field(1, "meter", "int"), field(2, "at", "timestamp"), field(3, "watts", "int")]);
    table.append(json!({"meter": [1, 2], "at": ["2025-06-01T11:10:00", "2025-06-01T09:20:00"], "watts": [1, 10]}));
    table.append(json!({"meter": [2, 2], "at": ["2025-06-01T09:40:00", "2025-06-01T11:00:00"], "watts": [100, 1000]}));
    let db = table.db();
    db.check("SELECT sum(watts) FROM t GROUP BY meter, date_trunc('hour', at)", [1, 110, 1000]);
    db.check("SELECT sum(watts) FROM t GROUP BY date_trunc('hour', at)", [110, 1001]);
    db.check("SELECT sum(watts) FROM t GROUP BY meter, date_trunc('month', at)", [1, 1110]);
}

#[test]
fn a_group_may_span_files_and_partitions() {
    let mut table = Table::partitioned_by(2, &[field(1, "p", "int"), field(2, "x", "int")], &[("identity", "p")]);
    table.commit(&table.partitioned(json!({"p": [1, 2, 3], "x": [1, 2, 4]})));
    table.commit(&table.partitioned(json!({"p": [1, 2, 3], "x": [8, 16, 32]})));
    let db = table.db();
    db.check("SELECT p, sum(x) FROM t GROUP BY p", ["1|9", "2|18", "3|36"]);
    db.check("SELECT sum(x) FROM t GROUP BY p / 2", [9, 54]);
    db.check("SELECT p, sum(x) FROM t GROUP BY CUBE (p)", ["1|9", "2|18", "3|36", "NULL|63"]);
}
