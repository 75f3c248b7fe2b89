//! What a join tells the scan on its probe side, and that the answers stay those of DataFusion's own join.

use std::sync::Arc;

use arrow::array::{ArrayRef, Date32Array, Int32Array};
use rand::Rng;
use rand::rngs::StdRng;

use serde_json::json;

use crate::support::iceberg::{Table, field};
use crate::support::{Db, Folder, Mode, assert_same_rows, for_each_seed, layout, longs, pick, texts};

const JOIN: &str = "SELECT count(*), sum(t.n) FROM u JOIN t ON t.k = u.k";

/// Facts in ten row groups of ten pages, whose key is `n / 10`, and a dimension with `keys`.
fn star(folder: &Folder, key: impl Fn(Vec<i64>) -> ArrayRef, keys: impl IntoIterator<Item = i64>) -> Db {
    let facts = [("k", key((0..50_000).map(|n| n / 10).collect())), ("n", longs(0..50_000))];
    let dimension = folder.write("u", &[("k", key(keys.into_iter().collect()))], layout(1_000, 1_000));
    folder.table(&facts, layout(5_000, 500)).and("u", dimension)
}

fn answer(keys: impl IntoIterator<Item = i64>) -> [String; 1] {
    let (count, sum) = keys.into_iter().fold((0, 0), |(count, sum), key| (count + 10, sum + 100 * key + 45));
    [format!("{count}|{sum}")]
}

#[test]
fn contiguous_keys_are_bounds_that_whole_row_groups_and_pages_pass_untested() {
    let dates =
        |days: Vec<i64>| Arc::new(Date32Array::from_iter_values(days.into_iter().map(|day| day as i32))) as ArrayRef;
    for key in [&longs as &dyn Fn(Vec<i64>) -> ArrayRef, &dates] {
        let folder = Folder::new();
        let keys = (720..2_230).chain([800, 800]);
        let db = star(&folder, key, keys.clone());
        db.check(JOIN, answer(keys));
        let mode = Mode::default().batch_rows(100);
        let (on, off) = (db.funnel_in(&mode, JOIN), db.funnel_in(&mode.clone().off("membership_elision"), JOIN));
        assert_eq!([on["membership_elided"], on["runtime_pruned"], on["filters_proven"]], [1, 6, 2], "{on:?}");
        assert_eq!([on["page_index_pruned"], on["rows_proven"]], [4_500, 4_500], "{on:?}");
        assert_eq!([off["membership_elided"], off["filters_proven"], off["rows_proven"]], [0; 3], "{off:?}");
    }
}

#[test]
fn a_gap_or_a_second_key_keeps_membership() {
    let folder = Folder::new();
    let keys = (720..2_230).filter(|&key| key != 1_500).chain([800]);
    let db = star(&folder, longs, keys.clone());
    db.check(JOIN, answer(keys));
    assert_eq!(db.funnel(JOIN)["membership_elided"], 0);

    let db = star(&folder, longs, 0..100);
    let sql = "SELECT count(*) FROM u JOIN t ON t.k = u.k AND t.n = u.k * 10";
    db.check(sql, [100]);
    assert_eq!(db.funnel(sql)["membership_elided"], 0);
}

#[test]
fn lists_bitmaps_and_bloom_filters_drop_rows_in_the_scan() {
    let text = |keys: Vec<i64>| texts(keys.into_iter().map(|key| Some(format!("key {}", key * 7 % 5_000))));
    let sparse = |keys: Vec<i64>| longs(keys.into_iter().map(|key| key.wrapping_mul(0x0123_4567_89ab_cdef)));
    for key in [&longs as &dyn Fn(Vec<i64>) -> ArrayRef, &text, &sparse] {
        for step in [4, 300] {
            let folder = Folder::new();
            let keys = (0..5_000).step_by(step);
            let db = star(&folder, key, keys.clone());
            db.check(JOIN, answer(keys.clone()));
            let returned = db.funnel(JOIN)["rows_returned"] as usize;
            let needed = 11 * keys.count();
            assert!((needed..needed + 1_000).contains(&returned), "{returned}");
        }
    }
}

#[test]
fn a_filter_that_drops_little_switches_itself_off() {
    let folder = Folder::new();
    let facts = [("k", longs((0..50_000).map(|n| n * 7 % 5_000))), ("n", longs(0..50_000))];
    let dimension = folder.write("u", &[("k", longs((0..5_000).filter(|key| key % 10 != 0)))], layout(9_000, 1_000));
    let db = folder.table(&facts, layout(50_000, 5_000)).and("u", dimension);
    db.check("SELECT count(*) FROM u JOIN t ON t.k = u.k", [45_000]);
    let funnel = db.funnel_in(&Mode::default().batch_rows(1_000), JOIN);
    assert_eq!(funnel["runtime_filtered"], 500, "{funnel:?}");
}

#[test]
fn string_keys_are_probed_as_codes() {
    let folder = Folder::new();
    let db =
        star(&folder, |keys| texts(keys.into_iter().map(|key| Some(key.to_string()).filter(|_| key != 9))), 0..4_000);
    db.check(JOIN, answer((0..4_000).filter(|&key| key != 9)));
    db.check(&JOIN.replace(" = ", " IS NOT DISTINCT FROM "), answer(0..4_000));
    db.check(
        "SELECT t.k, count(*) FROM u JOIN t ON t.k = u.k AND t.k < concat(u.k, 'x') AND t.n < 15 GROUP BY 1",
        ["0|10", "1|5"],
    );
    assert!(db.funnel(JOIN)["codes_returned"] >= 39_990);
    assert_eq!(db.funnel_in(&Mode::default().off("dictionary_keys"), JOIN)["codes_returned"], 0);
}

#[test]
fn a_spilled_build_still_gives_its_bounds() {
    let folder = Folder::new();
    let (db, mode) = (star(&folder, longs, 720..2_230), Mode::default().memory_limit(20_000));
    assert_eq!(db.rows_in(&mode, JOIN), answer(720..2_230));
    let funnel = db.funnel_in(&mode, JOIN);
    assert!(funnel["runtime_pruned"] == 6 && !funnel.plan.contains("spill_count=0"), "{funnel:?}");
}

#[test]
fn a_joins_keys_prune_manifests() {
    let mut facts = Table::partitioned_by(2, &[field(1, "k", "long")], &[("identity", "k")]);
    (0..5).for_each(|k| _ = facts.append(json!({"k": vec![k; 100]})));
    let folder = Folder::new();
    let db = facts.db().and("u", folder.write("u", &[("k", longs([1, 3]))], layout(9, 9)));
    db.check("SELECT count(*) FROM t JOIN u USING (k)", [200]);
    assert_eq!(db.funnel("SELECT count(*) FROM t JOIN u USING (k)")["manifests_pruned"], 3);
}

#[test]
fn joins_without_an_equality_spill_without_repeating_rows() {
    let folder = Folder::new();
    let db = folder.table(&[("k", longs(0..600))], layout(50, 50));
    let mode = Mode::default().threads(3).batch_rows(40).memory_limit(2_000);
    for (sql, rows) in [
        ("t a WHERE EXISTS (SELECT 1 FROM t b WHERE a.k > b.k + 500)", 99),
        ("t a WHERE NOT EXISTS (SELECT 1 FROM t b WHERE a.k > b.k + 500)", 501),
        ("t a LEFT JOIN t b ON a.k > b.k + 500", 99 * 100 / 2 + 501),
        ("t a JOIN t b ON a.k > b.k + 500", 99 * 100 / 2),
    ] {
        assert_eq!(db.rows_in(&mode, &format!("SELECT count(*) FROM {sql}")), [rows.to_string()], "{sql}");
    }
}

#[test]
fn the_plan_shows_whose_join_runs() {
    let folder = Folder::new();
    let db = star(&folder, longs, 0..10);
    assert!(!db.funnel(JOIN).plan.contains("HashJoinExec"));
    assert!(db.funnel_in(&Mode::default().off("hash_join"), JOIN).plan.contains("HashJoinExec"));
}

#[test]
fn a_recursive_query_joins_anew_at_each_step() {
    let folder = Folder::new();
    let db = folder.table(&[("k", longs(0..3_000)), ("n", longs((0..3_000).map(|k| k * 2)))], layout(500, 100));
    let sql =
        "WITH RECURSIVE r AS (SELECT 3 AS k UNION ALL SELECT t.n FROM r JOIN t ON t.k = r.k) SELECT max(k) FROM r";
    db.check(sql, [3_072]);
}

/// A relation with the columns `k` and `n`, of about that many operators.
fn relation(random: &mut StdRng, depth: usize) -> String {
    if depth == 0 {
        return format!(
            "(SELECT k, n FROM {} WHERE n >= {})",
            pick(random, &["t", "u", "v"]),
            random.random_range(0..20)
        );
    }
    let a = relation(random, depth - 1);
    let other_depth = random.random_range(0..depth);
    let b = relation(random, other_depth);
    let equals = pick(random, &["=", "=", "IS NOT DISTINCT FROM"]);
    let (join, key) = (pick(random, &["", "", "LEFT", "RIGHT", "FULL"]), pick(random, &["a.k", "b.k", "a.n"]));
    match random.random_range(0..10) {
        0 => format!("(SELECT k, min(n) AS n FROM {a} a GROUP BY k)"),
        1 => format!("(SELECT max(k) AS k, n FROM {a} a GROUP BY n)"),
        2 => format!("(SELECT k, n FROM {a} a ORDER BY n, k LIMIT 25)"),
        3 => format!("(SELECT k, n FROM {a} a UNION ALL SELECT n, k FROM {b} b)"),
        4 => format!("(SELECT k, n FROM {a} a WHERE k {} IN (SELECT k FROM {b} b))", pick(random, &["", "NOT"])),
        5 => format!(
            "(SELECT k, n FROM {a} a WHERE {} EXISTS (SELECT 1 FROM {b} b WHERE a.k = b.k))",
            pick(random, &["", "NOT", "n = 3 OR"])
        ),
        _ => format!("(SELECT {key} AS k, b.n FROM {a} a {join} JOIN {b} b ON a.k {equals} b.k)"),
    }
}

#[test]
fn filters_through_random_plans_keep_the_answers_of_datafusions_join() {
    let folder = Folder::new();
    let narrow: Int32Array = (0..30).map(|n| Some(n % 20 + 10)).collect();
    let db = folder
        .table(
            &[
                ("k", longs((0..150).map(|n| Some(n / 2).filter(|_| n % 50 != 7)))),
                ("n", longs((0..150).map(|n| n * 7 % 60))),
            ],
            layout(40, 10),
        )
        .and("u", folder.write("u", &[("k", Arc::new(narrow)), ("n", longs(0..30))], layout(20, 10)))
        .and(
            "v",
            folder.write(
                "v",
                &[("k", longs([Some(12), None, Some(40), Some(12)])), ("n", longs([25, 26, 27, 3]))],
                layout(9, 9),
            ),
        );
    let ours = [Mode::default(), Mode::default().batch_rows(16).threads(3), Mode::default().off("join_order")];
    for_each_seed(150, |seed, random| {
        let sql = format!(
            "SELECT a.k, a.n, b.n FROM {} a JOIN {} b ON a.k = b.k",
            relation(random, seed % 2),
            relation(random, 2)
        );
        assert_same_rows(db.rows_in(&ours[seed % 3], &sql), db.rows_in(&Mode::default().all_off(), &sql), &sql);
    });
}
