//! The top of each task's plan. On a worker it stands between our operators and the network.
//!
//! There it turns a panic into an error, since a stream that merely stopped would pass for a whole one. It also lets
//! go of the plan as soon as the coordinator's call ends, while the worker's table of tasks forgets only lazily.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::task::Poll;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{internal_datafusion_err, internal_err, not_impl_err};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use nilas_exec::LimitedMemory;
use nilas_exec::shipping::{Expression, Plan, finish};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::failure::{for_sending, lost};
use crate::report;

/// On the coordinator it only marks the place.
#[derive(Debug)]
pub(crate) struct TaskExec {
    input: Plan,
    /// A plan is copied as its stages are sent off. This is the copy that ran here, if one did.
    executed: Arc<Mutex<Option<Plan>>>,
}

/// A worker's side of the call that gave it a task.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    /// The worker, as the coordinator names it.
    pub(crate) worker: Arc<str>,
    pub(crate) ended: CancellationToken,
}

/// Sends a [`TaskExec`], and on a worker receives it as a [`Running`] one.
#[derive(Debug)]
pub(crate) struct TaskCodec(pub(crate) Option<Call>);

struct Running {
    call: Call,
    properties: Arc<PlanProperties>,
    /// `None` once the call has ended.
    state: Arc<Mutex<Option<Held>>>,
}

/// A task's plan, and the streams that it has started.
type Held = (Plan, Vec<Weak<Rows>>);

type Rows = Mutex<Option<SendableRecordBatchStream>>;

impl TaskExec {
    pub(crate) fn new(input: Plan) -> Self {
        Self { input, executed: Arc::default() }
    }

    pub(crate) fn executed(&self) -> Option<Plan> {
        self.executed.lock().clone()
    }
}

impl PhysicalExtensionCodec for TaskCodec {
    fn try_decode(
        &self,
        _: &[u8],
        inputs: &[Plan],
        task: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        let (Some(call), [input]) = (&self.0, inputs) else { return internal_err!("a shipped task is malformed") };
        let config = task.session_config();
        let plan = finish(input.clone(), config.options(), config.get_extension::<LimitedMemory>().is_some())?;
        let (properties, state) = (plan.properties().clone(), Arc::new(Mutex::new(Some((plan, Vec::new())))));
        let running = Running { call: call.clone(), properties, state: state.clone() };
        tokio::spawn(call.ended.clone().cancelled_owned().map(move |()| {
            let held = state.lock().take();
            held.iter().flat_map(|(_, streams)| streams).filter_map(Weak::upgrade).for_each(|rows| *rows.lock() = None);
        }));
        Ok(Arc::new(running))
    }

    fn try_encode(&self, node: Plan, _: &mut Vec<u8>, _: &dyn PhysicalProtoConverterExtension) -> Result<()> {
        if node.is::<TaskExec>() { Ok(()) } else { not_impl_err!("{} is not a task", node.name()) }
    }
}

impl DisplayAs for TaskExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl ExecutionPlan for TaskExec {
    fn name(&self) -> &str {
        "TaskExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Expression) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Plan>) -> Result<Plan> {
        let input = inputs.pop().ok_or_else(|| internal_datafusion_err!("a task needs an input"))?;
        Ok(Arc::new(Self { input, executed: self.executed.clone() }))
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        *self.executed.lock() = Some(self.input.clone());
        // After an error the stream waits to be dropped. If it ended, datafusion-distributed would go on to join its
        // calls, and panic should the runtime shut down meanwhile.
        let batches = self.input.execute(partition, task)?.flat_map(|batch| {
            let rest = stream::pending().take(batch.is_err().into());
            stream::iter([batch]).chain(rest)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl Running {
    fn start(&self, partition: usize, task: Arc<TaskContext>) -> Result<Arc<Rows>> {
        let mut state = self.state.lock();
        let Some((plan, streams)) = &mut *state else { return Ok(Arc::default()) };
        let rows = Arc::new(Mutex::new(Some(plan.execute(partition, task)?)));
        streams.push(Arc::downgrade(&rows));
        Ok(rows)
    }
}

impl fmt::Debug for Running {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl DisplayAs for Running {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl ExecutionPlan for Running {
    fn name(&self) -> &str {
        "TaskExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Expression) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (Call { worker, ended }, name) = (self.call.clone(), self.call.worker.clone());
        let panicked =
            |payload: Box<dyn std::any::Any + Send>| internal_datafusion_err!("{}", nilas_store::panic_text(&*payload));
        let started = std::panic::catch_unwind(AssertUnwindSafe(|| self.start(partition, task))).map_err(panicked);
        let rows = started.flatten().map_err(|error| for_sending(error, &worker))?;
        let mut ended = Box::pin(ended.cancelled_owned());
        let batches = stream::poll_fn(move |context| match &mut *rows.lock() {
            Some(rows) if ended.poll_unpin(context).is_pending() => rows.poll_next_unpin(context),
            _ => Poll::Ready(Some(Err(lost(&worker, "its connection to the coordinator has ended")))),
        });
        let batches = AssertUnwindSafe(batches).catch_unwind().map(move |batch| batch.map_err(panicked).flatten());
        // Nothing follows an error.
        let batches =
            stream::try_unfold(batches, async |mut rest| Ok(rest.try_next().await?.map(|batch| (batch, rest))));
        let batches = batches.map_err(move |error| for_sending(error, &name));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        self.state.lock().as_ref().map(|(plan, _)| report::of(plan))
    }
}
