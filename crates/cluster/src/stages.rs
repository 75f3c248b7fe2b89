//! The three ways in which rows cross the network, each of which ends a stage.
//!
//! A task that is gathered or broadcast has one partition. Partitions share a connection and its buffer, so a reader
//! that waited for one while another had filled the buffer would wait for ever.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::error::Result;
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning};
use datafusion_distributed::{
    BroadcastExec, DistributedLeafExec, NetworkBoundary, NetworkBoundaryExt, NetworkBroadcastExec, NetworkCoalesceExec,
    NetworkShuffleExec, Stage,
};
use nilas_exec::shipping::{Expression, Plan, Portable, rebuilt};
use uuid::Uuid;

use crate::task::TaskExec;

/// The stages of one attempt.
pub(crate) struct Stages<'a> {
    portable: &'a Portable,
    query: Uuid,
    count: Cell<usize>,
}

impl<'a> Stages<'a> {
    pub(crate) fn new(portable: &'a Portable) -> Self {
        Self { portable, query: Uuid::new_v4(), count: Cell::new(0) }
    }

    pub(crate) fn count(&self) -> usize {
        self.count.get()
    }

    /// The rows of all `tasks` of `plan` in one place, as a partition for each. No task sends more than `keep`.
    pub(crate) fn gather(&self, plan: Plan, tasks: usize, keep: Option<usize>) -> Result<Plan> {
        let task = self.task(Arc::new(CoalescePartitionsExec::new(plan).with_fetch(keep)))?;
        self.number(&NetworkCoalesceExec::try_new(task, tasks, 1)?)
    }

    /// The same, as one partition in the `order` that each partition of `plan` has.
    pub(crate) fn merge(&self, plan: Plan, tasks: usize, order: &LexOrdering, keep: Option<usize>) -> Result<Plan> {
        let merged = |input| Arc::new(SortPreservingMergeExec::new(order.clone(), input).with_fetch(keep)) as Plan;
        Ok(merged(self.number(&NetworkCoalesceExec::try_new(self.task(merged(plan))?, tasks, 1)?)?))
    }

    /// All rows of all `tasks` of `plan` in each of the tasks that are its `readers`, as one partition.
    pub(crate) fn broadcast(&self, plan: Plan, tasks: usize, readers: usize) -> Result<Plan> {
        let task = self.task(Arc::new(CoalescePartitionsExec::new(plan)))?;
        // It takes its own partitions from an input that has one reader.
        let one = self.number(&NetworkBroadcastExec::try_new(Arc::new(BroadcastExec::new(task.clone(), 1)), tasks)?)?;
        rebuilt(&one, vec![Arc::new(BroadcastExec::new(task, readers))])
    }

    /// The rows with equal `keys` in one of the tasks that read them, which each have so many `partitions`.
    pub(crate) fn shuffle(&self, plan: Plan, tasks: usize, keys: Vec<Expression>, partitions: usize) -> Result<Plan> {
        let hashed = RepartitionExec::try_new(self.task(plan)?, Partitioning::Hash(keys, partitions))?;
        self.number(&NetworkShuffleExec::try_new(Arc::new(hashed), tasks)?)
    }

    fn task(&self, plan: Plan) -> Result<Plan> {
        self.portable.stage(&plan, &|node| node.is_network_boundary() || node.is::<DistributedLeafExec>())?;
        Ok(Arc::new(TaskExec::new(plan)))
    }

    fn number(&self, boundary: &dyn NetworkBoundary) -> Result<Plan> {
        let mut stage = boundary.input_stage().clone();
        if let Stage::Local(stage) = &mut stage {
            self.count.set(self.count() + 1);
            (stage.query_id, stage.num) = (self.query, self.count());
        }
        Ok(boundary.with_input_stage(stage)?)
    }
}

pub(crate) fn partitions(plan: &Plan) -> usize {
    plan.output_partitioning().partition_count()
}

pub(crate) fn in_one_partition(plan: Plan) -> Plan {
    if partitions(&plan) > 1 { Arc::new(CoalescePartitionsExec::new(plan)) } else { plan }
}
