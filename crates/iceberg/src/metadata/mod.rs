//! A table's metadata file: its schemas, partition specs and current snapshot.
//!
//! Only what a read needs is parsed, so a writer's slips elsewhere in the file do no harm.

mod lineage;
mod locate;
mod paths;
mod schema;

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use flate2::bufread::MultiGzDecoder;
use iceberg::spec::{MappedField, NameMapping};
pub(crate) use locate::{Found, find, is_table};
use nilas_scan::{Context, Error, Identity, Result};
pub(crate) use paths::Paths;
pub(crate) use schema::{Field, Kind, Primitive, arrow_fields, map_entries};
use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::partition::Spec;
use crate::{MAX_METADATA_BYTES, read_whole, too_large};

const NEWEST_FORMAT_VERSION: i64 = 3;

/// The table property that gives ids to the columns of files that have none.
pub(crate) const NAME_MAPPING: &str = "schema.name-mapping.default";

/// What one metadata file says.
#[derive(Debug)]
pub(crate) struct Metadata {
    pub(crate) format_version: i64,
    pub(crate) schemas: Schemas,
    /// The current schema.
    pub(crate) arrow: SchemaRef,
    pub(crate) snapshot: Option<Snapshot>,
    /// An unreadable mapping matters only to a file that needs it.
    pub(crate) name_mapping: Result<Vec<Arc<MappedField>>>,
    specs: HashMap<i32, Arc<Spec>>,
    location: String,
    /// Where the table keeps its metadata, if it has chosen a folder for that.
    metadata_location: Option<String>,
    updated_ms: i64,
    table_uuid: Option<String>,
}

/// Every schema that the table has had: the current one, then the others from newest to oldest.
#[derive(Debug)]
pub(crate) struct Schemas(Vec<Vec<Field>>);

/// The current snapshot.
#[derive(Debug)]
pub(crate) struct Snapshot {
    pub(crate) manifests: Manifests,
    pub(crate) encrypted: bool,
    summary: Json,
}

/// Where a snapshot's manifests are listed.
#[derive(Debug)]
pub(crate) enum Manifests {
    /// In the manifest list at this path.
    List(String),
    /// In the snapshot itself, as format version 1 allows.
    Inline(Vec<String>),
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Envelope<'a> {
    format_version: i64,
    location: Option<String>,
    #[serde(default)]
    last_updated_ms: Json,
    #[serde(default)]
    table_uuid: Json,
    schema: Option<Json>,
    schemas: Option<Vec<Json>>,
    current_schema_id: Option<i64>,
    partition_spec: Option<Json>,
    partition_specs: Option<Vec<Json>>,
    default_spec_id: Option<i32>,
    #[serde(default)]
    properties: Json,
    current_snapshot_id: Option<i64>,
    #[serde(borrow)]
    snapshots: Option<Vec<ListedSnapshot<'a>>>,
    #[serde(default)]
    refs: Json,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct ListedSnapshot<'a> {
    snapshot_id: i64,
    #[serde(borrow)]
    manifest_list: Option<Cow<'a, str>>,
    manifests: Option<Vec<String>>,
    #[serde(borrow)]
    summary: Option<&'a RawValue>,
    #[serde(borrow)]
    key_id: Option<&'a RawValue>,
}

impl Metadata {
    /// The metadata in the file at `path`, from the cache if the file has not changed.
    fn load(path: &str, context: &Context) -> Result<Arc<Self>> {
        context.cache.get_or_load(vec![Identity::of(path)?], &[], || {
            let parsed = gunzip(read_whole(path, context)?).and_then(|text| Self::parse(&text, path));
            let metadata = parsed.map_err(|error| error.in_file(path))?;
            let size = metadata.memory_size();
            Ok((metadata, size))
        })
    }

    /// The metadata that a catalog names, and may have sent as `text`, with paths that are taken as recorded.
    pub(crate) fn from_catalog(file: &str, text: Option<&str>, context: &Context) -> Result<(Arc<Self>, Paths)> {
        let paths = Paths::new("", None);
        let metadata = match text {
            Some(text) => Arc::new(Self::parse(text.as_bytes(), file).map_err(|error| error.in_file(file))?),
            None => Self::load(&paths.resolve(file)?, context)?,
        };
        Ok((metadata, paths))
    }

    fn parse(text: &[u8], path: &str) -> Result<Self> {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let envelope: Envelope = serde_json::from_slice(text)
            .map_err(|error| Error::damaged(format!("it is not Iceberg table metadata: {error}")))?;
        let format_version = envelope.format_version;
        if !(1..=NEWEST_FORMAT_VERSION).contains(&format_version) {
            return Err(Error::unsupported(format!("Iceberg format version {format_version} is not supported")));
        }
        let schemas = envelope.schemas()?;
        let property = |name| envelope.properties[name].as_str();
        let name_mapping = match property(NAME_MAPPING).map(serde_json::from_str::<NameMapping>).transpose() {
            Ok(mapping) => Ok(mapping.iter().flat_map(NameMapping::fields).cloned().map(Arc::new).collect()),
            Err(error) => Err(Error::damaged(format!("the property {NAME_MAPPING}: {error}")).in_file(path)),
        };
        Ok(Self {
            format_version,
            arrow: Arc::new(Schema::new(arrow_fields(schemas.current()))),
            snapshot: envelope.snapshot()?,
            name_mapping,
            specs: envelope.specs(&schemas)?,
            schemas,
            metadata_location: property("write.metadata.path").map(str::to_owned),
            updated_ms: envelope.last_updated_ms.as_i64().unwrap_or(0),
            table_uuid: envelope.table_uuid.as_str().map(str::to_ascii_lowercase),
            location: envelope.location.unwrap_or_default(),
        })
    }

    /// The partition spec with this id.
    pub(crate) fn spec(&self, id: i32) -> Option<&Arc<Spec>> {
        self.specs.get(&id)
    }

    fn memory_size(&self) -> usize {
        /// About what a field takes with its name and Arrow field, or a short path.
        const ITEM_BYTES: usize = 256;
        let inline = match &self.snapshot {
            Some(Snapshot { manifests: Manifests::Inline(paths), .. }) => paths.len(),
            _ => 0,
        };
        let fields = self.arrow.flattened_fields().len() * self.schemas.0.len();
        size_of::<Self>() + (fields + inline + self.specs.len()) * ITEM_BYTES
    }
}

impl Envelope<'_> {
    fn schemas(&self) -> Result<Schemas> {
        let mut listed: Vec<&Json> = self.schemas.iter().flatten().collect();
        listed.sort_by_key(|schema| std::cmp::Reverse(schema["schema-id"].as_i64()));
        let is_current = |schema: &&Json| Some(schema["schema-id"].as_i64().unwrap_or(0)) == self.current_schema_id;
        let current = match (listed.iter().position(is_current), &self.schema) {
            (Some(index), _) => listed.remove(index),
            (None, Some(schema)) => schema,
            (None, None) if listed.len() == 1 && self.current_schema_id.is_none() => listed.remove(0),
            (None, None) => return Err(Error::damaged("its current schema is missing")),
        };
        let older = listed.into_iter().filter_map(|schema| Field::parse_all(schema).ok());
        Ok(Schemas(std::iter::once(Field::parse_all(current)?).chain(older).collect()))
    }

    fn specs(&self, schemas: &Schemas) -> Result<HashMap<i32, Arc<Spec>>> {
        let mut specs = HashMap::new();
        for spec in self.partition_specs.iter().flatten() {
            let id = spec["spec-id"].as_i64().and_then(|id| i32::try_from(id).ok()).unwrap_or(0);
            specs.insert(id, Arc::new(Spec::parse(id, &spec["fields"], schemas)?));
        }
        if specs.is_empty() {
            let id = self.default_spec_id.unwrap_or(0);
            specs.insert(id, Arc::new(Spec::parse(id, self.partition_spec.as_ref().unwrap_or(&Json::Null), schemas)?));
        }
        Ok(specs)
    }

    fn snapshot(&self) -> Result<Option<Snapshot>> {
        let current = self.current_snapshot_id.or_else(|| self.refs["main"]["snapshot-id"].as_i64());
        let Some(id) = current.filter(|&id| id != -1) else { return Ok(None) };
        let listed = self.snapshots.iter().flatten().find(|snapshot| snapshot.snapshot_id == id);
        let listed = listed.ok_or_else(|| Error::damaged(format!("its current snapshot {id} is missing")))?;
        let manifests = match (&listed.manifest_list, &listed.manifests) {
            (Some(path), _) => Manifests::List(path.to_string()),
            (None, Some(paths)) => Manifests::Inline(paths.clone()),
            (None, None) => return Err(Error::damaged(format!("its snapshot {id} has no manifest list"))),
        };
        let summary = listed.summary.and_then(|text| serde_json::from_str(text.get()).ok()).unwrap_or_default();
        Ok(Some(Snapshot { manifests, encrypted: listed.key_id.is_some(), summary }))
    }
}

impl Schemas {
    pub(crate) fn current(&self) -> &[Field] {
        self.0.first().map_or(&[], Vec::as_slice)
    }

    /// The field with this id in each schema that has it, newest first, behind the structs that hold it.
    pub(crate) fn paths_to(&self, id: i32) -> impl Iterator<Item = Vec<&Field>> {
        self.0.iter().filter_map(move |fields| schema::path_to(fields, id))
    }
}

impl Snapshot {
    /// Whether its operation leaves files in the table, and it has no total to say otherwise.
    pub(crate) fn must_have_files(&self) -> bool {
        let counted = self.total("total-data-files").or(self.total("total-records")).is_some();
        !counted && matches!(self.summary["operation"].as_str(), Some("append" | "replace"))
    }

    /// A count from the summary, such as `total-records`.
    pub(crate) fn total(&self, name: &str) -> Option<u64> {
        let value = &self.summary[name];
        value.as_u64().or_else(|| value.as_str()?.parse().ok())
    }
}

fn gunzip(bytes: Vec<u8>) -> Result<Vec<u8>> {
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    let mut text = Vec::new();
    let read = MultiGzDecoder::new(bytes.as_slice()).take(MAX_METADATA_BYTES as u64 + 1).read_to_end(&mut text);
    match read.map_err(|error| Error::damaged(format!("it cannot be decompressed: {error}")))? {
        len if len > MAX_METADATA_BYTES => Err(too_large()),
        _ => Ok(text),
    }
}
