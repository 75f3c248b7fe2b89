//! Reads a delete file through the table's file format, a span of rows at a time.
//!
//! The reading has counters of its own, so that the funnel's pages and rows stay those of data files.

use std::ops::Range;
use std::sync::Arc;

use nilas_scan::{ColumnReader, Counter, FileReader, Result, Source};

use super::DeleteFile;
use crate::manifest::Format;
use crate::plan::Plan;

/// Long enough to hide the cost of a call, and short enough that a span of longs stays in cache.
const SPAN_ROWS: usize = 1 << 16;

impl DeleteFile {
    /// Where the file can be opened, if it is in the `wanted` format.
    pub(super) fn path(&self, plan: &Plan, wanted: Format) -> Result<String> {
        let path = plan.table.paths.resolve(self.file.recorded_path())?;
        self.file.entry().require(wanted).map_err(|error| error.in_file(&path))?;
        Ok(path)
    }

    pub(super) fn bytes(&self) -> u64 {
        self.file.entry().bytes
    }
}

/// Opens the delete file at `path` for `read`, and names it in any error.
pub(super) fn with_file<T>(plan: &Plan, path: &str, read: impl FnOnce(&dyn FileReader) -> Result<T>) -> Result<T> {
    let scan = &plan.context;
    let own = Arc::new(scan.apart());
    let _asked = Source::expect_whole(path, &own);
    let result = plan.table.parquet.open(path, &own).and_then(|file| read(&*file));
    for counter in [Counter::BytesRead, Counter::Requests, Counter::BytesFetched] {
        scan.count(counter, own.counters.get(counter) as usize);
    }
    scan.count(Counter::DeleteFilesRead, 1);
    result.map_err(|error| error.in_file(path))
}

/// Calls `span` for each span of the file's rows, with a reader for each of `columns`.
pub(super) fn for_each_span(
    plan: &Plan,
    file: &dyn FileReader,
    columns: &[usize],
    mut span: impl FnMut(&mut [Box<dyn ColumnReader>], Range<usize>) -> Result<()>,
) -> Result<()> {
    for (group, &rows) in file.row_groups().iter().enumerate() {
        let _held = file.prefetch(group, columns).started(&plan.context);
        let mut readers = columns.iter().map(|&column| file.column(group, column)).collect::<Result<Vec<_>>>()?;
        (0..rows).step_by(SPAN_ROWS).try_for_each(|start| span(&mut readers, start..rows.min(start + SPAN_ROWS)))?;
    }
    Ok(())
}
