//! A value is stored whole, or the statement fails.

use nilas::ErrorKind::Invalid;

use super::Warehouse;

#[test]
fn a_value_that_fits_is_stored_alike_by_every_statement() {
    let sql = Warehouse::new("SET TIME ZONE 'Asia/Tokyo'");
    for (of, value, stored) in [
        ("INT", "2147483647", "2147483647"),
        ("INT", "2.0", "2"),
        ("INT", "-0e0", "0"),
        ("INT", "'12'", "12"),
        ("BIGINT", "9007199254740993.0", "9007199254740993"),
        ("FLOAT", "0.1", "0.1"),
        ("FLOAT", "'-Infinity'", "-inf"),
        ("DOUBLE", "CAST(1.25 AS DECIMAL(5, 2))", "1.25"),
        ("DECIMAL(20, 2)", "123456789012345678.91", "123456789012345678.91"),
        ("DECIMAL(9, 2)", "CAST(1.1 AS DOUBLE)", "1.10"),
        ("DECIMAL(9, 2)", "'1.500'", "1.50"),
        ("STRING", "1.50", "1.50"),
        ("BOOLEAN", "'true'", "true"),
        ("DATE", "'2024-02-29'", "2024-02-29"),
        ("DATE", "TIMESTAMP '1969-12-31 00:00:00'", "1969-12-31"),
        ("TIME", "TIME '01:02:03.000004'", "01:02:03.000004"),
        ("TIMESTAMP", "TIMESTAMPTZ '2024-01-01 00:00:00Z'", "2024-01-01T09:00:00"),
        ("TIMESTAMPTZ", "'2024-01-01 10:00:00'", "2024-01-01T10:00:00+09:00"),
        ("TIMESTAMPTZ", "DATE '2024-01-01'", "2024-01-01T00:00:00+09:00"),
        ("UUID", "'F79C3E09-677C-4BBD-A479-3F349CB785E7'", "f79c3e09-677c-4bbd-a479-3f349cb785e7"),
        ("FIXED(2)", "X'01ff'", "01ff"),
        ("BINARY", "'a'", "61"),
        ("ARRAY<INT>", "[1, NULL]", "[1, NULL]"),
        ("ARRAY<ARRAY<STRING>>", "[]", "[]"),
        ("MAP<STRING, INT>", "MAP {'a': 1}", "{a: 1}"),
        ("STRUCT<a: INT, b: DATE>", "{'B': '2024-01-01', 'a': 1}", "{a: 1, b: 2024-01-01}"),
        ("STRUCT<a: INT, b: STRING>", "(1, 'x')", "{a: 1, b: x}"),
    ] {
        sql.script(&format!(
            "CREATE OR REPLACE TABLE t (id INT, v {of}) AS SELECT 1, {value};
             INSERT INTO t VALUES (2, {value}), (3, NULL), (4, NULL);
             UPDATE t SET v = {value} WHERE id = 3;
             MERGE INTO t USING range(2, 6) s ON id = value WHEN MATCHED AND id = 4 THEN UPDATE SET v = {value}
             WHEN MATCHED THEN UPDATE SET id = -id WHEN NOT MATCHED THEN INSERT VALUES (value, {value})"
        ));
        assert_eq!(sql.lines("SELECT v FROM t")[1..], [stored; 5], "{value} as {of}");
    }
}

#[test]
fn a_value_that_would_lose_a_part_is_refused() {
    let sql = Warehouse::new("");
    for (of, value) in [
        ("INT", "2147483648"),
        ("INT", "1.5"),
        ("INT", "1e-1"),
        ("INT", "'1.5'"),
        ("INT", "true"),
        ("BIGINT", "CAST('NaN' AS DOUBLE)"),
        ("BIGINT", "18446744073709551615"),
        ("FLOAT", "16777217"),
        ("FLOAT", "1e39"),
        ("DOUBLE", "9223372036854775807"),
        ("DOUBLE", "'1e999'"),
        ("DECIMAL(9, 2)", "1.005"),
        ("DECIMAL(9, 2)", "'1.005'"),
        ("DECIMAL(9, 2)", "1e-3"),
        ("DECIMAL(9, 2)", "10000000"),
        ("DECIMAL(9, 2)", "'10000000'"),
        ("DECIMAL(20, 2)", "CAST(123456789012345678.91 AS DOUBLE)"),
        ("BOOLEAN", "2"),
        ("DATE", "1"),
        ("DATE", "'2024-01-01 12:00:00'"),
        ("DATE", "TIMESTAMP '1969-12-31 23:00:00'"),
        ("TIME", "TIME '01:02:03.000000004'"),
        ("TIMESTAMP", "'2024-01-01 00:00:00.0000001'"),
        ("TIMESTAMPTZ", "to_timestamp_nanos(1)"),
        ("UUID", "'not one'"),
        ("FIXED(2)", "X'010203'"),
        ("STRING", "X'ff'"),
        ("STRING", "[1]"),
        ("ARRAY<INT>", "[1.5]"),
        ("MAP<INT, INT>", "MAP {1: 2147483648}"),
        ("MAP<INT, INT>", "MAP {'1': 1, '01': 2}"),
        ("STRUCT<a: INT>", "{'a': 1, 'b': 2}"),
    ] {
        sql.script(&format!("CREATE OR REPLACE TABLE t (amount {of}) AS SELECT NULL"));
        for statement in ["INSERT INTO t VALUES (NULL), (#)", "INSERT INTO t SELECT #", "UPDATE t SET amount = #"] {
            sql.fails(&statement.replace('#', value), Invalid, "'amount'");
        }
        sql.rows("FROM t", "NULL");
    }
}

#[test]
fn the_rows_of_values_do_not_change_each_other() {
    let sql = Warehouse::new("CREATE TABLE t (n BIGINT, d DOUBLE)");
    sql.changes("INSERT INTO t VALUES (9007199254740993, 1), (1e0, '2.5')", "2", "1|2.5 9007199254740993|1.0");
    sql.fails("CREATE TABLE u AS SELECT to_timestamp_nanos(1) AS at", Invalid, "'at'");
    sql.fails("FROM u", Invalid, "no table named 'u'");
}

#[test]
fn a_skipped_or_repeated_time_is_stored_as_it_is_cast() {
    let sql = Warehouse::new("SET TIME ZONE 'Europe/Oslo'");
    for (clock, instant) in crate::sql::times::CLOCK_CHANGES {
        sql.script("CREATE OR REPLACE TABLE t (tz TIMESTAMPTZ)");
        sql.script(&format!("INSERT INTO t VALUES ('{clock}'); INSERT INTO t VALUES (TIMESTAMP '{clock}')"));
        sql.rows("FROM t", &format!("{instant} {instant}"));
    }
}

#[test]
fn text_meets_a_uuid_column_in_any_spelling() {
    let (upper, lower) = ("A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11");
    let sql = Warehouse::new(&format!(
        "CREATE TABLE t (n INT, u UUID, spelt STRING);
         INSERT INTO t VALUES (1, '{upper}', '{lower}'), (2, NULL, NULL);
         CREATE TEMP TABLE s AS FROM (VALUES ('{upper}'), ('no uuid')) s(u)"
    ));
    for (rest, found) in [
        (format!("t WHERE u = '{upper}'"), "1"),
        (format!("t WHERE '{}' = (u)", upper.replace('-', "")), "1"),
        (format!("t WHERE u IN ('{upper}', 'no uuid')"), "1"),
        (format!("t WHERE u BETWEEN '{upper}' AND '{upper}'"), "1"),
        (format!("t WHERE u <> '{upper}'"), ""),
        (format!("(SELECT n, u AS id FROM t) WHERE id = '{upper}'"), "1"),
        (format!("t WHERE spelt = '{upper}'"), ""),
        ("t JOIN s USING (u)".to_owned(), "1"),
        ("t WHERE EXISTS (SELECT 1 FROM s WHERE s.u = t.u)".to_owned(), "1"),
    ] {
        sql.rows(&format!("SELECT n FROM {rest}"), found);
    }
    sql.script("MERGE INTO t USING s ON t.u = s.u WHEN MATCHED THEN DELETE");
    sql.rows("SELECT n FROM t", "2");
}
