//! Our aggregate, held to DataFusion's.

mod declared;
mod derived;
mod operator;
mod quick;

use crate::support::{Db, Mode, assert_same_rows};

fn stock() -> Mode {
    Mode::default().all_off()
}

/// The word after `merge=` in the query's plan, with its reason.
fn merge(db: &Db, mode: &Mode, sql: &str) -> String {
    let plan = db.rows_in(mode, &format!("EXPLAIN ANALYZE {sql}")).concat();
    plan.split_once("merge=").unwrap().1.lines().next().unwrap().to_owned()
}

/// Asserts that the query has DataFusion's answer in each mode.
#[track_caller]
fn agrees(db: &Db, sql: &str, modes: &[Mode]) {
    let expected = db.rows_in(&stock(), sql);
    for mode in modes {
        assert_same_rows(db.rows_in(mode, sql), expected.clone(), &format!("{sql} in {mode:?}"));
    }
}
