//! A table's metadata as tables of its own, with the columns that Spark gives them.
//!
//! Each is made of parts that are read one at a time, so the files of a large table stream.

mod columns;
mod files;
mod partitions;
mod snapshots;

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use nilas_scan::{Context, Result};

use self::columns::Columns;
use crate::manifest::ManifestList;
use crate::table::State;

/// What a metadata table has a row for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// Each snapshot that has not expired.
    Snapshots,
    /// Each time that a snapshot became the current one.
    History,
    /// Each branch and tag.
    Refs,
    /// Each property of the table.
    Properties,
    /// Each manifest of one snapshot.
    Manifests,
    /// Each data file, delete file and deletion vector of one snapshot.
    Files,
    /// Each partition of one snapshot.
    Partitions,
}

impl Subject {
    /// Every subject.
    pub const ALL: [Self; 7] =
        [Self::Snapshots, Self::History, Self::Refs, Self::Properties, Self::Manifests, Self::Files, Self::Partitions];

    /// What follows the `$` in the table's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Snapshots => "snapshots",
            Self::History => "history",
            Self::Refs => "refs",
            Self::Properties => "properties",
            Self::Manifests => "manifests",
            Self::Files => "files",
            Self::Partitions => "partitions",
        }
    }

    /// Whether its rows are those of one snapshot, so that it can be read at a version.
    pub fn is_of_one_snapshot(self) -> bool {
        matches!(self, Self::Manifests | Self::Files | Self::Partitions)
    }
}

/// One of a table's metadata tables.
pub struct MetadataTable {
    table: Arc<State>,
    subject: Subject,
    schema: SchemaRef,
}

/// Some rows of a metadata table, which calling it reads.
pub type MetadataPart = Box<dyn FnOnce() -> Result<RecordBatch> + Send>;

impl MetadataTable {
    pub(crate) fn new(table: Arc<State>, subject: Subject) -> Result<Self> {
        // The code that fills the columns also names them. Without manifests, it reads nothing.
        let mut columns = Columns::all();
        fill(&table, subject, &ManifestList::default(), 0, &Context::default(), &mut columns)?;
        Ok(Self { schema: columns.finish()?.schema(), table, subject })
    }

    /// Its columns.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Its parts in order, each with the columns in `projection`, and how many of them to read at once.
    pub fn parts(&self, projection: &Arc<[usize]>, context: &Arc<Context>) -> Result<(Vec<MetadataPart>, usize)> {
        let subject = self.subject;
        let list = if subject.is_of_one_snapshot() { self.table.manifest_list(context)? } else { Arc::default() };
        let count = if subject == Subject::Files { list.manifests.len() } else { 1 };
        let part = |part| {
            let (table, list, context) = (self.table.clone(), list.clone(), context.clone());
            let mut columns = Columns::only(projection.clone());
            Box::new(move || fill(&table, subject, &list, part, &context, &mut columns).and_then(|()| columns.finish()))
                as MetadataPart
        };
        Ok(((0..count).map(part).collect(), self.table.manifests_at_once(&list)))
    }
}

fn fill(
    table: &State,
    subject: Subject,
    list: &ManifestList,
    part: usize,
    context: &Context,
    out: &mut Columns,
) -> Result<()> {
    let history = &table.metadata.history;
    match subject {
        Subject::Snapshots => snapshots::snapshots(history, out),
        Subject::History => snapshots::log(history, out).map_err(|error| error.in_file(&table.file)),
        Subject::Refs => snapshots::refs(history, out),
        Subject::Properties => snapshots::properties(&table.metadata, out),
        Subject::Manifests => partitions::manifests(table, list, out),
        Subject::Files => files::files(table, list.manifests.get(part), context, out),
        Subject::Partitions => partitions::partitions(table, list, context, out),
    }
}

impl fmt::Debug for MetadataTable {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("MetadataTable").field(&nilas_scan::redact(&self.table.file)).field(&self.subject).finish()
    }
}
