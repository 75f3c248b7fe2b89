//! A table in a temporary folder. Its metadata is open JSON, for a test to bend before it publishes.

use std::collections::BTreeMap;
use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::ipc::writer::FileWriter;
use nilas_iceberg::IcebergTable;
use nilas_scan::{Context, Result, Value};
use roaring::RoaringTreemap;
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use super::{Layout, longs, open, rows, stored, texts};

pub struct Fixture {
    pub root: String,
    pub metadata: Json,
    /// The records of the manifest list.
    pub listings: Vec<Json>,
    pub summary: Json,
    pub layout: Layout,
    /// For each spec, the id and Avro type of each field.
    partition_types: Vec<Vec<(i32, Json)>>,
    sequence: i64,
    names: AtomicUsize,
    _folder: TempDir,
}

/// A manifest entry.
#[derive(Clone)]
pub struct File {
    pub spec: usize,
    pub entry: Json,
}

impl File {
    pub fn path(&self) -> &str {
        self.entry["data_file"]["file_path"].as_str().unwrap()
    }

    /// Sets a field of the entry's `data_file`.
    pub fn with(mut self, name: &str, value: impl Into<Json>) -> Self {
        self.entry["data_file"][name] = value.into();
        self
    }

    pub fn within(self, spec: usize, values: Json) -> Self {
        let values = values.as_array().unwrap().iter().enumerate();
        let record = values.map(|(index, value)| (format!("p{index}"), value.clone())).collect();
        Self { spec, ..self.with("partition", Json::Object(record)) }
    }

    pub fn status(mut self, status: i32, sequence: Option<i64>) -> Self {
        (self.entry["status"], self.entry["sequence_number"]) = (status.into(), sequence.into());
        self
    }

    /// Replaces all bounds by those of one column.
    pub fn bounded(self, id: i32, low: &[u8], high: &[u8]) -> Self {
        self.with("lower_bounds", json!([{"key": id, "value": low}]))
            .with("upper_bounds", json!([{"key": id, "value": high}]))
    }
}

impl Fixture {
    /// A table whose spec 0 is unpartitioned.
    pub fn new(version: u8, fields: &[Json]) -> Self {
        let folder = TempDir::new().unwrap();
        let root = format!("{}/table", folder.path().display());
        ["data", "metadata"].iter().for_each(|name| fs::create_dir_all(format!("{root}/{name}")).unwrap());
        let metadata = json!({"format-version": version, "location": root, "schemas": [], "partition-specs": []});
        let (listings, partition_types, layout, sequence, names) = Default::default();
        let summary = json!({});
        let mut table =
            Self { root, metadata, listings, summary, layout, partition_types, sequence, names, _folder: folder };
        table.evolve(fields);
        table.partition_by(&[]);
        table
    }

    pub fn evolve(&mut self, fields: &[Json]) {
        let schemas = self.metadata["schemas"].as_array_mut().unwrap();
        let id = schemas.len();
        schemas.push(json!({"type": "struct", "schema-id": id, "fields": fields}));
        self.metadata["current-schema-id"] = id.into();
    }

    /// Adds a spec of transforms, source ids and Avro types, and returns its id.
    pub fn partition_by(&mut self, fields: &[(&str, i32, Json)]) -> usize {
        let (id, numbered) = (self.partition_types.len(), || fields.iter().zip(1000..));
        self.partition_types.push(numbered().map(|((.., kind), id)| (id, kind.clone())).collect());
        let fields = numbered().map(|((transform, source, _), id)| {
            json!({"name": format!("p{id}"), "transform": transform, "source-id": source, "field-id": id})
        });
        let spec = json!({"spec-id": id, "fields": fields.collect::<Vec<_>>()});
        self.metadata["partition-specs"].as_array_mut().unwrap().push(spec);
        id
    }

    /// Changes the Avro type that later manifests give a spec's first field.
    pub fn retype_partition(&mut self, spec: usize, kind: Json) {
        self.partition_types[spec][0].1 = kind;
    }

    /// Where a recorded path was written.
    pub fn local(&self, recorded: &str) -> String {
        recorded.replacen(self.metadata["location"].as_str().unwrap(), &self.root, 1)
    }

    fn name(&self, folder: &str, ending: &str) -> String {
        format!(
            "{}/{folder}/a%2F {}.{ending}",
            self.metadata["location"].as_str().unwrap(),
            self.names.fetch_add(1, Relaxed)
        )
    }

    /// The entry of a data file that does not exist.
    pub fn phantom(&self, rows: i64) -> File {
        let file = json!({
            "content": 0, "file_path": self.name("data", "parquet"), "file_format": "PARQUET", "record_count": rows,
            "partition": {}, "split_offsets": [4, 1i64 << 40], "from_a_later_version": {"a": [0.5], "b": null},
        });
        File { spec: 0, entry: json!({"status": 1, "data_file": file}) }
    }

    /// A data file of exactly these fields, without metrics.
    pub fn raw(&self, columns: Vec<(Field, ArrayRef)>) -> File {
        let (fields, columns): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let batch = RecordBatch::try_new(Schema::new(fields).into(), columns).unwrap();
        let file = self.phantom(batch.num_rows() as i64);
        let mut writer = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
        writer.write(&batch).unwrap();
        fs::write(self.local(file.path()), writer.into_inner().unwrap()).unwrap();
        file
    }

    /// A data file of columns by field id, with metrics for ints, longs, doubles and strings.
    pub fn data(&self, columns: &[(i32, ArrayRef)]) -> File {
        let mut file =
            self.raw(columns.iter().map(|(id, column)| (stored(*id, column.data_type()), column.clone())).collect());
        for (id, column) in columns {
            let mut values: Vec<_> = (0..column.len()).filter_map(|row| Value::of(column, row)).collect();
            values.sort_by(|a, b| a.partial_cmp(b).unwrap());
            let bound = |value: Option<&Value>| match (value?, column.data_type()) {
                (Value::Int(int), DataType::Int32) => Some(json!((*int as i32).to_le_bytes())),
                (Value::Int(int), DataType::Int64) => Some(json!((*int as i64).to_le_bytes())),
                (Value::Float(float), DataType::Float64) => Some(json!(float.to_le_bytes())),
                (Value::Bytes(bytes), _) => Some(json!(bytes)),
                _ => None,
            };
            let nans = column.len() - column.null_count() - values.len();
            let metrics = [
                ("value_counts", Some(json!(column.len()))),
                ("null_value_counts", Some(json!(column.null_count()))),
                ("nan_value_counts", column.data_type().is_floating().then(|| json!(nans))),
                ("lower_bounds", bound(values.first())),
                ("upper_bounds", bound(values.last())),
            ];
            for (name, value) in metrics.into_iter().filter(|(_, value)| value.is_some()) {
                let mut pairs = file.entry["data_file"][name].as_array().cloned().unwrap_or_default();
                pairs.push(json!({"key": id, "value": value}));
                file = file.with(name, pairs);
            }
        }
        file
    }

    pub fn equality(&self, keys: &[(i32, ArrayRef)]) -> File {
        self.data(keys).with("content", 2).with("equality_ids", keys.iter().map(|(id, _)| *id).collect::<Vec<_>>())
    }

    /// A position delete file in the partition of its first data file. Its bounds are those of its paths.
    pub fn positions(&self, deleted: &[(&File, Vec<i64>)]) -> File {
        let paths = texts(deleted.iter().flat_map(|(file, positions)| vec![file.path(); positions.len()]));
        let positions = longs(deleted.iter().flat_map(|(_, positions)| positions.clone()));
        beside(self.data(&[(2_147_483_546, paths), (2_147_483_545, positions)]), deleted[0].0)
    }

    /// A deletion vector, seven bytes into a file of its own.
    pub fn vector(&self, data: &File, positions: &[i64]) -> File {
        let set: RoaringTreemap = positions.iter().map(|&position| position as u64).collect();
        let mut body = vec![0xd1, 0xd3, 0x39, 0x64];
        set.serialize_into(&mut body).unwrap();
        let blob = [&(body.len() as u32).to_be_bytes(), &body[..], &crc32fast::hash(&body).to_be_bytes()].concat();
        let path = self.name("data", "puffin");
        fs::write(self.local(&path), [b"padding", &blob[..]].concat()).unwrap();
        let file = self.phantom(set.len() as i64).with("file_path", path).with("file_format", "puffin");
        let file = file.with("referenced_data_file", data.path()).with("content_offset", 7);
        beside(file.with("content_size_in_bytes", blob.len()), data)
    }

    /// Adds a manifest for each spec and kind of file, at the next sequence number.
    pub fn commit(&mut self, files: &[&File]) -> &mut Self {
        let version = self.metadata["format-version"].as_u64().unwrap() as u8;
        self.sequence += i64::from(version > 1);
        let mut groups = BTreeMap::<_, Vec<Json>>::new();
        for file in files {
            groups.entry((file.entry["data_file"]["content"] != 0, file.spec)).or_default().push(file.entry.clone());
        }
        for ((deletes, spec), entries) in groups {
            let (path, types) = (self.name("metadata", "avro"), &self.partition_types[spec]);
            let bytes = self.layout.write(&self.layout.manifest(types, version), &entries, spec);
            fs::write(self.local(&path), &bytes).unwrap();
            let summaries = types.iter().enumerate().map(|(index, (_, kind))| summarise(&entries, index, kind));
            let mut listing = json!({
                "manifest_path": path, "manifest_length": bytes.len(), "partition_spec_id": spec,
                "content": i32::from(deletes), "sequence_number": self.sequence, "partitions": summaries.collect::<Vec<_>>(),
            });
            for (status, word) in ["existing", "added", "deleted"].iter().enumerate() {
                let rows = || {
                    entries
                        .iter()
                        .filter(|entry| entry["status"] == status)
                        .map(|entry| &entry["data_file"]["record_count"])
                };
                listing[format!("{word}_files_count")] = rows().count().into();
                listing[format!("{word}_rows_count")] = rows().filter_map(Json::as_i64).sum::<i64>().into();
            }
            self.listings.push(listing);
        }
        self
    }

    /// The local path of a manifest.
    pub fn manifest(&self, index: usize) -> String {
        self.local(self.listings[index]["manifest_path"].as_str().unwrap())
    }

    /// Writes the manifest list and makes it the current snapshot's. Returns its local path.
    pub fn snapshot(&mut self) -> String {
        let path = self.name("metadata", "avro");
        fs::write(self.local(&path), self.layout.write(&self.layout.manifest_list(), &self.listings, 0)).unwrap();
        self.metadata["snapshots"] = json!([{"snapshot-id": 77, "manifest-list": path, "summary": self.summary}]);
        self.metadata["current-snapshot-id"] = 77.into();
        self.local(&path)
    }

    /// Writes the metadata as it stands under this name, and returns its path.
    pub fn publish(&self, name: &str) -> String {
        let path = format!("{}/metadata/{name}", self.root);
        fs::write(&path, self.metadata.to_string()).unwrap();
        path
    }

    /// Publishes a snapshot of everything committed, and opens it.
    pub fn open(&mut self) -> IcebergTable {
        self.snapshot();
        open(&self.publish("v1.metadata.json"), &Context::default()).unwrap()
    }

    /// The live rows of everything committed.
    pub fn rows(&mut self) -> Result<Vec<String>> {
        rows(&self.open())
    }
}

fn beside(delete: File, data: &File) -> File {
    File {
        spec: data.spec,
        ..delete.with("content", 1).with("partition", data.entry["data_file"]["partition"].clone())
    }
}

/// The summary of a partition field, with bounds for ints, longs, strings and bytes, of which 16 are a decimal.
fn summarise(entries: &[Json], index: usize, kind: &Json) -> Json {
    let all = || entries.iter().map(|entry| &entry["data_file"]["partition"][format!("p{index}")]);
    let mut values: Vec<_> = all().filter(|value| !value.is_null()).collect();
    let bytes = |value: &Json| serde_json::from_value::<Vec<u8>>(value.clone()).unwrap_or_default();
    let decimal = |value| bytes(value).try_into().ok().map(i128::from_be_bytes);
    values.sort_by_key(|value| (value.as_i64(), value.as_str(), decimal(*value), bytes(value)));
    let bound = |value: Option<&&Json>| match (value?, kind.as_str()?) {
        (value, "int") => Some(json!((value.as_i64()? as i32).to_le_bytes())),
        (value, "long") => Some(json!(value.as_i64()?.to_le_bytes())),
        (value, "bytes") => Some(json!(value)),
        (value, _) => Some(json!(value.as_str().filter(|_| kind == "string")?.as_bytes())),
    };
    json!({"contains_null": all().any(Json::is_null), "lower_bound": bound(values.first()), "upper_bound": bound(values.last())})
}
