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
fn a_sum_of_decimals_keeps_its_type_beside_a_distinct_count() {
    let sql = Sql::new(A_AND_B);
    sql.rows("SELECT count(DISTINCT s) FROM a HAVING sum(v::DECIMAL(9, 2)) > 10", "2");
    sql.rows("SELECT s, count(DISTINCT id) FROM a GROUP BY s HAVING sum(v::DECIMAL(9, 2)) = 20", "y|2");
}

#[test]
fn nested_loops_leave_the_strings_of_a_struct_in_few_buffers() {
    let sql = Sql::new(
        "CREATE TABLE t AS SELECT value AS n, {'w': arrow_cast('a text of some length ' || value, 'Utf8View')} AS s FROM range(300)",
    );
    let query = "SELECT a.s, b.s FROM t a JOIN t b ON a.n >= b.n AND a.n <= b.n JOIN t c ON c.n >= b.n AND c.n <= a.n";
    sql.script("SET datafusion.execution.batch_size = 200");
    let mut rows = 0;
    sql.runtime.block_on(async {
        let mut result = sql.session.sql(query).await.unwrap();
        while let Some(batch) = result.next_batch().await.unwrap() {
            rows += batch.num_rows();
            for column in batch.columns() {
                assert!(column.to_data().child_data()[0].buffers().len() <= 65);
            }
        }
    });
    assert_eq!(rows, 300);
}

#[test]
fn a_key_that_a_join_repeats_is_not_unique_after_grouping() {
    let sql = Sql::new(A_AND_B);
    sql.script("CREATE VIEW h AS SELECT g.id, w, count(*) AS n FROM (SELECT DISTINCT id FROM a) g JOIN b USING (id) GROUP BY 1, 2");
    sql.rows("SELECT count(*) FROM a JOIN h USING (id)", "3");
    sql.rows("SELECT count(*) FROM a LEFT JOIN h USING (id)", "5");
    sql.rows("SELECT DISTINCT id FROM h ORDER BY 1", "1 2");
    sql.rows("SELECT id, sum(n) FROM h GROUP BY id, w ORDER BY 1", "1|1 2|1 2|1");
    let pairs = "(SELECT DISTINCT g.id, w FROM (SELECT DISTINCT id FROM a) g JOIN b ON g.id = b.id)";
    sql.rows(&format!("SELECT DISTINCT id FROM {pairs} ORDER BY 1"), "1 2");
    sql.rows("SELECT w FROM h ORDER BY id, w NULLS LAST", "1 7 NULL");
    sql.rows("SELECT w FROM h ORDER BY id, w NULLS FIRST", "1 NULL 7");
}

#[test]
fn a_comparison_counts_with_its_constant_on_either_side() {
    let sql = Sql::new(A_AND_B);
    sql.rows("SELECT w FROM a JOIN b ON a.id = b.id AND 1 = a.id WHERE a.id = 1", "1");
    sql.rows("SELECT DISTINCT v FROM a JOIN b ON a.id = b.id AND v >= 10 AND 10 < v", "20");
    sql.rows("SELECT id FROM (SELECT *, 'x' AS c FROM a) WHERE c = s AND s = 'x'", "1");
    sql.rows("SELECT count(*) FROM (SELECT *, NULL::BIGINT AS c FROM a) WHERE v > c AND v > 10", "0");
}

#[test]
fn the_least_text_is_not_that_of_the_least_number() {
    let numbers = "(SELECT 2 AS x UNION ALL SELECT 10 UNION ALL SELECT 100 UNION ALL SELECT 9)";
    Sql::new("").rows(&format!("SELECT min(x::TEXT), max(x::TEXT) FROM {numbers}"), "10|9");
}

#[test]
fn a_case_guards_its_branch_in_the_condition_of_a_join() {
    let query = "SELECT count(w) FROM a LEFT JOIN b ON CASE WHEN v <> 10 THEN 30 / (v - 10) > w ELSE false END";
    Sql::new(A_AND_B).rows(query, "1");
}
