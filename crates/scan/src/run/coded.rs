//! Output columns as dictionary codes, for a join or an aggregate that works once for each entry.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, RecordBatch, RecordBatchOptions};
use arrow::compute::concat;
use arrow::datatypes::UInt32Type;
use arrow::error::ArrowError;
use nilas_kernels::{Isa, RowMask, coded};

use crate::{Error, Result};

pub(super) type Coded = DictionaryArray<UInt32Type>;

/// The one value of `value` in each of `rows`.
pub(super) fn constant(value: &ArrayRef, rows: usize) -> Result<Coded> {
    match value.is_null(0) {
        true => new(Vec::new(), Some(RowMask::filled(rows, false)), value.slice(0, 0)),
        false => new(vec![0; rows], None, value.clone()),
    }
}

/// Values that have no codes, each as an entry of its own. A NULL has a NULL code.
pub(super) fn one_for_each(values: ArrayRef) -> Result<Coded> {
    let valid = values.nulls().map(|nulls| RowMask::from_buffer(nulls.inner()));
    let codes = (0..values.len() as u32).filter(|&row| valid.as_ref().is_none_or(|valid| valid.get(row as usize)));
    new(codes.collect(), valid, values)
}

fn new(codes: Vec<u32>, valid: Option<RowMask>, values: ArrayRef) -> Result<Coded> {
    coded(Isa::best(), codes, valid, values).ok_or_else(|| Error::internal("a code names no value"))
}

/// Whether joining two batches copies no dictionary that is longer than its codes.
pub(super) fn cheap_to_join(a: &RecordBatch, b: &RecordBatch) -> bool {
    let is_short = |coded: &Coded| coded.values().len() <= coded.len();
    a.columns().iter().zip(b.columns()).all(|(a, b)| match (a.as_dictionary_opt(), b.as_dictionary_opt()) {
        (Some(a), Some(b)) => Arc::ptr_eq(a.values(), b.values()) || is_short(a) && is_short(b),
        _ => true,
    })
}

/// One batch of several. Codes that share a dictionary keep that very one.
pub(super) fn join(batches: &[RecordBatch]) -> Result<RecordBatch, ArrowError> {
    let column = |index: usize| {
        let parts = || batches.iter().map(|batch| batch.column(index));
        let coded: Vec<&Coded> = parts().filter_map(|part| part.as_dictionary_opt()).collect();
        match coded.first() {
            Some(first) if coded.iter().all(|part| Arc::ptr_eq(part.values(), first.values())) => {
                let keys = concat(&coded.iter().map(|part| part.keys() as &dyn Array).collect::<Vec<_>>())?;
                Ok(Arc::new(Coded::try_new(keys.as_primitive().clone(), first.values().clone())?) as ArrayRef)
            }
            _ => concat(&parts().map(AsRef::as_ref).collect::<Vec<_>>()),
        }
    };
    let columns = (0..batches[0].num_columns()).map(column).collect::<Result<_, _>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batches.iter().map(RecordBatch::num_rows).sum()));
    RecordBatch::try_new_with_options(batches[0].schema(), columns, &options)
}
