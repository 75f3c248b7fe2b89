//! Data files, and the three kinds of delete file, each with its manifest record.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::Schema;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use roaring::RoaringTreemap;
use serde_json::{Value, json};

use super::Table;
use super::datum::Datum;
use super::schema::{arrow_field, column, field, find, required};
use crate::support::parquet_file;

const FILE_PATH_ID: i32 = 2_147_483_546;
const POS_ID: i32 = 2_147_483_545;
const ROW_ID_ID: i32 = 2_147_483_540;
/// Writers cut string bounds to this many characters by default.
const BOUND_CHARS: usize = 16;

/// A written file. Tests may change `record` and `sequence` before they commit it.
#[derive(Clone, Debug)]
pub struct File {
    /// Its `data_file` record in a manifest, without the partition.
    pub record: Value,
    /// Its data sequence number, if that is not the one of the commit that adds it.
    pub sequence: Option<i64>,
    /// Its partition spec, and its values in that.
    pub partition: Partition,
    /// Where it lies, which differs from its recorded path in a table that has moved.
    pub local: PathBuf,
}

pub type Partition = (usize, Vec<Option<Datum>>);

impl File {
    pub fn path(&self) -> &str {
        self.record["file_path"].as_str().unwrap()
    }

    pub fn name(&self) -> &str {
        self.local.file_name().unwrap().to_str().unwrap()
    }

    pub fn with_sequence(self, sequence: i64) -> Self {
        Self { sequence: Some(sequence), ..self }
    }

    /// Replaces one member of the manifest record.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.record[key] = value.into();
        self
    }

    pub fn without_metrics(self) -> Self {
        let metrics = ["value_counts", "null_value_counts", "nan_value_counts", "lower_bounds", "upper_bounds"];
        metrics.into_iter().fold(self, |file, key| file.with(key, Value::Null))
    }
}

/// A Parquet file that is about to be written.
pub struct Draft<'a> {
    table: &'a Table,
    fields: Vec<Value>,
    columns: Value,
    partition: Option<Partition>,
    name: Option<String>,
    with_ids: bool,
    layout: WriterPropertiesBuilder,
}

impl Draft<'_> {
    /// Puts the file in the partition of a row, given as `{"column": [value]}`, and not in that of its own rows.
    pub fn partition_of(self, row: Value) -> Self {
        Self { partition: Some(self.table.partitions(&row).remove(0)), ..self }
    }

    /// Its path under `data/`.
    pub fn named(self, name: &str) -> Self {
        Self { name: Some(format!("data/{name}")), ..self }
    }

    pub fn without_ids(self) -> Self {
        Self { with_ids: false, ..self }
    }

    pub fn layout(self, layout: WriterPropertiesBuilder) -> Self {
        Self { layout, ..self }
    }

    /// Stores the columns in the opposite of the schema's order.
    pub fn reversed(mut self) -> Self {
        self.fields.reverse();
        self
    }

    /// Stores `_row_id`, as a file does that takes over rows from others.
    pub fn row_ids(mut self, ids: Value) -> Self {
        self.fields.push(field(ROW_ID_ID, "_row_id", "long"));
        self.columns["_row_id"] = ids;
        self
    }

    pub fn data(self) -> File {
        self.write(0, "data")
    }

    pub fn equality_deletes(self, keys: &[&str]) -> File {
        let ids: Value = keys.iter().map(|key| find(self.table.schema(), key)["id"].clone()).collect();
        self.write(2, "equality").with("equality_ids", ids)
    }

    fn write(self, content: i32, stem: &str) -> File {
        let fields: Vec<_> = self.fields.iter().map(|field| arrow_field(field, self.with_ids)).collect();
        let arrays = fields.iter().map(|field| column(field, &self.columns[field.name()])).collect();
        let rows = RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays).unwrap();
        let partition = self.partition.unwrap_or_else(|| {
            let mut all = self.table.partitions(&self.columns);
            all.dedup_by_key(|partition| format!("{partition:?}"));
            assert!(all.len() <= 1, "the rows span partitions");
            all.pop().unwrap_or((self.table.specs.len() - 1, Vec::new()))
        });
        let name = self.name.unwrap_or_else(|| self.table.fresh_name(&format!("data/{stem}"), "parquet"));
        let local = self.table.root().join(&name);
        parquet_file::write(&local, &rows, self.layout);
        let mut record = json!({
            "content": content, "file_path": self.table.recorded(&name), "file_format": "PARQUET",
            "record_count": rows.num_rows(), "file_size_in_bytes": fs::metadata(&local).unwrap().len(),
            "block_size_in_bytes": 1 << 26,
        });
        self.fields.iter().zip(rows.columns()).for_each(|(field, array)| add_metrics(&mut record, field, array));
        File { record, sequence: None, partition, local }
    }
}

fn add_metrics(record: &mut Value, field: &Value, array: &ArrayRef) {
    if let Some(children) = field["type"]["fields"].as_array() {
        return children.iter().zip(array.as_struct().columns()).for_each(|(f, child)| add_metrics(record, f, child));
    }
    let Some(kind) = field["type"].as_str().filter(|kind| !matches!(*kind, "variant" | "geometry")) else { return };
    let mut add = |metric: &str, value: Value| {
        let mut entries = record[metric].as_array().cloned().unwrap_or_default();
        entries.push(json!({"key": field["id"], "value": value}));
        record[metric] = entries.into();
    };
    let values = Datum::all(array);
    add("value_counts", json!(values.len()));
    add("null_value_counts", json!(array.null_count()));
    if array.data_type().is_floating() {
        add("nan_value_counts", json!(values.iter().flatten().filter(|value| value.is_nan()).count()));
    }
    if let Some((low, high)) = Datum::range(&values) {
        let cut = |bound: &Datum, round_up: u32| {
            let bytes = bound.bytes(kind);
            if kind != "string" || field["id"] == FILE_PATH_ID {
                return bytes;
            }
            let mut chars: Vec<char> = str::from_utf8(&bytes).unwrap().chars().collect();
            if chars.len() > BOUND_CHARS {
                chars.truncate(BOUND_CHARS);
                chars[BOUND_CHARS - 1] = char::from_u32(chars[BOUND_CHARS - 1] as u32 + round_up).unwrap();
            }
            String::from_iter(chars).into_bytes()
        };
        add("lower_bounds", json!(cut(low, 0)));
        add("upper_bounds", json!(cut(high, 1)));
    }
}

impl Table {
    /// A file of `{"column": [values]}`, for any of the schema's columns.
    pub fn file(&self, columns: Value) -> Draft<'_> {
        let all = self.schema()["fields"].as_array().unwrap();
        let fields = all.iter().filter(|field| columns.get(field["name"].as_str().unwrap()).is_some());
        let fields: Vec<_> = fields.cloned().collect();
        assert_eq!(fields.len(), columns.as_object().unwrap().len(), "a column is not in the schema");
        self.draft(fields, columns)
    }

    fn draft(&self, fields: Vec<Value>, columns: Value) -> Draft<'_> {
        let layout = WriterProperties::builder();
        Draft { table: self, fields, columns, partition: None, name: None, with_ids: true, layout }
    }

    pub fn data(&self, columns: Value) -> File {
        self.file(columns).data()
    }

    /// One data file for each partition that the rows fall in.
    pub fn partitioned(&self, columns: Value) -> Vec<File> {
        self.split(&columns).into_iter().map(|part| self.data(part)).collect()
    }

    /// The rows of each partition.
    pub fn split(&self, columns: &Value) -> Vec<Value> {
        let mut parts = BTreeMap::<String, Vec<usize>>::new();
        for (row, partition) in self.partitions(columns).iter().enumerate() {
            parts.entry(format!("{partition:?}")).or_default().push(row);
        }
        let pick = |rows: &Vec<usize>| {
            let values = |all: &Value| rows.iter().map(|&row| all[row].clone()).collect::<Value>();
            columns.as_object().unwrap().iter().map(|(name, all)| (name.clone(), values(all))).collect()
        };
        parts.values().map(pick).collect()
    }

    /// Equality deletes whose keys are all the columns given.
    pub fn equality_deletes(&self, columns: Value) -> File {
        let keys: Vec<&str> = columns.as_object().unwrap().keys().map(String::as_str).collect();
        self.file(columns.clone()).equality_deletes(&keys)
    }

    /// One position delete file, in the partition of the first data file.
    pub fn position_deletes(&self, targets: &[(&File, &[u64])]) -> File {
        let rows = targets.iter().flat_map(|(file, positions)| positions.iter().map(|pos| (file.path(), *pos)));
        let mut rows: Vec<_> = rows.collect();
        rows.sort_unstable();
        let (paths, positions): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let fields = vec![required(field(FILE_PATH_ID, "file_path", "string")), required(field(POS_ID, "pos", "long"))];
        let draft = self.draft(fields, json!({"file_path": paths, "pos": positions}));
        Draft { partition: Some(targets[0].0.partition.clone()), ..draft }.write(1, "positions")
    }

    /// One Puffin file with a deletion vector for each data file, and a manifest entry for each vector.
    pub fn vectors(&self, targets: &[(&File, &[u64])]) -> Vec<File> {
        let name = self.fresh_name("data/vectors", "puffin");
        let local = self.root().join(&name);
        let (mut bytes, mut blobs, mut files) = (b"PFA1".to_vec(), Vec::new(), Vec::new());
        for (target, positions) in targets {
            let mut bitmap = RoaringTreemap::from_iter(*positions);
            bitmap.optimize();
            let mut vector = vec![0xd1, 0xd3, 0x39, 0x64];
            bitmap.serialize_into(&mut vector).unwrap();
            let (length, checksum) = (vector.len() as u32, crc32fast::hash(&vector));
            let blob = [&length.to_be_bytes(), &vector[..], &checksum.to_be_bytes()].concat();
            blobs.push(json!({
                "type": "deletion-vector-v1", "fields": [POS_ID], "snapshot-id": -1, "sequence-number": -1,
                "offset": bytes.len(), "length": blob.len(),
                "properties": {"referenced-data-file": target.path(), "cardinality": bitmap.len().to_string()},
            }));
            let record = json!({
                "content": 1, "file_path": self.recorded(&name), "file_format": "PUFFIN", "record_count": bitmap.len(),
                "referenced_data_file": target.path(), "content_offset": bytes.len(), "content_size_in_bytes": blob.len(),
            });
            files.push(File { record, sequence: None, partition: target.partition.clone(), local: local.clone() });
            bytes.extend(blob);
        }
        let footer = json!({"blobs": blobs}).to_string();
        bytes.extend([b"PFA1", footer.as_bytes(), &(footer.len() as u32).to_le_bytes(), &[0; 4], b"PFA1"].concat());
        fs::write(&local, &bytes).unwrap();
        files.into_iter().map(|file| file.with("file_size_in_bytes", bytes.len())).collect()
    }

    pub fn vector(&self, target: &File, positions: &[u64]) -> File {
        self.vectors(&[(target, positions)]).remove(0)
    }

    /// Each row's partition in the current spec.
    fn partitions(&self, columns: &Value) -> Vec<Partition> {
        let rows = columns.as_object().unwrap().values().next().unwrap().as_array().unwrap().len();
        let mut partitions = vec![(self.specs.len() - 1, Vec::new()); rows];
        for part in self.specs.last().unwrap() {
            let mut steps = part.source.split('.');
            let top = steps.next().unwrap();
            let values = columns[top].as_array().unwrap_or_else(|| panic!("no values for partition column {top}"));
            let values = values.iter().map(|value| steps.clone().fold(value, |value, step| &value[step]).clone());
            let source = find(self.schema(), &part.source);
            let values = Datum::all(&column(&arrow_field(source, false), &values.collect()));
            for ((_, tuple), value) in partitions.iter_mut().zip(values) {
                tuple.push(value.and_then(|value| value.transform(&part.transform, source["type"].as_str().unwrap())));
            }
        }
        partitions
    }
}
