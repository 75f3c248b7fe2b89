//! Random histories of appends, deletes of all three kinds, compactions and evolution, against a naive model.

mod model;
mod predicate;

pub use model::Model;
use model::{Column, Row, line};
pub use predicate::Predicate;
use rand::Rng;
use rand::rngs::StdRng;

use crate::support::{Mode, assert_same_rows, for_each_seed, pick};

const PREDICATES_FOR_EACH_TABLE: usize = 8;

fn check_table(random: &mut StdRng) {
    let steps = random.random_range(2..14);
    let model = Model::random(random, steps);
    let all = || model.files.iter().flat_map(|data| data.rows.iter().enumerate().map(move |(at, row)| (data, at, row)));
    let live: Vec<Row> = all().filter(|(.., (_, deleted))| !deleted).map(|(.., (row, _))| *row).collect();
    let db = model.table.db();

    db.check(&format!("SELECT {} FROM t", Model::COLUMNS), live.iter().map(line));
    db.check("SELECT count(*) FROM t", [live.len()]);

    let modes = [Mode::default(), Mode::random(random)];
    let check = |sql: &str, expected: Vec<String>| {
        for mode in &modes {
            assert_same_rows(db.rows_in(mode, sql), expected.clone(), &format!("{sql} in {mode:?}"));
        }
    };
    let flagged =
        all().map(|(data, at, (row, deleted))| format!("{}|{}|{at}|{deleted}", row[0].unwrap(), data.file.path()));
    check("SELECT id, _file, _pos, _deleted FROM t", flagged.collect());

    for _ in 0..PREDICATES_FOR_EACH_TABLE {
        let predicate = Predicate::random(random, 2, model.next_id);
        let mut passing: Vec<&Row> = live.iter().filter(|row| predicate.holds(row) == Some(true)).collect();
        let from = format!("FROM t WHERE {}", predicate.sql());
        let column = pick(random, &Column::ALL);
        match random.random_range(0..6) {
            0 => check(&format!("SELECT count(*) {from}"), vec![passing.len().to_string()]),
            1 => {
                passing.sort_by_key(|row| (row[column as usize], -row[0].unwrap()));
                let sql = format!("SELECT id {from} ORDER BY {} NULLS FIRST, id + 0 DESC LIMIT 4", column.name());
                check(&sql, passing.iter().take(4).map(|row| row[0].unwrap().to_string()).collect());
            }
            2 => {
                let value = |row: &Row| row[column as usize];
                let joined = live
                    .iter()
                    .filter(|row| value(row).is_some() && passing.iter().any(|other| value(other) == value(row)));
                check(
                    &format!("SELECT {} FROM t WHERE {1} IN (SELECT {1} {from})", Model::COLUMNS, column.name()),
                    joined.map(line).collect(),
                );
            }
            _ => check(&format!("SELECT {} {from}", Model::COLUMNS), passing.into_iter().map(line).collect()),
        }
    }
}

#[test]
fn random_tables_agree_with_the_model() {
    for_each_seed(40, |_, random| check_table(random));
}
