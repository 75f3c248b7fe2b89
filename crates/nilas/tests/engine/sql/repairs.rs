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
