//! Which relations get their hidden columns, and where those never show.

use nilas::ErrorKind::Invalid;
use serde_json::json;

use super::Sql;
use crate::support::iceberg::{Table, field};
use crate::support::{Folder, layout, longs};

/// `t` holds 10 and 12, and 11 is deleted.
fn with_a_deleted_row() -> (Table, Sql) {
    let mut table = Table::new(2, &[field(1, "n", "int")]);
    let file = table.append(json!({"n": [10, 11, 12]}));
    table.delete_positions(&file, &[1]);
    table.publish(&table.metadata());
    let sql = Sql::new("");
    sql.register("t", table.root().to_str().unwrap()).unwrap();
    (table, sql)
}

#[test]
fn hidden_columns_never_show_unasked() {
    let (_table, sql) = with_a_deleted_row();
    sql.gives("SELECT *, _POS FROM t ORDER BY n", "n|_pos 10|0 12|2");
    sql.gives("SELECT t.* FROM t WHERE t._pos = 2 AND _file <> ''", "n 12");
    sql.gives("SELECT m, _pos FROM t AS x(m) ORDER BY 1", "m|_pos 10|0 12|2");
    sql.gives("DESCRIBE t", "column_name|data_type|is_nullable n|Int32|YES");
    sql.gives("SELECT column_name FROM information_schema.columns WHERE table_name = 't'", "column_name n");
    sql.gives("SELECT * FROM t NATURAL JOIN (SELECT 12 AS n, 99 AS _pos) o WHERE t._pos = 2", "n|_pos 12|99");
    sql.fails("SELECT _pos FROM (SELECT * FROM t WHERE _pos = 0)", Invalid, "no column named '_pos'");
}

#[test]
fn naming_deleted_changes_that_relation_alone() {
    let (_table, sql) = with_a_deleted_row();
    sql.gives("SELECT count(*) AS c FROM t a, t b WHERE a._deleted OR true", "c 6");
    sql.gives("SELECT count(*) AS c FROM (SELECT _deleted FROM t)", "c 3");
    sql.gives("SELECT n FROM t ORDER BY _deleted DESC, n", "n 11 10 12");
    sql.gives("SELECT a.n FROM t a JOIN t b ON a._deleted AND b.n = 10", "n 11");
    sql.gives("SELECT n FROM t WHERE n NOT IN (SELECT n FROM t) OR _deleted IS NULL", "n 11");
    sql.gives("SELECT count(*) AS c FROM t WHERE n > (SELECT min(n) - 5 FROM t WHERE _deleted)", "c 2");
    sql.gives("SELECT n FROM t a WHERE EXISTS (SELECT 1 FROM t b WHERE b.n = a.n + 1 AND a._deleted)", "n 11");
    sql.gives("SELECT n FROM t WHERE _deleted UNION ALL SELECT n FROM t ORDER BY n", "n 10 11 12");
    sql.gives("SELECT count(*) AS c FROM t a JOIN t b USING (_pos)", "c 2");
    sql.fails("SELECT _deleted FROM t a, t b", Invalid, "ambiguous");
}

#[test]
fn an_alias_or_real_column_is_not_the_hidden_one() {
    let (_table, sql) = with_a_deleted_row();
    sql.gives("SELECT -n AS _deleted FROM t ORDER BY _deleted", "_deleted -12 -10");
    sql.gives("SELECT n AS _deleted FROM t GROUP BY _deleted HAVING _deleted > 0 ORDER BY 1", "_deleted 10 12");
    sql.gives("SELECT n, _deleted FROM t, (SELECT 7 AS _deleted) ORDER BY n", "n|_deleted 10|7 12|7");
    sql.gives("SELECT _deleted FROM t AS x(_deleted) ORDER BY 1", "_deleted 10 12");
    let folder = Folder::new();
    let file = folder.write("real.parquet", &[("_pos", longs([5]))], layout(10, 10));
    sql.gives(&format!("SELECT *, _pos AS p FROM '{}'", file.display()), "_pos|p 5|5");
}

#[test]
fn a_notice_is_given_once() {
    let (table, sql) = with_a_deleted_row();
    sql.session.take_notices();
    table.put("version-hint.text", "not a number");
    sql.gives("SELECT count(*) AS c FROM t a, t b", "c 4");
    assert_eq!(sql.session.take_notices().len(), 1);
    sql.gives("SELECT count(*) AS c FROM t", "c 2");
    assert_eq!(sql.session.take_notices(), [""; 0]);
}

#[test]
fn a_scan_with_deleted_rows_is_not_taken_for_one_without() {
    let (_table, sql) = with_a_deleted_row();
    sql.rows("SELECT (SELECT count(*) FROM t) AS a, (SELECT count(*) FROM t WHERE _deleted OR true) AS b", "2|3");
}
