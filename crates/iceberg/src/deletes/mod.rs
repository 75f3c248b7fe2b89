//! Finds the deletes that apply to a data file.
//!
//! The delete manifests are read once for a scan, when a file first asks. Their entries are filed by
//! the data file that they name, or else by partition, so a look-up never passes over the rest.
//! A delete file itself is read only when a data file needs it.

mod equality;
mod positions;
mod reader;
mod vector;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use equality::{KeySet, KeySets};
use nilas_scan::{Binding, Deletes, Error, Result, Series};
use positions::PositionDeletes;
pub(crate) use positions::referenced_file;
pub use positions::{FILE_PATH, POS};
pub use vector::VECTOR_MAGIC;

use crate::manifest::Content;
use crate::partition::PartitionKey;
use crate::plan::{File, OpenManifest, Plan};

/// A delete file or vector, with its data sequence number.
struct DeleteFile {
    file: File,
    sequence: i64,
}

/// The delete manifests of a scan, and their index once it is needed.
#[derive(Default)]
pub(crate) struct LazyIndex {
    /// Each by its place in the manifest list.
    manifests: Vec<(usize, OnceLock<Result<Arc<OpenManifest>>>)>,
    /// Whether it leaves out the partitions that the scan's condition rules out.
    pruned: bool,
    /// The place of the next one to read, and the requests from there on.
    next: OnceLock<Mutex<(usize, Series)>>,
    index: OnceLock<Result<Index>>,
}

#[derive(Default)]
pub(crate) struct Index {
    positions: PositionDeletes,
    /// The equality deletes of each partition.
    partitions: HashMap<Arc<PartitionKey>, KeySets>,
    /// The equality deletes of unpartitioned specs, which apply in every partition.
    global: KeySets,
}

impl LazyIndex {
    pub(crate) fn new(listings: Vec<usize>, pruned: bool) -> Self {
        let manifests = listings.into_iter().map(|listing| (listing, OnceLock::new())).collect();
        Self { manifests, pruned, ..Self::default() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.manifests.is_empty()
    }

    /// Asks a store for the first manifests, so that they come while those of the data are read.
    pub(crate) fn expect(&self, plan: &Plan) -> &Mutex<(usize, Series)> {
        let unread = self.manifests.iter().map(|(listing, _)| plan.unread(*listing));
        self.next.get_or_init(|| Mutex::new((0, plan.series(unread))))
    }

    /// The index, unless there are no deletes. Threads that would wait for it help to read the manifests.
    pub(crate) fn get(&self, plan: &Plan) -> Result<Option<&Index>> {
        if self.is_empty() {
            return Ok(None);
        }
        let open = |at: usize| self.manifests.get(at).map(|(listing, slot)| slot.get_or_init(|| plan.open(*listing)));
        if self.index.get().is_none() {
            let take = || {
                let (next, series) = &mut *self.expect(plan).lock().unwrap_or_else(PoisonError::into_inner);
                *next += 1;
                (*next - 1, series.next(&plan.context))
            };
            while let (at, _asked) = take()
                && let Some(Ok(_)) = open(at)
            {}
        }
        let index = self.index.get_or_init(|| {
            let mut index = Index::default();
            (0..)
                .map_while(open)
                .try_for_each(|manifest| index.add(manifest.as_ref().map_err(Error::clone)?, self.pruned))?;
            Ok(index)
        });
        index.as_ref().map(Some).map_err(Error::clone)
    }
}

/// The columns of the file that `keys` are read from.
pub(crate) fn stored_columns<'a>(keys: impl IntoIterator<Item = &'a Binding>) -> Vec<usize> {
    keys.into_iter().filter_map(|key| if let Binding::Stored(column, _) = key { Some(*column) } else { None }).collect()
}

impl Index {
    fn add(&mut self, open: &Arc<OpenManifest>, pruned: bool) -> Result<()> {
        let entries = open.manifest.entries.iter().enumerate();
        let mut wanted = entries.filter(|(_, entry)| !(pruned && open.is_ruled_out(entry)));
        wanted.try_for_each(|(at, _)| self.add_file(File::new(open, at)))
    }

    pub(crate) fn add_file(&mut self, file: File) -> Result<()> {
        let (key, global) = (file.partition().key().clone(), file.partition().spec().is_unpartitioned());
        let (open, content) = (file.open.clone(), file.entry().content);
        let delete = DeleteFile { sequence: file.sequence()?, file };
        let added = match content {
            Content::EqualityDeletes if global => self.global.add(delete),
            Content::EqualityDeletes => self.partitions.entry(key).or_default().add(delete),
            _ => self.positions.add(delete),
        };
        added.map_err(|error| error.in_file(&open.path))
    }

    /// Whether a data file may have deleted positions. It reads only the delete files that name no data file.
    pub(crate) fn may_have_positions(&self, plan: &Plan, data: &File) -> Result<bool> {
        Ok(self.positions.names(data) || self.positions(plan, data)?.positions.is_some())
    }

    /// Loads the deleted positions of a data file.
    pub(crate) fn positions(&self, plan: &Plan, data: &File) -> Result<Deletes> {
        self.positions.load(plan, data)
    }

    /// The sets of equality deletes that may apply to a data file, and how many its bounds ruled out.
    pub(crate) fn equality(&self, plan: &Plan, data: &File) -> Result<(Vec<&KeySet>, usize)> {
        let local = self.partitions.get(data.partition().key());
        let (mut sets, mut pruned) = (Vec::new(), 0);
        for set in local.into_iter().chain([&self.global]).flat_map(KeySets::iter) {
            match data.sequence()? {
                sequence if !set.has_newer(sequence) => {}
                sequence
                    if set.misses_rows(plan, sequence, |column| data.open.manifest.summary(data.entry(), column)) =>
                {
                    pruned += 1
                }
                _ => sets.push(set),
            }
        }
        Ok((sets, pruned))
    }
}
