//! Ranges that come from partition values and from bounds.

use std::ops::Range;

use rand::Rng;
use serde_json::json;

use super::{agrees, merge};
use crate::support::iceberg::{Table, field};
use crate::support::{Db, Folder, Mode, for_each_seed, layout, longs, pick, texts};

const HOUR: i64 = 3_600_000_000;

fn threads() -> Mode {
    Mode::default().threads(3).batch_rows(16)
}

#[track_caller]
fn assert_merge(db: &Db, keys: &str, expected: &str) {
    let sql = format!("SELECT {keys}, count(*) FROM t GROUP BY {keys}");
    agrees(db, &sql, &[Mode::default(), threads()]);
    let merge = merge(db, &threads(), &sql);
    assert!(merge.starts_with(expected), "{keys}: {merge}");
}

#[test]
fn files_that_overlap_in_any_way_give_the_stock_answer() {
    let mut seen = Vec::new();
    for_each_seed(40, |_, random| {
        let (folder, step, nulls) = (Folder::new(), pick(random, &[0, 9, 12, 20]), pick(random, &[0.0, 0.0, 0.03]));
        for file in 0..random.random_range(1..6) {
            let (start, width) = (file * step - 25 + random.random_range(0..2), pick(random, &[1, 10, 13, 13, 40]));
            let mut keys = Vec::from_iter(
                (0..60).map(|_| (!random.random_bool(nulls)).then(|| start + random.random_range(0..width))),
            );
            if random.random() {
                keys.sort_unstable();
            }
            let other = longs((0..60).map(|_| file % 2 * 3 + random.random_range(0..3)));
            let names = texts(keys.iter().map(|key| key.map(|key| format!("a long name {:03}", key + 30))));
            let layout =
                layout(pick(random, &[15, 100]), 100).set_statistics_truncate_length(Some(pick(random, &[14, 64])));
            folder.write(&file.to_string(), &[("k", longs(keys)), ("other", other), ("name", names)], layout);
        }
        let db = Db::of(folder.path());
        for keys in ["k", "k / 4", "name", "other, k", "CAST(k AS SMALLINT), other / 2", "k / -4"] {
            let sql = format!("SELECT {keys}, count(*), sum(other) FILTER (WHERE other > 1) FROM t GROUP BY {keys}");
            agrees(&db, &sql, &[Mode::default(), threads()]);
            seen.push(merge(&db, &threads(), &sql));
        }
    });
    assert!(["none", "edges", "all"].iter().all(|word| seen.iter().any(|merge| merge.starts_with(word))));
}

/// Commits rows 200 hours apart at most, with no bounds in the manifest or the files.
fn append(table: &mut Table, ids: Range<i64>) {
    let each = |value: fn(i64) -> i64| Vec::from_iter(ids.clone().map(value));
    let names = Vec::from_iter(ids.clone().map(|id| (id % 9 != 0).then(|| format!("{}{}", id % 3, id % 5))));
    let columns = json!({"id": each(|id| id % 40), "ts": each(|id| (1_000 + id * 7 % 100) * HOUR), "name": names});
    let bare = || layout(100, 100).set_statistics_enabled(parquet::file::properties::EnabledStatistics::None);
    let files = table.split(&columns).into_iter().map(|rows| table.file(rows).layout(bare()).data().without_metrics());
    table.commit(&Vec::from_iter(files));
}

fn partitioned(spec: &[(&str, &str)]) -> Table {
    let fields = [field(1, "id", "long"), field(2, "ts", "timestamp"), field(3, "name", "string")];
    let mut table = Table::partitioned_by(2, &fields, spec);
    append(&mut table, 0..120);
    append(&mut table, 100..200);
    table
}

#[test]
fn partition_values_alone_keep_groups_apart() {
    for (transform, column, apart, together) in [
        ("identity", "name", "name", "id"),
        ("day", "ts", "id, date_trunc('hour', ts)", "date_trunc('year', ts)"),
        ("day", "ts", "CAST(ts AS DATE)", "name"),
        ("bucket[4]", "id", "id, name", "id / 2"),
        ("bucket[3]", "name", "name", "upper(name)"),
        ("truncate[10]", "id", "id / 5", "id / 100"),
        ("truncate[1]", "name", "name", "ts"),
    ] {
        let table = partitioned(&[(transform, column)]);
        assert_merge(&table.db(), apart, "none");
        assert_merge(&table.db(), together, "all");
    }
}

#[test]
fn a_new_spec_counts_only_where_it_agrees_with_the_old() {
    let mut table = partitioned(&[("bucket[2]", "id"), ("day", "ts")]);
    table.repartition(&[("bucket[3]", "id"), ("hour", "ts")]);
    append(&mut table, 0..30);
    assert_merge(&table.db(), "id", "all");
    assert_merge(&table.db(), "CAST(ts AS DATE)", "none");
    table.repartition(&[]);
    append(&mut table, 0..30);
    assert_merge(&table.db(), "CAST(ts AS DATE)", "all");
}

#[test]
fn only_the_groups_at_the_edges_are_merged_and_deleted_rows_stay_out() {
    let mut table = Table::new(2, &[field(1, "k", "long")]);
    let files =
        [0, 1, 2].map(|file| table.append(json!({"k": Vec::from_iter((0..100).map(|n| (file * 100 + n) / 7))})));
    table.delete_positions(&files[1], &[0, 1, 2, 3, 4, 50]);
    assert_merge(&table.db(), "k", "edges");
    let funnel = table.db().funnel_in(&threads(), "SELECT k, count(*) FROM t GROUP BY k");
    assert!(funnel["finished_in_range"] == 41 && funnel["states_merged"] <= 3, "{funnel:?}");
}

#[test]
fn many_plain_files_are_told_apart_by_their_footers() {
    let folder = Folder::new();
    for file in 0..140 {
        folder.write(&format!("{file}"), &[("k", longs([file * 4 + 1, file * 4, file * 4 + 3]))], layout(2, 2));
    }
    assert_merge(&Db::of(folder.path()), "k / 2", "none");
    agrees(&Db::of(folder.path()), "SELECT k / 3, count(*) FROM t GROUP BY 1", &[threads()]);
}

#[test]
fn a_range_is_given_up_for_the_sake_of_threads_or_of_memory() {
    let folder = Folder::new();
    folder.write("a", &[("k", longs((0..600_000).map(|n| n * 7_919 % 20_000)))], layout(50_000, 20_000));
    folder.write("b", &[("k", longs([-1, -1]))], layout(2, 2));
    let (db, sql) = (Db::of(folder.path()), "SELECT k, count(*) FROM t GROUP BY k");
    let (many, tight) = (Mode::default().threads(3), Mode::default().memory_limit(400_000));
    agrees(&db, sql, &[many.clone(), tight.clone()]);
    assert!(merge(&db, &Mode::default(), sql).starts_with("none"));
    assert!(merge(&db, &many, sql).contains("too large for one thread"));
    assert!(merge(&db, &tight, sql).contains("outgrew the memory limit"));
}
