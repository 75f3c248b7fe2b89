//! Runs a query on the workers that are there, and again if one is lost before any row has been returned.
//!
//! Every attempt reads the files that were listed when the query was planned. Dropping one ends its calls to the
//! workers, which ends its tasks there.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use arrow::array::RecordBatch;
use datafusion::common::internal_datafusion_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, SessionStateBuilder, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion_distributed::{DistributedExec, DistributedExt, RouteTasksEvent, RouteTasksEventResponse};
use futures::TryStreamExt;
use nilas_exec::shipping::{Codec, Thresholds};
use nilas_store::{Task, spawn, spawn_blocking};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::client::{Overseer, Resolver};
use crate::cluster::Roll;
use crate::cut::cut;
use crate::exec::Query;
use crate::failure::{Failure, unavailable};
use crate::report::Reports;
use crate::settings;
use crate::task::{TaskCodec, TaskExec};

pub(crate) struct Attempts {
    query: Arc<Query>,
    task: Arc<TaskContext>,
    current: Option<Attempt>,
    /// Why each of the earlier ones failed.
    losses: Vec<String>,
    has_rows: bool,
}

struct Attempt {
    rows: SendableRecordBatchStream,
    watch: Task<String>,
    head: Arc<TaskExec>,
    overseer: Arc<Overseer>,
    faults: UnboundedReceiver<DataFusionError>,
}

impl Attempts {
    pub(crate) fn new(query: Arc<Query>, task: Arc<TaskContext>) -> Self {
        Self { query, task, current: None, losses: Vec::new(), has_rows: false }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let mut attempt = match self.current.take() {
                Some(attempt) => attempt,
                None => Attempt::start(self.query.clone(), self.task.clone(), !self.losses.is_empty()).await?,
            };
            let outcome = tokio::select! {
                biased;
                batch = attempt.rows.try_next() => batch.map_err(Failure::from),
                Some(fault) = attempt.faults.recv() => Err(fault.into()),
                why = &mut attempt.watch => Err(Failure::Lost(why)),
            };
            match outcome {
                Ok(Some(batch)) => {
                    (self.current, self.has_rows) = (Some(attempt), self.has_rows || batch.num_rows() > 0);
                    return Ok(Some(batch));
                }
                Ok(None) => {
                    *self.query.report.lock() =
                        Some(attempt.overseer.reports.show(attempt.head.executed(), &self.losses));
                    return Ok(None);
                }
                Err(Failure::Query(error)) => return Err(error),
                Err(Failure::Lost(why)) if self.has_rows => {
                    return Err(unavailable(format_args!(
                        "a worker was lost after rows had been returned, so the result is incomplete: {why}"
                    )));
                }
                Err(Failure::Lost(why)) if self.losses.len() == self.query.cluster.workers.len() => {
                    let attempts = self.losses.len() + 1;
                    return Err(unavailable(format_args!("a worker was lost in each of {attempts} attempts: {why}")));
                }
                Err(Failure::Lost(why)) => self.losses.push(why),
            }
        }
    }
}

impl Attempt {
    async fn start(query: Arc<Query>, task: Arc<TaskContext>, is_repeat: bool) -> Result<Self> {
        let thresholds = Thresholds::of(task.session_config().options());
        let (cluster, timeout) = (query.cluster.clone(), Duration::from_millis(thresholds.worker_timeout_ms));
        let Roll { workers, threads } = spawn(cluster.clone().roll(timeout)).await?;
        let count = workers.len();
        let stages = spawn_blocking(move || {
            // A top-k's filter from the last attempt would drop rows that this one needs.
            let plan = if is_repeat { reset_plan_states(query.plan.clone())? } else { query.plan.clone() };
            cut(&plan, count, threads, &query.portable, thresholds)?
                .ok_or_else(|| internal_datafusion_err!("a plan for workers has no stages"))
        });
        let (head, (sender, faults)) = (Arc::new(TaskExec::new(stages.await?)), unbounded_channel());
        let overseer = Arc::new(Overseer { reports: Reports::default(), faults: sender, reminders: timeout });
        let watch = spawn(cluster.clone().watch(workers.clone(), timeout));

        // A worker gets the same share of a table each time, so its cache serves it. Single tasks go round.
        let singles = AtomicUsize::new(0);
        let route = move |stage: RouteTasksEvent| {
            let first = if stage.task_count == 1 { singles.fetch_add(1, Relaxed) % count } else { 0 };
            let urls = workers.iter().cycle().skip(first).take(stage.task_count).cloned().collect();
            Some(Ok(RouteTasksEventResponse::new(urls)))
        };
        let config = task
            .session_config()
            .clone()
            .with_distributed_channel_resolver(Resolver(cluster.channels.clone(), Some(overseer.clone())))
            .with_distributed_worker_connection_buffer_budget_bytes(settings::buffer_bytes(&**task.memory_pool()))?
            .with_distributed_route_tasks_handler(route)
            .with_distributed_user_codec(TaskCodec(None))
            .with_distributed_user_codec(Codec::default())
            .with_distributed_passthrough_headers(settings::headers(task.session_config().options())?)?;
        let task =
            SessionStateBuilder::new().with_config(config).with_runtime_env(task.runtime_env()).build().task_ctx();
        let rows = DistributedExec::new(head.clone()).execute(0, task)?;
        Ok(Self { rows, watch, head, overseer, faults })
    }
}
