//! Cuts the plan for one machine into stages, from the scans up.
//!
//! A node stays on every worker as long as its result is that of the parts of its input, put together. `operators`
//! makes that so for joins, aggregates and sorts. Below any other node the rows are gathered in one place.
//!
//! Whatever takes a node's place keeps the promises that the plan above it relies on: a single partition stays single,
//! and rows that were ordered or partitioned by hash are so again once they are gathered.

mod operators;

use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::UnKnownColumn;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::{ExecutionPlanProperties, InputOrderMode, Partitioning};
use datafusion_distributed::DistributedLeafExec;
use nilas_exec::shipping::{Plan, Portable, Shares, Thresholds, rebuilt};

use crate::stages::{Stages, in_one_partition, partitions};

/// Where a part of the plan runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// On every worker, each of which has some of its rows.
    Everywhere,
    /// On any one machine.
    Anywhere,
    Coordinator,
}

/// What takes the place of a node.
struct Fragment {
    plan: Plan,
    place: Place,
}

struct Cutter<'a> {
    workers: usize,
    threads: usize,
    portable: &'a Portable,
    thresholds: Thresholds,
    stages: Stages<'a>,
}

/// `plan` in stages for so many workers with so many threads, with one partition. `None` if none would have work.
pub(crate) fn cut(
    plan: &Plan,
    workers: usize,
    threads: usize,
    portable: &Portable,
    thresholds: Thresholds,
) -> Result<Option<Plan>> {
    let cutter = Cutter { workers, threads, portable, thresholds, stages: Stages::new(portable) };
    let head = match cutter.cut(plan, None)? {
        Fragment { plan, place: Place::Everywhere } => cutter.stages.gather(plan, workers, None)?,
        Fragment { plan, .. } => plan,
    };
    let head = match plan.output_ordering() {
        Some(order) if partitions(&head) > 1 => Arc::new(SortPreservingMergeExec::new(order.clone(), head)),
        _ => in_one_partition(head),
    };
    Ok((cutter.stages.count() > 0).then_some(head))
}

impl Cutter<'_> {
    /// `shares` are those of the only scan below `node`, if they are settled.
    fn cut(&self, node: &Plan, shares: Option<Shares>) -> Result<Fragment> {
        let Fragment { plan, place } = self.place(node, shares)?;
        Ok(Fragment { plan: if partitions(node) == 1 { in_one_partition(plan) } else { plan }, place })
    }

    fn place(&self, node: &Plan, mut shares: Option<Shares>) -> Result<Fragment> {
        if node.children().is_empty() {
            shares = shares.map_or_else(|| Shares::even(node, self.workers, self.portable), |it| Ok(Some(it)))?;
            return Ok(match shares {
                Some(Shares { scan, parts }) => everywhere(Arc::new(DistributedLeafExec::try_new(scan, parts)?)),
                None if self.portable.node(node) => Fragment { plan: node.clone(), place: Place::Anywhere },
                None => Fragment { plan: node.clone(), place: Place::Coordinator },
            });
        }
        if let Some(fragment) = self.operator(node)? {
            return Ok(fragment);
        }
        let inputs = node.children().into_iter().map(|input| self.cut(input, shares.take()));
        self.above(node, inputs.collect::<Result<_>>()?)
    }

    /// `node` on its `inputs`, which it leaves where they are if it can.
    fn above(&self, node: &Plan, mut inputs: Vec<Fragment>) -> Result<Fragment> {
        // A worker adds its own.
        if node.is::<CooperativeExec>()
            && let Some(input) = inputs.pop_if(|input| input.place == Place::Everywhere)
        {
            return Ok(input);
        }
        if inputs.iter().all(|input| input.place == Place::Everywhere) && treats_parts_alone(node) {
            let plan = rebuilt(node, inputs.iter().map(|input| input.plan.clone()).collect())?;
            let plan = node.fetch().and_then(|_| plan.with_fetch(None)).unwrap_or(plan);
            match node.fetch() {
                _ if !self.portable.node(&plan) => {}
                None => return Ok(everywhere(plan)),
                keep => {
                    let gathered = self.stages.gather(plan, self.workers, keep)?;
                    let plan = Arc::new(CoalescePartitionsExec::new(gathered).with_fetch(keep));
                    return Ok(Fragment { plan, place: Place::Anywhere });
                }
            }
        }
        self.in_one_place(node, inputs)
    }

    /// `node` on all rows of its `inputs`.
    fn in_one_place(&self, node: &Plan, inputs: Vec<Fragment>) -> Result<Fragment> {
        let keep = match node.downcast_ref::<GlobalLimitExec>() {
            Some(limit) => limit.fetch().and_then(|rows| rows.checked_add(limit.skip())),
            None => node.downcast_ref().map(LocalLimitExec::fetch),
        };
        let is_bound = inputs.iter().any(|input| input.place == Place::Coordinator);
        let gather = |(input, planned): (Fragment, &Plan)| match input.place {
            // All of a table's rows would cross the network, where a join's filter may spare reading them.
            Place::Everywhere if is_bound && only_scans(planned) => Ok(planned.clone()),
            Place::Everywhere => as_planned(self.stages.gather(input.plan, self.workers, keep)?, planned),
            _ => Ok(input.plan),
        };
        let plan = rebuilt(node, inputs.into_iter().zip(node.children()).map(gather).collect::<Result<_>>()?)?;
        let place = if is_bound || !self.portable.node(&plan) { Place::Coordinator } else { Place::Anywhere };
        Ok(Fragment { plan, place })
    }
}

fn everywhere(plan: Plan) -> Fragment {
    Fragment { plan, place: Place::Everywhere }
}

/// Whether the node's result, apart from its limit, is that of any parts of its inputs, put together in any order.
fn treats_parts_alone(node: &Plan) -> bool {
    let is_first_phase = |stock: &AggregateExec| *stock.mode() == AggregateMode::Partial && is_by_hash(stock);
    let is_row_wise = node.is::<ProjectionExec>()
        || node.is::<FilterExec>()
        || node.is::<UnnestExec>()
        || node.is::<UnionExec>()
        || node.is::<CoalescePartitionsExec>();
    node.output_ordering().is_none() && (is_row_wise || node.downcast_ref().is_some_and(is_first_phase))
}

fn is_by_hash(stock: &AggregateExec) -> bool {
    *stock.input_order_mode() == InputOrderMode::Linear
}

fn only_scans(plan: &Plan) -> bool {
    let is_row_wise = plan.is::<ProjectionExec>() || plan.is::<FilterExec>() || plan.is::<CooperativeExec>();
    plan.children().into_iter().all(|input| is_row_wise && only_scans(input))
}

/// `gathered` rows, partitioned as those of the `planned` node were.
fn as_planned(gathered: Plan, planned: &Plan) -> Result<Plan> {
    let is_known =
        |key: &nilas_exec::shipping::Expression| matches!(key.exists(|it| Ok(it.is::<UnKnownColumn>())), Ok(false));
    Ok(match planned.output_partitioning() {
        _ if partitions(planned) == 1 => in_one_partition(gathered),
        hashed @ Partitioning::Hash(keys, _) if keys.iter().all(is_known) => {
            Arc::new(RepartitionExec::try_new(gathered, hashed.clone())?)
        }
        _ => gathered,
    })
}
