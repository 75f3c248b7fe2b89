//! `CREATE`, `DROP`, `ALTER`, `OPTIMIZE` and `CALL`.

use nilas::ErrorKind::{Invalid, Unsupported};

use super::{FIRST_ROWS, LAYOUTS, Warehouse};
use crate::sql::Sql;

#[test]
fn schemas_and_tables_come_and_go() {
    let sql =
        Warehouse::new("CREATE SCHEMA Sales; CREATE NAMESPACE IF NOT EXISTS nilas.sales; CREATE DATABASE sales.eu");
    sql.fails("CREATE SCHEMA SALES", Invalid, "already exists");
    sql.fails("CREATE SCHEMA public", Invalid, "the session's own");
    sql.fails("CREATE TABLE nowhere.t (a INT)", Invalid, "no schema named 'nowhere'");
    sql.script("CREATE TABLE sales.eu.T USING iceberg AS SELECT 1 AS n; USE sales.eu");
    sql.fails("CREATE TABLE t (a INT)", Invalid, "exists");
    sql.fails("REPLACE TABLE u (a INT)", Invalid, "no table named 'u'");
    sql.script("CREATE TABLE IF NOT EXISTS t AS SELECT 2 AS m; CREATE OR REPLACE TABLE t AS SELECT n + 10 AS k FROM t");
    sql.gives("FROM t", "k 11");
    sql.script("CREATE TEMP TABLE t AS SELECT 3; CREATE OR REPLACE TABLE t AS SELECT 4");
    sql.rows("SHOW TABLES", "nilas|public|t|BASE TABLE nilas|Sales.eu|T|BASE TABLE");
    sql.script("DROP TABLE t");
    sql.rows("FROM t", "11");
    sql.fails("DROP SCHEMA sales.eu", Invalid, "empty");
    sql.fails("DROP TABLE t PURGE", Unsupported, "PURGE");
    // A table that cannot be read can still be dropped.
    let metadata = sql.files().into_iter().filter(|file| file.extension().is_some_and(|it| it == "json"));
    metadata.for_each(|file| std::fs::write(file, "{").unwrap());
    sql.script(
        "DROP TABLE t; DROP TABLE IF EXISTS t; USE default; DROP SCHEMA sales.eu; DROP SCHEMA IF EXISTS sales.eu",
    );
    sql.rows("SHOW SCHEMAS FROM sales", "");
    sql.fails("DROP TABLE t", Invalid, "no table named 't'");
}

#[test]
fn a_catalogs_table_cannot_pass_for_the_metadata_of_the_sessions() {
    let sql = Warehouse::new("CREATE TABLE default.orders$snapshots AS SELECT 5 AS n");
    sql.rows("FROM orders$snapshots", "5");
    sql.register("orders", concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/orders")).unwrap();
    sql.rows("SELECT count(snapshot_id) FROM orders$snapshots", "1");
    sql.rows("FROM default.orders$snapshots", "5");
}

#[test]
fn without_a_catalog_a_table_is_in_memory() {
    let sql = Sql::new("CREATE TABLE t (a INT UNSIGNED)");
    sql.fails("CREATE TABLE u (a INT) PARTITIONED BY (a)", Unsupported, "give a warehouse");
    sql.fails("CREATE SCHEMA s", Invalid, "give a warehouse");
}

#[test]
fn create_table_takes_types_transforms_and_properties() {
    let sql = Warehouse::new(
        "CREATE TABLE t (id LONG NOT NULL COMMENT 'key', `a b` STRING, at TIMESTAMP WITH TIME ZONE, fine TIMESTAMP(9),
                         s STRUCT<u UUID, m: MAP<STRING, ARRAY<DECIMAL(9, 2)>>>)
         TBLPROPERTIES ('format-version' = 3, owner.name 'me') COMMENT 'all kinds'
         PARTITIONED BY (bucket(16, id), truncate(`a b`, 2), days(at));
         INSERT INTO t VALUES (34, 'abc', '2024-01-02 03:04:05', '2024-01-01 00:00:00.000000001', NULL);
         CREATE TABLE copy AS SELECT id, CAST('f79c3e09677c4bbda4793f349cb785e7' AS UUID) AS u, [id] AS l FROM t",
    );
    sql.script("CREATE TABLE finer WITH ('format-version' = '3') AS SELECT [fine] AS l FROM t");
    sql.rows("SELECT l[1], _row_id FROM finer", "2024-01-01T00:00:00.000000001|0");
    assert!(sql.lines("SELECT partition FROM t$files")[1].starts_with("{id_bucket: 3, a b_trunc: ab, at_day: "));
    sql.fails("INSERT INTO copy (u) VALUES ('text')", Invalid, "UUID");
    sql.rows("INSERT INTO copy (l) VALUES ([NULL])", "1");
    for (rest, kind, words) in [
        ("(a INT DEFAULT 1)", Unsupported, "DEFAULT"),
        ("(a INT PRIMARY KEY)", Unsupported, "constraint"),
        ("(a INTERVAL)", Invalid, "none of Iceberg's"),
        ("(a DECIMAL(39, 0))", Invalid, "none of Iceberg's"),
        ("(a ARRAY<INT>>)", Invalid, "too many"),
        ("(a INT) USING parquet", Invalid, "iceberg"),
        ("(a INT) PARTITIONED BY (bucket(a))", Invalid, "no transform"),
        ("(a INT) PARTITIONED BY (a INT)", Invalid, "two columns are named 'a'"),
        ("PARTITIONED BY (a INT) AS SELECT 1 AS a", Invalid, "takes no type"),
        ("(a INT) WITH ('k' = '1', 'k' = '2')", Invalid, "twice"),
        ("", Invalid, "needs columns"),
    ] {
        sql.fails(&format!("CREATE TABLE u {rest}"), kind, words);
    }
}

#[test]
fn a_partition_column_may_be_declared_where_it_is_named() {
    let sql = Warehouse::new(
        "CREATE TABLE t (id BIGINT) USING iceberg PARTITIONED BY (k string, truncate(10, id), d DECIMAL(3, 1) COMMENT 'c');
         INSERT INTO t VALUES (34, 'a', 1.5)",
    );
    sql.gives("FROM t", "id|k|d 34|a|1.5");
    sql.rows("SELECT partition_label FROM t$partitions", "k=a/id_trunc=30/d=1.5");
}

#[test]
fn alter_table_changes_columns_partitions_and_order() {
    let sql = Warehouse::of_layout(LAYOUTS[1]);
    for change in [
        "ADD COLUMNS (a INT COMMENT 'new' FIRST, s STRUCT<x: INT> AFTER id)",
        "ADD COLUMN s.y STRING",
        "RENAME COLUMN v TO w",
        "ALTER COLUMN w TYPE BIGINT",
        "ALTER COLUMN w AFTER p",
        "DROP COLUMN IF EXISTS a, none, s.x",
        "ADD PARTITION FIELD bucket(4, id) AS shard",
        "REPLACE PARTITION FIELD shard WITH truncate(10, id)",
        "DROP PARTITION FIELD p",
        "WRITE ORDERED BY w DESC NULLS FIRST, id",
        "SET TBLPROPERTIES ('format-version' = '3', 'k' = 'v')",
        "UNSET TBLPROPERTIES IF EXISTS ('k')",
    ] {
        sql.script(&format!("ALTER TABLE t {change}"));
    }
    sql.script("INSERT INTO t VALUES (11, {'y': 'z'}, 'a', 1), (12, NULL, 'b', 3000000000), (13, NULL, 'c', NULL)");
    sql.gives(
        "SELECT *, _pos FROM t WHERE id > 10 OR id = 1 ORDER BY id",
        "id|s|p|w|_pos 1|NULL|x|10|0 11|{y: z}|a|1|2 12|NULL|b|3000000000|1 13|NULL|c|NULL|0",
    );
    sql.fails("ALTER TABLE t RENAME TO u", Unsupported, "renaming");
    sql.fails("ALTER TABLE t ALTER COLUMN w TYPE INT", Invalid, "'w'");
}

#[test]
fn alter_table_sets_and_drops_refs() {
    let sql = Warehouse::of_layout(LAYOUTS[1]);
    let first = sql.lines("SELECT snapshot_id FROM t$refs").remove(1);
    sql.script(&format!(
        "DELETE FROM t WHERE id = 1;
         ALTER TABLE t CREATE TAG old AS OF VERSION {first} RETAIN 2 DAYS;
         ALTER TABLE t CREATE TAG IF NOT EXISTS old;
         ALTER TABLE t CREATE OR REPLACE BRANCH `b-1` WITH SNAPSHOT RETENTION 3 SNAPSHOTS 1 HOURS"
    ));
    sql.rows("FROM t VERSION AS OF 'old' ORDER BY 1", FIRST_ROWS);
    sql.rows(
        "SELECT * EXCEPT (snapshot_id) FROM t$refs WHERE name <> 'main' ORDER BY name",
        "b-1|BRANCH|NULL|3|3600000 old|TAG|172800000|NULL|NULL",
    );
    sql.script("ALTER TABLE t REPLACE TAG old; ALTER TABLE t DROP BRANCH `b-1`; ALTER TABLE t DROP TAG IF EXISTS none");
    sql.rows("SELECT count(*), count(DISTINCT snapshot_id) FROM t$refs", "2|1");
}

#[test]
fn optimize_keeps_the_rows_and_folds_deletes_in() {
    let sql = Warehouse::of_layout(LAYOUTS[1]);
    sql.script("INSERT INTO t VALUES (4, 1, 'y'), (5, 2, 'x'); DELETE FROM t WHERE id = 2");
    let rows = "1|10|x 3|NULL|y 4|1|y 5|2|x NULL|40|NULL";
    sql.changes("OPTIMIZE t WHERE false", "0|0|0|0", rows);
    sql.changes("OPTIMIZE t DELETES", "0|0|0|0", rows);
    sql.changes("OPTIMIZE t WHERE p = 'y' AND id <> 100", "2|1|1|0", rows);
    sql.changes("OPTIMIZE t WHERE p = 'x' ORDER BY id DESC", "2|1|0|0", rows);
    sql.rows("SELECT id FROM t WHERE p = 'x' ORDER BY _pos", "5 1");
    sql.changes("OPTIMIZE t", "0|0|0|0", rows);
    sql.rows("SELECT max(sort_order_id) FROM t$files", "0");
    sql.fails("OPTIMIZE t ORDER BY none", Invalid, "no column 'none'");
}

#[test]
fn procedures_roll_back_and_expire() {
    let sql = Warehouse::of_layout(LAYOUTS[1]);
    let current = || sql.lines("SELECT snapshot_id FROM t$refs").remove(1);
    let first = current();
    sql.script("INSERT OVERWRITE t VALUES (9, 9, 'z')");
    let ids = format!("{}|{first}", current());
    sql.changes(&format!("CALL nilas.system.rollback_to_snapshot('default.t', {first})"), &ids, FIRST_ROWS);
    let (files, expire) = (sql.files(), "CALL expire_snapshots(table => 't', older_than => now() + INTERVAL '1 day'");
    let planned = sql.lines(&format!("{expire}, dry_run => true)"));
    assert!(planned[1].starts_with("1|1|0|") && sql.files() == files, "{planned:?}");
    sql.changes(&format!("{expire})"), &planned[1], FIRST_ROWS);
    for (call, words) in [
        ("vacuum('t')", "no procedure named 'vacuum'"),
        ("expire_snapshots()", "needs a table's name"),
        ("expire_snapshots('t', dryrun => true)", "no argument named 'dryrun'"),
        ("expire_snapshots('t', dry_run => NULL)", "true or false"),
        ("expire_snapshots('t', snapshot_ids => ARRAY(1, 2.5))", "whole number"),
        ("expire_snapshots('t', older_than => 5)", "not a time"),
        ("expire_snapshots('t', now(), 1, true)", "by position"),
        ("rollback_to_snapshot('t', 1e3)", "whole number"),
        ("rollback_to_snapshot('t')", "needs a snapshot_id"),
    ] {
        sql.fails(&format!("CALL {call}"), Invalid, words);
    }
}

#[test]
fn a_table_shows_its_required_columns_and_its_properties() {
    let sql = Warehouse::new("CREATE TABLE t (id BIGINT NOT NULL, v INT) WITH ('owner' = 'ops', 'my.api-token' = 'x')");
    sql.rows("DESCRIBE t", "id|Int64|NO v|Int32|YES");
    sql.gives(
        "SELECT * FROM t$properties WHERE key IN ('format-version', 'owner', 'my.api-token')",
        "key|value format-version|2 my.api-token|*** owner|ops",
    );
    sql.fails("SHOW TBLPROPERTIES t", Unsupported, "$properties");
    sql.fails("FROM t.snapshots", Invalid, "write t$snapshots");
    sql.fails("FROM t.vortex", Invalid, "a path goes in single quotes");
}

#[test]
fn what_a_catalog_does_not_keep_is_said() {
    let sql = Warehouse::new("");
    sql.fails("CREATE VIEW default.v AS SELECT 1", Unsupported, "a view in a catalog");

    let uri = format!("sqlite:///{}/other.db", sql.folder.path().display());
    let sql = Sql::with(nilas::Options::default().catalog("other", [("uri", uri)]), "CREATE SCHEMA other.s; USE other");
    sql.script("CREATE TABLE bare AS SELECT 1");
    assert!(sql.session.take_notices()[0].starts_with("bare is a table in memory"));
}
