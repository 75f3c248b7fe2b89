//! A table of plain files: one file, a folder or a glob, with Hive partition folders as columns.
//!
//! Binding lists the files and opens only the first, whose columns become the table's. It also
//! settles where each column comes from: a name that the first file stores is read from the files,
//! and any other partition key from the folders alone, which is what makes pruning by them sound.

mod enclosing;
mod formats;
mod listing;
mod objects;
mod partitions;
mod task;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
pub use enclosing::IsTable;
use partitions::PartitionKey;
use task::Task;

use crate::{
    Address, Condition, Context, Counter, Error, FileFormat, FileGroup, FileTask, Hidden, Ranges, Result, Switch,
    Table, TableSize, is_remote, redact,
};

/// The files planned at once: few enough that `LIMIT` leaves most of a large table unplanned.
const GROUP_FILES: usize = 256;

/// A [`Table`] of files without table metadata, as they were listed when it was opened.
#[derive(Clone, Debug)]
pub struct FileTable(Arc<Files>, Option<Arc<Ranges>>);

struct Files {
    format: Arc<dyn FileFormat>,
    root: PathBuf,
    /// Sorted, and never empty.
    paths: Vec<String>,
    sizes: Vec<Option<u64>>,
    /// The path without its secrets, if the table is one file whose URL has some.
    redacted: Option<String>,
    /// The first file's columns, and then one for each of `partitions`.
    schema: SchemaRef,
    /// The columns that the first file stores as UUIDs.
    uuids: Vec<usize>,
    hidden: Vec<Hidden>,
    partitions: Vec<PartitionKey>,
    /// Partition keys that name a stored column. They only fill in for a file that lacks it.
    shadowed: Vec<PartitionKey>,
    first_rows: u64,
}

impl FileTable {
    /// Binds the file, folder or glob at `path`, in whichever of `formats` its files are. The first is preferred.
    ///
    /// A path that exists is never taken for a glob. With one format, a file that the path names is taken to be in it.
    pub fn open(path: &str, formats: &[Arc<dyn FileFormat>], context: &Arc<Context>) -> Result<FileTable> {
        Ok(Self::open_apart_from(|_, _| Ok(false), path, formats, context)?.0)
    }

    /// The same, but refuses a path that covers a folder for which `is_iceberg` holds. Its notices tell of a path
    /// inside one, and whatever the format has to say.
    pub fn open_apart_from(
        is_iceberg: IsTable,
        path: &str,
        formats: &[Arc<dyn FileFormat>],
        context: &Arc<Context>,
    ) -> Result<(FileTable, Vec<String>)> {
        let mut listing = listing::list(path, context)?;
        let format = formats::choose(path, &mut listing, formats, context)?;
        let mut notices = Vec::from_iter(enclosing::check(path, &listing, is_iceberg, context)?);
        let root = listing.root.clone();
        let (paths, sizes) = listing.sorted()?;
        let is_meant = formats.len() == 1 && paths == [path];
        if let Some(metadata) = paths.iter().find(|path| !is_meant && formats::is_table_metadata(path)) {
            let why = format!("it covers '{}', which is named as an Iceberg table's metadata is", redact(metadata));
            return Err(Error::invalid(why).in_file(path));
        }
        let keys = partitions::keys(&root, &paths)?;
        let (format, more) = format.for_table(&paths, context)?.unwrap_or((format, Vec::new()));
        notices.extend(more);
        Ok((Self::bind(root, paths, sizes, keys, format, context)?, notices))
    }

    /// Binds the files of an [`Address::Files`], and lists nothing.
    pub fn listed(root: &str, paths: Vec<String>, format: Arc<dyn FileFormat>, context: &Arc<Context>) -> Result<Self> {
        if paths.is_empty() {
            return Err(Error::internal("a table has no files"));
        }
        let (keys, sizes) = (partitions::keys(root.as_ref(), &paths)?, vec![None; paths.len()]);
        Self::bind(root.into(), paths, sizes, keys, format, context)
    }

    fn bind(
        root: PathBuf,
        paths: Vec<String>,
        sizes: Vec<Option<u64>>,
        keys: Vec<PartitionKey>,
        format: Arc<dyn FileFormat>,
        context: &Arc<Context>,
    ) -> Result<FileTable> {
        let first = format.open(&paths[0], context)?;
        let redacted = Some(redact(&paths[0])).filter(|shown| paths.len() == 1 && *shown != paths[0]).map(String::from);
        let stored = first.schema().fields();
        let (shadowed, partitions): (Vec<_>, Vec<_>) =
            keys.into_iter().partition(|key| stored.find(&key.name).is_some());
        let own = stored.iter().map(|field| field.as_ref().clone().with_nullable(true));
        let added = partitions.iter().map(|key| Field::new(&key.name, key.values.data_type().clone(), true));
        let schema = Arc::new(Schema::new(own.chain(added).collect::<Vec<_>>()));
        let hidden =
            [Hidden::File, Hidden::Pos].into_iter().filter(|h| schema.fields().find(h.name()).is_none()).collect();
        let uuids = (0..stored.len()).filter(|column| first.is_uuid(*column)).collect();
        let first_rows = rows(first.row_groups());
        Ok(Self(
            Arc::new(Files {
                format,
                root,
                paths,
                sizes,
                redacted,
                schema,
                uuids,
                hidden,
                partitions,
                shadowed,
                first_rows,
            }),
            None,
        ))
    }
}

impl std::fmt::Debug for Files {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} {} files from '{}'", self.paths.len(), self.format.name(), redact(&self.paths[0]))
    }
}

fn rows(groups: &[usize]) -> u64 {
    groups.iter().fold(0, |sum, &rows| sum.saturating_add(rows as u64))
}

impl Table for FileTable {
    fn schema(&self) -> &SchemaRef {
        &self.0.schema
    }

    fn is_uuid(&self, column: usize) -> bool {
        self.0.uuids.contains(&column)
    }

    fn hidden(&self) -> &[Hidden] {
        &self.0.hidden
    }

    fn is_remote(&self) -> bool {
        is_remote(&self.0.paths[0])
    }

    fn size(&self, context: &Arc<Context>) -> Result<TableSize> {
        Ok(match self.0.paths.as_slice() {
            // The file may have been replaced since it was bound, so ask it again.
            [only] if context.on(Switch::MetadataCounts) => {
                TableSize { rows: Some(rows(self.0.format.open(only, context)?.row_groups())), exact: true }
            }
            paths => TableSize { rows: Some(self.0.first_rows.saturating_mul(paths.len() as u64)), exact: false },
        })
    }

    fn plan(&self, condition: &Arc<Condition>, context: &Arc<Context>) -> Result<Vec<Box<dyn FileGroup>>> {
        let count = self.0.paths.len();
        let group = |start: usize| -> Box<dyn FileGroup> {
            let (table, condition, context) = (self.0.clone(), condition.clone(), context.clone());
            Box::new(Group {
                table,
                ranges: self.1.clone(),
                files: start..count.min(start + GROUP_FILES),
                condition,
                context,
            })
        };
        Ok((0..count).step_by(GROUP_FILES).map(group).collect())
    }

    fn address(&self) -> Option<Address> {
        let Files { format, root, paths, .. } = &*self.0;
        let (format, root) = (format.name().to_owned(), root.to_str()?.to_owned());
        paths.iter().all(|path| redact(path) == *path).then(|| Address::Files { format, root, paths: paths.clone() })
    }

    fn ranges(&self) -> Option<&Ranges> {
        self.1.as_deref()
    }

    fn with_ranges(&self, ranges: Ranges) -> Result<Arc<dyn Table>> {
        let (splits, files) = (ranges.splits(), self.0.paths.len());
        if files != splits + 1 {
            return Err(Error::invalid(format!(
                "{splits} splits make {} ranges, but there are {files} files",
                splits + 1
            )));
        }
        Ok(Arc::new(Self(self.0.clone(), Some(Arc::new(ranges)))))
    }
}

struct Group {
    table: Arc<Files>,
    ranges: Option<Arc<Ranges>>,
    files: Range<usize>,
    condition: Arc<Condition>,
    context: Arc<Context>,
}

impl FileGroup for Group {
    fn number(&self) -> usize {
        self.files.start
    }

    fn files(self: Box<Self>) -> Result<Vec<Box<dyn FileTask>>> {
        let prune = self.context.on(Switch::PartitionPruning);
        let all = self.files.clone().map(|file| Task { table: self.table.clone(), ranges: self.ranges.clone(), file });
        let kept = all.filter(|task| !(prune && task.ruled_out(&self.condition)));
        let tasks: Vec<_> = kept.map(|task| Box::new(task) as Box<dyn FileTask>).collect();
        self.context.count(Counter::Files, self.files.len());
        self.context.count(Counter::PartitionPruned, self.files.len() - tasks.len());
        Ok(tasks)
    }
}
