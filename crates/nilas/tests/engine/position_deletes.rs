//! Position delete files and deletion vectors.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use crate::support::iceberg::{File, Table, field};
use crate::support::{Mode, NO_ROWS, layout};

fn table(version: u8) -> Table {
    Table::new(version, &[field(1, "n", "long")])
}

fn numbers(table: &Table, values: std::ops::Range<i64>) -> File {
    table.data(json!({"n": Vec::from_iter(values)}))
}

#[test]
fn delete_files_overlap_and_name_several_data_files() {
    let mut table = table(2);
    let (low, high, spared) = (numbers(&table, 0..6), numbers(&table, 100..106), numbers(&table, 200..202));
    // Unlike an equality delete, this one applies to the data of its own commit.
    table.commit([&low, &high, &spared, &table.position_deletes(&[(&low, &[0, 1, 1]), (&high, &[5])])]);
    table.commit([&table.position_deletes(&[(&low, &[1, 4]), (&high, &[0, 2, 5])]).without_metrics()]);
    table.commit([&table.position_deletes(&[(&high, &[2, 3])]).with("referenced_data_file", high.path())]);
    let db = table.db();
    db.check("SELECT n FROM t", [2, 3, 5, 101, 104, 200, 201]);
    db.check("SELECT count(*) FROM t", [7]);
    db.check("SELECT min(n), max(n) FROM t WHERE n < 200", ["2|104"]);
    assert_eq!(db.funnel("SELECT n FROM t")["position_deleted"], 7);
}

#[test]
fn a_delete_older_than_the_data_does_not_apply() {
    let mut table = table(2);
    let file = numbers(&table, 0..3);
    table.delete_positions(&file, &[0]);
    table.commit([&file]);
    table.db().check("SELECT n FROM t", [0, 1, 2]);
}

#[test]
fn positions_count_the_row_groups_and_pages_that_are_skipped() {
    for version in [2, 3] {
        let mut table = table(version);
        let file = table.file(json!({"n": Vec::from_iter(0..70_000)})).layout(layout(9_000, 700)).data();
        table.commit([&file]);
        table.delete_positions(&file, &Vec::from_iter((0..40).chain([8_999, 9_000, 65_535, 65_536, 69_999])));
        let db = table.db().tiny_batches(333);
        db.check("SELECT n FROM t WHERE n BETWEEN 8998 AND 9001", [8_998, 9_001]);
        db.check("SELECT n, _pos FROM t WHERE n BETWEEN 65534 AND 65537", ["65534|65534", "65537|65537"]);
        db.check("SELECT count(*), max(n) FROM t WHERE n >= 65000", ["4997|69998"]);
        db.check("SELECT count(*) FROM (SELECT n FROM t LIMIT 45)", [45]);
        db.check("SELECT n FROM t ORDER BY n LIMIT 1", [40]);
        let funnel = db.funnel("SELECT n FROM t WHERE n = 65537");
        assert_eq!((funnel["statistics_pruned"], funnel["pages_read"] <= 4), (7, true), "{funnel:?}");
    }
}

#[test]
fn deletes_of_a_file_that_is_gone_remove_nothing() {
    for version in [2, 3] {
        let mut table = table(version);
        let input = numbers(&table, 0..30);
        table.commit([&input]);
        table.delete_positions(&input, &[0, 1, 2, 3]);
        table.replace([&input], [&numbers(&table, 4..30).with_sequence(1)]);
        table.db().check("SELECT count(*) FROM t", [26]);
        table.db().check("SELECT min(n) FROM t", [4]);
    }
}

#[test]
fn positions_past_the_end_of_a_file_remove_nothing() {
    for version in [2, 3] {
        let mut table = table(version);
        let file = numbers(&table, 0..3);
        table.commit([&file]);
        // The last has the low 32 bits of a live row.
        table.delete_positions(&file, &[0, 3, (1 << 32) + 1]);
        table.db().check("SELECT n FROM t", [1, 2]);
        table.db().check("SELECT count(*) FROM t", [2]);
    }
}

#[test]
fn vectors_of_every_container_kind_share_a_puffin_file() {
    const ROWS: u64 = 140_000;
    let mut table = table(3);
    let (large, small, emptied) = (numbers(&table, 0..ROWS as i64), numbers(&table, -3..0), numbers(&table, -9..-7));
    table.commit([&large, &small, &emptied]);
    // A bitmap, then runs that start before its end, then a sparse array.
    let deleted: BTreeSet<u64> =
        (1..65_000).step_by(2).chain(65_500..90_000).chain(100_000..131_072).chain([131_073, ROWS - 1]).collect();
    table.commit(&table.vectors(&[(&small, &[0]), (&large, &Vec::from_iter(deleted.clone())), (&emptied, &[0, 1])]));
    let live: Vec<i64> = (0..ROWS).filter(|n| !deleted.contains(n)).map(|n| n as i64).chain([-2, -1]).collect();
    let db = table.db().tiny_batches(1_001);
    db.check(
        "SELECT count(*), sum(n), min(n), max(n) FROM t",
        [format!("{}|{}|-2|139998", live.len(), live.iter().sum::<i64>())],
    );
    db.check("SELECT count(*) FROM t", [live.len()]);
    db.check("SELECT n FROM t WHERE n BETWEEN 131070 AND 131074", [131_072, 131_074]);
    db.check("SELECT n FROM t WHERE n < -5", NO_ROWS);
}

#[test]
fn a_vector_and_equality_deletes_may_remove_the_same_row() {
    let mut table = table(3);
    let file = numbers(&table, 10..16);
    table.commit([&file]);
    table.delete_keys(json!({"n": [11, 14]}));
    table.delete_positions(&file, &[1, 2]);
    let db = table.db();
    db.check("SELECT n FROM t", [10, 13, 15]);
    db.check("SELECT count(*) FROM t", [3]);
    let funnel = db.funnel("SELECT n FROM t");
    assert_eq!((funnel["position_deleted"], funnel["equality_deleted"], funnel["rows_returned"]), (2, 1, 3));
}

#[test]
fn a_vector_takes_the_place_of_its_files_position_deletes() {
    let mut table = table(2);
    let (first, second) = (numbers(&table, 0..3), numbers(&table, 10..13));
    table.commit([&first, &second]);
    table.commit([&table.position_deletes(&[(&first, &[0]), (&second, &[0])])]);
    table.version = 3;
    // A writer would carry position 0 over. Leaving it out shows which of the two is read.
    let vector = table.delete_positions(&first, &[1]);
    table.db().check("SELECT n FROM t", [0, 2, 11, 12]);
    table.replace([&vector], [&table.vector(&first, &[1, 2])]);
    table.db().check("SELECT n FROM t", [0, 11, 12]);
    table.db().check("SELECT count(*) FROM t", [3]);
}

#[test]
fn a_vector_is_found_without_the_puffin_wrapper() {
    let mut table = table(3);
    let file = numbers(&table, 0..4);
    let vector = table.vector(&file, &[2]);
    let size = vector.record["content_size_in_bytes"].as_u64().unwrap() as usize;
    fs::write(&vector.local, &fs::read(&vector.local).unwrap()[4..4 + size]).unwrap();
    table.commit([&file, &vector.with("content_offset", 0).with("file_size_in_bytes", size)]);
    table.db().check("SELECT n FROM t", [0, 1, 3]);
}

#[test]
fn a_row_group_without_a_live_row_is_not_read() {
    let mut table = table(3);
    let file = table.file(json!({"n": Vec::from_iter(0..30)})).layout(layout(10, 10)).data();
    table.commit([&file]);
    table.delete_positions(&file, &Vec::from_iter(1..29));
    let db = table.db();
    db.check("SELECT n FROM t", [0, 29]);
    let funnel = db.funnel("SELECT n FROM t");
    assert_eq!((funnel["deletes_pruned"], funnel["row_groups_read"]), (1, 2));
}

#[test]
fn deletes_are_asked_for_once_a_batch() {
    let mut table = table(3);
    let file = numbers(&table, 0..4_000);
    table.commit([&file]);
    table.delete_positions(&file, &Vec::from_iter((0..4_000).step_by(10)));
    let funnel = table.db().funnel_in(&Mode::default().batch_rows(1_000), "SELECT n FROM t");
    assert_eq!(funnel["position_deleted"], 400);
    assert!((1..=4).contains(&funnel["delete_ranges"]), "{funnel:?}");
}

#[test]
fn positions_over_the_memory_limit_are_refused() {
    for version in [2, 3] {
        let mut table = table(version);
        let file = numbers(&table, 0..2);
        table.commit([&file]);
        // One position in each of many containers is the form that takes most memory.
        table.delete_positions(&file, &Vec::from_iter((0..60_000).map(|n| n << 16)));
        let db = table.db();
        let message = db.run(&Mode::default().memory_limit(256 << 10), "SELECT n FROM t").unwrap_err().to_lowercase();
        assert!(message.contains("delet") && message.contains("memory"), "{message}");
        assert_eq!(db.rows_in(&Mode::default().memory_limit(64 << 20), "SELECT n FROM t"), ["1"]);
    }
}
