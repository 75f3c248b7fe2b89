//! The states that one thread hands on, dealt into partitions by the hash of their keys.
//!
//! Exchanges with one seed agree on each key's partition, so partitions merge apart from each other.

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use datafusion::error::Result;
use nilas_kernels::{HashBuffer, Isa, Seed};

use super::run::Run;
use super::spill::{Extent, SpillWriter};

/// Enough that a partition of millions of groups merges in cache, and that many threads have work.
pub(super) const PARTITIONS: usize = 64;

/// Fewer states than this are not worth dealing out: one thread merges them in no time.
const MIN_DEALT_ROWS: usize = 32 * 1024;

/// States are dealt this many at a time, so that the scattered reads stay in cache.
const MAX_DEALT_ROWS: usize = 256 * 1024;

/// Some states of one partition.
pub(super) enum Piece {
    /// With about the bytes that they take.
    Held(RecordBatch, usize),
    Spilled(Extent),
}

pub(super) struct Exchange {
    seed: Seed,
    /// States that are not dealt yet.
    loose: Vec<RecordBatch>,
    loose_rows: usize,
    /// Empty until the first are dealt.
    partitions: Vec<Vec<Piece>>,
    bytes: usize,
    file: Option<SpillWriter>,
}

impl Exchange {
    pub(super) fn new(seed: Seed) -> Self {
        Self { seed, loose: Vec::new(), loose_rows: 0, partitions: Vec::new(), bytes: 0, file: None }
    }

    /// The bytes of the states in memory.
    pub(super) fn memory_size(&self) -> usize {
        self.bytes
    }

    pub(super) fn is_dealt(&self) -> bool {
        !self.partitions.is_empty()
    }

    pub(super) fn has_spilled(&self) -> bool {
        self.file.is_some()
    }

    pub(super) fn add(&mut self, run: &Run, states: RecordBatch) -> Result<()> {
        if states.num_rows() != 0 {
            self.bytes += states.get_array_memory_size();
            self.loose_rows += states.num_rows();
            self.loose.push(states);
        }
        if self.loose_rows >= MIN_DEALT_ROWS { self.deal(run) } else { Ok(()) }
    }

    pub(super) fn deal(&mut self, run: &Run) -> Result<()> {
        self.partitions.resize_with(PARTITIONS, Vec::new);
        let loose = std::mem::take(&mut self.loose);
        self.bytes -= loose.iter().map(RecordBatch::get_array_memory_size).sum::<usize>();
        let states = concat_batches(&run.spec.state_schema, &loose)?;
        drop(loose);
        let (rows, mut hashes) = (std::mem::take(&mut self.loose_rows), HashBuffer::default());
        let row_bytes = states.get_array_memory_size().div_ceil(rows.max(1));
        for start in (0..rows).step_by(MAX_DEALT_ROWS) {
            let states = states.slice(start, MAX_DEALT_ROWS.min(rows - start));
            let room = states.num_rows() / PARTITIONS * 5 / 4;
            let mut chosen: [Vec<u32>; PARTITIONS] = std::array::from_fn(|_| Vec::with_capacity(room));
            for (hash, row) in
                hashes.hash(Isa::best(), self.seed, &states.columns()[..run.spec.keys.len()])?.iter().zip(0..)
            {
                chosen[(hash >> (64 - PARTITIONS.ilog2())) as usize].push(row);
            }
            for (pieces, rows) in self.partitions.iter_mut().zip(chosen).filter(|(_, rows)| !rows.is_empty()) {
                let bytes = rows.len() * row_bytes;
                self.bytes += bytes;
                pieces.push(Piece::Held(take_record_batch(&states, &UInt32Array::from(rows))?, bytes));
            }
        }
        Ok(())
    }

    /// Moves every state to disk.
    pub(super) fn spill(&mut self, run: &Run) -> Result<()> {
        self.deal(run)?;
        if self.bytes == 0 {
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(SpillWriter::new(&run.task)?),
        };
        let before = file.bytes();
        for pieces in &mut self.partitions {
            // Held pieces come after the spilled ones.
            let held = pieces.split_off(pieces.partition_point(|piece| matches!(piece, Piece::Spilled(_))));
            let batches =
                held.iter().filter_map(|piece| if let Piece::Held(batch, _) = piece { Some(batch) } else { None });
            if !held.is_empty() {
                pieces.push(Piece::Spilled(file.write(&concat_batches(&run.spec.state_schema, batches)?)?));
            }
        }
        self.bytes = 0;
        run.report.note(|facts| {
            facts.spills += 1;
            facts.bytes_spilled += (file.bytes() - before) as usize;
        });
        Ok(())
    }

    /// The pieces of each partition or, if none were ever dealt, all of them as one.
    pub(super) fn finish(self) -> Result<Vec<Vec<Piece>>> {
        self.file.map_or(Ok(()), SpillWriter::finish)?;
        let held = |batch: RecordBatch| {
            let bytes = batch.get_array_memory_size();
            Piece::Held(batch, bytes)
        };
        debug_assert!(self.partitions.is_empty() || self.loose.is_empty());
        Ok(if self.partitions.is_empty() { vec![self.loose.into_iter().map(held).collect()] } else { self.partitions })
    }
}
