//! What a writer needs of a snapshot: its manifests, and its files with all that their entries say.
//!
//! Whatever an entry inherits is filled in, so it can be listed again in another manifest.

mod file;

use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;
use nilas_scan::{Condition, Context, Error, Result};
use serde_json::Value as Json;

use self::file::Listed;
pub use self::file::{ContentFile, ListedFile, Metrics};
pub use crate::deletes::{FILE_PATH, POS, VECTOR_MAGIC};
pub use crate::literal::from_bytes;
use crate::manifest::Listing;
pub use crate::manifest::{Content, FieldSummary, Format};
pub use crate::metadata::Primitive;
use crate::metadata::{self, Paths, Point};
pub use crate::partition::{Cell, PartitionKey};
use crate::plan::{File, Plan};
pub use crate::task::{LAST_UPDATED, ROW_ID};
pub use crate::transform::Transform;
use crate::{ChangedRows, IcebergTable, Version, changes, literal};

/// An entry of a manifest list.
#[derive(Clone, Debug, Default)]
pub struct ManifestFile {
    /// Its recorded path.
    pub path: String,
    /// Its length in bytes.
    pub length: u64,
    /// The partition spec of its files.
    pub spec_id: i32,
    /// Whether it lists deletes, and not data.
    pub holds_deletes: bool,
    /// The sequence number of the commit that added it.
    pub sequence: i64,
    /// The least data sequence number of its live files.
    pub min_sequence: i64,
    /// The snapshot that added it.
    pub snapshot_id: i64,
    /// How many of its entries are added, existing and deleted.
    pub files: [u64; 3],
    /// The rows of those entries.
    pub rows: [u64; 3],
    /// A summary of each partition field, or none.
    pub partitions: Vec<FieldSummary>,
    /// The row id that its files inherit from.
    pub first_row_id: Option<i64>,
    /// Whether its list left out some of the above, as version 1 may. Only its path can then be trusted.
    pub is_partial: bool,
}

/// The manifests of one snapshot, and the way to their files.
pub struct Inventory {
    plan: Arc<Plan>,
    manifests: Vec<ManifestFile>,
}

/// The text of the metadata file that a catalog names.
pub fn metadata_text(location: &str, context: &Context) -> Result<String> {
    let text = metadata::read_text(&Paths::new("", None).resolve(location)?, context)?;
    let text = String::from_utf8(text).map_err(|_| Error::damaged("it is not UTF-8").in_file(location))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

impl IcebergTable {
    /// Reads its manifest list. `condition` prunes [`Inventory::data_files`] alone.
    pub fn inventory(&self, condition: &Condition, context: &Arc<Context>) -> Result<Inventory> {
        let list = self.state.manifest_list(context)?;
        let manifests = list.manifests.iter().map(|listing| {
            self.state.manifest_path(listing)?;
            Ok(ManifestFile::of(listing))
        });
        let manifests = manifests.collect::<Result<_>>()?;
        Ok(Inventory {
            manifests,
            plan: Plan::new(self.state.clone(), list, Arc::new(condition.clone()), context.clone()),
        })
    }

    /// The table at a snapshot, with the columns that it has now.
    pub fn on_snapshot(&self, id: i64) -> Result<IcebergTable> {
        let point = self.state.metadata.history.find(&Version::Id(id))?;
        Ok(Self { state: Arc::new(self.state.at(&Point { schema: None, ..point })?), notices: Vec::new() })
    }

    /// The rows that left the table, and those that entered it, since its snapshot `id` or since it was empty.
    pub fn changes_since(&self, id: Option<i64>, context: &Context) -> Result<[ChangedRows; 2]> {
        let metadata = &self.state.metadata;
        let from = id.map(|id| metadata.history.find(&Version::Id(id))).transpose()?.and_then(|point| point.snapshot);
        let [from, to] = [from, metadata.snapshot.clone()].map(|snapshot| Point { snapshot, schema: None });
        changes::between(&self.state, &from, &to, context)
    }

    /// An array of the one value of a column that `json` spells, as a default does.
    pub fn literal(&self, column: usize, json: &Json) -> Option<ArrayRef> {
        literal::from_json(self.state.metadata.schemas.current().get(column)?, json)
    }
}

impl Inventory {
    /// The manifests, in the order of their list.
    pub fn manifests(&self) -> &[ManifestFile] {
        &self.manifests
    }

    /// The data files that may hold rows which pass the condition.
    pub fn data_files(&self) -> Result<Vec<ListedFile>> {
        self.read(&self.plan.data_manifests(), |listing| self.plan.files(listing))
    }

    /// Every delete file and deletion vector.
    pub fn delete_files(&self) -> Result<Vec<ListedFile>> {
        self.files_in(&Vec::from_iter((0..self.manifests.len()).filter(|&at| self.manifests[at].holds_deletes)))
    }

    /// The live files of the manifests at these places in the list.
    pub fn files_in(&self, manifests: &[usize]) -> Result<Vec<ListedFile>> {
        self.read(manifests, |listing| {
            let open = self.plan.open(listing)?;
            Ok((0..open.manifest.entries.len()).map(|at| File::new(&open, at)).collect())
        })
    }

    fn read(&self, listings: &[usize], files: impl Fn(usize) -> Result<Vec<File>> + Sync) -> Result<Vec<ListedFile>> {
        let mut all = Vec::new();
        crate::read_ahead(
            listings,
            self.plan.table.manifests_at_once(&self.plan.list),
            |&listing| files(listing),
            |&listing, files| {
                let listed = Arc::new(Listed { plan: self.plan.clone(), listing, full: OnceLock::new() });
                all.extend(files.into_iter().map(|file| ListedFile { file, listed: listed.clone() }));
                Ok(())
            },
        )?;
        Ok(all)
    }
}

impl ManifestFile {
    fn of(listing: &Listing) -> Self {
        let mut counts = listing.file_counts.iter().chain(&listing.row_counts).chain([&listing.length]);
        let is_partial = counts.any(Option::is_none)
            // Some writers count nothing.
            || listing.file_counts == [Some(0); 3]
            || listing.spec_id.is_none()
            || listing.added_snapshot_id.is_none()
            || listing.partitions.iter().any(|summary| summary.has_null.is_none());
        Self {
            path: listing.path.clone(),
            length: listing.length.unwrap_or(0),
            spec_id: listing.spec_id.unwrap_or(0),
            holds_deletes: listing.holds_deletes,
            sequence: listing.sequence,
            min_sequence: listing.min_sequence,
            snapshot_id: listing.added_snapshot_id.unwrap_or(0),
            files: listing.file_counts.map(Option::unwrap_or_default),
            rows: listing.row_counts.map(Option::unwrap_or_default),
            partitions: listing.partitions.clone(),
            first_row_id: listing.first_row_id,
            is_partial,
        }
    }
}
