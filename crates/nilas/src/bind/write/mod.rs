//! Binds the statements that write to Iceberg tables. Binding changes nothing: it gives a job, and a query for it.
//!
//! DataFusion's own plans for these statements are never used, since they can lose a `WHERE`. Each statement is a
//! query over one snapshot of its table, which says of each row what becomes of it.

mod define;
mod insert;
mod maintain;
mod merge;
mod rows;
mod target;
mod values;

use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement as Parsed;

use super::{Action, Binder, names};
use crate::error::{Error, Result};
use crate::sql::write::{Dml, Write};
use crate::write::{Edit, Job, Work};

impl Binder<'_> {
    pub(super) fn write(&mut self, statement: Write) -> Result<Action> {
        self.catalog.check_writable("cannot change a table or schema")?;
        match statement {
            Write::Rows(with, statement) => {
                let written = match &*statement {
                    Dml::Insert(insert) => &insert.table,
                    Dml::Delete { table, .. } | Dml::Update { table, .. } => &table.name,
                    Dml::Merge(merge) => &merge.table.name,
                };
                // Engines disagree on which of the two such a statement changes.
                if let [name] = names::parts(written)?.as_slice()
                    && with
                        .iter()
                        .flat_map(|with| &with.cte_tables)
                        .any(|it| names::matches(name, &it.alias.name.value))
                {
                    return Err(Error::invalid(format_args!("{name} names a WITH query, which cannot be changed")));
                }
                let target = self.target(written)?;
                with.into_iter().try_for_each(|with| self.with_clause(with))?;
                let (edit, plan) = match *statement {
                    Dml::Insert(insert) => self.insert(&target, insert)?,
                    Dml::Delete { table, filter } => self.delete(&target, table.alias, filter)?,
                    Dml::Update { table, assignments, filter } => {
                        self.update(&target, table.alias, assignments, filter)?
                    }
                    Dml::Merge(merge) => self.merge(&target, *merge)?,
                };
                Ok(self.job(Work::Table(target.transaction, edit), Some(plan)))
            }
            Write::Explain(statement) => match (self.write(*statement)?, crate::sql::parse("EXPLAIN SELECT 1")?) {
                (Action::Write(_, Some(plan)), Parsed::Explain(explain)) => self.explain_plan(explain, plan),
                _ => Err(Error::internal("EXPLAIN of a statement without a plan")),
            },
            Write::CreateSchema(create) => self.create_schema(create),
            Write::DropSchema { name, if_exists } => self.drop_schema(&name, if_exists),
            Write::CreateTable(create) => self.create_any_table(create),
            Write::Alter(name, changes) => {
                self.check_alterations(&changes)?;
                let transaction = self.whole_table(&name)?.transaction;
                Ok(self.job(Work::Table(transaction, Edit::Alter(changes)), None))
            }
            Write::Optimize(optimize) => self.optimize(*optimize),
            Write::Call(call) => self.call(call),
        }
    }

    fn job(&self, work: Work, plan: Option<LogicalPlan>) -> Action {
        Action::Write(Box::new(Job { work, stop: self.stop.clone() }), plan)
    }
}
