//! Filters as the scan sees them: arrays in, a mask out, and a structured form for metadata.

use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::ArrayRef;
use nilas_kernels::RowMask;

use crate::{Condition, Result};

/// A deterministic test of rows.
pub trait Predicate: Debug + Send + Sync {
    /// The rows that pass, given the filter's columns in order. A NULL result does not pass.
    ///
    /// An error of kind [`Invalid`](crate::ErrorKind::Invalid) says that the test fails on some
    /// value; the scan tries again once other filters have removed rows.
    fn evaluate(&self, columns: &[ArrayRef]) -> Result<RowMask>;
}

/// One conjunct of a query's filter.
#[derive(Clone, Debug)]
pub struct Filter {
    /// The columns that it reads, at least one, as indexes among the table's and then the hidden ones.
    pub columns: Vec<usize>,
    /// The test itself.
    pub predicate: Arc<dyn Predicate>,
    /// The same test, for metadata.
    pub condition: Condition,
}

/// Filters that joins and sorts learn as they run. They only save work, so the scan may ignore them.
pub trait RuntimeFilters: Debug + Send + Sync {
    /// The filters as they stand: the same `Arc` until one of them changes.
    fn current(&self) -> Arc<[Filter]>;
}
