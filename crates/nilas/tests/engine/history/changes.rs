//! What `table_changes` returns.

use serde_json::{Value, json};

use super::{changes, evolving, mark_replaces, with_history};
use crate::support::iceberg::{Table, field, list_of, map_of, struct_of};
use crate::support::{Db, NO_ROWS};

fn pairs(version: u8) -> Table {
    Table::new(version, &[field(1, "id", "long"), field(2, "word", "string")])
}

#[track_caller]
fn check<T: ToString>(db: &Db, from: i64, to: i64, expected: impl IntoIterator<Item = T>) {
    db.check(&format!("SELECT * FROM {}", changes(from, to)), expected);
}

#[test]
fn each_kind_of_delete_reports_a_row_once() {
    let mut table = pairs(2);
    let file = table.append(json!({"id": [1, 2, 3, 4, null], "word": ["a", "b", "c", "d", "e"]}));
    table.delete_positions(&file, &[0]);
    table.delete_keys(json!({"id": [1, 2, null, 9]}));
    table.version = 3;
    let vector = table.delete_positions(&file, &[0, 1, 2]);
    table.replace([&vector], [&table.vector(&file, &[0, 1, 2, 3])]);
    let db = table.db();
    check(&db, 1, 2, ["1|a|DELETE"]);
    check(&db, 2, 3, ["2|b|DELETE", "NULL|e|DELETE"]);
    check(&db, 3, 4, ["3|c|DELETE"]);
    check(&db, 4, 5, ["4|d|DELETE"]);
    check(&db, 0, 4, ["4|d|INSERT"]);
    check(&db, 3, 3, NO_ROWS);
    db.check(&format!("SELECT count(*) FROM {}", changes(1, 5)), [5]);
}

#[test]
fn an_upsert_shows_only_if_it_changes_the_row() {
    let mut table = pairs(2);
    table.append(json!({"id": [1, 2, 3], "word": ["a", "b", "c"]}));
    let keys = table.equality_deletes(json!({"id": [1, 2, 4]}));
    table.commit([&keys, &table.data(json!({"id": [1, 2, 4], "word": ["a", "B", "d"]}))]);
    table.delete_keys(json!({"id": [4]}));
    let db = table.db();
    check(&db, 1, 2, ["2|b|DELETE", "2|B|INSERT", "4|d|INSERT"]);
    check(&db, 1, 3, ["2|b|DELETE", "2|B|INSERT"]);
    db.check(&format!("SELECT id FROM {} c WHERE c._change_type = 'INSERT'", changes(1, 2)), [2, 4]);
    db.check(&format!("SELECT _change_type, id FROM {} WHERE word = 'b' OR id = 1", changes(1, 2)), ["DELETE|2"]);
    db.check(&format!("SELECT count(*) FROM {} JOIN t USING (id)", changes(1, 2)), [2]);
    let counts = format!("SELECT (SELECT count(*) FROM {}), (SELECT count(*) FROM {})", changes(1, 2), changes(1, 3));
    db.check(&counts, ["3|2"]);
}

#[test]
fn equal_rows_are_counted() {
    let mut table = pairs(1);
    let old = table.append(json!({"id": [1, 1, 1, 1, 1, 2, 3], "word": [null, null, null, null, null, "b", "c"]}));
    let new = table.data(json!({"id": [2, 2, 2, 2, 1, 1, 3], "word": ["b", "b", "b", "b", null, null, "c"]}));
    table.replace([&old], [&new]);
    // The same file again, as `add_files` allows.
    table.commit([&new]);
    let db = table.db();
    check(&db, 1, 2, [["1|NULL|DELETE"; 3], ["2|b|INSERT"; 3]].concat());
    db.check(&format!("SELECT _change_type, count(*) FROM {} GROUP BY 1", changes(2, 3)), ["INSERT|7"]);
}

#[test]
fn a_file_that_is_added_again_escapes_older_deletes() {
    let mut table = pairs(2);
    let file = table.append(json!({"id": [1, 2], "word": ["a", "b"]}));
    table.delete_keys(json!({"id": [1]}));
    table.replace([&file], [&file]);
    check(&table.db(), 2, 3, ["1|a|INSERT"]);
}

#[test]
fn copies_of_every_type_cancel() {
    let columns: [(Value, [Value; 2]); 18] = [
        (json!("boolean"), [json!(true), json!(false)]),
        (json!("int"), [json!(1), json!(2)]),
        (json!("float"), [json!("NaN"), json!(1.5)]),
        (json!("double"), [json!(0.0), json!(-0.0)]),
        (json!("decimal(20, 2)"), [json!("1.25"), json!("1.26")]),
        (json!("date"), [json!("2024-01-01"), json!("1960-01-01")]),
        (json!("time"), [json!("01:02:03"), json!("01:02:04")]),
        (json!("timestamp"), [json!(1), json!(2)]),
        (json!("timestamptz"), [json!(1), json!(2)]),
        (json!("timestamp_ns"), [json!(1), json!(2)]),
        (json!("string"), [json!(""), json!("longer than a view holds inline")]),
        (json!("uuid"), [json!("00".repeat(16)), json!("ff".repeat(16))]),
        (json!("fixed[2]"), [json!("0001"), json!("0100")]),
        (json!("binary"), [json!(""), json!("00")]),
        (struct_of(&[field(101, "x", "double")]), [json!({"x": null}), json!({"x": "NaN"})]),
        (list_of(102, "string"), [json!([]), json!([null])]),
        (map_of(103, "double"), [json!({"k": "NaN"}), json!({"k": 1.0, "l": null})]),
        (list_of(105, struct_of(&[field(106, "m", map_of(107, "int"))])), [json!([{"m": {}}]), json!([{"m": null}])]),
    ];
    for (kind, [a, b]) in columns {
        let mut table = Table::new(3, &[field(1, "c", kind.clone()), field(2, "nothing", "unknown")]);
        let old = table.append(json!({"c": [a, a, a, b, null]}));
        table.replace([&old], [&table.data(json!({"c": [null, b, b, a, a]}))]);
        let db = table.db();
        let row = |at, kind| db.rows(&format!("SELECT *, '{kind}' FROM t VERSION AS OF 7001 WHERE _pos = {at}"));
        println!("{kind}");
        check(&db, 1, 2, [row(0, "DELETE"), row(3, "INSERT")].concat());
    }
}

#[test]
fn a_nan_that_a_writer_gave_other_bits_is_no_change() {
    let mut table = Table::new(2, &[field(1, "x", "double"), field(2, "xs", list_of(3, "float"))]);
    let old = table.append(json!({"x": ["-NaN"], "xs": [["-NaN"]]}));
    table.replace([&old], [&table.data(json!({"x": ["NaN"], "xs": [["NaN"]]}))]);
    let db = table.db();
    db.check("SELECT (SELECT x > 0 FROM t VERSION AS OF 7001), (SELECT x > 0 FROM t)", ["false|true"]);
    check(&db, 1, 2, NO_ROWS);
    db.check(&format!("SELECT * FROM {} WHERE x > 0", changes(1, 2)), NO_ROWS);
}

#[test]
fn both_ends_are_read_with_the_later_ones_schema() {
    let table = evolving();
    let db = with_history(&table, &[1, 2, 3]);
    db.check(&format!("SELECT id, n FROM {}", changes(1, 2)), ["1|10"]);
    db.check(&format!("SELECT id FROM {}", changes(1, 3)), [1, 3]);
    check(&db, 1, 3, ["1|10|NULL|DELETE", "3|30000000000|new|INSERT"]);
    check(&db, 3, 1, ["1|10|NULL|INSERT", "3|30000000000|new|DELETE"]);
    for ends in ["'it''s old'", "7001, 'main'", "'audit', 7003", "TIMESTAMP '2024-01-01 12:00:00'"] {
        db.check(&format!("SELECT key, _change_type FROM table_changes('t', {ends})"), ["1|DELETE", "3|INSERT"]);
    }
    db.check("SELECT id FROM table_changes('t', DATE '2024-01-02', now())", [3]);
}

#[test]
fn ends_need_not_be_related() {
    let mut table = pairs(2);
    let old = table.append(json!({"id": [1], "word": ["a"]}));
    table.replace([&old], [&table.data(json!({"id": [1], "word": ["a"]}))]);
    table.append(json!({"id": [2], "word": ["b"]}));
    for parent in [json!(null), json!(5), json!(7003)] {
        let db = table.db_with(|metadata| {
            mark_replaces(metadata, &[2]);
            metadata["snapshots"][1]["parent-snapshot-id"] = parent;
        });
        check(&db, 1, 3, ["2|b|INSERT"]);
    }
}

#[test]
fn the_table_is_named_as_in_from() {
    let mut table = Table::new(2, &[field(1, "_change_type", "string")]);
    table.db().check("SELECT * FROM table_changes('t', NULL)", NO_ROWS);
    table.append(json!({"_change_type": ["own"]}));
    let (db, path) = (table.db().and("a.b c", table.root()), table.root().display());
    for name in ["T", "nilas.public.t", "\"a.b c\"", &path.to_string(), &format!("''{path}''")] {
        db.check(&format!("SELECT _change_type, __change_type FROM TABLE_CHANGES('{name}', NULL)"), ["own|INSERT"]);
    }
    let cases = [
        ("'t'", "table_changes takes"),
        ("'t', 7001, 7001, 7001", "table_changes takes"),
        ("1, 7001", "table_changes takes"),
        ("'t', 0", "no snapshot 0"),
        ("'t', 7001, NULL", "NULL is not a snapshot's id"),
        ("'t', 7001, 'nowhere'", "no branch or tag"),
        ("'t', (SELECT 7001)", "not a constant"),
        ("'u', NULL", "no table named 'u'"),
        ("'t$files', NULL", "only an Iceberg table"),
        ("'t; SELECT 1', NULL", "not a table's name"),
        ("'t--x', NULL", "not a table's name"),
    ];
    for (arguments, words) in cases {
        db.fails(&format!("SELECT * FROM table_changes({arguments})"), &[words]);
    }
}
