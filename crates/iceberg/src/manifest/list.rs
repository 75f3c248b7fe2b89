//! A snapshot's manifest list, and what it proves of the table's size.

use std::sync::Arc;

use nilas_scan::{Context, Error, Identity, Result, TableSize};

use super::Manifest;
use crate::avro::{Container, Cursor, Ending, Node, Quota};
use crate::metadata::Snapshot;
use crate::read_whole;

/// Avro's libraries end a block early only at the end of the file; none of them aims below this.
const FULL_BLOCK_BYTES: usize = 16_000;

const PATH: i32 = 500;
const LENGTH: i32 = 501;
const SPEC_ID: i32 = 502;
const ADDED_SNAPSHOT: i32 = 503;
const ADDED_FILES: i32 = 504;
const EXISTING_FILES: i32 = 505;
const DELETED_FILES: i32 = 506;
const PARTITIONS: i32 = 507;
const CONTAINS_NULL: i32 = 509;
const LOWER_BOUND: i32 = 510;
const UPPER_BOUND: i32 = 511;
const ADDED_ROWS: i32 = 512;
const EXISTING_ROWS: i32 = 513;
const DELETED_ROWS: i32 = 514;
const SEQUENCE: i32 = 515;
const MIN_SEQUENCE: i32 = 516;
const CONTENT: i32 = 517;
const CONTAINS_NAN: i32 = 518;
const KEY_METADATA: i32 = 519;
const FIRST_ROW_ID: i32 = 520;

const NAMES: &[(&str, i32)] = &[
    ("manifest_path", PATH),
    ("manifest_length", LENGTH),
    ("partition_spec_id", SPEC_ID),
    ("added_snapshot_id", ADDED_SNAPSHOT),
    ("added_files_count", ADDED_FILES),
    ("added_data_files_count", ADDED_FILES),
    ("existing_files_count", EXISTING_FILES),
    ("existing_data_files_count", EXISTING_FILES),
    ("deleted_files_count", DELETED_FILES),
    ("deleted_data_files_count", DELETED_FILES),
    ("partitions", PARTITIONS),
    ("contains_null", CONTAINS_NULL),
    ("lower_bound", LOWER_BOUND),
    ("upper_bound", UPPER_BOUND),
    ("added_rows_count", ADDED_ROWS),
    ("existing_rows_count", EXISTING_ROWS),
    ("deleted_rows_count", DELETED_ROWS),
    ("sequence_number", SEQUENCE),
    ("min_sequence_number", MIN_SEQUENCE),
    ("content", CONTENT),
    ("contains_nan", CONTAINS_NAN),
    ("key_metadata", KEY_METADATA),
    ("first_row_id", FIRST_ROW_ID),
];

/// The manifests of one snapshot.
#[derive(Debug, Default)]
pub(crate) struct ManifestList {
    pub(crate) manifests: Vec<Listing>,
    ending: Ending,
}

/// What a manifest list says of one manifest.
#[derive(Debug, Default)]
pub(crate) struct Listing {
    pub(crate) path: String,
    pub(crate) spec_id: Option<i32>,
    pub(crate) holds_deletes: bool,
    pub(crate) sequence: i64,
    pub(crate) min_sequence: i64,
    pub(crate) first_row_id: Option<i64>,
    pub(crate) encrypted: bool,
    pub(crate) partitions: Vec<FieldSummary>,
    pub(crate) length: Option<u64>,
    pub(crate) added_snapshot_id: Option<i64>,
    /// How many of its entries are added, existing and deleted.
    pub(crate) file_counts: [Option<u64>; 3],
    /// The rows of those entries.
    pub(crate) row_counts: [Option<u64>; 3],
    live_files: Option<u64>,
    pub(crate) live_rows: Option<u64>,
}

/// The values that one partition field takes in a manifest.
#[derive(Clone, Debug, Default)]
pub struct FieldSummary {
    /// Whether NULL is among them.
    pub has_null: Option<bool>,
    /// Whether NaN is.
    pub has_nan: Option<bool>,
    /// The least of the others, in the single-value binary form.
    pub low: Option<Box<[u8]>>,
    /// The greatest.
    pub high: Option<Box<[u8]>>,
}

impl ManifestList {
    /// The list of manifests of which only the paths are known.
    pub(crate) fn inline(paths: &[String]) -> Self {
        let manifests = paths.iter().map(|path| Listing { path: path.clone(), ..Default::default() }).collect();
        Self { manifests, ending: Ending::default() }
    }

    /// The list of `snapshot`, in the file at `path`.
    pub(crate) fn load(path: &str, snapshot: &Snapshot, context: &Context) -> Result<Arc<Self>> {
        let identity =
            Identity::of_immutable(path, format_args!("{} {:?}", snapshot.id, snapshot.timestamp_ms), context)?;
        let list = context.cache.get_or_load(vec![identity], &[], || {
            let list = Self::decode(&read_whole(path, context)?, context).map_err(|error| error.in_file(path))?;
            let size = list.manifests.iter().map(Listing::memory_size).sum();
            Ok((list, size))
        })?;
        list.check_whole(snapshot).map_err(|error| error.in_file(path))?;
        Ok(list)
    }

    fn decode(file: &[u8], context: &Context) -> Result<Self> {
        let container = Container::new(file)?;
        let (schema, mut manifests) = (container.schema(NAMES, context)?, Vec::new());
        let mut summaries = Quota::of("partition summaries");
        let ending = container.records(|cursor| {
            Listing::decode(cursor, &schema, &mut summaries).map(|listing| manifests.push(listing))
        })?;
        manifests.shrink_to_fit();
        Ok(Self { manifests, ending })
    }

    /// Nothing records a list's length, so only the snapshot's totals can show that it lost blocks.
    /// Writers get those wrong too, so they count only against a list that ends as a cut one would.
    fn check_whole(&self, snapshot: &Snapshot) -> Result<()> {
        if self.ending.last_block.is_some_and(|size| size < FULL_BLOCK_BYTES) && !self.ending.spare_bytes {
            return Ok(());
        }
        if self.manifests.is_empty() && snapshot.must_have_files() {
            return Err(Error::damaged("it is cut short: it lists no manifest, but its snapshot has files"));
        }
        let totals = [
            ("total-data-files", self.sum(false, |listing| listing.live_files)),
            ("total-delete-files", self.sum(true, |listing| listing.live_files)),
            ("total-records", self.sum(false, |listing| listing.live_rows)),
        ];
        // What a commit added is part of its total.
        let added = ["added-data-files", "added-delete-files", "added-records"];
        let added = added.into_iter().zip(totals.map(|(_, listed)| listed));
        for (name, listed) in totals.into_iter().chain(added) {
            if let Some((listed, total)) = listed.zip(snapshot.total(name)).filter(|(listed, total)| listed < total) {
                return Err(Error::damaged(format!("it is cut short: {name} is {total}, but it lists {listed}")));
            }
        }
        Ok(())
    }

    /// The rows in the data files. They are the live rows if there are no deletes and no count is in doubt.
    pub(crate) fn size(&self, snapshot: &Snapshot) -> TableSize {
        let (rows, total) = (self.sum(false, |listing| listing.live_rows), snapshot.total("total-records"));
        let is_plain = |listing: &Listing| {
            let only_removals = listing.live_files == Some(0) && listing.deleted_files() > Some(0);
            match listing.holds_deletes {
                true => only_removals,
                false => listing.live_rows > Some(0) || only_removals,
            }
        };
        let exact = rows.is_some() && (total.is_none() || total == rows) && self.manifests.iter().all(is_plain);
        TableSize { rows: rows.or(total), exact }
    }

    fn sum(&self, deletes: bool, count: impl Fn(&Listing) -> Option<u64>) -> Option<u64> {
        let mut listings = self.manifests.iter().filter(|listing| listing.holds_deletes == deletes);
        listings.try_fold(0i64, |sum, listing| sum.checked_add_unsigned(count(listing)?)).map(i64::unsigned_abs)
    }
}

impl Listing {
    fn decode(cursor: &mut Cursor, schema: &Node, summaries: &mut Quota) -> Result<Self> {
        let mut listing = Self::default();
        cursor.record(schema, |cursor, role, node| {
            let mut count = || Ok::<_, Error>(cursor.integer(node)?.and_then(|count| u64::try_from(count).ok()));
            match role {
                LENGTH => listing.length = count()?,
                ADDED_FILES => listing.file_counts[0] = count()?,
                EXISTING_FILES => listing.file_counts[1] = count()?,
                DELETED_FILES => listing.file_counts[2] = count()?,
                ADDED_ROWS => listing.row_counts[0] = count()?,
                EXISTING_ROWS => listing.row_counts[1] = count()?,
                DELETED_ROWS => listing.row_counts[2] = count()?,
                MIN_SEQUENCE => listing.min_sequence = cursor.integer(node)?.unwrap_or(0),
                PATH => listing.path = cursor.text(node)?.unwrap_or_default().into(),
                SPEC_ID => listing.spec_id = cursor.integer(node)?.and_then(|id| id.try_into().ok()),
                ADDED_SNAPSHOT => listing.added_snapshot_id = cursor.integer(node)?,
                SEQUENCE => listing.sequence = cursor.integer(node)?.unwrap_or(0),
                FIRST_ROW_ID => listing.first_row_id = cursor.integer(node)?,
                KEY_METADATA => listing.encrypted = cursor.binary(node)?.is_some_and(|key| !key.is_empty()),
                CONTENT => match cursor.integer(node)?.unwrap_or(0) {
                    content @ (0 | 1) => listing.holds_deletes = content == 1,
                    other => return Err(Error::damaged(format!("a manifest has the unknown content type {other}"))),
                },
                PARTITIONS => cursor.list(node, |cursor, node| {
                    summaries.take(1)?;
                    FieldSummary::decode(cursor, node).map(|summary| listing.partitions.push(summary))
                })?,
                _ => cursor.skip(node)?,
            }
            Ok(())
        })?;
        if listing.path.is_empty() {
            return Err(Error::damaged("it lists a manifest without a path"));
        }
        let live = |[added, existing, _]: [Option<u64>; 3]| Some(added? + existing?);
        Ok(Self { live_files: live(listing.file_counts), live_rows: live(listing.row_counts), ..listing })
    }

    fn deleted_files(&self) -> Option<u64> {
        self.file_counts[2]
    }

    /// Refuses a manifest that has lost entries. Writers and path rewriters leave wrong lengths and
    /// wrong counts behind, so where both are listed, one alone does not condemn the file.
    pub(crate) fn check_whole(&self, manifest: &Manifest) -> Result<()> {
        let (size, Ending { records, spare_bytes, .. }) = (manifest.file_size, manifest.ending);
        let listed = self.live_files.map(|live| live.saturating_add(self.deleted_files().unwrap_or(0)));
        let why = match (listed.filter(|&listed| listed > 0), self.length) {
            (Some(listed), length) if records < listed && (length != Some(size) || spare_bytes) => {
                format!("{records} entries, but {listed} are listed")
            }
            (None, Some(length)) if size < length => format!("{size} bytes, but {length} are listed"),
            (None, None) if records == 0 => "no entries".into(),
            _ => return Ok(()),
        };
        Err(Error::damaged(format!("it is cut short: it has {why}")))
    }

    fn memory_size(&self) -> usize {
        let bounds = self.partitions.iter().flat_map(|summary| [&summary.low, &summary.high]).flatten();
        let summaries = self.partitions.capacity() * size_of::<FieldSummary>();
        size_of::<Self>() + self.path.len() + summaries + bounds.map(|bound| bound.len()).sum::<usize>()
    }
}

impl FieldSummary {
    fn decode(cursor: &mut Cursor, node: &Node) -> Result<Self> {
        let mut summary = Self::default();
        cursor.record(node, |cursor, role, node| {
            match role {
                CONTAINS_NULL => summary.has_null = cursor.boolean(node)?,
                CONTAINS_NAN => summary.has_nan = cursor.boolean(node)?,
                LOWER_BOUND => summary.low = cursor.binary(node)?.map(Box::from),
                UPPER_BOUND => summary.high = cursor.binary(node)?.map(Box::from),
                _ => cursor.skip(node)?,
            }
            Ok(())
        })?;
        Ok(summary)
    }
}
