//! The seam through which a scan's large structures count against the memory limit.

use std::any::Any;
use std::fmt::Debug;

use crate::Result;

/// Memory that is counted until this is dropped.
pub type Reservation = Box<dyn Any + Send + Sync>;

/// Where memory is counted.
pub trait MemoryPool: Debug + Send + Sync {
    /// Counts `bytes`, or refuses with an error that names their `purpose`.
    fn reserve(&self, bytes: usize, purpose: &str) -> Result<Reservation>;

    /// The most bytes that it counts, if there is a limit.
    fn limit(&self) -> Option<usize> {
        None
    }
}

/// A pool without a limit.
#[derive(Debug)]
pub(crate) struct Unlimited;

impl MemoryPool for Unlimited {
    fn reserve(&self, _bytes: usize, _purpose: &str) -> Result<Reservation> {
        Ok(Box::new(()))
    }
}
