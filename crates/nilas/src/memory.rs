//! The pool behind the memory limit: DataFusion's fair pool, with sorts made to spill early.
//!
//! To spill, a sort merges the rows it holds, and that merge reserves their encoded keys on top. Left alone, a sort
//! fills the pool first and then cannot spill.

use std::fmt::{self, Display};

use datafusion::common::resources_err;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{FairSpillPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};

/// Sorts fill one part in so many. The keys of narrow rows take up to twice what the sort reserved for the rows.
const SORT_SHARE: usize = 3;

/// How DataFusion names the reservation for a sort's rows, as against its merge's.
const SORT_ROWS: &str = "ExternalSorter[";

#[derive(Debug)]
pub(crate) struct Pool {
    fair: FairSpillPool,
    /// The bytes at which one thread's sort spills.
    sort_bytes: usize,
}

impl Pool {
    pub(crate) fn new(limit: usize, threads: usize) -> Self {
        Self { fair: FairSpillPool::new(limit), sort_bytes: limit / SORT_SHARE / threads }
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        self.fair.name()
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.fair.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.fair.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.fair.grow(reservation, additional);
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.fair.shrink(reservation, shrink);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        // A sort that holds nothing has nothing to spill, so its first batch may take more.
        let (held, name) = (reservation.size(), reservation.consumer().name());
        if held > 0 && held.saturating_add(additional) > self.sort_bytes && name.starts_with(SORT_ROWS) {
            return resources_err!("a sort needs more than its share of {} bytes", self.sort_bytes);
        }
        self.fair.try_grow(reservation, additional)
    }

    fn reserved(&self) -> usize {
        self.fair.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.fair.memory_limit()
    }
}

impl Display for Pool {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fair.fmt(out)
    }
}
