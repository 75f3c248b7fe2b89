//! One thread's share of the memory limit, for its tables and for the states that wait to be merged.

use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};

pub(super) struct Budget {
    reserved: MemoryReservation,
    /// The bytes of states that wait in memory for some thread to merge them.
    pub(super) waiting: usize,
}

impl Budget {
    pub(super) fn new(task: &TaskContext) -> Self {
        Self {
            reserved: MemoryConsumer::new("aggregate").with_can_spill(true).register(task.memory_pool()),
            waiting: 0,
        }
    }

    /// Reserves just the waiting states and `bytes` more, or fails and leaves the reservation as it was.
    pub(super) fn hold(&self, bytes: usize) -> Result<()> {
        self.reserved.try_resize(self.waiting + bytes)
    }

    /// Gives back all but the waiting states.
    pub(super) fn release(&self) {
        self.reserved.resize(self.waiting.min(self.reserved.size()));
    }
}
