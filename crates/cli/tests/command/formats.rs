//! The exact text of each format.

use arrow::array::Date32Array;
use arrow::util::display::array_value_to_string;

use crate::print;

/// The CSV rows of a query, without its header.
#[track_caller]
fn rows(sql: &str) -> String {
    print("csv", sql).split_once('\n').unwrap().1.trim_end().to_owned()
}

#[test]
fn csv_quotes_what_needs_it_and_tells_null_from_empty() {
    let sql = r#"SELECT '' AS "a,b", NULL AS n, 'say "hi"' AS q, E'x\ny' AS l, E'\r' AS r, ' p ' AS p, X'00ff' AS b, X'' AS e"#;
    assert_eq!(
        print("csv", sql),
        "\"a,b\",n,q,l,r,p,b,e\n\"\",,\"say \"\"hi\"\"\",\"x\ny\",\"\r\",\" p \",00ff,\"\"\n"
    );
    assert_eq!(rows("SELECT [1, NULL], {'a': 'x'}"), r#""[1,null]","{""a"":""x""}""#);
}

#[test]
fn csv_finds_what_needs_quotes_at_any_place_in_a_field() {
    let sql = "SELECT repeat('é', a.value) || chr(c) || repeat('y', b.value) FROM range(10) a, range(10) b,
        (VALUES (10), (11), (13), (34), (35), (44), (45)) v(c) ORDER BY a.value, b.value, c";
    let mut expected = String::new();
    for (before, after) in (0..100).map(|case| ("é".repeat(case / 10), "y".repeat(case % 10))) {
        // A vertical tab is white space, which needs quotes only at an end.
        let at_an_end = if before.is_empty() || after.is_empty() { "\"" } else { "" };
        for (middle, quote) in
            [("\n", "\""), ("\x0b", at_an_end), ("\r", "\""), ("\"\"", "\""), ("#", ""), (",", "\""), ("-", "")]
        {
            expected += &format!("{quote}{before}{middle}{after}{quote}\n");
        }
    }
    assert_eq!(rows(sql), expected.trim_end());
}

#[test]
fn every_query_has_a_header_and_other_statements_print_nothing() {
    let sql = "CREATE VIEW v AS SELECT 1 AS a; SET timezone = 'UTC'; SELECT * FROM v WHERE false; FROM v";
    assert_eq!(print("csv", sql), "a\na\n1\n");
    assert_eq!(print("json", sql), "[]\n[\n{\"a\":1}\n]\n");
    assert_eq!(print("jsonl", sql), "{\"a\":1}\n");
    assert_eq!(print("table", sql), "+---+\n| a |\n+---+\n0 rows\n+---+\n| a |\n+---+\n| 1 |\n+---+\n1 row\n");
}

#[test]
fn json_keeps_numbers_exact_and_names_repeated() {
    let sql = "SELECT -9223372036854775808 AS a, 18446744073709551615 AS a, 0 AS z, true AS t, NULL AS n,
        CAST('-12345678901234567890.010' AS DECIMAL(30, 3)) AS d, CAST('-0.05' AS DECIMAL(3, 2)) AS e,
        ['NaN'::DOUBLE, 'inf'::DOUBLE, '-inf'::DOUBLE, 1e300, 0.1] AS f, MAP {1: 'x', 2: NULL} AS m,
        E'\"\\\\\\n\\x01é' AS \"k\"\"\", arrow_cast('w', 'Dictionary(Int8, Utf8)') AS w, DATE '2024-02-29' AS day";
    let expected = r#"{"a":-9223372036854775808,"a":18446744073709551615,"z":0,"t":true,"n":null,
        "d":-12345678901234567890.010,"e":-0.05,"f":["NaN","Infinity","-Infinity",1e300,0.1],"m":{"1":"x","2":null},
        "k\"":"\"\\\n\u0001é","w":"w","day":"2024-02-29"}"#;
    assert_eq!(print("jsonl", sql), expected.replace("\n        ", "") + "\n");
    let many: serde_json::Value = serde_json::from_str(&print("json", "FROM range(20000)")).unwrap();
    assert_eq!((many.as_array().unwrap().len(), &many[19_999]["value"]), (20_000, &19_999.into()));
}

#[test]
fn tables_align_by_display_width_and_escape_control_characters() {
    let sql = r"SELECT * FROM (VALUES ('日本語', 1), (E'a|\n\x1b', 200), (NULL, NULL)) AS v(s, n)";
    let table = r"
+------------+------+
| s          |    n |
+------------+------+
| 日本語     |    1 |
| a|\n\u{1b} |  200 |
| NULL       | NULL |
+------------+------+
3 rows
";
    assert_eq!(print("table", sql), table[1..]);
    let markdown = r"
| s           |    n |
|-------------|-----:|
| 日本語      |    1 |
| a\|\n\u{1b} |  200 |
| NULL        | NULL |

";
    assert_eq!(print("markdown", sql), markdown[1..]);
}

#[test]
fn a_long_table_widens_and_cuts_nothing() {
    let table =
        print("table", "SELECT CASE WHEN value = 2400 THEN repeat('x', 300) ELSE 'y' END AS s FROM range(2500)");
    assert_eq!(table.lines().count(), 2505);
    assert!(table.contains(&"x".repeat(300)) && table.ends_with("2500 rows\n"));
}

#[test]
fn dates_agree_with_arrow_over_two_cycles_of_leap_years() {
    let days = Date32Array::from_iter_values(-150_000..150_000);
    let printed = rows("SELECT arrow_cast(value::INT, 'Date32') FROM range(-150000, 150000) ORDER BY value");
    assert!(printed.lines().eq((0..days.len()).map(|row| array_value_to_string(&days, row).unwrap())));
}

#[test]
fn times_print_over_their_whole_range() {
    for (value, kind, text) in [
        ("2147483647::INT", "Date32", "+5881580-07-11"),
        ("(-2147483648)::INT", "Date32", "-5877641-06-23"),
        ("9223372036854775807", "Timestamp(µs, \"UTC\")", "+294247-01-10 04:00:54.775807+00:00"),
        ("-9223372036854775808", "Timestamp(µs)", "-290308-12-21 19:59:05.224192"),
        ("9223372036854775807", "Timestamp(s, \"Asia/Tokyo\")", "+292277026596-12-04 15:30:07+00:00"),
        ("-1", "Timestamp(ns, \"-03:30\")", "1969-12-31 20:29:59.999999999-03:30"),
        ("90000000000", "Time64(µs)", "25:00:00"),
        ("-1500", "Duration(ms)", "-00:00:01.500000"),
    ] {
        assert_eq!(rows(&format!("SELECT arrow_cast({value}, '{kind}') AS v")), text);
    }
}

#[test]
fn plans_print_as_plain_lines() {
    let plan = print("table", "EXPLAIN ANALYZE SELECT sum(value) FROM range(10) WHERE value > 3");
    assert!(plan.starts_with("Plan with Metrics:\n") && plan.lines().count() > 3, "{plan}");
    assert!(!plan.contains("\\n") && !plan.contains("+--"), "{plan}");
    assert!(print("csv", "EXPLAIN SELECT 1").starts_with("plan_type,plan\n"));
}
