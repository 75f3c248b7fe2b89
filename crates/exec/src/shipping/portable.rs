//! Proves that a node means the same on a worker: it is encoded, decoded as a worker would, and compared.
//!
//! DataFusion's encoding drops some things without a word, such as a window function's `IGNORE NULLS`. So only kinds
//! of nodes in which the comparison sees all that matters are tried at all.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::expressions::{CastExpr, DynamicFilterPhysicalExpr, lit};
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::execution_plan::{ChildrenPropertiesMode, ReplaceChildrenOptions};
use datafusion::physical_plan::filter::{FilterExec, FilterExecBuilder};
use datafusion::physical_plan::joins::{CrossJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::{ExecutionPlanProperties, displayable};
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};

use super::{Aggregate, Codec, Expression, Functions, Join, Plan};
use crate::aggregate::Quick;

/// Protobuf messages nest at most 100 deep, and each level of an expression takes two or more.
const MAX_DEPTH: usize = 40;

/// Tells what a worker can run under a session's settings.
pub struct Portable(Arc<TaskContext>);

impl Portable {
    /// For workers that have `functions`.
    pub fn new(functions: &Functions, options: &ConfigOptions) -> Self {
        Self(functions.session(options.clone().into()).build().task_ctx())
    }

    /// Whether a worker can run `node`, which has been [`rebuilt`], whatever its inputs.
    pub fn node(&self, node: &Plan) -> bool {
        let alone = || -> Result<bool> {
            let nothing = |input: &Plan| {
                Arc::new(EmptyExec::new(input.schema()).with_partitions(input.output_partitioning().partition_count()))
                    as _
            };
            let node = rebuild(node, node.children().into_iter().map(nothing).collect(), true)?;
            let arrived = self.round_trip(node.clone())?;
            let line = |node: &Plan| displayable(&**node).one_line().to_string();
            Ok(expressions(&node)? == expressions(&arrived)?
                && calls(&node)? == calls(&arrived)?
                && node.schema() == arrived.schema()
                && line(&node) == line(&arrived))
        };
        is_of_known_kind(node) && is_shallow(node) && alone().unwrap_or(false)
    }

    /// Whether a worker can evaluate `expression` on rows of `schema`.
    pub(super) fn expression(&self, expression: &Expression, schema: &SchemaRef) -> bool {
        let node =
            ProjectionExec::try_new([(expression.clone(), String::new())], Arc::new(EmptyExec::new(schema.clone())));
        node.is_ok_and(|node| self.node(&(Arc::new(node) as _)))
    }

    /// Fails unless a plan of such nodes also arrives as a whole. Its leaves are left out.
    pub fn stage(&self, plan: &Plan, is_leaf: &impl Fn(&Plan) -> bool) -> Result<()> {
        fn inner(node: &Plan, is_leaf: &impl Fn(&Plan) -> bool) -> Result<Plan> {
            if is_leaf(node) {
                return Ok(Arc::new(EmptyExec::new(node.schema())));
            }
            rebuild(node, node.children().into_iter().map(|it| inner(it, is_leaf)).collect::<Result<_>>()?, true)
        }
        self.round_trip(inner(plan, is_leaf)?).map(drop)
    }

    fn round_trip(&self, plan: Plan) -> Result<Plan> {
        let bytes = physical_plan_to_bytes_with_extension_codec(plan, &Codec::default())?;
        physical_plan_from_bytes_with_extension_codec(&bytes, &self.0, &Codec::default())
    }
}

/// `node` on other inputs, without quick forms, and with the values of the subqueries that its filter waited for.
pub fn rebuilt(node: &Plan, inputs: Vec<Plan>) -> Result<Plan> {
    rebuild(node, inputs, false)
}

/// In a `trial`, NULL stands in for a subquery that has not run yet.
fn rebuild(node: &Plan, inputs: Vec<Plan>, trial: bool) -> Result<Plan> {
    let settle = |part: Expression| {
        if !part.is::<ScalarSubqueryExpr>() {
            return Ok(Transformed::no(part));
        }
        let nothing = RecordBatch::new_empty(Arc::new(Schema::empty()));
        Ok(match part.evaluate(&nothing) {
            Ok(ColumnarValue::Scalar(value)) => Transformed::yes(lit(value)),
            _ if trial => Transformed::yes(lit(ScalarValue::try_from(part.data_type(nothing.schema_ref())?)?)),
            _ => Transformed::no(part),
        })
    };
    let settled = |expression: &Expression| expression.clone().transform_up(settle).data();
    if let Some(join) = Join::of(node) {
        join.rebuilt(&inputs, settled)
    } else if let (Some(filter), [input]) = (node.downcast_ref::<FilterExec>(), &inputs[..]) {
        let filter = FilterExecBuilder::from(filter).with_predicate(settled(filter.predicate())?);
        Ok(Arc::new(filter.with_input(input.clone()).build()?))
    } else if let (Some(projection), [input]) = (node.downcast_ref::<ProjectionExec>(), &inputs[..]) {
        let columns = projection.expr().iter().map(|it| Ok((unquickened(&it.expr)?, it.alias.clone())));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        Ok(Arc::new(ProjectionExec::try_new_with_schema_metadata(columns, input.clone(), &node.schema())?))
    } else if inputs.is_empty() {
        Ok(node.clone())
    } else {
        node.clone().replace_children(inputs, ReplaceChildrenOptions::new(ChildrenPropertiesMode::Recompute))
    }
}

fn unquickened(expression: &Expression) -> Result<Expression> {
    let original = |part: Expression| match part.downcast_ref::<Quick>() {
        Some(quick) => Ok(Transformed::yes(quick.original.clone())),
        None => Ok(Transformed::no(part)),
    };
    expression.clone().transform_down(original).data()
}

fn is_of_known_kind(node: &Plan) -> bool {
    let is_unordered = |stock: &AggregateExec| stock.aggr_expr().iter().all(|call| call.order_bys().is_empty());
    Join::of(node).is_some()
        || Aggregate::of(node).is_some()
        || node.downcast_ref().is_some_and(is_unordered)
        || node.is::<ProjectionExec>()
        || node.is::<FilterExec>()
        || node.is::<UnnestExec>()
        || node.is::<UnionExec>()
        || node.is::<CrossJoinExec>()
        || node.is::<NestedLoopJoinExec>()
        || node.is::<SortExec>()
        || node.is::<SortPreservingMergeExec>()
        || node.is::<CoalescePartitionsExec>()
        || node.is::<RepartitionExec>()
        || node.is::<GlobalLimitExec>()
        || node.is::<LocalLimitExec>()
        || node.is::<CooperativeExec>()
        || node.is::<EmptyExec>()
        || node.is::<PlaceholderRowExec>()
}

fn is_shallow(node: &Plan) -> bool {
    let Ok(roots) = expressions(node) else { return false };
    let mut level: Vec<_> = roots.iter().collect();
    for _ in 0..MAX_DEPTH {
        level = level.into_iter().flat_map(|part| part.children()).collect();
    }
    level.is_empty()
}

/// All but the filters that a node makes while it runs.
fn expressions(node: &Plan) -> Result<Vec<Expression>> {
    // A cast may also state whether its result is nullable, which shows in the node's schema if it matters.
    let bare_cast = |part: Expression| match part.downcast_ref::<CastExpr>() {
        Some(cast) if cast.target_metadata().is_none_or(|metadata| metadata.is_empty()) => {
            let bare = CastExpr::new(cast.expr().clone(), cast.cast_type().clone(), Some(cast.cast_options().clone()));
            Ok(Transformed::yes(Arc::new(bare) as Expression))
        }
        _ => Ok(Transformed::no(part)),
    };
    let mut all = Vec::new();
    node.apply_expressions(&mut |expression| {
        if !expression.is::<DynamicFilterPhysicalExpr>() {
            all.push(unquickened(expression)?.transform_up(bare_cast)?.data);
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(all)
}

/// The aggregate functions that a node calls, each with whether it is distinct and whether it ignores NULLs.
fn calls(node: &Plan) -> Result<Vec<impl PartialEq + use<>>> {
    let ours = Aggregate::of(node).map(Aggregate::stock).transpose()?;
    let calls = ours.as_ref().or(node.downcast_ref()).into_iter().flat_map(AggregateExec::aggr_expr);
    Ok(calls.map(|call| (call.fun().clone(), call.is_distinct(), call.ignore_nulls())).collect())
}
