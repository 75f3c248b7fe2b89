//! The manifest decoder against `apache-avro`: on what it writes, and on what it reads from Spark's files.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use apache_avro::types::Value as Avro;
use apache_avro::{Codec, Reader};
use arrow::datatypes::{DataType, Schema};
use nilas_scan::{Binding, Context, Table, Value};
use rand::prelude::*;
use serde_json::{Value as Json, json};

use crate::support::*;

#[test]
fn every_codec_and_layout_gives_back_what_was_written() {
    let mut rng = StdRng::seed_from_u64(1);
    let codecs = [Codec::Null, Codec::Deflate(Default::default()), Codec::Snappy, Codec::Zstandard(Default::default())];
    for (codec, (field_ids, scrambled)) in
        codecs.iter().flat_map(|&codec| [(true, false), (false, false), (true, true)].map(|how| (codec, how)))
    {
        let mut t = Fixture::new(3, &[field(1, "n", "long"), field(2, "k", "long"), field(3, "s", "string")]);
        t.layout = Layout { codec, block_records: rng.random_range(1..60), field_ids, scrambled };
        let spec = t.partition_by(&[("identity", 2, json!("long")), ("identity", 3, json!("string"))]);
        let written: Vec<_> = (0..100)
            .map(|_| {
                let (n, k) =
                    (rng.random::<i64>() >> rng.random_range(1..64), rng.random::<i64>() >> rng.random_range(0..64));
                let s = "é".repeat(rng.random_range(0..200));
                let file =
                    t.phantom(n.abs()).within(spec, json!([k, s])).bounded(1, &n.to_le_bytes(), &n.to_le_bytes());
                (file.status(rng.random_range(0..3), Some(1)), n, k, s)
            })
            .collect();
        let table = t.commit(&written.iter().map(|(file, ..)| file).collect::<Vec<_>>()).open();
        let live: Vec<_> = written.iter().filter(|(file, ..)| file.entry["status"] != 2).collect();
        let found = tasks(&table, everything(), &Arc::default()).unwrap();
        assert_eq!(found.len(), live.len());
        for (task, (file, n, k, s)) in found.iter().zip(live) {
            assert_eq!((task.recorded_path(), task.rows()), (file.path(), Some(n.unsigned_abs())));
            let ruled_out = [n - 1, *n, n + 1].map(|n| task.ruled_out(&equals(0, Value::Int(n.into()))));
            assert_eq!(ruled_out, [true, false, true]);
            let constant = |column| match task.bind(&Schema::empty(), column).unwrap() {
                Binding::Constant(value) => Value::of(&value, 0).unwrap(),
                other => panic!("{other:?}"),
            };
            assert_eq!([constant(1), constant(2)], [Value::Int((*k).into()), Value::Bytes(s.as_bytes().into())]);
        }
    }
}

fn get<'a>(record: &'a Avro, name: &str) -> &'a Avro {
    let Avro::Record(fields) = record else { panic!("{record:?}") };
    match fields.iter().find(|(key, _)| key == name).map_or(&Avro::Null, |(_, value)| value) {
        Avro::Union(_, value) => value,
        value => value,
    }
}

fn text(value: &Avro) -> &str {
    if let Avro::String(text) = value { text } else { panic!("{value:?}") }
}

fn bound(file: &Avro, which: &str, id: i64) -> Option<i128> {
    let Avro::Array(pairs) = get(file, which) else { return None };
    match get(pairs.iter().find(|pair| *get(pair, "key") == Avro::Int(id as i32))?, "value") {
        Avro::Bytes(bytes) if bytes.len() == 4 => Some(i32::from_le_bytes(bytes[..].try_into().unwrap()).into()),
        Avro::Bytes(bytes) => Some(i64::from_le_bytes(bytes[..].try_into().unwrap()).into()),
        other => panic!("{other:?}"),
    }
}

#[test]
fn spark_manifests_read_as_apache_avro_reads_them() {
    let mut bounds_checked = 0;
    for folder in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/spark")).unwrap() {
        let root = folder.unwrap().path().display().to_string();
        let Ok(hint) = fs::read_to_string(format!("{root}/metadata/version-hint.text")) else { continue };
        let metadata = fs::read(format!("{root}/metadata/v{}.metadata.json", hint.trim())).unwrap();
        let metadata: Json = serde_json::from_slice(&metadata).unwrap();
        let current = |list: &str, id: &str| {
            metadata[list]
                .as_array()
                .unwrap()
                .iter()
                .find(|item| item[id] == metadata[format!("current-{id}")])
                .unwrap()
        };
        let read = |recorded: &str| -> Vec<Avro> {
            let file = fs::File::open(format!("{root}/metadata/{}", recorded.rsplit('/').next().unwrap())).unwrap();
            Reader::new(file).unwrap().map(Result::unwrap).collect()
        };
        let list = read(current("snapshots", "snapshot-id")["manifest-list"].as_str().unwrap());
        let data = list.iter().filter(|listing| *get(listing, "content") != Avro::Int(1));
        let entries: Vec<_> = data.flat_map(|listing| read(text(get(listing, "manifest_path")))).collect();
        let live =
            entries.iter().filter(|entry| *get(entry, "status") != Avro::Int(2)).map(|entry| get(entry, "data_file"));
        let mut expected: BTreeMap<_, _> = live.map(|file| (text(get(file, "file_path")), file)).collect();

        let table = open(&root, &Context::default()).unwrap();
        for task in tasks(&table, everything(), &without(&[nilas_scan::Switch::PartitionPruning])).unwrap() {
            let file = expected.remove(task.recorded_path()).unwrap();
            assert_eq!(Avro::Long(task.rows().unwrap() as i64), *get(file, "record_count"));
            assert!(fs::exists(task.path()).unwrap(), "{}", task.path());
            for (column, field) in current("schemas", "schema-id")["fields"].as_array().unwrap().iter().enumerate() {
                let integer = matches!(table.schema().field(column).data_type(), DataType::Int32 | DataType::Int64);
                let read = |which| integer.then(|| bound(file, which, field["id"].as_i64().unwrap())).flatten();
                let Some((low, high)) = read("lower_bounds").zip(read("upper_bounds")) else { continue };
                let ruled_out = [low - 1, low, high, high + 1].map(|n| task.ruled_out(&equals(column, Value::Int(n))));
                assert_eq!(ruled_out, [true, false, false, true]);
                bounds_checked += 1;
            }
        }
        assert!(expected.is_empty(), "{root}");
    }
    assert!(bounds_checked > 20);
}

#[test]
fn bytes_left_over_in_a_block_are_ignored() {
    let mut t = Fixture::new(2, &[field(1, "id", "long")]);
    t.layout.codec = Codec::Null;
    let file = t.data(&[(1, longs([7]))]);
    let whole = fs::read(t.commit(&[&file]).manifest(0)).unwrap();
    let marker = &whole[whole.len() - 16..];
    let header = whole.windows(16).position(|window| window == marker).unwrap() + 16;
    // After the header come one byte of count and two of size.
    let block = [&whole[header + 3..whole.len() - 16], &[0; 9]].concat();
    let block = apache_avro::to_avro_datum(&apache_avro::Schema::Bytes, Avro::Bytes(block)).unwrap();
    fs::write(t.manifest(0), [&whole[..=header], &block, marker].concat()).unwrap();
    assert_eq!(t.rows().unwrap(), ["7"]);
}
