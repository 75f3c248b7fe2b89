//! The two zeros, and NaNs of either sign, as keys.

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
