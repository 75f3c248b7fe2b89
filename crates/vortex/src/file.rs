//! Vortex behind the scan's reader interface.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::SchemaRef;
use nilas_scan::{ColumnReader, Context, ErrorKind, FileFormat, FileReader, Prefetch, Result, Source, Summary};
use vortex::file::{MAGIC_BYTES, VORTEX_FILE_EXTENSION};

use crate::column::{GroupColumn, Loaded};
use crate::dictionary::Dictionary;
use crate::error::guarded;
use crate::footer::{Column, Footer};
use crate::input::Input;
use crate::layout::{Chunk, Segment, rows_of};
use crate::shared::Shared;
use crate::stored::Stored;
use crate::zones::Zones;

/// The Vortex file format.
#[derive(Clone, Copy, Debug, Default)]
pub struct Vortex;

impl FileFormat for Vortex {
    fn open(&self, path: &str, context: &Arc<Context>) -> Result<Arc<dyn FileReader>> {
        let source = Source::open(path, context)?;
        let footer = Footer::of(&source, context).map_err(|error| error.in_file(path))?;
        let input = Arc::new(Input { source, context: context.clone(), segments: footer.stored.segment_map().clone() });
        let states = footer.columns.iter().map(|_| ColumnState::default()).collect();
        Ok(Arc::new(VortexFile(Arc::new(Open { input, footer, states }))))
    }

    fn name(&self) -> &str {
        "Vortex"
    }

    fn extensions(&self) -> &[&str] {
        &[VORTEX_FILE_EXTENSION]
    }

    fn magic(&self) -> &[u8] {
        &MAGIC_BYTES
    }
}

struct VortexFile(Arc<Open>);

struct Open {
    input: Arc<Input>,
    footer: Arc<Footer>,
    states: Vec<ColumnState>,
}

/// What the row groups of one scan share of a column.
#[derive(Default)]
pub(crate) struct ColumnState {
    pub(crate) chunks: Shared<Loaded>,
    dictionaries: Shared<Dictionary>,
    zones: OnceLock<Option<Arc<Option<Zones>>>>,
}

/// One column of an open file.
#[derive(Clone)]
pub(crate) struct FileColumn {
    file: Arc<Open>,
    index: usize,
}

impl FileColumn {
    pub(crate) fn input(&self) -> &Arc<Input> {
        &self.file.input
    }

    pub(crate) fn described(&self) -> &Column {
        &self.file.footer.columns[self.index]
    }

    pub(crate) fn state(&self) -> &ColumnState {
        &self.file.states[self.index]
    }

    /// One of the column's dictionaries, read once for all the row groups under it.
    pub(crate) fn dictionary(&self, index: usize) -> Result<Arc<Dictionary>> {
        let part = &self.described().chunks()?.dictionaries[index].part;
        self.state().dictionaries.get(index, || {
            let encoded = Stored::open(self.input(), part)?.slice(0..rows_of(&part.layout))?;
            Dictionary::new(self.input(), &self.described().kind, encoded)
        })
    }

    /// The bytes of a chunk or a dictionary, in proportion to how many of its rows are among `rows`.
    pub(crate) fn share_of_bytes(&self, chunk: &Chunk, rows: &Range<usize>) -> u64 {
        let share = |Segment { id, rows: own, .. }: &Segment| {
            let bytes = self.input().range(*id).map_or(0, |range| range.end - range.start);
            let common = own.end.min(rows.end).saturating_sub(own.start.max(rows.start));
            (bytes as f64 * common as f64 / own.len().max(1) as f64) as u64
        };
        chunk.segments.iter().map(share).sum()
    }

    /// Runs `work`, and names the file and the column in an error of reading. A predicate's own error stays as it is.
    pub(crate) fn blamed<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        guarded(work).map_err(|error| match error.kind() {
            ErrorKind::Invalid => error,
            _ => {
                let name = self.described().kind.field.name();
                error.at(format_args!("column \"{name}\"")).in_file(self.input().source.path())
            }
        })
    }

    /// What the file's statistics say of `rows`.
    pub(crate) fn summary(&self, rows: &Range<usize>) -> Summary {
        let mut summary = self.zones().map_or(Summary::UNKNOWN, |zones| zones.summary(rows));
        summary.may_have_null &= self.described().kind.field.is_nullable();
        summary
    }

    /// The column's statistics. Those that cannot be read are done without.
    fn zones(&self) -> Option<&Zones> {
        let Input { source, context, .. } = &**self.input();
        let load = || {
            let zones = guarded(|| self.read_zones())?;
            let bytes = zones.as_ref().map_or(0, Zones::memory_size);
            Ok((zones, bytes))
        };
        let cached =
            || context.cache.get_or_load(vec![source.identity().clone()], &self.index.to_le_bytes(), load).ok();
        self.state().zones.get_or_init(cached).as_deref()?.as_ref()
    }

    fn read_zones(&self) -> Result<Option<Zones>> {
        let (Column { kind, part, .. }, stored) = (self.described(), &self.file.footer.stored);
        if !kind.keeps_values() || part.field.is_some() {
            return Ok(None);
        }
        let of_file = || Some(Zones::of_file(stored.statistics()?, self.index, rows_of(&part.layout)));
        Ok(Zones::read(self.input(), &part.layout)?.or_else(of_file))
    }
}

impl VortexFile {
    fn at(&self, group: usize, index: usize) -> (FileColumn, Range<usize>) {
        (FileColumn { file: self.0.clone(), index }, self.0.footer.rows(group))
    }
}

impl FileReader for VortexFile {
    fn schema(&self) -> &SchemaRef {
        &self.0.footer.schema
    }

    fn row_groups(&self) -> &[usize] {
        &self.0.footer.group_rows
    }

    fn column(&self, group: usize, column: usize) -> Result<Box<dyn ColumnReader>> {
        let (column, rows) = self.at(group, column);
        Ok(Box::new(column.blamed(|| GroupColumn::new(column.clone(), rows))?))
    }

    fn prefetch(&self, group: usize, columns: &[usize]) -> Prefetch {
        let (Open { input, footer, .. }, rows) = (&*self.0, self.0.footer.rows(group));
        let chunks = columns.iter().filter_map(|&column| footer.columns[column].chunks().ok());
        let segments = chunks.flat_map(|chunks| chunks.serving(&rows)).flat_map(|chunk| &chunk.segments);
        // What began in an earlier row group has been read for that one.
        let new = segments.filter(|segment| rows.contains(&segment.rows.start) && !segment.may_lie_beyond(rows.end));
        input.source.prefetch(new.filter_map(|segment| input.range(segment.id).ok()), &input.context)
    }

    fn stored_bytes(&self, group: usize, column: usize) -> u64 {
        let (column, rows) = self.at(group, column);
        let Ok(chunks) = column.described().chunks() else { return 0 };
        chunks.serving(&rows).map(|chunk| column.share_of_bytes(chunk, &rows)).sum()
    }

    fn summary(&self, group: usize, column: usize) -> Summary {
        let (column, rows) = self.at(group, column);
        column.summary(&rows)
    }

    fn null_count(&self, group: usize, column: usize) -> Option<u64> {
        let (column, rows) = self.at(group, column);
        column.zones()?.null_count(&rows)
    }

    fn dictionary_len(&self, group: usize, column: usize) -> Option<usize> {
        let (column, rows) = self.at(group, column);
        let chunks = column.described().chunks().ok()?;
        Some(rows_of(&chunks.dictionaries[chunks.dictionary_over(&rows)?].part.layout))
    }

    fn page_summaries(&self, group: usize, column: usize) -> Vec<(Range<usize>, Summary)> {
        let (column, rows) = self.at(group, column);
        column.zones().map(|zones| zones.each(&rows)).unwrap_or_default()
    }
}
