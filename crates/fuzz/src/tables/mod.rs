//! The targets for Iceberg's files, and a writer of the small tables that they are read in.

pub(crate) mod manifests;
pub(crate) mod vectors;

use std::sync::Arc;

use nilas_iceberg::IcebergTable;
use nilas_iceberg::inventory::Inventory;
use nilas_parquet::Parquet;
use nilas_scan::{Condition, Result};
use serde_json::{Value as Json, json};

use crate::scratch::Scratch;

/// Stands in a table's metadata for the path of its manifest list.
const LIST_PATH: &str = "@list@";

const MARKER: &[u8; 16] = b"0123456789abcdef";

/// An Avro int or long.
pub(crate) fn long(value: i64) -> Vec<u8> {
    let (mut bits, mut out) = (((value << 1) ^ (value >> 63)) as u64, Vec::new());
    while bits > 0x7f {
        out.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    out.push(bits as u8);
    out
}

/// Avro bytes or a string.
pub(crate) fn bytes(value: impl AsRef<[u8]>) -> Vec<u8> {
    [&long(value.as_ref().len() as i64)[..], value.as_ref()].concat()
}

/// The schema of a record with these fields.
pub(crate) fn record(fields: &[(&str, Json)]) -> Json {
    let fields: Vec<_> = fields.iter().map(|(name, kind)| json!({"name": name, "type": kind})).collect();
    json!({"type": "record", "fields": fields})
}

/// An Avro file of one block.
fn container(properties: &[(&str, &[u8])], records: i64, block: &[u8]) -> Vec<u8> {
    let mut file = [b"Obj\x01".to_vec(), long(properties.len() as i64)].concat();
    file.extend(properties.iter().flat_map(|(key, value)| [bytes(key), bytes(value)].concat()));
    [file, long(0), MARKER.to_vec(), long(records), bytes(block), MARKER.to_vec()].concat()
}

/// An uncompressed Avro file.
pub(crate) fn avro_file(schema: &Json, records: i64, block: &[u8]) -> Vec<u8> {
    container(&[("avro.schema", schema.to_string().as_bytes())], records, block)
}

/// Writes `manifests`, each with whether it lists deletes, and returns their list.
pub(crate) fn list_of(scratch: &Scratch, manifests: &[(&[u8], bool)]) -> Vec<u8> {
    let mut block = Vec::new();
    for (index, &(file, holds_deletes)) in manifests.iter().enumerate() {
        let path = scratch.write(&format!("manifest-{index}.avro"), file);
        block.extend([bytes(path), long(file.len() as i64), long(holds_deletes.into())].concat());
    }
    let fields = [("manifest_path", json!("string")), ("manifest_length", json!("long")), ("content", json!("int"))];
    avro_file(&record(&fields), manifests.len() as i64, &block)
}

/// The metadata of an unpartitioned table of one column.
pub(crate) fn plain_metadata() -> String {
    let column = json!({"id": 1, "name": "n", "type": "long", "required": false});
    let metadata = json!({
        "format-version": 3, "location": "/table", "current-schema-id": 0, "current-snapshot-id": 1,
        "schemas": [{"type": "struct", "schema-id": 0, "fields": [column]}],
        "partition-specs": [{"spec-id": 0, "fields": []}],
        "snapshots": [{"snapshot-id": 1, "manifest-list": LIST_PATH, "summary": {}}],
    });
    metadata.to_string()
}

/// The table that has this metadata and this manifest list, and what that lists.
pub(crate) fn open(scratch: &Scratch, metadata: &str, list: &[u8]) -> Result<(IcebergTable, Inventory)> {
    let metadata = metadata.replace(LIST_PATH, &scratch.write("list.avro", list));
    let table = IcebergTable::from_catalog("v1.metadata.json", Some(&metadata), Arc::new(Parquet), &scratch.context);
    let table = table.unwrap();
    let inventory = table.inventory(&Condition::Unknown, &scratch.context)?;
    Ok((table, inventory))
}
