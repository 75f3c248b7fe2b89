//! Functions and casts that stock DataFusion answers wrongly, or only for some types.

use nilas::ErrorKind::{Invalid, Unsupported};

use super::Sql;

#[test]
fn nvl_and_ifnull_keep_any_type() {
    let sql = Sql::new("CREATE TABLE t AS SELECT '12345678901234567.89'::DECIMAL(20, 2) AS n, DATE '2024-01-02' AS d");
    sql.rows(
        "SELECT ifnull(n, 0), arrow_typeof(nvl(d, d)), nvl(NULL, {'a': 1}) FROM t",
        "12345678901234567.89|Date32|{a: 1}",
    );
    sql.fails("SELECT nvl(1, 2, 3)", Invalid, "2 arguments");
}

#[test]
fn coalesce_takes_binaries_of_any_layout() {
    let both = "(SELECT x'71' AS b UNION ALL SELECT arrow_cast(NULL, 'BinaryView'))";
    let sql = Sql::new("");
    sql.rows(
        &format!("SELECT coalesce(b, x'ff'), coalesce(NULL, b), ifnull(b, 'r') FROM {both} ORDER BY 1"),
        "71|71|71 ff|NULL|72",
    );
}

#[test]
fn the_text_of_a_timestamp_may_end_at_its_minutes() {
    let sql = Sql::new("CREATE TABLE t AS FROM (VALUES ('2024-03-31 02:30'), ('2024-03-31T02:30:07'), (NULL)) v(s)");
    sql.rows("SELECT s::TIMESTAMP FROM t", "2024-03-31T02:30:00 2024-03-31T02:30:07 NULL");
    sql.rows("SELECT count(*) FROM t WHERE s::TIMESTAMP > '2024-03-31 02:30'", "1");
    sql.rows(
        "SELECT TIMESTAMP '2024-03-31 02:30', '2024-03-31T02:30+01:00'::TIMESTAMPTZ",
        "2024-03-31T02:30:00|2024-03-31T01:30:00Z",
    );
    sql.script("SET TIME ZONE 'Europe/Oslo'");
    sql.rows("SELECT min(s)::TIMESTAMPTZ FROM t", "2024-03-31T03:30:00+02:00");
}

#[test]
fn a_format_keeps_its_hours_or_is_refused() {
    let sql = Sql::new("CREATE TABLE t AS FROM (VALUES ('2024/01/05/10'), ('2024-01-05 10:20'), (NULL)) v(s)");
    sql.rows(
        "SELECT to_timestamp(s, '%Y/%m/%d/%H', '%Y-%m-%d %H:%M') FROM t",
        "2024-01-05T10:00:00Z 2024-01-05T10:20:00Z NULL",
    );
    sql.rows(
        "SELECT to_timestamp('20240105 3 PM', '%Y%m%d %-I %p'), to_char(DATE '2024-01-05', '%Y-%m')",
        "2024-01-05T15:00:00Z|2024-01",
    );
    sql.fails("SELECT to_timestamp(s, '%Y-%m-%d %I:%M') FROM t", Invalid, "no %p");
    sql.fails("SELECT date_format(now(), 'yyyy-MM')", Invalid, "'yyyy-MM' has no fields");
}

#[test]
fn what_would_mislead_is_refused() {
    let sql = Sql::new("");
    sql.fails("SELECT 'abc' SIMILAR TO 'a%'", Unsupported, "SIMILAR TO");
    sql.fails("SELECT 1700000000.5::TIMESTAMP", Unsupported, "to_timestamp takes seconds");
    sql.fails("SELECT 1700000000::DECIMAL(10, 0)::TIMESTAMPTZ", Unsupported, "to_timestamp takes seconds");
}

#[test]
fn only_a_near_name_is_suggested() {
    let sql = Sql::new("");
    sql.fails("SELECT year(now())", Invalid, "no function named 'year'; SHOW FUNCTIONS");
    sql.fails("SELECT coalesc(1)", Invalid, "Did you mean 'coalesce'");
}

#[test]
fn a_percentile_lies_exactly_between_two_values() {
    let sql = Sql::new(
        "CREATE TABLE t AS FROM (VALUES (1, 10), (1, 20), (1, 30), (1, 1000), (1, NULL), (2, NULL), (3, 7), (3, 7)) v(k, x)",
    );
    let third = "round(percentile_cont(1.0 / 9) WITHIN GROUP (ORDER BY x), 9)";
    sql.rows(&format!("SELECT {third} FROM t WHERE k = 1"), "13.333333333");
    sql.rows(&format!("SELECT {third} FROM t GROUP BY k ORDER BY k"), "13.333333333 NULL 7.0");
    sql.rows("SELECT round(percentile_cont(0.05) WITHIN GROUP (ORDER BY x DESC), 9) FROM t WHERE k = 1", "854.5");
    sql.rows(
        "SELECT quantile_cont(DISTINCT x, 0.125), quantile_cont(x, 0), quantile_cont(x, 1) FROM t",
        "8.5|7.0|1000.0",
    );
    sql.rows(
        "SELECT quantile_cont(x::REAL, 0.5) OVER (ORDER BY x) FROM t WHERE k = 1 ORDER BY x",
        "10.0 15.0 20.0 25.0 25.0",
    );
    sql.rows("SELECT quantile_cont(x, 0.5) FROM t WHERE false", "NULL");
}

#[test]
fn a_negative_length_pads_to_nothing() {
    let query = "SELECT lpad('abc', n, '0'), rpad('abc', n) || '.' FROM (VALUES (5), (-1), (NULL)) v(n)";
    Sql::new("").rows(query, "00abc|abc  . |. NULL|NULL");
}

#[test]
fn a_group_that_took_no_part_keeps_its_place() {
    let sql = Sql::new(
        "CREATE TABLE t AS FROM (VALUES ('b', '(a)?(b)'), ('xB', 'b'), ('c', 'b'), (NULL, 'b'), ('b', NULL)) v(s, p)",
    );
    sql.rows("SELECT regexp_match(s, p, 'i') FROM t", "[NULL, b] [B] NULL NULL NULL");
    sql.rows("SELECT regexp_match(s, '(a)?(b)')[2] FROM t", "b NULL NULL NULL b");
    sql.fails("SELECT regexp_match(s, '(') FROM t", Invalid, "did not compile");
    sql.fails("SELECT regexp_match(s, p, 'g') FROM t", Invalid, "no flag g");
}

#[test]
fn decimals_have_room_on_the_way_to_a_result_that_fits() {
    let sql = Sql::new(
        "CREATE TABLE t AS SELECT 30::DECIMAL(38, 18) AS a, 8::DECIMAL(38, 18) AS b, 99.5::DECIMAL(3, 1) AS c",
    );
    sql.rows(
        "SELECT a / b, a / b = 3.75, ceil(c)::INT, floor(-c)::INT FROM t",
        "3.7500000000000000000000|true|100|-100",
    );
    sql.fails("SELECT a / (b - b) FROM t", Invalid, "division by zero");
}
