//! What is refused by name, rather than ignored or half done.

use nilas::ErrorKind::Unsupported;

use super::Sql;

#[test]
fn writes_time_travel_and_ignored_clauses_are_refused_by_name() {
    let sql = Sql::new("CREATE TABLE t AS VALUES (1), (1), (2)");
    for (statement, name) in [
        ("DELETE FROM t WHERE false", "'t' is read-only"),
        ("EXPLAIN ANALYZE UPDATE t SET column1 = 0", "EXPLAIN ANALYZE"),
        ("INSERT INTO t VALUES (3)", "read-only"),
        ("WITH s AS (SELECT 1) INSERT INTO t SELECT * FROM s", "read-only"),
        ("MERGE INTO t USING t s ON true WHEN MATCHED THEN DELETE", "read-only"),
        ("TRUNCATE t", "read-only"),
        ("COPY t FROM 'in.parquet'", "COPY FROM"),
        ("CREATE OR REPLACE EXTERNAL TABLE e STORED AS CSV LOCATION 'e.csv'", "CREATE EXTERNAL TABLE"),
        ("ALTER TABLE t ADD COLUMN b INT", "read-only"),
        ("BEGIN", "BEGIN"),
        ("SELECT * FROM t TABLESAMPLE BERNOULLI (1)", "TABLESAMPLE"),
        ("SELECT * FROM (FROM t) s TABLESAMPLE SYSTEM (1)", "TABLESAMPLE"),
        ("SELECT * FROM t PARTITION (p)", "PARTITION"),
        ("SELECT * FROM t WITH (NOLOCK)", "a table hint"),
        ("SELECT * FROM range(2) WITH ORDINALITY", "WITH ORDINALITY"),
        ("SELECT * FROM t PREWHERE false", "PREWHERE"),
        ("SELECT * FROM t START WITH false CONNECT BY true", "CONNECT BY"),
        ("SELECT column1 FROM t GROUP BY column1 WITH ROLLUP", "WITH ROLLUP"),
        ("SELECT * ILIKE 'x' FROM t", "* ILIKE"),
        ("SELECT * FROM t FOR UPDATE", "FOR UPDATE"),
        ("SELECT * FROM t SETTINGS a = 1", "SETTINGS"),
        ("SELECT * FROM t, UNNEST([t.column1])", "UNNEST of a column"),
        ("SELECT 'a' COLLATE nocase", "COLLATE"),
        ("SELECT 'a' LIKE ANY ('a')", "not supported: ANY in LIKE"),
        ("SELECT * INTO u FROM t", "SELECT INTO"),
        ("SELECT * FROM t INTERSECT ALL SELECT 1", "INTERSECT ALL"),
        ("SELECT * FROM t EXCEPT ALL SELECT 1", "EXCEPT ALL"),
        ("SELECT abs(column1) FILTER (WHERE false) FROM t", "FILTER"),
        ("SELECT abs(column1) OVER () FROM t", "OVER"),
        ("SELECT array_agg(column1 ORDER BY column1 DESC) OVER () FROM t", "ORDER BY"),
        ("SELECT sum(9)(column1) FROM t", "a second list of arguments"),
        ("WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r LIMIT 3) FROM r", "LIMIT on a recursive"),
        ("CREATE TABLE k (a INT PRIMARY KEY) AS FROM t", "a constraint"),
        ("SET datafusion.sql_parser.dialect = 'mysql'", "datafusion.sql_parser.dialect"),
    ] {
        sql.fails(statement, Unsupported, name);
    }
    sql.gives("SELECT sum(column1) AS s FROM t", "s 4");
}

#[test]
fn the_same_words_as_names_strings_and_comments_are_not_refused() {
    let sql = Sql::new("");
    sql.gives(
        "SELECT version AS of, 'DELETE' AS s /*! , 2 */ FROM (SELECT 1 AS version) -- TABLESAMPLE",
        "of|s 1|DELETE",
    );
}
