//! Scans single data files: to copy their live rows, and to find the positions of their deleted ones.

use std::fmt;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Int64Type, Schema, SchemaRef};
use nilas_iceberg::inventory::ListedFile;
use nilas_scan::{Condition, Context, FileGroup, FileTask, Hidden, Request, Scan, Step, Table, TableSize};
use roaring::RoaringTreemap;

use crate::rows::Layout;
use crate::workspace::in_parallel;
use crate::{Committed, Files, Result, RowOptions, RowWriter, Transaction, deletes};

/// Files whose rows are written together, each with any positions to leave out.
pub(crate) type Job = Vec<(ListedFile, Option<RoaringTreemap>)>;

impl Transaction {
    /// Replaces every equality delete by position deletes, and commits that. No data file is rewritten.
    pub fn convert_equality_deletes(self) -> Result<Committed> {
        let inventory = self.base.inventory(&self.workspace)?;
        let struck = in_parallel(inventory.data_files()?, self.workspace.resources.threads, |file| {
            if !file.has_equality_deletes()? {
                return Ok(None);
            }
            let mut deleted = RoaringTreemap::new();
            self.scan(&file, false, &[Hidden::Pos, Hidden::Deleted], |batch| {
                let positions = batch.column(0).as_primitive::<Int64Type>().values();
                deleted.extend(batch.column(1).as_boolean().values().set_indices().map(|row| positions[row] as u64));
                Ok(())
            })?;
            Ok((deleted != deletes::earlier(&file)?).then_some((deleted, file)))
        })?;
        self.commit_delta(&self.conversion(&inventory, struck.into_iter().flatten().collect())?)
    }

    /// Copies live rows with their lineage. Each job keeps its rows in order, so their bounds stay as tight.
    pub(crate) fn copy(&self, jobs: Vec<Job>) -> Result<Files> {
        if jobs.is_empty() {
            return Ok(Files::default());
        }
        let threads = self.workspace.resources.threads;
        let mut layout =
            Layout::new(&self.base.document, &self.workspace, RowOptions { lineage: true, order: Vec::new() })?;
        layout.threads = (threads / jobs.len()).max(1);
        layout.parquet.threads = layout.threads;
        // A job is about one file's worth, and a little more must not leave a tiny second one.
        layout.target_bytes = layout.target_bytes.saturating_add(layout.target_bytes / 3);
        let layout = Arc::new(layout);
        let lineage: &[_] = if self.has_lineage() { &[Hidden::RowId, Hidden::LastUpdated] } else { &[] };
        let written = in_parallel(jobs, threads, |job| {
            let writer = RowWriter::new(layout.clone());
            for (file, left_out) in job {
                let hidden = Vec::from_iter(lineage.iter().copied().chain(left_out.as_ref().map(|_| Hidden::Pos)));
                self.scan(&file, true, &hidden, |mut batch| {
                    if let Some(left_out) = &left_out {
                        let positions = batch.remove_column(batch.num_columns() - 1);
                        let stays = BooleanArray::from_unary(positions.as_primitive::<Int64Type>(), |at| {
                            !left_out.contains(at as u64)
                        });
                        batch = filter_record_batch(&batch, &stays)?;
                    }
                    writer.write(&batch)
                })?;
            }
            writer.finish()
        })?;
        Ok(Files(written.into_iter().flat_map(|files| files.0).collect()))
    }

    /// Gives `take` the file's rows in order: the table's `columns` if they are wanted, and then `hidden`.
    fn scan(
        &self,
        file: &ListedFile,
        columns: bool,
        hidden: &[Hidden],
        mut take: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let own = self.schema().fields();
        let first = if columns { 0 } else { own.len() };
        let fields = own[first..].iter().cloned().chain(hidden.iter().map(|hidden| Arc::new(hidden.field())));
        let table = OneFile { file: file.clone(), schema: self.schema().clone(), hidden: hidden.into() };
        let request = Request {
            table: Arc::new(table),
            hidden: hidden.into(),
            projection: (first..own.len() + hidden.len()).collect(),
            schema: Arc::new(Schema::new(Vec::from_iter(fields))),
            filters: Vec::new(),
            runtime: None,
            lead: None,
            limit: None,
        };
        let mut scanner = Scan::new(request, self.workspace.context().clone()).scanner();
        loop {
            self.workspace.check_cancelled()?;
            match scanner.step()? {
                Step::Batch(batch) => take(batch)?,
                Step::Working => {}
                Step::Done => return Ok(()),
            }
        }
    }
}

/// One file of a table. It shares the indexes of deletes with the others of its inventory.
#[derive(Clone)]
struct OneFile {
    file: ListedFile,
    schema: SchemaRef,
    hidden: Vec<Hidden>,
}

impl Table for OneFile {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn hidden(&self) -> &[Hidden] {
        &self.hidden
    }

    fn is_remote(&self) -> bool {
        nilas_scan::is_remote(self.file.path())
    }

    fn size(&self, _context: &Arc<Context>) -> nilas_scan::Result<TableSize> {
        Ok(TableSize { rows: self.file.rows().ok(), exact: false })
    }

    fn plan(
        &self,
        _condition: &Arc<Condition>,
        _context: &Arc<Context>,
    ) -> nilas_scan::Result<Vec<Box<dyn FileGroup>>> {
        Ok(vec![Box::new(self.clone())])
    }
}

impl FileGroup for OneFile {
    fn files(self: Box<Self>) -> nilas_scan::Result<Vec<Box<dyn FileTask>>> {
        Ok(vec![self.file.task()])
    }
}

impl fmt::Debug for OneFile {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("OneFile").field(&nilas_scan::redact(self.file.path())).finish()
    }
}
