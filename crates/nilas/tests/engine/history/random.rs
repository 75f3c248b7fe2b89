//! On random histories, the changes between two snapshots are the difference of their scans.

use std::collections::BTreeMap;

use rand::Rng;
use rand::rngs::StdRng;
use serde_json::json;

use super::{changes, mark_replaces};
use crate::random_tables::{Model, Predicate};
use crate::support::iceberg::snapshot_id;
use crate::support::{Mode, assert_same_rows, for_each_seed};

const PAIRS_FOR_EACH_TABLE: usize = 6;

fn check_table(random: &mut StdRng) {
    let steps = random.random_range(3..14);
    let model = Model::random(random, steps);
    let last = model.table.last_commit();
    // Without `id`, rows repeat. Every snapshot is read with one schema, so that their rows can be compared.
    let with_id = random.random_bool(0.6);
    let db = model.table.db_with(|metadata| {
        mark_replaces(metadata, &model.compactions);
        let schemas = metadata["schemas"].as_array_mut().unwrap();
        let mut schema = schemas.last().unwrap().clone();
        schema["schema-id"] = json!(99);
        schema["fields"].as_array_mut().unwrap().retain(|field| with_id || field["name"] != "id");
        schemas.push(schema);
        metadata["snapshots"].as_array_mut().unwrap().iter_mut().for_each(|snapshot| snapshot["schema-id"] = json!(99));
    });
    let modes = [Mode::default(), Mode::random(random), Mode::default().off("compaction_skipping")];
    for _ in 0..PAIRS_FOR_EACH_TABLE {
        let to = random.random_range(1..=last);
        let from = if random.random_bool(0.3) { to - 1 } else { random.random_range(0..=last) };
        let filter = match with_id && random.random_bool(0.4) {
            true => format!("WHERE {}", Predicate::random(random, 2, model.next_id).sql()),
            false => String::new(),
        };
        let mut counts = BTreeMap::<String, isize>::new();
        for (commit, sign) in [(from, -1), (to, 1)].into_iter().filter(|(commit, _)| *commit != 0) {
            for row in db.rows(&format!("SELECT * FROM t VERSION AS OF {} {filter}", snapshot_id(commit))) {
                *counts.entry(row).or_default() += sign;
            }
        }
        let expected = Vec::from_iter(counts.iter().flat_map(|(row, &count)| {
            vec![format!("{row}|{}", if count < 0 { "DELETE" } else { "INSERT" }); count.unsigned_abs()]
        }));
        let sql = format!("SELECT * FROM {} {filter}", changes(from, to));
        for mode in &modes {
            assert_same_rows(db.rows_in(mode, &sql), expected.clone(), &format!("{sql} in {mode:?}"));
        }
        let count = db.rows(&format!("SELECT count(*) FROM {} {filter}", changes(from, to)));
        assert_eq!(count, [expected.len().to_string()], "{sql}");
    }
}

#[test]
fn changes_are_the_difference_of_two_scans() {
    for_each_seed(12, |_, random| check_table(random));
}
