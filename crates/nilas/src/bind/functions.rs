//! `SHOW FUNCTIONS`: every function that a statement can call, in order of name.
//!
//! DataFusion's own listing leaves out a function for which it has no example of argument types, such as `now` or
//! `concat`. So the names come from the session, and that listing only adds the types.

use datafusion::logical_expr::{Documentation, JoinType, LogicalPlanBuilder, col};
use datafusion::sql::sqlparser::ast::{ShowStatementFilter, Statement};

use super::history::CHANGES;
use super::show::{filtered, text_table};
use super::{Action, Binder, read};
use crate::error::{Result, Translate};

/// The columns of the result.
const COLUMNS: [&str; 7] = [
    "listing.function_name",
    "typed.return_type",
    "typed.parameters",
    "typed.parameter_types",
    "listing.function_type",
    "listing.description",
    "listing.syntax_example",
];

impl Binder<'_> {
    pub(super) fn show_functions(&self, filter: Option<ShowStatementFilter>) -> Result<Action> {
        let state = self.context.state;
        let mut rows = Vec::new();
        let mut add = |name: &str, kind: &str, about: Option<&Documentation>| {
            let (text, example) = about.map(|it| (it.description.clone(), it.syntax_example.clone())).unzip();
            rows.push([Some(name.to_owned()), Some(kind.to_owned()), text, example]);
        };
        state.scalar_functions().iter().for_each(|(name, it)| add(name, "SCALAR", it.documentation()));
        state.higher_order_functions().iter().for_each(|(name, it)| add(name, "SCALAR", it.documentation()));
        state.aggregate_functions().iter().for_each(|(name, it)| add(name, "AGGREGATE", it.documentation()));
        state.window_functions().iter().for_each(|(name, it)| add(name, "WINDOW", it.documentation()));
        let own = read::functions().map(|(name, _)| name).into_iter().chain([CHANGES]);
        own.for_each(|name| add(name, "TABLE", None));
        state.table_functions().keys().for_each(|name| add(name, "TABLE", None));
        let names = text_table(["function_name", "function_type", "description", "syntax_example"], &rows)?;

        let typed = self.planner().sql_statement_to_plan(Statement::ShowFunctions { filter: None });
        let typed = typed.and_then(|typed| LogicalPlanBuilder::from(typed).alias("typed")?.build()).translate()?;
        let same = |key| col(format!("listing.{key}")).eq(col(format!("typed.{key}")));
        let plan = names.join_on(typed, JoinType::Left, ["function_name", "function_type"].map(same));
        let order = ["function_name", "function_type", "parameter_types"].map(col);
        let plan = plan.and_then(|plan| plan.project(COLUMNS.map(col))?.sort_by(order));
        filtered(plan.translate()?, "function_name", filter)
    }
}
