//! Avro files of which each byte would become a whole structure.

use nilas_scan::{ErrorKind, Result};
use serde_json::{Value as Json, json};

use crate::scratch::Scratch;
use crate::tables::{avro_file, bytes, list_of, long, open, plain_metadata, record};

const TOO_MANY: usize = (1 << 22) + 1;

/// An array of `count` items, each of which is one byte.
fn zeros(count: usize) -> Vec<u8> {
    [long(count as i64), vec![0; count], long(0)].concat()
}

fn array(items: Json) -> Json {
    json!({"type": "array", "items": items})
}

#[track_caller]
fn refused(result: Result<usize>, items: &str) {
    let error = result.unwrap_err();
    let words = format!("more than the limit of 4194304 {items}");
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains(&words), "{error}");
}

#[test]
fn a_manifest_list_holds_only_so_many_records_and_summaries() {
    let summary = record(&[("contains_null", json!("boolean"))]);
    let schema = record(&[("manifest_path", json!("string")), ("partitions", array(summary))]);
    let summaries = |records: usize, block: Vec<u8>| -> Result<usize> {
        let (_, inventory) = open(&Scratch::new(), &plain_metadata(), &avro_file(&schema, records as i64, &block))?;
        Ok(inventory.manifests()[0].partitions.len())
    };
    assert_eq!(summaries(1, [bytes("/m"), zeros(3)].concat()).unwrap(), 3);
    refused(summaries(2, [bytes("/m"), zeros(TOO_MANY / 2 + 1)].concat().repeat(2)), "partition summaries");
    refused(summaries(TOO_MANY, [bytes("/m"), long(0)].concat().repeat(TOO_MANY)), "records");
}

#[test]
fn a_manifest_holds_only_so_many_equality_ids_and_split_offsets() {
    for name in ["equality_ids", "split_offsets"] {
        let file = record(&[
            ("content", json!("int")),
            ("file_path", json!("string")),
            ("record_count", json!("long")),
            (name, array(json!("int"))),
        ]);
        let schema = record(&[("status", json!("int")), ("data_file", file)]);
        let items = |count| -> Result<usize> {
            let manifest = avro_file(&schema, 1, &[long(1), long(2), bytes("/d"), long(1), zeros(count)].concat());
            let scratch = Scratch::new();
            let (_, inventory) = open(&scratch, &plain_metadata(), &list_of(&scratch, &[(&manifest, true)]))?;
            let entry = inventory.delete_files()?[0].entry()?;
            Ok(entry.equality_ids.len() + entry.split_offsets.len())
        };
        assert_eq!(items(3).unwrap(), 3);
        refused(items(TOO_MANY), &name.replace('_', " "));
    }
}
