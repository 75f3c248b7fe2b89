//! Our aggregate, held to DataFusion's.

mod operator;

use crate::support::{Db, Mode, assert_same_rows};

fn stock() -> Mode {
    Mode::default().all_off()
}

/// Asserts that the query has DataFusion's answer in each mode.
#[track_caller]
fn agrees(db: &Db, sql: &str, modes: &[Mode]) {
    let expected = db.rows_in(&stock(), sql);
    for mode in modes {
        assert_same_rows(db.rows_in(mode, sql), expected.clone(), &format!("{sql} in {mode:?}"));
    }
}
