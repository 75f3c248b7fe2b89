//! Finds the deletes that apply to a data file.
//!
//! The delete manifests are read once for a scan, when a file first asks. Their entries are filed by
//! partition, and within it by the data file that they name, so a look-up never passes over the rest.
//! A delete file itself is read only when a data file needs it.

mod equality;
mod positions;
mod reader;
mod vector;

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use equality::{KeySet, KeySets};
use nilas_scan::{Deletes, Error, Result};
use positions::PositionDeletes;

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
    next: AtomicUsize,
    index: OnceLock<Result<Index>>,
}

#[derive(Default)]
pub(crate) struct Index {
    partitions: HashMap<Arc<PartitionKey>, InPartition>,
    /// The equality deletes of unpartitioned specs, which apply in every partition.
    global: KeySets,
}

#[derive(Default)]
struct InPartition {
    positions: PositionDeletes,
    equality: KeySets,
}

impl LazyIndex {
    pub(crate) fn new(listings: Vec<usize>) -> Self {
        Self { manifests: listings.into_iter().map(|listing| (listing, OnceLock::new())).collect(), ..Self::default() }
    }

    /// The index, unless there are no deletes. Threads that would wait for it help to read the manifests.
    pub(crate) fn get(&self, plan: &Plan) -> Result<Option<&Index>> {
        if self.manifests.is_empty() {
            return Ok(None);
        }
        let open = |at: usize| self.manifests.get(at).map(|(listing, slot)| slot.get_or_init(|| plan.open(*listing)));
        if self.index.get().is_none() {
            while let Some(Ok(_)) = open(self.next.fetch_add(1, Relaxed)) {}
        }
        let index = self.index.get_or_init(|| {
            let mut index = Index::default();
            (0..).map_while(open).try_for_each(|manifest| index.add(manifest.as_ref().map_err(Error::clone)?))?;
            Ok(index)
        });
        index.as_ref().map(Some).map_err(Error::clone)
    }
}

impl Index {
    fn add(&mut self, open: &Arc<OpenManifest>) -> Result<()> {
        for (at, entry) in open.entries() {
            let file = File::new(open, at);
            let (key, global) = (file.partition().key().clone(), file.partition().spec().is_unpartitioned());
            let delete = DeleteFile { sequence: file.sequence()?, file };
            let added = match entry.content {
                Content::EqualityDeletes if global => self.global.add(delete),
                Content::EqualityDeletes => self.partitions.entry(key).or_default().equality.add(delete),
                _ => self.partitions.entry(key).or_default().positions.add(delete),
            };
            added.map_err(|error| error.in_file(&open.path))?;
        }
        Ok(())
    }

    /// Loads the deleted positions of a data file.
    pub(crate) fn positions(&self, plan: &Plan, data: &File) -> Result<Deletes> {
        match self.partitions.get(data.partition().key()) {
            Some(partition) => partition.positions.load(plan, data),
            None => Ok(Deletes::default()),
        }
    }

    /// The sets of equality deletes that may apply to a data file, and how many its bounds ruled out.
    pub(crate) fn equality(&self, plan: &Plan, data: &File) -> Result<(Vec<&KeySet>, usize)> {
        let local = self.partitions.get(data.partition().key()).map(|partition| &partition.equality);
        let (mut sets, mut pruned) = (Vec::new(), 0);
        for set in local.into_iter().chain([&self.global]).flat_map(KeySets::iter) {
            match data.sequence()? {
                sequence if !set.has_newer(sequence) => {}
                sequence if set.misses(plan, data, sequence) => pruned += 1,
                _ => sets.push(set),
            }
        }
        Ok((sets, pruned))
    }
}
