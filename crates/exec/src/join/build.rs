//! A finished build side: its rows as one batch, its table, and which rows have found a match.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat_batches;
use datafusion::common::JoinSide;
use datafusion::error::Result;
use nilas_kernels::{JoinTable, RowMask, TableOptions};
use nilas_scan::Switch;

use super::budget::{Budget, Size};
use super::spec::{Alone, JoinSpec, decoded, evaluate};

pub(super) struct Build {
    pub(super) rows: RecordBatch,
    pub(super) keys: Vec<ArrayRef>,
    pub(super) table: JoinTable,
    /// One for each row, if the join returns build rows alone.
    matched: Vec<AtomicBool>,
    /// The probe inputs that have not ended.
    probes: AtomicUsize,
    pub(super) budget: Arc<Budget>,
}

/// What `NOT IN` must know of the whole probe side.
#[derive(Debug, Default)]
pub(super) struct ProbeFacts {
    any_row: AtomicBool,
    any_null: AtomicBool,
}

impl ProbeFacts {
    pub(super) fn note(&self, key: &ArrayRef) {
        self.any_row.fetch_or(!key.is_empty(), Relaxed);
        self.any_null.fetch_or(key.logical_null_count() != 0, Relaxed);
    }
}

impl Build {
    /// Builds from `batches`, which `budget` has counted, for that many `probes` inputs.
    pub(super) fn new(
        spec: &JoinSpec,
        batches: Vec<RecordBatch>,
        budget: Arc<Budget>,
        threads: usize,
        probes: usize,
    ) -> Result<Self> {
        let size = batches.iter().map(Size::of).fold(Size::default(), std::ops::Add::add);
        let rows = concat_batches(&spec.build_schema, &batches)?;
        drop(batches);
        let keys = evaluate(&spec.build_keys, &rows)?.into_iter().map(decoded).collect::<Result<Vec<_>>>()?;
        // A bitmap takes the place of the hash table that was counted.
        let bitmap_bytes = budget.spare().saturating_add(JoinTable::size_for(size.rows) / 2);
        let options = TableOptions {
            nulls_match: spec.nulls_match,
            rows_needed: spec.rows_needed(),
            bitmap_bytes: if spec.switches.on(Switch::DirectAddressing) { bitmap_bytes } else { 0 },
            threads,
        };
        let table = JoinTable::new(&keys, options)?;
        let marks = if spec.build_alone() == Alone::None { 0 } else { size.rows };
        budget.settle(size.bytes + table.memory_size() + marks);
        let matched = (0..marks).map(|_| AtomicBool::new(false)).collect();
        Ok(Self { rows, keys, table, matched, probes: AtomicUsize::new(probes), budget })
    }

    /// Whether a row, counted from zero, is known to have a match.
    #[inline]
    pub(super) fn is_matched(&self, row: u32) -> bool {
        self.matched[row as usize].load(Relaxed)
    }

    #[inline]
    pub(super) fn mark(&self, row: u32) {
        // Looking first leaves a cache line that threads share clean.
        if !self.is_matched(row) {
            self.matched[row as usize].store(true, Relaxed);
        }
    }

    /// Notes that a probe input has ended. True for the last, which then sees every mark.
    pub(super) fn end_probe(&self) -> bool {
        self.probes.fetch_sub(1, AcqRel) == 1
    }

    /// Those of `rows` that are returned alone, once every probe input has ended.
    pub(super) fn output_alone(&self, spec: &JoinSpec, facts: &ProbeFacts, rows: Range<usize>) -> Result<RecordBatch> {
        // `x NOT IN (...)` is unknown, and so not true, if a NULL on either side might have been equal.
        let all_unknown = spec.not_in && facts.any_null.load(Relaxed);
        let unknown = self.keys[0].logical_nulls().filter(|_| spec.not_in && facts.any_row.load(Relaxed));
        let mut matched = RowMask::default();
        matched.push_words(rows.len(), |word| {
            let rows = rows.start + word * 64..rows.end.min(rows.start + word * 64 + 64);
            rows.rev().fold(0, |word, row| {
                let is_unknown = all_unknown || unknown.as_ref().is_some_and(|keys| keys.is_null(row));
                word << 1 | u64::from(self.is_matched(row as u32) || is_unknown)
            })
        });
        spec.output_alone(JoinSide::Left, &self.rows.slice(rows.start, rows.len()), matched)
    }
}
