//! A test that fails on some value raises no error for rows that the query removes anyway.

use crate::support::{Folder, layout, longs};

#[test]
fn guards_hold_from_one_column_to_another_and_back() {
    let folder = Folder::new();
    let db = folder.table(&[("x", longs([0, 1, 2, 3])), ("y", longs([5, -5, 5, 5]))], layout(10, 10));
    db.check("SELECT x FROM t WHERE x <> 0 AND y / x > 0 AND 10 / (x - 1) > 0", [2, 3]);
    db.fails("SELECT x FROM t WHERE x <> 0 AND y / x < 0 AND 10 / (x - 1) > 0", &["zero"]);
}

#[test]
fn a_runtime_filter_raises_no_error_of_its_own() {
    let folder = Folder::new();
    let columns = [("k", longs(0..400)), ("z", longs((0..400).map(|k| i64::from(k < 300))))];
    let db = folder.table(&columns, layout(100, 10)).and("u", folder.write("u", &[("k", longs([299]))], layout(9, 9)));
    db.check("SELECT k / z FROM t WHERE k <= (SELECT max(k) FROM u) ORDER BY k / z DESC LIMIT 2", [298, 299]);
}

#[test]
fn an_aggregates_filter_guards_its_argument() {
    let folder = Folder::new();
    let db = folder.table(&[("k", longs([1, 1, 2])), ("v", longs([0, 2, 4]))], layout(10, 10));
    assert_eq!(db.rows("SELECT k, sum(4 / v) FILTER (WHERE v <> 0) FROM t GROUP BY k"), ["1|2", "2|1"]);
}
