//! Binds a query: its `WITH` clause, its set operations, and the `ORDER BY` and `LIMIT` around them.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use datafusion::common::TableReference;
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::helpers::attached_token::AttachedToken;
use datafusion::sql::sqlparser::ast::{
    Cte, GroupByExpr, Ident, Query, Select, SelectFlavor, SelectItem, SetExpr, SetOperator, SetQuantifier, TableAlias,
    TableWithJoins, Values, WildcardAdditionalOptions, With,
};

use super::aliases::{qualify, rename, with_alias, with_columns_of};
use super::from::placeholder_table;
use super::scope::Scope;
use super::{Binder, Planned, names};
use crate::error::{Error, Result, Translate};
use crate::sql::limits::{self, MAX_NESTING, STEP_DEPTH, check_depth};
use crate::sql::refuse;

/// A query named by `WITH`.
pub(super) struct WithQuery {
    name: String,
    /// The nesting of the query that declares it.
    level: usize,
    planned: Planned,
    /// The `SELECT`s and tables that each use adds to the statement.
    size: usize,
    used: bool,
}

/// A body that holds nothing, to leave in the place of one that is taken out.
pub(super) fn empty_body() -> SetExpr {
    SetExpr::Values(Values { explicit_row: false, value_keyword: false, rows: vec![] })
}

pub(super) fn query_of(body: Box<SetExpr>) -> Box<Query> {
    Box::new(Query {
        with: None,
        body,
        order_by: None,
        limit_clause: None,
        fetch: None,
        locks: vec![],
        for_clause: None,
        settings: None,
        format_clause: None,
        pipe_operators: vec![],
    })
}

/// `SELECT * FROM from`.
pub(super) fn select_all(from: TableWithJoins) -> Box<Query> {
    query_of(Box::new(SetExpr::Select(Box::new(Select {
        select_token: AttachedToken::empty(),
        optimizer_hints: vec![],
        distinct: None,
        select_modifiers: None,
        top: None,
        top_before_distinct: false,
        projection: vec![SelectItem::Wildcard(WildcardAdditionalOptions::default())],
        exclude: None,
        into: None,
        from: vec![from],
        lateral_views: vec![],
        prewhere: None,
        selection: None,
        connect_by: vec![],
        group_by: GroupByExpr::Expressions(vec![], vec![]),
        cluster_by: vec![],
        distribute_by: vec![],
        sort_by: vec![],
        having: None,
        named_window: vec![],
        qualify: None,
        window_before_qualify: false,
        value_table_mode: None,
        flavor: SelectFlavor::Standard,
    }))))
}

fn take(body: &mut SetExpr) -> Box<Query> {
    query_of(Box::new(std::mem::replace(body, empty_body())))
}

impl Binder<'_> {
    pub(super) fn query(&mut self, query: &mut Query) -> Result<usize> {
        refuse::query(query)?;
        if self.nesting > MAX_NESTING {
            return Err(limits::too_nested());
        }
        self.nesting += 1;
        let visible = self.with.len();
        if let Some(with) = query.with.take() {
            self.with_clause(with)?;
        }
        let (depth, names) = match &mut *query.body {
            SetExpr::Select(select) => self.select(select, query.order_by.as_mut())?,
            body => (self.set_expr(body)?.max(self.order_result(query)?), Vec::new()),
        };
        let limit_depth = self.expr(&mut query.limit_clause)?;
        self.context.parameters.type_counts(&query.limit_clause);
        if !names.is_empty() {
            let whole = Box::new(std::mem::replace(query, *query_of(Box::new(empty_body()))));
            self.replace_renamed(&mut query.body, whole, &names)?;
        }
        self.with.truncate(visible);
        self.nesting -= 1;
        Ok(depth.max(limit_depth))
    }

    /// Binds the `ORDER BY` of a bound body that is not a `SELECT`. It sees the body's result alone.
    fn order_result(&mut self, query: &mut Query) -> Result<usize> {
        if query.order_by.is_none() {
            return Ok(0);
        }
        let plan = self.plan_bound(take(&mut query.body))?;
        let relation = self.replace_body(&mut query.body, plan)?;
        self.scopes.push(Scope { relations: vec![relation], columns: self.relations[relation].columns.clone() });
        let depth = self.expr(&mut query.order_by)?;
        self.scopes.pop();
        Ok(depth)
    }

    /// Makes `body` return all of `plan`, and gives the relation that stands for it.
    fn replace_body(&mut self, body: &mut SetExpr, plan: LogicalPlan) -> Result<usize> {
        let name = format!("result_{}", self.relations.len());
        let plan = qualify(plan, &name)?;
        let relation = self.add_relation(name, plan)?;
        *body = *select_all(TableWithJoins { relation: placeholder_table(relation), joins: vec![] }).body;
        Ok(relation)
    }

    /// Makes `body` return all of the `bound` query, under `names`.
    fn replace_renamed(&mut self, body: &mut SetExpr, bound: Box<Query>, names: &[String]) -> Result<()> {
        let plan = rename(self.plan_bound(bound)?, names.iter().map(String::as_str))?;
        // It gets no qualifier, as DataFusion cannot lift a correlated filter over one.
        let relation = self.add_relation(String::new(), plan)?;
        *body = *select_all(TableWithJoins { relation: placeholder_table(relation), joins: vec![] }).body;
        Ok(())
    }

    fn set_expr(&mut self, body: &mut SetExpr) -> Result<usize> {
        match body {
            SetExpr::Select(select) => {
                let (depth, names) = self.select(select, None)?;
                if !names.is_empty() {
                    let whole = take(body);
                    self.replace_renamed(body, whole, &names)?;
                }
                Ok(depth)
            }
            SetExpr::Query(query) => self.query(query),
            SetExpr::Values(values) => self.expr(values),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                refuse::set_operation(*op, *set_quantifier)?;
                let depth = self.set_expr(left)?.max(self.set_expr(right)?);
                if by_name(*set_quantifier) {
                    self.match_spellings(left, right)?;
                }
                let step = if *op == SetOperator::Union && !by_name(*set_quantifier) { 1 } else { STEP_DEPTH };
                check_depth(depth + step)
            }
            SetExpr::Insert(_) => Err(Error::unsupported("INSERT")),
            SetExpr::Update(_) => Err(Error::unsupported("UPDATE")),
            SetExpr::Delete(_) => Err(Error::unsupported("DELETE")),
            SetExpr::Merge(_) => Err(Error::unsupported("MERGE")),
            SetExpr::Table(_) => Err(Error::unsupported("TABLE as a query")),
        }
    }

    /// Spells the right side's columns of a `UNION BY NAME` as the left side does.
    fn match_spellings(&mut self, left: &mut SetExpr, right: &mut SetExpr) -> Result<()> {
        let (left_plan, right_plan) = (self.plan_bound(take(left))?, self.plan_bound(take(right))?);
        let names_of = |plan: &LogicalPlan| plan.schema().fields().iter().map(|field| field.name().clone()).collect();
        let (known, own): (Vec<String>, Vec<String>) = (names_of(&left_plan), names_of(&right_plan));
        let mut spellings = Vec::new();
        for name in &own {
            let free = known.iter().filter(|known| *known == name || !own.contains(known));
            spellings.push(names::find(&Ident::new(name), free.map(|known| (known.as_str(), known)))?.unwrap_or(name));
        }
        self.replace_body(left, left_plan)?;
        self.replace_body(right, rename(right_plan, spellings.into_iter().map(String::as_str))?)?;
        Ok(())
    }

    pub(super) fn with_clause(&mut self, with: With) -> Result<()> {
        let first = self.with.len();
        for Cte { alias, query, .. } in with.cte_tables {
            let name = alias.name.value.clone();
            if self.with[first..].iter().any(|known| known.name == name) {
                return Err(Error::invalid(format_args!("WITH names '{name}' twice")));
            }
            let size_before = self.size;
            let planned = if with.recursive && matches!(*query.body, SetExpr::SetOperation { .. }) {
                self.plan_recursive(&alias, query)?
            } else {
                self.plan_query(query)?
            };
            let planned = Planned { plan: with_alias(planned.plan, &alias)?, depth: planned.depth };
            self.with.push(WithQuery {
                name,
                level: self.nesting,
                planned,
                size: std::mem::replace(&mut self.size, size_before) - size_before,
                used: false,
            });
        }
        Ok(())
    }

    /// Plans a set operation whose right side may read the rows found so far.
    fn plan_recursive(&mut self, alias: &TableAlias, mut query: Box<Query>) -> Result<Planned> {
        refuse::query(&query)?;
        let visible = self.with.len();
        if let Some(with) = query.with.take() {
            self.with_clause(with)?;
        }
        let SetExpr::SetOperation { left, op, set_quantifier, right } = &mut *query.body else {
            return Err(Error::internal("a recursive query is not a set operation"));
        };
        let name = alias.name.value.clone();
        let start = self.plan_query(take(left))?;
        let start_plan = with_columns_of(start.plan.clone(), alias)?;
        let planned = Planned { plan: work_table(&name, &start_plan)?, depth: 0 };
        self.with.push(WithQuery { name: name.clone(), level: self.nesting, planned, size: 0, used: false });
        let step = self.plan_query(take(right))?;
        let recursive = self.with.pop().is_some_and(|work| work.used);
        let mut depth = check_depth(start.depth.max(step.depth) + STEP_DEPTH)?;

        let plan = if recursive {
            refuse::any([
                (*op != SetOperator::Union || by_name(*set_quantifier), "recursion other than by UNION or UNION ALL"),
                (query.order_by.is_some() || query.limit_clause.is_some(), "ORDER BY or LIMIT on a recursive query"),
            ])?;
            let distinct = *set_quantifier != SetQuantifier::All;
            let plan = LogicalPlanBuilder::from(start_plan).to_recursive_query(name, step.plan, distinct);
            plan.and_then(LogicalPlanBuilder::build).translate()?
        } else {
            refuse::set_operation(*op, *set_quantifier)?;
            self.replace_body(left, start.plan)?;
            self.replace_body(right, step.plan)?;
            if by_name(*set_quantifier) {
                self.match_spellings(left, right)?;
            }
            depth = depth.max(self.order_result(&mut query)?).max(self.expr(&mut query.limit_clause)?);
            self.plan_bound(query)?
        };
        self.with.truncate(visible);
        Ok(Planned { plan, depth })
    }

    /// The name and plan of the innermost `WITH` query that `written` means, if any.
    pub(super) fn use_with_query(&mut self, written: &Ident) -> Result<Option<(String, Planned)>> {
        let Some(level) = self.with.iter().rfind(|query| names::matches(written, &query.name)).map(|query| query.level)
        else {
            return Ok(None);
        };
        let candidates = self.with.iter().enumerate().filter(|(_, query)| query.level == level);
        let Some(index) = names::find(written, candidates.map(|(index, query)| (query.name.as_str(), index)))? else {
            return Ok(None);
        };
        self.with[index].used = true;
        self.grow(self.with[index].size)?;
        Ok(Some((self.with[index].name.clone(), self.with[index].planned.clone())))
    }
}

fn by_name(quantifier: SetQuantifier) -> bool {
    matches!(quantifier, SetQuantifier::ByName | SetQuantifier::AllByName | SetQuantifier::DistinctByName)
}

/// The table through which a recursive query reads its last round. Later rounds may hold NULLs where `start` has none.
fn work_table(name: &str, start: &LogicalPlan) -> Result<LogicalPlan> {
    let fields: Vec<_> = start.schema().fields().iter().map(|field| Field::clone(field).with_nullable(true)).collect();
    let schema = Schema::new_with_metadata(fields, start.schema().metadata().clone());
    let source = provider_as_source(Arc::new(CteWorkTable::new(name, Arc::new(schema))));
    LogicalPlanBuilder::scan(TableReference::bare(name), source, None).and_then(LogicalPlanBuilder::build).translate()
}
