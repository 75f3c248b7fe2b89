//! Filters on dictionary codes: what they skip, how often they evaluate, and what they must not get wrong.

use arrow::array::ArrayRef;
use serde_json::json;

use crate::support::iceberg::{Table, field};
use crate::support::{Db, Folder, Mode, NO_ROWS, layout, longs, texts};

/// Even numbers below `2 * distinct` as text, in turn, so that bounds never rule out an odd one.
fn even_codes(rows: usize, distinct: usize) -> ArrayRef {
    texts((0..rows).map(|row| Some(format!("code-{:04}", row % distinct * 2))))
}

#[test]
fn an_absent_value_reads_no_data_page() {
    let folder = Folder::new();
    let columns = [("s", even_codes(6_000, 50)), ("k", longs((0..6_000).map(|n| n % 50 * 2))), ("n", longs(0..6_000))];
    let db = folder.table(&columns, layout(2_000, 500)).tiny_batches(100);
    let plain = Mode::default().off("dictionary_pruning").off("dictionary_filters");
    for condition in
        ["s = 'code-0031'", "s IN ('code-0031', 'code-0033')", "s LIKE '%1'", "k % 2 = 1", "k = 31 AND n >= 0"]
    {
        let sql = format!("SELECT n FROM t WHERE {condition}");
        db.check(&sql, NO_ROWS);
        let funnel = db.funnel(&sql);
        assert_eq!((funnel["dictionary_pruned"], funnel["pages_read"]), (3, 0), "{condition}: {funnel:?}");
        let funnel = db.funnel_in(&plain, &sql);
        assert!(funnel["dictionary_pruned"] == 0 && funnel["pages_read"] >= 12, "{condition}: {funnel:?}");
    }
    db.check("SELECT n FROM t WHERE s = 'code-0031' OR n = 77", [77]);
}

#[test]
fn a_dictionary_is_evaluated_once_for_all_its_pages_and_batches() {
    let folder = Folder::new();
    let db = folder.table(&[("s", even_codes(8_000, 40))], layout(4_000, 200)).tiny_batches(64);
    for (condition, count) in [("s LIKE '%10'", 200), ("reverse(s) LIKE '2%'", 1_600)] {
        let sql = format!("SELECT count(*) FROM t WHERE {condition}");
        db.check(&sql, [count]);
        for mode in [Mode::default().batch_rows(64), Mode::default().batch_rows(64).off("dictionary_pruning")] {
            let funnel = db.funnel_in(&mode, &sql);
            assert_eq!(
                (funnel["dictionary_values_tested"], funnel["pages_read"]),
                (2 * 40, 40),
                "{mode:?}: {funnel:?}"
            );
        }
    }
}

#[test]
fn a_match_beyond_a_pages_code_width_is_not_a_narrow_code() {
    // A writer widens its codes as the dictionary grows: these pages have 8 bits, and the last has 9.
    let values = (0..2_048).map(|row| row % 256).chain(256..512);
    let folder = Folder::new();
    let columns = [("k", longs(values.clone())), ("s", texts(values.map(|value| Some(format!("v{value}")))))];
    let db = folder.table(
        &columns,
        layout(10_000, 256).set_statistics_enabled(parquet::file::properties::EnabledStatistics::None),
    );
    let db = db.tiny_batches(50);
    db.check("SELECT _pos FROM t WHERE k = 259", [2_051]);
    db.check("SELECT _pos FROM t WHERE s = 'v256'", [2_048]);
    db.check("SELECT _pos FROM t WHERE s IN ('v259', 'v300', 'v511')", [2_051, 2_092, 2_303]);
    db.check("SELECT count(*) FROM t WHERE k <> 259", [2_303]);
}

#[test]
fn values_in_plain_pages_after_a_full_dictionary_are_found() {
    let values = (0..3_000).map(|n| Some(format!("item-{:05}", n * 2))).chain([None, Some("item-00007".into())]);
    let folder = Folder::new();
    let db = folder
        .table(&[("s", texts(values))], layout(10_000, 100).set_dictionary_page_size_limit(2_000))
        .tiny_batches(33);
    db.check("SELECT _pos FROM t WHERE s = 'item-00007'", [3_001]);
    db.check("SELECT _pos FROM t WHERE s = 'item-00009' OR s IS NULL", [3_000]);
    db.check(
        "SELECT s FROM t WHERE s LIKE 'item-0%998'",
        ["item-00998", "item-01998", "item-02998", "item-03998", "item-04998", "item-05998"],
    );
    db.check("SELECT _pos FROM t WHERE s IN ('item-00002', 'item-05000')", [1, 2_500]);
    assert_eq!(db.funnel("SELECT s FROM t WHERE s = 'item-00009'")["dictionary_pruned"], 0);
}

#[test]
fn null_rows_pass_though_no_entry_does() {
    let folder = Folder::new();
    let db = folder.table(&[("s", texts([Some("on"), Some("on"), None, Some("on"), None, None]))], layout(4, 2));
    for condition in [
        "s IS NULL",
        "s IS DISTINCT FROM 'on'",
        "coalesce(s, 'off') = 'off'",
        "(s = 'on') IS NOT TRUE",
        "concat(s, '!') = '!'",
    ] {
        db.check(&format!("SELECT _pos FROM t WHERE {condition}"), [2, 4, 5]);
    }
    db.check("SELECT _pos FROM t WHERE s <> 'on'", NO_ROWS);
    db.check("SELECT _pos FROM t WHERE s NOT IN ('off', NULL)", NO_ROWS);
    db.check("SELECT _pos FROM t WHERE NOT (s = 'off')", [0, 1, 3]);
}

#[test]
fn a_volatile_filter_is_asked_for_each_row() {
    let folder = Folder::new();
    let db = folder.table(&[("k", longs([0; 2_000]))], layout(2_000, 2_000));
    // One verdict for the only entry would keep all rows or none. By chance, that happens once in 2^1999 runs.
    db.check("SELECT count(*) BETWEEN 1 AND 1999 FROM t WHERE k + random() < 0.5", [true]);
}

/// Rows 1 and 4 hold values on which a division and a cast fail.
fn with_bad_values(version: u8) -> (Table, crate::support::iceberg::File) {
    let mut table = Table::new(version, &[field(1, "n", "int"), field(2, "x", "int"), field(3, "s", "string")]);
    let file = table
        .append(json!({"n": [0, 1, 2, 3, 4, 5], "x": [5, 0, 2, 5, 0, null], "s": ["1", "one", "2", "1", "one", null]}));
    (table, file)
}

fn assert_no_error(db: &Db, guard: &str) {
    db.check(&format!("SELECT n FROM t WHERE {guard} 10 / x = 2"), [0, 3]);
    db.check(&format!("SELECT n FROM t WHERE {guard} CAST(s AS INT) = 2"), [2]);
    db.check(&format!("SELECT n FROM t WHERE {guard} 10 / x = 77"), NO_ROWS);
    db.check(&format!("SELECT n FROM t WHERE {guard} n / x = 1"), [2]);
}

#[test]
fn a_value_that_only_deleted_rows_hold_raises_no_error() {
    for version in [2, 3] {
        let (mut table, file) = with_bad_values(version);
        table.delete_positions(&file, &[1]);
        table.delete_keys(json!({"n": [4]}));
        assert_no_error(&table.db(), "");
    }
}

#[test]
fn a_value_that_only_filtered_rows_hold_raises_no_error() {
    let (table, _) = with_bad_values(2);
    let db = table.db();
    assert_no_error(&db, "n NOT IN (1, 4) AND");
    assert_no_error(&db, "x <> 0 AND");
    assert_no_error(&db, "s <> 'one' AND");
    assert_no_error(&db, "n + x <> n AND");
}

#[test]
fn a_guard_still_holds_when_cost_would_move_it_last() {
    // The guard drops one row in a thousand and the division nearly all, so measured cost favours the division.
    let folder = Folder::new();
    let columns = [("g", longs((0..20_000).map(|n| n % 1_000))), ("x", longs((0..20_000).map(|n| n % 1_000)))];
    for dictionary in [true, false] {
        let db = folder.table(&columns, layout(10_000, 500).set_dictionary_enabled(dictionary)).tiny_batches(100);
        db.check("SELECT count(*) FROM t WHERE g <> 0 AND 1000 / x = 500", [20]);
    }
}

#[test]
fn a_value_that_a_live_row_holds_raises_its_error() {
    let (mut table, file) = with_bad_values(3);
    table.delete_positions(&file, &[1]);
    let db = table.db();
    // No entry passes the second and the fourth, which must not hide the error.
    db.fails("SELECT n FROM t WHERE 10 / x = 2", &["division by zero"]);
    db.fails("SELECT n FROM t WHERE 10 / x = 77", &["division by zero"]);
    db.fails("SELECT n FROM t WHERE CAST(s AS INT) = 2", &["cast", "one"]);
    db.fails("SELECT n FROM t WHERE n >= 2 AND CAST(s AS INT) = 77", &["cast", "one"]);
}

#[test]
fn other_columns_are_read_only_where_a_row_survives() {
    let folder = Folder::new();
    let marks = texts((0..4_000).map(|row| Some(if row == 2_345 { "m" } else { ["a", "z"][row % 2] })));
    let db = folder.table(&[("s", marks), ("n", longs(0..4_000))], layout(4_000, 200)).tiny_batches(70);
    let sql = "SELECT n FROM t WHERE s = 'm'";
    db.check(sql, [2_345]);
    let funnel = db.funnel(sql);
    assert_eq!((funnel["pages_read"], funnel["filtered"], funnel["rows_returned"]), (20 + 1, 3_999, 1), "{funnel:?}");
}

#[test]
fn a_dictionary_longer_than_the_wanted_rows_is_tested_only_where_they_use_it() {
    let mut table = Table::new(3, &[field(1, "s", "string")]);
    let file = table.append(json!({"s": Vec::from_iter((0..3_000).map(|n| format!("entry-{n}")))}));
    table.delete_positions(&file, &Vec::from_iter((0..3_000).filter(|row| row % 300 != 0)));
    let (db, sql) = (table.db().tiny_batches(100), "SELECT s FROM t WHERE reverse(s) LIKE '009%'");
    db.check(sql, ["entry-900"]);
    assert_eq!(db.funnel_in(&Mode::default().off("dictionary_pruning"), sql)["dictionary_values_tested"], 10);
}

#[test]
fn a_dictionary_that_is_most_of_its_row_group_is_not_read_to_prune() {
    let folder = Folder::new();
    let unique = texts((0..4_000).map(|n| Some(format!("a value that no other row has: {:05}", n * 2))));
    let db = folder.table(&[("s", unique)], layout(4_000, 1_000)).tiny_batches(100);
    let sql = "SELECT count(*) FROM t WHERE s LIKE '%1'";
    db.check(sql, [0]);
    let funnel = db.funnel(sql);
    assert_eq!((funnel["dictionary_pruned"], funnel["row_groups_read"]), (0, 1), "{funnel:?}");
}
