//! Pruning of manifests and files: it removes what it can prove away, and nothing else.

use serde_json::{Value, json};

use crate::support::iceberg::{Table, field};
use crate::support::{Db, Mode, NO_ROWS};

/// A table with one manifest and one file, without bounds, for each value and for NULL. Column `n` numbers the values.
fn one_file_each(transform: &str, kind: &str, values: Value) -> (Table, Db) {
    let mut table = Table::partitioned_by(3, &[field(1, "n", "int"), field(2, "v", kind)], &[(transform, "v")]);
    for (n, value) in values.as_array().unwrap().iter().chain([&Value::Null]).enumerate() {
        table.commit([&table.data(json!({"n": [n], "v": [value]})).without_metrics()]);
    }
    let db = table.db();
    (table, db)
}

/// Checks the rows, and that `reached` files are left by the manifests' summaries, and by the partition values alone.
#[track_caller]
fn assert_prunes(db: &Db, condition: &str, rows: &[i32], reached: u64) {
    let sql = format!("SELECT n FROM t WHERE {condition}");
    db.check(&sql, rows);
    let funnel = db.funnel(&sql);
    // Summaries never prove that a manifest's files hold no NULL.
    let manifests = if condition.contains("IS NULL") { funnel["manifests"] } else { reached };
    assert_eq!(funnel["manifests"] - funnel["manifests_pruned"], manifests, "{condition}: {funnel:?}");
    let funnel = db.funnel_in(&Mode::default().off("manifest_pruning"), &sql);
    assert_eq!(funnel["files"] - funnel["partition_pruned"], reached, "{condition}: {funnel:?}");
}

#[test]
fn identity_partitions_of_every_type_are_pruned() {
    let uuid = "f1f1f1f1-f1f1-f1f1-f1f1-f1f1f1f1f1f1";
    let cases = [
        ("boolean", json!([false, true]), "true".to_owned()),
        ("int", json!([-1, 256]), "256".into()),
        ("long", json!([1, -5_000_000_000i64]), "-5000000000".into()),
        ("double", json!([-1.5, 2.5]), "2.5".into()),
        ("decimal(12, 2)", json!(["1.28", "-1.28"]), "CAST('-1.28' AS DECIMAL(12, 2))".into()),
        ("date", json!(["1970-01-01", "1969-12-31"]), "DATE '1969-12-31'".into()),
        ("time", json!(["01:00:00", "13:00:00"]), "TIME '13:00:00'".into()),
        ("timestamp", json!(["2020-01-01T00:00:00", "2020-01-01T00:00:01"]), "TIMESTAMP '2020-01-01 00:00:01'".into()),
        ("timestamptz", json!(["2020-01-01T02:00:00Z", "2020-01-01T00:00:00Z"]), "'2020-01-01T02:00:00+02:00'".into()),
        ("string", json!(["z", "é"]), "'é'".into()),
        ("binary", json!(["01", "ff00"]), "X'ff00'".into()),
        ("uuid", json!(["01".repeat(16), "f1".repeat(16)]), format!("'{uuid}'")),
    ];
    for (kind, values, second) in cases {
        assert_prunes(&one_file_each("identity", kind, values).1, &format!("v = {second}"), &[1], 1);
    }
}

#[test]
fn identity_partitions_answer_every_kind_of_comparison() {
    let (_table, db) = one_file_each("identity", "int", json!([10, 20, 30]));
    assert_prunes(&db, "v < 20", &[0], 1);
    assert_prunes(&db, "20 <= v", &[1, 2], 2);
    assert_prunes(&db, "v IN (10, 25, 30, 35, 40)", &[0, 2], 2);
    assert_prunes(&db, "v IS NULL", &[3], 1);
    assert_prunes(&db, "v IS NOT NULL", &[0, 1, 2], 3);
    assert_prunes(&db, "v = 10 OR v IS NULL", &[0, 3], 2);
    assert_prunes(&db, "NOT (v > 10 AND v < 30)", &[0, 2], 2);
    assert_prunes(&db, "v = 10 OR n = 2", &[0, 2], 4);
    db.check("SELECT n FROM t WHERE v NOT IN (10, 20)", [2]);
    db.check("SELECT n FROM t WHERE v IS DISTINCT FROM 10", [1, 2, 3]);
}

#[test]
fn buckets_of_every_type_are_pruned_by_equality() {
    let cases = [
        ("int", json!([5, -34]), "-34".to_owned()),
        ("long", json!([5, 1i64 << 40]), "1099511627776".into()),
        ("decimal(9, 2)", json!(["5.00", "-14.20"]), "CAST('-14.2' AS DECIMAL(9, 2))".into()),
        ("date", json!(["2001-01-01", "1931-11-16"]), "DATE '1931-11-16'".into()),
        ("time", json!(["01:00:00", "22:31:08"]), "TIME '22:31:08'".into()),
        ("timestamp", json!(["2001-01-01T00:00:00", "2017-11-16T22:31:08"]), "TIMESTAMP '2017-11-16 22:31:08'".into()),
        (
            "timestamp_ns",
            json!(["2001-01-01T00:00:00", "1969-01-01T00:00:00.000001001"]),
            "'1969-01-01T00:00:00.000001001'".into(),
        ),
        ("string", json!(["one", "żółty"]), "'żółty'".into()),
        ("binary", json!(["01", "00ff02"]), "X'00ff02'".into()),
        ("uuid", json!(["01".repeat(16), "f1".repeat(16)]), "'f1f1f1f1-f1f1-f1f1-f1f1-f1f1f1f1f1f1'".into()),
    ];
    for (kind, values, second) in cases {
        assert_prunes(&one_file_each("bucket[1000]", kind, values).1, &format!("v = {second}"), &[1], 1);
    }
}

#[test]
fn buckets_say_nothing_of_order_or_inequality() {
    let (_table, db) = one_file_each("bucket[1000]", "long", json!([1, 2, 3]));
    assert_prunes(&db, "v IN (1, 3)", &[0, 2], 2);
    assert_prunes(&db, "v IS NULL", &[3], 1);
    db.check("SELECT n FROM t WHERE v > 1", [1, 2]);
    let (_table, db) = one_file_each("bucket[1]", "long", json!([1, 2]));
    db.check("SELECT n FROM t WHERE v <> 1", [1]);
    db.check("SELECT n FROM t WHERE v NOT IN (1, 5, 6, 7)", [1]);
}

#[test]
fn truncated_numbers_round_down_below_zero() {
    let (_table, db) = one_file_each("truncate[10]", "int", json!([-11, -1, 0, 19]));
    assert_prunes(&db, "v = -1", &[1], 1);
    assert_prunes(&db, "v < -5", &[0], 2);
    assert_prunes(&db, "v > 15", &[3], 1);
    db.check("SELECT n FROM t WHERE v <> 10 AND v <> -10", [0, 1, 2, 3]);
    db.check("SELECT n FROM t WHERE v >= -2147483648", [0, 1, 2, 3]);
    let (_table, db) = one_file_each("truncate[50]", "decimal(6, 2)", json!(["-0.01", "0.49", "0.50"]));
    assert_prunes(&db, "v = CAST('0.49' AS DECIMAL(6, 2))", &[1], 1);
    assert_prunes(&db, "v <= CAST('-0.01' AS DECIMAL(6, 2))", &[0], 1);
}

#[test]
fn truncated_strings_are_cut_by_character() {
    let (_table, db) = one_file_each("truncate[2]", "string", json!(["a", "abc", "ééé", "éz"]));
    assert_prunes(&db, "v = 'ééé'", &[2], 1);
    assert_prunes(&db, "v > 'abb'", &[1, 2, 3], 3);
    assert_prunes(&db, "v LIKE 'abc%'", &[1], 1);
    assert_prunes(&db, "v LIKE 'é%'", &[2, 3], 2);
    db.check("SELECT n FROM t WHERE v <> 'ab'", [0, 1, 2, 3]);
    db.check("SELECT n FROM t WHERE v NOT LIKE 'abd%'", [0, 1, 2, 3]);
    let (_table, db) = one_file_each("truncate[1]", "binary", json!(["c3a9", "c4a9"]));
    assert_prunes(&db, "v = X'c3a9'", &[0], 1);
}

#[test]
fn time_transforms_are_pruned_on_both_sides_of_1970() {
    let instants = json!(["1965-03-04T05:30:00", "1969-12-31T23:30:00", "1970-01-01T00:30:00", "2024-02-29T12:30:00"]);
    for (transform, kind) in
        [("year", "timestamp"), ("month", "timestamptz"), ("day", "timestamp_ns"), ("hour", "timestamp")]
    {
        let (_table, db) = one_file_each(transform, kind, instants.clone());
        assert_prunes(&db, "v = TIMESTAMP '2024-02-29 12:30:00'", &[3], 1);
        assert_prunes(&db, "v > TIMESTAMP '1970-01-01 00:15:00'", &[2, 3], 2);
        assert_prunes(&db, "v < TIMESTAMP '1965-03-04 05:45:00'", &[0], 1);
        db.check("SELECT n FROM t WHERE v = TIMESTAMP '1969-12-31 23:30:00'", [1]);
        db.check("SELECT n FROM t WHERE v BETWEEN '1969-12-31 23:15:00' AND '1969-12-31 23:45:00'", [1]);
        db.check("SELECT n FROM t WHERE v <> TIMESTAMP '1970-01-01 00:00:00'", [0, 1, 2, 3]);
    }
    for transform in ["year", "month", "day"] {
        let (_table, db) = one_file_each(transform, "date", json!(["1960-12-31", "1999-12-31", "2000-01-01"]));
        assert_prunes(&db, "v >= DATE '2000-01-01'", &[2], 1);
        assert_prunes(&db, "v = DATE '1960-12-31'", &[0], 1);
    }
}

#[test]
fn void_and_unknown_transforms_prune_nothing() {
    for transform in ["void", "spiral[3]"] {
        let (_table, db) = one_file_each(transform, "int", json!([4, 5]));
        assert_prunes(&db, "v = 5", &[1], 3);
        assert_prunes(&db, "v IS NOT NULL", &[0, 1], 3);
        assert_prunes(&db, "v IS NULL", &[2], 3);
    }
}

#[test]
fn each_file_is_judged_by_the_spec_it_was_written_with() {
    let mut table = Table::new(2, &[field(1, "n", "int"), field(2, "lane", "string")]);
    table.append(json!({"n": [1, 2, 3], "lane": ["in", "out", null]}));
    table.repartition(&[("identity", "lane")]);
    table.commit(&table.partitioned(json!({"n": [4, 5, 6], "lane": ["in", "out", null]})));
    table.repartition(&[("truncate[8]", "n"), ("truncate[1]", "lane")]);
    table.commit(&table.partitioned(json!({"n": [7, 8, 9], "lane": ["in", "out", null]})));
    let db = table.db();
    db.check("SELECT n FROM t WHERE lane = 'in'", [1, 4, 7]);
    db.check("SELECT n FROM t WHERE lane IS NULL", [3, 6, 9]);
    db.check("SELECT lane, sum(n) FROM t GROUP BY lane", ["in|12", "out|15", "NULL|18"]);
    assert_eq!(db.funnel("SELECT n FROM t WHERE lane = 'in'")["files_read"], 3);
    // The source of the old partition fields may be dropped.
    table.repartition(&[]);
    table.evolve(&[field(1, "n", "int")]);
    table.db().check("SELECT * FROM t WHERE n > 5", [6, 7, 8, 9]);
}

#[test]
fn nan_passes_filters_that_the_bounds_do_not() {
    for (kind, counted) in [("double", true), ("float", false)] {
        let mut table = Table::new(2, &[field(1, "n", "int"), field(2, "x", kind)]);
        let file = table.data(json!({"n": [1, 2, 3], "x": [8.0, "NaN", 8.0]}));
        table.commit([&if counted { file } else { file.with("nan_value_counts", Value::Null) }]);
        let db = table.db();
        db.check("SELECT n FROM t WHERE x <> 8.0", [2]);
        db.check("SELECT n FROM t WHERE x > 100.0", [2]);
        db.check("SELECT n FROM t WHERE x = CAST('NaN' AS DOUBLE)", [2]);
        db.check("SELECT n FROM t WHERE x <= 8.0", [1, 3]);
    }
    let (_table, db) = one_file_each("identity", "double", json!([1.0, "NaN"]));
    db.check("SELECT n FROM t WHERE v > 2.0", [1]);
}

#[test]
fn cut_string_bounds_are_not_taken_for_values() {
    let (first, last) = ("warehouse/section/0041", "warehouse/section/0977");
    let mut table = Table::new(2, &[field(1, "s", "string")]);
    table.append(json!({"s": [last, first]}));
    let db = table.db();
    db.check("SELECT min(s), max(s) FROM t", [format!("{first}|{last}")]);
    db.check(&format!("SELECT s FROM t WHERE s >= '{last}'"), [last]);
    db.check("SELECT s FROM t WHERE s LIKE 'warehouse/section/09%'", [last]);
    db.check("SELECT s FROM t WHERE s = 'warehouse/sectio'", NO_ROWS);
}

#[test]
fn decimal_bounds_are_signed_and_arithmetic_is_not_a_bound() {
    let mut table = Table::new(2, &[field(1, "n", "long"), field(2, "d", "decimal(7, 2)")]);
    table.append(json!({"n": [11, 12, 13], "d": ["-300.00", "-1.28", "1.28"]}));
    table.append(json!({"n": [14, 15], "d": ["2.55", "700.00"]}));
    let db = table.db();
    db.check("SELECT n FROM t WHERE d = -1.28", [12]);
    db.check("SELECT n FROM t WHERE d > 1.275 AND d < 2.555", [13, 14]);
    db.check("SELECT n FROM t WHERE n % 3 = 0", [12, 15]);
    db.check("SELECT n FROM t WHERE -n < -14", [15]);
    db.check("SELECT n FROM t WHERE CAST(d AS INT) = 2", [14]);
    assert_eq!(db.funnel("SELECT n FROM t WHERE d < 0")["bounds_pruned"], 1);
}

#[test]
fn null_counts_prune_files() {
    let mut table = Table::new(2, &[field(1, "n", "int"), field(2, "x", "int")]);
    table.append(json!({"n": [1], "x": [null]}));
    table.append(json!({"n": [2], "x": [5]}));
    let db = table.db();
    for (condition, row) in [("x IS NULL", 1), ("x IS NOT NULL", 2), ("x < 9", 2)] {
        let sql = format!("SELECT n FROM t WHERE {condition}");
        db.check(&sql, [row]);
        assert_eq!(db.funnel(&sql)["bounds_pruned"], 1, "{condition}");
    }
}

#[test]
fn an_unreadable_bound_is_no_bound() {
    let mut table = Table::new(2, &[field(1, "n", "long"), field(2, "s", "string")]);
    let bounds = json!([{"key": 1, "value": [1, 2, 3]}, {"key": 77, "value": [1]}]);
    table.commit([&table
        .data(json!({"n": [5], "s": ["x"]}))
        .with("lower_bounds", bounds.clone())
        .with("upper_bounds", bounds)]);
    let empty = json!([{"key": 1, "value": []}]);
    table.commit([&table
        .data(json!({"n": [5], "s": ["y"]}))
        .with("lower_bounds", empty.clone())
        .with("upper_bounds", empty)]);
    table.db().check("SELECT s FROM t WHERE n = 5", ["x", "y"]);
}

#[test]
fn a_limit_reads_few_manifests() {
    let mut table = Table::new(2, &[field(1, "n", "int")]);
    for n in 0..40 {
        table.append(json!({"n": [n, n + 100]}));
    }
    let db = table.db();
    db.check("SELECT count(*) FROM (SELECT n FROM t LIMIT 5)", [5]);
    db.check("SELECT count(*) FROM (SELECT n FROM t WHERE n >= 100 LIMIT 30 OFFSET 20)", [20]);
    for (threads, most) in [(1, 4), (3, 15)] {
        for sql in ["SELECT n FROM t LIMIT 3", "SELECT n FROM t WHERE n % 100 < 99 LIMIT 3"] {
            let funnel = db.funnel_in(&Mode::default().threads(threads).batch_rows(2), sql);
            assert_eq!(funnel["manifests"], 40);
            assert!(funnel["manifests_read"] <= most, "{sql} on {threads} threads: {funnel:?}");
        }
    }
}
