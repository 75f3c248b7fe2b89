//! Expressions that stock DataFusion gets wrong: casts under a comparison, map keys, struct fields and times.

use serde_json::json;

use crate::support::NO_ROWS;
use crate::support::iceberg::{Table, field, list_of, map_of, required, struct_of};

#[test]
fn a_cast_that_changes_values_stays_under_its_comparison() {
    let mut table =
        Table::new(2, &[field(1, "n", "long"), field(2, "d", "decimal(7, 2)"), field(3, "at", "timestamp")]);
    table.append(json!({"n": [1, 2, 300], "d": ["2.00", "2.56", "3.10"],
        "at": ["2025-01-01T00:00:00", "2025-01-01T02:00:00", null]}));
    let db = table.db();
    db.check("SELECT n FROM t WHERE CAST(d AS INT) = 2", [1, 2]);
    db.check("SELECT n FROM t WHERE CAST(d AS BIGINT) IN (2, 4, 5, 6, 7)", [1, 2]);
    db.check("SELECT n FROM t WHERE CAST(d AS DECIMAL(7, 1)) = 2.6", [2]);
    db.check("SELECT n FROM (SELECT n, CAST(d AS INT) AS whole FROM t) WHERE whole > 2", [300]);
    db.check("SELECT CAST(d AS INT) <= 2, count(*) FROM t GROUP BY CAST(d AS INT)", ["true|2", "false|1"]);
    db.check("SELECT n FROM t WHERE n IN (SELECT n FROM t WHERE 2 < CAST(d AS INT))", [300]);
    db.check("SELECT n FROM t WHERE TRY_CAST(n AS TINYINT) > 1", [2]);
    db.rows("SET TIME ZONE '+02:00'");
    assert_eq!(db.rows("SELECT n FROM t WHERE CAST(at AS TIMESTAMPTZ) = '2025-01-01T00:00:00Z'"), ["2"]);
}

#[test]
fn a_map_is_indexed_by_a_literal_of_any_width() {
    let inner = struct_of(&[field(12, "by_name", map_of(13, "int"))]);
    let mut table = Table::new(2, &[field(1, "n", "int"), field(2, "m", map_of(10, inner))]);
    table.append(json!({"n": [1, 2, 3], "m": [{"a": {"by_name": {"b": 7}}}, {"b": null}, null]}));
    let db = table.db();
    db.check("SELECT n, m['a']['by_name']['b'] FROM t", ["1|7", "2|NULL", "3|NULL"]);
    db.check("SELECT n FROM t WHERE m['a']['by_name']['b'] = 7", [1]);
    db.check("SELECT keyed[2] FROM (SELECT map([n], [n * 10]) AS keyed FROM t)", ["NULL", "20", "NULL"]);
}

#[test]
fn a_required_field_of_a_null_struct_is_null() {
    let inner = struct_of(&[required(field(5, "y", "string"))]);
    let outer = struct_of(&[
        required(field(3, "x", "int")),
        required(field(4, "inner", inner)),
        required(field(6, "l", list_of(7, "int"))),
    ]);
    let mut table = Table::new(
        2,
        &[
            field(1, "n", "int"),
            field(2, "s", outer),
            field(8, "list", list_of(9, struct_of(&[required(field(10, "z", "int"))]))),
        ],
    );
    table.append(json!({"n": [1, 2], "s": [{"x": 0, "inner": {"y": ""}, "l": []}, null],
        "list": [[{"z": 0}, null], [{"z": 1}]]}));
    let db = table.db();
    db.check(
        "SELECT n, s['x'], s['inner']['y'], s['inner'] IS NULL, s['l'] FROM t",
        ["1|0||false|[]", "2|NULL|NULL|true|NULL"],
    );
    db.check("SELECT n FROM t WHERE s['x'] = 0", [1]);
    db.check("SELECT count(s['x']), count(list[1]['z']), count(list[2]['z']) FROM t", ["1|2|0"]);
    db.check("SELECT n FROM t WHERE s['inner']['y'] IS NULL", [2]);
}

#[test]
fn a_time_column_compares_with_time_literals() {
    let mut table = Table::new(2, &[field(1, "n", "int"), field(2, "opens", "time")]);
    table.append(json!({"n": [1, 2, 3], "opens": ["08:30:00", "09:00:00.000001", null]}));
    let db = table.db();
    db.check("SELECT n, TIME '09:00:00' < opens FROM t", ["1|false", "2|true", "3|NULL"]);
    db.check("SELECT n FROM t WHERE opens BETWEEN TIME '08:00:00' AND TIME '09:00:00'", [1]);
    db.check("SELECT n FROM t WHERE opens IN (TIME '09:00:00.000001000', TIME '10:00:00')", [2]);
}

#[test]
fn a_filter_may_simplify_to_a_constant() {
    let mut table = Table::new(2, &[field(1, "n", "int")]);
    table.append(json!({"n": [1, 2, null]}));
    let db = table.db();
    db.check("SELECT n FROM t WHERE n NOT IN (1, NULL)", NO_ROWS);
    db.check("SELECT count(*) FROM t WHERE n > 0 AND n NOT IN (5, NULL)", [0]);
    db.check("SELECT n FROM t WHERE n IN (1, NULL)", [1]);
}
