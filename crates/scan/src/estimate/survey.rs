//! Picks the few manifests, files and row groups that stand for a table, however large it is.

use std::sync::Arc;

use arrow::array::ArrayRef;
use nilas_kernels::RowMask;

use super::spread;
use crate::{
    Binding, Condition, Context, Counter, Error, FileReader, FileTask, Result, Source, Summary, Table, repeat,
};

/// The first and the last give the span of a key that grows with the table. The scan finds them all in the cache.
const MAX_MANIFESTS: usize = 3;
const MAX_FILES: usize = 4;

/// Enough to tell within a few percent how many row groups a filter rules out.
const MAX_ROW_GROUPS: usize = 48;

pub(super) struct Survey {
    /// The table's live rows.
    pub(super) rows: f64,
    /// The rows of the files that the table's metadata does not rule out.
    pub(super) rows_in_kept_files: f64,
    pub(super) kept_files: f64,
    /// Some row groups of those files, in the table's order. None is empty.
    pub(super) groups: Vec<RowGroup>,
    /// Whether each read takes a request, so that one row group must stand for all.
    pub(super) is_remote: bool,
}

pub(super) struct RowGroup {
    file: Arc<File>,
    index: usize,
    pub(super) rows: usize,
}

struct File {
    task: Box<dyn FileTask>,
    reader: Arc<dyn FileReader>,
    /// The table's own columns. Those after them are hidden ones.
    columns: usize,
    context: Arc<Context>,
}

impl Survey {
    pub(super) fn take(table: &dyn Table, condition: &Arc<Condition>, context: &Arc<Context>) -> Result<Self> {
        let size = table.size(context)?;
        let manifests = table.plan(condition, context)?;
        let kept_manifests = manifests.len();
        let mut tasks = Vec::new();
        for manifest in spread(manifests, MAX_MANIFESTS) {
            tasks.extend(manifest.files()?);
        }
        let count = |counter| context.counters.get(counter) as f64;
        let scale = (kept_manifests as f64 / MAX_MANIFESTS as f64).max(1.0);
        // The manifests that were not read may hold a file, though these hold none.
        let kept_here = (tasks.len() as f64).max(if scale > 1.0 { 0.5 } else { 0.0 });
        let kept_files = kept_here * scale;
        let kept_share = kept_here / count(Counter::Files).max(1.0)
            * (1.0 - count(Counter::ManifestsPruned) / count(Counter::Manifests).max(1.0));
        let recorded: Option<f64> = tasks.iter().map(|task| task.rows().map(|rows| rows as f64)).sum();

        let columns = table.schema().fields().len();
        let open = |task: Box<dyn FileTask>| {
            let reader = task.format().and_then(|format| format.open(task.path(), context)).ok()?;
            Some(Arc::new(File { task, reader, columns, context: context.clone() }))
        };
        let tasks = spread(tasks, MAX_FILES);
        let _asked: Vec<_> =
            tasks.iter().map(|task| Source::expect_footer(task.path(), task.bytes(), context)).collect();
        let files: Vec<_> = tasks.into_iter().filter_map(open).collect();
        let opened_rows: f64 = files.iter().flat_map(|file| file.reader.row_groups()).map(|&rows| rows as f64).sum();

        let listed = size.rows.map(|rows| rows as f64);
        let (rows, rows_in_kept_files) = match (recorded, listed) {
            (Some(_), Some(rows)) if kept_share >= 1.0 => (rows, rows),
            (Some(recorded), Some(rows)) if scale > 1.0 => (rows, (recorded * scale).max(rows * kept_share).min(rows)),
            (Some(recorded), Some(rows)) => (rows, recorded.min(rows)),
            _ if files.is_empty() && kept_files > 0.0 => return Err(Error::invalid("no file could be opened")),
            _ => {
                let kept = recorded.map_or(opened_rows / files.len().max(1) as f64 * kept_files, |rows| rows * scale);
                (if kept_share > 0.0 { kept / kept_share } else { listed.unwrap_or(0.0) }, kept)
            }
        };
        let groups = files.iter().flat_map(|file| {
            let groups = spread(file.reader.row_groups().iter().enumerate(), MAX_ROW_GROUPS / files.len());
            groups.into_iter().map(|(index, &rows)| RowGroup { file: file.clone(), index, rows })
        });
        Ok(Self {
            rows,
            rows_in_kept_files,
            kept_files,
            is_remote: table.is_remote(),
            groups: groups.filter(|group| group.rows != 0).collect(),
        })
    }
}

impl RowGroup {
    fn binding(&self, column: usize) -> Option<Binding> {
        let File { task, reader, columns, .. } = &*self.file;
        (column < *columns).then(|| task.bind(reader.schema(), column).ok())?
    }

    fn stored(&self, column: usize) -> Option<usize> {
        match self.binding(column)? {
            Binding::Stored(stored, _) => Some(stored),
            Binding::Constant(_) => None,
        }
    }

    /// Whether the column has one value in the whole file, as a partition column has.
    pub(super) fn is_constant(&self, column: usize) -> bool {
        matches!(self.binding(column), Some(Binding::Constant(_)))
    }

    pub(super) fn summary(&self, column: usize) -> Summary {
        match self.binding(column) {
            Some(Binding::Stored(stored, adapter)) if adapter.keeps_values() => {
                self.file.reader.summary(self.index, stored)
            }
            Some(Binding::Constant(value)) => Summary::constant(&value),
            _ => Summary::UNKNOWN,
        }
    }

    /// The rows that are not NULL, or all of them if that is not recorded.
    pub(super) fn valid_rows(&self, column: usize) -> f64 {
        let nulls = self.stored(column).and_then(|stored| self.file.reader.null_count(self.index, stored));
        (self.rows as u64).saturating_sub(nulls.unwrap_or(0)) as f64
    }

    pub(super) fn dictionary_len(&self, column: usize) -> Option<usize> {
        self.file.reader.dictionary_len(self.index, self.stored(column)?)
    }

    pub(super) fn stored_bytes(&self, column: usize) -> u64 {
        self.stored(column).map_or(0, |stored| self.file.reader.stored_bytes(self.index, stored))
    }

    /// The values of the set rows, deleted or not; `None` if they cannot be read.
    pub(super) fn read(&self, column: usize, mask: &RowMask) -> Option<ArrayRef> {
        match self.binding(column)? {
            Binding::Stored(stored, adapter) => {
                let _held = self.file.reader.prefetch(self.index, &[stored]).started(&self.file.context);
                adapter.apply(self.file.reader.column(self.index, stored).ok()?.read(0, mask).ok()?).ok()
            }
            Binding::Constant(value) => repeat(&value, mask.count()).ok(),
        }
    }
}
