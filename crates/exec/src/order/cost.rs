//! What joins cost, in units of one row that probes a small hash table.
//!
//! A join's build side gives the scan under its probe side a runtime filter, so a selective build also makes the
//! probe side cheaper. That is why a cost has two parts.

use datafusion::logical_expr::JoinType;

use super::estimate::Matching;

/// Putting a row's key into a table.
const BUILD_ROW: f64 = 3.5;

/// Passing a row on.
const OUTPUT_ROW: f64 = 0.5;

/// Decoding or copying eight bytes of a row.
const WORD: f64 = 0.3;

/// Finding a row's group and updating it.
const AGGREGATE_ROW: f64 = 3.0;

/// Testing one pair of rows in a join without keys.
const NESTED_PAIR: f64 = 0.5;

/// A table of this many rows has left the processor's caches, and a probe of it costs double.
const UNCACHED_ROWS: f64 = 1e6;

/// The share of its cost that a row still has if a runtime filter drops it: it is tested, and its pages are read.
const DROPPED_ROW: f64 = 0.35;

pub(super) fn scan(rows: f64, columns: usize) -> f64 {
    rows * WORD * columns as f64
}

pub(super) fn aggregate(rows: f64) -> f64 {
    rows * AGGREGATE_ROW
}

/// The rows that a plan returns, and what they cost.
#[derive(Clone, Copy, Debug)]
pub(super) struct Priced {
    pub(super) rows: f64,
    /// The words of a row that later joins carry along.
    pub(super) width: f64,
    /// The cost of building tables, which is spent whatever is joined later.
    pub(super) fixed: f64,
    /// The cost along the chain of probe sides, which a later runtime filter can cut.
    pub(super) streamed: f64,
}

impl Priced {
    pub(super) fn total(&self) -> f64 {
        self.fixed + self.streamed
    }
}

/// A join that returns `rows` rows. Its runtime filter lets the share `passing` of the probe rows through.
pub(super) fn join(build: &Priced, probe: &Priced, keyed: bool, passing: f64, rows: f64) -> Priced {
    let width = build.width + probe.width;
    let probing = match keyed {
        true => {
            let each = 1.0 + (build.rows / UNCACHED_ROWS).min(1.0);
            (probe.streamed + probe.rows * each) * (DROPPED_ROW + (1.0 - DROPPED_ROW) * passing.min(1.0))
        }
        false => probe.streamed + probe.rows * (1.0 + build.rows * NESTED_PAIR),
    };
    let fixed = build.total() + probe.fixed + build.rows * (BUILD_ROW + WORD * build.width);
    Priced { rows, width, fixed, streamed: probing + rows * (OUTPUT_ROW + WORD * width) }
}

/// The rows that a join of a left or full `kind` returns for each row of its left side.
pub(super) fn growth(kind: JoinType, matching: &Matching) -> f64 {
    /// Estimates often say that every row has a match, but nobody asks for the rest unless there are some.
    const MIN_UNMATCHED: f64 = 0.1;
    match kind {
        JoinType::Inner => matching.matches,
        JoinType::LeftSemi => matching.matched,
        JoinType::LeftAnti => (1.0 - matching.matched).max(MIN_UNMATCHED),
        JoinType::LeftMark => 1.0,
        _ => (matching.matches + 1.0 - matching.matched).max(1.0),
    }
}

/// A join of a left or full `kind`, built on its left side and built on its right.
pub(super) fn both_ways(
    kind: JoinType,
    [left, right]: [&Priced; 2],
    keyed: bool,
    matching: &Matching,
    rows: f64,
) -> [Priced; 2] {
    let right_passing = if kind == JoinType::Full { 1.0 } else { left.rows / matching.domain };
    let left_passing = if matches!(kind, JoinType::Inner | JoinType::LeftSemi) { matching.matched } else { 1.0 };
    [join(left, right, keyed, right_passing, rows), join(right, left, keyed, left_passing, rows)]
}
