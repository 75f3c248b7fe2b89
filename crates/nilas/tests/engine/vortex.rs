//! Vortex files as tables: those that vortex-data wrote, and what their dictionaries let a scan skip.

use std::fs;
use std::path::{Path, PathBuf};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::ipc::reader::FileReader;

use crate::fixtures::assert_reads_as;
use crate::support::{Db, Folder, Mode, NO_ROWS, longs, texts};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/vortex").join(name)
}

/// A `dictionary_*` fixture, and its words as `interop/vortex_fixtures.py` defines them, without their padding.
fn words(name: &str) -> (Db, Vec<Option<String>>) {
    let (rows, distinct, null_every, era_rows) = match name {
        "4" => (20_000, 4, None, None),
        "300" => (20_000, 300, None, None),
        "nulls" => (20_000, 40, Some(9), None),
        _ => (9_000, 100, Some(500), Some(1_800)),
    };
    let word = |n: usize| {
        let era = era_rows.map_or(String::new(), |rows: usize| format!("-{}", n / rows));
        null_every
            .is_none_or(|every| !n.is_multiple_of(every))
            .then(|| format!("w{:04}{era}", (n * n / 7 + n * 31) % distinct * 2))
    };
    (Db::of(fixture(&format!("dictionary_{name}.vortex"))).tiny_batches(700), (0..rows).map(word).collect())
}

#[test]
fn files_from_vortex_data_filter_as_a_plain_check_of_their_rows_does() {
    type Check = fn(usize, Option<&str>) -> bool;
    let checks: [(&str, Check); 11] = [
        ("s = 'w0002'", |_, s| s == Some("w0002")),
        ("s = 'w0003'", |_, _| false),
        ("s <> 'w0002'", |_, s| s.is_some_and(|s| s != "w0002")),
        ("s IN ('w0000', 'w0006', 'w0598')", |_, s| matches!(s, Some("w0000" | "w0006" | "w0598"))),
        ("s LIKE 'w0004-3%'", |_, s| s == Some("w0004-3")),
        ("s IS NULL", |_, s| s.is_none()),
        ("s IS NOT NULL", |_, s| s.is_some()),
        ("s = 'w0003' OR s IS NULL", |_, s| s.is_none()),
        ("s > 'w0001' AND s < 'w0005'", |_, s| s.is_some_and(|s| s > "w0001" && s < "w0005")),
        ("s < 'w0003' AND n % 3 = 0", |n, s| s.is_some_and(|s| s < "w0003") && n % 3 == 0),
        ("s = 'w0003' OR n = 77", |n, _| n == 77),
    ];
    for name in ["4", "300", "nulls", "several"] {
        let (db, words) = words(name);
        for (condition, check) in checks {
            let rows = || (0..words.len()).filter(|&n| check(n, words[n].as_deref()));
            let sql = format!("SELECT count(*), coalesce(sum(n * n), 0) FROM t WHERE {condition}");
            db.check(&sql, [format!("{}|{}", rows().count(), rows().map(|n| n * n).sum::<usize>())]);
        }
        let some = (0..words.len()).step_by(250).map(|n| format!("{n}|{}", words[n].as_deref().unwrap_or("NULL")));
        db.check("SELECT n, split_part(s, '.', 1) FROM t WHERE n % 250 = 0", some);
    }
}

#[test]
fn an_absent_value_reads_no_codes() {
    for (name, dictionaries) in [("4", 1), ("300", 1), ("nulls", 1), ("several", 3)] {
        let ((db, _), sql) = (words(name), "SELECT n FROM t WHERE s = 'w0003'");
        let funnel = db.funnel(sql);
        assert_eq!((funnel["dictionary_pruned"], funnel["pages_read"]), (dictionaries, 0), "{funnel:?}");
        let funnel = db.funnel_in(&Mode::default().off("dictionary_pruning").off("dictionary_filters"), sql);
        assert_eq!((funnel["dictionary_pruned"], funnel["pages_read"]), (0, dictionaries), "{funnel:?}");
        assert_eq!(db.funnel_in(&Mode::default().off("dictionary_pruning"), sql)["dictionary_pruned"], 0);
    }
    // Only the first dictionary holds a word of the first era.
    assert_eq!(words("several").0.funnel("SELECT n FROM t WHERE s LIKE '%-0.%'")["dictionary_pruned"], 2);
}

#[test]
fn a_dictionary_is_evaluated_once_for_all_its_row_groups_and_threads() {
    // The long words of `a` fill a dictionary every few thousand rows, which cuts the one of `s` into row groups.
    let long =
        texts((0..18_000).map(|n| Some(format!("{}{}", n / 6_000 * 100 + n * n % 7_919 % 100, ".".repeat(9_000)))));
    let folder = Folder::new();
    let short = texts((0..18_000).map(|n| Some(format!("code-{:02}", n * n % 7_919 % 40 * 2))));
    let db = Db::of(folder.write_vortex("t", &[("a", long), ("s", short)]));
    for mode in [Mode::default(), Mode::default().threads(3).batch_rows(500).off("dictionary_pruning")] {
        let funnel = db.funnel_in(&mode, "SELECT count(*) FROM t WHERE s LIKE '%2'");
        assert!(funnel["row_groups_read"] > 1, "{funnel:?}");
        let counts = ["dictionary_values_tested", "dictionaries_read", "pages_read"].map(|name| funnel[name]);
        assert_eq!(counts, [40, 1, 1], "{funnel:?}");
    }
    let funnel = db.funnel("SELECT count(*) FROM t WHERE s = 'code-31'");
    assert_eq!((funnel["dictionary_pruned"], funnel["pages_read"]), (funnel["row_groups"], 0), "{funnel:?}");
}

#[test]
fn codes_reach_the_join_and_the_aggregate() {
    let ((db, words), folder) = (words("nulls"), Folder::new());
    let db = db.and("u", folder.write_vortex("u", &[("s", texts([Some("w0002"), None, Some("absent")]))]));
    let count = |word: Option<&str>| words.iter().filter(|found| found.as_deref() == word).count();
    let grouped = "SELECT s, count(*) FROM t GROUP BY s";
    let rows = db.rows(grouped);
    assert!(
        rows.contains(&format!("NULL|{}", count(None))) && rows.contains(&format!("w0002|{}", count(Some("w0002"))))
    );
    db.check(grouped, rows);
    assert_eq!(db.funnel(grouped)["codes_returned"], 20_000);
    let joined = "SELECT count(*) FROM t JOIN u USING (s)";
    db.check(joined, [count(Some("w0002"))]);
    assert!(db.funnel(joined)["codes_returned"] >= count(Some("w0002")) as u64);
}

#[test]
fn every_type_reads_as_it_was_written() {
    let mut written = FileReader::try_new(fs::File::open(fixture("types.arrow")).unwrap(), None).unwrap();
    let written: Option<RecordBatch> = written.next().map(Result::unwrap);
    for name in ["types.vortex", "types_compact.vortex"] {
        assert_reads_as(&fixture(name), &written);
        let sql = "SELECT count(\"struct\".n), count(\"struct\".tags) FROM t WHERE \"struct\" IS NULL";
        Db::of(fixture(name)).tiny_batches(50).check(sql, ["0|0"]);
    }
    Db::of(fixture("empty.vortex")).check("SELECT text FROM t", NO_ROWS);
    Db::of(fixture("values.vortex")).check("SELECT value FROM t", ["3", "NULL", "5"]);
}

#[test]
fn zones_prune_row_groups_and_rows() {
    let (db, _) = words("300");
    let sql = "SELECT count(s) FROM t WHERE n BETWEEN 9000 AND 9009";
    db.check(sql, [10]);
    assert_eq!(db.funnel(sql)["page_index_pruned"], 20_000 - 8_192);
    assert_eq!(db.funnel("SELECT s FROM t WHERE n < 0")["statistics_pruned"], 1);
}

#[test]
fn folders_and_globs_are_tables_and_a_damaged_file_is_named() {
    let folder = Folder::new();
    let column = |n: i64| -> [(&str, ArrayRef); 1] { [("n", longs([n, n + 10]))] };
    folder.write_vortex("year=2024/a", &column(1));
    let second = folder.write_vortex("year=2025/b", &column(2));
    let db = Db::of(folder.path());
    db.check("SELECT n, year, _pos FROM t WHERE n > 1", ["11|2024|1", "2|2025|0", "12|2025|1"]);
    Db::of(folder.path().join("*/b*.vortex")).check("SELECT sum(n) FROM t", [14]);
    db.check(&format!("SELECT max(n) FROM '{}'", second.display()), [12]);
    fs::write(second, "VTXF and no more").unwrap();
    db.fails("SELECT n FROM t", &["damaged", "b.vortex"]);
}
