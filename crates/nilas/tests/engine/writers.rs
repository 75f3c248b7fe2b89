//! Files whose statistics, names or columns are as some writers leave them.

use std::fs;
use std::sync::Arc;

use arrow::array::Float64Array;
use parquet::file::properties::EnabledStatistics;

use crate::support::{Db, Folder, Mode, layout, longs, texts};

/// Replaces the last occurrence of `old` in a file, which is in its footer.
fn patch(path: &std::path::Path, old: &[u8], new: &[u8]) {
    let mut bytes = fs::read(path).unwrap();
    let at = bytes.windows(old.len()).rposition(|window| window == old).unwrap();
    bytes[at..at + old.len()].copy_from_slice(new);
    fs::write(path, bytes).unwrap();
}

#[test]
fn old_arrow_writers_null_counts_are_not_believed() {
    let folder = Folder::new();
    let values = texts((0..42).map(|row| Some("a").filter(|_| row % 2 == 0)));
    let path =
        folder.write("t", &[("c", values)], layout(99, 99).set_created_by("parquet-cpp-arrow version 5.0.0".into()));
    // Field 3 of the statistics, the count of NULLs, and the header of the field after it.
    patch(&path, &[0x36, 2 * 21, 0x28], &[0x36, 0, 0x28]);
    Db::of(&path)
        .check("SELECT count(*) FROM t WHERE c IS NULL UNION ALL SELECT count(*) FROM t WHERE c = 'a'", [21, 21]);
}

#[test]
fn fastparquets_bounds_on_categories_are_not_believed() {
    let folder = Folder::new();
    let layout = layout(99, 99).set_statistics_enabled(EnabledStatistics::Chunk);
    let path = folder.write(
        "t",
        &[("c", texts(["low", "mid", "top"].map(Some)))],
        layout.set_created_by("fastparquet-python".into()),
    );
    patch(&path, b"low", b"mid");
    Db::of(&path).check("SELECT c FROM t WHERE c = 'low'", ["low"]);
}

#[test]
fn a_folder_reads_parquet_under_any_extension_and_names_in_any_case() {
    let folder = Folder::new();
    for (n, name) in (0..).zip(["a.parquet", "b.parquet.gzip", "c.c000", "d.parquet.tmp"]) {
        let path = folder.write("new", &[(["id", "ID"][n % 2], longs([1 << n]))], layout(9, 9));
        fs::rename(path, folder.path().join(name)).unwrap();
    }
    fs::write(folder.path().join("notes.txt"), "not data").unwrap();
    Db::of(folder.path()).check("SELECT sum(id) FROM t", [7]);
}

#[test]
fn closed_ranges_of_floats_prune_and_both_zeros_join() {
    let folder = Folder::new();
    let values = (0..100).map(|row| if row == 95 { f64::NAN } else { f64::from(row) }).chain([-0.0]);
    let zero = folder.write("u", &[("d", Arc::new(Float64Array::from(vec![0.0])))], layout(9, 9));
    let db = folder.table(&[("d", Arc::new(Float64Array::from_iter_values(values)))], layout(10, 10)).and("u", zero);
    let sql = "SELECT count(*) FROM t WHERE d BETWEEN 12 AND 25";
    db.check(sql, [14]);
    assert_eq!(db.funnel(sql)["statistics_pruned"], 9);
    db.check("SELECT count(*) FROM t WHERE d > 1000", [1]);
    db.check("SELECT count(*) FROM t WHERE d IN (0, 1, 2, 3, 4)", [6]);
    db.check("SELECT count(*) FROM t WHERE d NOT IN (-0.0, 1, 2, 3, 4)", [95]);
    let sql = "SELECT count(*) FROM u JOIN t USING (d)";
    db.check(sql, [2]);
    assert_eq!(db.rows_in(&Mode::default().off("hash_join"), sql), ["2"]);
}
