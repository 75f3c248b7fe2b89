//! What the manual offers in place of Spark's spellings gives Spark's answers.

use super::Sql;

#[test]
fn each_equivalent_in_the_manual_gives_the_answer_of_spark() {
    let manual = include_str!("../../../../../docs/sql.md");
    let table = manual.split("| In Spark | Here |\n|---|---|\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let answers = ["2024", "2", "2024-03-02", "2024-02", "yes", "1.5", "3", "abac", "bc", "true"];
    assert_eq!(table.lines().count(), answers.len());
    let sql = Sql::new("CREATE TABLE t AS SELECT DATE '2024-02-28' AS d, DATE '2024-03-01' AS e, 3 AS n, 'abac' AS s");
    for (row, answer) in table.lines().zip(answers) {
        sql.rows(&format!("SELECT {} FROM t", row.split('`').nth(3).unwrap()), answer);
    }
}
