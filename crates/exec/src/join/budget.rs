//! The memory that one build may take.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::DataType;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};
use nilas_kernels::JoinTable;

/// A table numbers its rows in 32 bits.
const MAX_ROWS: usize = u32::MAX as usize - 1;

/// For each row: its mark, and its part of the filters for scans.
const EXTRA_ROW_BYTES: usize = 4;

/// A finished build cannot spill, so it takes only part of what is free and leaves room for the rest of the plan.
#[derive(Debug)]
pub(super) struct Budget {
    reservation: MemoryReservation,
    most: usize,
}

impl Budget {
    /// Half of the free memory, divided among the `builds` that one join has under way at once.
    pub(super) fn new(pool: &Arc<dyn MemoryPool>, builds: usize) -> Self {
        let most = match pool.memory_limit() {
            MemoryLimit::Finite(limit) => limit.saturating_sub(pool.reserved()) / 2 / builds,
            _ => usize::MAX,
        };
        Self { reservation: MemoryConsumer::new("a join's table").register(pool), most }
    }

    pub(super) fn most(&self) -> usize {
        self.most
    }

    /// Counts what it takes to build from rows of this size, if that is allowed.
    pub(super) fn admit(&self, size: Size) -> bool {
        // The rows are there twice while their batches are joined into one.
        let bytes = 2 * size.bytes + JoinTable::size_for(size.rows) + size.rows * EXTRA_ROW_BYTES;
        size.rows <= MAX_ROWS && bytes <= self.most && self.reservation.try_resize(bytes).is_ok()
    }

    /// The bytes that the build may take beyond those counted.
    pub(super) fn spare(&self) -> usize {
        self.most.saturating_sub(self.reservation.size())
    }

    /// Counts `bytes` more, if that is allowed.
    pub(super) fn take_more(&self, bytes: usize) -> bool {
        bytes <= self.spare() && self.reservation.try_grow(bytes).is_ok()
    }

    /// Counts what the build holds from now on. One batch is always allowed, so that every join can go on.
    pub(super) fn settle(&self, bytes: usize) {
        self.reservation.resize(bytes);
    }
}

/// How much some batches hold.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Size {
    pub(super) rows: usize,
    pub(super) bytes: usize,
}

impl Size {
    pub(super) fn of(batch: &RecordBatch) -> Self {
        let bytes = |column: &ArrayRef| match column.data_type() {
            DataType::Utf8View => 16 * column.len() + column.as_string_view().total_buffer_bytes_used(),
            DataType::BinaryView => 16 * column.len() + column.as_binary_view().total_buffer_bytes_used(),
            _ => column.to_data().get_slice_memory_size().unwrap_or_else(|_| column.get_array_memory_size()),
        };
        Self { rows: batch.num_rows(), bytes: batch.columns().iter().map(bytes).sum() }
    }
}

impl std::ops::Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, bytes: self.bytes + other.bytes }
    }
}
