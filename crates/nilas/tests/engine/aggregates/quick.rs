//! The quick forms of decimal arithmetic and time bins, on values inside and outside their reach.

use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal128Array, TimestampMicrosecondArray, TimestampNanosecondArray};
use rand::Rng;

use super::{agrees, stock};
use crate::support::{Folder, Mode, for_each_seed, layout, longs, pick};

const ROWS: usize = 60;

#[test]
fn decimal_arithmetic_gives_the_stock_answer_or_the_stock_error() {
    let mut computed = 0;
    for_each_seed(12, |_, random| {
        let mut column = || {
            let (most, scale) =
                (pick(random, &[999, i128::from(i64::MAX), 1 << 63, 1 << 70]), pick(random, &[0, 2, 5]));
            let mut value = || pick(random, &[most, -most, 1, 0, -77, most / 3]);
            let values = Decimal128Array::from_iter((0..ROWS).map(|row| (row % 11 != 4).then(&mut value)));
            Arc::new(values.with_precision_and_scale(25, scale).unwrap()) as ArrayRef
        };
        let folder = Folder::new();
        let db = folder.table(&[("n", longs(0..ROWS as i64)), ("a", column()), ("b", column())], layout(100, 100));
        let mode = Mode::default().batch_rows(random.random_range(1..9));
        for value in
            ["a + b", "a - b", "a * b", "a * (1 - b)", "(a - 0.5) * 3", "CASE WHEN a > 0 THEN a - b END", "a + NULL"]
        {
            let sql = format!("SELECT n, min({value}), max(({value}) + 1) FROM t GROUP BY n");
            if db.run(&stock(), &sql).is_err() {
                assert!(db.run(&mode, &sql).unwrap_err().contains("verflow"), "{sql}");
            } else {
                agrees(&db, &sql, std::slice::from_ref(&mode));
                computed += usize::from(db.funnel_in(&mode, &sql).plan.contains("values_computed="));
            }
        }
    });
    assert!(computed > 0);
}

#[test]
fn time_bins_give_the_stock_answer() {
    const HOUR: i64 = 3_600_000_000;
    for_each_seed(8, |seed, random| {
        let hours = [3, 1_000, 600_000, 2_000_000][seed % 4];
        let times = Vec::from_iter((0..ROWS).map(|row| {
            (row % 7 != 2).then(|| random.random_range(-hours..hours) * HOUR + pick(random, &[-1, 0, 1, HOUR / 2]))
        }));
        let nanos = TimestampNanosecondArray::from_iter(times.iter().map(|time| time.map(|time| time * 1_000 - 1)));
        let micros = TimestampMicrosecondArray::from(times);
        let zoned: ArrayRef = Arc::new(micros.clone().with_timezone("UTC"));
        let folder = Folder::new();
        let columns = [("n", longs(0..ROWS as i64)), ("us", Arc::new(micros)), ("ns", Arc::new(nanos)), ("utc", zoned)];
        let db = folder.table(&columns, layout(100, 100));
        let bins = [
            "date_trunc('HOUR', #)",
            "date_trunc('day', #)",
            "date_trunc('second', #)",
            "date_bin(INTERVAL '70 minutes', #)",
            "date_bin('1 day 1 hour', #, TIMESTAMP '2001-02-03 04:05:06')",
            "date_bin(INTERVAL '1500 nanoseconds', #)",
            "date_bin(INTERVAL '-1 hour', #)",
        ];
        for column in ["us", "ns", "utc"] {
            let sql =
                format!("SELECT n, {} FROM t GROUP BY ALL HAVING count(*) > 0", bins.join(", ").replace('#', column));
            agrees(&db, &sql, &[Mode::default(), Mode::default().batch_rows(2)]);
            assert!(seed % 4 > 1 || db.funnel(&sql)["values_computed"] >= 5 * ROWS as u64, "{sql}");
        }
    });
}
