//! Each shortcut's switch: the answer stays, and the shortcut's counter moves only while it is on.

use nilas_scan::Switch;
use serde_json::json;

use crate::support::iceberg::{Table, field};
use crate::support::{Mode, layout};

/// Two manifests of two files, each of two row groups of five pages. Every seventh row of one file is deleted.
fn table() -> Table {
    let fields = ["n", "zone", "even", "scattered"].into_iter().zip(1..).map(|(name, id)| field(id, name, "long"));
    let fields = fields.chain([field(5, "word", "string")]);
    let mut table = Table::partitioned_by(3, &Vec::from_iter(fields), &[("identity", "zone")]);
    for zones in [[0, 1], [2, 3]] {
        let files = zones.map(|zone| {
            let each = |value: fn(i64) -> i64| Vec::from_iter((zone * 1_000..zone * 1_000 + 1_000).map(value));
            let columns = json!({"n": each(|n| n), "zone": each(|n| n / 1_000), "even": each(|n| n % 10 * 2),
                "scattered": each(|n| n * 37 % 4_000 * 2), "word": vec!["same"; 1_000]});
            let layout = layout(500, 100)
                .set_column_dictionary_enabled("scattered".into(), false)
                .set_column_bloom_filter_max_ndv("scattered".into(), 500);
            table.file(columns).layout(layout).data()
        });
        table.commit(&files);
        if zones[0] == 0 {
            table.delete_positions(&files[0], &Vec::from_iter((0..1_000).step_by(7)));
        }
    }
    table
}

/// For each switch: a query that its shortcut serves, the answer, and the counter that shows it at work.
const CASES: &[[&str; 4]] = &[
    ["manifest_pruning", "SELECT max(n) FROM t WHERE zone = 2", "2999", "manifests_pruned"],
    ["partition_pruning", "SELECT max(n) FROM t WHERE zone = 2", "2999", "partition_pruned"],
    ["bounds_pruning", "SELECT even FROM t WHERE n = 1234", "8", "bounds_pruned"],
    ["metadata_counts", "SELECT count(*) FROM t", "3857", "files_counted"],
    ["statistics_pruning", "SELECT even FROM t WHERE n = 1234", "8", "statistics_pruned"],
    ["statistics_pruning", "SELECT count(even) FROM t WHERE n >= 3250", "750", "filters_proven"],
    ["bloom_pruning", "SELECT n FROM t WHERE scattered = 3700", "50", "bloom_pruned"],
    ["dictionary_pruning", "SELECT count(*) FROM t WHERE even = 7", "0", "dictionary_pruned"],
    ["page_index_pruning", "SELECT even FROM t WHERE n = 1234", "8", "page_index_pruned"],
    ["range_deletes", "SELECT count(even) FROM t WHERE n < 70", "60", "delete_ranges"],
    ["dictionary_filters", "SELECT count(*) FROM t WHERE even = 8 AND zone > 0", "300", "dictionary_values_tested"],
    ["filter_reordering", "SELECT n FROM t WHERE even <> 1 AND scattered + 1 = 3701", "50", "filters_reordered"],
    ["late_decoding", "SELECT n FROM t WHERE scattered + 1 = 3701", "50", "pages_skipped"],
    [
        "vector_aggregates",
        "SELECT sum(even), min(n), count(*) FROM t WHERE zone > 0",
        "27000|1000|3000",
        "values_vectorised",
    ],
    ["hash_aggregates", "SELECT count(*) FROM (SELECT DISTINCT scattered * 100003 FROM t)", "3857", "keys_by_hash"],
    ["range_aggregates", "SELECT count(*) FROM (SELECT DISTINCT zone, even FROM t)", "40", "finished_in_range"],
    [
        "quick_arithmetic",
        "SELECT max(CAST(n AS DECIMAL(9, 1)) * CAST(zone AS DECIMAL(9, 0))) FROM t",
        "11997.0",
        "values_computed",
    ],
    ["key_arrays", "SELECT count(*) FROM (SELECT DISTINCT even FROM t)", "10", "keys_by_array"],
    ["key_runs", "SELECT count(*) FROM (SELECT DISTINCT n / 10 FROM t)", "400", "keys_by_run"],
    ["dictionary_keys", "SELECT word, count(*) FROM t GROUP BY word", "same|3857", "codes_returned"],
    ["runtime_filters", "SELECT n FROM t ORDER BY n DESC LIMIT 1", "3999", "files_runtime_pruned"],
    ["best_first", "SELECT n FROM t ORDER BY n DESC LIMIT 1", "3999", "parts_ranked"],
    ["hash_join", "SELECT count(*) FROM t a JOIN t b USING (n) WHERE a.zone = 2", "1000", "direct_tables"],
    ["direct_addressing", "SELECT count(*) FROM t a JOIN t b USING (n) WHERE a.zone = 2", "1000", "direct_tables"],
    ["membership_elision", "SELECT count(*) FROM t a JOIN t b USING (n) WHERE a.zone = 2", "1000", "membership_elided"],
];

#[test]
fn every_switch_has_a_case() {
    let mut names = Vec::from_iter(Switch::ALL.iter().map(|switch| switch.name()));
    names.retain(|name| !CASES.iter().any(|case| case[0] == *name));
    // Their marks are words in the plan, which the tests in `join_order` look for.
    names.retain(|name| !["join_order", "shared_groups"].contains(name));
    // They need larger batches than these, and are tested in `aggregates` and below.
    names.retain(|name| !["group_tallies", "partial_pages"].contains(name));
    // They need a table with a history, and are tested in `history`.
    names.retain(|name| !["change_pruning", "compaction_skipping"].contains(name));
    // It needs a store, and is tested in `tests/storage`.
    names.retain(|name| *name != "read_ahead");
    assert!(names.is_empty(), "no case for {names:?}");
}

#[test]
fn each_switch_changes_the_work_and_not_the_answer() {
    let table = table();
    let db = table.db();
    for &[switch, sql, answer, counter] in CASES {
        let mut on = Mode::default().batch_rows(50);
        if switch == "dictionary_filters" {
            // Pruning tests the entries too.
            on = on.off("dictionary_pruning");
        }
        let off = on.clone().off(switch);
        for mode in [&on, &off] {
            assert_eq!(db.rows_in(mode, sql), [answer], "{sql} in {mode:?}");
        }
        let (on, off) = (db.funnel_in(&on, sql), db.funnel_in(&off, sql));
        assert!(
            on[counter] > 0 && (!off.plan.contains(counter) || off[counter] == 0),
            "{switch}\non: {on:?}\noff: {off:?}"
        );
    }
}

#[test]
fn a_top_k_reads_the_best_row_group_and_prunes_the_rest() {
    let mut table = Table::new(2, &[field(1, "n", "long")]);
    let files = [1, 3, 0, 2].map(|file| {
        let values =
            [2, 0, 3, 1].into_iter().flat_map(|group| (0..250).map(move |row| file * 1_000 + group * 250 + row));
        table.file(json!({"n": Vec::from_iter(values)})).layout(layout(250, 250)).data()
    });
    table.commit(&files);
    let (db, on) = (table.db(), Mode::default().batch_rows(250));
    for (order, first) in [("DESC", "3999"), ("ASC", "0")] {
        let sql = format!("SELECT n FROM t ORDER BY n {order} LIMIT 1");
        assert_eq!(db.rows_in(&on, &sql), [first]);
        assert_eq!(db.funnel_in(&on, &sql)["row_groups_read"], 1);
        assert!(db.funnel_in(&on.clone().off("best_first"), &sql)["row_groups_read"] > 2);
    }
}

#[test]
fn a_page_that_is_cut_short_gives_the_same_rows() {
    let mut table = Table::new(2, &[field(1, "n", "long"), field(2, "key", "long")]);
    let columns = json!({"n": Vec::from_iter(0..40_000), "key": Vec::from_iter((0..40_000).map(|n| n * 7 % 40_000))});
    let zstd = parquet::basic::Compression::ZSTD(Default::default());
    let file = table.file(columns).layout(layout(40_000, 40_000).set_dictionary_enabled(false).set_compression(zstd));
    let file = file.data();
    table.commit(&[file]);
    let (db, sql, on) = (table.db(), "SELECT n FROM t WHERE key = 70", Mode::default().batch_rows(40_000));
    for (mode, cut_short) in [(on.clone().off("partial_pages"), 0), (on, 1)] {
        assert_eq!(db.rows_in(&mode, sql), ["10"]);
        assert_eq!(db.funnel_in(&mode, sql)["pages_cut_short"], cut_short);
    }
}

#[test]
fn the_funnel_accounts_for_everything_that_it_meets() {
    let balances = [
        "manifests = manifests_pruned manifests_read",
        "files = partition_pruned bounds_pruned files_runtime_pruned files_counted files_read",
        "row_groups = statistics_pruned runtime_pruned deletes_pruned bloom_pruned dictionary_pruned row_groups_read",
        "rows rows_counted = page_index_pruned position_deleted equality_deleted filtered runtime_filtered rows_returned",
    ];
    let table = table();
    let db = table.db();
    for [_, sql, ..] in CASES {
        let funnel = db.funnel_in(&Mode::default().threads(3).batch_rows(64), sql);
        let sum = |names: &str| names.split(' ').map(|name| funnel[name]).sum::<u64>();
        for (met, parts) in balances.map(|balance| balance.split_once(" = ").unwrap()) {
            assert_eq!(sum(met), sum(parts), "{met} of {sql}: {funnel:?}");
        }
        assert!(funnel["bytes_read"] > 0, "{sql}");
    }
}
