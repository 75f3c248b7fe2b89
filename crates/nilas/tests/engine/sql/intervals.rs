//! Intervals and the differences of timestamps, which are ordered by their length.

use nilas::ErrorKind::{Invalid, Unsupported};

use super::Sql;

const GAPS: &str = "CREATE VIEW g AS SELECT id, s::TIMESTAMP - TIMESTAMP '2024-01-01' AS gap FROM (VALUES
    (1, '2024-01-01 00:00:03.5'), (2, '2024-01-02'), (3, '2024-03-01 05:30:00'), (4, '2023-12-30 23:00:00'),
    (5, '9999-12-31'), (6, NULL)) v(id, s)";

const MIXED: &str = "CREATE TABLE m AS FROM (VALUES (1, INTERVAL '1 month'), (2, INTERVAL '31 days'),
    (3, INTERVAL '1 day'), (4, INTERVAL '36 hours'), (5, INTERVAL '1 day -25 hours'), (6, NULL)) v(id, i)";

#[test]
fn a_difference_of_timestamps_compares_with_days_and_months() {
    let sql = Sql::new(GAPS);
    for (test, ids) in [
        ("gap > INTERVAL '30 days'", "3 5"),
        ("gap < INTERVAL '1 day'", "1 4"),
        ("gap = INTERVAL '1 day'", "2"),
        ("INTERVAL '-1 day' > gap", "4"),
        ("gap BETWEEN INTERVAL '2 months' AND INTERVAL '61 days'", "3"),
        ("gap IN (INTERVAL '1 day', INTERVAL '-1 day -1 hour')", "2 4"),
        ("gap IS DISTINCT FROM INTERVAL '1 day'", "1 3 4 5 6"),
        ("CASE gap WHEN INTERVAL '1 day' THEN true END", "2"),
        ("gap > ALL (SELECT INTERVAL '1 day')", "3 5"),
        ("gap IN (SELECT INTERVAL '1 day')", "2"),
        ("gap NOT IN (SELECT INTERVAL '1 day')", "1 3 4 5"),
        ("extract(day FROM greatest(gap, INTERVAL '0 days')) = 60", "3"),
    ] {
        sql.rows(&format!("SELECT id FROM g WHERE {test} ORDER BY id"), ids);
    }
}

#[test]
fn a_difference_of_timestamps_is_taken_apart_as_days_and_a_clock() {
    let sql = Sql::new(GAPS);
    let each =
        |part: &str, expected| sql.rows(&format!("SELECT extract({part} FROM gap) FROM g ORDER BY id"), expected);
    each("epoch", "3.5 86400.0 5203800.0 -90000.0 251698147200.0 NULL");
    each("day", "0 1 60 -1 2913173 NULL");
    each("hour", "0 0 5 -1 0 NULL");
    each("minute", "0 0 30 0 0 NULL");
    each("second", "3 0 0 0 0 NULL");
    each("millisecond", "3500 0 0 0 0 NULL");
}

#[test]
fn intervals_are_sorted_and_chosen_by_length_and_keep_their_form() {
    let sql = Sql::new(MIXED);
    sql.rows("SELECT id FROM m ORDER BY i", "5 3 4 1 2 6");
    sql.rows("SELECT rank() OVER (ORDER BY i DESC NULLS LAST) FROM m ORDER BY id", "2 1 4 3 5 6");
    sql.rows("SELECT DISTINCT ON (id > 2) id FROM m ORDER BY id > 2, i DESC NULLS LAST", "2 4");
    sql.rows("SELECT array_agg(id ORDER BY i) FROM m", "[5, 3, 4, 1, 2, 6]");
    sql.rows("SELECT min(i), max(i) FROM m WHERE id IN (1, 3, 4, 6)", "1 days|1 mons");
    sql.rows("SELECT max(i) FROM m GROUP BY id > 2 ORDER BY 1", "36 hours 31 days");
    sql.rows(
        "SELECT least(i, INTERVAL '25 hours'), greatest(i, NULL, INTERVAL '25 hours'), nullif(i, INTERVAL '24 hours')
         FROM m WHERE id IN (1, 3) ORDER BY id",
        "25 hours|1 mons|1 mons 1 days|25 hours|NULL",
    );
    sql.fails("SELECT max(i) OVER () FROM m", Unsupported, "max of intervals over a window");
    sql.fails(
        "SELECT count(*) OVER (ORDER BY i RANGE INTERVAL '1 day' PRECEDING) FROM m",
        Unsupported,
        "RANGE with an offset",
    );
}

#[test]
fn an_interval_is_multiplied_by_an_integer() {
    let sql = Sql::new("CREATE TABLE n AS FROM (VALUES (2), (-1), (NULL)) v(n)");
    sql.rows(
        "SELECT TIMESTAMP '2024-01-31' + n * INTERVAL '1 month 1 hour' FROM n",
        "2024-03-31T02:00:00 2023-12-30T23:00:00 NULL",
    );
    sql.rows(
        "SELECT DATE '2024-01-31' - INTERVAL '12 hours' * n FROM n",
        "2024-01-30T00:00:00 2024-01-31T12:00:00 NULL",
    );
    sql.fails("SELECT 3000000000 * INTERVAL '1 day'", Invalid, "3000000000 times an interval");
}
