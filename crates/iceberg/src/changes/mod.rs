//! The rows that leave and enter a table between two snapshots.
//!
//! A row is known here by its file and position, so one that was copied to a new file is among both. Whoever wants
//! the net change cancels equal rows. `steps` leaves compactions out, `pair` finds the files that differ between
//! two snapshots, and `struck` finds the rows that new deletes take from a file that both have.

mod pair;
mod steps;
mod struck;

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use nilas_scan::{Condition, Context, Counter, FileGroup, Hidden, Result, Switch, Table, TableSize};

use self::pair::Pair;
use crate::metadata::Point;
use crate::plan::{self, Plan};
use crate::table::State;

/// The rows that left a table, or those that entered it.
pub struct ChangedRows {
    /// Any state of the table, with the schema that all steps share.
    table: Arc<State>,
    /// For each step, the state that has the rows, and the one that lacks them.
    steps: Vec<[Arc<State>; 2]>,
    compactions_skipped: usize,
}

/// The rows that leave the table on the way from one point to another, and those that enter it.
pub(crate) fn between(table: &State, from: &Point, to: &Point, context: &Context) -> Result<[ChangedRows; 2]> {
    let history = &table.metadata.history;
    let table = Arc::new(table.at(&Point { snapshot: None, schema: steps::shared_schema(from, to) })?);
    let (from, to) = (from.snapshot.clone(), to.snapshot.clone());
    let (steps, compactions_skipped) = match context.on(Switch::CompactionSkipping) {
        true => steps::around_compactions(history, from, to),
        false => (vec![[from, to]], 0),
    };
    let state = |snapshot| table.at(&Point { snapshot, schema: None }).map(Arc::new);
    let left = steps.into_iter().map(|[start, end]| Ok([state(start)?, state(end)?])).collect::<Result<Vec<_>>>()?;
    let entered = left.iter().map(|[start, end]| [end.clone(), start.clone()]).collect();
    Ok([
        ChangedRows { table: table.clone(), steps: left, compactions_skipped },
        ChangedRows { table, steps: entered, compactions_skipped },
    ])
}

impl ChangedRows {
    /// Whether manifests prove that there are no rows. It reads them until it finds a file that may have some.
    pub fn is_empty(&self, context: &Arc<Context>) -> Result<bool> {
        if !context.on(Switch::ChangePruning) {
            return Ok(false);
        }
        let plan = |table| plan_of(table, &Arc::new(Condition::And(Vec::new())), context);
        for [here, there] in &self.steps {
            if Pair::new(plan(here)?, plan(there)?).has_files()? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn plan_of(table: &Arc<State>, condition: &Arc<Condition>, context: &Arc<Context>) -> Result<Arc<Plan>> {
    Ok(Plan::new(table.clone(), table.manifest_list(context)?, condition.clone(), context.clone()))
}

impl Table for ChangedRows {
    fn schema(&self) -> &SchemaRef {
        &self.table.metadata.arrow
    }

    fn hidden(&self) -> &[Hidden] {
        &[]
    }

    fn is_remote(&self) -> bool {
        self.table.is_remote()
    }

    /// A guess: the rows of the manifests, of data or of deletes, that make the difference.
    fn size(&self, context: &Arc<Context>) -> Result<TableSize> {
        let mut rows = Some(0u64);
        for [here, there] in &self.steps {
            let (here, there) = (here.manifest_list(context)?, there.manifest_list(context)?);
            let (data, deletes) = (pair::unshared(&here, &there, false), pair::unshared(&there, &here, true));
            let listings =
                data.iter().map(|&at| &here.manifests[at]).chain(deletes.iter().map(|&at| &there.manifests[at]));
            rows = listings.fold(rows, |sum, listing| sum?.checked_add(listing.live_rows?));
        }
        Ok(TableSize { rows, exact: false })
    }

    fn plan(&self, condition: &Arc<Condition>, context: &Arc<Context>) -> Result<Vec<Box<dyn FileGroup>>> {
        context.count(Counter::CompactionsSkipped, self.compactions_skipped);
        let plan = |table| plan_of(table, condition, context);
        let mut groups = Vec::new();
        for [here, there] in &self.steps {
            groups.extend(match context.on(Switch::ChangePruning) {
                true => Pair::new(plan(here)?, plan(there)?).groups().into_iter().map(|it| Box::new(it) as _).collect(),
                // Each side is then a whole snapshot, and all the rows that they share cancel.
                false => plan::groups(plan(here)?),
            });
        }
        Ok(groups)
    }
}

impl fmt::Debug for ChangedRows {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("ChangedRows").field(&nilas_scan::redact(&self.table.file)).field(&self.steps.len()).finish()
    }
}
