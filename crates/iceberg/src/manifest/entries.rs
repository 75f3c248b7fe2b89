//! The live entries of one manifest, as they are cached.
//!
//! Entries have a fixed size and point into two buffers, one of paths and one of column metrics.
//! Metrics stay in their Avro encoding, and only the columns that a query tests are decoded.

use std::ops::Range;
use std::sync::Arc;

use nilas_scan::{Context, Error, Identity, Result, Summary};

use super::memo::Memo;
use crate::avro::{self, Cursor, Ending};
use crate::metadata::{Field, Primitive};
use crate::partition::Spec;
use crate::{literal, read_whole};

/// A decoded manifest.
#[derive(Debug, Default)]
pub(crate) struct Manifest {
    pub(crate) entries: Vec<Entry>,
    /// Each distinct partition record, in its Avro encoding.
    pub(crate) partitions: Vec<Box<[u8]>>,
    /// The fields of those records.
    pub(crate) partition_layout: Arc<[avro::Field]>,
    /// The partition spec that the header names.
    pub(crate) spec_id: Option<i32>,
    /// How many of its entries are deletes.
    pub(crate) deletes: usize,
    /// Whether, under a spec, the metrics of any entry contradict its partition.
    pub(crate) has_strays: Memo<Arc<Spec>, bool>,
    /// By a column's id and type, what holds of it in all entries.
    pub(super) overall: Memo<(i32, Primitive), Summary>,
    pub(super) paths: String,
    pub(super) metrics: Vec<u8>,
    pub(super) file_size: u64,
    pub(super) ending: Ending,
}

/// A data file, a delete file or a deletion vector.
#[derive(Debug, Default)]
pub(crate) struct Entry {
    pub(crate) content: Content,
    pub(crate) format: Format,
    pub(crate) encrypted: bool,
    /// Whether it is said to have one row group. This too only shapes requests.
    pub(crate) is_unsplit: bool,
    /// Its index among the manifest's partitions.
    pub(crate) partition: u32,
    /// What only deletes have.
    pub(crate) details: Option<Box<Details>>,
    /// The length of its file, or zero. Writers get it wrong, so it only shapes requests.
    pub(crate) bytes: u64,
    pub(super) rows: i64,
    pub(super) sequence: Sequence,
    pub(super) first_row_id: FirstRowId,
    pub(super) path: Range<u32>,
    /// By [`Metric`].
    pub(super) metrics: [Range<u32>; 6],
}

/// What a file holds, in the order of the specification's codes.
#[allow(missing_docs, reason = "they are the specification's")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Content {
    #[default]
    Data,
    PositionDeletes,
    EqualityDeletes,
}

/// How a file is encoded.
#[allow(missing_docs, reason = "they are the specification's")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    Parquet,
    Puffin,
    Orc,
    Avro,
    #[default]
    Other,
}

#[derive(Debug, Default)]
pub(crate) struct Details {
    pub(crate) equality_ids: Vec<i32>,
    pub(crate) referenced_file: Option<Box<str>>,
    /// Where a deletion vector lies in its file.
    pub(crate) offset: Option<i64>,
    pub(crate) size: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Sequence {
    Stated(i64),
    /// The manifest's own.
    Inherited,
    /// An existing file states none, which is allowed only in a manifest of sequence number 0.
    #[default]
    Missing,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum FirstRowId {
    Stated(i64),
    /// This far after the manifest's own.
    After(i64),
    /// An earlier file's rows are not known.
    #[default]
    Unknown,
}

#[derive(Clone, Copy)]
pub(crate) enum Metric {
    Sizes,
    Values,
    Nulls,
    Nans,
    Lower,
    Upper,
}

impl Manifest {
    /// The manifest in the file at `path`.
    pub(crate) fn load(path: &str, identity: Identity, context: &Context) -> Result<Arc<Self>> {
        context.cache.get_or_load(vec![identity], &[], || {
            let file = read_whole(path, context)?;
            let manifest = super::decode::manifest(&file, context).map_err(|error| error.in_file(path))?;
            let size = manifest.memory_size();
            Ok((manifest, size))
        })
    }

    /// The path of an entry's file, as it is recorded.
    pub(crate) fn path(&self, entry: &Entry) -> &str {
        &self.paths[entry.path.start as usize..entry.path.end as usize]
    }

    /// The lower and upper bound of a column, undecoded.
    pub(crate) fn raw_bounds(&self, entry: &Entry, id: i32) -> [Option<&[u8]>; 2] {
        [Metric::Lower, Metric::Upper].map(|metric| self.metric(entry, metric).find(id, Cursor::bytes))
    }

    /// What an entry's metrics promise of a column that is not nested.
    pub(crate) fn summary(&self, entry: &Entry, field: &Field) -> Summary {
        field.primitive().map_or(Summary::UNKNOWN, |kind| self.summary_by_id(entry, field.id, kind))
    }

    /// What the metrics of all entries together promise of a column that is not nested.
    pub(crate) fn overall_summary(&self, field: &Field) -> Option<Arc<Summary>> {
        Some(self.overall.get(&(field.id, field.primitive()?), || {
            let each = self.entries.iter().map(|entry| self.summary(entry, field));
            each.reduce(|all, one| all.or(&one)).unwrap_or(Summary::UNKNOWN)
        }))
    }

    /// A column's count of values, NULLs included, and its count of NULLs.
    pub(crate) fn counts(&self, entry: &Entry, id: i32) -> [Option<i64>; 2] {
        [Metric::Values, Metric::Nulls].map(|metric| self.metric(entry, metric).find(id, Cursor::long))
    }

    pub(crate) fn summary_by_id(&self, entry: &Entry, id: i32, kind: Primitive) -> Summary {
        let count = |metric| self.metric(entry, metric).find(id, Cursor::long);
        let [raw_low, raw_high] = self.raw_bounds(entry, id);
        let (low, high) = if kind == Primitive::Uuid { (None, None) } else { literal::bounds(kind, raw_low, raw_high) };
        let nulls = count(Metric::Nulls);
        let only_nulls = nulls > Some(0) && raw_low.or(raw_high).is_none() && nulls == count(Metric::Values);
        let may_have_nan = kind.is_float() && count(Metric::Nans) != Some(0);
        Summary { low, high, may_have_null: nulls != Some(0), may_have_value: !only_nulls, may_have_nan }
    }

    /// A map of metrics in its Avro encoding, or no bytes if the entry has none.
    pub(crate) fn metric(&self, entry: &Entry, metric: Metric) -> Cursor<'_> {
        let range = &entry.metrics[metric as usize];
        Cursor(&self.metrics[range.start as usize..range.end as usize])
    }

    pub(super) fn memory_size(&self) -> usize {
        let details = self.entries.iter().filter_map(|entry| entry.details.as_deref()).map(|details| {
            let referenced = details.referenced_file.as_deref().map_or(0, str::len);
            size_of::<Details>() + referenced + details.equality_ids.capacity() * size_of::<i32>()
        });
        let partitions = self.partitions.iter().map(|record| size_of::<Box<[u8]>>() + record.len());
        let buffers = self.entries.capacity() * size_of::<Entry>() + self.paths.capacity() + self.metrics.capacity();
        size_of::<Self>() + buffers + details.chain(partitions).sum::<usize>()
    }
}

impl Format {
    /// What a manifest calls it.
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Parquet => Some("PARQUET"),
            Self::Puffin => Some("PUFFIN"),
            Self::Orc => Some("ORC"),
            Self::Avro => Some("AVRO"),
            Self::Other => None,
        }
    }
}

impl Entry {
    /// The file's rows, or a vector's positions. Imported files may record -1.
    pub(crate) fn rows(&self) -> Option<u64> {
        self.rows.try_into().ok()
    }

    /// The data sequence number, given the manifest's.
    pub(crate) fn sequence(&self, of_manifest: i64) -> Result<i64> {
        match self.sequence {
            Sequence::Stated(sequence) => Ok(sequence),
            Sequence::Inherited => Ok(of_manifest),
            Sequence::Missing if of_manifest == 0 => Ok(0),
            Sequence::Missing => Err(Error::damaged("an existing file has no sequence number")),
        }
    }

    /// The id of the file's first row, given the manifest's.
    pub(crate) fn first_row_id(&self, of_manifest: Option<i64>) -> Option<i64> {
        match self.first_row_id {
            FirstRowId::Stated(id) => Some(id),
            FirstRowId::After(rows) => of_manifest?.checked_add(rows),
            FirstRowId::Unknown => None,
        }
    }

    /// Refuses, by name, a file that is encrypted or not in the `wanted` format.
    pub(crate) fn require(&self, wanted: Format) -> Result<()> {
        let kind = if self.content == Content::Data { "data" } else { "delete" };
        let format = match self.format {
            _ if self.encrypted => return Err(Error::unsupported("it is encrypted, and encryption is not supported")),
            format if format == wanted => return Ok(()),
            Format::Orc => "ORC",
            Format::Avro => "Avro",
            Format::Parquet => "Parquet",
            Format::Puffin => "Puffin",
            Format::Other => return Err(Error::unsupported(format!("it is a {kind} file of an unknown format"))),
        };
        Err(Error::unsupported(format!("{format} {kind} files are not supported")))
    }
}
