//! Every kind of key and call, spills, and the ways in which other operators drive an aggregate.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::{agrees, stock};
use crate::support::{Db, Folder, Mode, for_each_seed, layout, longs, pick, texts};

const KEYS: &[&str] = &[
    "few",
    "n / 3",
    "wide",
    "word",
    "text",
    "late",
    "upper(word)",
    "arrow_cast(text, 'LargeUtf8')",
    "CAST(lower(text) AS BYTEA)",
    "few > 2",
    "CAST(few - 3 AS TINYINT)",
    "arrow_cast(few * 9000, 'UInt16')",
    "CAST(CAST(few + 1 AS INT) AS DATE)",
    "to_timestamp_micros(wide % 1000000007)",
    "CAST(few - 4 AS DECIMAL(9, 2))",
    "CAST(wide + 1 AS DECIMAL(30, 8))",
    "(few - 3) * CAST(0 AS DOUBLE)",
    "CASE WHEN few = 1 THEN CAST('NaN' AS REAL) ELSE CAST(few AS REAL) / -2 END",
];

const CALLS: &[&str] = &[
    "count(*)",
    "count(late)",
    "sum(wide / 2000)",
    "sum(few) FILTER (WHERE late > 1)",
    "count(*) FILTER (WHERE word > 'w3')",
    "avg(few)",
    "avg(CAST(n AS DECIMAL(12, 2)))",
    "min(text)",
    "max(word)",
    "min(n)",
    "max(wide)",
    "count(DISTINCT word)",
    "count(DISTINCT few)",
    "sum(DISTINCT few)",
    "median(n)",
    "bool_or(few = 2)",
    "bit_xor(wide)",
    "array_sort(array_agg(text))",
];

/// `n` ascends, `late` has its first NULLs far in, and `text` outgrows its dictionary.
fn table(folder: &Folder, rows: i64) -> Db {
    let random = &mut StdRng::seed_from_u64(5);
    let mut some =
        |most: i64| Vec::from_iter((0..rows).map(|_| random.random_bool(0.9).then(|| random.random_range(0..most))));
    let columns = [
        ("n", longs(0..rows)),
        ("few", longs(some(7))),
        ("wide", longs(some(rows / 3).into_iter().map(|it| it.map(|it| it.wrapping_mul(0x1234_5678_9abc_def1))))),
        ("late", longs((0..rows).map(|n| (n < rows / 2 || n % 5 != 0).then_some(n % 4)))),
        ("word", texts(some(6).into_iter().map(|it| it.map(|it| format!("w{it}").repeat(it as usize * 2))))),
        ("text", texts(some(rows / 4).into_iter().map(|it| it.map(|it| format!("a rather long prefix {it}"))))),
    ];
    folder.table(&columns, layout(rows as usize / 5, 100).set_dictionary_page_size_limit(2_000))
}

#[test]
fn random_aggregates_give_the_stock_answer() {
    let folder = Folder::new();
    let db = table(&folder, 1_500);
    for_each_seed(100, |_, random| {
        let mut some = |of: &[&str], least: usize, name: &str| {
            let count = random.random_range(least..4);
            Vec::from_iter((0..count).map(|index| format!("{} AS {name}{index}", pick(random, of))))
        };
        let keys = some(KEYS, 0, "k");
        let calls = some(CALLS, usize::from(keys.is_empty()), "c");
        let grouping = if keys.is_empty() { "" } else { "GROUP BY ALL" };
        let filter = pick(random, &["", "", "WHERE few <> 2", "WHERE wide % 2 = 7"]);
        let sql = format!("SELECT {} FROM t {filter} {grouping}", [keys, calls].concat().join(", "));
        agrees(&db, &sql, &[Mode::default(), Mode::default().threads(3).batch_rows(64), Mode::random(random)]);
    });
}

#[test]
fn tallies_of_few_groups_give_the_stock_answer() {
    let folder = Folder::new();
    let db = table(&folder, 10_015);
    let calls = "count(*), count(late), sum(late), sum(n), sum(n * 200000000000), sum(n) FILTER (WHERE few > 3), \
        sum(d), avg(d), avg(n), sum(DISTINCT d), avg(CAST(n + 1 AS DECIMAL(30, 1)))";
    for keys in ["word, few", "n / 150", "n / 1000 % 3"] {
        let rows = "SELECT *, CAST(n - 5000 AS DECIMAL(12, 2)) AS d FROM t";
        let sql = format!("SELECT {keys}, {calls} FROM ({rows}) GROUP BY {keys}");
        agrees(&db, &sql, &[Mode::default(), Mode::default().threads(3)]);
        assert!(db.funnel(&sql)["values_tallied"] > 10_000, "{sql}");
        assert_eq!(db.funnel_in(&Mode::default().off("group_tallies"), &sql)["values_tallied"], 0);
    }
}

#[test]
fn spilling_changes_no_answer() {
    let folder = Folder::new();
    let db = table(&folder, 12_000);
    for (keys, calls) in [
        ("wide, few", "count(*), sum(n), avg(late), min(text)"),
        ("text, word", "max(n) FILTER (WHERE few > 2), count(DISTINCT few), count(DISTINCT late)"),
        ("n % 2000", "array_sort(array_agg(text)), median(few)"),
    ] {
        let sql = format!("SELECT {keys}, {calls} FROM t GROUP BY {keys}");
        let modes =
            [1, 3].map(|threads| Mode::default().threads(threads).batch_rows(500).memory_limit(threads * 200_000));
        agrees(&db, &sql, &modes);
        assert!(modes.iter().all(|mode| db.funnel_in(mode, &sql)["spills"] > 1), "{sql}");
    }
}

#[test]
fn a_partition_that_outgrows_the_limit_is_divided_again() {
    let folder = Folder::new();
    let db = table(&folder, 100);
    let sql = "SELECT count(*), min(c), max(c) FROM (SELECT count(*) AS c FROM range(60000) GROUP BY value * 7919 % 30000 * 1000003)";
    let mode = Mode::default().memory_limit(30_000);
    assert_eq!(db.rows_in(&mode, sql), ["30000|2|2"]);
    let funnel = db.funnel_in(&mode, sql);
    assert!(funnel["states_merged"] > 60_000, "{funnel:?}");
}

#[test]
fn one_group_that_outgrows_the_limit_is_an_error() {
    let folder = Folder::new();
    let sql = "SELECT n / 100000, array_agg(text) FROM t GROUP BY 1";
    let error = table(&folder, 12_000).run(&Mode::default().memory_limit(100_000), sql).unwrap_err();
    assert!(error.contains("memory limit"), "{error}");
}

#[test]
fn keys_that_seldom_repeat_are_not_looked_up_twice() {
    let folder = Folder::new();
    let keys = (0..900_000i64).map(|n| (n % 450_000).wrapping_mul(0x1234_5678_9abc_def1));
    let db = folder.table(&[("k", longs(keys))], layout(100_000, 20_000).set_dictionary_enabled(false));
    let sql = "SELECT count(*), min(c), max(c) FROM (SELECT count(*) AS c FROM t GROUP BY k)";
    assert_eq!(db.rows_in(&Mode::default().threads(3), sql), ["450000|2|2"]);
    let funnel = db.funnel(sql);
    assert!(funnel["keys_by_run"] > 700_000 && funnel["states_merged"] == 900_000, "{funnel:?}");
}

#[test]
fn other_operators_may_poll_it_unevenly_or_run_it_again() {
    let folder = Folder::new();
    let db = table(&folder, 3_000);
    let groups = "(SELECT n / 2 AS k, count(*) AS c FROM t GROUP BY 1)";
    for sql in [
        format!("SELECT count(*) FROM (SELECT * FROM {groups} LIMIT 70)"),
        format!("SELECT * FROM {groups} ORDER BY k DESC"),
        format!("SELECT sum(a.c + b.k) FROM {groups} a JOIN {groups} b ON a.k = b.k + 1"),
        format!("SELECT sum(a.k) FROM {groups} a JOIN (VALUES (3), (9)) v(x) ON a.k < v.x"),
        format!("SELECT k, rank() OVER (PARTITION BY k % 3 ORDER BY k) FROM {groups} UNION ALL SELECT * FROM {groups}"),
        format!("WITH RECURSIVE r(i) AS (SELECT 0 UNION ALL SELECT i + c FROM r JOIN {groups} g ON k = i WHERE i < 9) SELECT * FROM r"),
        "SELECT word, c FROM (SELECT word, count(*) AS c FROM t GROUP BY word) JOIN (VALUES ('w1w1')) v(word) USING (word)".into(),
        "SELECT few, count(*) FROM t GROUP BY few ORDER BY few LIMIT 2".into(),
    ] {
        agrees(&db, &sql, &[Mode::default(), Mode::default().threads(3).batch_rows(16)]);
    }
    db.tiny_batches(100).fails("SELECT few, sum(1 / (n - 2900)) FROM t GROUP BY few", &["division by zero"]);
}

#[test]
fn the_plan_shows_whose_aggregate_runs() {
    let folder = Folder::new();
    let db = table(&folder, 500);
    let mode = Mode::default().threads(3).batch_rows(16);
    let plan = db.funnel_in(&mode, "SELECT word, sum(n) FROM t GROUP BY word");
    assert!(plan["codes_returned"] == 500 && plan.plan.contains("merge=all"), "{plan:?}");
    assert!(!plan.plan.contains("AggregateExec") && !plan.plan.contains("Repartition"), "{plan:?}");
    assert!(!db.funnel_in(&stock(), "SELECT few, sum(n) FROM t GROUP BY few").plan.contains("GroupByExec"));
    for sql in [
        "SELECT few, max(n) FROM t GROUP BY few ORDER BY 2 DESC NULLS LAST LIMIT 2",
        "SELECT count(*) FROM (SELECT DISTINCT few FROM t LIMIT 2)",
        "SELECT few, count(*) FROM t GROUP BY ROLLUP (few)",
        "SELECT few, array_agg(n ORDER BY n) FROM t GROUP BY few",
        "SELECT upper(word), lower(word), upper(text), count(*) FROM t GROUP BY ALL",
        "SELECT [few], count(*) FROM t GROUP BY 1",
    ] {
        assert!(db.funnel_in(&mode, sql).plan.contains("AggregateExec"), "{sql}");
        agrees(&db, sql, std::slice::from_ref(&mode));
    }
}
