//! Functions and casts that stock DataFusion answers wrongly, or only for some types.

use std::sync::Arc;

use nilas::ErrorKind::{Invalid, Unsupported};
use nilas::arrow::array::{Int64Array, RecordBatch, StructArray};
use nilas::arrow::datatypes::{DataType, Field};

use super::Sql;

#[test]
fn nvl_and_ifnull_keep_any_type() {
    let sql = Sql::new("CREATE TABLE t AS SELECT '12345678901234567.89'::DECIMAL(20, 2) AS n, DATE '2024-01-02' AS d");
    sql.rows(
        "SELECT ifnull(n, 0), arrow_typeof(nvl(d, d)), nvl(NULL, {'a': 1}) FROM t",
        "12345678901234567.89|Date32|{a: 1}",
    );
    sql.rows("SELECT ifnull(nullif(d, d), '2020-01-01'), coalesce(NULL, 'true', false) FROM t", "2020-01-01|true");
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
    sql.fails("SELECT count(DISTINCT *) FROM range(3)", Unsupported, "DISTINCT *");
    sql.fails("SELECT count(r.*) FROM range(3) r", Unsupported, "table.*");
    sql.fails("SELECT trim('xyaxy', 'x', 'y')", Unsupported, "third argument");
    sql.rows("SELECT 16777217::FLOAT(53)::BIGINT, 16777217::FLOAT(24)::BIGINT", "16777217|16777216");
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

#[test]
fn the_text_of_a_time_may_lack_padding_or_have_space_around_it() {
    let texts =
        "(VALUES ('2024-3-1'), (' 2024-03-01 '), ('2024-03-01 1:02'), ('2024-03-01 1:2'), ('é024-03-01 01:02')) v(s)";
    let sql = Sql::new("");
    sql.rows(&format!("SELECT TRY_CAST(s AS DATE) FROM {texts}"), "2024-03-01 2024-03-01 2024-03-01 NULL NULL");
    sql.rows(&format!("SELECT TRY_CAST(s AS TIMESTAMP)::TIME FROM {texts}"), "00:00:00 00:00:00 01:02:00 NULL NULL");
    sql.rows(
        "SELECT to_timestamp('2024-03-01 01:02'), to_unixtime('1970010101', f) FROM (VALUES ('%Y%m%d%H')) v(f)",
        "2024-03-01T01:02:00Z|3600",
    );
}

#[test]
fn a_session_zone_does_not_move_an_instant() {
    let sql = Sql::new("SET TIME ZONE 'Europe/Oslo'");
    sql.rows(
        "SELECT to_timestamp(n), to_timestamp(1717243200) FROM (VALUES (1717243200)) v(n)",
        "2024-06-01T14:00:00+02:00|2024-06-01T14:00:00+02:00",
    );
    sql.rows("SELECT extract(epoch FROM TIMESTAMPTZ '2024-06-01 12:00:00' - TIMESTAMP '2024-06-01 12:00:00')", "0.0");
}

#[test]
fn days_may_be_added_into_a_change_of_the_clock() {
    let sql = Sql::new("SET TIME ZONE 'Europe/Oslo'");
    for (start, step, end) in [
        ("2024-03-30 02:30:00", "+ INTERVAL '1 day'", "2024-03-31T03:30:00+02:00"),
        ("2024-03-30 12:00:00", "+ INTERVAL '1 day 1 hour'", "2024-03-31T13:00:00+02:00"),
        ("2024-03-30 12:00:00", "+ INTERVAL '24 hours'", "2024-03-31T13:00:00+02:00"),
        ("2024-11-27 02:30:00", "- INTERVAL '1 month'", "2024-10-27T02:30:00+01:00"),
        ("2024-10-27 02:30:00+02:00", "+ INTERVAL '1 minute'", "2024-10-27T02:31:00+02:00"),
    ] {
        sql.rows(
            &format!("SELECT s::TIMESTAMPTZ {step} FROM (VALUES ('{start}'), (NULL)) v(s)"),
            &format!("{end} NULL"),
        );
    }
}

#[test]
fn a_series_in_from_takes_timestamps() {
    let series = "FROM generate_series(TIMESTAMP '2024-01-01', TIMESTAMP '2024-01-01 12:00', INTERVAL '12 hours')";
    Sql::new("").rows(series, "2024-01-01T00:00:00 2024-01-01T12:00:00");
}

#[test]
fn a_struct_or_map_that_is_null_has_nothing_inside() {
    let sql = Sql::new(
        "CREATE TABLE t AS FROM (VALUES (1, {'a': 10}, MAP {'a': 1}), (2, {'a': 20}, MAP {'a': 2})) v(id, s, m)",
    );
    sql.rows("SELECT (CASE WHEN id = 1 THEN s END).a, (CASE WHEN id = 1 THEN m END)['a'] FROM t", "10|1 NULL|NULL");
    sql.rows("SELECT x.a FROM (SELECT nullif(s, {'a': 20}) AS x FROM t)", "10 NULL");

    let fields = vec![Field::new("a", DataType::Int64, false)].into();
    let masked =
        StructArray::new(fields, vec![Arc::new(Int64Array::from(vec![10, 20]))], Some(vec![true, false].into()));
    let batch = RecordBatch::try_from_iter([("s", Arc::new(masked) as _)]).unwrap();
    sql.session.register_batches("given", batch.schema(), vec![batch]).unwrap();
    sql.rows("SELECT s.a FROM given", "10 NULL");
}

#[test]
fn a_decimal_keeps_its_fraction_as_a_remainder() {
    Sql::new("").rows("SELECT p % 1, coalesce(p, 0) % 1 FROM (VALUES (1.25::DECIMAL(9, 2))) v(p)", "0.25|0.25");
}

#[test]
fn a_backslash_in_a_regular_expression_is_no_escape_of_like() {
    let sql = Sql::new(r"CREATE TABLE t AS FROM (VALUES ('C:\temp'), ('C:temp'), ('50%'), (NULL)) v(s)");
    for test in [r"s ~ '^C:\\temp'", r"s ~* '\\'", r"NOT s !~ '\x5Ct'", r"regexp_like(s, ':\\t')"] {
        sql.rows(&format!("SELECT {test} FROM t"), "true false false NULL");
    }
}
