//! One live file of a snapshot: what a scan knows of it at no cost, and on request its whole entry.

use std::sync::{Arc, OnceLock};

use nilas_kernels::PositionSet;
use nilas_scan::{Error, FileTask, Result};

use crate::avro::Cursor;
use crate::deletes::referenced_file;
use crate::manifest::{Content, Format, FullManifest, Metric};
use crate::partition::PartitionKey;
use crate::plan::{File, Plan};
use crate::task::Task;

/// A data file, a delete file or a deletion vector in a manifest.
#[derive(Clone)]
pub struct ListedFile {
    pub(super) file: File,
    pub(super) listed: Arc<Listed>,
}

/// What the files of one manifest share.
pub(super) struct Listed {
    pub(super) plan: Arc<Plan>,
    pub(super) listing: usize,
    pub(super) full: OnceLock<Result<Arc<FullManifest>>>,
}

/// An entry of a manifest. Its fields are the specification's.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "they are the specification's")]
pub struct ContentFile {
    pub snapshot_id: Option<i64>,
    pub sequence: Option<i64>,
    pub file_sequence: Option<i64>,
    pub content: Content,
    pub path: String,
    pub format: Format,
    pub partition: Arc<PartitionKey>,
    pub rows: u64,
    pub bytes: u64,
    pub metrics: Metrics,
    pub split_offsets: Vec<i64>,
    pub equality_ids: Vec<i32>,
    pub sort_order_id: Option<i64>,
    pub first_row_id: Option<i64>,
    pub referenced_file: Option<String>,
    pub content_offset: Option<i64>,
    pub content_size: Option<i64>,
}

/// What is known of a file's columns, each by its field id.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "they are the specification's")]
pub struct Metrics {
    pub sizes: Vec<(i64, i64)>,
    pub values: Vec<(i64, i64)>,
    pub nulls: Vec<(i64, i64)>,
    pub nans: Vec<(i64, i64)>,
    pub lower: Vec<(i64, Vec<u8>)>,
    pub upper: Vec<(i64, Vec<u8>)>,
}

impl ListedFile {
    /// Its recorded path.
    pub fn path(&self) -> &str {
        self.file.recorded_path()
    }

    /// What tells it from other files: its path, and where it lies there if it is a deletion vector.
    pub fn key(&self) -> (&str, Option<i64>) {
        (self.path(), self.file.entry().details.as_ref().and_then(|details| details.offset))
    }

    /// The recorded path of its manifest.
    pub fn manifest(&self) -> &str {
        &self.listed.plan.list.manifests[self.listed.listing].path
    }

    /// What it holds.
    pub fn content(&self) -> Content {
        self.file.entry().content
    }

    /// Its partition.
    pub fn partition(&self) -> &Arc<PartitionKey> {
        self.file.partition().key()
    }

    /// Whether its spec has only one partition, so that as an equality delete it applies everywhere.
    pub fn is_unpartitioned(&self) -> bool {
        self.file.partition().spec().is_unpartitioned()
    }

    /// Its data sequence number.
    pub fn sequence(&self) -> Result<i64> {
        self.file.sequence()
    }

    /// Its rows, deleted or not. An entry that does not know them can be neither copied nor judged.
    pub fn rows(&self) -> Result<u64> {
        let unknown = || Error::unsupported("it lists a file without a count of its rows").in_file(self.manifest());
        self.file.entry().rows().ok_or_else(unknown)
    }

    /// Its recorded length.
    pub fn bytes(&self) -> u64 {
        self.file.entry().bytes
    }

    /// The only data file that a position delete can cover, if there is one.
    pub fn referenced_file(&self) -> Option<&str> {
        referenced_file(&self.file).filter(|_| self.content() == Content::PositionDeletes)
    }

    /// The task that scans a data file.
    pub fn task(&self) -> Box<dyn FileTask> {
        Box::new(Task::new(self.listed.plan.clone(), self.file.clone()))
    }

    /// Whether position deletes may apply to a data file.
    pub fn has_position_deletes(&self) -> Result<bool> {
        let plan = &self.listed.plan;
        plan.deletes_for(&self.file)?.map_or(Ok(false), |index| index.may_have_positions(plan, &self.file))
    }

    /// Whether equality deletes may apply to a data file.
    pub fn has_equality_deletes(&self) -> Result<bool> {
        let plan = &self.listed.plan;
        plan.deletes_for(&self.file)?.map_or(Ok(false), |index| Ok(!index.equality(plan, &self.file)?.0.is_empty()))
    }

    /// The positions that are deleted from a data file.
    pub fn deleted_positions(&self) -> Result<Option<Arc<PositionSet>>> {
        let plan = &self.listed.plan;
        plan.deletes_for(&self.file)?.map_or(Ok(None), |index| Ok(index.positions(plan, &self.file)?.positions))
    }

    /// Its whole entry.
    pub fn entry(&self) -> Result<ContentFile> {
        let Listed { plan, listing, full } = &*self.listed;
        let (listing, path) = (&plan.list.manifests[*listing], &self.file.open.path);
        let full = full.get_or_init(|| {
            let identity = plan.table.identity(path, listing.length.unwrap_or(0), &plan.context)?;
            FullManifest::load(path, identity, &plan.context)
        });
        let extras = full.as_ref().map_err(Error::clone)?.extras.get(self.file.index);
        let extras = extras.ok_or_else(|| Error::damaged("it changed while it was read").in_file(path))?;
        let (manifest, entry) = (&self.file.open.manifest, self.file.entry());
        if entry.encrypted {
            entry.require(entry.format).map_err(|error| error.in_file(self.path()))?;
        }
        let counts = |metric| pairs(manifest.metric(entry, metric), Cursor::long);
        let bounds = |metric| pairs(manifest.metric(entry, metric), |cursor| cursor.bytes().map(Vec::from));
        let details = entry.details.as_deref();
        let inherits = extras.is_added || listing.sequence == 0;
        Ok(ContentFile {
            snapshot_id: extras.snapshot_id.or(listing.added_snapshot_id),
            sequence: Some(self.sequence()?),
            file_sequence: extras.file_sequence.or(inherits.then_some(listing.sequence)),
            content: entry.content,
            path: self.path().to_owned(),
            format: entry.format,
            partition: self.partition().clone(),
            rows: self.rows()?,
            bytes: entry.bytes,
            metrics: Metrics {
                sizes: counts(Metric::Sizes)?,
                values: counts(Metric::Values)?,
                nulls: counts(Metric::Nulls)?,
                nans: counts(Metric::Nans)?,
                lower: bounds(Metric::Lower)?,
                upper: bounds(Metric::Upper)?,
            },
            split_offsets: extras.split_offsets.clone(),
            equality_ids: details.map_or(Vec::new(), |details| details.equality_ids.clone()),
            sort_order_id: extras.sort_order_id,
            first_row_id: self.file.first_row_id().filter(|_| entry.content == Content::Data),
            referenced_file: details.and_then(|details| details.referenced_file.as_deref()).map(str::to_owned),
            content_offset: details.and_then(|details| details.offset),
            content_size: details.and_then(|details| details.size),
        })
    }
}

fn pairs<'a, T>(mut cursor: Cursor<'a>, value: impl Fn(&mut Cursor<'a>) -> Result<T>) -> Result<Vec<(i64, T)>> {
    let mut pairs = Vec::new();
    if !cursor.0.is_empty() {
        cursor.items(|cursor| {
            pairs.push((cursor.long()?, value(cursor)?));
            Ok(())
        })?;
    }
    Ok(pairs)
}
