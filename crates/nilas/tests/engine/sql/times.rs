//! Timestamps beyond the range of nanoseconds, their units, and dates and wall times in a zone.

use nilas::ErrorKind::Unsupported;

use super::Sql;

const FAR: &str = "CREATE TABLE t AS SELECT id, s::TIMESTAMP AS ts, s::TIMESTAMPTZ AS tz, s::TIMESTAMP::DATE AS d FROM
    (VALUES (1, '2024-01-01 23:30:00'), (2, '9999-12-31 22:59:59'), (3, '0001-02-03 04:05:06'), (4, NULL)) v(id, s)";

#[test]
fn far_times_compare_with_texts_and_dates() {
    let sql = Sql::new(FAR);
    for (test, ids) in [
        ("ts < '9999-12-31'", "1 3"),
        ("ts = TIMESTAMP '9999-12-31 22:59:59'", "2"),
        ("tz < DATE '9999-12-31'", "1 3"),
        ("ts BETWEEN '2000-01-01' AND DATE '9999-12-31'", "1"),
        ("ts IN ('9999-12-31 22:59:59', DATE '2000-01-01')", "2"),
        ("d <= ts AND d < tz", "1 2 3"),
        ("CAST(ts AS TIMESTAMP) > '3000-01-01'", "2"),
        ("coalesce(tz, now()) > '2025-01-01'", "2 4"),
        ("greatest(ts, d, '2000-01-01') = '2000-01-01'", "3 4"),
        ("ts - d < INTERVAL '5 hours'", "3"),
        ("tz AT TIME ZONE 'Asia/Tokyo' > now()", "2"),
    ] {
        sql.rows(&format!("SELECT id FROM t WHERE {test} ORDER BY id"), ids);
    }
    sql.rows("SELECT count(*) FROM t JOIN (SELECT d::TIMESTAMP AS d FROM t) u USING (d)", "3");
    sql.rows("SELECT 86400::TIMESTAMP, arrow_typeof(TIMESTAMP '2024-01-01')", "1970-01-02T00:00:00|Timestamp(µs)");
}

#[test]
fn far_times_are_truncated_and_binned() {
    let sql = Sql::new(FAR);
    let each = |value: &str, expected| sql.rows(&format!("SELECT {value} FROM t ORDER BY id"), expected);
    each("date_trunc('month', ts)", "2024-01-01T00:00:00 9999-12-01T00:00:00 0001-02-01T00:00:00 NULL");
    each("date_trunc('week', d)::DATE", "2024-01-01 9999-12-27 0001-01-29 NULL");
    each("date_trunc('hour', tz)", "2024-01-01T23:00:00Z 9999-12-31T22:00:00Z 0001-02-03T04:00:00Z NULL");
    each("date_bin(INTERVAL '15 minutes', ts)::TIME", "23:30:00 22:45:00 04:00:00 NULL");
    each("date_bin(INTERVAL '3 months', tz)::DATE", "2024-01-01 9999-10-01 0001-01-01 NULL");
    sql.rows("SELECT date_trunc('year', TIMESTAMP '1677-10-01')", "1677-01-01T00:00:00");
    sql.fails("SELECT date_bin(INTERVAL '7 months', ts) FROM t", Unsupported, "1677 to 2262");
    sql.script("SET TIME ZONE 'Asia/Tokyo'");
    sql.rows("SELECT date_trunc('day', TIMESTAMPTZ '9000-06-01 20:00:00Z')", "9000-06-02T00:00:00+09:00");
}

#[test]
fn nanoseconds_stay_exact() {
    let sql = Sql::new(FAR);
    sql.script("CREATE TABLE n AS SELECT TIMESTAMP '2024-01-01 00:00:00.000000001' AS ns");
    sql.rows(
        "SELECT ns::TIMESTAMP, ns > DATE '2024-01-01', ns = '2024-01-01' FROM n",
        "2024-01-01T00:00:00.000000001|true|false",
    );
    sql.rows(
        "SELECT ns < '9999-12-31', ns BETWEEN '2024-01-01 00:00:00.000000001' AND '9999-12-31' FROM n",
        "true|true",
    );
    for literal in ["'2024-01-01 23:30:00.000000500'", "TIMESTAMP '2024-01-01 23:30:00.000000500'"] {
        for (operator, ids) in [("<", "1 3"), ("<=", "1 3"), ("=", ""), ("<>", "1 2 3"), (">=", "2"), (">", "2")] {
            sql.rows(&format!("SELECT id FROM t WHERE ts {operator} {literal} ORDER BY id"), ids);
        }
    }
    sql.rows("SELECT id FROM t WHERE ts::TIMESTAMP(3) >= '2024-01-01 23:30:00.0005'", "2");
}

#[test]
fn dates_and_wall_times_are_local() {
    let sql = Sql::new("CREATE TABLE t AS SELECT TIMESTAMPTZ '2024-01-01 23:30:00' AS tz, DATE '2024-01-02' AS d");
    sql.script("SET TIME ZONE 'Europe/Oslo'");
    sql.rows("SELECT tz >= DATE '2024-01-02', tz >= TIMESTAMP '2024-01-02', tz >= d FROM t", "true|true|true");
    sql.rows("SELECT tz::TIMESTAMP, tz::DATE, tz::TIME FROM t", "2024-01-02T00:30:00|2024-01-02|00:30:00");
    sql.rows("SELECT (tz AT TIME ZONE 'Asia/Tokyo')::TIMESTAMP FROM t", "2024-01-02T08:30:00");
    sql.rows("SELECT count(*) FROM t WHERE tz::TIMESTAMP = '2024-01-02 00:30:00'", "1");
    sql.rows("SELECT count(*) FROM t WHERE date_trunc('day', tz) IN (SELECT d FROM t)", "1");
    sql.rows("SELECT d::TIMESTAMPTZ, coalesce(d, tz) FROM t", "2024-01-02T00:00:00+01:00|2024-01-02T00:00:00+01:00");
}
