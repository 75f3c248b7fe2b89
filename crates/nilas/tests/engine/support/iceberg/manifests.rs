//! Manifests and manifest lists, with the fields that each format version has.

use std::fs;

use serde_json::{Value, json};

use super::datum::{Datum, decimal_bytes};
use super::schema::{family, parameters};
use super::{File, PartitionField, Table, avro, snapshot_id};

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Existing = 0,
    Added = 1,
    Deleted = 2,
}

#[derive(Clone)]
pub struct Entry {
    pub status: Status,
    pub file: File,
    /// The number of the commit that added the file.
    pub commit: i64,
}

pub struct Manifest {
    /// Its record in a manifest list.
    pub listing: Value,
    pub live: Vec<Entry>,
}

impl Table {
    /// Writes the entries, which share a spec and are all data or all deletes, as part of `commit`.
    pub(super) fn write_manifest(&self, mut entries: Vec<Entry>, commit: i64) -> Manifest {
        let (spec_id, deletes) = (entries[0].file.partition.0, entries[0].file.record["content"] != 0);
        let spec = &self.specs[spec_id];
        let sequence_of = |entry: &Entry| entry.file.sequence.unwrap_or(entry.commit);
        let records = entries.iter().map(|entry| {
            let mut file = entry.file.record.clone();
            let values = spec.iter().zip(&entry.file.partition.1);
            file["partition"] =
                values.map(|(part, value)| (&part.name, json!(value.as_ref().map(|v| v.avro(&part.kind))))).collect();
            let inherits = entry.status == Status::Added;
            json!({
                "status": entry.status as i32, "data_file": file,
                "snapshot_id": snapshot_id(if entry.status == Status::Existing { entry.commit } else { commit }),
                "sequence_number": if inherits { entry.file.sequence } else { Some(sequence_of(entry)) },
                "file_sequence_number": (!inherits).then_some(entry.commit),
            })
        });
        let properties = [
            ("schema", self.schema().to_string()),
            ("partition-spec", self.spec_json(spec_id).to_string()),
            ("partition-spec-id", spec_id.to_string()),
            ("format-version", self.version.to_string()),
            ("content", if deletes { "deletes" } else { "data" }.to_owned()),
        ];
        let bytes =
            avro::container(&entry_schema(self.version, spec), &Vec::from_iter(records), &properties, self.deflate);
        let name = self.fresh_name(if deletes { "metadata/deletes" } else { "metadata/manifest" }, "avro");
        fs::write(self.root().join(&name), &bytes).unwrap();

        let summaries = spec.iter().enumerate().map(|(index, part)| {
            let values: Vec<_> = entries.iter().map(|entry| entry.file.partition.1[index].clone()).collect();
            let (low, high) = Datum::range(&values).map(|(l, h)| (l.bytes(&part.kind), h.bytes(&part.kind))).unzip();
            json!({"contains_null": values.contains(&None), "contains_nan": values.iter().flatten().any(Datum::is_nan),
                   "lower_bound": low, "upper_bound": high})
        });
        let mut listing = json!({
            "manifest_path": self.recorded(&name), "manifest_length": bytes.len(), "partition_spec_id": spec_id,
            "content": i32::from(deletes), "added_snapshot_id": snapshot_id(commit),
            "sequence_number": if self.version == 1 { 0 } else { commit }, "partitions": Value::from_iter(summaries),
        });
        for (status, word) in [(Status::Added, "added"), (Status::Existing, "existing"), (Status::Deleted, "deleted")] {
            let files = entries.iter().filter(|entry| entry.status == status);
            listing[format!("{word}_files_count")] = json!(files.clone().count());
            listing[format!("{word}_data_files_count")] = json!(files.clone().count());
            listing[format!("{word}_rows_count")] = json!(files.map(Entry::rows).sum::<i64>());
        }
        entries.retain(|entry| entry.status != Status::Deleted);
        listing["min_sequence_number"] = json!(entries.iter().map(sequence_of).min().unwrap_or(commit));
        Manifest { listing, live: entries }
    }

    /// Writes the list of the current manifests, and returns its recorded path.
    pub(super) fn write_manifest_list(&self, commit: i64) -> String {
        let listings: Vec<_> = self.manifests.iter().map(|manifest| manifest.listing.clone()).collect();
        let properties =
            [("snapshot-id", snapshot_id(commit).to_string()), ("format-version", self.version.to_string())];
        let name = self.fresh_name("metadata/list", "avro");
        let bytes = avro::container(&list_schema(self.version), &listings, &properties, self.deflate);
        fs::write(self.root().join(&name), bytes).unwrap();
        self.recorded(&name)
    }
}

impl Entry {
    pub fn rows(&self) -> i64 {
        self.file.record["record_count"].as_i64().unwrap()
    }
}

fn always(id: i32, name: &str, kind: impl Into<Value>) -> Value {
    json!({"name": name, "type": kind.into(), "field-id": id})
}

fn maybe(id: i32, name: &str, kind: impl Into<Value>) -> Value {
    json!({"name": name, "type": ["null", kind.into()], "default": null, "field-id": id})
}

/// A record of those fields whose range of format versions holds `version`.
fn record(name: &str, version: u8, fields: Vec<(std::ops::RangeInclusive<u8>, Value)>) -> Value {
    let fields = fields.into_iter().filter(|(versions, _)| versions.contains(&version)).map(|(_, field)| field);
    json!({"type": "record", "name": name, "fields": Value::from_iter(fields)})
}

fn by_field_id(key_id: i32, kind: &str) -> Value {
    let pair = [always(key_id, "key", "int"), always(key_id + 1, "value", kind)];
    let items = json!({"type": "record", "name": format!("k{key_id}_v{}", key_id + 1), "fields": pair});
    json!({"type": "array", "logicalType": "map", "items": items})
}

fn partition_type(part: &PartitionField) -> Value {
    let (kind, name) = (part.kind.as_str(), format!("fixed_{}", part.id));
    let instant = |unit: &str| json!({"type": "long", "logicalType": unit, "adjust-to-utc": kind.contains("tz")});
    match (family(kind), &parameters(kind)[..]) {
        ("date", _) => json!({"type": "int", "logicalType": "date"}),
        ("time", _) => json!({"type": "long", "logicalType": "time-micros"}),
        ("timestamp" | "timestamptz", _) => instant("timestamp-micros"),
        ("timestamp_ns" | "timestamptz_ns", _) => instant("timestamp-nanos"),
        ("binary", _) => json!("bytes"),
        ("uuid", _) => json!({"type": "fixed", "name": name, "size": 16, "logicalType": "uuid"}),
        ("fixed", &[size]) => json!({"type": "fixed", "name": name, "size": size}),
        ("decimal", &[precision, scale]) => json!({"type": "fixed", "name": name, "size": decimal_bytes(kind),
            "logicalType": "decimal", "precision": precision, "scale": scale}),
        _ => json!(kind),
    }
}

fn entry_schema(version: u8, spec: &[PartitionField]) -> Value {
    let partition = spec.iter().map(|part| (1..=3, maybe(part.id, &part.name, partition_type(part))));
    let file = vec![
        (2..=3, always(134, "content", "int")),
        (1..=3, always(100, "file_path", "string")),
        (1..=3, always(101, "file_format", "string")),
        (1..=3, always(102, "partition", record("r102", version, partition.collect()))),
        (1..=3, always(103, "record_count", "long")),
        (1..=3, always(104, "file_size_in_bytes", "long")),
        (1..=1, always(105, "block_size_in_bytes", "long")),
        (1..=3, maybe(109, "value_counts", by_field_id(119, "long"))),
        (1..=3, maybe(110, "null_value_counts", by_field_id(121, "long"))),
        (1..=3, maybe(137, "nan_value_counts", by_field_id(138, "long"))),
        (1..=3, maybe(125, "lower_bounds", by_field_id(126, "bytes"))),
        (1..=3, maybe(128, "upper_bounds", by_field_id(129, "bytes"))),
        (1..=3, maybe(131, "key_metadata", "bytes")),
        (2..=3, maybe(135, "equality_ids", json!({"type": "array", "items": "int", "element-id": 136}))),
        (3..=3, maybe(142, "first_row_id", "long")),
        (2..=3, maybe(143, "referenced_data_file", "string")),
        (3..=3, maybe(144, "content_offset", "long")),
        (3..=3, maybe(145, "content_size_in_bytes", "long")),
    ];
    let entry = vec![
        (1..=3, always(0, "status", "int")),
        (1..=1, always(1, "snapshot_id", "long")),
        (2..=3, maybe(1, "snapshot_id", "long")),
        (2..=3, maybe(3, "sequence_number", "long")),
        (2..=3, maybe(4, "file_sequence_number", "long")),
        (1..=3, always(2, "data_file", record("r2", version, file))),
    ];
    record("manifest_entry", version, entry)
}

fn list_schema(version: u8) -> Value {
    let summary = vec![
        (1..=3, always(509, "contains_null", "boolean")),
        (2..=3, maybe(518, "contains_nan", "boolean")),
        (1..=3, maybe(510, "lower_bound", "bytes")),
        (1..=3, maybe(511, "upper_bound", "bytes")),
    ];
    let summaries = json!({"type": "array", "element-id": 508, "items": record("r508", version, summary)});
    let mut fields = vec![
        (1..=3, always(500, "manifest_path", "string")),
        (1..=3, always(501, "manifest_length", "long")),
        (1..=3, always(502, "partition_spec_id", "int")),
        (2..=3, always(517, "content", "int")),
        (2..=3, always(515, "sequence_number", "long")),
        (2..=3, always(516, "min_sequence_number", "long")),
        (1..=3, always(503, "added_snapshot_id", "long")),
    ];
    for (offset, word) in (0..).zip(["added", "existing", "deleted"]) {
        // Early writers gave the file counts other names, and left the row counts out.
        fields.push((1..=1, maybe(504 + offset, &format!("{word}_data_files_count"), "int")));
        fields.push((2..=3, always(504 + offset, &format!("{word}_files_count"), "int")));
        fields.push((2..=3, always(512 + offset, &format!("{word}_rows_count"), "long")));
    }
    fields.push((1..=3, maybe(507, "partitions", summaries)));
    fields.push((1..=3, maybe(519, "key_metadata", "bytes")));
    fields.push((3..=3, maybe(520, "first_row_id", "long")));
    record("manifest_file", version, fields)
}
