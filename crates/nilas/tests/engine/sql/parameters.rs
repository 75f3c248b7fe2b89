//! Values for `$1` and `?`, and what `describe` says of them.

use std::sync::Arc;

use nilas::arrow::array::{
    ArrayRef, BinaryArray, Date32Array, Decimal128Array, Float64Array, Int32Array, Int64Array, NullArray, StringArray,
    StringViewArray,
};
use nilas::{ErrorKind, StatementKind};

use super::{A_AND_B, Sql};

fn int(value: i64) -> ArrayRef {
    Arc::new(Int64Array::from(vec![value]))
}

fn text(value: &str) -> ArrayRef {
    Arc::new(StringArray::from(vec![value]))
}

#[track_caller]
fn gives(sql: &Sql, statement: &str, values: &[ArrayRef], expected: &str) {
    assert_eq!(sql.run_with(statement, values).unwrap()[1..].join(" "), expected, "{statement}");
}

#[track_caller]
fn fails(sql: &Sql, statement: &str, values: &[ArrayRef], words: &str) {
    let error = sql.run_with(statement, values).unwrap_err();
    assert!(error.kind() != ErrorKind::Internal && error.to_string().contains(words), "{statement}: {error}");
}

#[test]
fn values_go_where_their_placeholders_stand() {
    let sql = Sql::new(A_AND_B);
    gives(&sql, "SELECT v FROM a WHERE id = ? OR s = ? ORDER BY 1", &[int(1), text("y")], "10 20 NULL");
    gives(&sql, "SELECT $2, $1, $2 + 1", &[text("x"), int(4)], "4|x|5");
    gives(&sql, "SELECT id FROM a ORDER BY id LIMIT ? OFFSET ?", &[int(1), int(1)], "2");
    gives(&sql, "SELECT count(*) FROM a WHERE id IN (?, ?) AND s LIKE ?", &[int(1), int(2), text("_")], "2");
    gives(&sql, "WITH w AS (SELECT ? AS n) SELECT count(*) FROM a WHERE id > (SELECT n FROM w)", &[int(1)], "2");
    gives(&sql, "SELECT count(*) FROM range(?)", &[int(7)], "7");
    gives(&sql, "SELECT * FROM (VALUES (?, ?)) t(a, b)", &[int(7), text("z")], "7|z");
    gives(&sql, "SELECT [?, ?], '?' -- ?", &[int(1), int(2)], "[1, 2]|?");
    gives(&sql, "CREATE TABLE c AS SELECT ? AS n", &[int(3)], "");
    sql.rows("FROM c", "3");
}

#[test]
fn values_keep_their_types() {
    let sql = Sql::new("");
    let decimal = Decimal128Array::from(vec![12_345]).with_precision_and_scale(9, 2).unwrap();
    let cases: [(ArrayRef, &str); 8] = [
        (int(i64::MIN), "-9223372036854775808|Int64"),
        (Arc::new(Int32Array::from(vec![None])), "NULL|Int32"),
        (Arc::new(NullArray::new(1)), "NULL|Null"),
        (Arc::new(Float64Array::from(vec![f64::NAN])), "NaN|Float64"),
        (Arc::new(decimal), "123.45|Decimal128(9, 2)"),
        (Arc::new(Date32Array::from(vec![19_782])), "2024-02-29|Date32"),
        (Arc::new(BinaryArray::from(vec![&b"\0\xff"[..]])), "00ff|Binary"),
        (Arc::new(StringViewArray::from(vec!["é"])), "é|Utf8"),
    ];
    for (value, expected) in cases {
        gives(&sql, "SELECT $1, arrow_typeof($1)", &[value], expected);
    }
    gives(&sql, "SELECT CAST(1.10 AS DECIMAL(5, 2)) = ?", &[text("1.104")], "false");
}

#[test]
fn a_value_never_becomes_sql_a_name_or_a_position() {
    let sql = Sql::new(A_AND_B);
    for hostile in ["x' OR '1'='1", "''", "\\'; DROP TABLE a; --", "$1", "s"] {
        gives(&sql, "SELECT count(*), $1 FROM a WHERE s = $1", &[text(hostile)], &format!("0|{hostile}"));
    }
    gives(&sql, "SELECT count(*) FROM a GROUP BY ?", &[int(1)], "4");
    gives(&sql, "SELECT id FROM a WHERE id < 3 ORDER BY ?, id DESC", &[int(1)], "2 1");
    fails(&sql, "SELECT * FROM ?", &[text("a")], "syntax error");
}

#[test]
fn a_value_prunes_as_a_literal_does() {
    let sql = Sql::new("");
    sql.register("orders", concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/orders")).unwrap();
    let plan = |statement, values: &[ArrayRef]| sql.run_with(statement, values).unwrap().join("\n");
    assert_eq!(
        plan("EXPLAIN SELECT id FROM orders WHERE id > ? AND status = ?", &[int(200), text("paid")]),
        plan("EXPLAIN SELECT id FROM orders WHERE id > 200 AND status = 'paid'", &[]),
    );
}

#[test]
fn wrong_placeholders_and_values_are_named() {
    let sql = Sql::new("");
    fails(&sql, "SELECT ?, ?", &[int(1)], "has 2 parameters, but got 1");
    fails(&sql, "SELECT 1", &[int(1)], "has 0 parameters, but got 1");
    fails(&sql, "SELECT $1, ?", &[int(1)], "both ? and $1");
    fails(&sql, "SELECT $0", &[], "count from $1");
    fails(&sql, "SELECT $name", &[], "write $1 or ?");
    fails(&sql, "SELECT :name", &[], "write $1 or ?");
    fails(&sql, "SELECT $99999999999999999999", &[], "limit of 65535");
    fails(&sql, "SELECT ?", &[Arc::new(Int64Array::from(vec![1, 2]))], "holds 2 values");
    fails(&sql, "CREATE VIEW v AS SELECT ?", &[int(1)], "a parameter in CREATE VIEW");
}

#[test]
fn describe_finds_the_types_that_parameters_ask_for() {
    let sql = Sql::new("CREATE TABLE t AS SELECT 1 AS n, 'x' AS s, DATE '2024-01-01' AS d, 1.5::DECIMAL(9, 2) AS p");
    for (statement, expected) in [
        ("SELECT 1 FROM t WHERE n = ? AND ? < d AND s LIKE ?", "Int64 Date32 Utf8"),
        ("SELECT 1 FROM t WHERE p BETWEEN ? AND ? OR n IN (?, (?))", "Decimal128(9, 2) Decimal128(9, 2) Int64 Int64"),
        ("SELECT 1 FROM t WHERE $1 IS NULL OR d = $1", "Date32"),
        ("SELECT CAST(? AS INT), coalesce(d, ?), upper(?) FROM t", "Int32 Date32 Utf8"),
        ("SELECT substr(s, ?), CASE WHEN ? THEN n ELSE ? END FROM t", "Int64 Boolean Int64"),
        ("SELECT ? FROM t LIMIT ? OFFSET ?", "Null Int64 Int64"),
        ("SELECT 1 FROM t WHERE n IN (SELECT n FROM t u WHERE u.d > ?)", "Date32"),
    ] {
        let described = sql.runtime.block_on(sql.session.describe(statement)).unwrap();
        let types: Vec<_> = described.parameters.fields().iter().map(|field| field.data_type().to_string()).collect();
        assert_eq!(types.join(" "), expected, "{statement}");
    }
}

#[test]
fn describe_gives_the_columns_and_changes_nothing() {
    let sql = Sql::new(A_AND_B);
    let describe = |statement| sql.runtime.block_on(sql.session.describe(statement)).unwrap();
    for statement in
        ["SELECT a.id, b.id, s FROM a, b", "SELECT 1 UNION ALL SELECT 2.5", "SHOW TABLES", "EXPLAIN SELECT 1"]
    {
        let rows = sql.runtime.block_on(sql.session.sql(statement)).unwrap();
        assert_eq!((describe(statement).kind, describe(statement).schema), (rows.kind(), rows.schema()), "{statement}");
    }
    assert_eq!(describe("DROP TABLE a").kind, StatementKind::Command);
    sql.rows("SELECT count(*) FROM a", "4");
}

#[test]
fn a_value_meets_the_limits_of_a_literal() {
    let sql = Sql::new("");
    for statement in ["SELECT arrow_cast(1, ?)", r#"SELECT "arrow_cast"(1, ?)"#] {
        gives(&sql, statement, &[text("Int8")], "1");
        fails(&sql, statement, &[text(&"List(".repeat(100_000))], "nested too deeply");
    }
}
