//! An Iceberg table at the snapshot that was current when it was opened, or at an earlier one.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use nilas_scan::{
    Address, Condition, Context, Error, ErrorKind, FileFormat, FileGroup, Hidden, Result, Table, TableSize,
};

use crate::changes::{self, ChangedRows};
use crate::describe::{MetadataTable, Subject};
use crate::manifest::{Listing, Manifest, ManifestList};
use crate::metadata::{self, Metadata, Paths, Point, Version};
use crate::partition::Partition;
use crate::plan::{self, Plan};

/// An Iceberg table at one snapshot.
pub struct IcebergTable {
    pub(crate) state: Arc<State>,
    pub(crate) notices: Vec<String>,
}

/// What the scans of a table share with it.
#[derive(Clone)]
pub(crate) struct State {
    /// The path of the metadata file.
    pub(crate) file: String,
    pub(crate) metadata: Arc<Metadata>,
    pub(crate) paths: Arc<Paths>,
    pub(crate) parquet: Arc<dyn FileFormat>,
    /// The columns in which a field of a type that nilas lacks reads as an empty value.
    pub(crate) passed_over: Vec<usize>,
    /// The recorded paths of the data files that are read, unless all are.
    pub(crate) only: Option<Arc<HashSet<String>>>,
}

impl IcebergTable {
    /// Whether `path` is a table's folder, its `metadata` folder, or is named as a metadata file is.
    pub fn is_table(path: &str, context: &Context) -> Result<bool> {
        metadata::is_table(path, context)
    }

    /// Reads the table's metadata file and no more. Data and delete files will be read with `parquet`.
    pub fn open(path: &str, parquet: Arc<dyn FileFormat>, context: &Context) -> Result<IcebergTable> {
        let metadata::Found { file, metadata, paths, notice } = metadata::find(path, context)?;
        let state = State { file, metadata, paths: Arc::new(paths), parquet, passed_over: Vec::new(), only: None };
        Ok(Self { state: Arc::new(state), notices: notice.into_iter().collect() })
    }

    /// The table whose metadata file a catalog names. `metadata` is that file's text, if the catalog sent it.
    ///
    /// The catalog knows where the table is, so its paths are taken as they are recorded.
    pub fn from_catalog(
        metadata_location: &str,
        metadata: Option<&str>,
        parquet: Arc<dyn FileFormat>,
        context: &Context,
    ) -> Result<IcebergTable> {
        let (metadata, paths) = Metadata::from_catalog(metadata_location, metadata, context)?;
        let state = State {
            file: metadata_location.to_owned(),
            metadata,
            paths: Arc::new(paths),
            parquet,
            passed_over: Vec::new(),
            only: None,
        };
        Ok(Self { state: Arc::new(state), notices: Vec::new() })
    }

    /// The table of an [`Address::Iceberg`], at the same snapshot and schema.
    pub fn at_address(address: &str, parquet: Arc<dyn FileFormat>, context: &Context) -> Result<IcebergTable> {
        Ok(Self { state: Arc::new(State::at_address(address, parquet, context)?), notices: Vec::new() })
    }

    /// What the user should be told of how the table was found, such as that its version hint is stale.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Whether the schema forbids NULL in a column.
    pub fn is_required(&self, column: usize) -> bool {
        self.state.metadata.schemas.current().get(column).is_some_and(|field| field.is_required)
    }

    /// The structs among its columns that cannot be read, because they hold a type that nilas lacks.
    pub fn unreadable_columns(&self) -> impl Iterator<Item = usize> {
        let fields = self.state.metadata.schemas.current().iter().enumerate();
        let lacking = fields.filter(|(_, field)| field.data_type().is_nested() && field.unsupported().is_some());
        lacking.map(|(column, _)| column).filter(|column| !self.state.passed_over.contains(column))
    }

    /// Whether the part of a column that the field names in `path` lead to holds only types that nilas reads.
    pub fn can_read(&self, column: usize, path: &[&str]) -> bool {
        let mut field = self.state.metadata.schemas.current().get(column);
        for name in path {
            let Some(metadata::Field { kind: metadata::Kind::Struct(fields), .. }) = field else { break };
            field = fields.iter().find(|field| field.name() == *name);
        }
        field.is_some_and(|field| field.unsupported().is_none())
    }

    /// The same table, with empty values for the fields of these `columns` that cannot be read. No one may see them.
    pub fn passing_over(&self, columns: &[usize]) -> IcebergTable {
        let state = State { passed_over: [&self.state.passed_over, columns].concat(), ..State::clone(&self.state) };
        Self { state: Arc::new(state), notices: Vec::new() }
    }

    /// The same table, with only the data files that have these recorded paths.
    pub fn only(&self, paths: HashSet<String>) -> IcebergTable {
        let state = State { only: Some(Arc::new(paths)), ..State::clone(&self.state) };
        Self { state: Arc::new(state), notices: Vec::new() }
    }

    /// The table as it was at `version`. It reads no file.
    pub fn at(&self, version: &Version) -> Result<IcebergTable> {
        Ok(Self { state: Arc::new(self.state.at(&self.find(version)?)?), notices: Vec::new() })
    }

    /// Names the snapshot and the schema that it reads, which settle its rows and columns.
    pub fn snapshot_and_schema(&self) -> String {
        let Metadata { snapshot, schemas, .. } = &*self.state.metadata;
        let snapshot = snapshot.as_ref().map_or_else(|| "none".into(), |snapshot| snapshot.id.to_string());
        format!("snapshot {snapshot} with schema {}", schemas.id())
    }

    /// One of its metadata tables.
    pub fn describe(&self, subject: Subject) -> Result<MetadataTable> {
        MetadataTable::new(self.state.clone(), subject)
    }

    /// The rows that left the table between two versions, and those that entered it. A row may be among both.
    ///
    /// Without `from`, the start is the empty table. Without `to`, the end is this snapshot.
    pub fn changes(&self, from: Option<&Version>, to: Option<&Version>, context: &Context) -> Result<[ChangedRows; 2]> {
        let find = |version: Option<&Version>, snapshot| {
            version.map_or(Ok(Point { snapshot, schema: None }), |version| self.find(version))
        };
        changes::between(&self.state, &find(from, None)?, &find(to, self.state.metadata.snapshot.clone())?, context)
    }

    fn find(&self, version: &Version) -> Result<Point> {
        self.state.metadata.history.find(version).map_err(|error| match error.kind() {
            ErrorKind::Invalid => error,
            _ => error.in_file(&self.state.file),
        })
    }
}

impl State {
    /// The identity of a manifest or a delete file of this recorded length. On a store it takes no request.
    pub(crate) fn identity(&self, path: &str, bytes: u64, context: &Context) -> Result<nilas_scan::Identity> {
        nilas_scan::Identity::of_immutable(path, format_args!("{:?} {bytes}", self.metadata.table_uuid), context)
    }

    pub(crate) fn is_remote(&self) -> bool {
        nilas_scan::is_remote(&self.file)
    }

    pub(crate) fn at(&self, point: &Point) -> Result<Self> {
        let metadata = Arc::new(self.metadata.at(point).map_err(|error| error.in_file(&self.file))?);
        Ok(Self { metadata, ..self.clone() })
    }

    pub(crate) fn manifest_list(&self, context: &Context) -> Result<Arc<ManifestList>> {
        let Some(snapshot) = &self.metadata.snapshot else { return Ok(Arc::default()) };
        match (&snapshot.manifest_list, &snapshot.manifests) {
            (Some(path), _) if snapshot.is_encrypted() => Err(encrypted(path)),
            (Some(path), _) => ManifestList::load(&self.paths.resolve(path)?, snapshot, context),
            (None, Some(paths)) => Ok(Arc::new(ManifestList::inline(paths))),
            (None, None) => Err(snapshot.without_manifests().in_file(&self.file)),
        }
    }

    /// How many manifests of `list` to read at once. Each is held, decoded, until those before it are done.
    pub(crate) fn manifests_at_once(&self, list: &ManifestList) -> usize {
        /// Enough to keep the cores busy.
        const FEWEST: u64 = 8;
        /// As many as a scan has under way, to hide a store's delay.
        const MOST: u64 = 64;
        /// What they may take together on the store, where they are more than the fewest.
        const BYTES: u64 = 16 << 20;
        let largest = list.manifests.iter().map(|listing| listing.length.unwrap_or(BYTES)).fold(1, u64::max);
        (if self.is_remote() { (BYTES / largest).clamp(FEWEST, MOST) } else { FEWEST }) as usize
    }

    /// Where a manifest can be opened.
    pub(crate) fn manifest_path(&self, listing: &Listing) -> Result<String> {
        let path = self.paths.resolve(&listing.path)?;
        if listing.encrypted { Err(encrypted(&path)) } else { Ok(path) }
    }

    /// Checks a manifest against its listing, and reads its partitions.
    pub(crate) fn partitions(&self, listing: &Listing, manifest: &Manifest) -> Result<Vec<Partition>> {
        listing.check_whole(manifest)?;
        if manifest.deletes != if listing.holds_deletes { manifest.entries.len() } else { 0 } {
            return Err(Error::damaged("it and the manifest list disagree on whether it lists data or deletes"));
        }
        let id = listing.spec_id.or(manifest.spec_id).unwrap_or(0);
        let spec = self.metadata.spec(id);
        let spec = spec.ok_or_else(|| Error::damaged(format!("the table lacks its partition spec {id}")))?;
        manifest.partitions.iter().map(|record| Partition::decode(spec, &manifest.partition_layout, record)).collect()
    }
}

fn encrypted(path: &str) -> Error {
    Error::unsupported("it is encrypted, and encryption is not supported").in_file(path)
}

impl Table for IcebergTable {
    fn schema(&self) -> &SchemaRef {
        &self.state.metadata.arrow
    }

    fn is_uuid(&self, column: usize) -> bool {
        self.state.metadata.schemas.current().get(column).and_then(metadata::Field::primitive)
            == Some(metadata::Primitive::Uuid)
    }

    fn hidden(&self) -> &[Hidden] {
        match self.state.metadata.format_version {
            ..3 => &[Hidden::File, Hidden::Pos, Hidden::Deleted],
            _ => &[Hidden::File, Hidden::Pos, Hidden::Deleted, Hidden::RowId, Hidden::LastUpdated],
        }
    }

    fn is_remote(&self) -> bool {
        self.state.is_remote()
    }

    fn address(&self) -> Option<Address> {
        self.state.address().map(Address::Iceberg)
    }

    fn size(&self, context: &Arc<Context>) -> Result<TableSize> {
        match &self.state.metadata.snapshot {
            Some(snapshot) => {
                let size = self.state.manifest_list(context)?.size(snapshot);
                Ok(TableSize { exact: size.exact && self.state.only.is_none(), ..size })
            }
            None => Ok(TableSize { rows: Some(0), exact: true }),
        }
    }

    fn plan(&self, condition: &Arc<Condition>, context: &Arc<Context>) -> Result<Vec<Box<dyn FileGroup>>> {
        let list = self.state.manifest_list(context)?;
        Ok(plan::groups(Plan::new(self.state.clone(), list, condition.clone(), context.clone())))
    }
}

impl fmt::Debug for IcebergTable {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("IcebergTable").field(&nilas_scan::redact(&self.state.file)).finish()
    }
}
