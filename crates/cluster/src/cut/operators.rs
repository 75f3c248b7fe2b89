//! Keeps joins, aggregates and sorts on every worker, by moving the rows that must meet.

use arrow::datatypes::DataType;
use datafusion::common::JoinType;
use datafusion::error::Result;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::joins::{CrossJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning};
use nilas_exec::shipping::{Aggregate, Expression, Join, Plan, Shares, rebuilt};

use super::{Cutter, Fragment, Place, everywhere, is_by_hash};
use crate::estimate;
use crate::stages::partitions;

impl Cutter<'_> {
    /// `None` unless `node` is one of those.
    pub(super) fn operator(&self, node: &Plan) -> Result<Option<Fragment>> {
        let is_second_phase = |it: &AggregateExec| *it.mode() == AggregateMode::FinalPartitioned && is_by_hash(it);
        Ok(Some(match (&node.children()[..], Aggregate::of(node), node.downcast_ref()) {
            ([input], Some(aggregate), _) => self.aggregate(node, aggregate, input)?,
            ([input], _, Some(sort)) => self.sort(node, sort, input)?,
            ([input], ..) if node.downcast_ref().is_some_and(is_second_phase) => match input.downcast_ref() {
                Some(hashed) => self.stock_aggregate(node, input, hashed)?,
                None => return Ok(None),
            },
            ([build, probe], ..) if Join::of(node).is_some() || may_copy_build_side(node) => {
                self.join(node, build, probe)?
            }
            _ => return Ok(None),
        }))
    }

    fn aggregate(&self, node: &Plan, aggregate: Aggregate, planned: &Plan) -> Result<Fragment> {
        let shares = Shares::apart(node, self.workers, self.portable)?;
        let is_apart = shares.is_some();
        let input = self.cut(planned, shares)?;
        let whole = rebuilt(node, vec![input.plan.clone()])?;
        if input.place != Place::Everywhere || !self.portable.node(&whole) {
            return self.in_one_place(node, vec![input]);
        } else if is_apart {
            return Ok(everywhere(whole));
        }
        let states = aggregate.first_phase(input.plan)?;
        let keys: Vec<_> = aggregate.keys().into_iter().filter(|key| hashed_type(key, &states).is_some()).collect();
        Ok(match keys.is_empty() {
            true => {
                let plan = aggregate.second_phase(self.stages.gather(states, self.workers, None)?)?;
                Fragment { plan, place: Place::Anywhere }
            }
            false => everywhere(aggregate.second_phase(self.shuffle(everywhere(states), keys, node)?)?),
        })
    }

    /// DataFusion's pair already has a repartition between its phases, which now crosses the network.
    fn stock_aggregate(&self, node: &Plan, planned: &Plan, hashed: &RepartitionExec) -> Result<Fragment> {
        let states = self.cut(hashed.input(), None)?;
        match hashed.partitioning() {
            Partitioning::Hash(keys, _) if states.place == Place::Everywhere && self.portable.node(node) => {
                Ok(everywhere(rebuilt(node, vec![self.shuffle(states, keys.clone(), node)?])?))
            }
            _ => self.in_one_place(node, vec![self.in_one_place(planned, vec![states])?]),
        }
    }

    fn sort(&self, node: &Plan, sort: &SortExec, planned: &Plan) -> Result<Fragment> {
        let input = self.cut(planned, None)?;
        let sorted = rebuilt(node, vec![input.plan.clone()])?;
        // A limit is followed by a merge of all partitions, so nothing relies on how they were hashed.
        let may_merge = sort.fetch().is_some() || !matches!(node.output_partitioning(), Partitioning::Hash(..));
        if input.place != Place::Everywhere || !may_merge || !self.portable.node(&sorted) {
            return self.in_one_place(node, vec![input]);
        }
        Ok(Fragment {
            plan: self.stages.merge(sorted, self.workers, sort.expr(), sort.fetch())?,
            place: Place::Anywhere,
        })
    }

    fn join(&self, node: &Plan, planned_build: &Plan, planned_probe: &Plan) -> Result<Fragment> {
        let (build, probe) = (self.cut(planned_build, None)?, self.cut(planned_probe, None)?);
        let places = (build.place.min(probe.place), build.place.max(probe.place));
        if places.0 != Place::Everywhere
            || places.1 == Place::Coordinator
            || !self.portable.node(&rebuilt(node, vec![build.plan.clone(), probe.plan.clone()])?)
        {
            return self.in_one_place(node, vec![build, probe]);
        }
        let keys = Join::of(node).filter(|join| join.is_divisible_by_key()).into_iter().flat_map(Join::keys);
        let hash_alike = |(left, right): &(&Expression, &Expression)| {
            hashed_type(left, &build.plan).is_some_and(|left| Some(left) == hashed_type(right, &probe.plan))
        };
        let (build_keys, probe_keys): (Vec<_>, Vec<_>) =
            keys.filter(hash_alike).map(|(left, right)| (left.clone(), right.clone())).unzip();
        let is_small = || estimate::bytes(planned_build) <= self.thresholds.broadcast_bytes;
        let inputs = if probe.place == Place::Everywhere && may_copy_build_side(node) && is_small() {
            vec![self.stages.broadcast(build.plan.clone(), self.tasks(&build), self.workers)?, probe.plan]
        } else if !build_keys.is_empty() {
            vec![self.shuffle(build, build_keys, node)?, self.shuffle(probe, probe_keys, node)?]
        } else {
            return self.in_one_place(node, vec![build, probe]);
        };
        Ok(everywhere(rebuilt(node, inputs)?))
    }

    /// The rows of `input` for the node `reader`.
    fn shuffle(&self, input: Fragment, keys: Vec<Expression>, reader: &Plan) -> Result<Plan> {
        let (tasks, partitions) = (self.tasks(&input), if partitions(reader) == 1 { 1 } else { self.threads });
        self.stages.shuffle(input.plan, tasks, keys, partitions)
    }

    fn tasks(&self, fragment: &Fragment) -> usize {
        if fragment.place == Place::Everywhere { self.workers } else { 1 }
    }
}

/// Whether `node` is a join that returns no build row on its own, which every worker would then return.
fn may_copy_build_side(node: &Plan) -> bool {
    use JoinType::{Inner, Right, RightAnti, RightMark, RightSemi};
    let nested = node.downcast_ref().map(NestedLoopJoinExec::join_type);
    let is_stock =
        node.is::<CrossJoinExec>() || matches!(nested, Some(Inner | Right | RightSemi | RightAnti | RightMark));
    is_stock && node.output_ordering().is_none() || Join::of(node).is_some_and(Join::is_divisible_by_probe_rows)
}

/// The key's type, if keys that count as equal are sure to hash alike. Zeros of two signs, and two NaNs, are not.
///
/// Leaving a key out of a shuffle is safe: rows that agree on all keys agree on the rest.
fn hashed_type(key: &Expression, input: &Plan) -> Option<DataType> {
    let is_exact = |of: &DataType| {
        let is_flat = of.is_primitive() && !of.is_floating() && !matches!(of, DataType::Interval(_));
        is_flat || of.is_string() || matches!(of, DataType::Boolean | DataType::Binary | DataType::BinaryView)
    };
    let reads_rows = !datafusion::physical_expr::utils::collect_columns(key).is_empty();
    key.data_type(&input.schema()).ok().filter(|of| is_exact(of) && reads_rows && !is_volatile(key))
}
