//! Estimates of tables whose contents are known, and of tables that cannot be read.

use std::sync::Arc;

use nilas_parquet::Parquet;
use nilas_scan::{Context, Counter, FileTable, Question, estimate};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use super::explain;
use crate::support::iceberg::{Table, field};
use crate::support::{Db, Folder, Mode, layout, longs, texts};

const ROWS: i64 = 40_000;

/// Eight row groups, in one file.
fn known(folder: &Folder) -> String {
    let mut random = StdRng::seed_from_u64(1);
    let columns = [
        ("id", longs(0..ROWS)),
        ("gapped", longs((0..ROWS).map(|n| n / 4 * 32))),
        ("drawn", longs((0..ROWS).map(|_| random.random_range(0..8_000) * 1_000))),
        ("half", longs((0..ROWS).map(|n| (n % 2 == 0).then_some(n % 20)))),
        (
            "skewed",
            texts((0..ROWS).map(|n| Some(if n % 10 < 9 { "usual".to_owned() } else { format!("r{}", n % 500) }))),
        ),
        ("sorted", texts((0..ROWS).map(|n| Some(format!("k{:06}", n / 2))))),
    ];
    folder.write("t", &columns, layout(5_000, 1_000)).to_str().unwrap().to_owned()
}

#[track_caller]
fn assert_near(found: f64, expected: i64, what: &str) {
    assert!((0.8..1.25).contains(&(found / expected as f64)), "{what}: {found}, not about {expected}");
}

/// The rows that join order expects of `t` under `filter`.
fn estimated_rows(db: &Db, filter: &str) -> f64 {
    let plan = explain(db, &Mode::default(), &format!("SELECT t.id FROM t, (VALUES (1), (2)) WHERE {filter}"));
    let (_, after) = plan.split_once("estimated_rows=").expect(&plan);
    after.split(|letter: char| !letter.is_ascii_digit()).next().unwrap().parse().unwrap()
}

#[test]
fn distinct_values_come_from_spans_and_dictionary_sizes() {
    let (folder, context) = (Folder::new(), Arc::new(Context::default()));
    let table = FileTable::open(&known(&folder), &[Arc::new(Parquet)], &context).unwrap();
    let question = Question { filters: &[], columns: &[0, 1, 2, 3, 4, 5], sample_bytes: 0 };
    let found = estimate(&table, &question, &context).unwrap();
    assert_eq!((found.rows, found.passing, found.columns[3].valid), (40_000.0, 40_000.0, 0.5));
    for (column, expected) in [ROWS, ROWS / 4, 8_000, 10, 51, ROWS / 2].into_iter().enumerate() {
        assert_near(found.columns[column].distinct, expected, &format!("column {column}"));
    }
    assert_eq!(context.counters.get(Counter::PagesRead) + context.counters.get(Counter::DictionariesRead), 0);
}

#[test]
fn filters_are_estimated_through_skew_order_and_correlation() {
    let folder = Folder::new();
    let db = Db::of(known(&folder));
    for filter in [
        "id < 12000",
        "id BETWEEN 7000 AND 7999",
        "drawn < 2000000",
        "half IS NULL",
        "half = 4",
        "skewed = 'usual'",
        "skewed LIKE 'r%'",
        "half IS NULL AND skewed <> 'usual'",
        "gapped >= 160000 AND half < 10",
    ] {
        let rows = db.rows(&format!("SELECT count(*) FROM t WHERE {filter}"))[0].parse().unwrap();
        assert_near(estimated_rows(&db, filter), rows, filter);
    }
    assert!(estimated_rows(&db, "id = 777") <= 2.0);
}

#[test]
fn a_table_of_many_manifests_is_estimated_from_a_few() {
    let fields = [field(1, "id", "long"), field(2, "day", "long")];
    let mut table = Table::partitioned_by(2, &fields, &[("identity", "day")]);
    for day in 0..20 {
        let ids = Vec::from_iter(day * 100..day * 100 + 100);
        let file = table.file(json!({"id": ids, "day": vec![day; 100]})).data();
        table.commit(&[file]);
    }
    let db = table.db();
    for (filter, rows) in [("true", 2_000), ("day = 7", 100), ("day >= 10", 1_000), ("day < 2 AND id % 2 = 0", 100)] {
        assert_near(estimated_rows(&db, filter), rows, filter);
    }
}

#[test]
fn what_the_estimate_cannot_read_is_left_to_the_scan() {
    let folder = Folder::new();
    let write = |name| folder.write(name, &[("id", longs(0..100))], layout(50, 10));
    let (other, _, damaged) = (write("other"), write("t/part=1/a"), write("t/part=2/a"));
    std::fs::write(&damaged, "not Parquet").unwrap();
    let db = Db::of(folder.path().join("t")).and("other", other);
    // The scan stops before the damaged file, which the estimate has tried to open.
    assert_eq!(db.rows("SELECT 7 FROM other JOIN t USING (id) WHERE other.id % 2 = 0 LIMIT 1"), ["7"]);
    db.fails("SELECT count(*) FROM t JOIN other USING (id)", &["part=2"]);
    // The sample meets the division by zero that the other filter keeps from the scan.
    db.check("SELECT count(*) FROM other a JOIN other b USING (id) WHERE a.id > 0 AND 100 / a.id > 9", [10]);
}
