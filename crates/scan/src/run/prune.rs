//! Proofs from a file's own metadata that a row group, or some of its pages, need not be read.

use std::ops::Range;

use super::file::{Input, OpenFile};
use crate::{Binding, Condition, Filter, Outcome, Summary, Test};

/// Each value costs a read of the Bloom filter, and one false positive among them spoils the proof.
const MAX_BLOOM_VALUES: usize = 256;

/// Which rows of a row group pass `filter`, by the footer's statistics and the file's constants.
pub(super) fn by_statistics(file: &OpenFile, group: usize, filter: &Filter) -> Outcome {
    let constant = |&column: &usize| match file.input(column) {
        Some(Input::Bound(Binding::Constant(value))) => Some(value.clone()),
        _ => None,
    };
    match filter.columns.iter().map(constant).collect::<Option<Vec<_>>>().map(|row| filter.predicate.evaluate(&row)) {
        Some(Ok(passed)) if passed.any() => Outcome::All,
        Some(Ok(_)) => Outcome::None,
        _ => filter.condition.outcome(&mut |column, test| test.outcome(&file.summary(group, column))),
    }
}

/// Whether Bloom filters prove that no row of a row group passes.
pub(super) fn by_bloom_filters(file: &OpenFile, group: usize, condition: &Condition) -> bool {
    condition.rules_out(|column, test| match (test, file.stored_as_is(column)) {
        (Test::In(values), Some(stored))
            if values.len() <= MAX_BLOOM_VALUES && file.reader.lacks_all(group, stored, values) =>
        {
            Outcome::None
        }
        _ => Outcome::Maybe,
    })
}

type Pages = Vec<(Range<usize>, Summary)>;

/// A row group's page index, read for the columns that are asked about.
pub(super) struct PageIndex<'a> {
    file: &'a OpenFile,
    group: usize,
    columns: Vec<(usize, Pages)>,
}

impl<'a> PageIndex<'a> {
    pub(super) fn new(file: &'a OpenFile, group: usize) -> Self {
        Self { file, group, columns: Vec::new() }
    }

    pub(super) fn all_rows(&self) -> Vec<Range<usize>> {
        std::iter::once(0..self.file.reader.row_groups()[self.group]).collect()
    }

    /// The rows whose outcome is `least` or better, as ranges in order and apart.
    pub(super) fn rows(&mut self, condition: &Condition, least: Outcome) -> Vec<Range<usize>> {
        let unknown = if Outcome::Maybe >= least { self.all_rows() } else { Vec::new() };
        match condition {
            Condition::Unknown => unknown,
            Condition::And(parts) => {
                parts.iter().fold(self.all_rows(), |rows, part| intersection(&rows, &self.rows(part, least)))
            }
            Condition::Or(parts) => union(parts.iter().flat_map(|part| self.rows(part, least)).collect()),
            Condition::Test(column, test) => match self.pages(*column) {
                [] => unknown,
                pages => {
                    let kept = pages.iter().filter(|(_, summary)| test.outcome(summary) >= least);
                    union(kept.map(|(rows, _)| rows.clone()).collect())
                }
            },
        }
    }

    fn pages(&mut self, column: usize) -> &[(Range<usize>, Summary)] {
        let found = self.columns.iter().position(|(known, _)| *known == column).unwrap_or_else(|| {
            let pages =
                self.file.stored_as_is(column).map(|stored| self.file.reader.page_summaries(self.group, stored));
            self.columns.push((column, pages.unwrap_or_default()));
            self.columns.len() - 1
        });
        &self.columns[found].1
    }
}

fn union(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

pub(super) fn intersection(mut left: &[Range<usize>], mut right: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut both = Vec::new();
    while let ([a, more_left @ ..], [b, more_right @ ..]) = (left, right) {
        both.extend(Some(a.start.max(b.start)..a.end.min(b.end)).filter(|common| !common.is_empty()));
        if a.end <= b.end { left = more_left } else { right = more_right }
    }
    both
}
