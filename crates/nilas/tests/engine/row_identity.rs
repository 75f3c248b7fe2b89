//! What the hidden columns hold: `_deleted`, `_file`, `_pos` and `_row_id`.

use serde_json::json;

use crate::support::iceberg::{Table, field};
use crate::support::{Folder, layout, longs};

#[test]
fn the_deleted_flag_stands_beside_all_rows() {
    for version in [2, 3] {
        let mut table = Table::new(version, &[field(1, "n", "int")]);
        let file = table.file(json!({"n": [10, 11, 12, 13, 14, 15]})).layout(layout(2, 2)).data();
        table.commit([&file]);
        table.delete_positions(&file, &[0, 1, 3]);
        table.delete_keys(json!({"n": [13, 15]}));
        let db = table.db();
        db.check("SELECT * FROM t", [12, 14]);
        db.check("SELECT n, _deleted FROM t", ["10|true", "11|true", "12|false", "13|true", "14|false", "15|true"]);
        db.check("SELECT * FROM t WHERE _deleted", [10, 11, 13, 15]);
        db.check("SELECT _pos FROM t WHERE NOT _deleted AND n > 12", [4]);
        db.check("SELECT n FROM t WHERE _deleted OR n = 12", [10, 11, 12, 13, 15]);
        db.check("SELECT _deleted, count(*) FROM t GROUP BY 1", ["true|4", "false|2"]);
        db.check("SELECT count(*) FROM t WHERE _deleted", [4]);
    }
}

#[test]
fn file_and_position_name_each_live_row() {
    let mut table = Table::new(2, &[field(1, "n", "int")]);
    table.location = "/where/it/was/written".into();
    let (first, second) = (table.append(json!({"n": [5, 6, 7]})), table.append(json!({"n": [8, 9]})));
    table.delete_positions(&first, &[1]);
    let db = table.db();
    db.check("SELECT n, _pos FROM t", ["5|0", "7|2", "8|0", "9|1"]);
    db.check(
        "SELECT _file, count(*) FROM t GROUP BY 1",
        [format!("{}|2", first.path()), format!("{}|2", second.path())],
    );
    db.check(&format!("SELECT * FROM t WHERE _file = '{}' AND _pos >= 1", second.path()), [9]);
    db.check("SELECT _pos FROM t WHERE n = 7", [2]);
}

#[test]
fn row_ids_are_inherited_or_stored_and_survive_rewrites() {
    let mut table = Table::new(3, &[field(1, "n", "int")]);
    let (first, second) = (table.data(json!({"n": [100, 101]})), table.data(json!({"n": [102, 103, 104]})));
    table.commit([&first, &second]);
    table.delete_positions(&second, &[1]);
    table.db().check("SELECT n, _row_id FROM t", ["100|0", "101|1", "102|2", "104|4"]);

    let rewritten = table.file(json!({"n": [101, 200, 100]})).row_ids(json!([1, null, 0])).data();
    table.replace([&first], [&rewritten]);
    let db = table.db();
    db.check("SELECT n, _row_id FROM t", ["100|0", "101|1", "102|2", "104|4", "200|6"]);
    db.check("SELECT * FROM t WHERE _row_id IN (0, 6)", [100, 200]);
}

#[test]
fn rows_from_before_version_3_have_no_id_until_a_commit_assigns_one() {
    let mut table = Table::new(2, &[field(1, "n", "int")]);
    table.append(json!({"n": [1, 2]}));
    table.version = 3;
    table.db().check("SELECT n, _row_id FROM t", ["1|NULL", "2|NULL"]);
    table.append(json!({"n": [3]}));
    table.db().check("SELECT n, _row_id FROM t", ["3|0", "1|1", "2|2"]);
}

#[test]
fn positions_in_a_plain_file_count_pruned_rows() {
    let folder = Folder::new();
    let db = folder.table(&[("n", longs(1_000..1_100))], layout(30, 7));
    db.check("SELECT _pos, _file LIKE '%t.parquet' FROM t WHERE n IN (1029, 1083)", ["29|true", "83|true"]);
    db.check("SELECT * FROM t WHERE _pos = 61", [1_061]);
}
