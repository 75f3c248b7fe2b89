//! Declared ranges: a promise that a table's files, in order, lie between given splits of some keys.
//!
//! Rows compare key by key, and a row equal to a split lies after it. The scan holds every row that
//! it returns to the promise, by a row group's bounds where they prove it and otherwise row by row.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, DynComparator, make_comparator};
use arrow::compute::SortOptions;
use arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::{Error, Result, Summary, Value};

/// One key of some [`Ranges`].
#[derive(Clone, Debug)]
pub struct RangeKey {
    /// The table's column.
    pub column: usize,
    /// Its direction, and where its NULLs lie.
    pub order: SortOptions,
    /// Its value at each split, in the column's type.
    pub splits: ArrayRef,
}

/// Splits that ascend. Range `n` lies from split `n - 1` on, and before split `n`.
#[derive(Debug)]
pub struct Ranges {
    keys: Vec<RangeKey>,
}

impl Ranges {
    /// Checks that there are keys, and that the splits ascend.
    pub fn new(keys: Vec<RangeKey>) -> Result<Self> {
        if keys.first().is_none_or(|first| keys.iter().any(|key| key.splits.len() != first.splits.len())) {
            return Err(Error::invalid("ranges need a key, and each split a value for each key"));
        }
        let ranges = Self { keys };
        let splits: Vec<_> = ranges.keys.iter().map(|key| key.splits.clone()).collect();
        let order = ranges.comparators(&splits)?;
        match (1..ranges.splits()).find(|&split| compare(&order, split - 1, split).is_ge()) {
            Some(split) => {
                let (before, after) = (show(&splits, split - 1)?, show(&splits, split)?);
                Err(Error::invalid(format!(
                    "the splits must follow the keys' order, but {after} is not after {before}"
                )))
            }
            None => Ok(ranges),
        }
    }

    /// The keys, the most significant first.
    pub fn keys(&self) -> &[RangeKey] {
        &self.keys
    }

    /// The number of splits, which is one less than that of the ranges.
    pub fn splits(&self) -> usize {
        self.keys[0].splits.len()
    }

    /// Whether the summaries of the table's columns prove that some rows all lie in `range`.
    pub(crate) fn proves(&self, range: usize, summary: impl Fn(usize) -> Summary) -> bool {
        let corner = |split: usize, first: bool| {
            let orders = self.keys.iter().map(|key| key.compare_end(&summary(key.column), first, split));
            orders.into_iter().find(|order| *order != Some(Ordering::Equal)).unwrap_or(Some(Ordering::Equal))
        };
        (range == 0 || corner(range - 1, true).is_some_and(Ordering::is_ge))
            && (range == self.splits() || corner(range, false).is_some_and(Ordering::is_lt))
    }

    /// Fails unless each row of the keys' `columns` lies in `range`.
    pub(crate) fn check(&self, range: usize, columns: &[ArrayRef]) -> Result<()> {
        let order = self.comparators(columns)?;
        for row in 0..columns[0].len() {
            let (side, split) = match range.checked_sub(1) {
                Some(split) if compare(&order, row, split).is_lt() => ("before", split),
                _ if range < self.splits() && compare(&order, row, range).is_ge() => ("at or after", range),
                _ => continue,
            };
            let splits: Vec<_> = self.keys.iter().map(|key| key.splits.clone()).collect();
            let (row, split) = (show(columns, row)?, show(&splits, split)?);
            return Err(Error::invalid(format!(
                "it contradicts its declared range: {row} lies {side} the split {split}"
            )));
        }
        Ok(())
    }

    fn comparators(&self, columns: &[ArrayRef]) -> Result<Vec<DynComparator>> {
        self.keys
            .iter()
            .zip(columns)
            .map(|(key, column)| Ok(make_comparator(column, &key.splits, key.order)?))
            .collect()
    }
}

impl RangeKey {
    /// How the first, or else the last, value that `summary` allows compares with a split's, if that is known.
    fn compare_end(&self, summary: &Summary, first: bool, split: usize) -> Option<Ordering> {
        let nulls = if self.order.nulls_first { Ordering::Less } else { Ordering::Greater };
        let is_null = !summary.may_have_value || summary.may_have_null && first == self.order.nulls_first;
        match (is_null, self.splits.is_null(split)) {
            (true, true) => Some(Ordering::Equal),
            (true, false) => Some(nulls),
            (false, true) => Some(nulls.reverse()),
            (false, false) => {
                let end = if first == self.order.descending { &summary.high } else { &summary.low };
                // Bounds say nothing of NaNs, or of the sign of a zero.
                let end = end.as_ref().filter(|end| !matches!(end, Value::Float(_)))?;
                let order = end.partial_cmp(&Value::of(&self.splits, split)?)?;
                Some(if self.order.descending { order.reverse() } else { order })
            }
        }
    }
}

fn compare(order: &[DynComparator], row: usize, split: usize) -> Ordering {
    order.iter().map(|key| key(row, split)).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

fn show(columns: &[ArrayRef], row: usize) -> Result<String> {
    let options = FormatOptions::new().with_null("NULL");
    let value = |column: &ArrayRef| Ok(ArrayFormatter::try_new(column, &options)?.value(row).to_string());
    Ok(format!("({})", columns.iter().map(value).collect::<Result<Vec<_>>>()?.join(", ")))
}
