//! Estimates a column's distinct values from bounds and dictionary sizes, without reading a value.

use super::survey::{RowGroup, Survey};
use super::{ColumnEstimate, spread};
use crate::{Summary, Value};

/// Each costs one small read.
const MAX_DICTIONARIES: usize = 3;

pub(super) fn describe(survey: &Survey, column: usize) -> ColumnEstimate {
    let groups = &survey.groups;
    let seen: f64 = groups.iter().map(|group| group.rows as f64).sum();
    let valid = if seen > 0.0 { groups.iter().map(|group| group.valid_rows(column)).sum::<f64>() / seen } else { 1.0 };
    let rows = survey.rows_in_kept_files * valid;
    let summaries: Vec<_> = groups.iter().map(|group| group.summary(column)).collect();
    let whole_span = span(&summaries);
    let apart = lie_apart(&summaries);

    let by_dictionary = |(group, summary): (&RowGroup, &Summary)| {
        let (entries, drawn) = (group.dictionary_len(column)? as f64, group.valid_rows(column).max(1.0));
        let if_none_shared = rows * entries / drawn;
        // A row group that covers a part of the column's span draws from that part of its values.
        let parts = match whole_span.zip(span(std::slice::from_ref(summary))) {
            Some((whole, own)) => whole / own,
            None if apart => f64::INFINITY,
            None => 1.0,
        };
        Some((population(entries, drawn) * parts).min(if_none_shared))
    };
    let sampled = spread(groups.iter().zip(&summaries), if survey.is_remote { 1 } else { MAX_DICTIONARIES });
    let mut found: Vec<f64> = sampled.into_iter().filter_map(by_dictionary).collect();
    found.sort_by(f64::total_cmp);
    let distinct = match found.get(found.len() / 2) {
        Some(&median) => median,
        None if !groups.is_empty() && groups.iter().all(|group| group.is_constant(column)) => survey.kept_files,
        None => rows,
    };
    ColumnEstimate { distinct: distinct.min(whole_span.unwrap_or(f64::INFINITY)).min(rows).max(1.0), valid }
}

/// How many integers lie between the lowest bound and the highest.
fn span(summaries: &[Summary]) -> Option<f64> {
    let (mut lowest, mut highest) = (i128::MAX, i128::MIN);
    for summary in summaries.iter().filter(|summary| summary.may_have_value) {
        let (Some(Value::Int(low)), Some(Value::Int(high))) = (&summary.low, &summary.high) else { return None };
        (lowest, highest) = (lowest.min(*low), highest.max(*high));
    }
    (lowest <= highest).then(|| highest.abs_diff(lowest) as f64 + 1.0)
}

/// Whether the first row group and the last share no value, as in a table that is sorted by the column.
fn lie_apart(summaries: &[Summary]) -> bool {
    let below = |a: &Summary, b: &Summary| a.high.as_ref().zip(b.low.as_ref()).is_some_and(|(high, low)| high < low);
    matches!(summaries, [first, .., last] if below(first, last) || below(last, first))
}

/// The number of equally likely values from which `drawn` draws are expected to give `distinct` different ones.
fn population(distinct: f64, drawn: f64) -> f64 {
    if distinct >= drawn {
        return f64::INFINITY;
    }
    let (mut low, mut high) = (distinct.max(1.0), drawn * drawn);
    while high > low * 1.001 {
        let middle = (low * high).sqrt();
        *(if -middle * (-drawn / middle).exp_m1() < distinct { &mut low } else { &mut high }) = middle;
    }
    low
}
