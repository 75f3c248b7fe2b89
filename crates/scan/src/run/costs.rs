//! What each stage has lately cost a thread, and how many rows it dropped for that.

use std::time::Duration;

/// Each measurement keeps this much of the earlier ones, so the order follows the data.
const MEMORY: f64 = 0.9;

/// The measurements of every stage, by its slot.
#[derive(Debug, Default)]
pub(super) struct Costs(Vec<Option<(f64, f64)>>);

impl Costs {
    pub(super) fn record(&mut self, slot: usize, spent: Duration, dropped: usize) {
        if self.0.len() <= slot {
            self.0.resize(slot + 1, None);
        }
        let (seconds, rows) = self.0[slot].unwrap_or_default();
        self.0[slot] = Some((seconds * MEMORY + spent.as_secs_f64(), rows * MEMORY + dropped as f64));
    }

    /// Seconds for each dropped row. A stage that has never run keeps its place behind those that have.
    pub(super) fn per_dropped_row(&self, slot: usize) -> f64 {
        self.0.get(slot).copied().flatten().map_or(f64::INFINITY, |(seconds, rows)| seconds / (rows + 0.5))
    }
}
