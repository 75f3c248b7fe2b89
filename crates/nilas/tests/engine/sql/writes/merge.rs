//! `MERGE`: each kind of clause, in each combination, against a model.

use nilas::ErrorKind::{Invalid, Unsupported};

use super::{FIRST_ROWS, LAYOUTS, Warehouse};

const ON: &str = "MERGE INTO t USING s ON t.id = s.id";

#[test]
fn every_combination_of_clauses_acts_on_its_own_rows() {
    let clauses = [
        "WHEN MATCHED AND s.v = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET v = 10 / s.v",
        "WHEN NOT MATCHED AND id IS NULL THEN INSERT (id) VALUES (0) WHEN NOT MATCHED BY TARGET THEN INSERT *",
        "WHEN NOT MATCHED BY SOURCE AND v = 20 THEN UPDATE SET p = 'old' WHEN NOT MATCHED BY SOURCE THEN DELETE",
    ];
    // For each kind of clause, its rows without it and with it.
    let rows = [["1|10|x 3|NULL|y", "3|2|y"], ["", "0|NULL|NULL 5|7|x 5|8|x"], ["2|20|y NULL|40|NULL", "2|20|old"]];
    for layout in LAYOUTS {
        for chosen in 1..8 {
            let [matched, new, old] = [0, 1, 2].map(|kind| chosen >> kind & 1);
            let given = clauses.iter().zip([matched, new, old]).filter(|(_, is_on)| *is_on == 1);
            let given: Vec<_> = given.map(|(clause, _)| *clause).collect();
            let mut left: Vec<_> =
                [rows[0][matched], rows[1][new], rows[2][old]].into_iter().flat_map(str::split_whitespace).collect();
            left.sort_unstable();
            let counts = format!("{}|{}|{2}|{2}", 3 * new + 2 * (matched + old), 3 * new, matched + old);
            Warehouse::of_layout(layout).changes(&format!("{ON} {}", given.join(" ")), &counts, &left.join(" "));
        }
    }
}

#[test]
fn two_source_rows_may_not_match_one_target_row() {
    let sql = Warehouse::of_layout(LAYOUTS[1]);
    let (twice, files) = ("MERGE INTO t USING s ON t.id + 4 = s.id", sql.files());
    for clauses in [
        "WHEN MATCHED THEN UPDATE SET v = s.v",
        "WHEN MATCHED AND s.v = 7 THEN UPDATE SET v = s.v WHEN NOT MATCHED THEN INSERT *",
        "WHEN MATCHED AND false THEN DELETE",
    ] {
        sql.fails(&format!("{twice} {clauses}"), Invalid, "more than one source row");
        assert_eq!(sql.files(), files);
    }
    sql.changes(&format!("{twice} WHEN NOT MATCHED AND false THEN INSERT *"), "0|0|0|0", FIRST_ROWS);
    sql.changes(&format!("{twice} WHEN MATCHED THEN DELETE"), "1|0|0|1", "2|20|y 3|NULL|y NULL|40|NULL");
}

#[test]
fn the_source_may_be_any_query_and_the_target_itself() {
    let sql = Warehouse::of_layout(LAYOUTS[2]);
    sql.changes(
        "MERGE INTO t a USING t b ON a.id = b.id + 1 WHEN MATCHED THEN UPDATE SET v = b.v",
        "2|0|2|0",
        "1|10|x 2|10|y 3|20|y NULL|40|NULL",
    );
    sql.changes(
        "MERGE INTO t USING (VALUES (NULL, NULL)) n(id, v) ON t.id IS NOT DISTINCT FROM n.id
         WHEN MATCHED AND t.v NOT IN (SELECT v FROM s) THEN UPDATE SET id = (SELECT max(id) FROM s)
         WHEN NOT MATCHED BY SOURCE AND EXISTS (SELECT * FROM s WHERE s.id = t.id) THEN DELETE",
        "3|0|1|2",
        "2|10|y 5|40|NULL",
    );
    sql.changes(
        "MERGE INTO t USING (SELECT 'z' AS P, 1 AS other, 2 AS V, 9 AS ID) ON false
         WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *",
        "1|1|0|0",
        "2|10|y 5|40|NULL 9|2|z",
    );
    sql.changes(
        "MERGE INTO t USING s ON t.v < s.v AND s.v IN (SELECT max(v) FROM s) WHEN MATCHED THEN UPDATE SET p = s.p",
        "1|0|1|0",
        "2|10|y 5|40|NULL 9|2|n",
    );
}

#[test]
fn a_subquery_in_on_decides_matches_and_drops_no_row() {
    let sql = Warehouse::of_layout(LAYOUTS[1]);
    sql.changes(
        &format!(
            "{ON} AND s.v IN (SELECT 5) AND EXISTS (SELECT 1 FROM s z WHERE z.id = t.id) WHEN MATCHED THEN DELETE
             WHEN NOT MATCHED AND id = 1 THEN INSERT * WHEN NOT MATCHED BY SOURCE AND id = 2 THEN DELETE"
        ),
        "3|1|0|2",
        "1|0|z 1|10|x NULL|40|NULL",
    );
    let of_both = format!("{ON} AND t.v + s.v IN (SELECT 5) WHEN MATCHED THEN DELETE");
    sql.fails(&of_both, Unsupported, "both the target and the source");
}

#[test]
fn a_value_is_computed_only_for_the_rows_of_its_clause() {
    let sql = Warehouse::of_layout(LAYOUTS[1]);
    sql.script("CREATE OR REPLACE TABLE t AS SELECT id, false AS b FROM t WHERE id IN (1, 3)");
    sql.changes(&format!("{ON} WHEN MATCHED AND v > 0 THEN UPDATE SET b = 10 / v > 1"), "1|0|1|0", "1|false 3|true");
}

#[test]
fn a_clause_sees_only_the_sides_that_it_has() {
    let sql = Warehouse::of_layout(LAYOUTS[1]);
    for (clauses, words) in [
        ("WHEN NOT MATCHED THEN INSERT (id) VALUES (t.id)", "no table or column named 't'"),
        ("WHEN NOT MATCHED BY SOURCE THEN UPDATE SET v = s.v", "no table or column named 's'"),
        ("WHEN MATCHED THEN UPDATE SET v = v", "ambiguous"),
        ("WHEN MATCHED THEN UPDATE SET s.v = 1", "no table or column named 's'"),
        ("WHEN MATCHED THEN DELETE WHEN MATCHED AND true THEN DELETE", "can never act"),
        ("WHEN NOT MATCHED THEN DELETE", "Expected: INSERT"),
        ("", "Expected: WHEN MATCHED"),
    ] {
        sql.fails(&format!("{ON} {clauses}"), Invalid, words);
    }
    sql.fails(
        "MERGE INTO t USING (SELECT 1 AS id) ON true WHEN MATCHED THEN UPDATE SET *",
        Invalid,
        "no column named 'v'",
    );
}

#[test]
fn an_upsert_reads_only_the_targets_keys_and_filters_them_by_the_sources() {
    let sql = Warehouse::new("CREATE TABLE t AS SELECT value AS id, 'old' AS v FROM range(50000)");
    let merge = "MERGE INTO t USING (SELECT value * 1000 AS id, 'new' AS v FROM range(60)) s ON t.id = s.id
                 WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *";
    let plan = sql.lines(&format!("EXPLAIN {merge}")).join("\n");
    assert!(plan.contains("projection=[id, _file, _pos]") && plan.contains("join_filters=["), "{plan}");
    sql.rows(merge, "60|10|50|0");
    sql.rows("SELECT v, count(*) FROM t GROUP BY v ORDER BY v", "new|60 old|49950");
}
