//! Declared ranges: the proof against brute force, the cases that it must prove, and false declarations.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int8Array, TimestampMicrosecondArray};
use parquet::file::properties::EnabledStatistics;
use rand::Rng;

use super::{agrees, merge};
use crate::support::{Db, Folder, Mode, for_each_seed, layout, longs, pick};

const MINUTE: i64 = 60_000_000;
const NEW_YEAR: i64 = 1_767_225_600_000_000;

/// The folder as `r`, with these options.
fn declare(folder: &Folder, keys: &str, splits: &str) -> Db {
    let (path, splits) = (folder.path().display(), splits.replace('\'', "''"));
    let options = format!("OPTIONS ('range.keys' '{keys}', 'range.splits' '{splits}')");
    Db::of(folder.path()).after(format!("CREATE EXTERNAL TABLE r STORED AS PARQUET LOCATION '{path}' {options}"))
}

type Row = Vec<Option<i8>>;

fn compare(orders: &[(bool, bool)], a: &Row, b: &Row) -> Ordering {
    let rank = |(value, &(descending, nulls_first)): (&Option<i8>, &(bool, bool))| match value {
        None if nulls_first => i32::MIN,
        None => i32::MAX,
        Some(value) => i32::from(*value) * if descending { -1 } else { 1 },
    };
    a.iter().zip(orders).map(rank).cmp(b.iter().zip(orders).map(rank))
}

/// The files hold every row of a small domain and no statistics, so the declaration is all that can be proven from.
#[test]
fn the_proof_agrees_with_brute_force() {
    const SPLITS: [Option<i8>; 7] = [None, Some(-128), Some(-3), Some(0), Some(2), Some(3), Some(127)];
    let domain = [&SPLITS[..], &[-127, -4, -2, -1, 1, 4, 126].map(Some)].concat();
    let (mut proven, mut refused) = (0, 0);
    for_each_seed(60, |_, random| {
        let names = &["a", "b", "c"][..pick(random, &[1, 2, 2, 2, 3])];
        let orders = Vec::from_iter(names.iter().map(|_| (random.random(), random.random())));
        let mut splits: Vec<Row> =
            (0..random.random_range(1..3)).map(|_| names.iter().map(|_| pick(random, &SPLITS)).collect()).collect();
        splits.sort_by(|a, b| compare(&orders, a, b));
        splits.dedup();
        let longer = |rows: Vec<Row>| {
            Vec::from_iter(rows.iter().flat_map(|row| domain.iter().map(move |it| [row, &[*it][..]].concat())))
        };
        let rows = names.iter().fold(vec![Vec::new()], |rows, _| longer(rows));
        let folder = Folder::new();
        for file in 0..=splits.len() {
            let own =
                || rows.iter().filter(|row| splits.partition_point(|it| compare(&orders, it, row).is_le()) == file);
            let column =
                |key: usize| (names[key], Arc::new(Int8Array::from_iter(own().map(|row| row[key]))) as ArrayRef);
            let layout = layout(5_000, 5_000).set_statistics_enabled(EnabledStatistics::None);
            folder.write(&file.to_string(), &Vec::from_iter((0..names.len()).map(column)), layout);
        }
        let keys = names.iter().zip(&orders).map(|(name, &(descending, nulls_first))| {
            format!(
                "{name} {} NULLS {}",
                if descending { "DESC" } else { "ASC" },
                if nulls_first { "FIRST" } else { "LAST" }
            )
        });
        let value = |value: &Option<i8>| value.map_or("NULL".to_owned(), |value| value.to_string());
        let splits = splits.iter().map(|split| format!("({})", Vec::from_iter(split.iter().map(value)).join(", ")));
        let db = declare(&folder, &Vec::from_iter(keys).join(", "), &Vec::from_iter(splits).join(", "));
        for _ in 0..4 {
            let forms = ["_", "_", "CAST(_ AS INT)", "_ / 3", "_ / 2", "_ IS NULL AND _ > 0"];
            let keys = Vec::from_iter(names.iter().map(|name| pick(random, &forms).replace('_', name))).join(", ");
            let sql = format!("SELECT {keys}, count(*) FROM r GROUP BY {keys}");
            agrees(&db, &sql, &[Mode::default()]);
            let crossing = format!("SELECT 1 FROM r GROUP BY {keys} HAVING min(_file) <> max(_file)");
            let is_safe = db.rows_in(&super::stock(), &crossing).is_empty();
            let merge = merge(&db, &Mode::default(), &sql);
            let is_proven = merge.contains("no group crosses a declared split");
            assert!(is_safe || !is_proven, "{sql}: {merge}");
            // With every key grouped unchanged but the last, which is binned, the rule is exact.
            if !keys.contains("NULL") && !keys.rsplit_once(", ").is_some_and(|(first, _)| first.contains('/')) {
                assert_eq!(is_proven, is_safe, "{sql}: {merge}");
            }
            *if is_proven { &mut proven } else { &mut refused } += 1;
        }
    });
    assert!(proven > 0 && refused > 0, "{proven} proven, {refused} refused");
}

/// Keys 1 to 3, every 20 minutes for three hours, cut where `is_first` stops holding. There are no statistics.
fn readings(zone: Option<&str>, extra: &[(i64, i64)], is_first: impl Fn(i64, i64) -> bool) -> Folder {
    let folder = Folder::new();
    let all = (1..=3).flat_map(|k| (0..9).map(move |step| (k, NEW_YEAR + step * 20 * MINUTE)));
    let (first, second): (Vec<_>, Vec<_>) =
        all.chain(extra.iter().copied()).partition(|&(k, ts)| is_first(k, ts - NEW_YEAR));
    for (name, rows) in [("a", first), ("b", second)] {
        let times = TimestampMicrosecondArray::from_iter_values(rows.iter().map(|row| row.1)).with_timezone_opt(zone);
        let columns = [("k", longs(rows.iter().map(|row| row.0))), ("ts", Arc::new(times) as ArrayRef)];
        folder.write(name, &columns, layout(100, 100).set_statistics_enabled(EnabledStatistics::None));
    }
    folder
}

#[track_caller]
fn assert_merges(db: &Db, cases: &[(&str, &str)]) {
    for (keys, expected) in cases {
        let sql = format!("SELECT {keys}, count(*) FROM r GROUP BY {keys}");
        agrees(db, &sql, &[Mode::default(), Mode::default().threads(3).batch_rows(2)]);
        let merge = merge(db, &Mode::default().threads(3).batch_rows(2), &sql);
        assert!(merge.starts_with(expected), "{keys}: {merge}");
    }
}

#[test]
fn a_split_on_the_hour_separates_hours_of_one_key() {
    let folder = readings(None, &[], |k, ts| (k, ts) < (2, 60 * MINUTE));
    let db = declare(&folder, "k, ts", "(2, '2026-01-01 01:00:00')");
    let cases = [
        ("k, date_bin('1 hour', ts)", "none"),
        ("k % 2, date_trunc('hour', ts), k", "none"),
        ("k, ts", "none"),
        ("k, date_bin('70 minutes', ts, TIMESTAMP '2026-01-01 01:00:00')", "none"),
        ("k, date_bin('1 hour', ts, TIMESTAMP '2026-01-01 00:30:00')", "all"),
        ("date_bin('1 hour', ts)", "all"),
        ("k, date_trunc('day', ts)", "all"),
        ("k, CAST(ts AS DATE)", "all"),
        ("k, date_bin('70 minutes', ts)", "all"),
        ("k", "all"),
        ("k / 2", "all"),
        ("k / 2, ts", "all"),
    ];
    assert_merges(&db, &cases);
    let inner = "SELECT date_bin('1 hour', ts) AS hour, k AS key, ts FROM r WHERE random() < 2 AND ts > '2026-01-01'";
    let sql = format!("SELECT key, hour, max(ts) FROM ({inner}) GROUP BY key, hour");
    agrees(&db, &sql, &[Mode::default()]);
    assert!(merge(&db, &Mode::default(), &sql).starts_with("none"));
    db.check("SELECT count(*) FROM (SELECT 1 FROM r GROUP BY ROLLUP (k, date_bin('1 hour', ts)))", [13]);
}

#[test]
fn under_desc_a_bin_begins_just_before_the_hour() {
    let folder = readings(None, &[], |k, ts| (k, -ts) < (2, -60 * MINUTE));
    assert_merges(
        &declare(&folder, "k, ts DESC", "(2, '2026-01-01 01:00:00')"),
        &[("k, date_trunc('hour', ts)", "all")],
    );
    let folder = readings(None, &[], |k, ts| (k, -ts) <= (2, -60 * MINUTE));
    let db = declare(&folder, "k, ts DESC", "(2, TIMESTAMP '2026-01-01 00:59:59.999999')");
    assert_merges(&db, &[("k, date_trunc('hour', ts)", "none")]);
}

#[test]
fn a_zone_whose_clocks_change_proves_nothing() {
    let folder = readings(Some("UTC"), &[], |k, ts| (k, ts) < (2, 60 * MINUTE));
    let cases =
        [("k, date_trunc('hour', ts)", "none"), ("k, date_trunc('hour', ts AT TIME ZONE 'Europe/Paris')", "all")];
    assert_merges(&declare(&folder, "k, ts", "(2, '2026-01-01 01:00:00Z')"), &cases);
}

#[test]
fn times_beyond_the_reach_of_date_bin_share_its_null() {
    let far = 20_000_000_000_000_000;
    let folder = readings(None, &[(2, -far), (2, far)], |k, ts| (k, ts) < (2, 60 * MINUTE));
    assert_merges(
        &declare(&folder, "k, ts", "(2, '2026-01-01 01:00:00')"),
        &[("k, date_bin(INTERVAL '1 hour', ts)", "none")],
    );
}

#[test]
fn a_declaration_that_the_rows_contradict_names_the_file() {
    let folder = readings(None, &[], |k, ts| (k, ts) < (2, 60 * MINUTE));
    let sql = "SELECT k, date_bin('1 hour', ts), count(*) FROM r GROUP BY 1, 2";
    declare(&folder, "k, ts", "(2, '2026-01-01 02:00:00')").fails(sql, &["b.parquet", "declared range", "before"]);
    declare(&folder, "k, ts", "(2, '2026-01-01 00:40:00')").fails(sql, &["a.parquet", "at or after"]);
    declare(&folder, "k", "2").fails("SELECT max(ts) FROM r", &["a.parquet"]);

    let folder = Folder::new();
    folder.write("a", &[("k", longs([Some(1), None, Some(4)]))], layout(2, 2));
    folder.write("b", &[("k", longs([5, 9]))], layout(2, 2));
    let sql = "SELECT k, count(*) FROM r GROUP BY k";
    declare(&folder, "k NULLS FIRST", "5").check(sql, ["1|1", "4|1", "5|1", "9|1", "NULL|1"]);
    declare(&folder, "k", "5").fails(sql, &["a.parquet", "(NULL)"]);
    declare(&folder, "k NULLS FIRST", "4").fails(sql, &["a.parquet", "(4)"]);
    declare(&folder, "k NULLS FIRST", "6").fails(sql, &["b.parquet", "(5)"]);

    let folder = Folder::new();
    folder.write("a", &[("k", longs([1, 1, 2]))], layout(2, 2));
    folder.write("b", &[("k", longs([5, 6, 1]))], layout(2, 2));
    for end in ["LIMIT 1", "ORDER BY k LIMIT 1"] {
        declare(&folder, "k", "5").fails(&format!("{sql} {end}"), &["b.parquet", "(1)"]);
    }
}

#[test]
fn a_malformed_declaration_is_refused() {
    let folder = readings(None, &[], |k, _| k < 2);
    let deep = format!("{}1{}", "(".repeat(40), ")".repeat(40));
    for (keys, splits, word) in [
        ("kk", "2", "kk"),
        ("k + 1", "2", "column's name"),
        ("", "2", "range.keys"),
        ("k", "2 3", "range.splits"),
        ("k", "1 + 1", "literals"),
        ("k", "'two'", "two"),
        ("k", "2, 3", "2 files"),
        ("k", "3, 2", "not after"),
        ("k, ts", "(2)", "one value for each"),
        ("k", &deep, "nest"),
    ] {
        declare(&folder, keys, splits).fails("SELECT 1", &[word]);
    }
    let create = format!("CREATE EXTERNAL TABLE r STORED AS PARQUET LOCATION '{}'", folder.path().display());
    let db = Db::of(folder.path());
    db.fails(&format!("{create} OPTIONS ('range.keys' 'k')"), &["together"]);
    db.fails(&format!("{create} OPTIONS ('colour' 'red')"), &["colour"]);
    Db::of(folder.path()).after(create).check("SELECT count(*) FROM r", [27]);
}
