//! Windows that DataFusion would run backwards, take for sorted, or sum by subtracting.

use nilas::ErrorKind::{Invalid, Unsupported};

use super::Sql;

const THREE: &str = "CREATE TABLE t AS SELECT * FROM (VALUES (2), (3), (1)) v(id)";

#[test]
fn windows_in_opposite_directions_each_keep_their_own() {
    let sql = Sql::new(THREE);
    sql.rows(
        "SELECT array_agg(id) OVER (ORDER BY id), array_agg(id) OVER (ORDER BY id DESC) FROM t ORDER BY id",
        "[1]|[3, 2, 1] [1, 2]|[3, 2] [1, 2, 3]|[3]",
    );
    sql.rows(
        "SELECT bool_or(id = 2) OVER (ORDER BY id), row_number() OVER (ORDER BY id DESC) FROM t ORDER BY id",
        "false|3 true|2 true|1",
    );
    sql.rows(
        "SELECT array_agg(id) OVER (ORDER BY id) FROM (FROM t ORDER BY id DESC LIMIT 2) ORDER BY id",
        "[2] [2, 3]",
    );
}

#[test]
fn a_running_maximum_is_sorted_with_its_nulls() {
    let frame = "ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING";
    Sql::new(THREE).rows(&format!("SELECT max(id) OVER ({frame}) AS c FROM t ORDER BY c"), "1 2 NULL");
}

#[test]
fn a_float_that_has_left_the_frame_leaves_no_trace() {
    let sql = Sql::new(
        "CREATE TABLE t AS SELECT i, x::DOUBLE AS x
        FROM (VALUES (1, 'inf'), (2, '1e20'), (3, '1'), (4, '2'), (5, NULL), (6, NULL), (7, '4')) v(i, x)",
    );
    for (call, frame, values) in [
        ("sum(x)", "1 PRECEDING", "inf inf 1e20 3.0 2.0 NULL 4.0"),
        ("avg(x)", "1 PRECEDING", "inf inf 5e19 1.5 2.0 NULL 4.0"),
        ("avg(i)", "BETWEEN 1 FOLLOWING AND 2 FOLLOWING", "2.5 3.5 4.5 5.5 6.5 7.0 NULL"),
        ("sum(x)", "BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING", "inf 1e20 7.0 6.0 4.0 4.0 4.0"),
        ("sum(x) FILTER (WHERE i > 2)", "2 PRECEDING", "NULL NULL 1.0 3.0 3.0 2.0 4.0"),
    ] {
        sql.rows(&format!("SELECT {call} OVER (ORDER BY i ROWS {frame}) FROM t ORDER BY i"), values);
    }
}

#[test]
fn any_aggregate_sees_just_the_rows_of_its_frame() {
    let sql = Sql::new("CREATE TABLE t AS FROM (VALUES (1, 1e9), (2, 2.3), (3, 2.3), (4, NULL), (5, NULL)) v(i, x)");
    for (call, values) in [
        ("var_pop(x)", "0.0 0.0 NULL"),
        ("bit_xor(x::INT)", "0 2 NULL"),
        ("bool_or(x > 1)", "true true NULL"),
        ("string_agg(i::VARCHAR, '+')", "2+3 3+4 4+5"),
        ("regr_count(x, i)", "2 1 0"),
        ("sum(DISTINCT x)", "2.3 2.3 NULL"),
    ] {
        let query = format!("SELECT {call} OVER (ORDER BY i ROWS 1 PRECEDING) FROM t ORDER BY i OFFSET 2");
        sql.rows(&query, values);
    }
}

#[test]
fn a_limit_leaves_two_windows_all_the_rows_that_they_reach() {
    let over = "OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING)";
    let query = format!("SELECT sum(s) {over} FROM (SELECT id, sum(id) {over} AS s FROM t) ORDER BY id LIMIT 1");
    Sql::new(THREE).rows(&query, "8");
}

const STEPS: &str = "CREATE TABLE s AS FROM (VALUES (1, 1, 5), (2, 1, 3), (3, 2, 8), (20, 2, 1)) v(id, k, x)";

#[test]
fn a_named_window_counts_in_every_clause_and_as_a_base() {
    let sql = Sql::new(STEPS);
    let named = "FROM s WINDOW w AS (PARTITION BY k), v AS (W ORDER BY id)";
    for (call, sums) in [
        ("sum(x) OVER (w ORDER BY id)", "5 8 8 9"),
        ("sum(x) OVER (w)", "8 8 9 9"),
        ("sum(x) OVER v", "5 8 8 9"),
        ("sum(x) OVER (v ROWS CURRENT ROW)", "5 3 8 1"),
        ("(SELECT max(x) OVER w FROM s WINDOW w AS () LIMIT 1)", "8 8 8 8"),
    ] {
        sql.rows(&format!("SELECT {call} {named} ORDER BY id"), sums);
    }
    sql.rows(&format!("SELECT id {named} QUALIFY row_number() OVER v = 1 ORDER BY id"), "1 3");
    sql.fails(&format!("SELECT sum(x) OVER (u ORDER BY id) {named}"), Invalid, "no window named 'u'");
    sql.fails(&format!("SELECT sum(x) OVER (v ORDER BY x) {named}"), Invalid, "has its own ORDER BY");
}

#[test]
fn an_offset_or_default_is_read_in_the_type_that_it_meets() {
    let sql = Sql::new(STEPS);
    let over = |key: &str, frame: &str| format!("SELECT sum(x) OVER (ORDER BY {key} RANGE {frame}) FROM s ORDER BY id");
    let (day, tenths) = ("DATE '2024-01-01' + id", "(id / 10.0)::DECIMAL(9, 1)");
    sql.rows(&over(day, "1 PRECEDING"), "5 8 11 1");
    sql.rows(&over(tenths, "0.15 PRECEDING"), "5 8 11 1");
    sql.fails(&over(tenths, "BETWEEN 1 PRECEDING AND 0.15 PRECEDING"), Unsupported, "more places");
    sql.fails(&over("id::TIMESTAMP", "7 PRECEDING"), Invalid, "INTERVAL '7 days'");
    sql.fails(&over("id::TIMESTAMP::TIME", "INTERVAL '1 hour' PRECEDING"), Unsupported, "times of day");
    sql.fails("SELECT lag(x, 1, 0.5) OVER (ORDER BY id) FROM s", Invalid, "no integer");
}

#[test]
fn a_bound_beyond_the_type_of_its_key_takes_in_no_further_rows() {
    let sql = Sql::new("");
    for (low, high, of, offset) in [("-120", "120", "TINYINT", 200), ("5", "9223372036854775807", "BIGINT", 1)] {
        let frame = format!("RANGE BETWEEN {offset} PRECEDING AND {offset} FOLLOWING");
        let keys = format!("(VALUES ({low}), ({high}), (NULL)) v(k)");
        sql.rows(&format!("SELECT count(*) OVER (ORDER BY k::{of} {frame}) FROM {keys}"), "1 1 1");
    }
}

#[test]
fn two_spellings_of_one_window_are_both_answered() {
    let calls = "count(*) OVER (ORDER BY k::TEXT), count(*) OVER (ORDER BY k::TEXT GROUPS UNBOUNDED PRECEDING)";
    Sql::new(STEPS).rows(&format!("SELECT DISTINCT {calls} FROM s ORDER BY 1"), "2|2 4|4");
}
