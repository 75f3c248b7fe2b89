//! Writes rows as data files, in memory that does not grow with the number of partitions.
//!
//! Rows are `held` until there are enough, and the thread that brings the last of them deals with all. The rows of a
//! partition that has a large share go straight into a file; the others `spill`, and are written at the end, one
//! partition after another. A sorted table's rows always wait for the end, where their sorted runs are `merge`d.

mod file;
mod held;
mod layout;
mod merge;
mod metrics;
mod spill;
mod transform;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use nilas_iceberg::inventory::{ContentFile, PartitionKey};
use parking_lot::Mutex;

pub(crate) use self::file::ParquetFile;
use self::file::Series;
use self::held::Held;
use self::layout::Keys;
pub(crate) use self::layout::{Layout, with_id};
pub(crate) use self::metrics::to_bytes;
use self::spill::{Run, Spill};
use crate::Result;
use crate::workspace::in_parallel;

/// Rows of fewer bytes are not worth a second file for a second thread.
const UNSPLIT_BYTES: usize = 8 << 20;

/// A partition gets a file before the end if it has one in so many of the held rows.
const LARGE_SHARE: usize = 8;

/// How many sorted runs are merged at once.
const FAN_IN: usize = 64;

type Batches<'a> = Box<dyn Iterator<Item = Result<RecordBatch>> + 'a>;

/// How rows come.
#[derive(Clone, Default)]
pub struct RowOptions {
    /// In version 3, whether batches end in `_row_id` and `_last_updated_sequence_number`. NULL stands for a new one.
    pub lineage: bool,
    /// What to sort them by in place of the table's order, unless it is empty.
    pub order: Vec<crate::SortField>,
}

/// Data files that are written, and not yet committed.
#[derive(Debug, Default)]
pub struct Files(pub(crate) Vec<ContentFile>);

impl Files {
    /// How many rows they hold.
    pub fn rows(&self) -> u64 {
        self.0.iter().map(|file| file.rows).sum()
    }
}

/// Takes the new rows of one statement, from any number of threads, and encodes them on those threads.
pub struct RowWriter {
    layout: Arc<Layout>,
    state: Mutex<State>,
    spill: Spill,
}

#[derive(Default)]
struct State {
    held: Held,
    /// The series with an open file that no thread is writing.
    idle: Vec<Series>,
    /// How many series are open, idle or not.
    open: usize,
    spilled: HashMap<Arc<PartitionKey>, Vec<Run>>,
    done: Vec<ContentFile>,
}

impl RowWriter {
    pub(crate) fn new(layout: Arc<Layout>) -> Self {
        Self { spill: Spill::new(layout.workspace.resources.spill_folder.clone()), layout, state: Mutex::default() }
    }

    /// Takes rows with the table's columns, matched by position at every depth, and cast where that loses nothing.
    pub fn write(&self, batch: &RecordBatch) -> Result<()> {
        let layout = &*self.layout;
        layout.workspace.check_cancelled()?;
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let limit = if layout.is_plain() { layout.held_bytes.min(UNSPLIT_BYTES) } else { layout.held_bytes };
        let half = batch.num_rows() / 2;
        if half != 0 && batch.columns().iter().map(|column| held::viewed_bytes(column)).sum::<usize>() > limit {
            self.write(&batch.slice(0, half))?;
            return self.write(&batch.slice(half, batch.num_rows() - half));
        }
        let piece = held::Piece::new(layout, batch)?;
        let mut state = self.state.lock();
        if state.held.push(piece, limit) {
            return Ok(());
        }
        let held = std::mem::take(&mut state.held);
        let ended: Vec<_> = state.idle.extract_if(.., |series| !held.has(&series.partition)).collect();
        drop(state);
        ended.into_iter().try_for_each(|series| self.close(series))?;
        held.partitions().try_for_each(|(partition, rows)| {
            let mut batches = held.batches(layout, partition);
            let Some(mut series) = self.take_series(partition, rows * LARGE_SHARE >= held.rows()) else {
                let run = self.spill.write(batches)?;
                self.state.lock().spilled.entry(partition.clone()).or_default().push(run);
                return Ok(());
            };
            batches.try_for_each(|batch| series.write(layout, &batch?))?;
            self.state.lock().idle.push(series);
            Ok(())
        })
    }

    /// Writes what is left. It is called once, after the last rows.
    pub fn finish(&self) -> Result<Files> {
        let layout = &*self.layout;
        let State { held, idle, mut spilled, mut done, .. } = std::mem::take(&mut *self.state.lock());
        let mut resumed = HashMap::new();
        let mut jobs: Vec<_> = Vec::new();
        for series in idle {
            jobs.extend(resumed.insert(series.partition.clone(), series).map(|other| (other, Vec::new(), false)));
        }
        for (partition, _) in held.partitions() {
            let series = resumed.remove(partition).unwrap_or_else(|| Series::new(partition.clone()));
            jobs.push((series, spilled.remove(partition).unwrap_or_default(), true));
        }
        jobs.extend(resumed.into_values().map(|series| (series, Vec::new(), false)));
        jobs.extend(spilled.into_iter().map(|(partition, runs)| (Series::new(partition), runs, false)));
        let written = in_parallel(jobs, layout.threads, |(mut series, runs, is_held)| {
            let partition = series.partition.clone();
            let last = is_held.then(|| held.batches(layout, &partition));
            let runs = if let Some(order) = &layout.order { self.fewer(order, runs)? } else { runs };
            let runs = runs.iter().map(|run| self.spill.read(run)).chain(last);
            match &layout.order {
                None => runs.flatten().try_for_each(|batch| series.write(layout, &batch?))?,
                Some(order) => merge::merge(order, runs.collect(), |batch| series.write(layout, batch))?,
            }
            series.finish(layout)
        })?;
        done.extend(written.into_iter().flatten());
        Ok(Files(done))
    }

    /// Merges sorted runs into longer ones, until one more merge can take them all.
    fn fewer(&self, order: &Keys, mut runs: Vec<Run>) -> Result<Vec<Run>> {
        while runs.len() > FAN_IN {
            let (some, mut longer) = (Vec::from_iter(runs.drain(..FAN_IN)), Run::new());
            merge::merge(order, some.iter().map(|run| self.spill.read(run)).collect(), |batch| {
                self.layout.workspace.check_cancelled()?;
                let (rows, step) =
                    (batch.num_rows(), self.layout.run_batch_rows(batch.get_array_memory_size(), batch.num_rows()));
                let parts = (0..rows).step_by(step).map(|start| Ok(batch.slice(start, step.min(rows - start))));
                longer.extend(self.spill.write(Box::new(parts))?);
                Ok(())
            })?;
            runs.push(longer);
        }
        Ok(runs)
    }

    /// A series for more rows of `partition`, unless they are to spill. Once some have, all do, which keeps their order.
    fn take_series(&self, partition: &Arc<PartitionKey>, is_large: bool) -> Option<Series> {
        let mut state = self.state.lock();
        if self.layout.order.is_some() || state.spilled.contains_key(partition) {
            return None;
        }
        if let Some(place) = state.idle.iter().position(|series| series.partition == *partition) {
            return Some(state.idle.swap_remove(place));
        }
        let opens = self.layout.is_plain() || is_large && state.open < self.layout.open_files;
        state.open += usize::from(opens);
        opens.then(|| Series::new(partition.clone()))
    }

    fn close(&self, series: Series) -> Result<()> {
        let files = series.finish(&self.layout)?;
        let mut state = self.state.lock();
        state.open = state.open.saturating_sub(1);
        state.done.extend(files);
        Ok(())
    }
}
