//! Hides from DataFusion the orders and constants from which it would draw a wrong conclusion.
//!
//! - Its outer joins and grouping sets pass on what was known of a column, though they put NULLs into it.
//! - It takes a running `min` or `max` for sorted, wherever the NULLs of its first rows belong.
//! - It takes a sliding `count` for sorted too, and some expressions of sorted columns that are not.
//! - It moves a later sort below an `OFFSET`, and drops the sort that the `OFFSET` counts in.
//! - Its top-k sort drops a key that is constant in each partition, and then cuts all of them at one threshold.
//! - It runs a window backwards over rows in the opposite order, which turns lists round and needs functions to retract.

use std::fmt;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Operator;
use datafusion::logical_expr::SetMonotonicity::NotMonotonic;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::{BinaryExpr, Literal};
use datafusion::physical_expr::window::{PlainAggregateWindowExpr, SlidingAggregateWindowExpr, WindowExpr};
use datafusion::physical_expr::{AcrossPartitions, EquivalenceProperties, PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::output_requirements::OutputRequirements;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PlanProperties,
};

type Plan = Arc<dyn ExecutionPlan>;

/// It runs before sorts are placed.
#[derive(Debug)]
pub(crate) struct ForgetOrderings;

impl PhysicalOptimizerRule for ForgetOrderings {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        let keep_order = |input| OutputRequirements::new_add_mode().optimize(input, options).map(Transformed::yes);
        let pinned = |node| if skips_rows(&node) { node.map_children(keep_order) } else { Ok(Transformed::no(node)) };
        let plan = plan.transform_up(pinned).data()?;
        let forget = |node| Ok(Transformed::yes(Arc::new(ForgetExec::new(node)) as Plan));
        plan.transform_up(|node| {
            let is_misled = may_be_reversed(&node) || may_lose_a_key(&node) || computes_from_sorted_rows(&node)?;
            let node = if is_misled { node.map_children(forget)? } else { Transformed::no(node) };
            if claims_too_much(&node.data) { forget(node.data) } else { Ok(node) }
        })
        .data()
    }

    fn name(&self) -> &str {
        "forget_orderings"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn claims_too_much(node: &Plan) -> bool {
    let join = (node.downcast_ref().map(|join: &HashJoinExec| *join.join_type()))
        .or_else(|| node.downcast_ref().map(|join: &NestedLoopJoinExec| *join.join_type()))
        .or_else(|| node.downcast_ref().map(SortMergeJoinExec::join_type));
    let has_sets = node.downcast_ref().is_some_and(|it: &AggregateExec| it.group_expr().has_grouping_set());
    let known = node.equivalence_properties();
    let is_running = |window: &Arc<dyn WindowExpr>| {
        let slides = window.as_any().is::<SlidingAggregateWindowExpr>();
        aggregate_of(window)
            .is_some_and(|call| (slides || call.is_nullable()) && call.set_monotonicity() != NotMonotonic)
    };
    (has_sets || join.is_some_and(JoinType::is_outer)) && !known.eq_group().is_empty()
        || has_sets && !known.oeq_class().is_empty()
        || windows(node).iter().any(is_running)
        || skips_rows(node)
}

fn skips_rows(node: &Plan) -> bool {
    node.downcast_ref().is_some_and(|limit: &GlobalLimitExec| limit.skip() > 0)
}

/// Whether it is a top-k sort by several keys, over rows with a column that is constant only within each partition.
fn may_lose_a_key(node: &Plan) -> bool {
    let sort = node.downcast_ref::<SortExec>().filter(|sort| sort.fetch().is_some() && sort.expr().len() > 1);
    let constants = sort.map(|sort| sort.input().equivalence_properties().constants()).unwrap_or_default();
    constants.iter().any(|constant| constant.across_partitions == AcrossPartitions::Heterogeneous)
}

/// Whether it has an expression whose order DataFusion may get wrong, above rows that are or will be sorted.
fn computes_from_sorted_rows(node: &Plan) -> Result<bool> {
    let sorts = |node: &Plan| node.is::<SortExec>() || !windows(node).is_empty();
    if !sorts(node) && !node.is::<ProjectionExec>() {
        return Ok(false);
    }
    let found = node.apply_expressions(&mut |expr| {
        let is_found = expr.exists(|part| Ok(has_doubtful_order(part)))?;
        Ok(if is_found { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    })?;
    let is_sorted = |input: &Plan| input.exists(|below| Ok(sorts(below))).unwrap_or(true);
    Ok(found == TreeNodeRecursion::Stop && node.children().into_iter().any(is_sorted))
}

/// DataFusion overlooks where the NULLs of two operands lie, and that a logarithm's base may be below 1.
fn has_doubtful_order(expr: &Arc<dyn PhysicalExpr>) -> bool {
    use Operator::{And, Gt, GtEq, Lt, LtEq, Minus, Or, Plus};
    let Some(binary) = expr.downcast_ref::<BinaryExpr>() else {
        return expr.downcast_ref().is_some_and(|call: &ScalarFunctionExpr| call.name() == "log");
    };
    match binary.op() {
        And | Or => true,
        Plus | Minus | Lt | LtEq | Gt | GtEq => !binary.left().is::<Literal>() && !binary.right().is::<Literal>(),
        _ => false,
    }
}

fn windows(node: &Plan) -> &[Arc<dyn WindowExpr>] {
    (node.downcast_ref().map(BoundedWindowAggExec::window_expr))
        .or_else(|| node.downcast_ref().map(WindowAggExec::window_expr))
        .unwrap_or_default()
}

fn aggregate_of(window: &Arc<dyn WindowExpr>) -> Option<&AggregateFunctionExpr> {
    let plain = window.as_any().downcast_ref().map(PlainAggregateWindowExpr::get_aggregate_expr);
    plain.or_else(|| window.as_any().downcast_ref().map(SlidingAggregateWindowExpr::get_aggregate_expr))
}

/// Whether it is an ordered window of an aggregate, above rows that are or will be sorted in another direction.
fn may_be_reversed(node: &Plan) -> bool {
    let mut aggregates = windows(node).iter().filter(|window| aggregate_of(window).is_some());
    let Some(first) = aggregates.find_map(|window| window.order_by().first()) else { return false };
    let differs = |below: &Plan| {
        let known = below.equivalence_properties().oeq_class().iter().flat_map(|order| order.iter());
        let mut keys = known.chain(windows(below).iter().flat_map(|window| window.order_by()));
        Ok(keys.any(|key| key.options != first.options))
    };
    node.children().into_iter().any(|input| input.exists(differs).unwrap_or(true))
}

/// Passes its input's rows on, and nothing that is known of them.
#[derive(Debug)]
struct ForgetExec {
    input: Plan,
    properties: Arc<PlanProperties>,
}

impl ForgetExec {
    fn new(input: Plan) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(input.schema()),
            Partitioning::UnknownPartitioning(input.output_partitioning().partition_count()),
            input.pipeline_behavior(),
            input.boundedness(),
        );
        Self { input, properties: Arc::new(properties) }
    }
}

impl DisplayAs for ForgetExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl ExecutionPlan for ForgetExec {
    fn name(&self) -> &str {
        "ForgetExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let input = children.pop().ok_or_else(|| internal_datafusion_err!("ForgetExec needs an input"))?;
        Ok(Arc::new(Self::new(input)))
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.input.execute(partition, task)
    }
}
