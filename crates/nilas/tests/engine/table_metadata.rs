//! Finding a table's current snapshot, counting from metadata, and refusing only what a query needs.

use std::fs;
use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::support::iceberg::{Table, field, snapshot_id};
use crate::support::{Db, Folder, NO_ROWS};

fn table(version: u8) -> Table {
    Table::new(version, &[field(1, "n", "long")])
}

#[test]
fn version_1_is_read_from_a_manifest_list_or_inline_manifests() {
    for inline in [false, true] {
        let mut table = Table::partitioned_by(1, &[field(1, "n", "long")], &[("truncate[10]", "n")]);
        (table.inline_manifests, table.deflate) = (inline, true);
        let files = table.partitioned(json!({"n": [1, 2, 11, 21]}));
        table.commit(&files);
        table.replace([&files[1]], [&table.data(json!({"n": [31]}))]);
        let db = table.db();
        db.check("SELECT n FROM t", [1, 2, 21, 31]);
        db.check("SELECT count(*) FROM t", [4]);
        assert_eq!(db.funnel("SELECT n FROM t WHERE n = 21")["files_read"], 1);
    }
}

#[test]
fn files_from_before_an_upgrade_are_older_than_every_delete() {
    let mut table = table(1);
    let file = table.append(json!({"n": [1, 2, 3]}));
    table.version = 2;
    table.commit([
        &table.equality_deletes(json!({"n": [1]})).with_sequence(1),
        &table.position_deletes(&[(&file, &[2])]),
    ]);
    table.db().check("SELECT n FROM t", [2]);
}

#[test]
fn without_a_hint_the_highest_version_is_read_gzipped_or_not() {
    let mut table = table(2);
    for (version, name) in [(9, "v9.metadata.json"), (10, "v10.gz.metadata.json"), (11, "v11.metadata.json.gz")] {
        table.append(json!({"n": [version]}));
        let mut bytes = table.metadata().to_string().into_bytes();
        if name.contains("gz") {
            let mut encoder = GzEncoder::new(Vec::new(), Default::default());
            encoder.write_all(&bytes).unwrap();
            bytes = encoder.finish().unwrap();
        }
        table.put(name, bytes);
        let db = Db::of(table.root());
        db.check("SELECT max(n) FROM t", [version]);
        assert!(db.notices().contains(name), "{}", db.notices());
    }
}

#[test]
fn versions_that_a_catalog_named_are_ordered_by_number() {
    let mut table = table(2);
    for (n, name) in [(1, "00009-ffffffff"), (2, "00010-00000000")] {
        table.append(json!({"n": [n]}));
        table.put(&format!("{name}-1111-4222-8333-444444444444.metadata.json"), table.metadata().to_string());
    }
    Db::of(table.root()).check("SELECT n FROM t", [1, 2]);
}

#[test]
fn a_stale_hint_gives_way_to_the_newest_version_and_says_so() {
    let mut table = table(2);
    let mut versions = Vec::new();
    for n in 1..=3 {
        table.append(json!({"n": [n]}));
        versions.push(table.put(&format!("v{n}.metadata.json"), table.metadata().to_string()));
    }
    for hint in ["1", "", "no number"] {
        table.put("version-hint.text", hint);
        let db = Db::of(table.root());
        db.check("SELECT n FROM t", [1, 2, 3]);
        assert!(db.notices().contains("v3.metadata.json"), "hint {hint:?}: {}", db.notices());
    }
    table.put("version-hint.text", "3\n");
    assert_eq!(Db::of(table.root()).notices(), "");
    Db::of(&versions[1]).check("SELECT n FROM t", [1, 2]);
}

#[test]
fn a_moved_table_is_read_where_it_lies() {
    for (version, location) in [(2, "file:/gone/warehouse/t"), (3, "file:///gone/t"), (2, "/gone/t")] {
        let mut table = table(version);
        table.location = location.to_owned();
        let file = table.append(json!({"n": [1, 2, 3]}));
        table.delete_positions(&file, &[0]);
        table.delete_keys(json!({"n": [3]}));
        table.db().check("SELECT n FROM t", [2]);
    }
}

#[test]
fn a_copied_table_reads_its_own_files_and_not_the_originals() {
    let mut table = table(2);
    let file = table.append(json!({"n": [1, 2, 3]}));
    table.delete_positions(&file, &[1]);
    table.publish(&table.metadata());
    let copy = Folder::new();
    for folder in ["data", "metadata"] {
        fs::create_dir(copy.path().join(folder)).unwrap();
        for entry in fs::read_dir(table.root().join(folder)).unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), copy.path().join(folder).join(entry.file_name())).unwrap();
            fs::write(entry.path(), "spoilt").unwrap();
        }
    }
    Db::of(copy.path()).check("SELECT n FROM t", [1, 3]);
}

#[test]
fn recorded_paths_are_not_decoded() {
    let mut table = table(2);
    table.location = format!("file://{}", table.location);
    let file = table.file(json!({"n": [1, 2]})).named("size=50%25 off%2Fa+b/part #1?[x].parquet").data();
    table.commit([&file]);
    table.delete_positions(&file, &[1]);
    table.db().check("SELECT n, _file FROM t", [format!("1|{}", file.path())]);
}

#[test]
fn a_snapshot_needs_no_operation_or_summary() {
    let mut table = table(2);
    table.append(json!({"n": [4, 5]}));
    table
        .db_with(|metadata| metadata["snapshots"][0]["summary"] = json!({"engine": "other"}))
        .check("SELECT n FROM t", [4, 5]);
    let db = table.db_with(|metadata| drop(metadata["snapshots"][0].as_object_mut().unwrap().remove("summary")));
    db.check("SELECT n FROM t", [4, 5]);
}

#[test]
fn a_rolled_back_table_has_its_old_rows_and_its_current_schema() {
    let mut table = table(2);
    table.append(json!({"n": [1, 2]}));
    table.delete_keys(json!({"n": [1]}));
    table.evolve(&[field(1, "m", "long"), field(2, "extra", "int")]);
    table.append(json!({"m": [3]}));
    let db = table.db_with(|metadata| metadata["current-snapshot-id"] = json!(snapshot_id(1)));
    db.check("SELECT m, extra FROM t", ["1|NULL", "2|NULL"]);
}

#[test]
fn two_versions_in_one_session_keep_their_own_deletes() {
    let mut table = table(2);
    let file = table.append(json!({"n": [1, 2, 3, 4, 5]}));
    table.commit([&table.equality_deletes(json!({"n": [1]})), &table.position_deletes(&[(&file, &[1])])]);
    let earlier = table.publish(&table.metadata());
    table.commit([&table.equality_deletes(json!({"n": [3]})), &table.position_deletes(&[(&file, &[3])])]);
    let db = table.db().and("earlier", earlier);
    db.check("SELECT n FROM t", [5]);
    db.check("SELECT n FROM earlier", [3, 4, 5]);
    db.check("SELECT n FROM t", [5]);
}

#[test]
fn tables_without_rows_are_empty() {
    let mut table = table(2);
    for current in [json!(-1), Value::Null] {
        let db = table.db_with(|metadata| metadata["current-snapshot-id"] = current);
        db.check("SELECT count(*), sum(n) FROM t", ["0|NULL"]);
        db.check("SELECT * FROM t", NO_ROWS);
    }
    table.commit([]);
    // Without a total, an empty append looks just like a manifest list that was cut to its header.
    table.db().fails("SELECT count(*) FROM t", &["cut short"]);
    let db = table.db_with(|metadata| metadata["snapshots"][0]["summary"]["total-records"] = json!("0"));
    db.check("SELECT count(*) FROM t", [0]);
    let file = table.append(json!({"n": [1]}));
    table.replace([&file], [&table.data(json!({"n": []}))]);
    table.db().check("SELECT count(*) FROM t", [0]);
    table.db().check("SELECT * FROM t", NO_ROWS);
}

#[test]
fn binding_reads_the_metadata_file_only() {
    let mut table = table(2);
    table.append(json!({"n": [1]}));
    fs::remove_file(table.manifest_list()).unwrap();
    table.db().check("SELECT 1", [1]);
    assert_eq!(table.db().rows("DESCRIBE t").len(), 1);
}

#[test]
fn a_count_without_deletes_opens_no_data_file() {
    let mut table = table(2);
    let files = [table.append(json!({"n": [1, 2, null]})), table.append(json!({"n": [4]}))];
    // The summary is a writer's remark, and proves nothing.
    let db = table.db_with(|metadata| metadata["snapshots"][1]["summary"]["total-records"] = json!("99"));
    db.check("SELECT count(*), count(n) FROM t", ["4|3"]);
    db.check("SELECT count(*) FROM t WHERE n > 1", [2]);
    files.iter().for_each(|file| fs::remove_file(&file.local).unwrap());
    assert_eq!(Db::of(table.root()).rows("SELECT count(*) FROM t"), ["4"]);
}

#[test]
fn a_count_opens_only_the_files_whose_deletes_leave_it_in_doubt() {
    let mut table = table(3);
    let keyed = table.append(json!({"n": [1, 1, 2]}));
    table.delete_keys(json!({"n": [1]}));
    let (vectored, plain) = (table.append(json!({"n": [5, 6, 7]})), table.append(json!({"n": [8, 9]})));
    table.commit(&table.vectors(&[(&vectored, &[0]), (&keyed, &[0])]));
    let db = table.db();
    db.check("SELECT count(*) FROM t", [5]);
    fs::remove_file(plain.local).unwrap();
    let funnel = db.funnel("SELECT count(*) FROM t");
    assert_eq!((funnel["files_counted"], funnel["files_read"]), (2, 1));
}

#[test]
fn other_file_formats_and_encrypted_files_are_refused_when_reached() {
    let cases = [
        ("file_format", json!("ORC"), "orc"),
        ("file_format", json!("avro"), "avro"),
        ("key_metadata", json!([1, 2]), "encrypt"),
    ];
    for (key, value, word) in cases {
        let mut table = table(2);
        table.append(json!({"n": [1, 2]}));
        let foreign = table.data(json!({"n": [50]})).with(key, value.clone());
        table.commit([&foreign]);
        table.db().fails("SELECT n FROM t", &[word, foreign.name()]);
        assert_eq!(table.db().rows("SELECT n FROM t WHERE n < 10"), ["1", "2"]);
        assert_eq!(table.db().rows("SELECT count(*) FROM t"), ["3"]);

        let deletes = table.equality_deletes(json!({"n": [2]})).with(key, value);
        table.replace([&foreign], [&deletes, &table.data(json!({"n": [70]}))]);
        table.db().fails("SELECT n FROM t", &[word, deletes.name()]);
        assert_eq!(table.db().rows("SELECT n FROM t WHERE n > 10"), ["70"]);
    }
}

#[test]
fn an_encrypted_manifest_is_refused() {
    let mut table = table(2);
    table.append(json!({"n": [1]}));
    table.listings().for_each(|listing| listing["key_metadata"] = json!([7]));
    table.append(json!({"n": [2]}));
    table.db().fails("SELECT n FROM t", &["encrypt"]);
}

#[test]
fn a_column_of_a_type_we_lack_is_refused_when_asked_for() {
    let mut table =
        Table::new(3, &[field(1, "n", "long"), field(2, "payload", "variant"), field(3, "nothing", "unknown")]);
    table.append(json!({"n": [1], "payload": [{"metadata": "010000", "value": "0c2a"}]}));
    let db = table.db();
    db.check("SELECT n, nothing IS NULL FROM t", ["1|true"]);
    db.check("SELECT count(*) FROM t", [1]);
    for sql in ["SELECT * FROM t", "SELECT payload FROM t", "SELECT n FROM t WHERE payload IS NULL"] {
        db.fails(sql, &["variant", "payload"]);
    }
}

#[test]
fn the_other_fields_of_a_struct_with_such_a_type_can_be_read() {
    let payload = json!({"id": 4, "name": "payload", "required": true, "type": "variant"});
    let inner = json!({"type": "struct", "fields": [field(3, "a", "long"), payload]});
    let outer = json!({"type": "struct", "fields": [field(2, "inner", inner), field(5, "b", "string")]});
    let mut table = Table::new(3, &[field(1, "s", outer), field(6, "n", "long")]);
    let payload = json!({"metadata": "010000", "value": "0c2a"});
    table.append(json!({"s": [{"inner": {"a": 7, "payload": payload}, "b": "x"}, null], "n": [1, 2]}));
    let db = table.db();
    db.check("SELECT s.inner.a, s.b FROM t", ["7|x", "NULL|NULL"]);
    db.check("SELECT n FROM t WHERE s.b = 'x'", [1]);
    db.check("SELECT max(u.s.inner.a) FROM (SELECT * FROM t) u JOIN t ON t.s.b = u.s.b GROUP BY t.n", [7]);
    for part in ["s", "s.inner", "s.b, s.inner.payload", "s.b, s"] {
        db.fails(&format!("SELECT {part} FROM t"), &["variant", "'s'"]);
    }
    db.fails("SELECT s.b FROM t WHERE s.inner.payload IS NULL", &["variant", "'s'"]);
}

#[test]
fn a_later_format_version_is_refused() {
    table(2).db_with(|metadata| metadata["format-version"] = json!(9)).fails("SELECT * FROM t", &["version", "9"]);
}
