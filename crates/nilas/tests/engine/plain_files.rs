//! Folders and globs of Parquet files as tables.

use std::fs;
use std::sync::Arc;

use arrow::array::Int32Array;

use crate::support::{Db, Folder, layout, longs, texts};

#[test]
fn partition_folders_are_columns_that_prune() {
    let folder = Folder::new();
    let names =
        ["year=2024/city=Oslo/a", "year=2025/city=S%C3%A3o Paulo/a", "year=2025/city=__HIVE_DEFAULT_PARTITION__/a"];
    for (n, name) in (0..).zip(names) {
        folder.write(name, &[("n", longs([n, n + 10]))], layout(1, 1));
    }
    let db = Db::of(folder.path());
    db.check("SELECT * FROM t WHERE n < 10", ["0|2024|Oslo", "1|2025|São Paulo", "2|2025|NULL"]);
    db.check("SELECT n FROM t WHERE city IS NULL OR n + year = 2034", [2, 10, 12]);
    db.check("SELECT count(*) FROM t WHERE upper(city) = 'OSLO'", [2]);
    assert_eq!(db.funnel("SELECT n FROM t WHERE year < 2025")["partition_pruned"], 2);
    Db::of(folder.path().join("*/city=O*/*.parquet")).check("SELECT n FROM t", [0, 10]);
}

#[test]
fn later_files_are_matched_to_the_first_by_name() {
    let folder = Folder::new();
    folder.write("a", &[("n", longs([1])), ("s", texts([Some("first")]))], layout(9, 9));
    folder.write("b", &[("s", texts([Some("second")])), ("n", Arc::new(Int32Array::from(vec![2])))], layout(9, 9));
    folder.write("c", &[("n", longs([3]))], layout(9, 9));
    let db = Db::of(folder.path());
    db.check("SELECT * FROM t", ["1|first", "2|second", "3|NULL"]);
    db.check("SELECT s FROM t WHERE n IN (2, 4294967297)", ["second"]);

    folder.write("d", &[("n", texts([Some("four")]))], layout(9, 9));
    db.fails("SELECT n FROM t", &["d.parquet", "'n'"]);
}

#[test]
fn one_damaged_file_fails_the_whole_query() {
    let folder = Folder::new();
    folder.write("a", &[("n", longs([1]))], layout(9, 9));
    fs::write(folder.path().join("b.parquet"), "PAR1 and no more").unwrap();
    for sql in ["SELECT n FROM t", "SELECT count(*) FROM t"] {
        Db::of(folder.path()).fails(sql, &["b.parquet"]);
    }
}

#[test]
fn a_replaced_file_is_not_read_through_its_cached_footer() {
    let folder = Folder::new();
    let db = folder.table(&[("n", longs([1, 2]))], layout(9, 9));
    db.check("SELECT n FROM t WHERE n > 1", [2]);
    folder.write("t", &[("n", longs([7, 8, 9]))], layout(9, 9));
    db.check("SELECT n FROM t WHERE n > 7", [8, 9]);
    db.check("SELECT count(*) FROM t", [3]);
}
