//! Resolves every name in a statement, and has DataFusion plan the result.
//!
//! DataFusion matches names exactly and binds a table once for each name. So the binder walks the syntax tree
//! first, from the inside out. It plans each item of a `FROM` clause by itself, which tells it the item's columns,
//! and leaves in the tree a placeholder for that plan. Each column reference becomes a quoted, qualified name.
//! DataFusion therefore sees no name that it could resolve otherwise than we did.

mod context;
mod expr;
mod external;
mod fields;
mod from;
mod literals;
mod names;
mod query;
mod scope;
mod select;
mod statement;
mod tables;
mod times;
mod types;

use std::collections::HashMap;

use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::planner::{PlannerContext, SqlToRel};
use datafusion::sql::sqlparser::ast::{Query, Statement};
use nilas_exec::OpenTable;

use self::context::Context;
use self::query::WithQuery;
use self::scope::{Relation, Scope};
pub(crate) use self::select::Headers;
pub(crate) use self::statement::{Action, Creation};
use crate::catalog::Catalog;
use crate::error::{Result, Translate};
use crate::sql::{Tokens, limits};

/// Parses and binds one statement.
pub(crate) fn statement(tokens: Tokens, catalog: &Catalog, state: &SessionState) -> Result<Action> {
    let mut binder = Binder {
        catalog,
        context: Context { state },
        placeholders: PlannerContext::new(),
        relations: Vec::new(),
        scopes: Vec::new(),
        with: Vec::new(),
        views: Vec::new(),
        opened: HashMap::new(),
        headers: Headers::default(),
        nesting: 0,
        doublings: 0,
        size: 0,
    };
    binder.statement(tokens.parse()?)
}

/// The state of binding one statement. Methods that bind a part of it return that part's depth.
struct Binder<'a> {
    catalog: &'a Catalog,
    context: Context<'a>,
    /// The plan of each relation, under its placeholder's name.
    placeholders: PlannerContext,
    relations: Vec<Relation>,
    /// What an expression can see, innermost last.
    scopes: Vec<Scope>,
    /// The visible `WITH` queries, innermost last.
    with: Vec<WithQuery>,
    /// The views being expanded.
    views: Vec<String>,
    /// Each path is opened once, so that the whole statement sees one snapshot of it.
    opened: HashMap<String, OpenTable>,
    headers: Headers,
    /// How many queries enclose the one being bound.
    nesting: usize,
    /// How many expressions that the optimiser repeats enclose the one being bound.
    doublings: usize,
    /// The `SELECT`s and tables so far, a `WITH` query's at each use.
    size: usize,
}

/// A planned query or table.
#[derive(Clone)]
struct Planned {
    plan: LogicalPlan,
    depth: usize,
}

impl<'a> Binder<'a> {
    fn planner(&self) -> SqlToRel<'_, Context<'a>> {
        SqlToRel::new(&self.context)
    }

    /// Runs DataFusion's planner with the relations in scope as its outer queries.
    fn in_scope<T>(
        &mut self,
        plan: impl FnOnce(SqlToRel<'_, Context<'a>>, &mut PlannerContext) -> datafusion::error::Result<T>,
    ) -> Result<T> {
        for relation in self.scopes.iter().flat_map(|scope| &scope.relations) {
            self.placeholders.append_outer_query_schema(self.relations[*relation].schema.clone());
        }
        let planned = plan(SqlToRel::new(&self.context), &mut self.placeholders);
        while self.placeholders.pop_outer_query_schema().is_some() {}
        planned.translate()
    }

    /// Plans a query whose names are already resolved.
    fn plan_bound(&mut self, query: Box<Query>) -> Result<LogicalPlan> {
        self.in_scope(|planner, context| planner.sql_statement_to_plan_with_context(Statement::Query(query), context))
    }

    fn plan_query(&mut self, mut query: Box<Query>) -> Result<Planned> {
        let depth = self.query(&mut query)?;
        Ok(Planned { plan: self.plan_bound(query)?, depth })
    }

    fn grow(&mut self, relations: usize) -> Result<()> {
        self.size += relations;
        // A `WITH` query that is never used adds nothing to the size, but its tables are planned all the same.
        limits::check_relations(self.size.max(self.relations.len()))
    }
}
