//! The keys that `GROUP BY ALL` stands for.

use nilas::ErrorKind::Invalid;

use super::{A_AND_B, Sql};

#[test]
fn the_keys_are_the_results_that_one_row_gives() {
    let sql = Sql::new(A_AND_B);
    for (list, rest, rows) in [
        ("s, count(*) + 1", "ORDER BY 1", "x|2 y|3 NULL|2"),
        ("id % 2 AS odd, id % 2 + sum(v)", "ORDER BY 1", "0|20 1|11 NULL|NULL"),
        ("id % 2 AS odd, count(*)", "HAVING odd = 1", "1|2"),
        ("s AS k, s AS again, length(s) + count(*)", "ORDER BY 1", "x|x|2 y|y|3 NULL|NULL|NULL"),
        ("s, rank() OVER (ORDER BY s DESC NULLS LAST)", "ORDER BY 1", "x|2 y|1 NULL|3"),
        ("CAST(id AS TEXT) AS t, CAST(id AS DOUBLE) AS d", "ORDER BY 1 LIMIT 1", "1|1.0"),
        ("7", "", "7"),
    ] {
        sql.rows(&format!("SELECT {list} FROM a GROUP BY ALL {rest}"), rows);
    }
    sql.rows("SELECT 'none', count(*) FROM a WHERE id > 9 GROUP BY ALL", "none|0");
    sql.fails("SELECT id + sum(v) FROM a GROUP BY ALL", Invalid, "GROUP BY");
}
