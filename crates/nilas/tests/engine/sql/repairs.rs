//! Queries that stock DataFusion's rules would answer wrongly or fail to plan.

use super::{A_AND_B, Sql};

#[test]
fn a_condition_without_columns_drops_the_row_of_totals() {
    let sql = Sql::new(A_AND_B);
    let never = "(SELECT max(id) FROM a) < 0";
    sql.rows(&format!("SELECT count(*) FROM a HAVING {never}"), "");
    sql.rows(&format!("SELECT count(*) FROM a HAVING NOT {never} AND count(*) > 3"), "4");
    sql.rows(&format!("SELECT id FROM a GROUP BY ROLLUP (id) HAVING {never}"), "");
    sql.rows("SELECT n FROM (SELECT count(*) AS n FROM a) RIGHT JOIN (SELECT 1 AS k) ON greatest(1, 2) = 3", "NULL");
}

#[test]
fn a_volatile_condition_chooses_whole_groups() {
    let sql = Sql::new(A_AND_B);
    let groups = "SELECT count(*) AS n FROM range(1000) GROUP BY value % 100 HAVING random() < 0.5";
    sql.rows(&format!("SELECT DISTINCT n FROM ({groups})"), "10");
    let counted = "SELECT count(*) OVER () AS n FROM range(1000)";
    sql.rows(&format!("SELECT DISTINCT n FROM ({counted}) WHERE random() < 0.5"), "1000");
}

#[test]
fn a_window_is_ordered_by_a_time_or_a_binary() {
    let sql = Sql::new(A_AND_B);
    let rows = "(VALUES ('01:00:00'), ('02:00:00'), ('01:00:00')) t(x)";
    for kind in ["TIME", "BYTEA"] {
        sql.rows(&format!("SELECT count(*) OVER (ORDER BY CAST(x AS {kind})) AS n FROM {rows} ORDER BY n"), "2 2 3");
    }
}

#[test]
fn times_of_two_units_and_binaries_of_two_layouts_meet() {
    let sql = Sql::new(A_AND_B);
    let rows = "(SELECT arrow_cast('01:00:00', 'Time64(Microsecond)') AS t, arrow_cast(X'61', 'BinaryView') AS b)";
    sql.rows(&format!("SELECT t < CAST('01:00:00.000000001' AS TIME) FROM {rows}"), "true");
    sql.rows(&format!("SELECT least(t, TIME '02:00:00') = t AND coalesce(b, X'62') = X'61' FROM {rows}"), "true");
}

#[test]
fn a_join_key_is_computed_from_a_field() {
    let sql = Sql::new(A_AND_B);
    sql.rows("CREATE TABLE n AS SELECT id, named_struct('k', id) AS s FROM a", "");
    sql.rows("SELECT x.id FROM n x JOIN n y ON greatest(x.s.k, 2) = y.id + 1 ORDER BY 1", "1 2 3 NULL");
}

#[test]
fn an_aggregate_keeps_its_name_with_two_lists_in_it() {
    let sql = Sql::new(A_AND_B);
    sql.rows("SELECT DISTINCT count(id) FILTER (WHERE id IN (1, 2, 5, 6)), max(id IN (3, 7, 8, 9)) FROM a", "2|true");
}

#[test]
fn arithmetic_comes_before_concatenation() {
    Sql::new("").rows("SELECT 'w' || 7 % 4 || 1 + 1, 'a' || 'b' = 'ab'", "w32|true");
}

#[test]
fn to_timestamp_reads_a_column_as_it_reads_a_literal() {
    for zone in ["UTC", "Europe/Oslo"] {
        let sql = Sql::new(&format!("SET TIME ZONE '{zone}'"));
        for function in ["to_timestamp", "to_timestamp_seconds", "to_timestamp_millis", "to_timestamp_micros"] {
            let same = format!("{function}(x) = {function}('2024-01-01 10:00:00')");
            let hour = format!("extract(hour FROM {function}(x, '%Y-%m-%d %H:%M:%S'))");
            sql.rows(&format!("SELECT {same}, {hour} FROM (VALUES ('2024-01-01 10:00:00')) t(x)"), "true|10");
        }
    }
}

#[test]
fn a_date_keeps_the_hours_that_are_added_to_it() {
    let sql = Sql::new("CREATE TABLE t AS SELECT DATE '2020-01-01' AS d, INTERVAL '90 minutes' AS i");
    sql.rows("SELECT d + INTERVAL '12 hours', i + d FROM t", "2020-01-01T12:00:00|2020-01-01T01:30:00");
    sql.rows("SELECT d - INTERVAL '1' SECOND FROM t", "2019-12-31T23:59:59");
    sql.rows(
        "SELECT d + INTERVAL '1 month', d - INTERVAL '1' DAY, d + INTERVAL 1 YEAR FROM t",
        "2020-02-01|2019-12-31|2021-01-01",
    );
}

#[test]
fn each_key_of_a_chain_of_joins_treats_null_in_its_own_way() {
    let sql = Sql::new(A_AND_B);
    for (joins, count) in [
        ("a JOIN b ON a.id IS NOT DISTINCT FROM b.id JOIN b c ON b.w = c.w", "3"),
        ("a JOIN b ON a.id = b.id JOIN b c ON b.w IS NOT DISTINCT FROM c.w", "3"),
        ("a LEFT JOIN b ON a.id IS NOT DISTINCT FROM b.id JOIN b c ON b.w = c.w WHERE b.w > 0", "3"),
        ("a JOIN a c ON a.id IS NOT DISTINCT FROM c.id WHERE a.v = c.v", "3"),
        ("a JOIN a c ON a.id IS NOT DISTINCT FROM c.id WHERE a.v + 0 = c.v AND a.s = c.s", "2"),
    ] {
        sql.rows(&format!("SELECT count(*) FROM {joins}"), count);
    }
    let plan = sql.lines("EXPLAIN SELECT * FROM a JOIN b ON a.id IS NOT DISTINCT FROM b.id").join("\n");
    assert!(plan.contains("JoinExec") && !plan.contains("NestedLoop"), "{plan}");
}

#[test]
fn keys_and_calls_may_differ_in_their_casts_alone() {
    let sql = Sql::new(A_AND_B);
    for (query, rows) in [
        ("sum(CAST(v AS DOUBLE)), sum(v), count(*), count(CAST(1 AS DOUBLE)) FROM a", "70.0|70|4|4"),
        ("max(v - 11) FROM a HAVING max(CAST(v - 11 AS VARCHAR)) = '9'", "29"),
        ("sum(v::DOUBLE) OVER (), sum(v) OVER () FROM a LIMIT 1", "70.0|70"),
        ("sum(v) OVER (ORDER BY v), sum(v::DOUBLE) OVER (ORDER BY v ASC) FROM a WHERE id = 1", "10|10.0"),
        ("DISTINCT ON (s, s::BYTEA) id FROM a WHERE s = 'y' ORDER BY s, s::BYTEA, id", "2"),
        ("min(DATE '2020-01-01'), min('2020-01-01') FROM a", "2020-01-01|2020-01-01"),
        ("v::DOUBLE, v::VARCHAR, count(*) FROM a WHERE id = 1 GROUP BY 1, 2", "10.0|10|1"),
        ("v::DOUBLE, v::VARCHAR, count(*) FROM a WHERE id = 1 GROUP BY ALL", "10.0|10|1"),
        ("v::DOUBLE AS x, v, count(DISTINCT s) FROM a WHERE id = 1 GROUP BY x, v", "10.0|10|1"),
        (
            "v::DOUBLE, v FROM a WHERE id = 1 GROUP BY ROLLUP (v::DOUBLE, v) ORDER BY 1, 2",
            "10.0|10 10.0|NULL NULL|NULL",
        ),
        ("id FROM a WHERE v / 10.0 IN (SELECT b.id FROM b WHERE b.id = a.id) ORDER BY 1", "1 2"),
        ("id FROM a WHERE v / 10.0 NOT IN (SELECT b.id FROM b WHERE b.id = a.id) ORDER BY 1", "3 NULL"),
    ] {
        sql.rows(&format!("SELECT {query}"), rows);
    }
    sql.gives("SELECT min(v::DOUBLE), min(v) FROM a", "min(v::DOUBLE)|min(v) 10.0|10");
}

#[test]
fn a_test_for_truth_is_a_key_of_a_set_operation() {
    Sql::new(A_AND_B).rows("SELECT (v > 10) IS NOT TRUE FROM a EXCEPT SELECT w > 2 FROM b WHERE w = 1", "true");
}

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
fn a_subquery_sees_an_outer_column_in_its_final_type() {
    let sql = Sql::new(A_AND_B);
    let widened = "(SELECT 1::INT AS x UNION ALL SELECT 2.5) o";
    for (query, rows) in [
        (format!("x, (SELECT count(*) FROM b WHERE b.id = o.x) FROM {widened}"), "1.0|1 2.5|0"),
        (format!("x FROM {widened} WHERE EXISTS (SELECT 1 FROM b WHERE b.id = o.x)"), "1.0"),
        (format!("x, w FROM {widened}, LATERAL (SELECT w FROM b WHERE b.id = o.x) l"), "1.0|1"),
    ] {
        sql.rows(&format!("SELECT {query} ORDER BY 1"), rows);
    }
}

#[test]
fn columns_are_computed_above_a_filter_that_drops_others() {
    let joined = "b RIGHT JOIN a ON a.id = b.id WHERE (b.id > 1) IS NOT TRUE";
    Sql::new(A_AND_B).rows(&format!("SELECT a.id, length(s) + v FROM {joined} ORDER BY 1"), "1|11 3|NULL NULL|NULL");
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
    let sorted = "FROM (VALUES (TIMESTAMP '2024-01-01 23:00'), (TIMESTAMP '2024-01-02 01:00')) v(t) ORDER BY t LIMIT 9";
    Sql::new("").rows(&format!("SELECT t::TIME FROM ({sorted}) ORDER BY 1"), "01:00:00 23:00:00");
}

#[test]
fn a_case_guards_a_condition_that_can_fail() {
    let sql = Sql::new("CREATE TABLE t AS FROM (VALUES (0, 'x'), (3, '9'), (NULL, NULL)) v(x, s)");
    sql.rows("SELECT CASE WHEN x <> 0 THEN 9 / x > 1 ELSE false END FROM t", "false true false");
    sql.rows("SELECT x FROM t WHERE CASE WHEN s = '9' THEN s::INT > 1 END", "3");
}

#[test]
fn a_pattern_that_matches_everything_does_not_match_null() {
    let query = "SELECT s ~ '.*', regexp_like(s, '.*'), s !~ '.*' FROM a WHERE v IN (10, 40) ORDER BY v";
    Sql::new(A_AND_B).rows(query, "true|true|false NULL|NULL|NULL");
}

#[test]
fn a_join_key_that_turns_out_constant_is_still_tested() {
    let sql = Sql::new(A_AND_B);
    sql.rows("SELECT count(*) FROM a JOIN b ON (a.s NOT IN (CAST(NULL AS VARCHAR))) = (b.w > 1)", "0");
}

#[test]
fn a_sum_of_decimals_keeps_its_type_beside_a_distinct_count() {
    let sql = Sql::new(A_AND_B);
    sql.rows("SELECT count(DISTINCT s) FROM a HAVING sum(v::DECIMAL(9, 2)) > 10", "2");
    sql.rows("SELECT s, count(DISTINCT id) FROM a GROUP BY s HAVING sum(v::DECIMAL(9, 2)) = 20", "y|2");
}

#[test]
fn a_join_key_is_a_cast_that_changes_values() {
    let sql = Sql::new(
        "CREATE TABLE t AS SELECT TIMESTAMP '2024-01-01 23:00' AS moment,
        TIME '23:00:00' AS clock, 2.5::DECIMAL(9, 1) AS d, 2 AS n",
    );
    for key in ["CAST(a.moment AS TIME) = b.clock", "CAST(a.d AS BIGINT) = b.n"] {
        sql.rows(&format!("SELECT a.d, b.n FROM t a LEFT JOIN t b ON {key}"), "2.5|2");
    }
}

#[test]
fn a_join_key_that_reads_two_tables_is_still_tested() {
    let sql = Sql::new(A_AND_B);
    sql.rows("SELECT count(*) FROM a CROSS JOIN b JOIN b c ON a.id + b.w = c.w AND a.id = c.id", "1");
    sql.rows("SELECT count(*) FROM a, b, b c WHERE a.id + b.w = c.w AND a.id = c.id", "1");
    let plan = sql.lines("EXPLAIN SELECT 1 FROM a JOIN b ON a.id = b.id JOIN b c ON a.id + b.w = c.w").join("\n");
    assert!(!plan.contains("NestedLoop") && !plan.contains("CrossJoin"), "{plan}");
}
