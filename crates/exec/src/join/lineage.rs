//! Follows a join's probe key down the plan to the scans where rows without a match can be dropped.
//!
//! At each step the proof is the same: dropping input rows by that column's value drops only output
//! rows with that value, and changes no other. An operator that is not known to allow it ends the search.

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::JoinSide;
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::execution_plan::{ChildrenPropertiesMode, ReplaceChildrenOptions};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::union::{InterleaveExec, UnionExec};
use nilas_scan::Adapter;

use super::exec::JoinExec;
use super::spec::Alone;
use crate::aggregate::GroupByExec;
use crate::scan::ScanExec;

type Plan = Arc<dyn ExecutionPlan>;

/// The plan with `change` made to every scan that its output `column` allows; `None` if there is none.
pub(crate) fn link(
    plan: &Plan,
    column: usize,
    change: &impl Fn(&ScanExec, usize) -> Option<ScanExec>,
) -> Result<Option<Plan>> {
    if let Some(scan) = plan.downcast_ref::<ScanExec>() {
        return Ok(change(scan, column).map(|scan| Arc::new(scan) as _));
    }
    let (mut children, mut linked): (Vec<Plan>, _) = (plan.children().into_iter().cloned().collect(), false);
    for (child, column) in sources(plan.as_ref(), column) {
        if let Some(changed) = link(&children[child], column, change)? {
            (children[child], linked) = (changed, true);
        }
    }
    linked
        .then(|| plan.clone().replace_children(children, ReplaceChildrenOptions::new(ChildrenPropertiesMode::Keep)))
        .transpose()
}

/// The column that `expression` is, under any casts that keep its values.
pub(crate) fn column_of(expression: &Arc<dyn PhysicalExpr>, schema: &Schema) -> Option<usize> {
    let Some(cast) = expression.downcast_ref::<CastExpr>() else {
        return expression.downcast_ref::<Column>().map(Column::index);
    };
    let keeps_values = Adapter::lossless(&cast.expr().data_type(schema).ok()?, cast.cast_type())?.keeps_values();
    column_of(cast.expr(), schema).filter(|_| keeps_values)
}

/// The children, each with a column, that may be filtered in place of the output `column`.
fn sources(plan: &dyn ExecutionPlan, column: usize) -> Vec<(usize, usize)> {
    let only = |column: Option<usize>| column.map(|column| (0, column)).into_iter().collect();
    if plan.fetch().is_some() {
        Vec::new()
    } else if let Some(join) = plan.downcast_ref::<JoinExec>() {
        through_join(join, column)
    } else if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        only(column_of(&projection.expr()[column].expr, &projection.input().schema()))
    } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        only(Some(filter.projection().as_ref().map_or(column, |projection| projection[column])))
    } else if let Some(aggregate) = plan.downcast_ref::<GroupByExec>() {
        only(aggregate.key(column).and_then(|key| column_of(key, &aggregate.children()[0].schema())))
    } else if let Some(aggregate) = plan.downcast_ref::<AggregateExec>() {
        let groups =
            Some(aggregate.group_expr()).filter(|groups| groups.is_single() && aggregate.limit_options().is_none());
        only(groups.and_then(|groups| column_of(&groups.expr().get(column)?.0, &aggregate.input().schema())))
    } else if plan.is::<CoalescePartitionsExec>()
        || plan.is::<RepartitionExec>()
        || plan.is::<UnionExec>()
        || plan.is::<InterleaveExec>()
    {
        (0..plan.children().len()).map(|child| (child, column)).collect()
    } else {
        Vec::new()
    }
}

fn through_join(join: &JoinExec, column: usize) -> Vec<(usize, usize)> {
    let spec = join.spec();
    let sides = [
        (&spec.build_keys, &spec.build_schema, spec.build_alone()),
        (&spec.probe_keys, &spec.probe_schema, spec.probe_alone()),
    ];
    let source = &spec.columns[column];
    let own = usize::from(source.side == JoinSide::Right);
    let ((keys, schema, _), (other_keys, other_schema, other_alone)) = (sides[own], sides[1 - own]);
    // If the other side's rows can come alone, taking away their matches would make more of them.
    if source.side == JoinSide::None || other_alone != Alone::None {
        return Vec::new();
    }
    // A row of the other side matches only rows with its own key, so the same filter holds for it.
    let pairs =
        keys.iter().zip(other_keys).filter(|(key, _)| !spec.not_in && column_of(key, schema) == Some(source.index));
    let is_column = |key: &Arc<dyn PhysicalExpr>| key.is::<Column>();
    let twins = pairs.filter(|(key, _)| is_column(key)).filter_map(|(_, other)| column_of(other, other_schema));
    twins.map(|twin| (1 - own, twin)).chain([(own, source.index)]).collect()
}
