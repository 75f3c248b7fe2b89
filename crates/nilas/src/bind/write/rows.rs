//! Plans `DELETE` and `UPDATE`, and the columns in which each plan says what becomes of a row.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};
use datafusion::sql::sqlparser::ast::{self, Ident};
use nilas_exec::{Act, Hidden};
use nilas_write::Command;

use super::target::{Old, Target};
use crate::bind::Binder;
use crate::bind::scope::Scope;
use crate::error::{Result, Translate};
use crate::sql::write::Assignment;
use crate::write::Edit;

/// Where an old row is, and who it is.
pub(super) struct Identity {
    pub(super) file: Expr,
    pub(super) position: Expr,
    /// The `_row_id` for the new row, if one is written and the table has lineage.
    pub(super) row_id: Option<Expr>,
}

impl Identity {
    /// That of a row which the table does not have yet.
    pub(super) fn of_new_row(target: &Target) -> Self {
        let row_id = target.transaction.has_lineage().then(no_number);
        Self { file: lit(ScalarValue::Utf8View(None)), position: no_number(), row_id }
    }

    /// The plan for [`Edit::Rows`], from `values` for the new row or none.
    pub(super) fn plan(self, input: LogicalPlan, values: Vec<Expr>, act: Expr) -> Result<LogicalPlan> {
        // A new row gets the sequence number of its commit.
        let lineage = self.row_id.into_iter().flat_map(|row_id| [row_id, no_number()]);
        numbered(input, values.into_iter().chain(lineage).chain([self.file, self.position, act]))
    }
}

pub(super) fn no_number() -> Expr {
    lit(ScalarValue::Int64(None))
}

pub(super) fn act(act: Act) -> Expr {
    lit(act as i8)
}

/// Computes `columns`, under names that no input has.
pub(super) fn numbered(input: LogicalPlan, columns: impl IntoIterator<Item = Expr>) -> Result<LogicalPlan> {
    let columns = columns.into_iter().enumerate().map(|(at, column)| column.alias(format!("(written {})", at + 1)));
    LogicalPlanBuilder::from(input).project(columns).and_then(LogicalPlanBuilder::build).translate()
}

impl Binder<'_> {
    pub(super) fn delete(
        &mut self,
        target: &Target,
        alias: Option<Ident>,
        mut filter: Option<ast::Expr>,
    ) -> Result<(Edit, LogicalPlan)> {
        let old = self.old_rows(target, &target.table, alias)?;
        let Some(condition) = &mut filter else {
            return Ok((Edit::Truncate, numbered(self.old_plan(&old)?, [act(Act::Delete)])?));
        };
        self.bind_condition(&old.scope, 0, condition)?;
        let identity = self.identity(target, &old, false)?;
        let plan = identity.plan(self.filtered(&old, filter)?, Vec::new(), act(Act::Delete))?;
        self.row_edit(target, Some(Command::Delete), false, plan)
    }

    pub(super) fn update(
        &mut self,
        target: &Target,
        alias: Option<Ident>,
        assignments: Vec<Assignment>,
        mut filter: Option<ast::Expr>,
    ) -> Result<(Edit, LogicalPlan)> {
        let old = self.old_rows(target, &target.table, alias)?;
        let stored = self.assignments(target, &old, assignments, (&old.scope, 0))?;
        filter.iter_mut().try_for_each(|condition| self.bind_condition(&old.scope, 0, condition))?;
        let identity = self.identity(target, &old, true)?;
        let rows = self.filtered(&old, filter)?;
        let values = self.new_row(target, stored, Some(&old), rows.schema())?;
        self.row_edit(target, Some(Command::Update), false, identity.plan(rows, values, act(Act::Update))?)
    }

    pub(super) fn bind_condition(&mut self, scope: &Scope, below: usize, condition: &mut ast::Expr) -> Result<()> {
        self.bind_in(scope, below, condition)?;
        self.context.parameters.suggest(condition, &DataType::Boolean);
        Ok(())
    }

    pub(super) fn identity(&mut self, target: &Target, old: &Old, writes_rows: bool) -> Result<Identity> {
        let has_id = writes_rows && target.transaction.has_lineage();
        Ok(Identity {
            file: self.old_hidden(old, Hidden::File)?,
            position: self.old_hidden(old, Hidden::Pos)?,
            row_id: has_id.then(|| self.old_hidden(old, Hidden::RowId)).transpose()?,
        })
    }

    /// The old rows for which a bound condition holds.
    pub(super) fn filtered(&mut self, old: &Old, condition: Option<ast::Expr>) -> Result<LogicalPlan> {
        let rows = self.old_plan(old)?;
        let Some(condition) = condition else { return Ok(rows) };
        let condition = self.plan_expr(condition, rows.schema())?;
        LogicalPlanBuilder::from(rows).filter(condition).and_then(LogicalPlanBuilder::build).translate()
    }

    pub(super) fn row_edit(
        &self,
        target: &Target,
        command: Option<Command>,
        matches_once: bool,
        plan: LogicalPlan,
    ) -> Result<(Edit, LogicalPlan)> {
        Ok((Edit::Rows { command, matches_once, read: self.rows_read(target, &plan)? }, plan))
    }
}
