//! The metadata tables. `tests/history` holds them against PyIceberg's.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::{evolving, with_history};
use crate::support::iceberg::{Table, field, struct_of};
use crate::support::{Db, NO_ROWS};

#[test]
fn snapshots_history_and_refs_show_a_rollback() {
    let table = evolving();
    let db = with_history(&table, &[1, 3, 2]);
    db.check(
        r#"SELECT committed_at, snapshot_id, parent_id, operation FROM "t$snapshots" WHERE snapshot_id < 7003"#,
        ["2025-06-15T15:06:40.001Z|7001|NULL|append", "2025-06-15T15:06:40.002Z|7002|7001|overwrite"],
    );
    db.check(
        "SELECT * FROM T$History",
        [
            "2024-01-01T00:00:00Z|7001|NULL|true",
            "2024-01-02T00:00:00Z|7003|7002|false",
            "2024-01-03T00:00:00Z|7002|7001|true",
        ],
    );
    db.check(
        r#"SELECT * FROM public."t$refs""#,
        ["audit|BRANCH|7001|NULL|2|7", "it's old|TAG|7001|5|NULL|NULL", "main|BRANCH|7002|NULL|NULL|NULL"],
    );
    db.check(r#"SELECT count(*), max("t$refs".snapshot_id) FROM "t$refs""#, ["3|7002"]);
    db.fails(r#"SELECT * FROM "t$history" VERSION AS OF 7001"#, &["takes no AS OF"]);
}

#[test]
fn files_and_partitions_span_every_spec_and_kind_of_delete() {
    let fields =
        [field(1, "id", "long"), field(2, "at", "timestamp"), field(3, "s", struct_of(&[field(4, "x", "int")]))];
    let mut table = Table::partitioned_by(3, &fields, &[("month", "at")]);
    let march = table.append(json!({"id": [1, 2], "at": ["2024-03-01T00:00:00", "2024-03-09T00:00:00"]}));
    table.delete_positions(&march, &[1]);
    table.repartition(&[("day", "at"), ("truncate[10]", "id")]);
    table.append(json!({"id": [15], "at": [null]}));
    let day = json!({"id": [27], "at": ["2024-05-06T07:00:00"]});
    table.append(day.clone());
    table.commit([&table.file(json!({"id": [27]})).partition_of(day).equality_deletes(&["id"])]);
    let db = table.db();
    db.check(
        "SELECT content, file_format, spec_id, partition, record_count, equality_ids, first_row_id FROM t$files",
        [
            "0|PARQUET|0|{p1000: 650, p1001: NULL, p1002: NULL}|2|NULL|0",
            "1|PUFFIN|0|{p1000: 650, p1001: NULL, p1002: NULL}|1|NULL|NULL",
            "0|PARQUET|1|{p1000: NULL, p1001: NULL, p1002: 10}|1|NULL|2",
            "0|PARQUET|1|{p1000: NULL, p1001: 2024-05-06, p1002: 20}|1|NULL|3",
            "2|PARQUET|1|{p1000: NULL, p1001: 2024-05-06, p1002: 20}|1|[1]|NULL",
        ],
    );
    db.check(
        "SELECT file_path, file_size_in_bytes, readable_metrics.at.upper_bound, value_counts[1] FROM t$files VERSION AS OF 7001",
        [format!("{}|{}|2024-03-09T00:00:00|2", march.path(), fs::metadata(march.path()).unwrap().len())],
    );
    db.check("SELECT referenced_data_file FROM t$files WHERE content_offset > 0", [march.path()]);
    db.check(
        "SELECT * EXCLUDE (partition, total_data_file_size_in_bytes, last_updated_at, partition_label) FROM t$partitions",
        ["0|2|1|1|1|0|0|7002", "1|1|1|0|0|0|0|7003", "1|1|1|0|0|1|1|7005"],
    );
    db.check(
        "SELECT regexp_replace(partition_label, '[^/=]+=', '', 'g') FROM t$partitions",
        ["2024-03", "NULL/10", "2024-05-06/20"],
    );
    let summaries = "[{contains_null: false, contains_nan: false, lower_bound: 2024-03, upper_bound: 2024-03}]";
    db.check(
        "SELECT * EXCLUDE (path, length) FROM t$manifests VERSION AS OF 7002",
        [format!("0|0|7001|1|0|0|0|0|0|{summaries}"), format!("1|0|7002|0|0|0|1|0|0|{summaries}")],
    );
    db.check("SELECT (SELECT count(*) FROM t$files), (SELECT count(*) FROM t$files VERSION AS OF 7002)", ["5|2"]);
}

#[test]
fn a_table_without_a_snapshot_has_empty_ones() {
    let table = Table::partitioned_by(2, &[field(1, "id", "long")], &[("bucket[2]", "id")]);
    for subject in ["snapshots", "history", "refs", "manifests", "files", "partitions"] {
        table.db().check(&format!("SELECT * FROM t${subject}"), NO_ROWS);
    }
}

#[test]
fn a_real_table_of_the_name_wins() {
    let table = evolving();
    let file = table.data(json!({"key": [77]}));
    let db = table.db().and("t$files", file.path()).and("plain", file.path());
    db.check("SELECT * FROM t$files", [77]);
    db.check("WITH t$refs AS (SELECT 5) SELECT * FROM t$refs", [5]);
    db.fails("SELECT * FROM plain$files", &["in table 'plain'", "only an Iceberg table"]);
    db.fails("SELECT * FROM t$file", &["no table named 't$file'"]);
    db.fails("SELECT * FROM u$files", &["no table named 'u'"]);

    let metadata = table.publish(&table.metadata());
    let sql = format!("SELECT count(*) FROM '{}$snapshots'", metadata.display());
    db.check(&sql, [3]);
    fs::copy(file.path(), format!("{}$snapshots", metadata.display())).unwrap();
    db.check(&sql, [1]);
}

#[test]
fn a_damaged_manifest_is_named() {
    let table = evolving();
    let manifest = &table.manifest_paths()[0];
    fs::write(manifest, &fs::read(manifest).unwrap()[..100]).unwrap();
    for subject in ["files", "partitions"] {
        table.db().fails(&format!("SELECT * FROM t${subject}"), &["damaged", manifest.to_str().unwrap()]);
    }
}

#[test]
fn sparks_files_add_up_to_its_totals() {
    let tables = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/spark")).unwrap();
    for table in tables.map(|table| table.unwrap().path()) {
        let db = Db::of(&table);
        let totals = db.rows(
            "SELECT summary['total-records'], summary['total-data-files'], summary['total-position-deletes'],
                    summary['total-delete-files']
             FROM t$snapshots JOIN t$refs USING (snapshot_id) WHERE name = 'main'",
        );
        let from_files = "SELECT sum(record_count) FILTER (WHERE content = 0), count(*) FILTER (WHERE content = 0),
            coalesce(sum(record_count) FILTER (WHERE content = 1), 0), count(*) FILTER (WHERE content > 0) FROM t$files";
        let from_partitions = "SELECT sum(record_count), sum(file_count), sum(position_delete_record_count),
            sum(position_delete_file_count) FROM t$partitions";
        assert_eq!([db.rows(from_files), db.rows(from_partitions)], [totals.clone(), totals], "{}", table.display());
        assert!(!db.rows("SELECT * FROM t$files").is_empty() && !db.rows("SELECT * FROM t$manifests").is_empty());
    }
}
