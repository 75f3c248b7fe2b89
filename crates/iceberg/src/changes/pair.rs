//! Finds the files with rows that are live in one snapshot, `here`, and not in another, `there`.
//!
//! They are the data files that only `here` has, and those of both that a delete reaches which only `there` has.
//! Manifests never change, so what differs is listed in the manifests that the two do not share. Everything is
//! matched as a multiset, since a table may list one file twice.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use nilas_scan::{Counter, Error, FileGroup, FileTask, Result, Switch};

use super::struck::Struck;
use crate::deletes::Index;
use crate::manifest::{Listing, ManifestList};
use crate::partition::PartitionKey;
use crate::plan::{File, Plan};
use crate::task::Task;

pub(super) struct Pair {
    pub(super) here: Arc<Plan>,
    pub(super) there: Arc<Plan>,
    /// The data files in manifests that only `there` has, less those that were matched.
    twins: OnceLock<Result<Mutex<Bag<Entry>>>>,
    new_deletes: OnceLock<Result<Index>>,
}

/// The files of one data manifest of `here`.
pub(super) struct Group {
    pair: Arc<Pair>,
    listing: usize,
    is_shared: bool,
}

/// How often each item is there.
struct Bag<T>(HashMap<T, usize>);

/// An entry, which equals another if they stand for the same rows or deletes, with the same reach.
struct Entry {
    file: File,
    sequence: i64,
}

impl Pair {
    pub(super) fn new(here: Arc<Plan>, there: Arc<Plan>) -> Arc<Self> {
        Arc::new(Self { here, there, twins: OnceLock::new(), new_deletes: OnceLock::new() })
    }

    /// One group for each data manifest of `here` that may list such a file.
    pub(super) fn groups(self: &Arc<Self>) -> Vec<Group> {
        let (here, there) = (&self.here.list, &self.there.list);
        let (own, deletes) = (unshared(here, there, false), unshared(there, here, true));
        let mut groups = Vec::new();
        for listing in self.here.data_manifests() {
            let (data, is_shared) = (&here.manifests[listing], own.binary_search(&listing).is_err());
            if is_shared && deletes.iter().all(|&deletes| self.are_apart(data, &there.manifests[deletes])) {
                self.here.context.count(Counter::ManifestsUnchanged, 1);
            } else {
                groups.push(Group { pair: self.clone(), listing, is_shared });
            }
        }
        groups
    }

    /// Whether there is any such file. A store is asked for several manifests at once.
    pub(super) fn has_files(self: &Arc<Self>) -> Result<bool> {
        let groups = self.groups();
        let mut series = self.here.series(groups.iter().map(|group| self.here.unread(group.listing)));
        for group in groups {
            let _asked = series.next(&self.here.context);
            if !Box::new(group).files()?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether their summaries prove that two manifests have no partition in common.
    fn are_apart(&self, data: &Listing, deletes: &Listing) -> bool {
        let id = data.spec_id.filter(|_| data.spec_id == deletes.spec_id);
        let spec = id.and_then(|id| self.here.table.metadata.spec(id));
        self.here.context.on(Switch::ManifestPruning)
            && spec.is_some_and(|spec| spec.are_apart(&data.partitions, &deletes.partitions))
    }

    /// Whether `there` has a file too that `here` lists in a manifest of its own. Each entry matches once.
    fn takes_twin(&self, file: &File) -> Result<bool> {
        let twins = self
            .twins
            .get_or_init(|| Ok(Mutex::new(own_entries(&self.there, &self.here, false)?.into_iter().collect())));
        let twins = twins.as_ref().map_err(Error::clone)?;
        Ok(twins.lock().unwrap_or_else(PoisonError::into_inner).take(&Entry::new(file.clone())?))
    }

    /// The deletes that only `there` has.
    pub(super) fn new_deletes(&self) -> Result<&Index> {
        let index = self.new_deletes.get_or_init(|| {
            let (mut index, listed) = (Index::default(), own_entries(&self.there, &self.here, true)?);
            if !listed.is_empty() {
                let known: Bag<_> = own_entries(&self.here, &self.there, true)?.into_iter().collect();
                let mut new = listed.into_iter().filter(|entry| !known.0.contains_key(entry));
                new.try_for_each(|entry| index.add_file(entry.file))?;
            }
            Ok(index)
        });
        index.as_ref().map_err(Error::clone)
    }
}

impl FileGroup for Group {
    fn files(self: Box<Self>) -> Result<Vec<Box<dyn FileTask>>> {
        let (pair, mut tasks) = (&self.pair, Vec::<Box<dyn FileTask>>::new());
        for file in pair.here.files(self.listing)? {
            if !self.is_shared && !pair.takes_twin(&file)? {
                tasks.push(Box::new(Task::new(pair.here.clone(), file)));
            } else if let Some(struck) = Struck::if_reached(pair, file)? {
                tasks.push(Box::new(struck));
            } else {
                pair.here.context.count(Counter::FilesUnchanged, 1);
            }
        }
        Ok(tasks)
    }

    fn bytes(&self) -> u64 {
        self.pair.here.list.manifests[self.listing].length.unwrap_or(0)
    }
}

/// The places in `list` of the manifests, of deletes or of data, that `other` lacks.
pub(super) fn unshared(list: &ManifestList, other: &ManifestList, deletes: bool) -> Vec<usize> {
    let mut theirs: Bag<_> = other.manifests.iter().map(|listing| (&listing.path, listing.sequence)).collect();
    let listings = list.manifests.iter().enumerate().filter(|(_, listing)| listing.holds_deletes == deletes);
    listings.filter(|(_, listing)| !theirs.take(&(&listing.path, listing.sequence))).map(|(at, _)| at).collect()
}

/// The entries of the manifests that `plan` does not share with `other`, whatever the scan's condition.
fn own_entries(plan: &Plan, other: &Plan, deletes: bool) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    crate::read_ahead(
        &unshared(&plan.list, &other.list, deletes),
        plan.table.manifests_at_once(&plan.list),
        |&listing| plan.open(listing),
        |_, open| {
            (0..open.manifest.entries.len())
                .try_for_each(|at| Entry::new(File::new(&open, at)).map(|new| entries.push(new)))
        },
    )?;
    Ok(entries)
}

impl<T: Hash + Eq> Bag<T> {
    fn take(&mut self, item: &T) -> bool {
        self.0.get_mut(item).filter(|count| **count != 0).map(|count| *count -= 1).is_some()
    }
}

impl<T: Hash + Eq> FromIterator<T> for Bag<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut counts = HashMap::new();
        items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
        Self(counts)
    }
}

impl Entry {
    fn new(file: File) -> Result<Self> {
        Ok(Self { sequence: file.sequence()?, file })
    }

    fn identity(&self) -> (&str, Option<i64>, i64, &PartitionKey) {
        let offset = self.file.entry().details.as_ref().and_then(|details| details.offset);
        (self.file.recorded_path(), offset, self.sequence, self.file.partition().key())
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Entry {}

impl Hash for Entry {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}
