//! `IN` and `NOT IN` over a subquery, in every place of a filter, against three-valued logic.

use crate::support::{Folder, layout, longs};

type Row = (Option<i64>, i64);
type Truth = Option<bool>;

const T: [Row; 8] =
    [(Some(1), 1), (Some(2), 1), (None, 1), (Some(1), 2), (Some(3), 2), (None, 2), (Some(5), 3), (None, 3)];
const U: [Row; 4] = [(Some(1), 1), (Some(4), 1), (None, 2), (Some(1), 2)];

fn is_in(value: Option<i64>, list: Vec<Option<i64>>) -> Truth {
    match value {
        _ if list.is_empty() => Some(false),
        Some(_) if list.contains(&value) => Some(true),
        _ => (value.is_some() && !list.contains(&None)).then_some(false),
    }
}

#[test]
fn unknown_is_neither_true_nor_false() {
    let folder = Folder::new();
    let columns =
        |rows: &[Row]| [("k", longs(rows.iter().map(|row| row.0))), ("g", longs(rows.iter().map(|row| row.1)))];
    let db = folder.table(&columns(&T), layout(4, 2)).and("u", folder.write("u", &columns(&U), layout(4, 2)));
    type Value = (&'static str, fn(Row) -> Option<i64>);
    type Listed = (&'static str, fn(Row, Row) -> bool);
    type Place = (&'static str, fn(Truth, Row) -> bool);
    let values: [Value; 3] = [("k", |row| row.0), ("k + 1", |row| Some(row.0? + 1)), ("9", |_| Some(9))];
    let lists: [Listed; 5] = [
        ("true", |_, _| true),
        ("u.g = 1", |_, u| u.1 == 1),
        ("u.g = 7", |_, _| false),
        ("u.g = t.g", |t, u| u.1 == t.1),
        ("u.g > t.g", |t, u| u.1 > t.1),
    ];
    let places: [Place; 6] = [
        ("? IN #", |truth, _| truth == Some(true)),
        ("? NOT IN #", |truth, _| truth == Some(false)),
        ("? NOT IN # AND k > 1", |truth, row| truth == Some(false) && row.0 > Some(1)),
        ("? NOT IN # OR g = 2", |truth, row| truth == Some(false) || row.1 == 2),
        ("NOT (? IN # OR g = 2)", |truth, row| truth == Some(false) && row.1 != 2),
        ("(? IN #) IS NULL", |truth, _| truth.is_none()),
    ];
    for ((value_sql, value), (list_sql, is_listed)) in
        values.into_iter().flat_map(|value| lists.map(|list| (value, list)))
    {
        for (place_sql, passes) in places {
            let filter =
                place_sql.replace('?', value_sql).replace('#', &format!("(SELECT u.k FROM u WHERE {list_sql})"));
            let list =
                |row: Row| U.into_iter().filter(|&listed| is_listed(row, listed)).map(|listed| listed.0).collect();
            let kept = T.into_iter().filter(|&row| passes(is_in(value(row), list(row)), row));
            let mut expected: Vec<_> = kept.map(|(k, g)| format!("{}|{g}", k.unwrap_or(0))).collect();
            expected.sort();
            assert_eq!(db.rows(&format!("SELECT coalesce(k, 0), g FROM t WHERE {filter}")), expected, "{filter}");
        }
    }
}
