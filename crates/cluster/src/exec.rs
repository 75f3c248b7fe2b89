//! The node that stands for a plan that runs on workers. It shows that plan's stages, and later what each task did.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PlanProperties,
};
use datafusion_distributed::{DistributedExec, display_plan_ascii};
use futures::stream::try_unfold;
use nilas_exec::shipping::{Expression, Plan, Portable};
use parking_lot::Mutex;

use crate::Cluster;
use crate::attempt::Attempts;
use crate::task::TaskExec;

/// What every attempt at a plan starts from.
pub(crate) struct Query {
    pub(crate) cluster: Arc<Cluster>,
    /// For one machine, with the files of its scans listed.
    pub(crate) plan: Plan,
    pub(crate) portable: Arc<Portable>,
    /// What the last attempt did, once it has succeeded.
    pub(crate) report: Mutex<Option<String>>,
}

pub(crate) struct ClusterExec {
    query: Arc<Query>,
    /// The stages as they would be with every worker there.
    stages: DistributedExec,
    properties: Arc<PlanProperties>,
}

impl ClusterExec {
    pub(crate) fn new(cluster: Arc<Cluster>, plan: Plan, portable: Arc<Portable>, stages: &Plan) -> Self {
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new_with_orderings(plan.schema(), plan.output_ordering().cloned()),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Both,
            Boundedness::Bounded,
        ));
        let query = Arc::new(Query { cluster, plan, portable, report: Mutex::default() });
        Self { query, stages: DistributedExec::new(Arc::new(TaskExec::new(stages.clone()))), properties }
    }
}

impl fmt::Debug for ClusterExec {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("ClusterExec").field(&self.query.cluster).finish()
    }
}

impl DisplayAs for ClusterExec {
    fn fmt_as(&self, format: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        let workers = self.query.cluster.workers.len();
        if format == DisplayFormatType::TreeRender {
            return write!(out, "workers={workers}");
        }
        write!(out, "{}: workers={workers}", self.name())?;
        let details = self.query.report.lock().clone().unwrap_or_else(|| display_plan_ascii(&self.stages, false));
        details.lines().try_for_each(|line| write!(out, "\n    | {line}"))
    }
}

impl ExecutionPlan for ClusterExec {
    fn name(&self) -> &str {
        "ClusterExec"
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

    fn execute(&self, _: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let batches = try_unfold(Attempts::new(self.query.clone(), task), |mut attempts| async {
            Ok(attempts.next().await?.map(|batch| (batch, attempts)))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
