//! Plans one scan: manifests by their summaries, then files by partition and by bounds.
//!
//! A manifest is read only when its group is expanded, and each distinct partition in it is judged
//! once, however many files share it.

use std::sync::Arc;

use nilas_scan::{Condition, Context, Counter, Error, FileGroup, FileTask, Outcome, Result, Switch, Test};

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
pub(crate) struct File {
    pub(crate) open: Arc<OpenManifest>,
    index: usize,
}

/// The files of one data manifest.
struct Group {
    plan: Arc<Plan>,
    listing: usize,
}

/// One group for each data manifest that may list a file with passing rows.
pub(crate) fn groups(
    table: Arc<State>,
    list: Arc<ManifestList>,
    condition: Arc<Condition>,
    context: Arc<Context>,
) -> Vec<Box<dyn FileGroup>> {
    let all_deletes = (0..list.manifests.len()).filter(|&index| list.manifests[index].holds_deletes);
    let all_deletes = LazyIndex::new(all_deletes.collect(), false);
    let mut plan = Plan { table, list, context, condition, deletes: LazyIndex::default(), all_deletes };
    let wanted = plan.list.manifests.iter().enumerate().filter(|(_, listing)| !plan.summaries_rule_out(listing));
    let (deletes, data): (Vec<_>, Vec<_>) =
        wanted.map(|(index, _)| index).partition(|&index| plan.list.manifests[index].holds_deletes);
    let all = plan.list.manifests.iter().filter(|listing| !listing.holds_deletes).count();
    plan.context.count(Counter::Manifests, all);
    plan.context.count(Counter::ManifestsPruned, all - data.len());
    plan.deletes = LazyIndex::new(deletes, true);
    let plan = Arc::new(plan);
    data.into_iter().map(|listing| Box::new(Group { plan: plan.clone(), listing }) as _).collect()
}

impl FileGroup for Group {
    fn files(self: Box<Self>) -> Result<Vec<Box<dyn FileTask>>> {
        let plan = &self.plan;
        let open = plan.open(self.listing)?;
        let (mut tasks, files) = (Vec::<Box<dyn FileTask>>::new(), open.manifest.entries.len());
        let mut in_partitions = files;
        let some_ruled_out = open.partitions.iter().any(|&(_, ruled_out)| ruled_out);
        let has_strays = some_ruled_out && open.has_strays();
        if some_ruled_out || !plan.all_bounds_rule_out(&open.manifest) {
            for (index, entry) in open.manifest.entries.iter().enumerate() {
                let file = || File::new(&open, index);
                if open.is_ruled_out(entry) && (!has_strays || plan.partition_rules_out(&plan.condition, &file())) {
                    in_partitions -= 1;
                } else if !plan.bounds_rule_out(&plan.condition, &open.manifest, entry) {
                    tasks.push(Box::new(Task::new(plan.clone(), file())));
                }
            }
        }
        plan.context.count(Counter::ManifestsRead, 1);
        plan.context.count(Counter::Files, files);
        plan.context.count(Counter::PartitionPruned, files - in_partitions);
        plan.context.count(Counter::BoundsPruned, in_partitions - tasks.len());
        Ok(tasks)
    }
}

impl Plan {
    /// Reads the manifest with this index in the list.
    pub(crate) fn open(&self, listing: usize) -> Result<Arc<OpenManifest>> {
        let listing = &self.list.manifests[listing];
        let path = self.table.paths.resolve(&listing.path)?;
        if listing.encrypted {
            return Err(Error::unsupported("it is encrypted, and encryption is not supported").in_file(&path));
        }
        let manifest = Manifest::load(&path, &self.context)?;
        let partitions = self.partitions(listing, &manifest).map_err(|error| error.in_file(&path))?;
        let Listing { sequence, first_row_id, .. } = *listing;
        Ok(Arc::new(OpenManifest { path, manifest, sequence, first_row_id, partitions }))
    }

    /// The index in which to look up a data file, unless there are no deletes.
    pub(crate) fn deletes_for(&self, data: &File) -> Result<Option<&Index>> {
        let is_stray = !self.all_deletes.is_empty() && data.open.is_stray(data.entry());
        if is_stray { self.all_deletes.get(self) } else { self.deletes.get(self) }
    }

    /// Checks a manifest against its listing, and judges its partitions.
    fn partitions(&self, listing: &Listing, manifest: &Manifest) -> Result<Vec<(Partition, bool)>> {
        listing.check_whole(manifest)?;
        if manifest.deletes != if listing.holds_deletes { manifest.entries.len() } else { 0 } {
            return Err(Error::damaged("it and the manifest list disagree on whether it lists data or deletes"));
        }
        let id = listing.spec_id.or(manifest.spec_id).unwrap_or(0);
        let spec = self.table.metadata.spec(id);
        let spec = spec.ok_or_else(|| Error::damaged(format!("the table lacks its partition spec {id}")))?;
        let partitions = manifest.partitions.iter().map(|record| {
            let partition = Partition::decode(spec, &manifest.partition_layout, record)?;
            let ruled_out = self
                .proves(Switch::PartitionPruning, &self.condition, |field, test| partition.rules_out(field.id, test));
            Ok((partition, ruled_out))
        });
        partitions.collect()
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
