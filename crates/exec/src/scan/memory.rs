//! Counts the scan's large structures in DataFusion's memory pool.

use std::sync::Arc;

use datafusion::common::human_readable_size;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool};
use nilas_scan::{Error, Reservation, Result};

#[derive(Debug)]
pub(super) struct SessionPool(pub(super) Arc<dyn MemoryPool>);

impl nilas_scan::MemoryPool for SessionPool {
    fn reserve(&self, bytes: usize, purpose: &str) -> Result<Reservation> {
        let reservation = MemoryConsumer::new(purpose).register(&self.0);
        match (reservation.try_grow(bytes), self.0.memory_limit()) {
            (Ok(()), _) => Ok(Box::new(reservation)),
            (Err(_), MemoryLimit::Finite(limit)) => Err(Error::memory(format!(
                "the memory limit of {} leaves no room for {purpose} ({})",
                human_readable_size(limit),
                human_readable_size(bytes)
            ))),
            (Err(error), _) => Err(Error::memory(error.strip_backtrace())),
        }
    }

    fn limit(&self) -> Option<usize> {
        if let MemoryLimit::Finite(limit) = self.0.memory_limit() { Some(limit) } else { None }
    }
}
