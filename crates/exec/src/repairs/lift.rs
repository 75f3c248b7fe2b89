//! Lifts the conditions that name outer columns to the top of a subquery, where a join can test them.
//!
//! DataFusion's own lifting knows an inner column by its bare name, and so confuses the `id`s of two tables. It also
//! lifts out of any side of a join. Here each inner value travels up as a column with a name of its own.
//!
//! Conditions stop below an aggregate without keys, since DataFusion makes up for its row for no input.

use std::sync::Arc;

use datafusion::common::alias::AliasGenerator;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, JoinType, not_impl_err};
use datafusion::error::Result;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{
    Aggregate, BinaryExpr, Expr, Filter, Join, LogicalPlan, Operator, Projection, Sort, lit,
};

use super::subqueries::is_correlated;
use super::walk::projected;

/// What a subquery's rows are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    /// `EXISTS` or `IN`, to which a repeated row makes no difference.
    Test,
    Value,
    Lateral,
}

/// The same rows from a plan that ends in a projection, with one correlated filter at most.
pub(super) fn lifted(plan: &LogicalPlan, purpose: Use, names: &AliasGenerator) -> Result<LogicalPlan> {
    let mut lifter = Lifter { purpose, names, conditions: Vec::new(), all_equal: true };
    let rows = lifter.lift(plan)?;
    let rows = filtered(rows.plan, lifter.conditions)?;
    if purpose != Use::Test {
        return projected(rows, plan.schema(), &[]);
    }
    // The join of an `IN` would take the column's old name for a second use of it.
    let listed = plan.schema().columns().into_iter().take(1).map(|it| Expr::Column(it).alias(names.next("(listed)")));
    Projection::try_new(listed.collect(), Arc::new(rows)).map(LogicalPlan::Projection)
}

/// A step without its correlated conditions, and the columns that it has gained for them.
struct Rows {
    plan: LogicalPlan,
    keys: Vec<Expr>,
}

struct Lifter<'a> {
    purpose: Use,
    names: &'a AliasGenerator,
    /// Those that are lifted so far. They read keys and outer columns only.
    conditions: Vec<Expr>,
    /// Whether an outer row chooses one value for each key of the step at hand.
    all_equal: bool,
}

impl Lifter<'_> {
    fn lift(&mut self, node: &LogicalPlan) -> Result<Rows> {
        if !is_correlated(node) {
            return Ok(Rows { plan: node.clone(), keys: Vec::new() });
        }
        let project = |values: Vec<Expr>, Rows { plan, keys }| {
            let projection = Projection::try_new([values, keys.clone()].concat(), Arc::new(plan))?;
            Ok(Rows { plan: LogicalPlan::Projection(projection), keys })
        };
        match node {
            LogicalPlan::Filter(filter) => {
                let rows = self.lift(&filter.input)?;
                self.filter(rows, &filter.predicate)
            }
            LogicalPlan::Join(join) => self.join(join),
            _ if node.contains_outer_reference() => refuse("outside WHERE, HAVING and the ON of an inner join"),
            LogicalPlan::Projection(projection) => project(projection.expr.clone(), self.lift(&projection.input)?),
            LogicalPlan::SubqueryAlias(alias) => {
                let pairs = alias.input.schema().columns().into_iter().zip(alias.schema.columns());
                let renamed = pairs.map(|(old, new)| Expr::Column(old).alias_qualified(new.relation, new.name));
                project(renamed.collect(), self.lift(&alias.input)?)
            }
            LogicalPlan::Sort(sort) if sort.fetch.is_none() => {
                let Rows { plan, keys } = self.lift(&sort.input)?;
                Ok(Rows { plan: LogicalPlan::Sort(Sort { input: Arc::new(plan), ..sort.clone() }), keys })
            }
            LogicalPlan::Aggregate(aggregate) => self.aggregate(aggregate),
            LogicalPlan::Union(_) => refuse("below UNION"),
            LogicalPlan::Unnest(_) => refuse("below UNNEST"),
            _ => refuse("below LIMIT, a window function or a recursive query"),
        }
    }

    fn filter(&mut self, Rows { plan, mut keys }: Rows, predicate: &Expr) -> Result<Rows> {
        let (correlated, own): (Vec<_>, Vec<_>) =
            split_conjunction(predicate).into_iter().cloned().partition(Expr::contains_outer);
        if is_correlated(&plan) && !correlated.is_empty() {
            return refuse("both above and below an aggregate without GROUP BY");
        }
        // DataFusion would keep the row that it drops, or lose track of its columns.
        let is_renamed = predicate.column_refs().iter().any(|column| column.relation.is_some());
        if is_correlated(&plan) && (self.purpose == Use::Lateral || is_renamed) {
            return refuse("below an aggregate without GROUP BY whose row is filtered, in a subquery in FROM");
        }
        let mut added = Vec::new();
        for mut condition in correlated {
            if condition.exists(|part| Ok(needs_a_join(part)))? {
                return refuse("in one condition with a further subquery");
            }
            let mut key_for = |value: Expr| {
                let name = self.names.next(&format!("({})", value.try_as_col().map_or("key", |it| &it.name)));
                added.push(value.alias(&name));
                keys.push(Expr::Column(Column::new_unqualified(&name)));
                Expr::Column(Column::new_unqualified(name))
            };
            if let Some(inner) = inner_side(&mut condition) {
                *inner = key_for(std::mem::take(inner));
            } else if condition.any_column_refs() {
                self.all_equal = false;
                condition = condition
                    .transform_up(|part| {
                        Ok(if part.try_as_col().is_some() {
                            Transformed::yes(key_for(part))
                        } else {
                            Transformed::no(part)
                        })
                    })
                    .data()?;
            }
            self.conditions.push(condition);
        }
        let (schema, plan) = (plan.schema().clone(), filtered(plan, own)?);
        Ok(Rows { plan: if added.is_empty() { plan } else { projected(plan, &schema, &added)? }, keys })
    }

    fn join(&mut self, join: &Join) -> Result<Rows> {
        use JoinType::*;
        // Only a side whose rows are dropped or kept one by one can have its filter later.
        let may_lift = match join.join_type {
            Inner => true,
            Left | LeftSemi | LeftAnti | LeftMark => !is_correlated(&join.right),
            Right | RightSemi | RightAnti | RightMark => !is_correlated(&join.left),
            Full => false,
        };
        let is_in_keys = join.on.iter().any(|(left, right)| left.contains_outer() || right.contains_outer());
        let late = join.filter.as_ref().filter(|filter| filter.contains_outer());
        if !may_lift || is_in_keys || late.is_some() && join.join_type != Inner {
            return refuse(
                "in the ON or on the optional side of an outer join, after INTERSECT or EXCEPT, or before IN (SELECT …)",
            );
        }
        let left = self.lift(&join.left)?;
        let left_is_equal = std::mem::replace(&mut self.all_equal, true);
        let right = self.lift(&join.right)?;
        self.all_equal &= left_is_equal;
        let filter = join.filter.clone().filter(|_| late.is_none());
        let joined = Join { left: Arc::new(left.plan), right: Arc::new(right.plan), filter, ..join.clone() };
        let rows = Rows { plan: LogicalPlan::Join(joined).recompute_schema()?, keys: [left.keys, right.keys].concat() };
        match late {
            Some(predicate) => self.filter(rows, predicate),
            None => Ok(rows),
        }
    }

    fn aggregate(&mut self, aggregate: &Aggregate) -> Result<Rows> {
        let Rows { mut plan, mut keys } = self.lift(&aggregate.input)?;
        if !(self.all_equal || aggregate.aggr_expr.is_empty() && self.purpose == Use::Test) {
            return refuse("below an aggregate or DISTINCT, unless it is compared with =");
        }
        if aggregate.group_expr.is_empty() {
            // DataFusion wants an inner column in each condition.
            let (mut conditions, name) = (std::mem::take(&mut self.conditions), self.names.next("(true)"));
            for condition in conditions.iter_mut().filter(|condition| !condition.any_column_refs()) {
                *condition = Expr::Column(Column::new_unqualified(&name)).eq(std::mem::take(condition));
            }
            let schema = plan.schema().clone();
            plan = filtered(projected(plan, &schema, &[lit(true).alias(name)])?, conditions)?;
            keys.clear();
        }
        let groups = [aggregate.group_expr.clone(), keys.clone()].concat();
        let plan = LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(plan), groups, aggregate.aggr_expr.clone())?);
        Ok(Rows { plan, keys })
    }
}

/// The side of an equality that reads inner columns alone, if the other reads outer ones alone.
fn inner_side(condition: &mut Expr) -> Option<&mut Expr> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq | Operator::IsNotDistinctFrom, right }) = condition else {
        return None;
    };
    let (inner, outer) = if right.contains_outer() { (left, right) } else { (right, left) };
    (inner.any_column_refs() && !inner.contains_outer() && !outer.any_column_refs()).then_some(&mut **inner)
}

fn needs_a_join(expr: &Expr) -> bool {
    match expr {
        Expr::ScalarSubquery(it) => !it.outer_ref_columns.is_empty(),
        _ => matches!(expr, Expr::Exists(_) | Expr::InSubquery(_) | Expr::SetComparison(_)),
    }
}

fn filtered(plan: LogicalPlan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    match conjunction(conditions) {
        Some(condition) => Filter::try_new(condition, Arc::new(plan)).map(LogicalPlan::Filter),
        None => Ok(plan),
    }
}

fn refuse<T>(place: &str) -> Result<T> {
    not_impl_err!("a subquery that is correlated in this way is not supported: it has an outer column {place}")
}
