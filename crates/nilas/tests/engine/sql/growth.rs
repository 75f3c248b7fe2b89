//! The limit on what one call may make.

use nilas::ErrorKind::{Invalid, Unsupported};

use super::Sql;

const LIMIT: &str = "more than the limit of 256 MiB for one call";

#[test]
fn a_call_that_would_make_too_much_is_refused() {
    let sql = Sql::new("");
    for call in [
        "repeat('ab', 9223372036854775807)",
        "repeat(arrow_cast('ab', 'Utf8View'), 200000000)",
        "lpad('a', 2000000000)",
        "rpad('a', 100000000, '€')",
        "array_resize([1], 2000000000)",
        "list_resize(['a'], 100000, repeat('x', 100000))",
        "array_repeat(true, 2000000000)",
        "array_repeat(range(100000), 100000)",
        "array_repeat({'a': [repeat('x', 100000)]}, 100000)",
        "range(2000000000)",
        "range(0, -2000000000, -1)",
        "generate_series(-9223372036854775807, 9223372036854775807, 2)",
        "range(TIMESTAMP '2000-01-01 00:00:00', TIMESTAMP '2020-01-01 00:00:00', INTERVAL '1 second')",
        "replace(repeat('x', 100000), 'x', repeat('y', 100000))",
        "regexp_replace(repeat('x', 10000), 'x', repeat('y', 100000), 'g')",
        r"regexp_replace(repeat('x', 100000), '(.*)', repeat('\1', 10000))",
        "array_to_string(range(100000), repeat('x', 100000))",
        "array_replace_all(array_repeat('a', 100000), 'a', repeat('x', 100000))",
    ] {
        sql.fails(&format!("SELECT {call}"), Invalid, LIMIT);
    }
    sql.fails("SELECT repeat('x', 1073741825)", Invalid, "repeat would make about 1024 MiB for 1 row,");
    let endless = "SELECT range(DATE '2024-04-10', DATE '2024-01-01', INTERVAL '1 month -30 days')";
    sql.fails(endless, Unsupported, "differ in sign");
}

#[test]
fn the_rows_of_a_batch_count_together() {
    let sql = Sql::new("");
    for call in ["repeat('x', 1000000 + value)", "range(value, 1000000)", "lpad(CAST(value AS TEXT), 1000000)"] {
        sql.fails(&format!("SELECT {call} FROM range(1000)"), Invalid, LIMIT);
    }
    for constant in ["repeat('x', 1000000)", "range(100000)"] {
        sql.fails(&format!("SELECT value, {constant} FROM range(1000)"), Invalid, "a constant in a select list would");
    }
    let wide = "x".repeat(100_000);
    sql.rows("SELECT value, repeat('x', 100000) FROM range(2)", &format!("0|{wide} 1|{wide}"));
    sql.rows("SELECT sum(length(repeat('x', 1000000 + value))) FROM range(3)", "3000003");
}

#[test]
fn a_call_that_makes_little_is_not_refused() {
    let sql = Sql::new("");
    for (call, value) in [
        ("length(repeat('', 2000000000))", "0"),
        ("length(repeat('x', -2000000000))", "0"),
        ("repeat('x', NULL)", "NULL"),
        ("lpad('a', 3, 'xy')", "xya"),
        ("array_resize([1], 3, 0)", "[1, 0, 0]"),
        ("array_repeat(['a'], 2)", "[[a], [a]]"),
        ("range(2000000000, 0)", "[]"),
        ("range(0, 4000000000, 2000000000)", "[0, 2000000000]"),
        ("range(9223372036854775806, 9223372036854775807)", "[9223372036854775806]"),
        ("range(CAST(NULL AS BIGINT), 2000000000)", "NULL"),
        ("generate_series(DATE '2024-01-01', DATE '2024-02-01', INTERVAL '1 month')", "[2024-01-01, 2024-02-01]"),
        ("length(replace(repeat('x', 100000) || 'z', 'z', repeat('y', 100000)))", "200000"),
        ("length(regexp_replace(repeat('x', 100000), 'x', repeat('y', 100000)))", "199999"),
        (r"length(regexp_replace(repeat('x', 100000) || 'z', '(z)', repeat('\1', 10000)))", "110000"),
        ("array_to_string([1, NULL], '-', '?')", "1-?"),
    ] {
        sql.rows(&format!("SELECT {call}"), value);
    }
}

#[test]
fn a_type_or_a_digest_cannot_be_of_any_size() {
    let sql = Sql::new("");
    for cast in [
        "CAST(NULL AS INT[2000000000])",
        "CAST(NULL AS INT[1000][1000])",
        "arrow_cast(NULL, 'FixedSizeBinary(2000000000)')",
        "arrow_try_cast([NULL], 'List(FixedSizeBinary(2000000000))')",
    ] {
        sql.fails(&format!("SELECT {cast}"), Invalid, "more than the limit of 64 KiB");
    }
    sql.rows("SELECT CAST([1, 2] AS INT[2])", "[1, 2]");
    for call in ["approx_percentile_cont(0.5, ?)", "approx_percentile_cont_with_weight(1, 0.5, ?)"] {
        let with =
            |count| format!("SELECT {} WITHIN GROUP (ORDER BY value) = 7 FROM range(7, 8)", call.replace('?', count));
        sql.fails(&with("1000000000000000"), Invalid, "at most 100000 centroids");
        sql.rows(&with("1000"), "true");
    }
}
