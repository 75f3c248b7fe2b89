//! Collects a region: the joins and filters under a node that may run in any order.
//!
//! Inner joins and filters commute. So does a left outer, semi, anti or mark join, as long as its right input stays
//! whole and is *attached* to a side that has every column its condition reads: it treats each left row on its own.
//! Full joins, volatile conditions and projections that compute end a region.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::{Column, NullEquality, TableReference};
use datafusion::error::Result;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, Join, JoinType, LogicalPlan, Operator};

use super::estimate::Estimate;
use super::pair::{is_right, mirrored};

/// Some of a region's relations, a bit for each.
pub(super) type Set = u128;

/// The relations in `set`, in order.
pub(super) fn members(mut set: Set) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(first)
    })
}

#[derive(Default)]
pub(super) struct Region {
    pub(super) relations: Vec<Relation>,
    pub(super) keys: Vec<Key>,
    /// The conjuncts that are no keys.
    pub(super) filters: Vec<Expr>,
    /// The columns that the region returns.
    pub(super) outputs: Vec<Column>,
    /// The joins met so far, which bounds the relations.
    joins: u32,
}

pub(super) struct Relation {
    pub(super) plan: Arc<LogicalPlan>,
    pub(super) estimate: Estimate,
    /// The join, of a left type, that attaches it. Its inputs are those from before.
    pub(super) attachment: Option<Join>,
}

/// An equality of an inner join.
pub(super) struct Key {
    pub(super) sides: [Expr; 2],
    pub(super) nulls: NullEquality,
}

impl Key {
    pub(super) fn as_filter(&self) -> Expr {
        let op = match self.nulls {
            NullEquality::NullEqualsNothing => Operator::Eq,
            NullEquality::NullEqualsNull => Operator::IsNotDistinctFrom,
        };
        let [left, right] = self.sides.clone().map(Box::new);
        Expr::BinaryExpr(BinaryExpr::new(left, op, right))
    }
}

impl Relation {
    /// Its own columns, and then the mark if a mark join attaches it.
    pub(super) fn columns(&self) -> Vec<Column> {
        let mut columns = self.plan.schema().columns();
        let marking = self.attachment.as_ref().filter(|join| join.join_type == JoinType::LeftMark);
        columns.extend(marking.and_then(|join| join.schema.iter().last()).map(Column::from));
        columns
    }
}

/// The expressions of a join's condition.
pub(super) fn condition(join: &Join) -> impl Iterator<Item = &Expr> {
    join.on.iter().flat_map(|(left, right)| [left, right]).chain(&join.filter)
}

/// The input of a filter or projection that a region can take in.
fn passes_through(plan: &LogicalPlan) -> Option<&Arc<LogicalPlan>> {
    match plan {
        LogicalPlan::Filter(filter) if !filter.predicate.is_volatile() => Some(&filter.input),
        LogicalPlan::Projection(projection) => {
            let keeps = |(expr, field): (&Expr, _)| expr.try_as_col() == Some(&Column::from(field));
            projection.expr.iter().zip(projection.schema.iter()).all(keeps).then_some(&projection.input)
        }
        _ => None,
    }
}

/// The join under `plan`, if it and the nodes on the way there can move, and the filters on that way.
fn movable_join(mut plan: &LogicalPlan) -> Option<(&Join, Vec<&Expr>)> {
    let mut filters = Vec::new();
    while let Some(input) = passes_through(plan) {
        if let LogicalPlan::Filter(filter) = plan {
            filters.extend(split_conjunction(&filter.predicate));
        }
        plan = input;
    }
    let LogicalPlan::Join(join) = plan else { return None };
    (join.join_type != JoinType::Full && !condition(join).any(Expr::is_volatile)).then_some((join, filters))
}

impl Region {
    /// The region that `plan` heads, unless it heads none or a name in it could mean two columns.
    pub(super) fn at(plan: &LogicalPlan) -> Option<Self> {
        let (join, filters) = movable_join(plan)?;
        let mut region = Self { outputs: plan.schema().columns(), ..Self::default() };
        region.add_join(join, filters)?;
        region.names_are_clear().then_some(region)
    }

    fn add_join(&mut self, join: &Join, above: Vec<&Expr>) -> Option<()> {
        self.joins += 1;
        self.filters.extend(above.into_iter().cloned());
        if join.join_type == JoinType::Inner {
            let key = |sides: &(Expr, Expr)| Key { sides: sides.clone().into(), nulls: join.null_equality };
            self.keys.extend(join.on.iter().map(key));
            self.filters.extend(join.filter.iter().flat_map(split_conjunction).cloned());
            self.add_input(&join.left)?;
            return self.add_input(&join.right);
        }
        let join = if is_right(join.join_type) { mirrored(join.clone()).ok()? } else { join.clone() };
        self.add_input(&join.left)?;
        self.relations.push(Relation {
            plan: join.right.clone(),
            estimate: Estimate::default(),
            attachment: Some(join),
        });
        Some(())
    }

    fn add_input(&mut self, plan: &Arc<LogicalPlan>) -> Option<()> {
        if let Some((join, filters)) = movable_join(plan).filter(|_| self.joins + 1 < Set::BITS) {
            return self.add_join(join, filters);
        }
        self.relations.push(Relation { plan: plan.clone(), estimate: Estimate::default(), attachment: None });
        Some(())
    }

    /// Whether all the relations' columns can stand side by side, and every name that is used is one of them.
    fn names_are_clear(&self) -> bool {
        let columns: Vec<_> = self.relations.iter().flat_map(Relation::columns).collect();
        let mut qualifiers = HashMap::<&str, Vec<_>>::new();
        for Column { relation, name, .. } in &columns {
            let others = qualifiers.entry(name).or_default();
            let clashes = |other: &&Option<TableReference>| match (other, relation) {
                (Some(other), Some(own)) => own.resolved_eq(other),
                _ => true,
            };
            if others.iter().any(clashes) {
                return false;
            }
            others.push(relation);
        }
        let is_known =
            |column: &Column| qualifiers.get(column.name()).is_some_and(|known| known.contains(&&column.relation));
        let attachments = self.relations.iter().flat_map(|relation| &relation.attachment).flat_map(condition);
        let conditions = self.keys.iter().flat_map(|key| &key.sides).chain(&self.filters).chain(attachments);
        conditions.flat_map(Expr::column_refs).chain(&self.outputs).all(is_known)
    }

    /// The region with each relation ordered and estimated, sorted so that how the query lists them leaves no trace.
    pub(super) fn with_inputs(
        mut self,
        order: impl Fn(LogicalPlan) -> Result<(LogicalPlan, Estimate)>,
    ) -> Result<Self> {
        for relation in &mut self.relations {
            let (plan, estimate) = order(LogicalPlan::clone(&relation.plan))?;
            (relation.plan, relation.estimate) = (Arc::new(plan), estimate);
        }
        let name = |plan: &LogicalPlan| match plan.schema().columns().into_iter().min() {
            Some(column) => column.flat_name(),
            None => plan.display_indent().to_string(),
        };
        self.relations.sort_by_cached_key(|relation| (relation.estimate.unfiltered as u128, name(&relation.plan)));
        self.keys.iter_mut().for_each(|key| key.sides.sort_by_cached_key(Expr::to_string));
        self.keys.sort_by_cached_key(|key| key.as_filter().to_string());
        self.filters.sort_by_cached_key(Expr::to_string);
        Ok(self)
    }
}
