//! The two zeros and NaNs of either sign as keys, and floats beside decimals.

use super::Sql;

const FLOATS: &str = "CREATE TABLE t AS
    SELECT id, CASE WHEN id % 2 = 0 THEN -CAST(s AS #) ELSE CAST(s AS #) END AS x
    FROM (VALUES (1, '0'), (2, '0'), (3, 'NaN'), (4, 'NaN'), (5, '1')) v(id, s)";

#[test]
fn zeros_are_one_key_and_so_are_nans() {
    for float in ["REAL", "DOUBLE"] {
        let sql = Sql::new(&FLOATS.replace('#', float));
        for (query, rows) in [
            ("SELECT x, count(*) FROM t GROUP BY x ORDER BY x", "0.0|2 1.0|1 NaN|2"),
            ("SELECT count(*) FROM (SELECT x FROM t GROUP BY ROLLUP (x))", "4"),
            ("SELECT DISTINCT x FROM t ORDER BY x", "0.0 1.0 NaN"),
            ("SELECT count(DISTINCT x), count(DISTINCT id) FROM t", "3|5"),
            ("SELECT count(*) OVER (PARTITION BY x) FROM t ORDER BY id", "2 2 2 2 1"),
            ("SELECT rank() OVER (ORDER BY x) FROM t ORDER BY id", "1 1 4 4 3"),
            ("SELECT count(*) FROM t a JOIN t b USING (x)", "9"),
            ("SELECT count(*) FROM t a, t b WHERE a.x = b.x OR a.id + b.id < 0", "9"),
            ("SELECT id FROM t WHERE x IN (SELECT x FROM t b WHERE b.id IN (2, 4)) ORDER BY id", "1 2 3 4"),
            ("SELECT x FROM t WHERE id IN (1, 3, 5) EXCEPT SELECT x FROM t WHERE id IN (2, 4)", "1.0"),
            ("SELECT count(nullif(x, 0)), count(CASE x WHEN 0 THEN 1 END) FROM t", "3|2"),
        ] {
            sql.rows(query, rows);
        }
    }
}

#[test]
fn a_decimal_that_meets_a_float_is_a_double() {
    let sql = Sql::new(
        "CREATE TABLE t AS SELECT id, CAST(d AS DECIMAL(9, 2)) AS d, CAST(x AS DOUBLE) AS x
        FROM (VALUES (1, '0', '1e-20'), (2, '5', '1e20'), (3, '7.07', '7.07'), (4, NULL, 'NaN')) v(id, d, x)",
    );
    for (test, ids) in [
        ("d < x", "1 2"),
        ("x IS NOT DISTINCT FROM d", "3"),
        ("d < CAST(x AS REAL) AND id < 3", "1 2"),
        ("d BETWEEN x AND 1e30", "3"),
        ("x IN (d, 1)", "3"),
        ("CASE d WHEN x THEN true ELSE false END", "3"),
        ("d IN (SELECT x FROM t b)", "3"),
        ("x IN (SELECT d FROM t b)", "3"),
        ("d < ALL (SELECT x FROM t b WHERE b.id < 3)", "1"),
        ("EXISTS (SELECT 1 FROM t b WHERE b.x = t.d)", "3"),
        ("d < CASE WHEN id = 0 THEN id ELSE x END", "1 2"),
        ("d = CASE WHEN id = 1 THEN CAST(x AS DECIMAL(30, 15)) END", "1"),
    ] {
        sql.rows(&format!("SELECT id FROM t WHERE {test} ORDER BY id"), ids);
    }
    for (query, rows) in [
        ("SELECT coalesce(d, x) FROM t ORDER BY id", "0.0 5.0 7.07 NaN"),
        ("SELECT greatest(d, x) FROM t WHERE id < 3 ORDER BY id", "1e-20 1e20"),
        ("SELECT CASE WHEN id > 2 THEN d ELSE x END FROM t ORDER BY id", "1e-20 1e20 7.07 NULL"),
        ("SELECT [d, x] FROM t WHERE id = 2", "[5.0, 1e20]"),
        ("SELECT d FROM t WHERE id = 2 UNION ALL SELECT x FROM t WHERE id < 3 ORDER BY 1", "1e-20 5.0 1e20"),
        ("SELECT d FROM t INTERSECT SELECT x FROM t", "7.07"),
        ("SELECT a.id FROM t a JOIN (SELECT x AS d FROM t) b USING (d)", "3"),
    ] {
        sql.rows(query, rows);
    }
}
