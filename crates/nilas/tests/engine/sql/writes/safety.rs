//! Who may write, and what leaves a table as it was.

use std::time::{Duration, Instant};

use futures::future::{Either, select};
use nilas::ErrorKind::{Conflict, Denied, Invalid, Unsupported};
use nilas::arrow::datatypes::DataType;
use nilas::{Options, StatementKind};

use super::{FIRST_ROWS, LAYOUTS, Warehouse};

const CHANGES: [&str; 10] = [
    "INSERT INTO t FROM t",
    "INSERT OVERWRITE t FROM t",
    "DELETE FROM t",
    "UPDATE t SET v = 0",
    "MERGE INTO t USING (SELECT 1) ON true WHEN MATCHED THEN DELETE",
    "ALTER TABLE t ADD COLUMN c INT",
    "OPTIMIZE t",
    "OPTIMIZE t ORDER BY id",
    "CALL expire_snapshots('t', now())",
    "TRUNCATE t",
];

const DEFINITIONS: [&str; 5] = [
    "CREATE TABLE u AS SELECT 1 AS n",
    "CREATE OR REPLACE TABLE t (a INT)",
    "DROP TABLE t",
    "CREATE SCHEMA new",
    "DROP SCHEMA new",
];

#[test]
fn describing_and_explaining_change_nothing() {
    let empty = Warehouse::new("");
    empty.runtime.block_on(empty.session.describe(DEFINITIONS[0])).unwrap();
    assert!(empty.files().is_empty());

    let sql = Warehouse::of_layout(LAYOUTS[1]);
    let files = sql.files();
    let describe = |statement| sql.runtime.block_on(sql.session.describe(statement)).unwrap();
    CHANGES.iter().chain(&DEFINITIONS[..4]).for_each(|statement| drop(describe(statement)));
    CHANGES[..5].iter().for_each(|statement| sql.script(&format!("EXPLAIN {statement}")));
    for statement in ["INSERT INTO t (v, p) VALUES (?, ?)", "UPDATE t SET v = ? WHERE p = ?"] {
        let description = describe(statement);
        assert_eq!((description.kind, description.schema.field(0).name().as_str()), (StatementKind::Change, "count"));
        assert!(description.parameters.fields().iter().map(|it| it.data_type()).eq(&[DataType::Int32, DataType::Utf8]));
    }
    let path = sql.folder.path().join("out.csv");
    assert_eq!(
        sql.runtime.block_on(sql.session.copy_to(CHANGES[2], path.to_str().unwrap(), &[])).unwrap_err().kind(),
        Invalid
    );
    assert_eq!(sql.files(), files);
    sql.rows("SHOW SCHEMAS", "nilas|default nilas|public");
    sql.rows("FROM t ORDER BY 1", FIRST_ROWS);
}

#[test]
fn a_table_at_a_path_is_read_only() {
    let sql = Warehouse::of_layout(LAYOUTS[1]);
    let files = sql.files();
    let path = files.iter().rfind(|file| file.extension().is_some_and(|it| it == "json")).unwrap().to_str().unwrap();
    sql.fails(&format!("DELETE FROM '{path}'"), Unsupported, "read-only");
    sql.register("t", path).unwrap();
    CHANGES.iter().for_each(|statement| sql.fails(statement, Unsupported, "read-only"));
    assert_eq!(sql.files(), files);
}

#[test]
fn a_guest_writes_only_if_it_may_and_never_chooses_a_place() {
    let sql = Warehouse::of_layout(LAYOUTS[1]);
    let (reader, writer, files) = (sql.guest(false), sql.guest(true), sql.files());
    CHANGES.iter().chain(&DEFINITIONS).for_each(|statement| reader.fails(statement, Denied, "read-only"));
    let place = sql.folder.path().join("elsewhere");
    for statement in [
        "CREATE TABLE u (a INT) LOCATION '#'",
        "CREATE TABLE u (a INT) WITH ('write.data.path' = '#')",
        "CREATE SCHEMA new LOCATION '#'",
        "CREATE SCHEMA new WITH DBPROPERTIES ('location' = '#')",
        "ALTER TABLE t SET TBLPROPERTIES ('write.metadata.path' = '#')",
        "ALTER TABLE t UNSET TBLPROPERTIES ('gc.enabled')",
        "INSERT INTO t FROM '#'",
        "MERGE INTO t USING '#' s ON true WHEN MATCHED THEN DELETE",
    ] {
        writer.fails(&statement.replace('#', place.to_str().unwrap()), Denied, "a client cannot");
    }
    assert_eq!(sql.files(), files);
    // A name is refused or escaped, and is no way out of the warehouse either.
    for name in ["../../out", "..", place.to_str().unwrap()] {
        for statement in ["CREATE TABLE `#` (a INT)", "CREATE SCHEMA `#`", "CREATE TABLE `#`.`#` (a INT)"] {
            drop(writer.run(&statement.replace('#', name)));
        }
    }
    assert!(sql.files().iter().all(|file| file.starts_with(sql.folder.path().join("lake"))));
    CHANGES.iter().chain(&DEFINITIONS).for_each(|statement| writer.script(statement));
    sql.rows("FROM u", "1");
}

#[test]
fn a_statement_that_fails_late_or_is_cancelled_leaves_no_file() {
    let sql = Warehouse::new("CREATE TABLE t (n BIGINT) WITH ('write.target-file-size-bytes' = '100000')");
    let files = sql.files();
    sql.fails("INSERT INTO t SELECT value + 1 / (300000 - value) FROM range(400000)", Invalid, "division by zero");
    assert_eq!(sql.files(), files);

    let wait_until = |is_so: &dyn Fn() -> bool| {
        let start = Instant::now();
        while !is_so() {
            assert!(start.elapsed() < Duration::from_secs(120));
            std::thread::sleep(Duration::from_millis(5));
        }
    };
    let (cancel, cancelled) = futures::channel::oneshot::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let endless = Box::pin(sql.session.sql("INSERT INTO t FROM range(1000000000000)"));
            assert!(matches!(sql.runtime.block_on(select(endless, cancelled)), Either::Right(_)));
        });
        wait_until(&|| sql.files() != files);
        drop(cancel);
    });
    wait_until(&|| sql.files() == files);
    sql.rows("SELECT count(*) FROM t$snapshots", "0");
}

#[test]
fn concurrent_updates_of_one_row_are_serial() {
    let sql = Warehouse::new("CREATE TABLE t AS SELECT 0 AS n");
    let is_done =
        || sql.run("UPDATE t SET n = n + 1").inspect_err(|error| assert_eq!(error.kind(), Conflict, "{error}")).is_ok();
    let done: usize = std::thread::scope(|scope| {
        let writers = [(); 3].map(|()| scope.spawn(|| (0..5).filter(|_| is_done()).count()));
        writers.into_iter().map(|writer| writer.join().unwrap()).sum()
    });
    assert!(done >= 5);
    sql.rows("FROM t", &done.to_string());
}

#[test]
fn writes_fit_a_small_memory_limit() {
    let sql = Warehouse::with(
        Options::default().memory_limit(32 << 20),
        "CREATE TABLE t PARTITIONED BY (bucket(50, id)) AS SELECT value AS id, repeat('x', 200) || value AS v FROM range(200000)",
    );
    sql.rows("MERGE INTO t USING t s ON t.id = s.id + 1 WHEN MATCHED THEN UPDATE SET v = s.v", "199999|0|199999|0");
    sql.script("OPTIMIZE t ORDER BY v");
    sql.rows("SELECT count(*), count(*) FILTER (WHERE substr(v, 201) = CAST(id - 1 AS TEXT)) FROM t", "200000|199999");
}
