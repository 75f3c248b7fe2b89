//! Time travel, metadata tables and `table_changes`.

mod changes;
mod costs;
mod metadata;
mod random;
mod travel;

use serde_json::{Value, json};

use crate::support::Db;
use crate::support::iceberg::{Table, field, snapshot_id};

/// 2024-01-01 00:00:00 UTC.
const NEW_YEAR_MS: i64 = 1_704_067_200_000;
const DAY_MS: i64 = 86_400_000;

/// Commit 1 adds the ids 1 and 2. Commit 2 deletes 1. Commit 3 adds 3, after `n` became the long `count`, and `note` was
/// added. Then `id` becomes `key`.
fn evolving() -> Table {
    let mut table = Table::new(2, &[field(1, "id", "long"), field(2, "n", "int")]);
    let first = table.append(json!({"id": [1, 2], "n": [10, 20]}));
    table.delete_positions(&first, &[0]);
    let later = |name| [field(1, name, "long"), field(2, "count", "long"), field(3, "note", "string")];
    table.evolve(&later("id"));
    table.append(json!({"id": [3], "count": [30_000_000_000i64], "note": ["new"]}));
    table.evolve(&later("key"));
    table
}

/// The table with a tag and a branch on commit 1, and a log in which these commits became current on successive days.
fn with_history(table: &Table, log: &[i64]) -> Db {
    table.db_with(|metadata| {
        let entry = |(commit, day)| json!({"snapshot-id": snapshot_id(commit), "timestamp-ms": NEW_YEAR_MS + day * DAY_MS});
        metadata["snapshot-log"] = log.iter().copied().zip(0..).map(entry).collect();
        metadata["current-snapshot-id"] = json!(log.last().map_or(-1, |&commit| snapshot_id(commit)));
        metadata["refs"] = json!({
            "it's old": {"snapshot-id": snapshot_id(1), "type": "tag", "max-ref-age-ms": 5},
            "audit": {"snapshot-id": snapshot_id(1), "type": "branch", "min-snapshots-to-keep": 2, "max-snapshot-age-ms": 7},
        });
    })
}

/// Marks these commits as compactions.
fn mark_replaces(metadata: &mut Value, commits: &[i64]) {
    for commit in commits {
        metadata["snapshots"][*commit as usize - 1]["summary"]["operation"] = json!("replace");
    }
}

fn changes(from: i64, to: i64) -> String {
    let from = if from == 0 { "NULL".to_owned() } else { snapshot_id(from).to_string() };
    format!("table_changes('t', {from}, {})", snapshot_id(to))
}
