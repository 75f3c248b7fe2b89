//! One data file of a scan. Whatever is wrong with it is reported only once the scan needs it.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::{DataType, Schema};
use nilas_scan::{
    Binding, Bucket, Condition, Counter, Deletes, Error, FileFormat, FileTask, Hidden, Lineage, Result, Summary,
};

use crate::binding::{Binder, field_id};
use crate::layout;
use crate::manifest::Format;
use crate::plan::{File, Plan};

/// The reserved id of the column `_row_id`.
pub const ROW_ID: i32 = 2_147_483_540;
/// The reserved id of the column `_last_updated_sequence_number`.
pub const LAST_UPDATED: i32 = 2_147_483_539;

pub(crate) struct Task {
    plan: Arc<Plan>,
    file: File,
    path: Result<String>,
    positions: OnceLock<Result<Deletes>>,
}

impl Task {
    pub(crate) fn new(plan: Arc<Plan>, file: File) -> Self {
        Self { path: plan.table.paths.resolve(file.recorded_path()), plan, file, positions: OnceLock::new() }
    }

    /// Its deleted positions, which are loaded once.
    fn positions(&self) -> &Result<Deletes> {
        self.positions.get_or_init(|| match self.plan.deletes_for(&self.file)? {
            Some(index) => index.positions(&self.plan, &self.file),
            None => Ok(Deletes::default()),
        })
    }

    fn binder(&self) -> Binder<'_> {
        Binder { table: &self.plan.table, data: Some(&self.file) }
    }
}

impl FileTask for Task {
    fn path(&self) -> &str {
        self.path.as_deref().unwrap_or(self.recorded_path())
    }

    fn recorded_path(&self) -> &str {
        self.file.recorded_path()
    }

    fn format(&self) -> Result<&dyn FileFormat> {
        self.file.entry().require(Format::Parquet).map_err(|error| error.in_file(self.path()))?;
        self.path.as_ref().map_err(Error::clone)?;
        Ok(&*self.plan.table.parquet)
    }

    fn rows(&self) -> Option<u64> {
        self.file.entry().rows()
    }

    fn bytes(&self) -> Option<u64> {
        Some(self.file.entry().bytes).filter(|&bytes| bytes != 0)
    }

    fn likely_ranges(&self, columns: &[usize]) -> Vec<Range<u64>> {
        layout::likely_ranges(&self.file, self.plan.table.metadata.schemas.current(), columns)
    }

    fn ruled_out(&self, condition: &Condition) -> bool {
        self.plan.partition_rules_out(condition, &self.file)
            || self.plan.bounds_rule_out(condition, &self.file.open.manifest, self.file.entry())
    }

    fn summary(&self, column: usize) -> Summary {
        let Some(field) = self.plan.table.metadata.schemas.current().get(column) else { return Summary::UNKNOWN };
        let measured = self.file.open.manifest.summary(self.file.entry(), field);
        let allowed = self.file.partition().summary(field.id);
        // A stray file that lacks the column still takes its partition value.
        if self.file.strays(field) { measured.or(&allowed) } else { measured.and(&allowed) }
    }

    fn buckets(&self, column: usize) -> Vec<Bucket> {
        let field = self.plan.table.metadata.schemas.current().get(column);
        field
            .filter(|field| !self.file.strays(field))
            .map_or(Vec::new(), |field| self.file.partition().buckets(field.id))
    }

    fn bind(&self, stored: &Schema, column: usize) -> Result<Binding> {
        self.binder().column(stored.fields(), column).map_err(|error| error.in_file(self.path()))
    }

    fn lineage(&self, stored: &Schema, hidden: Hidden) -> Result<Lineage> {
        let (id, first, step) = match hidden {
            Hidden::RowId => (ROW_ID, self.file.first_row_id(), 1),
            _ => (LAST_UPDATED, Some(self.file.sequence()?), 0),
        };
        let column = stored.fields().iter().position(|field| field_id(field) == Some(id));
        if column.is_some_and(|column| stored.field(column).data_type() != &DataType::Int64) {
            return Err(
                Error::damaged(format!("its column {} does not hold longs", hidden.name())).in_file(self.path())
            );
        }
        Ok(Lineage { first, step, stored: column })
    }

    fn live_rows(&self) -> Result<Option<u64>> {
        let Some(rows) = self.rows() else { return Ok(None) };
        let Some(index) = self.plan.deletes_for(&self.file)? else { return Ok(Some(rows)) };
        if !index.equality(&self.plan, &self.file)?.0.is_empty() {
            return Ok(None);
        }
        let deleted = index.positions(&self.plan, &self.file)?.positions;
        Ok(Some(rows - deleted.map_or(0, |set| set.count_in(0..rows))))
    }

    fn load_deletes_early(&self) {
        self.positions();
    }

    fn deletes(&self, stored: &Schema) -> Result<Deletes> {
        let Some(index) = self.plan.deletes_for(&self.file)? else { return Ok(Deletes::default()) };
        let mut deletes = self.positions().clone()?;
        let (sets, pruned) = index.equality(&self.plan, &self.file)?;
        self.plan.context.count(Counter::KeyIndexesPruned, pruned);
        for set in sets {
            let keys = set.bind(&self.binder(), stored.fields()).map_err(|error| error.in_file(self.path()))?;
            set.add_to(&mut deletes, &self.plan, keys, self.file.sequence()?)?;
        }
        Ok(deletes)
    }
}
