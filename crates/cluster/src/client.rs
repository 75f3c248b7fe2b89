//! One query's calls to workers. A broken one is marked as lost, and a coordinator's also looks after its task.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, ExecuteTaskRequest, GetWorkerInfoRequest, GetWorkerInfoResponse,
    MaybeEncoded, SetPlanRequest, TaskKey, WorkerChannel, WorkerToCoordinatorMsg,
};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use http::HeaderMap;
use tokio::sync::mpsc::UnboundedSender;
use tonic::Status;
use url::Url;

use crate::channel::{Channels, innermost, name};
use crate::failure::{cause, lost};
use crate::report::Reports;

/// A worker forgets a task that no call has named for ten minutes, as that of a probe side while a join builds.
const MAX_SILENCE: Duration = Duration::from_secs(120);

/// Gives a query its clients. On a worker it has no [`Overseer`].
#[derive(Clone)]
pub(crate) struct Resolver(pub(crate) Arc<Channels>, pub(crate) Option<Arc<Overseer>>);

/// What a coordinator learns of one attempt's tasks.
pub(crate) struct Overseer {
    pub(crate) reports: Reports,
    /// Why a task could not be sent or was cut off. datafusion-distributed would tell only after the last row.
    pub(crate) faults: UnboundedSender<DataFusionError>,
    /// How often a worker is reminded of each task.
    pub(crate) reminders: Duration,
}

#[async_trait]
impl ChannelResolver for Resolver {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        Ok(Box::new(Client { inner: self.0.client(url).await?, worker: url.clone(), resolver: self.clone() }))
    }
}

struct Client {
    inner: Box<dyn WorkerChannel>,
    worker: Url,
    resolver: Resolver,
}

impl Client {
    /// A worker's own errors arrive as DataFusion's, so a status is the transport's.
    fn marker(&self) -> impl Fn(DataFusionError) -> DataFusionError + Clone + use<> {
        let worker = name(&self.worker);
        move |error| match cause::<Status>(&error) {
            Some(status) => lost(&worker, innermost(status)),
            None => error,
        }
    }
}

/// Names a task to its worker until this is dropped, by offering it a second plan, which the worker declines.
async fn remind(channels: Arc<Channels>, worker: Url, task_key: TaskKey, every: Duration, task: Arc<TaskContext>) {
    loop {
        tokio::time::sleep(every.min(MAX_SILENCE)).await;
        let request = SetPlanRequest {
            task_key,
            task_count: 1,
            plan: MaybeEncoded::Encoded(Vec::new()),
            work_unit_feed_declarations: Vec::new(),
            target_worker_url: worker.clone(),
            query_start_time_ns: 0,
        };
        if let Ok(mut client) = channels.client(&worker).await {
            let (headers, metrics) = Default::default();
            let _ = client.coordinator_channel(headers, request, stream::empty().boxed(), metrics, &task).await;
        }
    }
}

#[async_trait]
impl WorkerChannel for Client {
    async fn coordinator_channel(
        &mut self,
        headers: HeaderMap,
        request: SetPlanRequest,
        messages: BoxStream<'static, CoordinatorToWorkerMsg>,
        metrics: ExecutionPlanMetricsSet,
        task: &Arc<TaskContext>,
    ) -> Result<BoxStream<'static, Result<WorkerToCoordinatorMsg>>> {
        let (key, worker, mark) = (request.task_key, Arc::from(name(&self.worker)), self.marker());
        let answers = self.inner.coordinator_channel(headers, request, messages, metrics, task).await;
        let Resolver(channels, Some(overseer)) = self.resolver.clone() else { return answers };
        let faults = overseer.faults.clone();
        let tell = move |error| {
            let error = Arc::new(mark(error));
            // No one listens once the attempt is over.
            let _ = faults.send(DataFusionError::Shared(error.clone()));
            DataFusionError::Shared(error)
        };
        let answers = answers.map_err(tell.clone())?.map_err(tell);
        let reminding =
            nilas_store::spawn(remind(channels, self.worker.clone(), key, overseer.reminders, task.clone()));
        let keep = move |answer: &WorkerToCoordinatorMsg| {
            let _held = &reminding;
            if let WorkerToCoordinatorMsg::TaskMetrics(metrics) = answer {
                overseer.reports.add(key, &worker, metrics);
            }
        };
        Ok(answers.inspect_ok(keep).boxed())
    }

    async fn execute_task(
        &mut self,
        headers: HeaderMap,
        request: ExecuteTaskRequest,
        metrics: ExecutionPlanMetricsSet,
        task: &Arc<TaskContext>,
    ) -> Result<Vec<BoxStream<'static, Result<RecordBatch>>>> {
        let streams = self.inner.execute_task(headers, request, metrics, task).await.map_err(self.marker())?;
        Ok(streams.into_iter().map(|stream| stream.map_err(self.marker()).boxed()).collect())
    }

    async fn get_worker_info(&mut self, request: GetWorkerInfoRequest) -> Result<GetWorkerInfoResponse> {
        self.inner.get_worker_info(request).await
    }
}
