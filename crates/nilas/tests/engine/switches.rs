//! Each shortcut's switch: the answer stays, and the shortcut's counter moves only while it is on.

use nilas_scan::Switch;
use serde_json::json;

use crate::support::iceberg::{Table, field};
use crate::support::{Mode, assert_same_rows, layout};

/// Two manifests of two files, each of two row groups of five pages. Every seventh row of one file is deleted.
fn table() -> Table {
    let fields = ["n", "zone", "even", "scattered"].into_iter().zip(1..).map(|(name, id)| field(id, name, "long"));
    let mut table = Table::partitioned_by(3, &Vec::from_iter(fields), &[("identity", "zone")]);
    for zones in [[0, 1], [2, 3]] {
        let files = zones.map(|zone| {
            let each = |value: fn(i64) -> i64| Vec::from_iter((zone * 1_000..zone * 1_000 + 1_000).map(value));
            let columns = json!({"n": each(|n| n), "zone": each(|n| n / 1_000), "even": each(|n| n % 10 * 2),
                "scattered": each(|n| n * 37 % 4_000 * 2)});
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

/// A query that the shortcut serves, its answer, and the counter that shows it at work.
fn case(switch: Switch) -> (&'static str, &'static str, &'static str) {
    match switch {
        Switch::ManifestPruning => ("SELECT max(n) FROM t WHERE zone = 2", "2999", "manifests_pruned"),
        Switch::PartitionPruning => ("SELECT max(n) FROM t WHERE zone = 2", "2999", "partition_pruned"),
        Switch::BoundsPruning => ("SELECT even FROM t WHERE n = 1234", "8", "bounds_pruned"),
        Switch::MetadataCounts => ("SELECT count(*) FROM t", "3857", "files_counted"),
        Switch::StatisticsPruning => ("SELECT even FROM t WHERE n = 1234", "8", "statistics_pruned"),
        Switch::BloomPruning => ("SELECT n FROM t WHERE scattered = 3700", "50", "bloom_pruned"),
        Switch::DictionaryPruning => ("SELECT count(*) FROM t WHERE even = 7", "0", "dictionary_pruned"),
        Switch::PageIndexPruning => ("SELECT even FROM t WHERE n = 1234", "8", "page_index_pruned"),
        Switch::RangeDeletes => ("SELECT count(even) FROM t WHERE n < 70", "60", "delete_ranges"),
        Switch::DictionaryFilters => {
            ("SELECT count(*) FROM t WHERE even = 8 AND zone > 0", "300", "dictionary_values_tested")
        }
        Switch::FilterReordering => {
            ("SELECT n FROM t WHERE even <> 1 AND scattered + 1 = 3701", "50", "filters_reordered")
        }
        Switch::LateDecoding => ("SELECT n FROM t WHERE scattered + 1 = 3701", "50", "pages_skipped"),
        Switch::RuntimeFilters => ("SELECT n FROM t ORDER BY n DESC LIMIT 1", "3999", "files_runtime_pruned"),
        Switch::VectorAggregates => ("SELECT sum(even), min(n), max(scattered) FROM t WHERE zone > 0", "", ""),
    }
}

#[test]
fn each_switch_changes_the_work_and_not_the_answer() {
    let table = table();
    let db = table.db();
    for &switch in Switch::ALL {
        let (sql, answer, counter) = case(switch);
        let mut on = Mode::default().batch_rows(50);
        if switch == Switch::DictionaryFilters {
            // Pruning tests the entries too.
            on = on.off("dictionary_pruning");
        }
        let off = on.clone().off(switch.name());
        for mode in [&on, &off] {
            assert_same_rows(db.rows_in(mode, sql), vec![answer.to_owned()], &format!("{sql} in {mode:?}"));
        }
        let (on, off) = (db.funnel_in(&on, sql), db.funnel_in(&off, sql));
        assert!(on[counter] > 0 && off[counter] == 0, "{switch:?}\non: {on:?}\noff: {off:?}");
    }
}

#[test]
fn the_funnel_accounts_for_everything_that_it_meets() {
    let table = table();
    let db = table.db();
    for &switch in Switch::ALL {
        let sql = case(switch).0;
        let funnel = db.funnel_in(&Mode::default().threads(3).batch_rows(64), sql);
        let levels: [(&str, &[&str]); 4] = [
            ("manifests", &["manifests_pruned", "manifests_read"]),
            ("files", &["partition_pruned", "bounds_pruned", "files_runtime_pruned", "files_counted", "files_read"]),
            (
                "row_groups",
                &[
                    "statistics_pruned",
                    "runtime_pruned",
                    "deletes_pruned",
                    "bloom_pruned",
                    "dictionary_pruned",
                    "row_groups_read",
                ],
            ),
            (
                "rows",
                &[
                    "page_index_pruned",
                    "position_deleted",
                    "equality_deleted",
                    "filtered",
                    "runtime_filtered",
                    "rows_returned",
                ],
            ),
        ];
        for (whole, parts) in levels {
            assert_eq!(
                funnel[whole],
                parts.iter().map(|part| funnel[part]).sum::<u64>(),
                "{whole} of {sql}: {funnel:?}"
            );
        }
        assert!(funnel["bytes_read"] > 0, "{sql}");
    }
}

#[test]
fn a_filter_that_statistics_prove_is_left_out() {
    let table = table();
    let (db, sql) = (table.db(), "SELECT count(even) FROM t WHERE n >= 3250");
    db.check(sql, [750]);
    assert_eq!(db.funnel(sql)["filters_proven"], 1);
    assert_eq!(db.funnel_in(&Mode::default().off("statistics_pruning"), sql)["filters_proven"], 0);
}
