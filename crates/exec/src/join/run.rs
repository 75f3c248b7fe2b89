//! One execution of a join: the build that its partitions share, and each partition's stream.
//!
//! The build reads every partition of its input in tasks of its own, and so does the spilling of the
//! probe side. No partition of the join ever waits for another one to be polled.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::JoinSide;
use datafusion::common::runtime::JoinSet;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, MetricBuilder, SpillMetrics, Time};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::future::{BoxFuture, Shared};
use futures::stream::{BoxStream, try_unfold};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use nilas_kernels::Seed;
use parking_lot::Mutex;

use super::budget::{Budget, Size};
use super::build::{Build, ProbeFacts};
use super::key_filter::{publish, publish_bounds};
use super::partition::Partitioner;
use super::pass::Pass;
use super::spec::{JoinSpec, evaluate};
use super::spill::{Pairs, SpilledJoin, pair_up};
use crate::views::compacted;

pub(super) struct JoinMetrics {
    pub(super) compute: Time,
    pub(super) spill: SpillMetrics,
    build_rows: Count,
    /// Tables that address their keys directly.
    direct_tables: Count,
    /// Runtime filters that were proven to need only their bounds.
    pub(super) membership_elided: Count,
}

/// What the partitions of one execution share, apart from the build.
pub(super) struct Run {
    pub(super) spec: Arc<JoinSpec>,
    pub(super) task: Arc<TaskContext>,
    pub(super) metrics: JoinMetrics,
    pub(super) facts: ProbeFacts,
    pub(super) batch_rows: usize,
    pub(super) partitions: usize,
    probe: Arc<dyn ExecutionPlan>,
}

#[derive(Clone)]
enum Built {
    InMemory(Arc<Build>),
    Spilled(Arc<Pairs>),
}

/// An execution that any of its partitions can start.
#[derive(Clone)]
pub(super) struct Execution {
    run: Arc<Run>,
    built: Shared<BoxFuture<'static, Result<Built, Arc<DataFusionError>>>>,
}

impl Execution {
    pub(super) fn new(
        spec: Arc<JoinSpec>,
        [build, probe]: [Arc<dyn ExecutionPlan>; 2],
        task: Arc<TaskContext>,
        all: &ExecutionPlanMetricsSet,
    ) -> Self {
        let counter = |name: &'static str| MetricBuilder::new(all).global_counter(name);
        let metrics = JoinMetrics {
            compute: MetricBuilder::new(all).elapsed_compute(0),
            spill: SpillMetrics::new(all, 0),
            build_rows: counter("build_rows"),
            direct_tables: counter("direct_tables"),
            membership_elided: counter("membership_elided"),
        };
        let (batch_rows, partitions) =
            (task.session_config().batch_size().max(1), probe.output_partitioning().partition_count());
        let run = Arc::new(Run { spec, task, metrics, facts: ProbeFacts::default(), batch_rows, partitions, probe });
        Self { built: gather(run.clone(), build).map_err(Arc::new).boxed().shared(), run }
    }

    /// The rows of one partition. The probe side starts only once the scans have their filters.
    pub(super) async fn stream(self, partition: usize) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let run = self.run;
        Ok(match self.built.await.map_err(DataFusionError::Shared)? {
            Built::InMemory(build) => {
                let is_needless = build.table.distinct() == 0 && run.spec.ignores_unmatched_probe_rows()
                    || build.rows.num_rows() == 0 && run.spec.not_in;
                let probe = (!is_needless).then(|| run.probe.execute(partition, run.task.clone())).transpose()?;
                let pass = Pass::new(run, build, probe, None);
                try_unfold(pass, |mut pass| async { Ok(pass.next().await?.map(|batch| (batch, pass))) }).boxed()
            }
            Built::Spilled(pairs) => {
                let join = SpilledJoin::new(run, pairs);
                try_unfold(join, |mut join| async { Ok(join.next().await?.map(|batch| (batch, join))) }).boxed()
            }
        })
    }
}

impl Run {
    pub(super) fn build(
        &self,
        batches: Vec<RecordBatch>,
        budget: Arc<Budget>,
        threads: usize,
        probes: usize,
    ) -> Result<Build> {
        let _timer = self.metrics.compute.timer();
        let build = Build::new(&self.spec, batches, budget, threads, probes)?;
        self.metrics.build_rows.add(build.rows.num_rows());
        self.metrics.direct_tables.add(build.table.bitmap().is_some().into());
        Ok(build)
    }

    /// Gives every batch of `input` to `take`, with a task for each partition.
    async fn drain(
        &self,
        input: &Arc<dyn ExecutionPlan>,
        take: impl Fn(RecordBatch) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let (mut tasks, take) = (JoinSet::new(), Arc::new(take));
        for partition in 0..input.output_partitioning().partition_count() {
            let (stream, take) = (input.execute(partition, self.task.clone())?, take.clone());
            tasks.spawn(stream.try_for_each(move |batch| std::future::ready(take(batch))));
        }
        while let Some(ended) = tasks.join_next().await {
            match ended {
                Ok(result) => result?,
                Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
                Err(error) => return Err(DataFusionError::ExecutionJoin(Box::new(error))),
            }
        }
        Ok(())
    }
}

/// The build input so far.
#[derive(Default)]
struct Gathered {
    batches: Vec<RecordBatch>,
    size: Size,
    /// Where everything goes instead, once the budget is spent.
    spilled: Option<Arc<Partitioner>>,
}

/// Reads the build input into a table or, if that is too large, both inputs into files.
async fn gather(run: Arc<Run>, input: Arc<dyn ExecutionPlan>) -> Result<Built> {
    run.spec.slots.iter().for_each(|(_, slot)| slot.set(None));
    let (seed, budget) = (Seed::random(), Arc::new(Budget::new(run.task.memory_pool(), 1)));
    let gathered = Arc::new(Mutex::new(Gathered::default()));
    let take = {
        let (run, budget, gathered) = (run.clone(), budget.clone(), gathered.clone());
        move |batch: RecordBatch| {
            let (size, batch) = (Size::of(&batch), compacted(&batch)?);
            let mut gathered = gathered.lock();
            gathered.size = gathered.size + size;
            gathered.batches.push(batch);
            if gathered.spilled.is_none() && budget.admit(gathered.size) {
                return Ok(());
            }
            let partitioner = || Arc::new(Partitioner::new(&run, JoinSide::Left, seed, budget.most() / 2));
            let (partitioner, batches) =
                (gathered.spilled.get_or_insert_with(partitioner).clone(), std::mem::take(&mut gathered.batches));
            drop(gathered);
            batches.into_iter().try_for_each(|batch| partitioner.write(&batch))
        }
    };
    run.drain(&input, take).await?;

    let Gathered { batches, spilled, .. } = std::mem::take(&mut *gathered.lock());
    let Some(build_parts) = spilled else {
        let threads = run.task.session_config().target_partitions();
        let build = run.build(batches, budget, threads, run.partitions)?;
        publish(&run, &build, threads)?;
        return Ok(Built::InMemory(Arc::new(build)));
    };
    publish_bounds(&run.spec, &build_parts.bounds.lock())?;
    let build_parts = build_parts.finish()?;
    budget.settle(0);
    let probe_parts = Arc::new(Partitioner::new(&run, JoinSide::Right, seed, budget.most() / 2));
    let take = {
        let (run, probe_parts) = (run.clone(), probe_parts.clone());
        move |batch: RecordBatch| {
            if run.spec.not_in {
                run.facts.note(&evaluate(&run.spec.probe_keys, &batch)?[0]);
            }
            probe_parts.write(&batch)
        }
    };
    run.drain(&run.probe, take).await?;
    Ok(Built::Spilled(Arc::new(Mutex::new(pair_up(&run, build_parts, probe_parts.finish()?)))))
}
