//! Windows that DataFusion would run backwards, take for sorted, or sum by subtracting.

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
