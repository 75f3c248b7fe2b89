//! Binds `OPTIMIZE`, and the procedures of `CALL`.

use std::collections::HashMap;

use arrow::array::Array;
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::ObjectName;
use nilas_exec::Hidden;
use nilas_iceberg::Version;
use nilas_write::Expiry;

use super::rows::numbered;
use crate::bind::history::table_name;
use crate::bind::{Action, Binder, names};
use crate::catalogs::Place;
use crate::error::{Error, Result, Translate};
use crate::sql::write::{Call, Optimize};
use crate::write::{Edit, Work};

const EXPIRE: &str = "expire_snapshots";
const ROLLBACK: &str = "rollback_to_snapshot";

/// Each procedure's parameters, and how many of them may be given by position, which are those that are Spark's.
const PROCEDURES: [(&str, (&[&str], usize)); 2] = [
    (EXPIRE, (&["table", "older_than", "retain_last", "snapshot_ids", "dry_run"], 3)),
    (ROLLBACK, (&["table", "snapshot_id"], 2)),
];

type Arguments = HashMap<&'static str, ScalarValue>;

impl Binder<'_> {
    pub(super) fn optimize(&mut self, optimize: Optimize) -> Result<Action> {
        let Optimize { table, deletes, mut filter, order } = optimize;
        let target = self.target(&table)?;
        if deletes {
            return Ok(self.job(Work::Table(target.transaction, Edit::ConvertDeletes), None));
        }
        let old = self.old_rows(&target, &target.table, None)?;
        filter.iter_mut().try_for_each(|condition| self.bind_condition(&old.scope, 0, condition))?;
        let rows = self.filtered(&old, filter)?;
        let filter = self.rows_read(&target, &rows)?;
        if order.is_empty() {
            return Ok(self.job(Work::Table(target.transaction, Edit::Compact(filter)), None));
        }
        let chosen = target.transaction.choose_files(&filter, true).translate()?;
        let old = self.old_rows(&target, &target.table.read_as(chosen.source()), None)?;
        let mut columns: Vec<_> = (0..old.scope.columns.len()).map(|column| self.old_value(&old, column)).collect();
        if target.transaction.has_lineage() {
            columns.extend([self.old_hidden(&old, Hidden::RowId)?, self.old_hidden(&old, Hidden::LastUpdated)?]);
        }
        let plan = numbered(self.old_plan(&old)?, columns)?;
        Ok(self.job(Work::Table(target.transaction, Edit::Sort(chosen, order)), Some(plan)))
    }

    pub(super) fn call(&mut self, call: Call) -> Result<Action> {
        let (catalog, written) = match call.name.as_slice() {
            [name] => (None, name),
            [system, name] if names::matches(system, "system") => (None, name),
            [catalog, system, name] if names::matches(system, "system") => (Some(catalog), name),
            _ => return Err(Error::invalid(format_args!("no procedure named {}", ObjectName::from(call.name)))),
        };
        let unknown = || names::unknown("procedure", &written.value, PROCEDURES.iter().map(|(name, _)| *name));
        let (name, (parameters, by_position)) =
            names::find(written, PROCEDURES.map(|it| (it.0, it)))?.ok_or_else(unknown)?;
        if let Some(catalog) = catalog {
            let unknown = || Error::invalid(format_args!("no catalog named '{}'", catalog.value));
            let catalog = self.catalog_named(catalog)?.ok_or_else(unknown)?;
            if self.place()?.catalog != catalog {
                self.place = Some(Place { catalog, namespace: Vec::new() });
            }
        }
        let mut given = Arguments::new();
        for (at, (written, value)) in call.arguments.into_iter().enumerate() {
            let parameter = match written {
                Some(written) => names::find(&written, parameters.iter().map(|name| (*name, *name)))?
                    .ok_or_else(|| names::unknown("argument", &written.value, parameters.iter().copied()))?,
                None if at < by_position => parameters[at],
                None => {
                    return Err(Error::invalid(format_args!("{name} takes only {by_position} arguments by position")));
                }
            };
            if given.insert(parameter, self.constant(value).map_err(|error| error.within(parameter))?).is_some() {
                return Err(Error::invalid(format_args!("the argument {parameter} is given twice")));
            }
        }
        let table = given.get("table").and_then(|table| table.try_as_str().flatten());
        let table =
            table.ok_or_else(|| Error::invalid(format_args!("{name} needs a table's name in single quotes")))?;
        let transaction = self.whole_table(&table_name(table)?)?.transaction;
        let edit = match given.get("snapshot_id") {
            _ if name == EXPIRE => Edit::Expire(self.expiry(&given)?),
            Some(id) if self.is_unknown(id) => Edit::Rollback(0),
            Some(id) => Edit::Rollback(integer(id, "snapshot_id")?),
            None => return Err(Error::invalid(format_args!("{name} needs a snapshot_id"))),
        };
        Ok(self.job(Work::Table(transaction, edit), None))
    }

    fn expiry(&self, given: &Arguments) -> Result<Expiry> {
        let mut expiry = Expiry::default();
        for (&name, value) in given.iter().filter(|(_, value)| !self.is_unknown(value)) {
            match (name, value) {
                ("table", _) => {}
                ("older_than", _) if let Version::Time(time) = self.time(value)? => expiry.older_than_ms = Some(time),
                ("retain_last", _) => expiry.retain_last = Some(integer(value, name)?),
                ("dry_run", ScalarValue::Boolean(Some(dry_run))) => expiry.dry_run = *dry_run,
                ("snapshot_ids", ScalarValue::List(list)) if list.is_valid(0) && list.value_length(0) > 0 => {
                    let ids = list.value(0);
                    let id = |at| integer(&ScalarValue::try_from_array(&ids, at).translate()?, name);
                    expiry.snapshot_ids = (0..ids.len()).map(id).collect::<Result<_>>()?;
                }
                ("snapshot_ids", _) => {
                    return Err(Error::invalid("snapshot_ids takes a list of ids, such as [12, 34]"));
                }
                _ => return Err(Error::invalid(format_args!("{name} takes true or false, without quotes"))),
            }
        }
        Ok(expiry)
    }
}

fn integer(value: &ScalarValue, name: &str) -> Result<i64> {
    let number = value.to_string().parse().ok().filter(|_| !value.data_type().is_floating());
    number.ok_or_else(|| Error::invalid(format_args!("{name} takes a whole number, not {value}")))
}
