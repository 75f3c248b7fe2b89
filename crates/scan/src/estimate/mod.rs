//! Estimates for planning joins: how many rows pass a scan's filters, and how many values its columns hold.
//!
//! `survey` opens a bounded number of manifests and files, `columns` reads their footers, and `shares`
//! judges the filters. An estimate proves nothing: it may shape a plan, never an answer.

mod columns;
mod shares;
mod survey;

use std::sync::Arc;

use self::survey::Survey;
use crate::{Condition, Context, Filter, Result, Table};

/// What to estimate of a table.
#[derive(Debug)]
pub struct Question<'a> {
    /// The scan's filters, each with the share of rows to assume that it leaves if nothing better is found.
    pub filters: &'a [(Filter, f64)],
    /// The columns to describe.
    pub columns: &'a [usize],
    /// The stored bytes that may be read to try the filters on a sample.
    pub sample_bytes: u64,
}

/// About what a scan returns.
#[derive(Clone, Debug)]
pub struct TableEstimate {
    /// The table's live rows.
    pub rows: f64,
    /// Those that pass every filter.
    pub passing: f64,
    /// One for each column of the question.
    pub columns: Vec<ColumnEstimate>,
}

/// About what a column holds.
#[derive(Clone, Copy, Debug)]
pub struct ColumnEstimate {
    /// Its distinct values that pass the filters on this column alone.
    pub distinct: f64,
    /// The share of its rows that are not NULL.
    pub valid: f64,
}

/// Answers `question`. The `context` must be one of its own, as the survey reads and moves its counters.
pub fn estimate(table: &dyn Table, question: &Question, context: &Arc<Context>) -> Result<TableEstimate> {
    let conditions = question.filters.iter().map(|(filter, _)| filter.condition.clone());
    let condition = Arc::new(Condition::And(conditions.collect()));
    let survey = Survey::take(table, &condition, context)?;
    let shares = shares::of(&survey, &condition, question);
    let describe = |&column: &usize| {
        let whole = columns::describe(&survey, column);
        match shares.of_values.iter().find(|(filtered, _)| *filtered == column) {
            Some((_, share)) => ColumnEstimate { distinct: (whole.distinct * share).max(1.0), valid: 1.0 },
            None => whole,
        }
    };
    let columns = question.columns.iter().map(describe).collect();
    Ok(TableEstimate { rows: survey.rows, passing: survey.rows_in_kept_files * shares.of_rows, columns })
}

/// At most `most` of `items`, evenly spread, with the first and the last among them.
fn spread<T>(items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>, most: usize) -> Vec<T> {
    let items = items.into_iter();
    let (len, most) = (items.len(), most.min(items.len()));
    let mut wanted = (0..most).map(|nth| nth * (len - 1) / (most - 1).max(1)).peekable();
    items.enumerate().filter(|(index, _)| wanted.next_if_eq(index).is_some()).map(|(_, item)| item).collect()
}
