//! Groups that are compared with an aggregate of them all are computed once.

use super::explain;
use crate::support::{Db, Folder, Mode, NO_ROWS, assert_same_rows, layout, longs};

/// In `t`, the groups 0 to 4 total 30, 34, 38, NULL and 46. In `u`, each value is doubled.
fn tables(folder: &Folder) -> Db {
    let write = |name, factor: i64| {
        let values = longs((0..20).map(|n| (n % 5 != 3).then_some(n * factor)));
        folder.write(name, &[("k", longs((0..20).map(|n| n % 5))), ("v", values)], layout(8, 4))
    };
    Db::of(write("t", 1)).and("u", write("u", 2))
}

fn scans(db: &Db, mode: &Mode, sql: &str) -> usize {
    explain(db, mode, sql).matches("ScanExec").count()
}

const GROUPS: &str = "WITH g AS (SELECT k, sum(v) AS total FROM t GROUP BY k) SELECT k FROM g WHERE";

#[test]
fn the_groups_are_computed_once() {
    let folder = Folder::new();
    let (db, on, off) = (tables(&folder), Mode::default(), Mode::default().off("shared_groups"));
    for (condition, keys) in [
        ("total = (SELECT max(total) FROM g)", &[4][..]),
        ("total < (SELECT avg(total) FROM g)", &[0, 1]),
        ("total > (SELECT min(total * 2) - 25 FROM g)", &[2, 4]),
        ("total + 114 = (SELECT sum(total) FROM g) OR k = 3", &[1, 3]),
        ("total = (SELECT count(total) + 26 FROM g)", &[0]),
    ] {
        let sql = format!("{GROUPS} {condition}");
        db.check(&sql, keys);
        assert_same_rows(db.rows_in(&off, &sql), db.rows(&sql), &sql);
        assert_eq!([scans(&db, &on, &sql), scans(&db, &off, &sql)], [1, 2], "{sql}");
        assert!(explain(&db, &on, &sql).contains("shared_groups"), "{sql}");
    }
    let none = GROUPS.replace("FROM t", "FROM t WHERE v < 0");
    db.check(&format!("{none} total <> (SELECT count(total) FROM g)"), NO_ROWS);
}

#[test]
fn other_groups_are_not_taken_for_the_same() {
    let folder = Folder::new();
    let db = tables(&folder);
    for (condition, keys) in [
        ("total = (SELECT max(total) FROM g WHERE k < 3)", &[2][..]),
        ("k < 3 AND total < (SELECT max(total) FROM g)", &[0, 1, 2]),
        ("total * 2 = (SELECT max(total) FROM (SELECT sum(v) AS total FROM u t GROUP BY k))", &[4]),
        ("total = (SELECT count(DISTINCT total / 10) + 28 FROM g)", &[0]),
    ] {
        db.check(&format!("{GROUPS} {condition}"), keys);
    }
    let volatile = format!("{} total < (SELECT max(total) FROM g)", GROUPS.replace("sum(v)", "sum(v + random())"));
    assert_eq!(scans(&db, &Mode::default(), &volatile), 2);
    // The filter of a join above must not thin the rows that the window sees.
    let joined = GROUPS.replace("SELECT k FROM g", "SELECT g.k FROM g JOIN u ON g.k = u.k AND u.v = 4");
    db.check(&format!("{joined} total < (SELECT max(total) FROM g)"), [2]);
}
