//! Hands a plan's rows to a transaction, as new rows and as the positions of rows to delete.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::{AsArray, BooleanArray, Int8Array, RecordBatch};
use arrow::compute::{FilterBuilder, filter_record_batch};
use arrow::datatypes::{Field, Int8Type, Schema};
use datafusion::common::{exec_datafusion_err, exec_err};
use datafusion::error::Result;
use nilas_write::{DeleteWriter, Files, Positions, RowOptions, RowWriter, Transaction};

use super::convert::{UTC, convert};
use super::{Feed, external};

/// What becomes of one row of a plan for [`Feed::changes`]. NULL passes a row over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    /// The old row matched a source row, and stays as it is.
    Keep,
    /// The new values are added.
    Insert,
    /// The new values take the old row's place.
    Update,
    /// The old row is deleted.
    Delete,
}

/// The rows that a statement changed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    /// New rows.
    pub inserted: u64,
    /// Rows that got new values.
    pub updated: u64,
    /// Rows that are gone.
    pub deleted: u64,
}

impl Feed {
    /// Counts the plan's rows.
    pub fn count(&self) -> Result<u64> {
        let rows = AtomicU64::new(0);
        self.each(|batch| {
            rows.fetch_add(batch.num_rows() as u64, Relaxed);
            Ok(())
        })?;
        Ok(rows.into_inner())
    }

    /// Writes the plan's rows, which have the table's columns and then any that `options` ask for.
    pub fn rows(&self, transaction: &Transaction, options: RowOptions) -> Result<Files> {
        let writer = transaction.rows(options).map_err(external)?;
        self.each(|batch| write(&writer, transaction.schema(), &batch))?;
        writer.finish().map_err(external)
    }

    /// Applies rows that end in `_file`, `_pos` and an [`Act`]. Before those come the new values with their lineage,
    /// unless the plan only deletes.
    ///
    /// With `matches_once`, an old row that comes twice is an error.
    pub fn changes(&self, transaction: &Transaction, matches_once: bool) -> Result<(Positions, Files, Counts)> {
        let file = self.plan.schema().fields().len() - 3;
        let options = RowOptions { lineage: transaction.has_lineage(), order: Vec::new() };
        let writer = (file > 0).then(|| transaction.rows(options)).transpose().map_err(external)?;
        let (deleted, matched, updated) = (transaction.deletes(), transaction.deletes(), AtomicU64::new(0));
        self.each(|batch| {
            let acts: &Int8Array = batch.column(file + 2).as_primitive::<Int8Type>();
            let among = |wanted: &[Act]| BooleanArray::from_unary(acts, |act| wanted.iter().any(|it| *it as i8 == act));
            let note = |set: &DeleteWriter, rows: BooleanArray| -> Result<u64> {
                let rows = FilterBuilder::new(&rows).optimize().build();
                set.delete(&rows.filter(batch.column(file))?, &rows.filter(batch.column(file + 1))?).map_err(external)
            };
            if matches_once && note(&matched, among(&[Act::Keep, Act::Update, Act::Delete]))? > 0 {
                return exec_err!("more than one source row matches the same row of the target; nothing was changed");
            }
            note(&deleted, among(&[Act::Update, Act::Delete]))?;
            updated.fetch_add(among(&[Act::Update]).true_count() as u64, Relaxed);
            let Some(writer) = &writer else { return Ok(()) };
            let values = batch.project(&Vec::from_iter(0..file))?;
            write(writer, transaction.schema(), &filter_record_batch(&values, &among(&[Act::Insert, Act::Update]))?)
        })?;
        let added = writer.map(|writer| writer.finish()).transpose().map_err(external)?.unwrap_or_default();
        let (deleted, updated) = (deleted.finish(), updated.into_inner());
        let counts = Counts { inserted: added.rows() - updated, updated, deleted: deleted.rows() - updated };
        Ok((deleted, added, counts))
    }
}

/// Most plans give the table's types already. That of `CREATE TABLE AS` is made before there is a table.
fn write(writer: &RowWriter, table: &Schema, batch: &RecordBatch) -> Result<()> {
    if batch.num_rows() == 0 {
        return Ok(());
    }
    let (given, mut columns, _) = batch.clone().into_parts();
    for (values, field) in columns.iter_mut().zip(table.fields()) {
        *values = convert(values, field.data_type(), UTC)
            .map_err(|why| exec_datafusion_err!("in the column '{}': {why}", field.name()))?;
    }
    let fields = table.fields().iter().chain(given.fields().iter().skip(table.fields().len()));
    let schema = Schema::new(fields.map(|field| Field::clone(field)).collect::<Vec<_>>());
    writer.write(&RecordBatch::try_new(schema.into(), columns)?).map_err(external)
}
