//! Random join graphs give the same rows with join order on and off.

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use super::explain;
use crate::support::{Db, Folder, Mode, assert_same_rows, for_each_seed, layout, longs, pick, texts};

const TABLES: [&str; 5] = ["t", "u", "v", "w", "x"];

/// Tables of unlike sizes, whose columns `a`, `b` and `s` have duplicates and NULLs, and whose `id` is a key.
fn tables(folder: &Folder, random: &mut StdRng) -> Db {
    let mut write = |name| {
        let rows = pick(random, &[0, 1, 4, 7, 12, 12, 20, 20, 30, 30, 120]);
        let mut column = |domain: i64| {
            Vec::from_iter((0..rows).map(|_| random.random_bool(0.9).then(|| random.random_range(0..domain))))
        };
        let (a, b, s) = (column(rows / 2 + 2), column(rows / 3 + 3), column(rows + 2));
        let s = texts(s.into_iter().map(|value| value.map(|value| format!("s{value}"))));
        folder.write(name, &[("id", longs(0..rows)), ("a", longs(a)), ("b", longs(b)), ("s", s)], layout(16, 8))
    };
    TABLES[1..].iter().fold(Db::of(write("t")), |db, name| db.and(name, write(name)))
}

struct Writer<'a> {
    random: &'a mut StdRng,
    aliases: usize,
}

impl Writer<'_> {
    fn column(&mut self, of: &[String]) -> String {
        format!("{}.{}", pick(self.random, of), pick(self.random, &["id", "id", "a", "b"]))
    }

    fn relation(&mut self) -> (String, String) {
        self.aliases += 1;
        let (table, alias) = (pick(self.random, &TABLES), format!("r{}", self.aliases));
        let source = match self.random.random_range(0..10) {
            0 => format!("(SELECT count(*) AS id, a, max(b) AS b, min(s) AS s FROM {table} GROUP BY a)"),
            1 => format!("(SELECT * FROM {table} ORDER BY id LIMIT 9)"),
            2 => format!("(SELECT id, coalesce(a, 1) AS a, 2 AS b, s FROM {table} WHERE id % 3 < 2)"),
            _ => table.to_owned(),
        };
        (format!("{source} {alias}"), alias)
    }

    fn key(&mut self, left: &[String], right: &[String]) -> String {
        let (a, b) = (self.column(left), self.column(right));
        match self.random.random_range(0..12) {
            0 => format!("({a} IS NOT DISTINCT FROM {b})"),
            1 => format!("{a} + 1 = {b}"),
            2 => format!("{a} + {} = {b}", self.column(left)),
            3 => format!("{}.s = {}.s", pick(self.random, left), pick(self.random, right)),
            4 => format!("coalesce({a}, 0) = {b}"),
            _ => format!("{a} = {b}"),
        }
    }

    fn residual(&mut self, left: &[String], right: &[String]) -> String {
        let (a, b) = (self.column(left), self.column(right));
        match self.random.random_range(0..7) {
            0 => format!("{a} <= {b}"),
            1 => format!("{a} <> {b}"),
            2 => format!("({a} < 4 OR {b} > 2)"),
            3 => format!("({b} IS NULL OR {b} > 1)"),
            4 => format!("{a} + {b} >= (SELECT min(t.a + u.b) FROM t JOIN u ON t.id = u.a)"),
            // Volatile, and yet the same for every call.
            5 => format!("{a} + random() / 2 > {b} - 0.25"),
            _ => format!("{a} < 9"),
        }
    }

    fn condition(&mut self, left: &[String], right: &[String]) -> String {
        match self.random.random_range(0..12) {
            0 => self.residual(left, right),
            1 | 2 => format!("{} AND {}", self.key(left, right), self.key(left, right)),
            3..6 => format!("{} AND {}", self.key(left, right), self.residual(left, right)),
            _ => self.key(left, right),
        }
    }

    /// A tree of joins, and the aliases whose columns it returns.
    fn joins(&mut self, relations: usize) -> (String, Vec<String>) {
        if relations == 1 {
            let (sql, alias) = self.relation();
            return (sql, vec![alias]);
        }
        let on_right = if self.random.random_bool(0.7) { 1 } else { self.random.random_range(1..relations) };
        let ((left, in_left), (right, in_right)) = (self.joins(relations - on_right), self.joins(on_right));
        let others = ["LEFT", "LEFT", "LEFT", "RIGHT", "FULL", "LEFT SEMI", "LEFT ANTI", "RIGHT SEMI", "RIGHT ANTI"];
        let kind = if self.random.random_bool(0.55) { "INNER" } else { pick(self.random, &others) };
        let sql = format!("({left} {kind} JOIN {right} ON {})", self.condition(&in_left, &in_right));
        match kind {
            "LEFT SEMI" | "LEFT ANTI" => (sql, in_left),
            "RIGHT SEMI" | "RIGHT ANTI" => (sql, in_right),
            _ => (sql, [in_left, in_right].concat()),
        }
    }

    fn subquery(&mut self, outer: &[String]) -> String {
        let relations = pick(self.random, &[1, 1, 2]);
        let (from, inner) = self.joins(relations);
        let (own, other) = (self.column(outer), self.column(&inner));
        let (second_own, second_other) = (self.column(outer), self.column(&inner));
        let not = pick(self.random, &["", "NOT"]);
        let exists = format!("{not} EXISTS (SELECT 1 FROM {from} WHERE {own} = {other}");
        match self.random.random_range(0..5) {
            0 => format!("{own} {not} IN (SELECT {other} FROM {from})"),
            1 => format!("{exists})"),
            2 => format!("{exists} AND {second_own} <> {second_other})"),
            3 => format!("({second_own} < 3 OR {exists}))"),
            _ => format!("{second_own} >= (SELECT min({second_other}) FROM {from} WHERE {own} = {other})"),
        }
    }

    fn query(&mut self) -> String {
        let relations = self.random.random_range(2..7);
        let (from, aliases) = self.joins(relations);
        let mut conditions = vec!["true".to_owned()];
        for _ in 0..self.random.random_range(0..3) {
            let is_plain = self.random.random_bool(0.3);
            conditions.push(if is_plain { self.condition(&aliases, &aliases) } else { self.subquery(&aliases) });
        }
        let columns = (0..self.random.random_range(1..5)).map(|nth| format!("{} AS c{nth}", self.column(&aliases)));
        let columns = Vec::from_iter(columns).join(", ");
        let conditions = conditions.join(" AND ");
        match self.random.random_range(0..6) {
            0 => format!("SELECT count(*) FROM {from} WHERE {conditions}"),
            _ => format!("SELECT {columns} FROM {from} WHERE {conditions}"),
        }
    }
}

#[test]
fn random_joins_of_every_type_keep_their_rows() {
    let (mut asked, mut with_rows) = (0, 0);
    for_each_seed(16, |_, random| {
        let folder = Folder::new();
        let db = tables(&folder, random);
        let on = Mode::default().threads(pick(random, &[1, 3])).batch_rows(pick(random, &[10, 1_000]));
        let on = if random.random_bool(0.3) { on.off("hash_join") } else { on };
        for _ in 0..12 {
            let sql = Writer { random, aliases: 0 }.query();
            let expected = db.rows_in(&Mode::default().all_off(), &sql);
            (asked, with_rows) = (asked + 1, with_rows + usize::from(expected.len() > 1));
            assert_same_rows(db.rows_in(&on, &sql), expected, &format!("{sql} in {on:?}"));
        }
    });
    assert!(with_rows * 6 >= asked, "only {with_rows} of {asked} queries have rows");
}

#[test]
fn the_order_of_a_from_list_leaves_no_trace() {
    for_each_seed(12, |seed, random| {
        let folder = Folder::new();
        let db = tables(&folder, random);
        let mut writer = Writer { random, aliases: 0 };
        let (mut from, mut aliases, mut conditions) = (Vec::new(), Vec::new(), Vec::new());
        // Every fourth graph is too large for the exhaustive search.
        for nth in 0..if seed % 4 == 0 { 14 } else { 5 } {
            let alias = format!("r{nth}");
            from.push(format!("{} {alias}", pick(writer.random, &TABLES)));
            if nth > 0 && writer.random.random_bool(0.95) {
                let earlier = writer.column(&aliases);
                conditions.push(format!("{earlier} = {alias}.id"));
            }
            aliases.push(alias);
        }
        // Not on a key: DataFusion copies such a condition to the keys that it equals, as far as the order lets it.
        conditions.push("r1.s <= r3.s".to_owned());
        let mut sql = || {
            from.shuffle(random);
            conditions.shuffle(random);
            format!("SELECT r0.s, r2.a, r4.b FROM {} WHERE {}", from.join(", "), conditions.join(" AND "))
        };
        let first = sql();
        let plan = explain(&db, &Mode::default(), &first);
        for other in [sql(), sql()] {
            let other_plan = explain(&db, &Mode::default(), &other);
            assert!(plan == other_plan, "{first}\n{plan}\n{other}\n{other_plan}");
        }
        assert_same_rows(db.rows(&first), db.rows_in(&Mode::default().off("join_order"), &first), &first);
    });
}
