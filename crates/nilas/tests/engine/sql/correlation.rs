//! Subqueries whose conditions on outer columns lie below joins, aliases and groups.

use nilas::ErrorKind::{Invalid, Unsupported};

use super::Sql;

const TABLES: &str = "
    CREATE TABLE a AS FROM (VALUES (1, 10), (2, 20), (3, NULL), (NULL, 40), (7, 7)) t(id, v);
    CREATE TABLE b AS FROM (VALUES (1, 1), (2, NULL), (NULL, 3), (5, 5), (2, 7), (7, 2), (10, 3), (3, 10)) t(id, w)";

/// Both tables have an `id`. Those of `c` are 1 and 2, beside 7, 10 and NULL in `b`.
const PAIRS: &str = "FROM b JOIN b c ON b.w = c.id + 1";

#[test]
fn columns_of_one_name_in_two_inner_tables_are_told_apart() {
    let sql = Sql::new(TABLES);
    for (test, ids) in [
        (format!("EXISTS (SELECT 1 {PAIRS} WHERE c.id = a.id)"), "1 2"),
        (format!("EXISTS (SELECT 1 {PAIRS} AND c.id = a.id)"), "1 2"),
        (format!("NOT EXISTS (SELECT 1 {PAIRS} WHERE c.id = a.id)"), "3 7 NULL"),
        (format!("id > 5 OR EXISTS (SELECT 1 {PAIRS} WHERE c.id = a.id)"), "1 2 7"),
        (format!("id IN (SELECT b.w - 1 {PAIRS} WHERE c.id = a.id AND b.id < a.v)"), "1 2"),
        (format!("EXISTS (SELECT 1 FROM (SELECT b.id {PAIRS} WHERE c.id = a.id) t)"), "1 2"),
        (format!("id IN (SELECT id FROM b z WHERE EXISTS (SELECT 1 {PAIRS} WHERE c.id = z.id))"), "1 2"),
        (format!("1 = (SELECT count(*) {PAIRS} WHERE c.id = a.id AND b.id = a.v - 3)"), "1"),
        ("7 = (SELECT max(w) AS id FROM b WHERE b.id = a.id)".to_owned(), "2"),
    ] {
        sql.rows(&format!("SELECT id FROM a WHERE {test} ORDER BY id"), ids);
    }
    sql.rows(
        &format!("SELECT a.id FROM a JOIN b ON a.id = b.id AND EXISTS (SELECT 1 {PAIRS} WHERE c.id = a.id) ORDER BY 1"),
        "1 2 2",
    );
    sql.rows(
        &format!("SELECT DISTINCT a.id, x.id FROM a, LATERAL (SELECT b.id {PAIRS} WHERE c.id = a.id) x ORDER BY 1, 2"),
        "1|7 2|10 2|NULL",
    );
}

#[test]
fn an_outer_column_may_lie_within_a_subquery_in_from() {
    let sql = Sql::new(TABLES);
    for (value, values) in [
        ("n FROM (SELECT count(*) AS n FROM b WHERE b.id = a.id) t", "1 2 1 1 0"),
        ("n FROM (SELECT count(*) AS n FROM b WHERE b.id = a.id HAVING count(*) < 2) t", "1 NULL 1 1 0"),
        ("max(n) FROM (SELECT w AS n FROM b WHERE b.id = a.id) t", "1 7 10 2 NULL"),
        ("count(*) FROM (SELECT DISTINCT w FROM b WHERE b.id = a.id) t", "1 2 1 1 0"),
        ("count(*) FROM (SELECT w FROM b WHERE b.id = a.id) t JOIN b c ON c.id = t.w", "1 1 1 2 0"),
        ("max(w) FROM b WHERE b.id = a.id GROUP BY b.id", "1 7 10 2 NULL"),
    ] {
        sql.rows(&format!("SELECT (SELECT {value}) FROM a ORDER BY id"), values);
    }
    sql.rows(
        "SELECT id FROM a WHERE id NOT IN (SELECT n FROM (SELECT w AS n FROM b WHERE b.id < a.id) t) ORDER BY id",
        "1 2 NULL",
    );
    sql.rows(
        "SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b WHERE w + a.id > (SELECT max(w) + 2 FROM b)) ORDER BY id",
        "3 7",
    );
    sql.rows("SELECT count(*), count(w) FROM a LEFT JOIN LATERAL (SELECT w FROM b WHERE a.id = NULL) x ON true", "5|0");
    let chain = "FROM a LEFT JOIN b z ON z.id = a.v, LATERAL (SELECT w FROM b WHERE b.id = z.w) x, LATERAL (SELECT w FROM b WHERE b.id = x.w) y";
    sql.rows(&format!("SELECT DISTINCT a.id, y.w {chain} ORDER BY 1"), "1|3 7|2");
    sql.fails("SELECT (SELECT max(w) FROM b WHERE b.id % 2 = a.id GROUP BY b.id) FROM a", Invalid, "more than one row");
}

#[test]
fn a_condition_that_cannot_be_lifted_is_refused() {
    let sql = Sql::new(TABLES);
    let own = "(SELECT w FROM b WHERE b.id = a.id)";
    for (test, words) in [
        (format!("EXISTS (SELECT 1 FROM b c LEFT JOIN {own} t ON t.w = c.id WHERE t.w IS NULL)"), "optional side"),
        (format!("EXISTS (SELECT id FROM b EXCEPT {own})"), "EXCEPT"),
        (format!("EXISTS (SELECT id FROM b UNION {own})"), "UNION"),
        ("7 IN (SELECT unnest([w, id]) FROM b WHERE b.id = a.id)".to_owned(), "UNNEST"),
        ("1 = (SELECT count(*) FROM b WHERE b.id = a.id HAVING count(*) < a.v)".to_owned(), "both above and below"),
        ("EXISTS (SELECT 1 FROM b WHERE a.id IN (SELECT w FROM b c WHERE c.id = b.id))".to_owned(), "before IN"),
        (
            "EXISTS (SELECT 1 FROM b WHERE a.id = (SELECT max(w) FROM b c WHERE c.id = b.id))".to_owned(),
            "further subquery",
        ),
        (format!("EXISTS (SELECT 1 FROM b c WHERE c.id = a.v AND EXISTS {own})"), "two or more queries out"),
    ] {
        sql.fails(&format!("SELECT id FROM a WHERE {test}"), Unsupported, words);
    }
    sql.fails("SELECT 1 FROM a, LATERAL (SELECT DISTINCT w FROM b WHERE b.id < a.id) x", Unsupported, "DISTINCT");
}

#[test]
fn what_is_made_of_an_aggregate_holds_for_no_input_too() {
    let sql = Sql::new(TABLES);
    for (value, having, values) in [
        ("max(w)", "HAVING count(*) < 2", "1 NULL 10 2 NULL"),
        ("1", "HAVING count(*) < 2", "1 NULL 1 1 1"),
        ("count(*)", "HAVING max(w) > 2 OR count(*) = 0", "NULL 2 1 NULL 0"),
        ("count(*) IS NULL", "", "false false false false false"),
        ("coalesce(max(w), (SELECT min(v) FROM a))", "", "1 7 10 2 7"),
        ("2 * max(w) + 1", "", "3 15 21 5 NULL"),
    ] {
        let inner = format!("SELECT {value} AS x, 5 AS y FROM b WHERE b.id = a.id {having}");
        sql.rows(&format!("SELECT (SELECT {value} FROM b WHERE b.id = a.id {having}) FROM a ORDER BY id"), values);
        sql.rows(&format!("SELECT (SELECT x FROM ({inner}) t) FROM a ORDER BY id"), values);
        sql.rows(&format!("SELECT x FROM a LEFT JOIN LATERAL ({inner}) t ON y = 5 ORDER BY id"), values);
    }
    let half = "(SELECT 0.5 * count(*) FROM b WHERE b.id = a.id)";
    sql.rows(&format!("SELECT id FROM a GROUP BY id HAVING count(*) > {half} ORDER BY 1"), "1 3 7 NULL");
    let share = "SELECT 10 / count(*) AS n FROM b WHERE b.id = a.id HAVING count(*) > 0";
    sql.rows(&format!("SELECT id FROM a JOIN LATERAL ({share}) t ON n < 6"), "2");
    sql.rows("SELECT (SELECT 10 / count(*) FROM b WHERE b.id = a.id) FROM a WHERE id = 2", "5");
    let totals = "LATERAL (SELECT count(*) AS n, 'c' AS c FROM b WHERE b.id = a.id HAVING count(*) <> 1) t";
    sql.rows(&format!("SELECT id, t.* FROM a, {totals} ORDER BY id"), "2|2|c NULL|0|c");
    sql.rows(&format!("SELECT id, t.* FROM a JOIN {totals} ON n * 10 = v"), "2|2|c");
}
