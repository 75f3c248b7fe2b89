//! The public API: scripts, kinds of statement, errors, cancellation and the memory limit.

use nilas::ErrorKind::{Invalid, Memory};
use nilas::{Options, StatementKind};

use super::Sql;

#[test]
fn a_script_is_cut_at_real_semicolons_only() {
    let script =
        "-- a;\r\nSELECT 'é;''' AS \"x;\";;/* ; /* ; */ ; */ SELECT $$;$$ /*! ; */;\nnot sql; SELECT 'open; SELECT 1";
    let expected = ["SELECT 'é;''' AS \"x;\"", "SELECT $$;$$ /*! ; */", "not sql", "SELECT 'open; SELECT 1"];
    assert_eq!(nilas::split(script).collect::<Vec<_>>(), expected);
    assert_eq!(nilas::split(" ; -- nothing").count(), 0);
    assert_eq!(nilas::split("SELECT 1; /* open").collect::<Vec<_>>(), ["SELECT 1", "/* open"]);
    for (text, complete) in [("", true), ("SELECT 1; -- x", true), ("SELECT ';", false), ("SELECT 1; SELECT", false)] {
        assert_eq!(nilas::is_complete(text), complete, "{text}");
    }
}

#[test]
fn a_script_may_be_longer_than_a_statement() {
    let statement = format!("SELECT '{}'", "é;".repeat(100_000));
    let script = format!("{statement};").repeat(9);
    assert!(nilas::split(&script).eq([statement.as_str(); 9]));
}

#[test]
fn statements_say_what_they_return() {
    let sql = Sql::new("");
    for (statement, kind) in [
        ("CREATE TABLE T (Id INT) AS VALUES (1)", StatementKind::Command),
        ("CREATE VIEW v AS SELECT id AS Key FROM t;", StatementKind::Command),
        ("SET datafusion.execution.batch_size = 7", StatementKind::Command),
        ("SELECT 1 WHERE false", StatementKind::Query),
        ("EXPLAIN ANALYZE FROM v", StatementKind::Explain),
    ] {
        assert_eq!(sql.runtime.block_on(sql.session.sql(statement)).unwrap().kind(), kind, "{statement}");
    }
    let names: Vec<_> = sql.session.tables().iter().map(|table| format!("{}{:?}", table.name, table.columns)).collect();
    assert_eq!(names, [r#"T["Id"]"#, r#"v["Key"]"#]);
    sql.gives("SHOW datafusion.execution.batch_size", "name|value datafusion.execution.batch_size|7");
    assert!(sql.lines("SHOW TABLES").contains(&"nilas|public|v|VIEW".to_owned()));
    sql.gives("SHOW COLUMNS FROM V", "column_name|data_type|is_nullable Key|Int32|YES");
    sql.gives("DESCRIBE SELECT 1 AS a", "column_name|data_type|is_nullable a|Int64|NO");
    sql.fails("CREATE VIEW t AS SELECT 1", Invalid, "'T' already exists");
    sql.fails("DROP VIEW t", Invalid, "'T' is not a view");
    sql.script("CREATE TABLE IF NOT EXISTS t AS SELECT 5; CREATE OR REPLACE TABLE t AS SELECT id + 1 AS id FROM t");
    sql.gives("FROM v", "Key 2");
    sql.script("DROP TABLE t; DROP TABLE IF EXISTS t");
    sql.fails("FROM v", Invalid, "in view 'v': no table named 't'");
}

#[test]
fn every_function_is_listed() {
    let sql = Sql::new("");
    let listed = sql.lines("SHOW FUNCTIONS");
    assert_eq!(
        listed[0],
        "function_name|return_type|parameters|parameter_types|function_type|description|syntax_example"
    );
    let names: Vec<_> = listed[1..].iter().map(|row| row.split_once('|').unwrap().0).collect();
    assert!(names.is_sorted());
    let routines = sql.lines("SELECT DISTINCT routine_name FROM information_schema.routines");
    let others = ["now", "pi", "concat", "current_date", "array_transform", "read_csv", "read_json", "table_changes"];
    for name in routines[1..].iter().map(String::as_str).chain(others) {
        assert!(names.contains(&name), "{name}");
    }
    assert!(listed.iter().any(|row| row.starts_with("upper|String|[str]|[String]|SCALAR|")));
    sql.rows("SHOW FUNCTIONS ILIKE 'READ_C%'", "read_csv|NULL|NULL|NULL|TABLE|NULL|NULL");
    sql.rows("SHOW FUNCTIONS LIKE 'x'' OR ''a'' = ''a'", "");
}

#[test]
fn errors_are_in_plain_words() {
    let sql = Sql::new("");
    for (statement, message) in [
        ("SELECT 1 / value FROM range(2)", "division by zero"),
        ("SELECT 1 / 0", "division by zero"),
        ("SELECT CAST('x' AS INT)", "Cannot cast string 'x' to value of Int32 type"),
        ("SELECT 1 +", "syntax error: Expected: an expression, found: EOF"),
        ("SELECT 1; SELECT 2", "expected one statement, found 2"),
        ("-- nothing", "expected a statement, found none"),
    ] {
        let error = sql.run(statement).unwrap_err();
        assert_eq!((error.kind(), error.to_string().as_str()), (Invalid, message));
    }
}

#[test]
fn a_panic_is_an_internal_error_and_the_session_lives_on() {
    let sql = Sql::new("");
    // Outside a runtime, Tokio panics as soon as the engine spawns a task.
    let error =
        futures::executor::block_on(async { sql.session.sql("SELECT 1 UNION ALL SELECT 2").await?.next_batch().await });
    assert_eq!(error.unwrap_err().kind(), nilas::ErrorKind::Internal);
    sql.gives("SELECT 1 AS n", "n 1");
}

#[test]
fn each_statement_has_its_own_now() {
    let sql = Sql::new("");
    assert_ne!(sql.lines("SELECT now()"), sql.lines("SELECT now()"));
}

#[test]
fn an_ordered_view_stays_ordered_under_a_limit() {
    let sql = Sql::new("CREATE VIEW v AS SELECT value FROM range(100) ORDER BY value DESC");
    sql.gives("SELECT * FROM v LIMIT 2", "value 99 98");
}

#[test]
fn dropping_rows_ends_an_endless_statement() {
    let sql = Sql::new("");
    let tasks = || sql.runtime.metrics().num_alive_tasks();
    sql.runtime.block_on(async {
        let mut rows =
            sql.session.sql("SELECT 1 UNION ALL SELECT max(value % 7) FROM range(9000000000000000000)").await.unwrap();
        assert!(rows.next_batch().await.unwrap().is_some());
        assert!(tasks() > 0);
    });
    let ended = (0..3000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        tasks() == 0
    });
    assert!(ended);
}

#[test]
fn under_a_memory_limit_sorts_and_joins_spill_and_the_rest_fails_clearly() {
    let sql = Sql::with(Options::default().memory_limit(4 << 20), "");
    let sorted = "SELECT value FROM range(1000000) ORDER BY value % 1000 DESC, value";
    let lines = sql.lines(sorted);
    assert_eq!((lines.len(), &*lines[1], &*lines[2], &*lines[1_000_000]), (1_000_001, "999", "1999", "999000"));
    sql.rows("SELECT count(*) FROM range(2000000) a JOIN range(2000000) b USING (value)", "2000000");
    sql.fails("CREATE TABLE big AS FROM range(2000000)", Memory, "memory limit");
    sql.gives("SELECT count(*) AS n FROM range(1000) a JOIN range(1000) b USING (value)", "n 1000");
}

#[test]
fn batches_can_be_registered_and_forgotten() {
    use nilas::arrow::array::{ArrayRef, Int32Array, RecordBatch};
    let numbers: ArrayRef = std::sync::Arc::new(Int32Array::from_iter_values(0..200_000));
    let batch = |names: &[&str]| RecordBatch::try_from_iter(names.iter().map(|name| (name, numbers.clone()))).unwrap();
    let sql = Sql::new("");
    sql.session.register_batches("t", batch(&["n"]).schema(), vec![batch(&["n"]), batch(&["n"])]).unwrap();
    sql.rows("SELECT count(*), sum(n) FROM t", "400000|39999800000");
    let refusal =
        |schema: RecordBatch, rows| sql.session.register_batches("t", schema.schema(), vec![rows]).unwrap_err();
    assert!(refusal(batch(&["n", "n"]), batch(&["n", "n"])).to_string().contains("two columns are named 'n'"));
    assert!(refusal(batch(&["n"]), batch(&["n", "m"])).to_string().contains("does not fit"));
    assert_eq!([sql.session.unregister("t"), sql.session.unregister("t")], [true, false]);
}
