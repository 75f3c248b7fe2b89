//! Correlated subqueries with aggregates, limits and windows, and subquery tests as values.

use nilas::ErrorKind::Unsupported;

use super::{A_AND_B, Sql};

const MATCHES: &str = "FROM b WHERE b.id = a.id";

/// Checks the value of `test` for the ids 1, 2, 3 and NULL, in a select list and as a filter both ways.
#[track_caller]
fn decides(sql: &Sql, test: &str, values: &str) {
    sql.rows(&format!("SELECT {test} FROM a ORDER BY id"), values);
    for (filter, wanted) in [(test.to_owned(), "true"), (format!("NOT ({test})"), "false")] {
        let ids = ["1", "2", "3", "NULL"].into_iter().zip(values.split(' ')).filter(|(_, value)| *value == wanted);
        let ids: Vec<_> = ids.map(|(id, _)| id).collect();
        sql.rows(&format!("SELECT id FROM a WHERE {filter} ORDER BY id"), &ids.join(" "));
    }
}

#[test]
fn an_aggregate_without_keys_has_a_row_for_no_input() {
    let sql = Sql::new(A_AND_B);
    decides(&sql, &format!("EXISTS (SELECT count(*) {MATCHES})"), "true true true true");
    decides(&sql, &format!("EXISTS (SELECT max(w) {MATCHES} HAVING count(*) < 2)"), "true false true true");
    decides(&sql, &format!("EXISTS (SELECT max(w) AS w {MATCHES} HAVING w > 1)"), "false true false false");
    decides(&sql, &format!("0 IN (SELECT count(*) {MATCHES})"), "false false true true");
    decides(&sql, &format!("id IN (SELECT max(w) {MATCHES})"), "true false NULL NULL");
    decides(&sql, &format!("id IN (SELECT max(w) {MATCHES} HAVING count(*) > 0)"), "true false false false");
    sql.rows(&format!("SELECT (SELECT count(*) {MATCHES} HAVING count(*) < 2) FROM a ORDER BY id"), "1 NULL 0 0");
    sql.rows(&format!("SELECT (SELECT max(w) AS w {MATCHES} HAVING w > 1) FROM a ORDER BY id"), "NULL 7 NULL NULL");
    sql.rows(&format!("SELECT (SELECT count(*) {MATCHES} HAVING count(*) > 1) FROM a ORDER BY id"), "NULL 2 NULL NULL");
}

#[test]
fn exists_counts_the_rows_of_each_outer_row() {
    let sql = Sql::new(A_AND_B);
    decides(&sql, &format!("EXISTS (SELECT 1 {MATCHES})"), "true true false false");
    decides(&sql, &format!("EXISTS (SELECT 1 {MATCHES} ORDER BY w LIMIT 1)"), "true true false false");
    decides(&sql, &format!("EXISTS (SELECT 1 {MATCHES} LIMIT 1 OFFSET 1)"), "false true false false");
    decides(&sql, &format!("EXISTS (SELECT DISTINCT b.id {MATCHES} OFFSET 1)"), "false false false false");
    decides(&sql, &format!("EXISTS (SELECT 1 {MATCHES} LIMIT 0)"), "false false false false");
    decides(&sql, &format!("EXISTS (SELECT count(*) {MATCHES} OFFSET 1)"), "false false false false");
    decides(&sql, &format!("EXISTS (SELECT 1 {MATCHES} GROUP BY b.id HAVING count(*) > 1)"), "false true false false");
    decides(&sql, "EXISTS (SELECT 1 FROM b WHERE w > 5)", "true true true true");
}

#[test]
fn in_is_a_value_with_three_states() {
    let sql = Sql::new(A_AND_B);
    for (test, values) in [
        ("id IN (SELECT id FROM b)", "true true NULL NULL"),
        ("id NOT IN (SELECT id FROM b WHERE id > 1)", "true false true NULL"),
        ("id IN (SELECT id FROM b WHERE false)", "false false false false"),
        ("id + 1 IN (SELECT id FROM a WHERE v < 30)", "true false false NULL"),
        ("id IN (SELECT w FROM b WHERE b.id = a.id)", "true NULL false false"),
    ] {
        sql.rows(&format!("SELECT {test} FROM a ORDER BY id"), values);
    }
}

#[test]
fn what_a_join_cannot_answer_is_refused() {
    let sql = Sql::new(A_AND_B);
    for (query, words) in [
        (format!("SELECT 1 FROM a WHERE id IN (SELECT w {MATCHES} ORDER BY w LIMIT 1)"), "LIMIT or OFFSET"),
        (format!("SELECT (SELECT w {MATCHES} ORDER BY w LIMIT 1) FROM a"), "LIMIT or OFFSET"),
        (format!("SELECT 1 FROM a WHERE EXISTS (SELECT 1 FROM (SELECT w {MATCHES} LIMIT 1) WHERE w = 7)"), "LIMIT"),
        (format!("SELECT 1 FROM a WHERE id IN (SELECT count(*) OVER () {MATCHES})"), "a window function"),
        (format!("SELECT 1 FROM a, LATERAL (SELECT rank() OVER (ORDER BY w) {MATCHES})"), "a window function"),
        (format!("SELECT 1 FROM a WHERE EXISTS (SELECT 1 {MATCHES} GROUP BY ROLLUP (w))"), "ROLLUP"),
        (format!("SELECT (SELECT count(*) FROM (SELECT max(w) {MATCHES})) FROM a"), "without GROUP BY"),
        (format!("SELECT 1 FROM a WHERE id > ALL (SELECT count(*) {MATCHES})"), "without GROUP BY"),
        ("SELECT EXISTS (SELECT 1 FROM b WHERE b.id > a.id) FROM a".to_owned(), "correlated in this way"),
    ] {
        sql.fails(&query, Unsupported, words);
    }
}

#[test]
fn subqueries_that_differ_only_in_their_source_each_have_their_own_value() {
    let sql = Sql::new("");
    sql.rows("SELECT (SELECT count(*) FROM range(3)) AS a, (SELECT count(*) FROM range(5)) AS b", "3|5");
    let has = |end| format!("value IN (SELECT value FROM range({end}))");
    sql.rows(&format!("SELECT count(*) FROM range(9) WHERE {} AND {}", has(5), has(3)), "3");
}

#[test]
fn a_correlated_scalar_subquery_gives_its_one_row_or_fails() {
    let sql = Sql::new(A_AND_B);
    let looked_up = "SELECT id, (SELECT w FROM b WHERE b.id = a.id) FROM a";
    sql.rows(&format!("{looked_up} WHERE id IS DISTINCT FROM 2 ORDER BY id"), "1|1 3|NULL NULL|NULL");
    sql.fails(looked_up, nilas::ErrorKind::Invalid, "more than one row");
}

#[test]
fn membership_in_an_aggregate_of_all_rows_is_a_value() {
    let sql = Sql::new(A_AND_B);
    sql.rows("SELECT id IN (SELECT min(id) FROM b) FROM a ORDER BY id", "true false false NULL");
    sql.rows("SELECT id NOT IN (SELECT min(id) FROM b HAVING count(*) = 0) FROM a", "true true true true");
}

#[test]
fn any_and_all_tell_a_table_from_its_own_subquery() {
    let sql = Sql::new(A_AND_B);
    for (test, ids) in [
        ("id = ANY (SELECT id FROM a WHERE id = 1)", "1"),
        ("id >= ALL (SELECT id FROM a WHERE id > 0)", "3"),
        ("id <> ALL (SELECT id FROM a ORDER BY id LIMIT 1)", "2 3"),
        ("id > ANY (SELECT id FROM a)", "2 3"),
        ("id > ALL (SELECT id FROM a)", ""),
        ("id IN (SELECT id FROM b WHERE id > ANY (SELECT id FROM b))", "2"),
        ("id > ANY (SELECT id FROM a z WHERE z.s = a.s)", "3"),
    ] {
        sql.rows(&format!("SELECT id FROM a WHERE {test} ORDER BY id"), ids);
    }
    sql.rows("SELECT id IN (SELECT id + 1 FROM a z WHERE z.s = a.s) FROM a ORDER BY id", "false false true false");
    sql.fails("SELECT * FROM a, b WHERE a.id > ANY (SELECT id FROM a WHERE a.id = b.w)", Unsupported, "an alias");
}

#[test]
fn an_aggregate_is_correlated_on_a_computed_value() {
    let sql = Sql::new(A_AND_B);
    for (link, counts) in [
        ("b.id + 1 = a.id", "0 1 2 0"),
        ("a.id - 1 = b.w % 2 AND b.w > 1", "0 3 0 0"),
        ("coalesce(b.id, 3) = a.id AND b.w * 10 = a.v", "1 0 0 0"),
        ("CAST(b.w AS BOOLEAN) = (a.id > 0)", "4 4 4 0"),
        ("a.v > 15 AND b.id = 2", "0 2 0 2"),
        ("CAST(b.id AS DOUBLE) = CAST(a.id AS DOUBLE)", "1 2 0 0"),
    ] {
        sql.rows(&format!("SELECT (SELECT count(*) FROM b WHERE {link}) FROM a ORDER BY id"), counts);
    }
    sql.rows("SELECT id FROM a WHERE 7 = (SELECT max(w) FROM b WHERE b.id + 1 = a.id)", "3");
    decides(&sql, "EXISTS (SELECT 1 FROM b WHERE b.id + 1 = a.id)", "false true true false");
}

#[test]
fn a_constant_is_not_in_the_empty_list_of_a_null_key() {
    let sql = Sql::new(A_AND_B);
    sql.rows("SELECT id FROM a WHERE 0 NOT IN (SELECT 0 FROM b WHERE b.id = a.id) ORDER BY id", "3 NULL");
    sql.rows("SELECT id FROM a WHERE 7 NOT IN (SELECT w FROM b WHERE b.id = a.id) ORDER BY id", "1 3 NULL");
}

#[test]
fn a_subquery_may_turn_out_to_have_no_rows() {
    let sql = Sql::new(A_AND_B);
    let never = "FROM (SELECT count(*) AS n FROM b WHERE b.id = a.id HAVING false) t";
    sql.rows(&format!("SELECT count(*) FROM a WHERE v NOT IN (SELECT n {never})"), "4");
    sql.rows("SELECT count(*) FROM a WHERE id IN (VALUES (1), (3))", "2");
}

#[test]
fn the_row_of_an_uncorrelated_aggregate_meets_any_condition() {
    let sql = Sql::new(A_AND_B);
    let total = "FROM (SELECT min(w + 1) AS n FROM b) t WHERE a.id < t.n";
    sql.rows(&format!("SELECT id FROM a WHERE EXISTS (SELECT 1 {total})"), "1");
    sql.rows(&format!("SELECT id FROM a WHERE 2 NOT IN (SELECT n {total}) ORDER BY id"), "2 3 NULL");
}

#[test]
fn a_subquery_without_a_row_is_null_though_its_column_never_is() {
    let sql = Sql::new(A_AND_B);
    for none in ["(SELECT count(*) FROM b WHERE id = 9 GROUP BY id)", "(SELECT abs(-1) FROM b WHERE w > 9)"] {
        sql.rows(&format!("SELECT {none}, {none} IS NULL, coalesce({none}, 0)"), "NULL|true|0");
        sql.rows(&format!("SELECT id FROM a WHERE {none} NOT IN (SELECT 5)"), "");
    }
}

#[test]
fn calls_may_differ_only_within_a_subquery() {
    let sql = Sql::new(A_AND_B);
    sql.rows("SELECT sum(v * (SELECT max(w) FROM b)), sum(v * (SELECT max(w) FROM b WHERE id = 1)) FROM a", "490|70");
    let among = |test| format!("count(*) FILTER (WHERE abs(v) > (SELECT 5 * max(w) FROM b WHERE {test}))");
    sql.rows(&format!("SELECT {}, {} FROM a", among("id = 1"), among("id = 2")), "3|1");
}
