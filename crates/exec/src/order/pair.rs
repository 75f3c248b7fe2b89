//! Chooses the build side of a join that must stay where it is, and turns joins around.

use datafusion::error::Result;
use datafusion::logical_expr::{Join, JoinType, LogicalPlan};

use super::cost::{self, Priced};
use super::estimate::{Estimate, Matching, Values, bounded};
use super::rebuild::select;
use super::selectivity::share_of;

/// Whether a join's type is the mirror image of one of the left types.
pub(super) fn is_right(kind: JoinType) -> bool {
    matches!(kind, JoinType::Right | JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark)
}

/// The same join with its inputs exchanged. Where it returns both, their columns change places too.
pub(super) fn mirrored(join: Join) -> Result<Join> {
    let Join { left, right, on, filter, join_type, join_constraint, null_equality, null_aware, .. } = join;
    let on = on.into_iter().map(|(left, right)| (right, left)).collect();
    Join::try_new(right, left, on, filter, join_type.swap(), join_constraint, null_equality, null_aware)
}

pub(super) fn order(join: Join, left: &Estimate, right: &Estimate) -> Result<(LogicalPlan, Estimate)> {
    let schema = join.schema.clone();
    let turned = is_right(join.join_type);
    let (join, left, right) = if turned { (mirrored(join)?, right, left) } else { (join, left, right) };
    let (left_schema, right_schema) = (join.left.schema().clone(), join.right.schema().clone());
    let column = |name: &_| left.column(name, &left_schema).or_else(|| right.column(name, &right_schema));

    let keys: Vec<_> = join
        .on
        .iter()
        .map(|(own, other)| (left.values(own, &left_schema), right.values(other, &right_schema)))
        .collect();
    let residual = join.filter.as_ref().map_or(1.0, |filter| share_of(filter, &column));
    let matching = Matching::of(&keys, left.unfiltered, right, residual);
    let at_least = if join.join_type == JoinType::Full { right.rows } else { 1.0 };
    let rows = bounded(left.rows * cost::growth(join.join_type, &matching)).max(at_least);
    let sides = [left, right].map(|side| Priced {
        rows: side.rows,
        width: side.columns.len() as f64,
        fixed: 0.0,
        streamed: side.work,
    });
    let [as_is, swapped] = cost::both_ways(join.join_type, [&sides[0], &sides[1]], !keys.is_empty(), &matching, rows);
    let by_name = || right_schema.columns().cmp(&left_schema.columns());
    let cheaper = swapped.total().total_cmp(&as_is.total()).then_with(by_name).is_lt();
    // A filter finds its columns by name, first on the left, so a name on both sides pins them.
    let pinned = join.null_aware || join.filter.is_some() && left_schema.join(&right_schema).is_err();
    let swap = if pinned { turned } else { cheaper };

    let columns = schema.columns();
    let kept = |values: Values| Values { distinct: values.distinct.min(rows), ..values };
    let estimate = Estimate {
        rows,
        unfiltered: left.unfiltered.max(right.unfiltered).max(rows),
        work: if swap { swapped.streamed } else { as_is.streamed },
        columns: columns.iter().map(|name| column(name).map_or(Values::all_of(2.0), kept)).collect(),
    };
    let plan = LogicalPlan::Join(if swap { mirrored(join)? } else { join });
    if plan.schema().columns() == columns {
        return Ok((plan, estimate));
    }
    Ok((select(plan, columns)?, estimate))
}
