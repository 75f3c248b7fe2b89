//! Filters that the binder or a repair rewrites still prune.

use std::sync::Arc;

use nilas::arrow::array::{ArrayRef, Decimal128Array, TimestampMicrosecondArray, TimestampMillisecondArray};

use crate::support::{Folder, layout, longs};

#[test]
fn rewritten_filters_read_one_row_group() {
    const DAY: i64 = 86_400_000;
    let days = || (0..100).map(|day| day * DAY);
    let micros = TimestampMicrosecondArray::from_iter_values(days().map(|millis| millis * 1_000));
    let cents = Decimal128Array::from_iter_values(0..100).with_precision_and_scale(10, 2).unwrap();
    let columns: [(&str, ArrayRef); 5] = [
        ("id", longs(0..100)),
        ("ms", Arc::new(TimestampMillisecondArray::from_iter_values(days()))),
        ("ts", Arc::new(micros.clone())),
        ("tz", Arc::new(micros.with_timezone("UTC"))),
        ("p", Arc::new(cents)),
    ];
    let folder = Folder::new();
    let db = folder.table(&columns, layout(10, 10));
    for (filter, rows) in [
        ("id < 2 + 3", 5),
        ("id IN (1, 2, 3, 4, 5) AND NOT id IN (2, 5, 60, 70)", 3),
        ("(id = 1 OR id = 2) AND (id = 2 OR id = 3)", 1),
        ("ts < DATE '1970-01-03'", 2),
        ("ts BETWEEN '1970-04-09' AND '9999-12-31'", 2),
        ("ts < '1970-01-03 00:00:00.000000001'", 3),
        ("tz < DATE '1970-01-03' AND tz < now()", 2),
        ("tz < TIMESTAMP '1970-01-03'", 2),
        ("ms < TIMESTAMP '1970-01-03' + INTERVAL '1 microsecond'", 3),
        ("ms IN (TIMESTAMP '1970-01-01', '1970-01-02', '1970-01-03', DATE '1970-01-04')", 4),
        ("p = '0.050'", 1),
    ] {
        let sql = format!("SELECT id FROM t WHERE {filter}");
        assert_eq!((db.rows(&sql).len(), db.funnel(&sql)["row_groups_read"]), (rows, 1), "{filter}");
    }
}
