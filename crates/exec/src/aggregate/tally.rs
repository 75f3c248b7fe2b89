//! Counts and sums a batch of few groups before its accumulators see it.
//!
//! With few groups, neighbouring rows keep adding to one cell, and each waits for the last. Here
//! they take turns among several cells, and calls on one column share its sum. An accumulator then
//! merges one state for each group. A sum that must be exact is tallied only where it cannot wrap round.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowNativeTypeOp, AsArray, BooleanArray, Int64Array, PrimitiveArray, UInt64Array,
};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Decimal128Type, FieldRef, Int64Type};
use datafusion::functions_aggregate::average::Avg;
use datafusion::functions_aggregate::count::Count;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;

use crate::repairs::{CheckedSum, cannot_wrap};

/// A power of two, so that a mask takes the place of a bounds check.
const MAX_GROUPS: usize = 64;

/// The cells of each group.
const LANES: usize = 4;

/// Smaller batches do not repay the building of their states.
const MIN_ROWS: usize = 1024;

/// The state of a call that can be tallied, with the type of its sum.
#[derive(Debug)]
pub(super) enum State {
    Count,
    Sum(DataType),
    /// A sum, and how often it has wrapped round.
    SumAndWraps(DataType),
    CountAndSum(DataType),
}

impl State {
    pub(super) fn of(call: &AggregateFunctionExpr, fields: &[FieldRef]) -> Option<Self> {
        let function = Some(call.fun().inner()).filter(|_| !call.is_distinct() && call.expressions().len() == 1)?;
        match &fields.iter().map(|field| field.data_type()).collect::<Vec<_>>()[..] {
            [DataType::Int64] if function.is::<Count>() => Some(Self::Count),
            [sum, _] if function.is::<CheckedSum>() => Some(Self::SumAndWraps((*sum).clone())),
            [sum] if function.is::<CheckedSum>() => Some(Self::Sum((*sum).clone())),
            [DataType::UInt64, sum] if function.is::<Avg>() => Some(Self::CountAndSum((*sum).clone())),
            _ => None,
        }
    }
}

pub(super) struct Tally<'a> {
    groups: &'a [usize],
    /// The groups that have rows in the batch, and how many each has.
    pub(super) present: Vec<usize>,
    counts: Vec<u64>,
    /// Each column that was summed, and its sums.
    sums: Vec<(ArrayRef, ArrayRef)>,
}

impl<'a> Tally<'a> {
    /// A tally of rows in these `groups`, of `all` that there are, if that pays.
    pub(super) fn new(groups: &'a [usize], all: usize) -> Option<Self> {
        if all > MAX_GROUPS || groups.len() < MIN_ROWS {
            return None;
        }
        let counts = totals(groups, groups, |_| 1u64);
        let (present, counts) = counts.into_iter().enumerate().filter(|(_, count)| *count != 0).unzip();
        Some(Self { groups, present, counts, sums: Vec::new() })
    }

    /// The state of each present group, unless the call skips some rows or sums another type.
    pub(super) fn states(
        &mut self,
        state: &State,
        arguments: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Option<Vec<ArrayRef>> {
        let column = arguments.first().filter(|column| filter.is_none() && column.logical_null_count() == 0)?;
        let counts = self.counts.iter().copied();
        Some(match state {
            State::Count => vec![Arc::new(Int64Array::from_iter_values(counts.map(|count| count as i64)))],
            State::Sum(sum) => vec![self.sum(column, sum)?],
            State::SumAndWraps(sum) => {
                let is_exact = match column.as_primitive_opt::<Int64Type>() {
                    Some(longs) => cannot_wrap(longs.values()),
                    None => cannot_wrap(column.as_primitive_opt::<Decimal128Type>()?.values()),
                };
                let wraps = is_exact.then(|| Int64Array::from_value(0, counts.len()))?;
                vec![self.sum(column, sum)?, Arc::new(wraps)]
            }
            State::CountAndSum(sum) => vec![Arc::new(UInt64Array::from_iter_values(counts)), self.sum(column, sum)?],
        })
    }

    fn sum(&mut self, column: &ArrayRef, sum: &DataType) -> Option<ArrayRef> {
        match (column.data_type(), sum) {
            (DataType::Int64, DataType::Int64) => Some(self.sum_of::<Int64Type>(column, sum)),
            (DataType::Decimal128(_, own), DataType::Decimal128(_, scale)) if own == scale => {
                Some(self.sum_of::<Decimal128Type>(column, sum))
            }
            _ => None,
        }
    }

    fn sum_of<T: ArrowPrimitiveType>(&mut self, column: &ArrayRef, sum: &DataType) -> ArrayRef {
        let known = self.sums.iter().position(|(known, _)| Arc::ptr_eq(known, column)).unwrap_or_else(|| {
            let all = totals(self.groups, column.as_primitive::<T>().values(), |value| value);
            let sums = PrimitiveArray::<T>::from_iter_values(self.present.iter().map(|&group| all[group]));
            self.sums.push((column.clone(), Arc::new(sums)));
            self.sums.len() - 1
        });
        Arc::new(self.sums[known].1.as_primitive::<T>().clone().with_data_type(sum.clone()))
    }
}

fn totals<V: Copy, T: ArrowNativeTypeOp>(groups: &[usize], values: &[V], term: impl Fn(V) -> T) -> [T; MAX_GROUPS] {
    let mut cells = [[T::ZERO; LANES]; MAX_GROUPS];
    let mut add = |groups: &[usize], values: &[V]| {
        for (lane, (group, &value)) in groups.iter().zip(values).enumerate() {
            let cell = &mut cells[group % MAX_GROUPS][lane % LANES];
            *cell = cell.add_wrapping(term(value));
        }
    };
    let ((groups, last_groups), (values, last_values)) = (groups.as_chunks::<LANES>(), values.as_chunks::<LANES>());
    groups.iter().zip(values).for_each(|(groups, values)| add(groups, values));
    add(last_groups, last_values);
    cells.map(|lanes| lanes.into_iter().fold(T::ZERO, T::add_wrapping))
}
