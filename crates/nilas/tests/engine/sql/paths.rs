//! Quoted paths, and the rule that each statement sees a table as it stands.

use nilas::ErrorKind::Invalid;

use super::Sql;
use crate::support::{Folder, layout, longs};

#[test]
fn a_path_keeps_its_text_wherever_a_table_can_stand() {
    let (folder, sql) = (Folder::new(), Sql::new(""));
    let file = folder.write("It's \"A.b\"; --.parquet", &[("Id", longs([1, 2, 3]))], layout(10, 10));
    let path = format!("'{}'", file.display().to_string().replace('\'', "''"));
    sql.gives(&format!("SELECT sum(id) FROM {path}"), "sum(id) 6");
    sql.gives(&format!("SELECT id % 2 AS odd, max(id) FROM {path} GROUP BY 1 ORDER BY max(id)"), "odd|max(id) 0|2 1|3");
    sql.gives(&format!("SELECT b.id FROM {path} a JOIN {path} b ON a.id = b.id + 2"), "Id 1");
    sql.gives(&format!("SELECT id FROM {path} WHERE id = (SELECT max(id) FROM {path})"), "Id 3");
    sql.gives(&format!("DESCRIBE {path}"), "column_name|data_type|is_nullable Id|Int64|YES");
    assert!(sql.lines(&format!("EXPLAIN SELECT * FROM {path}")).concat().contains("A.b"));
    sql.script(&format!("CREATE VIEW v(n) AS SELECT id FROM {path}"));
    sql.gives("SELECT max(N) AS n FROM V", "n 3");
    sql.fails(&format!("SELECT * FROM {path}, {path}"), Invalid, "appears twice");
}

#[test]
fn tables_and_views_see_new_files() {
    let (folder, sql) = (Folder::new(), Sql::new(""));
    folder.write("a.parquet", &[("n", longs([1]))], layout(10, 10));
    let root = folder.path().to_str().unwrap();
    sql.register("t", root).unwrap();
    sql.script(&format!(
        "CREATE VIEW v AS FROM t; CREATE VIEW g AS FROM '{root}/*.parquet'; CREATE TABLE copied AS FROM t"
    ));
    folder.write("b.parquet", &[("n", longs([10]))], layout(10, 10));
    for (name, sum) in [("t", 11), ("v", 11), ("g", 11), ("copied", 1)] {
        sql.gives(&format!("SELECT sum(n) AS s FROM {name}"), &format!("s {sum}"));
    }
}

#[test]
fn a_missing_table_is_named_at_registration_or_use() {
    let (folder, sql) = (Folder::new(), Sql::new(""));
    let path = folder.path().join("Absent.parquet").display().to_string();
    assert!(sql.register("t", &path).unwrap_err().to_string().contains(&path));
    assert!(sql.session.tables().is_empty());
    assert!(sql.run(&format!("FROM '{path}'")).unwrap_err().to_string().contains(&path));
    sql.fails(&format!("FROM \"{path}\""), Invalid, "a path goes in single quotes");
}
