//! Plans one scan: manifests by their summaries, then files by partition and by bounds.
//!
//! A manifest is read only when its group is expanded, and each distinct partition in it is judged
//! once, however many files share it.

use std::sync::Arc;

use nilas_scan::{Condition, Context, Counter, FileGroup, FileTask, Outcome, Result, Series, Switch, Test};

use crate::deletes::{Index, LazyIndex};
use crate::manifest::{Entry, Listing, Manifest, ManifestList};
use crate::metadata::Field;
use crate::partition::Partition;
use crate::stray::strays;
use crate::table::State;
use crate::task::Task;

/// What the groups and tasks of one scan share.
pub(crate) struct Plan {
    pub(crate) table: Arc<State>,
    pub(crate) list: Arc<ManifestList>,
    pub(crate) context: Arc<Context>,
    deletes: LazyIndex,
    /// Those of every partition, since a stray file may be read although its partition is ruled out.
    all_deletes: LazyIndex,
    condition: Arc<Condition>,
}

/// A manifest as one scan sees it.
pub(crate) struct OpenManifest {
    pub(crate) path: String,
    pub(crate) manifest: Arc<Manifest>,
    /// The sequence number and the first row id that its entries inherit.
    sequence: i64,
    first_row_id: Option<i64>,
    /// Each of its partitions, and whether the scan's condition rules it out.
    partitions: Vec<(Partition, bool)>,
}

/// One entry of a manifest.
#[derive(Clone)]
pub(crate) struct File {
    pub(crate) open: Arc<OpenManifest>,
    pub(crate) index: usize,
}

/// The files of one data manifest.
struct Group {
    plan: Arc<Plan>,
    listing: usize,
}

/// One group for each data manifest that may list a file with passing rows.
pub(crate) fn groups(plan: Arc<Plan>) -> Vec<Box<dyn FileGroup>> {
    plan.data_manifests().into_iter().map(|listing| Box::new(Group { plan: plan.clone(), listing }) as _).collect()
}

impl FileGroup for Group {
    fn files(self: Box<Self>) -> Result<Vec<Box<dyn FileTask>>> {
        self.plan.deletes.expect(&self.plan);
        let files = self.plan.files(self.listing)?;
        Ok(files.into_iter().map(|file| Box::new(Task::new(self.plan.clone(), file)) as _).collect())
    }

    fn number(&self) -> usize {
        self.listing
    }

    fn bytes(&self) -> u64 {
        self.plan.list.manifests[self.listing].length.unwrap_or(0)
    }
}

impl Plan {
    pub(crate) fn new(
        table: Arc<State>,
        list: Arc<ManifestList>,
        condition: Arc<Condition>,
        context: Arc<Context>,
    ) -> Arc<Self> {
        let all_deletes = (0..list.manifests.len()).filter(|&index| list.manifests[index].holds_deletes);
        let all_deletes = LazyIndex::new(all_deletes.collect(), false);
        let mut plan = Plan { table, list, context, condition, deletes: LazyIndex::default(), all_deletes };
        plan.deletes = LazyIndex::new(plan.wanted(true), true);
        Arc::new(plan)
    }

    /// The index in the list of each data manifest that may list a file with passing rows.
    pub(crate) fn data_manifests(&self) -> Vec<usize> {
        let (data, all) =
            (self.wanted(false), self.list.manifests.iter().filter(|listing| !listing.holds_deletes).count());
        self.context.count(Counter::Manifests, all);
        self.context.count(Counter::ManifestsPruned, all - data.len());
        data
    }

    fn wanted(&self, deletes: bool) -> Vec<usize> {
        let is_wanted = |listing: &Listing| listing.holds_deletes == deletes && !self.summaries_rule_out(listing);
        (0..self.list.manifests.len()).filter(|&index| is_wanted(&self.list.manifests[index])).collect()
    }

    /// The files of a data manifest that may hold passing rows.
    pub(crate) fn files(&self, listing: usize) -> Result<Vec<File>> {
        let open = self.open(listing)?;
        let (mut kept, files) = (Vec::new(), open.manifest.entries.len());
        let mut in_partitions = files;
        let some_ruled_out = open.partitions.iter().any(|&(_, ruled_out)| ruled_out);
        let has_strays = some_ruled_out && open.has_strays();
        if some_ruled_out || !self.all_bounds_rule_out(&open.manifest) {
            for (index, entry) in open.manifest.entries.iter().enumerate() {
                let file = || File::new(&open, index);
                if open.is_ruled_out(entry) && (!has_strays || self.partition_rules_out(&self.condition, &file())) {
                    in_partitions -= 1;
                } else if !self.bounds_rule_out(&self.condition, &open.manifest, entry) {
                    kept.push(file());
                }
            }
        }
        self.context.count(Counter::ManifestsRead, 1);
        self.context.count(Counter::Files, files);
        self.context.count(Counter::PartitionPruned, files - in_partitions);
        self.context.count(Counter::BoundsPruned, in_partitions - kept.len());
        if let Some(only) = &self.table.only {
            kept.retain(|file| only.contains(file.recorded_path()));
        }
        Ok(kept)
    }

    /// Reads the manifest with this index in the list, and judges its partitions.
    pub(crate) fn open(&self, listing: usize) -> Result<Arc<OpenManifest>> {
        let listing = &self.list.manifests[listing];
        let path = self.table.manifest_path(listing)?;
        let manifest = Manifest::load(
            &path,
            self.table.identity(&path, listing.length.unwrap_or(0), &self.context)?,
            &self.context,
        )?;
        let partitions = self.table.partitions(listing, &manifest).map_err(|error| error.in_file(&path))?;
        let judged = partitions.into_iter().map(|partition| {
            let ruled_out = self
                .proves(Switch::PartitionPruning, &self.condition, |field, test| partition.rules_out(field.id, test));
            (partition, ruled_out)
        });
        let Listing { sequence, first_row_id, .. } = *listing;
        Ok(Arc::new(OpenManifest { path, manifest, sequence, first_row_id, partitions: judged.collect() }))
    }

    /// The path and the length of the manifest with this index in the list, unless it is in the cache.
    pub(crate) fn unread(&self, listing: usize) -> Option<(String, u64)> {
        let listing = &self.list.manifests[listing];
        self.unless_cached::<Manifest>(self.table.manifest_path(listing).ok()?, listing.length.unwrap_or(0))
    }

    /// The same path and length, unless the cache holds the `T` that is made from that file.
    pub(crate) fn unless_cached<T: 'static>(&self, path: String, bytes: u64) -> Option<(String, u64)> {
        let identity = self.table.identity(&path, bytes, &self.context).ok()?;
        (!self.context.cache.holds::<T>(identity, &[])).then_some((path, bytes))
    }

    /// Asks ahead for `files`, if the table is on a store.
    pub(crate) fn series(&self, files: impl Iterator<Item = Option<(String, u64)>>) -> Series {
        if self.table.is_remote() { Series::new(files, &self.context) } else { Series::default() }
    }

    /// The index in which to look up a data file, unless there are no deletes.
    pub(crate) fn deletes_for(&self, data: &File) -> Result<Option<&Index>> {
        let is_stray = !self.all_deletes.is_empty() && data.open.is_stray(data.entry());
        if is_stray { self.all_deletes.get(self) } else { self.deletes.get(self) }
    }

    fn summaries_rule_out(&self, listing: &Listing) -> bool {
        let Some(spec) = listing.spec_id.and_then(|id| self.table.metadata.spec(id)) else { return false };
        self.proves(Switch::ManifestPruning, &self.condition, |field, test| {
            spec.rules_out(&listing.partitions, field.id, test)
        })
    }

    pub(crate) fn partition_rules_out(&self, condition: &Condition, file: &File) -> bool {
        self.proves(Switch::PartitionPruning, condition, |field, test| {
            file.partition().rules_out(field.id, test) && !file.strays(field)
        })
    }

    /// Whether the bounds of all its files together rule them out, which spares a test of each.
    fn all_bounds_rule_out(&self, manifest: &Manifest) -> bool {
        self.proves(Switch::BoundsPruning, &self.condition, |field, test| {
            manifest.overall_summary(field).is_some_and(|summary| test.outcome(&summary) == Outcome::None)
        })
    }

    pub(crate) fn bounds_rule_out(&self, condition: &Condition, manifest: &Manifest, entry: &Entry) -> bool {
        self.proves(Switch::BoundsPruning, condition, |field, test| {
            test.outcome(&manifest.summary(entry, field)) == Outcome::None
        })
    }

    /// Whether `switch` is on, and no row passes `condition` given the tests that none passes.
    fn proves(&self, switch: Switch, condition: &Condition, none_passes: impl Fn(&Field, &Test) -> bool) -> bool {
        let columns = self.table.metadata.schemas.current();
        let judge = |column: usize, test: &Test| match columns.get(column) {
            Some(field) if none_passes(field, test) => Outcome::None,
            _ => Outcome::Maybe,
        };
        self.context.on(switch) && condition.rules_out(judge)
    }
}

impl OpenManifest {
    /// Whether the scan's condition rules out the partition of an entry.
    pub(crate) fn is_ruled_out(&self, entry: &Entry) -> bool {
        self.partitions[entry.partition as usize].1
    }

    fn partition(&self, entry: &Entry) -> &Partition {
        &self.partitions[entry.partition as usize].0
    }

    /// Whether the metrics of an entry contradict its partition in any column.
    fn is_stray(&self, entry: &Entry) -> bool {
        let partition = self.partition(entry);
        partition.spec().sources().any(|(id, kind)| strays(&self.manifest, entry, partition, id, kind))
    }

    fn has_strays(&self) -> bool {
        let Manifest { has_strays, entries, .. } = &*self.manifest;
        let Some((first, _)) = self.partitions.first() else { return false };
        *has_strays.get(first.spec(), || entries.iter().any(|entry| self.is_stray(entry)))
    }
}

impl File {
    pub(crate) fn new(open: &Arc<OpenManifest>, index: usize) -> Self {
        Self { open: open.clone(), index }
    }

    pub(crate) fn entry(&self) -> &Entry {
        &self.open.manifest.entries[self.index]
    }

    pub(crate) fn recorded_path(&self) -> &str {
        self.open.manifest.path(self.entry())
    }

    pub(crate) fn partition(&self) -> &Partition {
        self.open.partition(self.entry())
    }

    /// Whether its metrics contradict what its partition says of `field`.
    pub(crate) fn strays(&self, field: &Field) -> bool {
        field
            .primitive()
            .is_some_and(|kind| strays(&self.open.manifest, self.entry(), self.partition(), field.id, kind))
    }

    pub(crate) fn sequence(&self) -> Result<i64> {
        self.entry().sequence(self.open.sequence).map_err(|error| error.in_file(&self.open.path))
    }

    pub(crate) fn first_row_id(&self) -> Option<i64> {
        self.entry().first_row_id(self.open.first_row_id)
    }
}
