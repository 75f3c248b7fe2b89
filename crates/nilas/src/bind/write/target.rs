//! Finds the table that a statement changes, and pins the snapshot that the whole statement sees of it.

use datafusion::common::Column;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::sqlparser::ast::{Ident, ObjectName, TableAlias, TableWithJoins};
use nilas_exec::{Hidden, OpenTable};
use nilas_scan::Condition;
use nilas_write::{Resources, Transaction};

use crate::bind::from::placeholder_table;
use crate::bind::history::BRANCH;
use crate::bind::namespaces::{Listed, is_own};
use crate::bind::query::select_all;
use crate::bind::scope::Scope;
use crate::bind::{Binder, names};
use crate::catalogs::Place;
use crate::error::{Error, Result, Translate};

/// A table that is open for one change.
pub(super) struct Target {
    pub(super) transaction: Transaction,
    /// What the transaction started from.
    pub(super) table: OpenTable,
    place: Place,
    name: String,
}

/// The rows of a target, as one relation of the statement.
pub(super) struct Old {
    pub(super) relation: usize,
    pub(super) scope: Scope,
}

impl Binder<'_> {
    /// The table that `written` means, or the branch of one, as in `orders.branch_audit`.
    pub(super) fn target(&mut self, written: &ObjectName) -> Result<Target> {
        let missing = match self.listed_target(written) {
            Ok(listed) => return self.open_target(listed, None),
            Err(missing) => missing,
        };
        let Some((table, branch)) = self.as_ref_of_table(written, &[BRANCH])? else { return Err(missing) };
        let listed = self.listed_target(&table).map_err(|_| missing)?;
        self.open_target(listed, Some(&branch))
    }

    /// The same for a statement that cannot be limited to a branch.
    pub(super) fn whole_table(&mut self, written: &ObjectName) -> Result<Target> {
        let listed = self.listed_target(written)?;
        self.open_target(listed, None)
    }

    fn listed_target(&mut self, written: &ObjectName) -> Result<Listed> {
        let parts = names::parts(written)?;
        let read_only = |what: &str| {
            Error::unsupported(format_args!("{what} is read-only: writing to anything but a table of a catalog"))
        };
        let Some((name, before)) = parts.split_last().filter(|(name, _)| name.quote_style != Some('\'')) else {
            return Err(read_only("a table at a path"));
        };
        if is_own(before)
            && let Some((name, _)) = self.find_entry(name)?
        {
            return Err(read_only(&format!("'{name}'")));
        }
        match self.find_listed(before, name)? {
            Some(listed) => Ok(listed),
            None => Err(self.unlisted(before, name)?.unwrap_or_else(|| self.unknown_table(written))),
        }
    }

    fn open_target(&mut self, listed: Listed, branch: Option<&str>) -> Result<Target> {
        let Listed { place, name, table, .. } = listed;
        let opened = Transaction::open(self.address(&place, &name)?, self.resources(), branch).translate()?;
        let transaction =
            opened.ok_or_else(|| Error::invalid(format_args!("the table {place}.{name} was just dropped")))?;
        let table = table.read_as(transaction.table());
        if branch.is_none() {
            let same = self.listed.values_mut().flatten().filter(|listed| listed.table.place() == table.place());
            same.for_each(|listed| listed.table = table.clone());
        }
        Ok(Target { transaction, table, place, name })
    }

    pub(in crate::bind) fn address(&self, place: &Place, name: &str) -> Result<nilas_write::Target> {
        let catalog = self.catalog.catalogs.require(&place.catalog)?;
        Ok(nilas_write::Target { catalog, namespace: place.namespace.clone(), name: name.to_owned() })
    }

    pub(super) fn resources(&self) -> Resources {
        self.catalog.engine.resources(self.context.state, &self.stop)
    }

    /// Adds the relation that reads `table`, under the target's name.
    pub(super) fn old_rows(&mut self, target: &Target, table: &OpenTable, alias: Option<Ident>) -> Result<Old> {
        self.grow(1)?;
        let prefix = [vec![target.place.catalog.clone()], target.place.namespace.clone()].concat();
        let found = self.found(target.name.clone(), prefix, table.clone())?;
        let alias = alias.map(|name| TableAlias { explicit: true, name, columns: Vec::new(), at: None });
        let (relation, _) = self.add_table(found, alias)?;
        self.label_scan(relation)?;
        Ok(Old {
            relation,
            scope: Scope { relations: vec![relation], columns: self.relations[relation].columns.clone() },
        })
    }

    /// One of the table's own columns.
    pub(super) fn old_value(&self, old: &Old, column: usize) -> Expr {
        Expr::Column(Column::from(self.relations[old.relation].schema.qualified_field(column)))
    }

    /// A hidden column, which the relation returns from now on.
    pub(super) fn old_hidden(&mut self, old: &Old, hidden: Hidden) -> Result<Expr> {
        if old.scope.columns.iter().any(|column| *column.name == *hidden.name()) {
            return Err(Error::unsupported(format_args!(
                "changing the rows of a table with a column {}",
                hidden.name()
            )));
        }
        let column = self.reveal(old.relation, hidden)?;
        self.label_scan(old.relation)?;
        Ok(self.old_value(old, column))
    }

    /// The relation's plan. It comes after all that may name a hidden column.
    pub(super) fn old_plan(&mut self, old: &Old) -> Result<LogicalPlan> {
        let hidden = &self.relations[old.relation].schema.fields()[old.scope.columns.len()..];
        if hidden.iter().any(|field| field.name() == Hidden::Deleted.name()) {
            return Err(Error::invalid("_deleted cannot be named of the table that a statement changes"));
        }
        self.plan_bound(select_all(TableWithJoins { relation: placeholder_table(old.relation), joins: vec![] }))
    }

    /// The rows of the target that `plan` depends on.
    pub(super) fn rows_read(&self, target: &Target, plan: &LogicalPlan) -> Result<Condition> {
        match self.context.parameters.describing {
            true => Ok(Condition::Unknown),
            false => nilas_exec::rows_read(plan, &target.table, self.context.state).translate(),
        }
    }
}
