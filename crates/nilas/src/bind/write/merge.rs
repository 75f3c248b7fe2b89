//! Plans `MERGE` as one join of the target with the source.
//!
//! The join keeps the rows without a match only of a side that a clause asks about. One step above it numbers the
//! clause that acts on each row, and the next computes that clause's values, and no other's.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, JoinType, not_impl_err};
use datafusion::logical_expr::{Case, Expr, LogicalPlan, LogicalPlanBuilder, cast, lit};
use datafusion::sql::sqlparser::ast::{self, Ident, TableWithJoins};
use nilas_exec::Act;
use nilas_write::Command;

use super::rows::{Identity, act};
use super::target::{Old, Target};
use super::values::Stored;
use crate::bind::query::select_all;
use crate::bind::scope::Scope;
use crate::bind::{Binder, names};
use crate::error::{Error, Result, Translate};
use crate::sql::limits::check_depth;
use crate::sql::write::{Assignment, Clause, Match, Merge, Then};
use crate::write::Edit;

/// A column that is NULL where the join found no source row.
const HAS_SOURCE: &str = "(has source row)";
/// The number of the clause that acts, or NULL.
const CHOSEN: &str = "(chosen clause)";

struct BoundClause {
    when: Match,
    condition: Option<ast::Expr>,
    act: Act,
    stored: Vec<Stored>,
}

/// What the clauses can see.
struct Sides {
    old: Old,
    source: Scope,
    both: Scope,
    depth: usize,
}

impl Binder<'_> {
    pub(super) fn merge(&mut self, target: &Target, merge: Merge) -> Result<(Edit, LogicalPlan)> {
        let Merge { table, source, mut on, clauses } = merge;
        let mut from = [TableWithJoins { relation: source, joins: vec![] }];
        let old = self.old_rows(target, &target.table, table.alias)?;
        let (source, depth) = self.from(&mut from)?;
        self.check_distinct(&old.scope, &source)?;
        let mut both = old.scope.clone();
        both.extend(source.clone());
        let sides = Sides { old, source, both, depth: check_depth(depth + clauses.len())? };
        self.bind_condition(&sides.both, sides.depth, &mut on)?;
        let clauses = clauses.into_iter().map(|clause| self.clause(target, &sides, clause));
        let clauses = clauses.collect::<Result<Vec<_>>>()?;

        let has = |when| clauses.iter().any(|clause| clause.when == when);
        let kind = match (has(Match::Both), has(Match::SourceOnly), has(Match::TargetOnly)) {
            (false, true, false) => JoinType::RightAnti,
            (false, false, _) => JoinType::LeftAnti,
            (true, false, false) => JoinType::Inner,
            (true, true, false) => JoinType::Right,
            (true, false, true) => JoinType::Left,
            (_, true, true) => JoinType::Full,
        };
        // However many source rows match, a lone DELETE has one outcome.
        let first_match = clauses.iter().find(|clause| clause.when == Match::Both);
        let matches_once = first_match.is_some_and(|clause| clause.act != Act::Delete || clause.condition.is_some());
        let identity = match kind {
            JoinType::RightAnti => Identity::of_new_row(target),
            _ => self.identity(target, &sides.old, clauses.iter().any(|clause| clause.act != Act::Delete))?,
        };

        let [from] = from;
        let source = with_column(self.plan_bound(select_all(from))?, lit(true), HAS_SOURCE)?;
        let rows = self.old_plan(&sides.old)?;
        let on = self.plan_expr(on, &rows.schema().join(source.schema()).translate()?)?;
        let ([rows, source], on) = without_subqueries([rows, source], on)?;
        let joined = LogicalPlanBuilder::from(rows).join_on(source, kind, [on]).and_then(LogicalPlanBuilder::build);
        let plan = self.outcomes(target, &sides.old, (joined.translate()?, kind), identity, clauses)?;
        self.row_edit(target, Some(Command::Merge), matches_once, plan)
    }

    fn clause(&mut self, target: &Target, sides: &Sides, clause: Clause) -> Result<BoundClause> {
        let Clause { when, mut condition, then } = clause;
        let (scope, writing) = match when {
            Match::Both => (&sides.both, Act::Update),
            Match::SourceOnly => (&sides.source, Act::Insert),
            Match::TargetOnly => (&sides.old.scope, Act::Update),
        };
        condition.iter_mut().try_for_each(|condition| self.bind_condition(scope, sides.depth, condition))?;
        let fields = target.transaction.schema().fields();
        let assignments = match then {
            Then::Delete => return Ok(BoundClause { when, condition, act: Act::Delete, stored: Vec::new() }),
            Then::Copy => {
                let copied = fields.iter().enumerate().map(|(at, field)| {
                    let column = self.require_column(&Ident::new(field.name()), &sides.source.columns);
                    let column =
                        column.map_err(|error| error.within("* needs each of the target's columns in the source"))?;
                    Ok(Stored::of(at, self.reference(&column)))
                });
                return Ok(BoundClause { when, condition, act: writing, stored: copied.collect::<Result<_>>()? });
            }
            Then::Update(assignments) => assignments,
            Then::Insert { mut columns, values } => {
                if columns.is_empty() {
                    columns.extend(fields.iter().map(|field| vec![names::quoted(field.name())]));
                }
                super::insert::check_width(values.len(), columns.len())?;
                columns.into_iter().zip(values).map(|(to, value)| Assignment { to, value }).collect()
            }
        };
        let stored = self.assignments(target, &sides.old, assignments, (scope, sides.depth))?;
        Ok(BoundClause { when, condition, act: writing, stored })
    }

    /// What becomes of each row of the join.
    fn outcomes(
        &mut self,
        target: &Target,
        old: &Old,
        (joined, kind): (LogicalPlan, JoinType),
        identity: Identity,
        clauses: Vec<BoundClause>,
    ) -> Result<LogicalPlan> {
        let (has_target, has_source) = match kind {
            JoinType::RightAnti => (lit(false), lit(true)),
            JoinType::LeftAnti => (lit(true), lit(false)),
            _ => (identity.position.clone().is_not_null(), column(HAS_SOURCE).is_not_null()),
        };
        let is = |when| match when {
            Match::Both => has_target.clone().and(has_source.clone()),
            Match::SourceOnly => !has_target.clone(),
            Match::TargetOnly => !has_source.clone(),
        };
        let mut tests = [Match::Both, Match::SourceOnly, Match::TargetOnly].map(|when| (when, Vec::new()));
        let fields = target.transaction.schema().fields();
        let mut values = vec![Vec::new(); fields.len()];
        let mut acts = Vec::new();
        for (number, clause) in (0i32..).zip(clauses) {
            let condition = clause.condition.map(|condition| self.plan_expr(condition, joined.schema())).transpose()?;
            tests[clause.when as usize].1.push((condition.unwrap_or(lit(true)), lit(number)));
            let is_chosen = column(CHOSEN).eq(lit(number));
            if clause.act != Act::Delete {
                let old = (clause.act == Act::Update).then_some(old);
                let row = self.new_row(target, clause.stored, old, joined.schema())?;
                values.iter_mut().zip(row).for_each(|(branches, value)| branches.push((is_chosen.clone(), value)));
            }
            acts.push((is_chosen, act(clause.act)));
        }
        acts.push((is(Match::Both), act(Act::Keep)));
        // A condition is evaluated only for the rows of its own kind.
        let tests = tests.into_iter().filter(|(_, tests)| !tests.is_empty());
        let chosen = first_of(tests.map(|(when, tests)| (is(when), first_of(tests))).collect());
        let values = values.into_iter().zip(fields).filter(|(branches, _)| !branches.is_empty());
        let values = values.map(|(branches, field)| first_value(branches, field.data_type())).collect();
        identity.plan(with_column(joined, chosen, CHOSEN)?, values, first_of(acts))
    }
}

fn column(name: &str) -> Expr {
    Expr::Column(Column::new_unqualified(name))
}

/// The value of the first branch whose test holds, or NULL.
fn first_of(branches: Vec<(Expr, Expr)>) -> Expr {
    let branches = branches.into_iter().map(|(test, value)| (Box::new(test), Box::new(value)));
    Expr::Case(Case::new(None, branches.collect(), None))
}

/// The same for a column's value. DataFusion would turn a `CASE` of booleans into `AND`s, which evaluate every branch.
fn first_value(branches: Vec<(Expr, Expr)>, of: &DataType) -> Expr {
    if *of != DataType::Boolean {
        return first_of(branches);
    }
    let numbers = branches.into_iter().map(|(test, value)| (test, cast(value, DataType::Int8)));
    cast(first_of(numbers.collect()), DataType::Boolean)
}

/// Moves each subquery that depends on a row out of a join's condition, into a column of the side that it reads.
fn without_subqueries(mut sides: [LogicalPlan; 2], on: Expr) -> Result<([LogicalPlan; 2], Expr)> {
    let mut moved = Vec::new();
    let on = on.transform_down(|part| {
        let outer = match &part {
            Expr::ScalarSubquery(query) if !query.outer_ref_columns.is_empty() => &query.outer_ref_columns,
            Expr::Exists(test) => &test.subquery.outer_ref_columns,
            Expr::InSubquery(test) => &test.subquery.outer_ref_columns,
            Expr::SetComparison(_) => return not_impl_err!("ANY or ALL in the ON of MERGE is not supported"),
            _ => return Ok(Transformed::no(part)),
        };
        let outer =
            outer.iter().filter_map(|it| if let Expr::OuterReferenceColumn(_, it) = it { Some(it) } else { None });
        let read: Vec<&Column> = outer.chain(part.column_refs()).collect();
        let Some(side) = sides.iter().position(|side| read.iter().all(|it| side.schema().has_column(it))) else {
            return not_impl_err!(
                "a subquery in the ON of MERGE that reads both the target and the source is not supported"
            );
        };
        let name = format!("(subquery {})", moved.len() + 1);
        let stand_in = column(&name);
        moved.push((side, part, name));
        Ok(Transformed::yes(stand_in))
    });
    let on = on.translate()?.data;
    for (side, value, name) in moved {
        sides[side] = with_column(sides[side].clone(), value, &name)?;
    }
    Ok((sides, on))
}

fn with_column(plan: LogicalPlan, value: Expr, name: &str) -> Result<LogicalPlan> {
    if plan.schema().has_column_with_unqualified_name(name) {
        return Err(Error::unsupported(format_args!("a column named '{name}' in MERGE")));
    }
    let columns = plan.schema().columns().into_iter().map(Expr::Column).chain([value.alias(name)]);
    LogicalPlanBuilder::from(plan).project(columns).and_then(LogicalPlanBuilder::build).translate()
}
