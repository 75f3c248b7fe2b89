//! Binds a `FROM` clause: its items become placeholders, and `USING` and `NATURAL` become `ON`.
//!
//! DataFusion's own `USING` needs equal spellings, and reads the key of a right or full join from the wrong side.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::common::Spans;
use datafusion::logical_expr::{LogicalPlan, Subquery};
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Ident, Join, JoinConstraint, JoinOperator, ObjectName, TableAlias, TableFactor,
    TableWithJoins, Value, visit_expressions,
};

use super::aliases::{qualify, with_columns_of};
use super::expr::Aliases;
use super::query::select_all;
use super::scope::{Column, Scope, placeholder};
use super::{Binder, Planned, names, read};
use crate::error::{Error, Result};
use crate::sql::limits::{STEP_DEPTH, check_depth};
use crate::sql::refuse;

/// Which side of a join gives a `USING` key its value, or is all that the join returns.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Left,
    Right,
    Both,
    LeftOnly,
    RightOnly,
}

/// The item that stands for a relation's plan.
pub(super) fn placeholder_table(relation: usize) -> TableFactor {
    TableFactor::Table {
        name: ObjectName::from(vec![Ident::new(placeholder(relation))]),
        alias: None,
        args: None,
        with_hints: vec![],
        version: None,
        with_ordinality: false,
        partitions: vec![],
        json_path: None,
        sample: None,
        index_hints: vec![],
    }
}

impl Binder<'_> {
    pub(super) fn from(&mut self, items: &mut [TableWithJoins]) -> Result<(Scope, usize)> {
        let (mut scope, mut depth) = (Scope::default(), 0);
        for (index, item) in items.iter_mut().enumerate() {
            let (next, next_depth) = self.joined(item, &[&scope])?;
            self.check_distinct(&scope, &next)?;
            scope.extend(next);
            depth = check_depth(depth.max(next_depth) + if index > 0 { STEP_DEPTH } else { 0 })?;
        }
        Ok((scope, depth))
    }

    /// Binds a chain of joins. A lateral item in it can also see what came `before`.
    fn joined(&mut self, item: &mut TableWithJoins, before: &[&Scope]) -> Result<(Scope, usize)> {
        let (mut left, mut depth) = self.item(&mut item.relation, before)?;
        for Join { relation, join_operator, global: _ } in &mut item.joins {
            let (constraint, side) = join_parts(join_operator, relation)?;
            let lateral = matches!(relation, TableFactor::Derived { lateral: true, .. } | TableFactor::UNNEST { .. });
            refuse::any([(
                lateral && !matches!(side, Side::Left | Side::LeftOnly),
                "LATERAL in a right or full join",
            )])?;
            let (right, right_depth) = self.item(relation, &[before, &[&left]].concat())?;
            self.check_distinct(&left, &right)?;
            let (scope, condition_depth) = self.join(left, right, constraint, side)?;
            left = scope;
            depth = check_depth(depth.max(right_depth).max(condition_depth) + STEP_DEPTH)?;
        }
        Ok((left, depth))
    }

    pub(super) fn check_distinct(&self, left: &Scope, right: &Scope) -> Result<()> {
        let name = |index: &usize| &self.relations[*index].name;
        match right.relations.iter().map(name).find(|new| left.relations.iter().any(|old| name(old) == *new)) {
            Some(name) => Err(Error::invalid(format_args!("'{name}' appears twice in FROM; give one an alias"))),
            None => Ok(()),
        }
    }

    fn join(
        &mut self,
        left: Scope,
        right: Scope,
        constraint: &mut JoinConstraint,
        side: Side,
    ) -> Result<(Scope, usize)> {
        let keys = self.join_keys(&left, &right, constraint)?;
        let mut both = left.clone();
        both.extend(right.clone());
        let mut depth = check_depth(keys.len())?;
        if let JoinConstraint::On(condition) = constraint {
            self.scopes.push(both.clone());
            depth = self.expr(condition)?;
            self.scopes.pop();
        } else {
            let binary = |left, op, right| Expr::BinaryOp { left: Box::new(left), op, right: Box::new(right) };
            let equal = keys.iter().map(|(a, b)| binary(self.reference(a), BinaryOperator::Eq, self.reference(b)));
            let mut equal: Vec<_> = equal.collect();
            self.scopes.push(both.clone());
            equal.iter_mut().try_for_each(|test| self.type_literals(test, Aliases::None))?;
            self.scopes.pop();
            match equal.into_iter().reduce(|a, b| binary(a, BinaryOperator::And, b)) {
                Some(condition) => *constraint = JoinConstraint::On(condition),
                None if *constraint == JoinConstraint::Natural => {
                    *constraint = JoinConstraint::On(Expr::value(Value::Boolean(true)));
                }
                None => {}
            }
        }
        // As the standard has it, each key appears once, before the other columns.
        both.columns.retain(|column| !keys.iter().any(|(a, b)| column == a || column == b));
        let merged = keys.into_iter().map(|(a, b)| match side {
            Side::Right => Column { name: a.name, origins: b.origins },
            Side::Both => Column { name: a.name, origins: [a.origins, b.origins].concat() },
            _ => a,
        });
        both.columns.splice(0..0, merged);
        let scope = match side {
            Side::LeftOnly => left,
            Side::RightOnly => right,
            _ => both,
        };
        Ok((scope, depth))
    }

    /// The pairs of columns that `USING` or `NATURAL` makes equal.
    fn join_keys(&mut self, left: &Scope, right: &Scope, constraint: &JoinConstraint) -> Result<Vec<(Column, Column)>> {
        let written: Vec<Ident> = match constraint {
            JoinConstraint::Using(keys) => keys.iter().map(names::single).collect::<Result<_>>()?,
            JoinConstraint::Natural => {
                let shared = |name: &Ident| right.columns.iter().any(|column| names::matches(name, &column.name));
                left.columns.iter().map(|column| Ident::new(&*column.name)).filter(shared).collect()
            }
            JoinConstraint::On(_) | JoinConstraint::None => Vec::new(),
        };
        let mut keys: Vec<(Column, Column)> = Vec::new();
        for name in &written {
            let key = (self.join_key(name, left)?, self.join_key(name, right)?);
            if keys.iter().any(|known| known.0 == key.0 || known.1 == key.1) {
                return Err(Error::invalid(format_args!("the join uses the column '{}' twice", name.value)));
            }
            keys.push(key);
        }
        Ok(keys)
    }

    fn join_key(&mut self, name: &Ident, side: &Scope) -> Result<Column> {
        if self.find_column(name, &side.columns)?.is_none()
            && let Some(hidden) = self.hidden_column(name, &side.relations)?
        {
            return Ok(hidden);
        }
        self.require_column(name, &side.columns)
    }

    fn item(&mut self, item: &mut TableFactor, before: &[&Scope]) -> Result<(Scope, usize)> {
        refuse::table(item)?;
        self.grow(1)?;
        let (relation, depth) = match item {
            TableFactor::NestedJoin { table_with_joins, alias: None } => return self.joined(table_with_joins, before),
            TableFactor::Table { name, alias, version, args: None, .. } => {
                self.named_table(name, version.take(), alias.take())?
            }
            TableFactor::Table { name, alias, args: Some(call), .. } if let Some(function) = read::function(name) => {
                self.read_text(function, &call.args, alias.take())?
            }
            _ => self.computed(std::mem::replace(item, placeholder_table(0)), before)?,
        };
        *item = placeholder_table(relation);
        self.label_scan(relation)?;
        Ok((Scope { relations: vec![relation], columns: self.relations[relation].columns.clone() }, depth))
    }

    /// Adds the relation of a subquery, a table function or `UNNEST`, and returns its index and depth.
    fn computed(&mut self, mut item: TableFactor, before: &[&Scope]) -> Result<(usize, usize)> {
        let lateral = matches!(item, TableFactor::Derived { lateral: true, .. } | TableFactor::UNNEST { .. });
        if lateral {
            let mut visible = Scope::default();
            before.iter().for_each(|scope| visible.extend(Scope::clone(scope)));
            self.scopes.push(visible);
        }
        let alias = take_alias(&mut item);
        let name = match (&alias, &item) {
            (Some(alias), _) => Some(alias.name.value.clone()),
            (None, TableFactor::Table { name, .. }) => Some(name.to_string().to_lowercase()),
            (None, _) => None,
        };
        let Planned { mut plan, depth } = match item {
            TableFactor::Derived { subquery, .. } => self.plan_query(subquery)?,
            TableFactor::NestedJoin { table_with_joins, .. } => self.plan_query(select_all(*table_with_joins))?,
            call => self.plan_call(call)?,
        };
        let name = name.unwrap_or_else(|| format!("subquery_{}", self.relations.len()));
        if lateral {
            self.scopes.pop();
            let outer_ref_columns = plan.all_out_ref_exprs();
            if !outer_ref_columns.is_empty() {
                plan = alias.iter().try_fold(plan, with_columns_of)?;
                let subquery = Subquery { subquery: Arc::new(plan), outer_ref_columns, spans: Spans::new() };
                let plan = qualify(LogicalPlan::Subquery(subquery), &name)?;
                return Ok((self.add_relation(name, plan)?, depth));
            }
        }
        let plan = qualify(alias.iter().try_fold(plan, with_columns_of)?, &name)?;
        Ok((self.add_relation(name, plan)?, depth))
    }

    fn plan_call(&mut self, mut call: TableFactor) -> Result<Planned> {
        if let Some(changes) = self.table_changes(&call)? {
            return Ok(changes);
        }
        let depth = self.expr(&mut call)?;
        let column = |expr: &Expr| match expr {
            Expr::CompoundIdentifier(_) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        };
        if matches!(call, TableFactor::UNNEST { .. }) && visit_expressions(&call, column).is_break() {
            return Err(Error::unsupported("UNNEST of a column in FROM (write SELECT unnest(column))"));
        }
        let plan = self.plan_bound(select_all(TableWithJoins { relation: call, joins: vec![] }))?;
        Ok(Planned { plan, depth })
    }
}

fn take_alias(item: &mut TableFactor) -> Option<TableAlias> {
    match item {
        TableFactor::Table { alias, .. }
        | TableFactor::Derived { alias, .. }
        | TableFactor::NestedJoin { alias, .. }
        | TableFactor::UNNEST { alias, .. } => alias.take(),
        _ => None,
    }
}

fn join_parts<'a>(operator: &'a mut JoinOperator, right: &TableFactor) -> Result<(&'a mut JoinConstraint, Side)> {
    use JoinOperator::*;
    match operator {
        Join(on) | Inner(on) | Left(on) | LeftOuter(on) | CrossJoin(on) => Ok((on, Side::Left)),
        Right(on) | RightOuter(on) => Ok((on, Side::Right)),
        FullOuter(on) => Ok((on, Side::Both)),
        LeftSemi(on) | LeftAnti(on) => Ok((on, Side::LeftOnly)),
        RightSemi(on) | RightAnti(on) => Ok((on, Side::RightOnly)),
        Semi(_) | Anti(_) => Err(Error::unsupported("SEMI or ANTI JOIN without LEFT or RIGHT")),
        CrossApply | OuterApply => Err(Error::unsupported("APPLY (use JOIN LATERAL)")),
        AsOf { .. } => Err(Error::unsupported("ASOF JOIN")),
        StraightJoin(_) => Err(Error::unsupported("STRAIGHT_JOIN")),
        ArrayJoin | LeftArrayJoin | InnerArrayJoin => Err(Error::unsupported(format_args!("ARRAY JOIN {right}"))),
    }
}
