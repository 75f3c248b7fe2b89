//! A table's metadata file: its schemas, partition specs and snapshots.
//!
//! Only what a read needs is parsed, so a writer's slips elsewhere in the file do no harm.

mod address;
mod history;
mod lineage;
mod locate;
mod paths;
mod schema;

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use flate2::bufread::MultiGzDecoder;
pub(crate) use history::{History, LogEntry, Point, Snapshot};
pub use history::{MAIN, Version};
use iceberg::spec::{MappedField, NameMapping};
pub(crate) use locate::{Found, find, is_table};
use nilas_scan::{Context, Error, Identity, Result};
pub(crate) use paths::Paths;
pub use schema::Primitive;
pub(crate) use schema::{Field, Kind, arrow_fields, map_entries};
use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::partition::Spec;
use crate::{MAX_METADATA_BYTES, read_whole, too_large};

const NEWEST_FORMAT_VERSION: i64 = 3;

/// About what a field takes with its name and Arrow field, or a short path.
const ITEM_BYTES: usize = 256;

/// The table property that gives ids to the columns of files that have none.
pub const NAME_MAPPING: &str = "schema.name-mapping.default";

/// What one metadata file says, seen from one snapshot and schema: the current ones, unless [`Metadata::at`] chose others.
#[derive(Clone, Debug)]
pub(crate) struct Metadata {
    pub(crate) format_version: i64,
    pub(crate) schemas: Schemas,
    /// The schema that is read.
    pub(crate) arrow: SchemaRef,
    pub(crate) snapshot: Option<Arc<Snapshot>>,
    pub(crate) history: Arc<History>,
    /// An unreadable mapping matters only to a file that needs it.
    pub(crate) name_mapping: Result<Vec<Arc<MappedField>>>,
    specs: HashMap<i32, Arc<Spec>>,
    /// Each spec's id and fields as they are written, since their types depend on the schema that is read.
    written_specs: Arc<[(i32, Json)]>,
    location: String,
    /// Where the table keeps its metadata, if it has chosen a folder for that.
    metadata_location: Option<String>,
    updated_ms: i64,
    pub(crate) table_uuid: Option<String>,
    pub(crate) properties: Arc<Json>,
}

/// Every schema that the table has had, with its id: the one that is read, then the current one, then the newest first.
#[derive(Clone, Debug)]
pub(crate) struct Schemas(Vec<(i64, Arc<[Field]>)>);

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Envelope {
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
    snapshots: Option<Vec<Snapshot>>,
    snapshot_log: Option<Box<RawValue>>,
    #[serde(default)]
    refs: Json,
}

impl Metadata {
    /// The metadata in the file at `path`, from the cache if the file has not changed.
    fn load(path: &str, context: &Context) -> Result<Arc<Self>> {
        context.cache.get_or_load(vec![Identity::of(path, context)?], &[], || {
            let parsed = Self::parse(&read_text(path, context)?, path);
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
        let written_specs: Arc<[_]> = envelope.specs().into();
        let Envelope { snapshots, current_snapshot_id, refs, snapshot_log, .. } = envelope;
        let history = History::new(snapshots.unwrap_or_default(), current_snapshot_id, refs, snapshot_log)?;
        Ok(Self {
            format_version,
            arrow: Arc::new(Schema::new(arrow_fields(schemas.current()))),
            snapshot: history.current.clone(),
            history: Arc::new(history),
            name_mapping,
            specs: parse_specs(&written_specs, &schemas)?,
            written_specs,
            schemas,
            metadata_location: property("write.metadata.path").map(str::to_owned),
            updated_ms: envelope.last_updated_ms.as_i64().unwrap_or(0),
            table_uuid: envelope.table_uuid.as_str().map(str::to_ascii_lowercase),
            location: envelope.location.unwrap_or_default(),
            properties: Arc::new(envelope.properties),
        })
    }

    /// The same metadata, seen from another snapshot and perhaps through another schema.
    pub(crate) fn at(&self, point: &Point) -> Result<Self> {
        let mut seen = Self { snapshot: point.snapshot.clone(), ..self.clone() };
        if let Some(id) = point.schema.filter(|&id| id != self.schemas.id()) {
            let place = seen.schemas.0.iter().position(|schema| schema.0 == id);
            let place = place.ok_or_else(|| Error::damaged(format!("its schema {id} is missing or unreadable")))?;
            seen.schemas.0[..=place].rotate_right(1);
            seen.arrow = Arc::new(Schema::new(arrow_fields(seen.schemas.current())));
            seen.specs = parse_specs(&self.written_specs, &seen.schemas)?;
        }
        Ok(seen)
    }

    pub(crate) fn specs(&self) -> impl Iterator<Item = &Arc<Spec>> {
        self.specs.values()
    }

    /// The partition spec with this id.
    pub(crate) fn spec(&self, id: i32) -> Option<&Arc<Spec>> {
        self.specs.get(&id)
    }

    fn memory_size(&self) -> usize {
        let fields = self.arrow.flattened_fields().len() * self.schemas.0.len();
        let properties = self.properties.as_object().into_iter().flatten();
        let properties = properties.map(|(key, value)| key.len() + value.as_str().map_or(ITEM_BYTES, str::len));
        size_of::<Self>()
            + (fields + self.specs.len()) * ITEM_BYTES
            + self.history.memory_size()
            + properties.sum::<usize>()
    }
}

impl Envelope {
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
        let parse = |schema: &Json| {
            Field::parse_all(schema).map(|fields| (schema["schema-id"].as_i64().unwrap_or(0), fields.into()))
        };
        let older = listed.into_iter().map(parse).filter_map(Result::ok);
        Ok(Schemas(std::iter::once(parse(current)?).chain(older).collect()))
    }

    fn specs(&self) -> Vec<(i32, Json)> {
        let id = |spec: &Json| spec["spec-id"].as_i64().and_then(|id| i32::try_from(id).ok()).unwrap_or(0);
        match self.partition_specs.as_deref() {
            None | Some([]) => {
                vec![(self.default_spec_id.unwrap_or(0), self.partition_spec.clone().unwrap_or_default())]
            }
            Some(specs) => specs.iter().map(|spec| (id(spec), spec["fields"].clone())).collect(),
        }
    }
}

fn parse_specs(written: &[(i32, Json)], schemas: &Schemas) -> Result<HashMap<i32, Arc<Spec>>> {
    written.iter().map(|(id, fields)| Ok((*id, Arc::new(Spec::parse(*id, fields, schemas)?)))).collect()
}

impl Schemas {
    /// The fields of the schema that is read.
    pub(crate) fn current(&self) -> &[Field] {
        self.0.first().map_or(&[], |(_, fields)| fields)
    }

    /// The id of the schema that is read.
    pub(crate) fn id(&self) -> i64 {
        self.0.first().map_or(0, |(id, _)| *id)
    }

    /// The field with this id in each schema that has it, in their order, behind the structs that hold it.
    pub(crate) fn paths_to(&self, id: i32) -> impl Iterator<Item = Vec<&Field>> {
        self.0.iter().filter_map(move |(_, fields)| schema::path_to(fields, id))
    }
}

/// The text of the metadata file at `path`.
pub(crate) fn read_text(path: &str, context: &Context) -> Result<Vec<u8>> {
    gunzip(read_whole(path, context)?).map_err(|error| error.in_file(path))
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
