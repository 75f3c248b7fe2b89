//! Damaged files end in an error that names them, and what nilas lacks is refused by name.

use std::fs;
use std::sync::Arc;

use apache_avro::Codec;
use apache_avro::types::Value as Avro;
use nilas_scan::ErrorKind::{Damaged, Io, Unsupported};
use nilas_scan::{Context, Table, Value};
use serde_json::{Value as Json, json};

use crate::support::*;

fn three_files(layout: Layout) -> Fixture {
    let mut t = Fixture::new(3, &[field(1, "id", "long")]);
    t.layout = layout;
    let files = [1, 2, 3].map(|id| t.data(&[(1, longs([id]))]));
    t.commit(&files.each_ref());
    t
}

/// Every shorter length, but only a sample of those within an Avro header's long schema.
fn cuts(file: &[u8]) -> impl Iterator<Item = usize> {
    let marker = file.windows(16).position(|window| window == &file[file.len() - 16..]).unwrap();
    (0..file.len()).filter(move |&len| len < 32 || len % 37 == 0 || len + 32 > marker)
}

#[test]
fn a_manifest_cut_anywhere_is_an_error() {
    for counted in [true, false] {
        let mut t = three_files(Layout { block_records: 1, ..Layout::default() });
        if !counted {
            t.listings[0]["added_files_count"] = Json::Null;
        }
        let (table, path) = (t.open(), t.manifest(0));
        let whole = fs::read(&path).unwrap();
        for len in cuts(&whole) {
            fs::write(&path, &whole[..len]).unwrap();
            refused(rows(&table), Damaged, &[&path]);
        }
        fs::remove_file(&path).unwrap();
        refused(rows(&table), Io, &[&path]);
    }
}

#[test]
fn a_manifest_list_or_metadata_file_cut_anywhere_is_an_error() {
    let mut t = three_files(Layout::default());
    t.summary = json!({"total-data-files": "3"});
    let (list, metadata) = (t.snapshot(), t.publish("v1.metadata.json"));
    for path in [&list, &metadata] {
        let whole = fs::read(path).unwrap();
        for len in cuts(&whole) {
            fs::write(path, &whole[..len]).unwrap();
            refused(
                open(&metadata, &Context::default()).and_then(|table| table.size(&Arc::default())),
                Damaged,
                &[path],
            );
        }
        fs::write(path, whole).unwrap();
    }
}

#[test]
fn a_long_manifest_list_that_lost_its_last_block_is_an_error() {
    let mut t = three_files(Layout::default());
    t.listings = vec![t.listings[0].clone(); 500];
    t.summary = json!({"total-data-files": "1500"});
    let (list, metadata) = (t.snapshot(), t.publish("v1.metadata.json"));
    let size = || open(&metadata, &Context::default()).unwrap().size(&Arc::default());
    assert_eq!(size().unwrap().rows, Some(1500));
    let whole = fs::read(&list).unwrap();
    let (body, marker) = whole.split_at(whole.len() - 16);
    fs::write(&list, &whole[..body.windows(16).rposition(|window| window == marker).unwrap() + 16]).unwrap();
    refused(size(), Damaged, &[&list, "cut short"]);
}

#[test]
fn a_wrong_length_count_or_total_alone_is_tolerated() {
    for (name, value) in [("manifest_length", 1 << 20), ("manifest_length", 1), ("added_files_count", 9)] {
        let mut t = three_files(Layout::default());
        t.listings[0][name] = value.into();
        t.summary = json!({"total-data-files": "12", "total-records": "many"});
        assert_eq!(t.rows().unwrap(), ["1", "2", "3"]);
    }
}

#[test]
fn no_changed_byte_causes_a_panic_or_an_error_without_a_file() {
    for codec in [Codec::Null, Codec::Deflate(Default::default()), Codec::Snappy, Codec::Zstandard(Default::default())]
    {
        let mut t = three_files(Layout { codec, ..Layout::default() });
        let (table, path) = (t.open(), t.manifest(0));
        let (whole, mut errors) = (fs::read(&path).unwrap(), 0);
        let blocks = whole.windows(16).position(|window| window == &whole[whole.len() - 16..]).unwrap();
        for (at, byte) in
            (0..40).chain(blocks - 60..whole.len()).flat_map(|at| [0, 1, 0x7e, 0xff].map(|byte| (at, byte)))
        {
            fs::write(&path, [&whole[..at], &[byte], &whole[at + 1..]].concat()).unwrap();
            if let Err(error) = tasks(&table, equals(0, Value::Int(2)), &Arc::default()) {
                assert!(error.to_string().contains(&path), "{error}");
                errors += 1;
            }
        }
        assert!(errors > 200);
    }
}

/// An Avro file of one block, which claims `count` records.
fn container(schema: &Json, codec: &str, count: i64, block: &[u8]) -> Vec<u8> {
    let long = |value| apache_avro::to_avro_datum(&apache_avro::Schema::Long, Avro::Long(value)).unwrap();
    let bytes = |bytes: &[u8]| [long(bytes.len() as i64), bytes.to_vec()].concat();
    let header = ["avro.schema", &schema.to_string(), "avro.codec", codec].map(|text| bytes(text.as_bytes())).concat();
    [b"Obj\x01".to_vec(), long(2), header, long(0), vec![7; 16], long(count), bytes(block), vec![7; 16]].concat()
}

#[test]
fn claims_in_headers_cost_neither_time_nor_memory() {
    let mut t = three_files(Layout::default());
    let (table, path) = (t.open(), t.manifest(0));
    let read = |file| fs::write(&path, file).map(|()| rows(&table)).unwrap();
    let record = |name: &str, fields: Vec<Json>| {
        let fields = fields.into_iter().map(|kind| json!({"name": "extra", "type": kind}));
        json!({"type": "record", "name": name, "fields": fields.collect::<Vec<_>>()})
    };
    let entry = |extra: Json| {
        let mut schema = record("entry", vec![extra, record("file", vec![])]);
        schema["fields"][1]["name"] = "data_file".into();
        schema
    };
    let plain = entry(json!("long"));
    refused(read(container(&plain, "null", i64::MAX, &[0])), Damaged, &[&path, "claims"]);
    refused(read(container(&plain, "snappy", 1, &[0xff, 0xff, 0xff, 0x7f, 0, 0, 0, 0])), Damaged, &["claims"]);
    refused(read(container(&plain, "bzip2", 1, &[0])), Unsupported, &[&path, "bzip2"]);

    let huge = [0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f, 0];
    refused(read(container(&entry(json!("bytes")), "null", 1, &huge)), Damaged, &["cut short"]);
    refused(read(container(&entry(json!({"type": "array", "items": "null"})), "null", 1, &huge)), Damaged, &["status"]);

    let doubled = (0..30).fold(json!("null"), |inner, level| {
        let again = if level == 0 { json!("null") } else { json!(format!("r{}", level - 1)) };
        record(&format!("r{level}"), vec![inner, again])
    });
    refused(read(container(&entry(doubled), "null", 1, &[0])), Unsupported, &["limit"]);
    let deep = (0..40).fold(json!("int"), |items, _| json!({"type": "array", "items": items}));
    refused(read(container(&entry(deep), "null", 1, &[0])), Unsupported, &["limit"]);
    refused(read(container(&entry(json!(["null", "entry"])), "null", 1, &[0])), Damaged, &["not defined"]);

    fs::File::create(&path).unwrap().set_len(1 << 30).unwrap();
    refused(rows(&table), Unsupported, &[&path, "512 MiB"]);
}

#[test]
fn every_byte_of_a_vector_is_checked() {
    let mut t = Fixture::new(3, &[field(1, "id", "long")]);
    let data = t.data(&[(1, longs(0..4))]);
    let vector = t.vector(&data, &[1, 2]);
    let (table, path) = (t.commit(&[&data, &vector]).open(), vector.path());
    assert_eq!(rows(&table).unwrap(), ["0", "3"]);
    let whole = fs::read(path).unwrap();
    for at in 7..whole.len() {
        fs::write(path, [&whole[..at], &[whole[at] ^ 4], &whole[at + 1..]].concat()).unwrap();
        refused(rows(&table), Damaged, &[path]);
        fs::write(path, &whole[..at]).unwrap();
        refused(rows(&table), Damaged, &[path]);
    }
}

#[test]
fn delete_entries_that_cannot_be_followed_are_errors() {
    type Bend = fn(&Fixture, &File) -> Vec<File>;
    let cases: [(Bend, &str); 11] = [
        (|t, data| vec![t.vector(data, &[0]).with("record_count", 2)], "2 are listed"),
        (|t, data| vec![t.vector(data, &[0]).with("content_size_in_bytes", i64::MAX)], "wanted"),
        (|t, data| vec![t.vector(data, &[0]).with("content_offset", Json::Null)], "no offset"),
        (|t, data| vec![t.vector(data, &[0]).with("referenced_data_file", Json::Null)], "names no data file"),
        (|t, data| vec![t.vector(data, &[0]), t.vector(data, &[1])], "second deletion vector"),
        (|t, data| vec![t.positions(&[(data, vec![-1])])], "negative"),
        (|t, _| vec![t.data(&[(1, longs([0]))]).with("content", 1)], "file_path"),
        (|t, _| vec![t.equality(&[(9, longs([0]))])], "id 9"),
        (|t, _| vec![t.equality(&[(9, longs([0]))]).with("equality_ids", json!([1]))], "lacks the key column 'id'"),
        (|t, _| vec![t.equality(&[(1, longs([0]))]).with("equality_ids", Json::Null)], "no key columns"),
        (|t, _| vec![t.equality(&[(1, longs([0]))]).status(0, None)], "no sequence number"),
    ];
    for (bend, words) in cases {
        let mut t = Fixture::new(3, &[field(1, "id", "long")]);
        let data = t.data(&[(1, longs(0..4))]);
        let deletes = bend(&t, &data);
        refused(t.commit(&[&data]).commit(&deletes.iter().collect::<Vec<_>>()).rows(), Damaged, &[words, "/table/"]);
    }
}

#[test]
fn files_that_nilas_cannot_read_are_refused_only_when_reached() {
    let cases = [
        ("file_format", json!("orc"), "ORC data files"),
        ("file_format", json!("AVRO"), "Avro data files"),
        ("key_metadata", json!([1]), "encrypted"),
        ("file_path", json!("hdfs://bucket/x.parquet"), "'hdfs'"),
    ];
    for (name, value, words) in cases {
        let mut t = Fixture::new(2, &[field(1, "id", "long")]);
        let (good, bad) = (t.data(&[(1, longs([1]))]), t.data(&[(1, longs([2]))]).with(name, value));
        let table = t.commit(&[&good, &bad]).open();
        assert_eq!(rows_where(&table, equals(0, Value::Int(1)), &Arc::default()).unwrap(), ["1"]);
        refused(rows(&table), Unsupported, &[words, bad.path()]);
    }
}

#[test]
fn a_schema_nested_without_end_is_refused() {
    let t = Fixture::new(2, &[field(1, "deep", "TYPE")]);
    let (path, levels) = (t.publish("v1.metadata.json"), 100_000);
    let deep =
        [r#"{"type": "list", "element-id": 2, "element": "#.repeat(levels), r#""int""#.into(), "}".repeat(levels)];
    fs::write(&path, t.metadata.to_string().replace(r#""TYPE""#, &deep.concat())).unwrap();
    refused(open(&path, &Context::default()), Damaged, &[&path, "recursion limit"]);
}

#[test]
fn encrypted_metadata_and_later_versions_are_refused() {
    let mut t = three_files(Layout::default());
    t.listings[0]["key_metadata"] = json!([1]);
    refused(t.rows(), Unsupported, &["encrypted", &t.manifest(0)]);
    let list = t.snapshot();
    t.metadata["snapshots"][0]["key-id"] = "key".into();
    let read = |t: &Fixture| open(&t.publish("v1.metadata.json"), &Context::default());
    refused(rows(&read(&t).unwrap()), Unsupported, &["encrypted", &list]);
    t.metadata["current-snapshot-id"] = 5.into();
    refused(read(&t), Damaged, &["snapshot 5", "v1.metadata.json"]);
    t.metadata["format-version"] = 4.into();
    refused(read(&t), Unsupported, &["version 4"]);
}

#[test]
fn an_empty_manifest_list_is_an_error_where_the_snapshot_has_files() {
    for (summary, may_be_empty) in [
        (json!({"operation": "append"}), false),
        (json!({"operation": "replace"}), false),
        (json!({"operation": "overwrite", "added-data-files": "1"}), false),
        (json!({"operation": "delete", "added-delete-files": "1"}), false),
        (json!({"operation": "append", "total-records": "0"}), true),
        (json!({"operation": "delete"}), true),
    ] {
        let mut t = Fixture::new(2, &[field(1, "id", "long")]);
        t.summary = summary;
        match may_be_empty {
            true => assert_eq!(t.rows().unwrap(), [""; 0]),
            false => refused(t.rows(), Damaged, &[".avro", "cut short"]),
        }
    }
}
