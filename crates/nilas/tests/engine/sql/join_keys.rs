//! Join keys that DataFusion would lose, or compare under the wrong rule for NULLs.

use super::{A_AND_B, Sql};

#[test]
fn a_join_key_is_computed_from_a_field() {
    let sql = Sql::new(A_AND_B);
    sql.rows("CREATE TABLE n AS SELECT id, named_struct('k', id) AS s FROM a", "");
    sql.rows("SELECT x.id FROM n x JOIN n y ON greatest(x.s.k, 2) = y.id + 1 ORDER BY 1", "1 2 3 NULL");
}

#[test]
fn each_key_of_a_chain_of_joins_treats_null_in_its_own_way() {
    let sql = Sql::new(A_AND_B);
    for (joins, count) in [
        ("a JOIN b ON a.id IS NOT DISTINCT FROM b.id JOIN b c ON b.w = c.w", "3"),
        ("a JOIN b ON a.id = b.id JOIN b c ON b.w IS NOT DISTINCT FROM c.w", "3"),
        ("a LEFT JOIN b ON a.id IS NOT DISTINCT FROM b.id JOIN b c ON b.w = c.w WHERE b.w > 0", "3"),
        ("a JOIN a c ON a.id IS NOT DISTINCT FROM c.id WHERE a.v = c.v", "3"),
        ("a JOIN a c ON a.id IS NOT DISTINCT FROM c.id WHERE a.v + 0 = c.v AND a.s = c.s", "2"),
    ] {
        sql.rows(&format!("SELECT count(*) FROM {joins}"), count);
    }
    let plan = sql.lines("EXPLAIN SELECT * FROM a JOIN b ON a.id IS NOT DISTINCT FROM b.id").join("\n");
    assert!(plan.contains("JoinExec") && !plan.contains("NestedLoop"), "{plan}");
}

#[test]
fn a_join_key_that_turns_out_constant_is_still_tested() {
    let sql = Sql::new(A_AND_B);
    sql.rows("SELECT count(*) FROM a JOIN b ON (a.s NOT IN (CAST(NULL AS VARCHAR))) = (b.w > 1)", "0");
}

#[test]
fn a_join_key_is_a_cast_that_changes_values() {
    let sql = Sql::new(
        "CREATE TABLE t AS SELECT TIMESTAMP '2024-01-01 23:00:00' AS moment,
        TIME '23:00:00' AS clock, 2.5::DECIMAL(9, 1) AS d, 2 AS n",
    );
    for key in ["CAST(a.moment AS TIME) = b.clock", "CAST(a.d AS BIGINT) = b.n"] {
        sql.rows(&format!("SELECT a.d, b.n FROM t a LEFT JOIN t b ON {key}"), "2.5|2");
    }
}

#[test]
fn a_join_key_that_reads_two_tables_is_still_tested() {
    let sql = Sql::new(A_AND_B);
    sql.rows("SELECT count(*) FROM a CROSS JOIN b JOIN b c ON a.id + b.w = c.w AND a.id = c.id", "1");
    sql.rows("SELECT count(*) FROM a, b, b c WHERE a.id + b.w = c.w AND a.id = c.id", "1");
    let plan = sql.lines("EXPLAIN SELECT 1 FROM a JOIN b ON a.id = b.id JOIN b c ON a.id + b.w = c.w").join("\n");
    assert!(!plan.contains("NestedLoop") && !plan.contains("CrossJoin"), "{plan}");
}
