//! One execution of an aggregate: its phases, each on as many tasks as the input has partitions.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::runtime::JoinSet;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::physical_plan::metrics::Time;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use nilas_kernels::Seed;
use nilas_scan::Switch;
use parking_lot::Mutex;
use tokio::sync::mpsc::Sender;

use super::output::contained;
use super::report::Report;
use super::spec::Spec;
use super::worker::{Ranges, Worker};
use super::{merge, spill, totals};
use crate::ranges::{Survey, survey};

pub(super) struct Run {
    pub(super) spec: Arc<Spec>,
    pub(super) input: Arc<dyn ExecutionPlan>,
    pub(super) task: Arc<TaskContext>,
    pub(super) report: Arc<Report>,
    pub(super) time: Time,
    pub(super) sender: Sender<RecordBatch>,
}

impl Run {
    pub(super) async fn drive(self: Arc<Self>) -> Result<()> {
        if self.spec.keys.is_empty() {
            return totals::run(self).await;
        }
        let surveyed = match self.spec.switches.on(Switch::RangeAggregates) && self.threads() > 0 {
            true => survey(&*self.input, &self.spec.keys, self.spec.key_fields(), self.threads()).await?,
            false => Err("nilas.range_aggregates is off"),
        };
        let (merge, reason, ranges) = match surveyed {
            Ok(Survey { scan, ranges, merge, reason }) => {
                (merge, reason, Some(Arc::new(Ranges { scan, waiting: Mutex::new(ranges.into_iter()) })))
            }
            Err(reason) => ("all", reason.to_owned(), None),
        };
        self.report.note(|facts| facts.merge = Some((merge, reason)));
        let seed = Seed::random();
        let workers = (0..self.threads()).map(|partition| Worker::new(self.clone(), partition, seed));
        let workers = workers.collect::<Result<Vec<_>>>()?;
        let workers = in_parallel(workers.into_iter().map(|worker| worker.consume(ranges.clone()))).await?;
        merge::all(self, workers).await
    }

    pub(super) fn threads(&self) -> usize {
        self.input.output_partitioning().partition_count()
    }

    /// Counts `work` as the operator's own time.
    pub(super) fn timed<T>(&self, work: impl FnOnce() -> T) -> T {
        let _timer = self.time.timer();
        work()
    }

    /// Hands finished groups to the output, a batch at a time.
    pub(super) async fn emit(&self, groups: RecordBatch) -> Result<()> {
        let (rows, most) = (groups.num_rows(), self.task.session_config().batch_size().max(1));
        // An operator that keeps a slice counts all of the memory behind it.
        let copies = rows > most && matches!(self.task.memory_pool().memory_limit(), MemoryLimit::Finite(_));
        for start in (0..rows).step_by(most) {
            let batch = groups.slice(start, most.min(rows - start));
            let batch = if copies { spill::detached(&batch)? } else { batch };
            self.sender.send(batch).await.map_err(|_| DataFusionError::Execution("the query has ended".into()))?;
        }
        Ok(())
    }
}

/// Runs each job as a task, and returns their results in order. The tasks end with the first error, or with the caller.
pub(crate) async fn in_parallel<T: Send + 'static>(
    jobs: impl IntoIterator<Item = impl Future<Output = Result<T>> + Send + 'static>,
) -> Result<Vec<T>> {
    let (mut tasks, mut results) = (JoinSet::new(), Vec::new());
    for (index, job) in jobs.into_iter().enumerate() {
        tasks.spawn(async move { (index, contained(job).await) });
    }
    while let Some(ended) = tasks.join_next().await {
        let (index, result) = ended.map_err(|error| DataFusionError::ExecutionJoin(error.into()))?;
        results.push((index, result?));
    }
    results.sort_unstable_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
