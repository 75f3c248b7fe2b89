//! A share as a table on a worker: the coordinator's table, bound again, with all other files left out.
//!
//! Deletes are loaded for each file as on one machine, so a worker reads only those that may apply to its own.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use nilas_iceberg::IcebergTable;
use nilas_parquet::Parquet;
use nilas_scan::{
    Condition, Context, Error, FileFormat, FileGroup, FileReader, FileTable, FileTask, Hidden, Narrowed, Ranges,
    Result, Source, Table, TableSize, is_remote,
};

use super::{Share, SharedFile, format_named};

pub(super) struct ShareTable {
    pub(super) share: Share,
    pub(super) schema: SchemaRef,
    pub(super) hidden: Vec<Hidden>,
    pub(super) ranges: Option<Ranges>,
}

impl ShareTable {
    fn bind(&self, context: &Arc<Context>) -> Result<Arc<dyn Table>> {
        let Share { iceberg, format, root, paths, working_folder, files, .. } = &self.share;
        if let Some(address) = iceberg {
            return Ok(Arc::new(IcebergTable::at_address(address, Arc::new(Parquet), context)?));
        }
        let format = AsListed {
            format: format_named(format).ok_or_else(|| Error::internal(format!("workers do not read {format}")))?,
            working_folder: working_folder.clone(),
            sizes: files.iter().map(|file| (file.path.clone(), file.bytes)).collect(),
        };
        let table = FileTable::listed(root, paths.clone(), Arc::new(format), context)?;
        match &self.ranges {
            Some(ranges) => table.with_ranges(Ranges::new(ranges.keys().to_vec())?),
            None => Ok(Arc::new(table)),
        }
    }
}

impl Table for ShareTable {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn hidden(&self) -> &[Hidden] {
        &self.hidden
    }

    fn is_remote(&self) -> bool {
        self.share.is_remote
    }

    fn size(&self, _: &Arc<Context>) -> Result<TableSize> {
        Ok(TableSize::default())
    }

    fn plan(&self, condition: &Arc<Condition>, context: &Arc<Context>) -> Result<Vec<Box<dyn FileGroup>>> {
        let Some(first) = self.share.files.first() else { return Ok(Vec::new()) };
        let table = self.bind(context)?;
        if table.schema().fields() != self.schema.fields() {
            return Err(Error::io(&first.path, "its table has other columns than the coordinator found"));
        }
        let mut wanted = HashMap::<_, HashMap<_, _>>::new();
        for file in &self.share.files {
            wanted.entry(file.group as usize).or_default().insert(file.path.clone(), file.clone());
        }
        let own =
            |group: Box<dyn FileGroup>| Some(Box::new(Group { files: wanted.remove(&group.number())?, group }) as _);
        Ok(table.plan(condition, context)?.into_iter().filter_map(own).collect())
    }

    fn ranges(&self) -> Option<&Ranges> {
        self.ranges.as_ref()
    }
}

impl fmt::Debug for ShareTable {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "a share of {} files", self.share.files.len())
    }
}

/// Opens plain files where the coordinator found them. Nothing but their size shows that they are the same.
#[derive(Debug)]
struct AsListed {
    format: Arc<dyn FileFormat>,
    working_folder: String,
    sizes: HashMap<String, u64>,
}

impl FileFormat for AsListed {
    fn open(&self, path: &str, context: &Arc<Context>) -> Result<Arc<dyn FileReader>> {
        let whole = Path::new(if is_remote(path) { "" } else { &self.working_folder }).join(path);
        let whole = whole.to_string_lossy();
        if let Some(&listed) = self.sizes.get(path)
            && let size = Source::open(&whole, context)?.size()
            && size != listed
        {
            return Err(Error::io(path, format!("it has {size} bytes, but the coordinator found {listed}")));
        }
        self.format.open(&whole, context)
    }

    fn name(&self) -> &str {
        self.format.name()
    }

    fn extensions(&self) -> &[&str] {
        self.format.extensions()
    }
}

struct Group {
    group: Box<dyn FileGroup>,
    files: HashMap<String, SharedFile>,
}

impl FileGroup for Group {
    fn files(self: Box<Self>) -> Result<Vec<Box<dyn FileTask>>> {
        let own = |task: Box<dyn FileTask>| {
            let SharedFile { bytes, row_groups, .. } = self.files.get(task.recorded_path())?;
            let row_groups = row_groups.iter().map(|&group| group as usize).collect();
            Some(Box::new(Task { task, bytes: *bytes, row_groups }) as _)
        };
        Ok(self.group.files()?.into_iter().filter_map(own).collect())
    }

    fn bytes(&self) -> u64 {
        self.group.bytes()
    }
}

struct Task {
    task: Box<dyn FileTask>,
    bytes: u64,
    row_groups: Vec<usize>,
}

impl Narrowed for Task {
    fn whole(&self) -> &dyn FileTask {
        &*self.task
    }

    /// The scan asks only if it takes every row group.
    fn live_rows(&self) -> Result<Option<u64>> {
        self.task.live_rows()
    }

    fn bytes(&self) -> Option<u64> {
        Some(self.bytes).filter(|&bytes| bytes != 0)
    }

    fn only_row_groups(&self) -> Option<&[usize]> {
        Some(&self.row_groups[..]).filter(|only| !only.is_empty())
    }
}
