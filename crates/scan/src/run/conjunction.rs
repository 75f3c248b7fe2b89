//! Applies several tests to the same rows, so that one may guard another in any order.
//!
//! In `x <> 0 AND 10 / y > 1` neither test needs to come first: one that fails on some value is put
//! off until the others have removed their rows, and its error stands only if it fails then too.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::compute::filter;
use nilas_kernels::RowMask;

use crate::{Condition, ErrorKind, Filter, Predicate, Result};

/// Below one row in this many, compacting the values costs less than testing them all.
const SPARSE: usize = 4;

/// Calls `apply` for each of `tests` while rows are left, putting off those that fail on a value.
pub(super) fn apply_all(
    tests: impl IntoIterator<Item = usize>,
    mask: &mut RowMask,
    mut apply: impl FnMut(usize, &mut RowMask) -> Result<()>,
) -> Result<()> {
    let mut attempt = |tests: &mut dyn Iterator<Item = usize>, mask: &mut RowMask| -> Result<Vec<_>> {
        let mut failed = Vec::new();
        for test in tests {
            if !mask.any() {
                return Ok(Vec::new());
            }
            match apply(test, mask) {
                Err(error) if error.kind() == ErrorKind::Invalid => failed.push((test, error)),
                other => other?,
            }
        }
        Ok(failed)
    };
    let mut failed = attempt(&mut tests.into_iter(), mask)?;
    while !failed.is_empty() {
        let again = attempt(&mut failed.iter().map(|(test, _)| *test), mask)?;
        if again.len() == failed.len() {
            return Err(again[0].1.clone());
        }
        failed = again;
    }
    Ok(())
}

/// The values at the set rows of `mask`.
pub(super) fn compact(values: &ArrayRef, mask: &RowMask) -> Result<ArrayRef> {
    Ok(filter(values, &BooleanArray::new(mask.clone().into_buffer(), None))?)
}

/// Joins the filters that read the same single column, so that it is decoded or matched once.
pub(super) fn merge_by_column(filters: Vec<Filter>) -> Vec<Filter> {
    let mut sets: Vec<Vec<Filter>> = Vec::new();
    for filter in filters {
        match sets.iter_mut().find(|set| filter.columns.len() == 1 && set[0].columns == filter.columns) {
            Some(set) => set.push(filter),
            None => sets.push(vec![filter]),
        }
    }
    let merge = |mut set: Vec<Filter>| {
        if set.len() == 1 {
            return set.remove(0);
        }
        let columns = set[0].columns.clone();
        let (predicates, conditions) = set.into_iter().map(|filter| (filter.predicate, filter.condition)).unzip();
        Filter { columns, predicate: Arc::new(AllOf(predicates)), condition: Condition::all(conditions) }
    };
    sets.into_iter().map(merge).collect()
}

/// Tests of one column.
#[derive(Debug)]
struct AllOf(Vec<Arc<dyn Predicate>>);

impl Predicate for AllOf {
    fn evaluate(&self, columns: &[ArrayRef]) -> Result<RowMask> {
        let mut mask = RowMask::filled(columns[0].len(), true);
        apply_all(0..self.0.len(), &mut mask, |test, mask| {
            let dense = mask.count() * SPARSE > mask.len();
            match dense.then(|| self.0[test].evaluate(columns)) {
                Some(Ok(passed)) => mask.intersect(0, passed.bits()),
                _ => mask.refine(self.0[test].evaluate(&[compact(&columns[0], mask)?])?.bits()),
            }
            Ok(())
        })?;
        Ok(mask)
    }
}
