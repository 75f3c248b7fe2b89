//! Tables whose metadata disagrees with itself or with their files, and paths that mistake a table for plain files.

use std::fs;

use serde_json::json;

use crate::support::iceberg::{Table, field};
use crate::support::{Db, Folder, NO_ROWS};

#[test]
fn a_path_that_covers_a_table_is_refused_and_one_inside_it_gets_a_notice() {
    let (mut table, folder) = (Table::new(2, &[field(1, "n", "long")]), Folder::new());
    let file = table.append(json!({"n": [1, 2]}));
    table.publish(&table.metadata());
    let data = file.local.parent().unwrap();
    for inside in [data, &data.join("*.parquet"), &file.local] {
        let db = Db::of(inside);
        db.check("SELECT n FROM t", [1, 2]);
        assert!(db.notices().contains("deletes are not applied"), "{}", db.notices());
    }
    fs::create_dir(folder.path().join("lake")).unwrap();
    std::os::unix::fs::symlink(table.root(), folder.path().join("lake/orders")).unwrap();
    for around in ["", "lake", "*", "lake/*", "**/*.parquet", "lake/*/data/*.parquet", "lake/orders/**"] {
        Db::of(folder.path().join(around)).fails("SELECT count(*) FROM t", &["Iceberg table", "lake/orders'"]);
    }
}

#[test]
fn other_stores_are_refused_by_name() {
    for path in ["hdfs://x/y", "hdfs://x/*.parquet", "hdfs://x/metadata/v1.metadata.json"] {
        Db::of(path).fails("FROM t", &[path, "the store 'hdfs' is not supported"]);
    }
}

#[test]
fn a_delete_that_names_its_file_applies_from_another_spec() {
    for version in [2, 3] {
        let fields = [field(1, "n", "long"), field(2, "k", "string")];
        let mut table = Table::partitioned_by(version, &fields, &[("identity", "k")]);
        let file = table.append(json!({"n": [1, 2], "k": ["a", "a"]}));
        table.repartition(&[]);
        let elsewhere = table.append(json!({"n": [3], "k": ["b"]})).with("file_path", file.path());
        let delete = match version {
            2 => table.position_deletes(&[(&elsewhere, &[0])]).with("referenced_data_file", file.path()),
            _ => table.vector(&elsewhere, &[0]),
        };
        table.commit([&delete]);
        table.db().check("SELECT n FROM t WHERE k = 'a'", [2]);
        table.db().check("SELECT count(*) FROM t", [2]);
    }
}

#[test]
fn nulls_that_a_partition_value_overlooks_are_read_and_never_pruned() {
    for (transform, ids) in [("identity", true), ("identity", false), ("truncate[1]", true), ("bucket[4]", false)] {
        let mut table =
            Table::partitioned_by(2, &[field(1, "n", "long"), field(2, "k", "string")], &[(transform, "k")]);
        let stray = table.file(json!({"n": [1, 2, 3], "k": ["a", null, null]})).partition_of(json!({"k": ["a"]}));
        let stray = if ids { stray.data() } else { stray.without_ids().data() };
        let sound = table.data(json!({"n": [4], "k": ["a"]}));
        table.commit([&stray, &sound]);
        table.delete_positions(&stray, &[2]);
        let mapping = json!([{"field-id": 1, "names": ["n"]}, {"field-id": 2, "names": ["k"]}]).to_string();
        let db = table.db_with(|metadata| metadata["properties"] = json!({"schema.name-mapping.default": mapping}));
        db.check("SELECT * FROM t", ["1|a", "2|NULL", "4|a"]);
        db.check("SELECT n FROM t WHERE k IS NULL", [2]);
        db.check("SELECT n FROM t WHERE k = 'a'", [1, 4]);
        db.check("SELECT n FROM t WHERE k = 'b'", NO_ROWS);
        db.check("SELECT k, count(*) FROM t GROUP BY k", ["a|2", "NULL|1"]);
        assert_eq!(db.funnel("SELECT n FROM t WHERE k IS NULL")["partition_pruned"], 1);
    }
}

#[test]
fn values_that_bounds_show_outside_a_partition_are_read() {
    for (kind, [a, b]) in [("string", [json!("1"), json!("2")]), ("long", [json!(1), json!(2)])] {
        for claimed in [&a, &b, &json!(null)] {
            let mut table = Table::partitioned_by(2, &[field(1, "k", kind)], &[("identity", "k")]);
            let stray = table.file(json!({"k": [a, b]})).partition_of(json!({"k": [claimed]})).data();
            let sound = [&a, &b].map(|value| table.data(json!({"k": [value]})));
            table.commit([&stray, &sound[0], &sound[1]]);
            table.db().check("SELECT k FROM t", [1, 1, 2, 2]);
            table.db().check("SELECT k FROM t WHERE k = '1'", [1, 1]);
            table.db().check("SELECT k FROM t WHERE k = '2'", [2, 2]);
        }
    }
}

#[test]
fn a_file_with_other_rows_than_its_entry_records_is_an_error() {
    for recorded in [1, 3] {
        let mut table = Table::new(2, &[field(1, "n", "long")]);
        let file = table.data(json!({"n": [1, 2]})).with("record_count", recorded);
        table.commit([&file]);
        table.db().fails("SELECT n FROM t", &[file.name(), "holds 2 rows"]);
    }
}
