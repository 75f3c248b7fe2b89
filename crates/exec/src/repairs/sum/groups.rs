//! The exact sums of many groups. Until one wraps around, they take no more memory than wrapping sums.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowNativeTypeOp, ArrowNumericType, AsArray, BooleanArray, Int64Array, PrimitiveArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Int64Type};
use datafusion::error::Result;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::NullState;

use super::total::{Term, overflow};

pub(super) struct GroupTotals<T: ArrowNumericType> {
    of: DataType,
    sums: Vec<T::Native>,
    /// How often each sum has wrapped. It ends at the last group that has.
    wraps: Vec<i64>,
    seen: NullState,
}

#[cold]
fn count_wraps(wraps: &mut Vec<i64>, group: usize, count: i64) {
    wraps.resize(wraps.len().max(group + 1), 0);
    wraps[group] += count;
}

impl<T: ArrowNumericType> GroupTotals<T> {
    pub(super) fn new(of: DataType) -> Self {
        Self { of, sums: Vec::new(), wraps: Vec::new(), seen: NullState::new() }
    }

    fn emit(&mut self, groups: EmitTo) -> (PrimitiveArray<T>, Vec<i64>) {
        let sums = PrimitiveArray::new(groups.take_needed(&mut self.sums).into(), self.seen.build(groups));
        let wraps = self.wraps.drain(..sums.len().min(self.wraps.len())).collect();
        (sums.with_data_type(self.of.clone()), wraps)
    }
}

impl<T: ArrowNumericType<Native: Term> + Send> GroupsAccumulator for GroupTotals<T> {
    fn update_batch(
        &mut self,
        arguments: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        all: usize,
    ) -> Result<()> {
        self.sums.resize(all, T::Native::ZERO);
        let (sums, wraps) = (self.sums.as_mut_slice(), &mut self.wraps);
        self.seen.accumulate(groups, arguments[0].as_primitive::<T>(), filter, all, move |group, term| {
            if sums[group].add_to(term) {
                count_wraps(wraps, group, term.direction());
            }
        });
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], all: usize) -> Result<()> {
        let wraps = states[1].as_primitive::<Int64Type>().values();
        if wraps.iter().fold(0, |any, count| any | count) != 0 {
            groups.iter().zip(wraps).for_each(|(&group, &count)| count_wraps(&mut self.wraps, group, count));
        }
        self.update_batch(states, groups, None, all)
    }

    fn evaluate(&mut self, groups: EmitTo) -> Result<ArrayRef> {
        let (sums, wraps) = self.emit(groups);
        let too_long = self.of.is_decimal() && !sums.values().iter().all(|sum| sum.fits(&self.of));
        if too_long || wraps.iter().any(|&count| count != 0) { overflow(&self.of) } else { Ok(Arc::new(sums)) }
    }

    fn state(&mut self, groups: EmitTo) -> Result<Vec<ArrayRef>> {
        let (sums, some) = self.emit(groups);
        let mut wraps = vec![0; sums.len()];
        wraps[..some.len()].copy_from_slice(&some);
        Ok(vec![Arc::new(sums), Arc::new(Int64Array::from(wraps))])
    }

    fn convert_to_state(&self, arguments: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        let (_, terms, mut nulls) = arguments[0].as_primitive::<T>().clone().into_parts();
        if let Some((kept, known)) = filter.cloned().map(BooleanArray::into_parts) {
            nulls = NullBuffer::union(NullBuffer::union(nulls.as_ref(), known.as_ref()).as_ref(), Some(&kept.into()));
        }
        let wraps = Int64Array::from(vec![0; terms.len()]);
        Ok(vec![Arc::new(PrimitiveArray::<T>::new(terms, nulls).with_data_type(self.of.clone())), Arc::new(wraps)])
    }

    fn size(&self) -> usize {
        self.sums.capacity() * size_of::<T::Native>() + self.wraps.capacity() * size_of::<i64>() + self.seen.size()
    }
}
