//! The first phase on one thread: input rows into a table, and full tables into its exchange.
//!
//! A range that the thread takes has a table of its own, which is emitted when the range ends. Only
//! rows outside the range's interior join the groups that are shared.

use std::sync::Arc;

use arrow::array::BooleanArray;
use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;
use nilas_kernels::Seed;
use nilas_scan::Scan;
use parking_lot::Mutex;

use super::budget::Budget;
use super::exchange::Exchange;
use super::run::Run;
use super::spec::{Evaluator, Inputs, Phase};
use super::table::Table;
use crate::ranges::{Interior, Range};
use crate::scan::execute_with;

/// A table of this many groups is about to leave the cache, and goes on only if it reduces its input.
const CACHED_GROUPS: usize = 128 * 1024;

/// Each thread may hold every group, so no table grows beyond this.
const MAX_GROUPS: usize = 4 << 20;

/// After a table that did not reduce, this many make no lookups before one tries again.
const TABLES_WITHOUT_LOOKUPS: usize = 15;

/// The ranges that no thread has taken yet. The rest of their scan is shared.
pub(super) struct Ranges {
    pub(super) scan: Arc<Scan>,
    pub(super) waiting: Mutex<std::vec::IntoIter<Range>>,
}

pub(super) struct Worker {
    run: Arc<Run>,
    partition: usize,
    evaluator: Evaluator,
    /// The groups of the last range that this thread finished.
    last_groups: usize,
    /// Groups that other threads may have too.
    pub(super) shared: Table,
    /// The tables, this one included, that are still to make no lookups.
    without_lookups: usize,
    /// Whether `shared` has all of this thread's states, each key once.
    pub(super) is_whole: bool,
    pub(super) exchange: Exchange,
    pub(super) budget: Budget,
}

impl Worker {
    pub(super) fn new(run: Arc<Run>, partition: usize, seed: Seed) -> Result<Self> {
        Ok(Self {
            partition,
            evaluator: Evaluator::default(),
            shared: Table::new(&run.spec)?,
            last_groups: 0,
            without_lookups: 0,
            is_whole: true,
            exchange: Exchange::new(seed),
            budget: Budget::new(&run.task),
            run,
        })
    }

    pub(super) async fn consume(mut self, ranges: Option<Arc<Ranges>>) -> Result<Self> {
        let (run, partition) = (self.run.clone(), self.partition);
        let rest = match ranges {
            Some(ranges) => {
                let execute = |scanner| execute_with(scanner, &*run.input, partition, run.task.clone());
                let next = || ranges.waiting.lock().next();
                while let Some(Range { parts, interior }) = next() {
                    self.read(execute(ranges.scan.scanner_of(parts))?, Some(&interior)).await?;
                }
                execute(ranges.scan.scanner())?
            }
            None => run.input.execute(partition, run.task.clone())?,
        };
        self.read(rest, None).await?;
        Ok(self)
    }

    /// Groups all rows of `input`, and emits the groups in its `interior`.
    async fn read(&mut self, mut input: SendableRecordBatchStream, interior: Option<&Interior>) -> Result<()> {
        let run = self.run.clone();
        let mut own = interior.map(|_| Table::new(&run.spec)).transpose()?;
        // Ranges tend to be alike.
        own.iter_mut().for_each(|own| own.expect(self.last_groups + self.last_groups / 8));
        while let Some(batch) = input.try_next().await? {
            if batch.num_rows() == 0 {
                continue;
            }
            let _timer = run.time.timer();
            if run.spec.phase == Phase::Final {
                self.shared.merge(&run.spec, &batch)?;
                self.flush_if_due()?;
                self.fit(0)?;
                continue;
            }
            let inputs = self.evaluator.inputs(&run.spec, &batch)?;
            match own.as_mut().zip(interior).map(|(own, interior)| (own, interior.rows(&inputs.keys))) {
                Some((own, None)) => own.update(&run.spec, &inputs)?,
                Some((own, Some(inside))) if inside.count_set_bits() != 0 => {
                    self.share(&inputs.filter(&BooleanArray::new(!&inside, None))?)?;
                    own.update(&run.spec, &inputs.filter(&BooleanArray::new(inside, None))?)?;
                }
                _ => self.share(&inputs)?,
            }
            let fits = self.fit(own.as_ref().map_or(0, Table::memory_needed))?;
            if let Some(own) = own.take_if(|own| !fits || own.is_full()) {
                self.give_up(own)?;
            }
        }
        if let Some(own) = own {
            self.last_groups = own.grouper().len();
            run.report.note(|facts| facts.groups_finished_early += self.last_groups);
            run.emit(run.timed(|| own.into_results(&run))?).await?;
            self.fit(0)?;
        }
        Ok(())
    }

    /// Leaves a range that has outgrown its memory to the merge, which can spill.
    fn give_up(&mut self, own: Table) -> Result<()> {
        self.run.report.note(|facts| facts.ranges_given_up += 1);
        (self.is_whole, self.last_groups) = (false, 0);
        self.exchange.add(&self.run, own.into_states(&self.run)?)?;
        self.fit(0).map(drop)
    }

    fn share(&mut self, inputs: &Inputs) -> Result<()> {
        self.shared.update(&self.run.spec, inputs)?;
        self.flush_if_due()
    }

    fn flush_if_due(&mut self) -> Result<()> {
        let grouper = self.shared.grouper();
        let (groups, counts) = (grouper.len(), grouper.counts());
        if groups < CACHED_GROUPS {
            return Ok(());
        }
        let lookups = counts.by_hash + counts.by_array;
        // By now, even keys of `MAX_GROUPS / 2` values would have come again this often. A few frequent keys fall behind.
        let expected_hits = (groups as u64).pow(2) / MAX_GROUPS as u64;
        let reduces = grouper.uses_array() || lookups.saturating_sub(groups) as u64 >= expected_hits;
        if reduces && groups < MAX_GROUPS {
            return Ok(());
        }
        self.without_lookups = match self.without_lookups {
            _ if reduces => 0,
            0 => TABLES_WITHOUT_LOOKUPS,
            left => left - 1,
        };
        self.flush()
    }

    /// Moves the shared table's groups to the exchange.
    pub(super) fn flush(&mut self) -> Result<()> {
        let next = if self.without_lookups == 0 { Table::new } else { Table::without_lookups }(&self.run.spec)?;
        let states = std::mem::replace(&mut self.shared, next).into_states(&self.run)?;
        self.is_whole = false;
        self.exchange.add(&self.run, states)
    }

    /// Spills until the thread's groups and `other` bytes are within the limit. False if they still are not.
    fn fit(&mut self, other: usize) -> Result<bool> {
        let fits = |this: &Self| this.budget.hold(other + this.shared.memory_needed() + this.exchange.memory_size());
        if fits(self).is_ok() {
            return Ok(true);
        }
        self.flush()?;
        self.exchange.spill(&self.run)?;
        self.budget.release();
        Ok(fits(self).is_ok())
    }
}
