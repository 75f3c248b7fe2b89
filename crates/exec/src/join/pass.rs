//! One probe input's pass over one build: the pairs, the probe rows alone, and last the build rows alone.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::BatchCoalescer;
use datafusion::common::JoinSide;
use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;
use nilas_kernels::RowMask;

use super::build::Build;
use super::probe::{DictionaryMatches, Probe};
use super::run::Run;
use super::spec::Alone;

/// Small batches are joined for at most this many steps, about three for each probe batch.
const MAX_HELD_STEPS: usize = 256;

/// Where one probe input meets several builds in turn: which of its rows have had no match yet.
#[derive(Default)]
pub(super) struct Earlier {
    /// One mask for each batch, which come alike in every pass.
    unmatched: Vec<RowMask>,
    next: usize,
    /// Whether further passes follow, so that no probe row can be returned alone yet.
    pub(super) more: bool,
}

enum Phase {
    Probing(SendableRecordBatchStream, Option<Probe>),
    /// The build rows alone, from this one on.
    BuildRows(usize),
    Done,
}

pub(super) struct Pass {
    run: Arc<Run>,
    build: Arc<Build>,
    phase: Phase,
    known: DictionaryMatches,
    earlier: Option<Earlier>,
    /// Joins output batches that are small.
    small: BatchCoalescer,
    /// The steps that they may still wait. The first rows do not, as a limit may want no more.
    patience: usize,
}

impl Pass {
    /// A pass of `probe`, or of no rows.
    pub(super) fn new(
        run: Arc<Run>,
        build: Arc<Build>,
        probe: Option<SendableRecordBatchStream>,
        earlier: Option<Earlier>,
    ) -> Self {
        let small = BatchCoalescer::new(run.spec.schema.clone(), run.batch_rows);
        let earlier = earlier.map(|earlier| Earlier { next: 0, ..earlier });
        let mut pass =
            Self { run, build, phase: Phase::Done, known: DictionaryMatches::default(), earlier, small, patience: 0 };
        pass.phase = probe.map_or_else(|| pass.after_probing(), |probe| Phase::Probing(probe, None));
        pass
    }

    /// What the next pass of the same probe input must know.
    pub(super) fn into_earlier(self) -> Option<Earlier> {
        self.earlier
    }

    pub(super) async fn next(&mut self) -> Result<Option<RecordBatch>> {
        while !self.small.has_completed_batch() {
            if let Phase::Done = self.phase {
                self.small.finish_buffered_batch()?;
                break;
            }
            match self.step().await? {
                Some(batch) if batch.num_rows() >= self.run.batch_rows.div_ceil(4) => return Ok(Some(batch)),
                Some(batch) => self.small.push_batch(batch)?,
                None => {}
            }
            self.patience = self.patience.saturating_sub(1);
            if self.patience == 0 && !self.small.is_empty() {
                self.small.finish_buffered_batch()?;
                self.patience = MAX_HELD_STEPS;
            }
            // Pairs that a residual filter drops must not keep a cancelled query running.
            tokio::task::coop::consume_budget().await;
        }
        Ok(self.small.next_completed_batch())
    }

    async fn step(&mut self) -> Result<Option<RecordBatch>> {
        let (run, build) = (&*self.run, &*self.build);
        let input = match &mut self.phase {
            Phase::Probing(stream, None) => stream.try_next().await?,
            _ => None,
        };
        let _timer = run.metrics.compute.timer();
        match (&mut self.phase, input) {
            (Phase::Probing(_, current), Some(batch)) => {
                *current = Some(Probe::new(&run.spec, build, &run.facts, &mut self.known, batch)?)
            }
            (Phase::Probing(_, None), None) => self.phase = self.after_probing(),
            (Phase::Probing(_, Some(probe)), _) if !probe.is_done() => {
                return probe.next_pairs(&run.spec, build, run.batch_rows);
            }
            (Phase::Probing(_, done), _) => {
                let Some((batch, mut matched)) =
                    done.take().map(Probe::into_matched).filter(|_| run.spec.probe_alone() != Alone::None)
                else {
                    return Ok(None);
                };
                if self.earlier.as_mut().is_none_or(|earlier| earlier.settle(&mut matched)) {
                    return run.spec.output_alone(JoinSide::Right, &batch, matched).map(Some);
                }
            }
            (Phase::BuildRows(next), _) if *next < build.rows.num_rows() => {
                let rows = *next..build.rows.num_rows().min(*next + run.batch_rows);
                *next = rows.end;
                return build.output_alone(&run.spec, &run.facts, rows).map(Some);
            }
            _ => self.phase = Phase::Done,
        }
        Ok(None)
    }

    fn after_probing(&self) -> Phase {
        if self.build.end_probe() && self.run.spec.build_alone() != Alone::None {
            Phase::BuildRows(0)
        } else {
            Phase::Done
        }
    }
}

impl Earlier {
    /// Adds the earlier passes' matches to those of the next batch. True if these are then all.
    fn settle(&mut self, matched: &mut RowMask) -> bool {
        if self.next == self.unmatched.len() {
            self.unmatched.push(RowMask::filled(matched.len(), true));
        }
        let unmatched = &mut self.unmatched[self.next];
        self.next += 1;
        matched.invert();
        unmatched.intersect(0, matched.bits());
        matched.clone_from(unmatched);
        matched.invert();
        !self.more
    }
}
