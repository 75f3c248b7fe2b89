//! Resolves every name in a statement, and has DataFusion plan the result.
//!
//! DataFusion matches names exactly and binds a table once for each name. So the binder walks the syntax tree
//! first, from the inside out. It plans each item of a `FROM` clause by itself, which tells it the item's columns,
//! and leaves in the tree a placeholder for that plan. Each column reference becomes a quoted, qualified name.
//! DataFusion therefore sees no name that it could resolve otherwise than we did.

mod aliases;
mod casts;
mod context;
mod copy;
mod expr;
mod external;
mod fields;
mod from;
mod functions;
mod grouping;
mod history;
mod literals;
mod names;
mod namespaces;
mod own_values;
mod parameters;
mod query;
mod read;
mod scans;
mod scope;
mod select;
mod show;
mod statement;
mod tables;
mod times;
mod types;
mod uuids;
mod windows;
mod write;

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::planner::{PlannerContext, SqlToRel};
use datafusion::sql::sqlparser::ast::{Query, Statement};
use nilas_exec::{OpenTable, Stop};

use self::context::Context;
pub(crate) use self::copy::{Destination, Export};
use self::namespaces::Listed;
pub(crate) use self::parameters::Parameters;
use self::query::WithQuery;
use self::scans::Scans;
use self::scope::{Relation, Scope};
pub(crate) use self::select::Headers;
pub(crate) use self::statement::{Action, analyzed_schema};
pub(crate) use self::uuids::ToUuid;
use crate::catalogs::Place;
use crate::error::{Error, Result, Translate};
use crate::session_catalog::Catalog;
use crate::sql::{Tokens, limits};

/// A statement, and what it is bound with.
pub(crate) struct Request {
    pub(crate) tokens: Tokens,
    pub(crate) parameters: Parameters,
    /// What `USE` chose.
    pub(crate) place: Option<Place>,
    /// Whether this thread may wait for a catalog or a store.
    pub(crate) patient: bool,
    /// The file that the statement's rows go to, if its caller names one.
    pub(crate) output: Option<Destination>,
}

pub(crate) struct Bound {
    pub(crate) action: Action,
    pub(crate) parameters: Parameters,
}

/// Parses and binds one statement. Gives `None` if that takes a wait which the request does not allow.
pub(crate) fn statement(request: Request, catalog: &Catalog, state: &SessionState) -> Result<Option<Bound>> {
    let Request { tokens, parameters, place, patient, output } = request;
    let mut binder = Binder {
        catalog,
        context: Context { state, parameters },
        text: tokens.text.clone(),
        place,
        by_guest: catalog.is_guest(),
        patient,
        gave_up: Cell::new(false),
        has_open_version: false,
        listed: HashMap::new(),
        placeholders: PlannerContext::new(),
        scans: Scans::default(),
        relations: Vec::new(),
        scopes: Vec::new(),
        with: Vec::new(),
        views: Vec::new(),
        opened: HashMap::new(),
        headers: Headers::default(),
        nesting: 0,
        doublings: 0,
        size: 0,
        stop: Stop::default(),
    };
    let action = match output {
        Some(_) if tokens.is_write() => Err(copy::not_a_query()),
        Some(destination) => binder.copy(tokens.parse()?, &destination),
        None if tokens.is_write() => binder.write(tokens.parse_write()?),
        None => binder.statement(tokens.parse()?),
    };
    if binder.gave_up.get() {
        return Ok(None);
    }
    let action = action.map_err(|error| match binder.has_open_version {
        true => error.within("prepared with the table's current columns, since its version is a parameter"),
        false => error,
    });
    Ok(Some(Bound { action: action?, parameters: binder.context.parameters }))
}

/// The state of binding one statement. Methods that bind a part of it return that part's depth.
struct Binder<'a> {
    catalog: &'a Catalog,
    context: Context<'a>,
    /// The statement, as a view keeps it.
    text: Arc<str>,
    /// Where names of few parts are looked for, if not where the session started.
    place: Option<Place>,
    /// Whether a guest wrote the text that is being bound. A view that it reads may be its host's.
    by_guest: bool,
    patient: bool,
    gave_up: Cell<bool>,
    /// Whether a table's version is a parameter that has no value yet, so that its columns are taken as they are now.
    has_open_version: bool,
    /// What each catalog said of each name, so that the whole statement sees one snapshot of a table.
    listed: HashMap<(Place, String), Option<Listed>>,
    /// The plan of each relation, under its placeholder's name.
    placeholders: PlannerContext,
    scans: Scans,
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
    /// What will end the statement, if it writes.
    stop: Stop,
}

/// A planned query or table.
#[derive(Clone)]
struct Planned {
    plan: LogicalPlan,
    depth: usize,
}

impl<'a> Binder<'a> {
    /// Comes before whatever may wait for the network. An error here ends the binding, which then starts again.
    fn may_wait(&self) -> Result<()> {
        self.gave_up.set(!self.patient);
        if self.patient { Ok(()) } else { Err(Error::internal("a wait on a thread that must not block")) }
    }

    /// Comes before any use of a path or URL that SQL names.
    fn check_path(&self, path: &str) -> Result<()> {
        if self.by_guest {
            return Err(Error::denied("a client cannot name a path or URL, only the tables that the server was given"));
        }
        if nilas_store::is_remote(path) { self.may_wait() } else { Ok(()) }
    }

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
