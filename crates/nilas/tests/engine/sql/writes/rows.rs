//! `INSERT`, `DELETE` and `UPDATE`.

use std::sync::Arc;

use nilas::ErrorKind::{Invalid, Unsupported};
use nilas::arrow::array::{ArrayRef, Int64Array, StringArray};

use super::{FIRST_ROWS, LAYOUTS, Warehouse};

#[test]
fn delete_removes_the_rows_that_the_same_where_selects() {
    for condition in [
        "false",
        "NULL",
        "1 = 1",
        "v > 10",
        "NOT (v > 10)",
        "p = 'y' AND _pos = 0",
        "id IN (SELECT id FROM s)",
        "id NOT IN (SELECT id FROM s)",
        "id NOT IN (SELECT id FROM s WHERE id > 0)",
        "EXISTS (SELECT 1 FROM s WHERE s.id = t.id AND s.v > 0) OR v = 40",
        "NOT EXISTS (SELECT 1 FROM s WHERE s.id = t.id)",
        "EXISTS (SELECT 1 FROM s WHERE false)",
        "v < (SELECT max(v) FROM t)",
        "id < (SELECT count(*) - 1 FROM t)",
        "v = (SELECT min(v) FROM t u WHERE u.p = t.p)",
    ] {
        for layout in &LAYOUTS[..3] {
            let sql = Warehouse::of_layout(layout);
            let gone = &sql.lines(&format!("SELECT * FROM t WHERE {condition}"))[1..];
            let kept: Vec<_> = FIRST_ROWS.split(' ').filter(|row| !gone.iter().any(|gone| gone == row)).collect();
            sql.changes(&format!("DELETE FROM t WHERE {condition}"), &gone.len().to_string(), &kept.join(" "));
            sql.rows("SELECT count(*) FROM t$snapshots", if gone.is_empty() { "1" } else { "2" });
        }
    }
}

#[test]
fn any_and_all_over_the_target_itself_reach_only_their_rows() {
    let sql = Warehouse::of_layout(LAYOUTS[1]);
    sql.changes("DELETE FROM t WHERE id = ANY (SELECT id FROM t WHERE id = 1)", "1", "2|20|y 3|NULL|y NULL|40|NULL");
    sql.changes("UPDATE t SET v = 0 WHERE id >= ALL (SELECT id FROM t WHERE id > 0)", "1", "2|20|y 3|0|y NULL|40|NULL");
}

#[test]
fn update_reads_the_old_row_and_one_snapshot() {
    for layout in LAYOUTS {
        let sql = Warehouse::of_layout(layout);
        sql.changes("UPDATE t SET v = 0 WHERE false", "0", FIRST_ROWS);
        sql.changes(
            "UPDATE t a SET a.id = v, V = id, p = 'x' WHERE a.id = 2",
            "1",
            "1|10|x 3|NULL|y 20|2|x NULL|40|NULL",
        );
        sql.changes("UPDATE t SET v = v + (SELECT sum(v) FROM t)", "4", "1|62|x 3|NULL|y 20|54|x NULL|92|NULL");
        let looked_up = "UPDATE t SET v = (SELECT v FROM s WHERE s.id = t.id) WHERE p IS NOT NULL";
        sql.changes(looked_up, "3", "1|0|x 3|5|y 20|NULL|x NULL|92|NULL");
        let with = "WITH k AS (SELECT 20 AS id) UPDATE t SET id = 5, p = DEFAULT WHERE id IN (FROM k)";
        sql.changes(with, "1", "1|0|x 3|5|y 5|NULL|NULL NULL|92|NULL");
        sql.fails("UPDATE t SET v = (SELECT v FROM s WHERE s.id = t.id)", Invalid, "more than one row");
        sql.changes("DELETE FROM t", "4", "");
        sql.changes("TRUNCATE TABLE t", "0", "");
    }
}

#[test]
fn a_row_keeps_its_id_through_updates_and_compaction() {
    for layout in [LAYOUTS[2], LAYOUTS[4]] {
        let sql = Warehouse::of_layout(layout);
        let ids = || sql.lines("SELECT id, _row_id FROM t WHERE id IS DISTINCT FROM 5 ORDER BY id");
        let before = ids();
        for statement in [
            "UPDATE t SET p = 'moved' WHERE id < 3",
            "MERGE INTO t USING (SELECT * FROM s WHERE id > 0) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
            "OPTIMIZE t",
            "OPTIMIZE t ORDER BY v DESC",
        ] {
            sql.script(statement);
            assert_eq!(ids(), before, "{statement}");
        }
        sql.rows("SELECT count(DISTINCT _row_id) FROM t", "6");
    }
}

#[test]
fn update_sets_fields_of_structs() {
    let sql = Warehouse::new(
        "CREATE TABLE t (id INT, s STRUCT<a: INT, b: STRUCT<c: STRING, d: ARRAY<INT>>>);
         INSERT INTO t VALUES (1, {'a': 1, 'b': {'c': 'x', 'd': [1]}}), (2, NULL)",
    );
    sql.changes(
        "UPDATE t SET s.b.C = 'y', t.s.a = id * 10",
        "2",
        "1|{a: 10, b: {c: y, d: [1]}} 2|{a: 20, b: {c: y, d: NULL}}",
    );
    sql.fails("UPDATE t SET s.b.c = 'y', s.b = NULL", Invalid, "two values");
    sql.fails("UPDATE t SET id.x = 1", Invalid, "no struct");
}

#[test]
fn insert_takes_columns_by_position_list_and_name() {
    let sql = Warehouse::new("CREATE TABLE t (id BIGINT NOT NULL, v INT, p STRING)");
    sql.changes("INSERT INTO t (P, id) VALUES ('a', 1), (DEFAULT, (SELECT 2))", "2", "1|NULL|a 2|NULL|NULL");
    sql.changes("INSERT INTO t BY NAME SELECT 7 AS V, 3 AS id", "1", "1|NULL|a 2|NULL|NULL 3|7|NULL");
    sql.changes("INSERT OVERWRITE t (SELECT id + 1, v, p FROM t WHERE id > 2)", "1", "4|7|NULL");
    sql.changes("INSERT INTO t SELECT * FROM t WHERE false", "0", "4|7|NULL");
    sql.fails("INSERT INTO t (v) VALUES (1)", Invalid, "NULL");
    sql.fails("INSERT INTO t VALUES (1, 2)", Invalid, "values is 2, but that of the columns is 3");
    sql.fails("INSERT INTO t (id, ID) SELECT 1, 2", Invalid, "two values");
    sql.fails("INSERT INTO t BY NAME SELECT 1 AS id, 2 AS w", Invalid, "no column named 'w'");
    sql.changes("INSERT OVERWRITE TABLE t SELECT * FROM t WHERE false", "0", "");
}

#[test]
fn a_column_that_is_left_out_takes_its_write_default() {
    let sql = Warehouse::new("CREATE TABLE t (id INT, v STRING NOT NULL) WITH ('format-version' = '3')");
    let path = sql.files().into_iter().find(|file| file.extension().is_some_and(|it| it == "json")).unwrap();
    let mut metadata: serde_json::Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    metadata["schemas"][0]["fields"][1]["write-default"] = "new".into();
    std::fs::write(path, metadata.to_string()).unwrap();
    sql.script(
        "INSERT INTO t (id) SELECT 1; INSERT INTO t VALUES (2, DEFAULT), (3, 'x'), (4, 'y');
         UPDATE t SET v = DEFAULT WHERE id = 3;
         MERGE INTO t USING (SELECT 5) ON false WHEN NOT MATCHED THEN INSERT (id) VALUES (5)",
    );
    sql.fails("UPDATE t SET v = NULL", Invalid, "NULL");
    sql.rows("FROM t ORDER BY id", "1|new 2|new 3|new 4|y 5|new");
}

#[test]
fn insert_overwrite_replaces_the_partitions_that_it_names() {
    for layout in LAYOUTS {
        let sql = Warehouse::of_layout(layout);
        sql.changes("INSERT OVERWRITE t PARTITION (p = 'y') VALUES (7, 70)", "1", "1|10|x 7|70|y NULL|40|NULL");
        sql.changes("INSERT OVERWRITE t PARTITION (p = NULL) SELECT 8, 80", "1", "1|10|x 7|70|y 8|80|NULL");
        sql.changes("INSERT OVERWRITE t PARTITION (p) VALUES (9, 90, 'x')", "1", "7|70|y 8|80|NULL 9|90|x");
        sql.changes("INSERT INTO t PARTITION (p = 'y') (id) VALUES (1)", "1", "1|NULL|y 7|70|y 8|80|NULL 9|90|x");
    }
}

#[test]
fn a_branch_is_written_apart_from_main() {
    let sql = Warehouse::of_layout(LAYOUTS[1]);
    sql.script("ALTER TABLE t CREATE BRANCH audit; ALTER TABLE t CREATE TAG first");
    sql.changes("DELETE FROM t.branch_audit WHERE t.id > 1", "2", FIRST_ROWS);
    sql.changes("UPDATE default.t.branch_audit SET v = (SELECT count(*) FROM t)", "2", FIRST_ROWS);
    sql.rows("FROM t VERSION AS OF 'audit' ORDER BY 1", "1|4|x NULL|4|NULL");
    sql.rows("SELECT t.* FROM t.branch_audit ORDER BY 1", "1|4|x NULL|4|NULL");
    sql.changes("INSERT INTO t.branch_audit SELECT * FROM nilas.default.t.tag_first", "4", FIRST_ROWS);
    sql.rows("SELECT (SELECT count(*) FROM t.branch_audit), (SELECT count(*) FROM t.tag_first)", "6|4");
    sql.fails("FROM t.tag_none", Invalid, "no branch or tag named 'none'");
    sql.fails("FROM t.branch_audit VERSION AS OF 'main'", Invalid, "takes no AS OF");
    sql.fails("FROM default.tag_counts", Invalid, "no table named 'tag_counts'");
    sql.script("CREATE TABLE default.tag_counts AS SELECT 7 AS n");
    sql.rows("FROM default.tag_counts", "7");
    sql.script("CREATE SCHEMA t; CREATE TABLE t.tag_first AS SELECT 8 AS n");
    sql.rows("FROM t.tag_first", "8");
    sql.fails("FROM t.tag_first VERSION AS OF 999", Invalid, "999");
    sql.fails("DELETE FROM t.branch_first", Invalid, "first");
    sql.fails("DELETE FROM t.branch_none", Invalid, "none");
}

#[test]
fn parameters_are_values() {
    let sql = Warehouse::of_layout(LAYOUTS[1]);
    let text = "'); DELETE FROM t; --";
    let values: [ArrayRef; 2] = [Arc::new(StringArray::from(vec![text])), Arc::new(Int64Array::from(vec![9]))];
    for statement in [
        "INSERT INTO t (p, id) VALUES (?, ?)",
        "UPDATE t SET v = length($1) WHERE p = $1 AND id = $2",
        "MERGE INTO t USING (SELECT $2 AS id) s ON t.id = s.id WHEN MATCHED AND p = $1 THEN UPDATE SET id = $2 + 1",
    ] {
        assert!(sql.run_with(statement, &values).unwrap()[1].starts_with('1'), "{statement}");
    }
    sql.rows("SELECT * FROM t WHERE id = 10", &format!("10|{}|{text}", text.len()));
    assert_eq!(sql.run_with("DELETE FROM t WHERE p = ? AND id > ?", &values).unwrap(), ["count", "1"]);
}

#[test]
fn what_cannot_be_done_rightly_is_refused() {
    let sql = Warehouse::of_layout(LAYOUTS[1]);
    for (statement, kind, words) in [
        ("UPDATE t SET v = 1 WHERE _deleted", Invalid, "_deleted cannot be named"),
        ("UPDATE t SET _pos = 1", Invalid, "hidden column"),
        ("UPDATE t SET v = sum(v)", Invalid, "only in a subquery"),
        ("DELETE FROM t WHERE row_number() OVER () = 1", Invalid, "only in a subquery"),
        ("DELETE FROM t WHERE id = 1 LIMIT 1", Invalid, "the end of the statement"),
        ("DELETE FROM t LIMIT 1", Invalid, "the end of the statement"),
        ("DELETE FROM t; DELETE FROM t", Invalid, "the end of the statement"),
        ("DELETE FROM t WHERE", Invalid, "syntax error"),
        ("DELETE FROM t id = 1", Invalid, "syntax error"),
        ("DELETE FROM t USING s WHERE t.id = s.id", Unsupported, "USING"),
        ("UPDATE t SET v = 1 FROM s", Unsupported, "FROM"),
        ("DELETE FROM t RETURNING id", Unsupported, "RETURNING"),
        ("INSERT INTO t VALUES (1, 1, 'x') ON CONFLICT DO NOTHING", Unsupported, "ON CONFLICT"),
        ("WITH gone AS (DELETE FROM t) SELECT 1", Unsupported, "DELETE"),
        ("WITH T AS (SELECT * FROM t WHERE id = 1) DELETE FROM t", Invalid, "names a WITH query"),
        ("INSERT OVERWRITE t PARTITION (v) VALUES (1, 1, 'x')", Invalid, "not partitioned by 'v'"),
        ("INSERT OVERWRITE t PARTITION (v = 1, p) VALUES (1, 'y')", Invalid, "not partitioned by 'v'"),
        ("DELETE FROM u", Invalid, "no table named 'u'"),
    ] {
        sql.fails(statement, kind, words);
    }
    sql.script("ALTER TABLE t ADD PARTITION FIELD truncate(100, v)");
    sql.fails("INSERT OVERWRITE t PARTITION (v = 1, p) VALUES (1, 'y')", Invalid, "many values of 'v'");
    sql.rows("FROM t ORDER BY 1", FIRST_ROWS);
}
