//! Cuts the way between two snapshots into steps that go around compactions, and chooses their schema.
//!
//! The specification promises that a `replace` changes files but no rows. Differences add up along a line of
//! snapshots, so the whole is the sum of the stretches between them.

use std::sync::Arc;

use crate::metadata::{History, Point, Snapshot};

/// A snapshot, or the empty table.
type End = Option<Arc<Snapshot>>;

/// The start and end of each step, and how many compactions they leave out.
///
/// Unless an unbroken line of parents joins the two ends, there is one step.
pub(super) fn around_compactions(history: &History, from: End, to: End) -> (Vec<[End; 2]>, usize) {
    let along = |older: &End, newer: &End| {
        let (older, line) = (older.as_ref()?, Vec::from_iter(history.ancestry(newer.as_ref())));
        let line = &line[..=line.iter().position(|snapshot| snapshot.id == older.id)?];
        // A compaction ends one stretch, and its parent begins the next.
        let stretches: Vec<_> = line.chunk_by(|child, _| child.operation() != Some("replace")).collect();
        let steps = stretches.iter().rev().filter_map(|stretch| match **stretch {
            [end, .., start] => Some([Some(start.clone()), Some(end.clone())]),
            _ => None,
        });
        Some((steps.collect::<Vec<_>>(), stretches.len() - 1))
    };
    let backwards = |(steps, skipped): (Vec<[End; 2]>, usize)| {
        (steps.into_iter().map(|[start, end]| [end, start]).collect(), skipped)
    };
    along(&from, &to).or_else(|| along(&to, &from).map(backwards)).unwrap_or_else(|| (vec![[from, to]], 0))
}

/// The schema of the later point, unless either is read with the current one. Types only widen, so it reads both.
pub(super) fn shared_schema(from: &Point, to: &Point) -> Option<i64> {
    let age = |point: &Point| point.snapshot.as_ref().map(|snapshot| (snapshot.sequence_number, snapshot.timestamp_ms));
    match (from.schema, to.schema) {
        _ if from.snapshot.is_none() => to.schema,
        (Some(of_from), Some(of_to)) => Some(if age(from) > age(to) { of_from } else { of_to }),
        _ => None,
    }
}
