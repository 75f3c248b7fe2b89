//! Joins the parts that a join over its memory wrote to disk, one pair of parts on each thread.
//!
//! A build part that is still too large is partitioned again. If that does not divide it, because
//! one key fills it, it is loaded a piece at a time, and its probe part is read once for each piece.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::JoinSide;
use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;
use nilas_kernels::Seed;
use parking_lot::Mutex;

use super::budget::{Budget, Size};
use super::partition::{Part, Partitioner};
use super::pass::{Earlier, Pass};
use super::run::Run;
use super::spec::Alone;
use crate::views::compacted;

/// The rows of both sides whose keys hash alike.
pub(super) struct Pair {
    build: Part,
    probe: Part,
    /// Whether partitioning again is likely to help.
    divisible: bool,
}

/// The pairs that no thread has taken yet.
pub(super) type Pairs = Mutex<Vec<Pair>>;

/// Pairs up the parts of both sides, and leaves out those that can return nothing.
pub(super) fn pair_up(run: &Run, build: Vec<Part>, probe: Vec<Part>) -> Vec<Pair> {
    let rows: usize = build.iter().map(|part| part.size.rows).sum();
    let stays = |part: &Part, alone| part.size.rows != 0 && matches!(alone, Alone::Unmatched | Alone::Marked);
    let matters = |(build, probe): &(Part, Part)| {
        build.size.rows != 0 && probe.size.rows != 0
            || stays(build, run.spec.build_alone())
            || stays(probe, run.spec.probe_alone())
    };
    let pair = |(build, probe): (Part, Part)| Pair {
        divisible: build.size.rows < rows - rows / 8 && build.size.rows > run.batch_rows,
        build,
        probe,
    };
    build.into_iter().zip(probe).filter(matters).map(pair).collect()
}

/// A pair under way.
struct Joining {
    probe: Part,
    /// The build batches that are still to be loaded, the first of them read already.
    rest: Option<(RecordBatch, SendableRecordBatchStream)>,
    pass: Pass,
}

/// One thread's share of the pairs.
pub(super) struct SpilledJoin {
    run: Arc<Run>,
    pairs: Arc<Pairs>,
    current: Option<Joining>,
}

impl SpilledJoin {
    pub(super) fn new(run: Arc<Run>, pairs: Arc<Pairs>) -> Self {
        Self { run, pairs, current: None }
    }

    pub(super) async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(joining) = &mut self.current
                && let Some(batch) = joining.pass.next().await?
            {
                return Ok(Some(batch));
            }
            self.current = match self.current.take() {
                Some(Joining { probe, rest: rest @ Some(_), pass }) => {
                    let earlier = pass.into_earlier();
                    Some(load(&self.run, probe, rest, earlier).await?)
                }
                done => {
                    drop(done);
                    let Some(pair) = self.pairs.lock().pop() else {
                        return Ok(None);
                    };
                    start(&self.run, &self.pairs, pair).await?
                }
            };
        }
    }
}

/// Starts on a pair, or divides it into more pairs.
async fn start(run: &Arc<Run>, pairs: &Pairs, Pair { build, probe, divisible }: Pair) -> Result<Option<Joining>> {
    let budget = Budget::new(run.task.memory_pool(), run.partitions);
    if !divisible || budget.admit(build.size) {
        drop(budget);
        let rest = match build.read()? {
            Some(mut stream) => stream.try_next().await?.map(|first| (first, stream)),
            None => None,
        };
        return load(run, probe, rest, None).await.map(Some);
    }
    let (seed, memory) = (Seed::random(), budget.most() / 2);
    let build = divide(build, Partitioner::new(run, JoinSide::Left, seed, memory)).await?;
    let probe = divide(probe, Partitioner::new(run, JoinSide::Right, seed, memory)).await?;
    pairs.lock().extend(pair_up(run, build, probe));
    Ok(None)
}

async fn divide(part: Part, partitioner: Partitioner) -> Result<Vec<Part>> {
    if let Some(stream) = part.read()? {
        stream.try_for_each(|batch| std::future::ready(partitioner.write(&batch))).await?;
    }
    partitioner.finish()
}

/// Loads as much of the build part as fits, at least one batch, and starts a pass over it.
async fn load(
    run: &Arc<Run>,
    probe: Part,
    mut rest: Option<(RecordBatch, SendableRecordBatchStream)>,
    earlier: Option<Earlier>,
) -> Result<Joining> {
    let (budget, mut size, mut batches) =
        (Budget::new(run.task.memory_pool(), run.partitions), Size::default(), Vec::new());
    while let Some((batch, mut stream)) =
        rest.take_if(|(batch, _)| budget.admit(size + Size::of(batch)) || batches.is_empty())
    {
        size = size + Size::of(&batch);
        batches.push(compacted(&batch)?);
        rest = stream.try_next().await?.map(|next| (next, stream));
    }
    let mut earlier = earlier.or_else(|| rest.as_ref().map(|_| Earlier::default()));
    if let Some(earlier) = &mut earlier {
        earlier.more = rest.is_some();
    }
    let build = Arc::new(run.build(batches, Arc::new(budget), 1, 1)?);
    Ok(Joining { pass: Pass::new(run.clone(), build, probe.read()?, earlier), probe, rest })
}
