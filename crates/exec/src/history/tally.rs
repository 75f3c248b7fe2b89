//! Sums a signed count for each distinct row, within the memory limit.
//!
//! A row whose count comes to zero is forgotten. When memory is short, all counts go to disk in parts, by their rows'
//! hashes. Each part is later summed by itself, and divided again, by another hash, if it is still too large.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use arrow::array::{ArrayBuilder, ArrayRef, AsArray, Int64Builder, LargeBinaryBuilder, RecordBatch};
use arrow::datatypes::Int64Type;
use datafusion::common::HashMap;
use datafusion::common::hash_map::EntryRef;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion::physical_plan::metrics::Count;

use crate::aggregate::{Extent, SpillWriter};

/// Two levels divide a thousand times the memory.
const PARTS: usize = 32;

/// What each part buffers before it is written. Smaller writes cost more for their headers than for their rows.
const BUFFER_BYTES: usize = 16 << 10;

/// So few rows stay in memory whatever they take, since dividing them further might never end.
const MIN_SPILLED_ROWS: usize = 2 * PARTS;

/// A batch of wide rows ends at about this size.
const BATCH_BYTES: usize = 1 << 20;

/// A slot of the table, with room for the smaller table that is still there while it grows.
const SLOT_BYTES: usize = 2 * size_of::<Counted>();

/// What an allocation takes beyond its bytes.
const ALLOCATION_BYTES: usize = 16;

/// A row, and how many more times it entered than it left.
pub(super) type Counted = (Box<[u8]>, i64);

pub(super) struct Tally {
    task: Arc<TaskContext>,
    counts: HashMap<Box<[u8]>, i64>,
    row_bytes: usize,
    reservation: MemoryReservation,
    /// Half of the memory that was free, since the scans below it cannot spill.
    most: usize,
    spill: Option<Spill>,
    /// Parts that are yet to be summed.
    waiting: Vec<Vec<Extent>>,
    /// Final counts that are yet to be taken, after the rest of one that did not fit the last batch.
    ready: (Option<Counted>, Box<dyn Iterator<Item = Counted> + Send>),
    cancelled: Count,
    spills: Count,
}

struct Spill {
    writer: SpillWriter,
    hasher: RandomState,
    parts: Vec<Vec<Extent>>,
}

impl Tally {
    pub(super) fn new(task: Arc<TaskContext>, cancelled: Count, spills: Count) -> Self {
        let pool = task.memory_pool();
        let most = match pool.memory_limit() {
            MemoryLimit::Finite(limit) => limit.saturating_sub(pool.reserved()) / 2,
            _ => usize::MAX,
        };
        let reservation = MemoryConsumer::new("a table's changes").with_can_spill(true).register(pool);
        let (counts, row_bytes, spill, waiting) = Default::default();
        let ready = (None, Box::new(std::iter::empty()) as _);
        Self { task, counts, row_bytes, reservation, most, spill, waiting, ready, cancelled, spills }
    }

    pub(super) fn has_spilled(&self) -> bool {
        self.spill.is_some()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.counts.is_empty() && !self.has_spilled()
    }

    pub(super) fn add<'a>(&mut self, rows: impl Iterator<Item = (&'a [u8], i64)>) -> Result<()> {
        let mut cancelled = 0;
        for (row, count) in rows {
            match self.counts.entry_ref(row) {
                EntryRef::Vacant(entry) => {
                    entry.insert_with_key(row.into(), count);
                    self.row_bytes += row.len() + ALLOCATION_BYTES;
                }
                EntryRef::Occupied(mut entry) => {
                    let known = std::mem::replace(entry.get_mut(), 0);
                    cancelled += (known.abs() + count.abs() - (known + count).abs()) / 2;
                    *entry.get_mut() = known + count;
                    if known + count == 0 {
                        entry.remove();
                        self.row_bytes -= row.len() + ALLOCATION_BYTES;
                    }
                }
            }
        }
        self.cancelled.add(cancelled as usize);
        let bytes = self.row_bytes + self.counts.capacity() * SLOT_BYTES;
        match bytes <= self.most && self.reservation.try_resize(bytes).is_ok() {
            true => Ok(()),
            false if self.counts.len() >= MIN_SPILLED_ROWS => self.write_out(),
            false => {
                self.counts.shrink_to_fit();
                self.reservation.resize(self.row_bytes + self.counts.capacity() * SLOT_BYTES);
                Ok(())
            }
        }
    }

    /// Cancels a row against one of the opposite sign, if memory holds one.
    pub(super) fn cancel(&mut self, row: &[u8], sign: i64) -> bool {
        let opposite = self.counts.get_mut(row).filter(|count| count.signum() == -sign);
        opposite.map(|count| *count += sign).inspect(|()| self.cancelled.add(1)).is_some()
    }

    /// Final counts, once everything is added. They stand for at most a batch of rows, and for none only at the end.
    pub(super) async fn take_batch(&mut self) -> Result<Vec<Counted>> {
        loop {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            let mut room = self.task.session_config().batch_size().max(1) as i64;
            while room > 0
                && bytes < BATCH_BYTES
                && let Some((row, count)) = self.ready.0.take().or_else(|| self.ready.1.find(|(_, count)| *count != 0))
            {
                let taken = count.abs().min(room).min(((BATCH_BYTES - bytes) / row.len().max(1)).max(1) as i64);
                self.ready.0 = (taken != count.abs()).then(|| (row.clone(), count - taken * count.signum()));
                (room, bytes) = (room - taken, bytes + taken as usize * row.len());
                batch.push((row, taken * count.signum()));
            }
            if !batch.is_empty() || !self.sum_next_part().await? {
                return Ok(batch);
            }
        }
    }

    /// Makes more counts ready, or divides a part. False if nothing is left.
    async fn sum_next_part(&mut self) -> Result<bool> {
        self.ready.1 = Box::new(std::iter::empty());
        if self.is_empty() {
            let Some(part) = self.waiting.pop() else { return Ok(false) };
            for extent in part {
                let batch = extent.read()?;
                let (rows, counts) = (batch.column(0).as_binary::<i64>(), batch.column(1).as_primitive::<Int64Type>());
                self.add(rows.iter().flatten().zip(counts.values().iter().copied()))?;
                tokio::task::coop::consume_budget().await;
            }
        }
        if self.has_spilled() {
            self.write_out()?;
        }
        if let Some(Spill { writer, parts, .. }) = self.spill.take() {
            writer.finish()?;
            self.waiting.extend(parts);
        }
        (self.ready.1, self.row_bytes) = (Box::new(std::mem::take(&mut self.counts).into_iter()), 0);
        Ok(true)
    }

    /// Moves all counts from memory to disk.
    fn write_out(&mut self) -> Result<()> {
        let spill = match &mut self.spill {
            Some(spill) => spill,
            none => {
                let parts = std::iter::repeat_with(Vec::new).take(PARTS).collect();
                none.insert(Spill { writer: SpillWriter::new(&self.task)?, hasher: RandomState::new(), parts })
            }
        };
        let mut buffers: [Buffer; PARTS] = Default::default();
        for (row, count) in std::mem::take(&mut self.counts) {
            let part = spill.hasher.hash_one(&row) as usize % PARTS;
            let buffer = &mut buffers[part];
            buffer.0.append_value(row);
            buffer.1.append_value(count);
            if buffer.0.values_slice().len() >= BUFFER_BYTES {
                spill.write(part, buffer)?;
            }
        }
        buffers.iter_mut().enumerate().try_for_each(|(part, buffer)| spill.write(part, buffer))?;
        self.row_bytes = 0;
        self.reservation.free();
        self.spills.add(1);
        Ok(())
    }
}

/// Rows and their counts, on their way to one part.
type Buffer = (LargeBinaryBuilder, Int64Builder);

impl Spill {
    fn write(&mut self, part: usize, (rows, counts): &mut Buffer) -> Result<()> {
        if !counts.is_empty() {
            let columns: [(_, ArrayRef); 2] = [("row", Arc::new(rows.finish())), ("count", Arc::new(counts.finish()))];
            self.parts[part].push(self.writer.write(&RecordBatch::try_from_iter(columns)?)?);
        }
        Ok(())
    }
}
