//! `VERSION AS OF` and `TIMESTAMP AS OF`.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray};
use futures::TryStreamExt;
use nilas::{Options, Session};
use serde_json::json;

use super::{evolving, with_history};
use crate::support::iceberg::{Table, field};
use crate::support::{Db, NO_ROWS, lines};

const FIRST: [&str; 2] = ["1|10", "2|20"];

#[test]
fn every_spelling_reads_the_snapshot() {
    let table = evolving();
    let db = with_history(&table, &[1, 2, 3]);
    let clauses = [
        "VERSION AS OF 7001",
        "FOR VERSION AS OF 7001",
        "for /* all */ version as of '7001'",
        "FOR SYSTEM_VERSION AS OF 'it''s old'",
        "TIMESTAMP AS OF '2024-01-01'",
        "FOR TIMESTAMP AS OF TIMESTAMP '2024-01-01 23:59:59.9999'",
        "FOR SYSTEM_TIME AS OF DATE '2024-01-01'",
        "TIMESTAMP AS OF TIMESTAMP '2024-01-02 12:00:00' - INTERVAL '1 day'",
    ];
    for clause in clauses {
        db.check(&format!("SELECT * FROM t {clause}"), FIRST);
        db.check(&format!("SELECT old.id, old.n FROM '{}' {clause} old", table.root().display()), FIRST);
    }
    db.check("SELECT id FROM t TIMESTAMP AS OF now()", [2, 3]);
}

#[test]
fn describe_and_copy_take_a_version() {
    let table = evolving();
    let (db, folder) = (with_history(&table, &[1, 2, 3]), tempfile::tempdir().unwrap());
    let names = |sql: &str| Vec::from_iter(db.rows(sql).iter().map(|row| row.split('|').next().unwrap().to_owned()));
    let by_path = format!("'{}' VERSION AS OF 7001", table.root().display());
    let file = folder.path().join("old.csv");
    for old in
        ["t VERSION AS OF 7001", "public.t FOR VERSION AS OF 'it''s old'", "t TIMESTAMP AS OF '2024-01-01'", &by_path]
    {
        assert_eq!(names(&format!("DESCRIBE {old}")), ["id", "n"]);
        for (columns, lines) in [("", "id,n 1,10 2,20"), ("(n)", "n 10 20")] {
            assert_eq!(db.rows(&format!("COPY {old} {columns} TO '{}'", file.display())), ["2"]);
            assert_eq!(Vec::from_iter(std::fs::read_to_string(&file).unwrap().lines()).join(" "), lines);
        }
    }
    assert_eq!(names("DESCRIBE SELECT version AS of FROM (SELECT 1 AS version)"), ["of"]);
    db.fails("DESCRIBE t VERSION AS OF 1", &["no snapshot 1"]);
    db.fails(&format!("COPY t VERSION AS OF 1 TO '{}'", file.display()), &["no snapshot 1"]);
    db.fails("SHOW COLUMNS FROM t VERSION AS OF 7001", &["syntax"]);
}

#[test]
fn only_a_branch_is_read_with_the_current_schema() {
    let table = evolving();
    let db = with_history(&table, &[1, 2, 3]);
    db.check("SELECT arrow_typeof(n) FROM t VERSION AS OF 'it''s old' WHERE n = 10", ["Int32"]);
    db.check("SELECT id, count, note FROM t VERSION AS OF 7003", ["2|20|NULL", "3|30000000000|new"]);
    db.check("SELECT key, count, note FROM t VERSION AS OF 'audit'", ["1|10|NULL", "2|20|NULL"]);
    db.check("SELECT key FROM t VERSION AS OF 'main'", [2, 3]);
    db.fails("SELECT key FROM t VERSION AS OF 7003", &["key"]);
    let without_id = table.db_with(|metadata| metadata["snapshots"][0]["schema-id"] = json!(null));
    without_id.check("SELECT key FROM t VERSION AS OF 7001", [1, 2]);
}

#[test]
fn partitions_prune_in_the_type_that_their_column_had() {
    let mut table = Table::partitioned_by(3, &[field(1, "at", "date")], &[("identity", "at")]);
    table.commit(&table.partitioned(json!({"at": ["2024-01-01", "2024-01-02"]})));
    table.evolve(&[field(1, "at", "timestamp")]);
    let (db, sql) = (table.db(), "SELECT at FROM t VERSION AS OF 7001 WHERE at = DATE '2024-01-02'");
    db.check(sql, ["2024-01-02"]);
    assert_eq!(db.funnel(sql)["files_read"], 1);
}

#[test]
fn times_follow_the_log_through_a_rollback() {
    let table = evolving();
    let db = with_history(&table, &[1, 3, 2]);
    for (time, ids) in [("01", &[1, 2][..]), ("02", &[2, 3]), ("03", &[2]), ("31", &[2])] {
        db.check(&format!("SELECT id FROM t TIMESTAMP AS OF '2024-01-{time}'"), ids);
    }
    db.fails("SELECT * FROM t TIMESTAMP AS OF '2023-12-31 23:59:59.9999'", &["log begins at 2024-01-01 00:00:00 UTC"]);
    with_history(&table, &[9, 3]).fails("SELECT * FROM t TIMESTAMP AS OF '2024-01-01'", &["7009", "expired"]);
    table.db().fails("SELECT * FROM t TIMESTAMP AS OF now()", &["log is empty"]);
}

#[test]
fn a_time_without_a_zone_is_in_the_sessions() {
    let table = evolving();
    let db = with_history(&table, &[1, 2]).after("SET TIME ZONE 'Asia/Tokyo'".into());
    for time in
        ["'2024-01-02 08:59:59'", "TIMESTAMP '2024-01-02 08:59:59'", "DATE '2024-01-02'", "'2024-01-01T23:59:59Z'"]
    {
        db.check(&format!("SELECT * FROM t TIMESTAMP AS OF {time}"), FIRST);
    }
    for time in ["'2024-01-02 09:00:00'", "TIMESTAMP '2024-01-02 09:00:00'", "'2024-01-02 00:00:00+00:00'"] {
        db.check(&format!("SELECT * FROM t TIMESTAMP AS OF {time}"), ["2|20"]);
    }
}

#[test]
fn versions_of_one_table_stay_apart_in_one_statement() {
    let table = evolving();
    let db = table.db().after("CREATE VIEW old AS SELECT * FROM t FOR VERSION AS OF '7001'".into());
    let (first, second) = ("t VERSION AS OF 7001", "t VERSION AS OF 7002");
    db.check("SELECT * FROM old", FIRST);
    db.check(&format!("SELECT (SELECT sum(id) FROM {first}), (SELECT sum(id) FROM {second})"), ["3|2"]);
    db.check(
        &format!(
            "SELECT (SELECT max(_pos + id) - min(id) FROM {first}), (SELECT max(_pos + id) - min(id) FROM {second})"
        ),
        ["2|1"],
    );
    let with = format!("WITH a AS (FROM {first}), b AS (FROM {second})");
    db.check(&format!("{with} SELECT (SELECT sum(id) FROM a t), (SELECT sum(id) FROM b t)"), ["3|2"]);
    db.check(&format!("SELECT id FROM {first} EXCEPT SELECT id FROM {second}"), [1]);
    db.check(&format!("SELECT id FROM {first} WHERE id = 1 UNION SELECT id FROM {second} WHERE id = 2"), [1, 2]);
    db.check(&format!("SELECT id, key FROM {first} JOIN t before ON id = before.key"), ["2|2"]);
    db.check(&format!("SELECT a, at.key FROM {second} AS changes (a), t at WHERE a < key"), ["2|3"]);
    db.check(&format!("SELECT t.id, public.t._pos, _deleted FROM {second}"), ["1|0|true", "2|1|false"]);
    db.check(&format!("SELECT count(*), max(version) AS of FROM {first}, (SELECT 5 AS version)"), ["2|5"]);
    db.check(&format!("SELECT 1 FROM {first} WHERE now() AT TIME ZONE 'UTC' IS NULL"), NO_ROWS);
}

#[test]
fn an_id_may_be_negative() {
    let table = evolving();
    let db = table.db_with(|metadata| metadata["snapshots"][0]["snapshot-id"] = json!(i64::MIN));
    db.check(&format!("SELECT * FROM t VERSION AS OF {}", i64::MIN), FIRST);
}

#[test]
fn what_is_no_version_is_an_error() {
    let table = evolving();
    let db = with_history(&table, &[1, 2, 3]).and("plain", table.data(json!({"key": [1]})).path());
    let db = db.after("CREATE VIEW v AS SELECT * FROM t".into()).after("CREATE TABLE m AS SELECT 1".into());
    let cases = [
        ("t VERSION AS OF 1", "in table 't': there is no snapshot 1"),
        ("t VERSION AS OF '12'", "no snapshot 12"),
        ("t VERSION AS OF 'Audit'", "no branch or tag named 'Audit'; try"),
        ("t VERSION AS OF 7001.5", "not a snapshot's id"),
        ("t VERSION AS OF 99999999999999999999", "not a snapshot's id"),
        ("t VERSION AS OF audit", "in single quotes"),
        ("t old VERSION AS OF 7001", "before its alias"),
        ("t VERSION AS OF", "syntax"),
        ("t TIMESTAMP AS OF 'yesterday'", "not a time"),
        ("t TIMESTAMP AS OF 1704067200", "not a time"),
        ("t TIMESTAMP AS OF NULL", "not a time"),
        ("t TIMESTAMP AS OF key", "key"),
        ("t TIMESTAMP AS OF (SELECT now())", "not a constant"),
        ("plain VERSION AS OF 7001", "only an Iceberg table"),
        ("v VERSION AS OF 7001", "only an Iceberg table"),
        ("m TIMESTAMP AS OF now()", "only an Iceberg table"),
        ("(WITH t AS (SELECT 1) SELECT * FROM t VERSION AS OF 7001)", "only an Iceberg table"),
        ("range VERSION AS OF 7001 (3)", "AS OF on a table function"),
    ];
    for (from, words) in cases {
        db.fails(&format!("SELECT * FROM {from}"), &[words]);
    }
}

#[test]
fn a_slip_in_the_history_fails_only_the_query_that_reaches_it() {
    let table = evolving();
    let db: Db = table.db_with(|metadata| {
        metadata["snapshot-log"] = json!([{"snapshot-id": "one"}]);
        metadata["refs"] = json!({"lost": {"snapshot-id": 1, "type": "tag"}});
        metadata["snapshots"][0]["schema-id"] = json!(17);
        metadata["snapshots"][1]["manifest-list"] = json!(null);
        metadata["snapshots"][1]["timestamp-ms"] = json!("noon");
    });
    db.check("SELECT key FROM t", [2, 3]);
    db.fails("SELECT * FROM t TIMESTAMP AS OF now()", &["damaged", "metadata.json", "snapshot log"]);
    db.fails("SELECT * FROM t VERSION AS OF 'lost'", &["damaged", "metadata.json", "'lost'"]);
    db.fails("SELECT * FROM t VERSION AS OF 7001", &["damaged", "metadata.json", "schema 17"]);
    db.fails("SELECT * FROM t VERSION AS OF 7002", &["damaged", "metadata.json", "no manifest list"]);
}

#[tokio::test]
async fn a_client_binds_versions_as_parameters_and_reaches_no_path() {
    let table = evolving();
    with_history(&table, &[1, 2, 3]);
    let (host, path) = (Session::new(Options::default().configured_catalogs(false)).unwrap(), table.root().display());
    host.register("t", &path.to_string()).await.unwrap();
    let guest = host.guest(false);
    let text = |text: &str| Arc::new(StringArray::from(vec![text])) as ArrayRef;
    let cases = [
        ("SELECT * FROM t VERSION AS OF ?", Arc::new(Int64Array::from(vec![7001])) as ArrayRef),
        ("SELECT * FROM t FOR VERSION AS OF $1", text("it's old")),
        ("SELECT * FROM t TIMESTAMP AS OF ?", text("2024-01-01")),
        ("SELECT * EXCLUDE (_change_type) FROM table_changes('t', NULL, ?)", text("7001")),
    ];
    for (sql, value) in cases {
        guest.describe(sql).await.unwrap();
        let rows: Vec<_> = guest.sql_with(sql, &[value]).await.unwrap().try_collect().await.unwrap();
        assert_eq!(lines(&rows), FIRST, "{sql}");
    }
    for sql in ["FROM t VERSION AS OF ?", "FROM t TIMESTAMP AS OF ?", "FROM table_changes('t', 7001, ?)"] {
        let null = arrow::array::new_null_array(&arrow::datatypes::DataType::Int64, 1);
        assert!(guest.sql_with(sql, &[null]).await.is_err_and(|error| error.to_string().contains("is not a")), "{sql}");
    }
    for (sql, words) in [
        ("SELECT n FROM t VERSION AS OF ?", "current columns, since its version is a parameter"),
        ("SELECT n FROM table_changes('t', ?, ?)", "current columns, since its version is a parameter"),
        ("FROM table_changes(?, 7001)", "cannot be a parameter of a prepared statement"),
    ] {
        assert!(guest.describe(sql).await.is_err_and(|error| error.to_string().contains(words)), "{sql}");
    }
    let by_path = [
        format!("'{path}' VERSION AS OF 7001"),
        format!("'{path}$files'"),
        format!("table_changes('{path}', NULL)"),
        format!("table_changes('''{path}''', NULL)"),
    ];
    for from in by_path {
        let sql = format!("SELECT * FROM {from}");
        assert!(host.sql(&sql).await.is_ok(), "{sql}");
        assert!(guest.sql(&sql).await.is_err_and(|error| error.to_string().contains("cannot name a path")), "{sql}");
    }
}
