//! A call of `random()` runs once for a row, whatever is made of its value.

use nilas::ErrorKind::Unsupported;

use super::Sql;

/// 0 or 1.
const COIN: &str = "CAST(floor(random() * 2) AS BIGINT)";

/// Each holds for every row, unless its operand runs twice.
fn certainties() -> Vec<String> {
    let certain = [
        "# NOT BETWEEN 1 AND 0",
        "coalesce(nullif(#, 0), 1) = 1",
        "nvl(nullif(#, 0), 1) = 1",
        "CASE WHEN # = 0 THEN value >= 0 ELSE value < 1000 END",
        "CASE # WHEN 0 THEN 1 WHEN 1 THEN 1 END = 1",
        "# IN (0, 1)",
        "CAST(# AS TEXT) ~ '^(0|1)$'",
        "nullif(#, 0) IS DISTINCT FROM 0",
    ];
    certain.iter().map(|test| test.replace('#', COIN)).collect()
}

#[test]
fn an_operand_has_one_value() {
    let sql = Sql::new("");
    for test in certainties() {
        sql.rows(&format!("SELECT DISTINCT {test} FROM range(1000)"), "true");
        sql.rows(&format!("SELECT count(*) FROM range(1000) WHERE {test}"), "1000");
        sql.rows(&format!("SELECT count(*) FILTER (WHERE {test}) FROM range(1000)"), "1000");
        sql.rows(&format!("SELECT count(*) FROM range(1000) GROUP BY {test}"), "1000");
        sql.rows(&format!("SELECT value FROM range(1000) ORDER BY {test}, value LIMIT 3"), "0 1 2");
    }
}

#[test]
fn a_sample_has_the_size_that_it_asks_for() {
    let sql = Sql::new("");
    // Of 10,000 rows, a tenth is 1,000 with a deviation of 30. Two draws would keep about 3,000.
    for test in ["random() BETWEEN 0.45 AND 0.55", "floor(random() * 10) = 5"] {
        sql.rows(&format!("SELECT count(*) BETWEEN 700 AND 1300 FROM range(10000) WHERE {test}"), "true");
    }
    let drawn = "SELECT floor(random() * 10) AS digit FROM range(10000)";
    sql.rows(&format!("SELECT sum(CAST(digit = 5 AS INT)) BETWEEN 700 AND 1300 FROM ({drawn})"), "true");
    let pairs = "range(100) a, range(100) b WHERE random() < 0.5";
    sql.rows(&format!("SELECT count(DISTINCT a.value), count(DISTINCT b.value) FROM {pairs}"), "100|100");
}

#[test]
fn a_value_that_a_subquery_tests_is_drawn_once() {
    let sql = Sql::new("");
    let test = format!("nullif({COIN}, 0) IN (SELECT value FROM range(2))");
    sql.rows(&format!("SELECT count(*) FROM range(1000) WHERE ({test}) IS NOT FALSE"), "1000");
}

#[test]
fn a_call_that_would_run_twice_is_refused() {
    let sql = Sql::new("");
    let join = "SELECT 1 FROM range(9) a LEFT JOIN range(9) b ON random() BETWEEN a.value AND b.value";
    sql.fails(join, Unsupported, "run twice");
}
