//! Join order: it keeps answers, ignores how a query lists its tables, and rests on fair estimates.

mod estimates;
mod plans;
mod random;
mod shared;

use crate::support::{Db, Mode, lines};

/// The text of `EXPLAIN`.
fn explain(db: &Db, mode: &Mode, sql: &str) -> String {
    lines(&db.run(mode, &format!("EXPLAIN {sql}")).unwrap()).join("\n")
}
