//! Sorts and groups that DataFusion would leave out, for an order or a uniqueness that does not hold.

use super::{A_AND_B, Sql};

#[test]
fn a_distinct_over_sorted_rows_has_a_limit() {
    let sql = Sql::new(A_AND_B);
    sql.rows("SELECT DISTINCT s, max(v) OVER (PARTITION BY s ORDER BY id) FROM a WHERE v = 20 LIMIT 1", "y|20");
    sql.rows("SELECT 1 FROM (SELECT DISTINCT s, max(v) OVER (PARTITION BY s ORDER BY id) FROM a) LIMIT 2", "1 1");
}

#[test]
fn a_constant_is_sorted_once_it_has_gained_nulls() {
    let sql = Sql::new(A_AND_B);
    let nines = "(SELECT 9 AS k, id FROM a WHERE id < 3) n";
    for threads in [1, 2] {
        sql.script(&format!("SET datafusion.execution.target_partitions = {threads}"));
        for (query, rows) in [
            ("s, id FROM a WHERE s = 'y' GROUP BY ROLLUP (s, id)", "NULL|NULL y|2 y|3 y|NULL"),
            (&format!("k, id FROM {nines} GROUP BY CUBE (k, id)"), "NULL|1 NULL|2 NULL|NULL 9|1 9|2 9|NULL"),
            (&format!("k, a.id FROM a LEFT JOIN {nines} ON a.id > n.id + 1"), "NULL|1 NULL|2 NULL|NULL 9|3"),
            (&format!("DISTINCT k, 0 FROM a LEFT JOIN {nines} ON a.id % 2 > n.id - 1"), "NULL|0 9|0"),
        ] {
            sql.rows(&format!("SELECT {query} ORDER BY 1 NULLS FIRST, 2"), rows);
        }
    }
}

#[test]
fn a_rollup_of_sorted_rows_is_sorted_anew_and_may_name_positions() {
    let sql = Sql::new("");
    for key in ["v", "1"] {
        let query = format!("SELECT v, count(*) FROM generate_series(1, 3) t(v) GROUP BY ROLLUP ({key}) ORDER BY v");
        sql.rows(&query, "1|1 2|1 3|1 NULL|3");
    }
}

#[test]
fn a_unique_key_is_not_unique_once_it_is_cast_or_repeated() {
    let sql = Sql::new("CREATE VIEW g AS SELECT x, sum(v) AS n FROM (VALUES (1.1, 1), (1.2, 2)) t(x, v) GROUP BY x");
    let repeated = "(SELECT x, unnest([n, 5]) AS u FROM g)";
    for (query, rows) in [
        ("n FROM g ORDER BY x::INT, n DESC", "2 1"),
        ("count(*) FROM g GROUP BY x::INT, n", "1 1"),
        ("count(*) FROM g GROUP BY x::INT", "2"),
        ("DISTINCT x::INT FROM g", "1"),
        (&format!("DISTINCT x FROM {repeated} ORDER BY 1"), "1.1 1.2"),
        (&format!("count(*) FROM {repeated} GROUP BY x"), "2 2"),
        (&format!("count(*) FROM {repeated} GROUP BY x, u"), "1 1 1 1"),
        (&format!("u FROM {repeated} ORDER BY x, u DESC"), "5 1 5 2"),
    ] {
        sql.rows(&format!("SELECT {query}"), rows);
    }
}

#[test]
fn times_of_day_are_not_sorted_because_their_timestamps_are() {
    let rows = "(VALUES (TIMESTAMP '2024-01-01 23:00:00'), (TIMESTAMP '2024-01-02 01:00:00')) v(t)";
    let sorted = format!("FROM {rows} ORDER BY t LIMIT 9");
    Sql::new("").rows(&format!("SELECT t::TIME FROM ({sorted}) ORDER BY 1"), "01:00:00 23:00:00");
}

#[test]
fn a_sort_by_one_column_under_two_names_goes_below_a_union() {
    let sql = Sql::new(A_AND_B);
    sql.script("SET datafusion.execution.target_partitions = 1; SET nilas.hash_aggregates = false; SET nilas.vector_aggregates = false");
    sql.rows(
        "SELECT sum(v) AS x, min(v) AS y, sum(DISTINCT id) AS z FROM a WHERE false
         UNION ALL SELECT id::INT, w, id::INT FROM b ORDER BY x, y DESC, z",
        "1|1|1 2|NULL|2 2|7|2 5|5|5 NULL|NULL|NULL NULL|3|NULL",
    );
}

#[test]
fn an_aggregate_keeps_only_its_best_groups_if_the_sort_sees_them_as_they_are() {
    let sql = Sql::new("CREATE VIEW g AS SELECT value % 10 AS k, max(value) AS m FROM range(100) GROUP BY 1");
    for (query, rows, is_limited) in [
        ("m FROM g ORDER BY m DESC NULLS LAST", "99 98", true),
        ("-m AS m FROM g ORDER BY 1 DESC NULLS LAST", "-90 -91", false),
        ("m, count(*) OVER () FROM g ORDER BY m DESC NULLS LAST", "99|10 98|10", false),
        ("k % 5 AS k FROM (SELECT DISTINCT k FROM g) ORDER BY 1", "0 0", false),
    ] {
        sql.rows(&format!("SELECT {query} LIMIT 2"), rows);
        assert_eq!(
            sql.lines(&format!("EXPLAIN SELECT {query} LIMIT 2")).concat().contains("lim=[2]"),
            is_limited,
            "{query}"
        );
    }
}

#[test]
fn an_offset_counts_in_its_own_order() {
    let sql = Sql::new("CREATE VIEW t AS FROM (VALUES (3), (6), (1)) v(x) UNION ALL FROM (VALUES (5), (2), (4)) w(x)");
    sql.rows("FROM (FROM t ORDER BY x OFFSET 2) ORDER BY x DESC", "6 5 4 3");
    sql.rows("SELECT k FROM (SELECT x, x / 2 AS k FROM t ORDER BY k LIMIT 4 OFFSET 1) ORDER BY k, x", "1 1 2 2");
    sql.rows("SELECT x % 2, sum(x) FROM (FROM t ORDER BY x OFFSET 3) GROUP BY 1 ORDER BY 1", "0|10 1|5");
    sql.rows("SELECT x, row_number() OVER (ORDER BY x DESC) FROM (FROM t ORDER BY x OFFSET 4) ORDER BY 1", "5|2 6|1");
    sql.rows("SELECT x FROM t WHERE x % 4 IN (SELECT x % 4 FROM t ORDER BY x OFFSET 5) ORDER BY 1", "2 6");
    sql.rows("SELECT x > 4 OR x < 3 FROM t ORDER BY x DESC OFFSET 1", "true false false true true");
}

#[test]
fn what_is_computed_from_sorted_rows_is_sorted_anew() {
    let sql = Sql::new("CREATE VIEW t AS FROM (VALUES (4), (NULL), (1), (2)) v(x) ORDER BY x LIMIT 9");
    for (value, sorted) in [
        ("log(0.5, x::DOUBLE)", "-2.0 -1.0 -0.0 NULL"),
        ("x > 1 OR NULL", "true true NULL NULL"),
        ("row_number() OVER (ORDER BY x DESC NULLS FIRST) > x", "false true true NULL"),
        ("count(x) OVER (ORDER BY x ROWS 1 PRECEDING)", "1 1 2 2"),
    ] {
        sql.rows(&format!("SELECT {value} AS c FROM t ORDER BY c"), sorted);
    }
}

#[test]
fn a_top_k_sort_keeps_a_key_that_is_constant_in_each_part_of_a_union() {
    let parts = "SELECT 'b' AS tag, value AS n FROM range(5) UNION ALL SELECT 'a', 99999 - value FROM range(90000)";
    let (sql, query) = (Sql::new(""), format!("{parts} ORDER BY tag, n LIMIT 2"));
    sql.rows(&query, "a|10000 a|10001");
    assert!(sql.lines(&format!("EXPLAIN {query}")).concat().contains("TopK(fetch=2), expr=[tag@0"));
}
