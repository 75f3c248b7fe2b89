//! Timestamps beyond the range of nanoseconds, their units, and dates and wall times in a zone.

use nilas::ErrorKind::{Invalid, Unsupported};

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

#[test]
fn a_time_has_microseconds_unless_it_asks_for_more() {
    let sql = Sql::new("CREATE TABLE t AS SELECT arrow_cast('01:00:00', 'Time64(Microsecond)') AS us");
    for (value, unit) in [
        ("TIME '01:00:00.000001000'", "µs"),
        ("CAST(TIMESTAMP '2024-01-01 01:00:00' AS TIME)", "µs"),
        ("CAST(NULL AS TIME)", "µs"),
        ("current_time", "µs"),
        ("make_time(1, 2, 3)", "µs"),
        ("TIME '01:00:00.000000001'", "ns"),
        ("'01:00:00.000000001'::TIME", "ns"),
        ("us::TIME(9)", "ns"),
        ("us::TIME(9)::TIME", "µs"),
    ] {
        sql.rows(&format!("SELECT arrow_typeof({value}) FROM t"), &format!("Time64({unit})"));
    }
    sql.rows("SELECT us FROM t UNION SELECT TIME '02:00:00' ORDER BY 1", "01:00:00 02:00:00");
    sql.rows("SELECT us FROM t INTERSECT SELECT CAST('01:00:00' AS TIME)", "01:00:00");
    sql.rows("SELECT us FROM t EXCEPT SELECT TIME '01:00:00'", "");
    sql.rows("SELECT count(*) FROM t WHERE TIME '01:00:00' IN (SELECT us FROM t)", "1");
    sql.rows("SELECT arrow_cast('01:00:00.5', 'Time32(Millisecond)') > us FROM t", "true");
    sql.rows("SELECT DATE '2024-01-01' + us FROM t", "2024-01-01T01:00:00");
}

/// Times that Oslo's clocks skipped, showed twice and showed once, and the instants that they stand for.
pub(super) const CLOCK_CHANGES: [(&str, &str); 3] = [
    ("2024-03-31 02:30:00", "2024-03-31T03:30:00+02:00"),
    ("2024-10-27 02:30:00", "2024-10-27T02:30:00+01:00"),
    ("2024-10-27 01:30:00", "2024-10-27T01:30:00+02:00"),
];

#[test]
fn a_skipped_or_repeated_time_has_an_instant() {
    for (clock, instant) in CLOCK_CHANGES {
        let sql = Sql::new(&format!(
            "CREATE TABLE t AS SELECT s, s::TIMESTAMP AS ts FROM (VALUES ('{clock}'), (NULL)) v(s);
             SET TIME ZONE 'Europe/Oslo'"
        ));
        for value in
            ["ts::TIMESTAMPTZ", "s::TIMESTAMPTZ", "TRY_CAST(s AS TIMESTAMPTZ)", "ts AT TIME ZONE 'Europe/Oslo'"]
        {
            sql.rows(&format!("SELECT {value} AS x FROM t ORDER BY x"), &format!("{instant} NULL"));
        }
        sql.rows(&format!("SELECT TIMESTAMPTZ '{clock}'"), instant);
        sql.rows(&format!("SELECT count(*) FROM t WHERE ts = TIMESTAMPTZ '{instant}'"), "1");
    }
    let sql = Sql::new("SET TIME ZONE 'America/Sao_Paulo'");
    sql.rows("SELECT CAST(DATE '2018-11-04' AS TIMESTAMPTZ)", "2018-11-04T01:00:00-02:00");
    sql.rows("SELECT TRY_CAST('neither day nor hour' AS TIMESTAMPTZ)", "NULL");
    sql.fails("SELECT CAST('neither day nor hour' AS TIMESTAMPTZ)", Invalid, "neither day nor hour");
}
