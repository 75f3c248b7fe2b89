//! Number literals beside doubles, floats and decimals, and the time zone.

use nilas::ErrorKind::{Invalid, Unsupported};

use super::Sql;

#[test]
fn a_literal_beside_a_double_is_a_double() {
    let sql = Sql::new(
        "CREATE TABLE t AS SELECT CAST(column1 AS DOUBLE) AS x FROM (VALUES ('1e-20'), ('1e300'), ('NaN'), ('0.1'))",
    );
    sql.gives("SELECT x FROM t WHERE x > 0.0 AND x < 0.05", "x 1e-20");
    sql.gives("SELECT x FROM t WHERE x IN (0.1, 1e300) ORDER BY x", "x 0.1 1e300");
    sql.gives("SELECT 1.0 / 3 AS a, 7 / 2 AS b, 1_000.5 AS c, 1_000 AS d", "a|b|c|d 0.3333333333333333|3|1000.5|1000");
}

#[test]
fn a_literal_beside_a_decimal_is_exact() {
    let sql = Sql::new(
        "CREATE TABLE t AS SELECT CAST(column1 AS DECIMAL(20, 2)) AS d FROM (VALUES ('0.07'), ('123456789012345678.91'))",
    );
    sql.gives("SELECT d FROM t WHERE d = 123456789012345678.91", "d 123456789012345678.91");
    sql.gives("SELECT d FROM t WHERE d BETWEEN 0.06 - 0.01 AND 0.06 + 0.01", "d 0.07");
    sql.gives("SELECT count(*) AS n FROM t WHERE d IN (.07, 123456789012345678.91, -1.5)", "n 2");
    sql.gives("SELECT d * 1.1 AS a, coalesce(d, 0.5) AS b FROM t WHERE d < 1.", "a|b 0.077|0.07");
    sql.gives("SELECT sum(d) AS s FROM t HAVING sum(d) = 123456789012345678.98", "s 123456789012345678.98");
    sql.gives("SELECT sum(d) AS s FROM t HAVING s = 123456789012345678.98", "s 123456789012345678.98");
    sql.gives("SELECT d FROM t WHERE 123456789012345678.91 = (SELECT max(d) FROM t) AND d < 1", "d 0.07");
    sql.gives("SELECT CAST(123456789012345678.91 AS DECIMAL(20, 2)) AS d", "d 123456789012345678.91");
}

#[test]
fn a_literal_compared_with_a_float_is_a_float() {
    let sql = Sql::new("CREATE TABLE t AS SELECT CAST(0.1 AS REAL) AS f");
    sql.gives("SELECT f = 0.1 AS a, f > 0.1 AS b, f < 1e300 AS c FROM t", "a|b|c true|false|true");
}

#[test]
fn the_time_zone_is_utc_unless_set() {
    let sql = Sql::new("CREATE TABLE t AS SELECT TIMESTAMPTZ '2024-07-01 23:30:00' AS at");
    sql.gives("SELECT t.at, CAST(now() AS TEXT) LIKE '%Z' AS utc FROM t", "at|utc 2024-07-01T23:30:00Z|true");
    sql.script("SET TIME ZONE 'Europe/Oslo'");
    sql.gives("SELECT t.at, date_part('day', t.at) AS d FROM t", "at|d 2024-07-02T01:30:00+02:00|2");
    sql.gives("SELECT count(*) AS n FROM t WHERE t.at = TIMESTAMP '2024-07-02 01:30:00'", "n 1");
    sql.fails("SET timezone = 'Mars/Olympus'", Invalid, "unknown time zone 'Mars/Olympus'");
    sql.script("RESET timezone");
    sql.gives("SELECT t.at FROM t", "at 2024-07-01T23:30:00Z");
}

#[test]
fn a_quoted_number_beside_a_decimal_keeps_its_digits() {
    let sql = Sql::new("CREATE TABLE t AS SELECT CAST(1.10 AS DECIMAL(10, 2)) AS p, '1.104' AS s");
    sql.rows(
        "SELECT p = '1.104', p > '1.095', p = '1.100', p > '-1.104', p = '1.104e0' FROM t",
        "false|true|true|true|false",
    );
    sql.rows("SELECT p IN ('1.104', '1.096'), p BETWEEN '1.101' AND 2, nullif(p, '1.104') FROM t", "false|false|1.100");
    sql.fails("SELECT p = s FROM t", Unsupported, "a decimal beside text");
    sql.fails("SELECT p = 'one' FROM t", Invalid, "'one'");
}

#[test]
fn a_uuid_is_its_canonical_text() {
    let (upper, lower) = ("A0EEBC999C0B4EF8BB6D6BB9BD380A11", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11");
    let sql = Sql::new(&format!("CREATE TABLE t AS VALUES ('{upper}'), ('x'), (NULL)"));
    sql.rows(&format!("SELECT '{upper}'::uuid, UUID '{{{lower}}}', NULL::uuid"), &format!("{lower}|{lower}|NULL"));
    sql.rows("SELECT TRY_CAST(column1 AS UUID) FROM t", &format!("{lower} NULL NULL"));
    sql.fails("SELECT column1::uuid FROM t", Invalid, "'x' is not a UUID");
}

#[test]
fn a_literal_compared_with_an_integer_is_exact() {
    let sql = Sql::new("CREATE TABLE t AS FROM (VALUES (-1), (3), (9007199254740992), (9007199254740993)) v(n)");
    for (test, found) in [
        ("n = 9007199254740993.0", "9007199254740993"),
        ("n > 9007199254740992.5", "9007199254740993"),
        ("n IN (9007199254740992.0, 2.5, -1.)", "-1 9007199254740992"),
        ("n BETWEEN -0.5 AND 9007199254740992.9", "3 9007199254740992"),
        ("CASE n WHEN 9007199254740993.0 THEN true ELSE false END", "9007199254740993"),
        ("n = 0.1 + 0.2 + 2.7", "3"),
        ("n <= 2.999999999999999999999999999999", "-1"),
        ("n < 3.000000000000000000000000000001", "-1 3"),
        ("n BETWEEN 3.5 AND 1e300", "9007199254740992 9007199254740993"),
    ] {
        sql.rows(&format!("SELECT n FROM t WHERE {test} ORDER BY n"), found);
    }
    sql.rows("SELECT 9007199254740993 = 9007199254740992.0, 0.1 + 0.2 = 0.3", "false|false");
    sql.rows("SELECT arrow_typeof(n * 0.5) FROM t LIMIT 1", "Float64");
}
