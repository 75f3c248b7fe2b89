//! The shapes that join order gives to queries whose best plan is plain.

use super::explain;
use crate::support::{Db, Folder, Mode, assert_same_rows, layout, longs};

/// 20,000 sales `t` of 1,000 `items` in 200 `shops`.
fn star(folder: &Folder) -> Db {
    let each = |rows: i64, value: fn(i64) -> i64| longs((0..rows).map(value));
    let sales = [
        ("id", each(20_000, |n| n)),
        ("item", each(20_000, |n| n * 7 % 1_000)),
        ("shop", each(20_000, |n| n / 3 % 200)),
    ];
    let items = [("item", each(1_000, |n| n)), ("brand", each(1_000, |n| n % 100))];
    let shops = [("shop", each(200, |n| n)), ("zone", each(200, |n| n % 2))];
    let write = |name, columns: &[_]| folder.write(name, columns, layout(5_000, 1_000));
    Db::of(write("t", &sales)).and("items", write("items", &items)).and("shops", write("shops", &shops))
}

/// The joins and tables of the logical plan, each join before its build side and that before its probe side.
///
/// It also asserts that the answer is that of the plan as written, and that the physical plan keeps the sides.
#[track_caller]
fn shape(db: &Db, sql: &str) -> String {
    assert_same_rows(db.rows(sql), db.rows_in(&Mode::default().off("join_order"), sql), sql);
    let plan = explain(db, &Mode::default().threads(3), sql);
    let words = Vec::from_iter(plan.lines().filter_map(|line| {
        let words = Vec::from_iter(line.split([' ', '|']).filter(|word| !word.is_empty()));
        words.windows(2).find_map(|pair| match *pair {
            [kind, "Join:"] => Some(kind),
            ["TableScan:", table] => Some(table),
            _ => None,
        })
    }));
    let logical = words.iter().copied().filter(|word| word.starts_with(char::is_lowercase));
    let physical = plan.split(".parquet, columns").filter_map(|before| before.rsplit('/').next());
    assert!(logical.clone().eq(physical.take(logical.count())), "{plan}");
    words.join(" ")
}

#[test]
fn the_switch_shows_in_the_plan() {
    let folder = Folder::new();
    let (db, sql) = (star(&folder), "SELECT count(*) FROM t JOIN items USING (item)");
    db.check(sql, [20_000]);
    assert!(explain(&db, &Mode::default(), sql).contains("estimated_rows=20000"));
    assert!(!explain(&db, &Mode::default().off("join_order"), sql).contains("estimated_rows"));
    assert!(!explain(&db, &Mode::default(), "SELECT sum(id) FROM t WHERE item < 5").contains("estimated_rows"));
}

#[test]
fn the_most_selective_dimension_is_joined_first() {
    let folder = Folder::new();
    let db = star(&folder);
    let sql = "SELECT id FROM shops, items, t WHERE t.item = items.item AND t.shop = shops.shop AND";
    assert_eq!(shape(&db, &format!("{sql} brand = 7")), "Inner shops Inner items t");
    assert_eq!(shape(&db, &format!("{sql} shops.shop % 50 = 3 AND brand > 0")), "Inner Inner shops t items");
}

#[test]
fn a_filter_on_a_long_calendar_is_taken_to_choose_days_with_sales() {
    let folder = Folder::new();
    let days = [("day", longs(0..10_000)), ("year", longs((0..10_000).map(|day| day / 100)))];
    let db = star(&folder).and("days", folder.write("days", &days, layout(5_000, 1_000)));
    let sql = "SELECT id, brand FROM t JOIN items USING (item)";
    assert_eq!(shape(&db, &format!("{sql} JOIN days ON shop = day WHERE year = 0")), "Inner items Inner days t");
    let semi = format!("{sql} WHERE shop IN (SELECT day FROM days WHERE year = 0)");
    assert_eq!(shape(&db, &semi), "Inner items RightSemi days t");
}

#[test]
fn outer_semi_anti_and_mark_joins_build_on_their_small_side() {
    let folder = Folder::new();
    let db = star(&folder);
    for (sql, expected) in [
        ("SELECT id, zone FROM t LEFT JOIN shops ON t.shop = shops.shop", "Right shops t"),
        ("SELECT id, zone FROM t RIGHT JOIN shops ON t.shop = shops.shop", "Left shops t"),
        ("SELECT id, zone FROM t FULL JOIN shops ON t.shop = shops.shop", "Full shops t"),
        ("SELECT id FROM t WHERE shop IN (SELECT shop FROM shops WHERE zone = 1)", "RightSemi shops t"),
        ("SELECT zone FROM shops WHERE shop IN (SELECT item FROM t)", "LeftSemi shops t"),
        ("SELECT id FROM t WHERE NOT EXISTS (SELECT 1 FROM shops WHERE shops.shop = t.item)", "RightAnti shops t"),
        (
            "SELECT id FROM t WHERE id < 5 OR EXISTS (SELECT 1 FROM shops WHERE shops.shop = t.item)",
            "RightMark shops t",
        ),
        ("SELECT id FROM t WHERE item NOT IN (SELECT shop FROM shops)", "LeftAnti t shops"),
    ] {
        assert_eq!(shape(&db, sql), expected, "{sql}");
    }
}

#[test]
fn a_selective_semi_join_goes_down_and_a_costly_one_stays_up() {
    let folder = Folder::new();
    let db = star(&folder);
    let sql = "SELECT id, brand FROM t JOIN items ON t.item = items.item WHERE";
    let selective = format!("{sql} brand IN (SELECT shop FROM shops WHERE shop % 100 = 3)");
    assert_eq!(shape(&db, &selective), "Inner RightSemi shops items t");
    let costly = format!("{sql} brand = 7 AND EXISTS (SELECT 1 FROM t o WHERE o.id = t.id + 1 AND o.shop <> t.item)");
    assert_eq!(shape(&db, &costly), "LeftSemi Inner items t t");
}

#[test]
fn equal_keys_let_tables_meet_that_the_query_does_not_join() {
    let folder = Folder::new();
    let sql = "SELECT id FROM items, t, shops WHERE items.item = t.shop AND t.shop = shops.shop AND zone = 1";
    assert_eq!(shape(&star(&folder), sql), "Inner Inner shops items t");
}

#[test]
fn names_that_clash_and_recursion_keep_their_answers() {
    let folder = Folder::new();
    let db = star(&folder);
    db.check("SELECT count(*) FROM (SELECT item FROM t INTERSECT SELECT item FROM t WHERE id < 3)", [3]);
    db.check("SELECT count(*) FROM (SELECT item FROM items EXCEPT SELECT item FROM t WHERE id < 3)", [997]);
    let marks = "SELECT count(*) FROM shops s WHERE shop IN (SELECT t.id FROM t, items WHERE id = brand AND id < 3) \
        OR shop IN (SELECT item + 198 FROM items)";
    db.check(marks, [5]);
    let chain = "WITH RECURSIVE r(n) AS (SELECT 1::BIGINT UNION ALL SELECT item + 300 FROM items JOIN r ON item = n)";
    db.check(&format!("{chain} SELECT n FROM r"), [1, 301, 601, 901, 1201]);
}

#[test]
fn forty_relations_are_joined_without_a_cross_product() {
    let folder = Folder::new();
    let db = star(&folder);
    let from = Vec::from_iter((0..40).map(|nth| format!("shops s{}", nth * 7 % 40))).join(", ");
    let keys = Vec::from_iter((1..40).map(|nth| format!("s{}.shop = s{nth}.shop", nth / 2))).join(" AND ");
    let sql = format!("SELECT count(*) FROM {from} WHERE {keys} AND s31.zone = 1");
    assert_eq!(db.rows(&sql), ["100"]);
    assert!(!explain(&db, &Mode::default(), &sql).contains("Cross"));
}

#[test]
fn a_runtime_filter_finds_its_column_among_others_of_the_same_name() {
    let folder = Folder::new();
    let db = star(&folder);
    let pairs = "FROM shops a JOIN shops b ON a.shop + 100 = b.shop";
    let exists = "EXISTS (SELECT 1 FROM items WHERE item = a.shop AND item % 1000 = 7 AND item <> c.shop)";
    let semi = format!("SELECT a.shop, b.shop {pairs} JOIN shops c ON c.shop = a.shop + b.shop WHERE {exists}");
    let top = format!("SELECT b.shop, a.shop {pairs} JOIN t ON t.id = a.shop ORDER BY 1 DESC LIMIT 1");
    let stock = Mode::default().batch_rows(10).off("hash_join");
    for mode in [Mode::default().batch_rows(10), stock.clone(), stock.off("join_order")] {
        assert_eq!(db.rows_in(&mode, &semi), ["7|107"], "{mode:?}");
        assert_eq!(db.rows_in(&mode, &top), ["199|99"], "{mode:?}");
    }
}
