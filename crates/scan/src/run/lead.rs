//! The order of a scan's work under a top-k sort: first what may hold the first rows.
//!
//! The sort's filter then prunes most of the rest. The order proves nothing, and so cannot change the answer.

use std::cmp::Ordering;

use super::Scan;
use crate::{Counter, Summary, Switch, Value};

/// The first key of a top-k sort above the scan.
#[derive(Clone, Copy, Debug)]
pub struct Lead {
    /// A column of the table, which the scan returns.
    pub column: usize,
    /// Whether the greatest values are wanted.
    pub descending: bool,
}

impl Scan {
    /// Files or row groups in the order in which to read them. `summary` tells of a column in one.
    pub(super) fn best_first<T>(&self, parts: Vec<T>, summary: impl Fn(&T, usize) -> Summary) -> Vec<T> {
        let is_useful = parts.len() > 1 && self.request.runtime.is_some() && self.context.on(Switch::BestFirst);
        let Some(Lead { column, descending }) = self.request.lead.filter(|_| is_useful) else { return parts };
        self.context.count(Counter::PartsRanked, parts.len());
        let rank = |part: T| {
            let Summary { low, high, .. } = summary(&part, column);
            (if descending { high } else { low }, part)
        };
        let mut ranked: Vec<_> = parts.into_iter().map(rank).collect();
        // Without bounds they keep their order, in which values tend to rise.
        ranked.sort_by(|(this, _), (that, _)| compare(this.as_ref(), that.as_ref()));
        if descending {
            ranked.reverse();
        }
        ranked.into_iter().map(|(_, part)| part).collect()
    }
}

/// A total order, whatever a damaged file's bounds are.
fn compare(this: Option<&Value>, that: Option<&Value>) -> Ordering {
    let kind = |bound| match bound {
        None => 0,
        Some(&Value::Int(_)) => 1,
        Some(&Value::Float(_)) => 2,
        Some(&Value::Bytes(_)) => 3,
    };
    match (this, that) {
        (Some(Value::Float(this)), Some(Value::Float(that))) => this.total_cmp(that),
        _ => kind(this).cmp(&kind(that)).then(this.partial_cmp(&that).unwrap_or(Ordering::Equal)),
    }
}
