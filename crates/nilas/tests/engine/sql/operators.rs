//! Precedence, overflow, and `IN` lists with NULL.

use nilas::ErrorKind::{Invalid, Unsupported};

use super::{A_AND_B, Sql};

#[test]
fn is_distinct_from_binds_tighter_than_and() {
    let sql = Sql::new(A_AND_B);
    sql.rows("SELECT true IS DISTINCT FROM true AND false, true IS NOT DISTINCT FROM false OR true", "false|true");
    sql.rows("SELECT id FROM a WHERE id IS DISTINCT FROM 2 OR v IS DISTINCT FROM 20 ORDER BY id", "1 3 NULL");
    sql.rows("SELECT id FROM a WHERE id IS NOT DISTINCT FROM 1 + 1 AND v > 5", "2");
    assert!(sql.run(&format!("SELECT true{}", " IS DISTINCT FROM true".repeat(40_000))).is_err());
}

#[test]
fn integer_overflow_is_an_error() {
    let sql =
        Sql::new("CREATE TABLE t AS SELECT 9223372036854775807 AS hi, -9223372036854775808 AS lo, 65536::INT AS n");
    for value in
        ["9223372036854775807 + 1", "hi + 1", "lo - 1", "2 * hi", "-lo", "n * n", "-(-9223372036854775807 - 1)"]
    {
        sql.fails(&format!("SELECT {value} FROM t"), Invalid, "verflow");
        sql.fails(&format!("SELECT 1 FROM t WHERE {value} > 0"), Invalid, "verflow");
        sql.fails(&format!("SELECT max({value}) OVER () FROM t"), Invalid, "verflow");
    }
    sql.rows(
        "SELECT hi + lo, -hi, n * 65536, hi + NULL, -(n & 65537) FROM t",
        "-1|-9223372036854775807|4294967296|NULL|-65536",
    );
    sql.rows("SELECT CASE WHEN hi < 0 THEN hi + 1 ELSE 0 END FROM t", "0");
    sql.rows("SELECT n + 1, count(*) FROM t GROUP BY ROLLUP (n + 1) ORDER BY 1 LIMIT 1 + 1", "65537|1 NULL|1");
}

#[test]
fn a_difference_of_ranks_may_be_negative() {
    let sql = Sql::new(A_AND_B);
    sql.rows("SELECT rank() OVER (ORDER BY id) - rank() OVER (ORDER BY id DESC) FROM a ORDER BY id", "-3 -1 1 3");
}

#[test]
fn lists_on_one_value_keep_their_nulls() {
    let sql = Sql::new(A_AND_B);
    for (test, values) in [
        ("id IN (1, 2, 3, 4) AND id NOT IN (2, NULL, 7, 8)", "NULL false NULL NULL"),
        ("NOT (id IN (1, 2) AND id IN (3, 4))", "true true true NULL"),
        ("NOT ((id = 1 OR id = 2) AND (id = 3 OR id = 4))", "true true true NULL"),
        ("id NOT IN (1, 5, 6, 7) OR id NOT IN (2, 3, 8, 9)", "true true true NULL"),
        ("id IN (v / 10, 5, 6, 7) AND id IN (1, 3, 8, 9)", "true false NULL NULL"),
        ("(id IN (1, 5, 6, NULL) AND true) AND NOT id IN (5, 6, 7, NULL)", "NULL NULL NULL NULL"),
    ] {
        sql.rows(&format!("SELECT {test} FROM a ORDER BY id"), values);
        sql.rows(&format!("SELECT count(*) FROM a WHERE {test}"), &values.matches("true").count().to_string());
    }
    sql.rows("SELECT id FROM (SELECT id FROM a WHERE id IN (1, 2, 3, 4)) WHERE id NOT IN (2, NULL, 7, 8)", "");
}

#[test]
fn a_sum_fails_exactly_when_its_total_does_not_fit() {
    let nines = "9".repeat(38);
    for most in ["9223372036854775807".to_owned(), format!("'{nines}'::DECIMAL(38, 0)")] {
        // The first half of the rows overflows many times, and the second half takes that back.
        let sql = Sql::new(&format!(
            "CREATE TABLE t AS SELECT value AS id, value % 2 AS k, CASE WHEN value < 10000 THEN {most} ELSE -{most} END AS x
             FROM range(20000)"
        ));
        for keys in ["", "GROUP BY k", "GROUP BY id % 5000", "GROUP BY ROLLUP (k)"] {
            sql.rows(
                &format!("SELECT DISTINCT sum(x), sum(CASE WHEN id % 10000 <> 7 THEN x END) FROM t {keys}"),
                "0|0",
            );
            sql.fails(&format!("SELECT sum(x) FROM t WHERE id < 10000 {keys}"), Invalid, "overflow");
            sql.fails(&format!("SELECT sum(x) FILTER (WHERE id >= 10000) FROM t {keys}"), Invalid, "overflow");
        }
        sql.rows("SELECT DISTINCT sum(x) OVER (PARTITION BY k) FROM t", "0");
        sql.rows("SELECT DISTINCT sum(x) OVER (ORDER BY id ROWS CURRENT ROW) = x FROM t WHERE id % 1000 = 0", "true");
        sql.fails("SELECT sum(x) OVER (ORDER BY id ROWS 1 PRECEDING) FROM t", Invalid, "overflow");
        sql.fails("SELECT sum(x) OVER (ORDER BY id) FROM t", Invalid, "overflow");
        sql.fails("SELECT sum(DISTINCT x - k), count(DISTINCT id) FROM t WHERE id < 2", Invalid, "overflow");
        sql.rows("SELECT sum(DISTINCT x), count(DISTINCT k), sum(x) FILTER (WHERE id < 0) FROM t", "0|2|NULL");
    }
    Sql::new("").fails(
        &format!("SELECT sum(x::DECIMAL(38, 0)) FROM (VALUES ('{nines}'), ('1')) t(x)"),
        Invalid,
        "overflow",
    );
}

#[test]
fn the_caret_is_refused_for_its_two_meanings() {
    let sql = Sql::new("");
    sql.fails("SELECT 2 ^ 3", Unsupported, "power(a, b) or a XOR b");
    sql.rows("SELECT power(2, 3), 2 XOR 3", "8.0|1");
}
