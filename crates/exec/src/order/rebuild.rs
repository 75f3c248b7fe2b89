//! Writes a tree of joins out as a plan. Each condition goes to the lowest join that has all its relations.

use std::sync::Arc;

use datafusion::common::{Column, DFSchema, NullEquality};
use datafusion::error::Result;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, Filter, Join, JoinConstraint, JoinType, LogicalPlan, Projection};

use super::estimate::{Estimate, Values};
use super::graph::{Graph, Member, Predicate};
use super::pair::mirrored;
use super::region::Set;
use super::search::{Tree, lone_attachment};

/// The plan that joins the graph's relations as `tree` says and returns the columns of `schema`, and its estimate.
///
/// `finish` is given each new node, so that it can see to the subqueries in its conditions.
pub(super) fn region(
    graph: &Graph,
    tree: &Tree,
    schema: &DFSchema,
    finish: &dyn Fn(LogicalPlan) -> Result<LogicalPlan>,
) -> Result<(LogicalPlan, Estimate)> {
    let plan = Arc::unwrap_or_clone(Builder { graph, tree, finish }.plan(graph.all())?);
    let priced = tree[&graph.all()].priced;
    let values = |column: &Column| match graph.columns.get(column) {
        Some((relation, values)) => {
            let before = graph.relations[*relation].estimate.rows;
            values.thinned(before, priced.rows / before)
        }
        None => Values::all_of(priced.rows),
    };
    let columns = schema.columns();
    let returned = graph.relations.iter().filter(|relation| relation.attachment.is_none());
    let estimate = Estimate {
        rows: priced.rows,
        unfiltered: returned.map(|relation| relation.estimate.unfiltered).fold(priced.rows, f64::max),
        work: priced.streamed,
        columns: columns.iter().map(values).collect(),
    };
    Ok((select(plan, columns)?, estimate))
}

/// These columns of `plan`, in this order.
pub(super) fn select(plan: LogicalPlan, columns: Vec<Column>) -> Result<LogicalPlan> {
    Projection::try_new(columns.into_iter().map(Expr::Column).collect(), Arc::new(plan)).map(LogicalPlan::Projection)
}

struct Builder<'a> {
    graph: &'a Graph,
    tree: &'a Tree,
    finish: &'a dyn Fn(LogicalPlan) -> Result<LogicalPlan>,
}

impl Builder<'_> {
    fn plan(&self, set: Set) -> Result<Arc<LogicalPlan>> {
        // An attached relation's own filters wait for its join, which may add rows of NULLs.
        let has_applied = |side: Set, predicate: &Predicate| {
            predicate.relations & !side == 0 && lone_attachment(self.graph, side).is_none()
        };
        let within = self.graph.predicates.iter().filter(|predicate| has_applied(set, predicate));
        let build = self.tree[&set].build;
        if build == 0 {
            return self.filtered(self.graph.relations[set.trailing_zeros() as usize].plan.clone(), within.collect());
        }
        let sides = [build, set ^ build];
        let due = within.filter(|predicate| !sides.iter().any(|&side| has_applied(side, predicate))).collect();
        self.join(sides, [self.plan(sides[0])?, self.plan(sides[1])?], due)
    }

    fn join(&self, sides: [Set; 2], inputs: [Arc<LogicalPlan>; 2], due: Vec<&Predicate>) -> Result<Arc<LogicalPlan>> {
        let attachment = |side| self.graph.relations[lone_attachment(self.graph, side)?].attachment.clone();
        let [build, probe] = inputs;
        let (join, after) = match sides.map(attachment) {
            [Some(join), _] => (mirrored(Join { left: probe, right: build, ..join })?, due),
            [_, Some(Join { on, filter, join_type, join_constraint, null_equality, null_aware, .. })] => {
                (Join::try_new(build, probe, on, filter, join_type, join_constraint, null_equality, null_aware)?, due)
            }
            _ => (self.inner_join(sides, [build, probe], &due)?, Vec::new()),
        };
        self.filtered(Arc::new((self.finish)(LogicalPlan::Join(join))?), after)
    }

    fn inner_join(&self, sides: [Set; 2], [build, probe]: [Arc<LogicalPlan>; 2], due: &[&Predicate]) -> Result<Join> {
        let mut on = Vec::new();
        for class in &self.graph.classes {
            let [left, right] = sides.map(|side| unequated(class, side));
            if let ([first_left, more_left @ ..], [first_right, ..]) = (&left[..], &right[..]) {
                on.extend(right.iter().map(|right| (first_left.expr.clone(), right.expr.clone())));
                on.extend(more_left.iter().map(|left| (left.expr.clone(), first_right.expr.clone())));
            }
        }
        // A join treats NULLs alike in all its keys, so null-safe ones are keys only where there are no others.
        let keys: Vec<_> = due.iter().map(|predicate| as_key(predicate, sides)).collect();
        let has = |wanted| keys.iter().flatten().any(|(_, nulls)| *nulls == wanted);
        let null_safe = on.is_empty() && !has(NullEquality::NullEqualsNothing) && has(NullEquality::NullEqualsNull);
        let nulls = if null_safe { NullEquality::NullEqualsNull } else { NullEquality::NullEqualsNothing };
        let mut filters = Vec::new();
        for (predicate, key) in due.iter().zip(keys) {
            match key {
                Some((pair, own)) if own == nulls => on.push(pair),
                _ => filters.push(predicate.filter.clone()),
            }
        }
        Join::try_new(build, probe, on, conjunction(filters), JoinType::Inner, JoinConstraint::On, nulls, false)
    }

    fn filtered(&self, plan: Arc<LogicalPlan>, predicates: Vec<&Predicate>) -> Result<Arc<LogicalPlan>> {
        match conjunction(predicates.into_iter().map(|predicate| predicate.filter.clone())) {
            Some(filter) => Ok(Arc::new((self.finish)(LogicalPlan::Filter(Filter::try_new(filter, plan)?))?)),
            None => Ok(plan),
        }
    }
}

/// The members of a class on one side that a join must compare.
///
/// Once two relations of a class have met, all its members on that side are equal and one stands for them.
fn unequated(class: &[Member], side: Set) -> Vec<&Member> {
    let mut present: Vec<_> = class.iter().filter(|member| side >> member.relation & 1 == 1).collect();
    if present.iter().any(|member| member.relation != present[0].relation) {
        // The largest relation is where a runtime filter on the key saves most.
        present.sort_by_key(|member| std::cmp::Reverse(member.relation));
        present.truncate(1);
    }
    present
}

/// The predicate as a key of a join of `sides`, if it is an equality with one side's columns on either hand.
fn as_key(predicate: &Predicate, [build, probe]: [Set; 2]) -> Option<((Expr, Expr), NullEquality)> {
    let (key, reads) = predicate.key.as_ref()?;
    let left = (0..2).find(|&left| reads[left] & !build == 0 && reads[1 - left] & !probe == 0)?;
    Some(((key.sides[left].clone(), key.sides[1 - left].clone()), key.nulls))
}
