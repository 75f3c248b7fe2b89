//! Finding a table's current metadata, and its files once it has moved.

use std::fs;
use std::io::Write;
use std::sync::Arc;

use nilas_iceberg::IcebergTable;
use nilas_scan::{Context, Counter, ErrorKind, Table, Value};
use serde_json::{Value as Json, json};

use crate::support::*;

const UUID: &str = "12345678-1234-1234-1234-123456789abc";

/// The file that is chosen among `names`, of which later ones were written later, and the notice.
fn choose(names: &[&str], hint: Option<&[u8]>) -> (String, String) {
    let mut t = Fixture::new(2, &[]);
    for (time, name) in names.iter().enumerate() {
        t.evolve(&[field(1, name, "int")]);
        t.metadata["last-updated-ms"] = time.into();
        let path = t.publish(name);
        if name.contains(".gz") {
            let mut zipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
            zipped.write_all(&fs::read(&path).unwrap()).unwrap();
            fs::write(&path, zipped.finish().unwrap()).unwrap();
        }
    }
    hint.inspect(|hint| fs::write(format!("{}/metadata/version-hint.text", t.root), hint).unwrap());
    let table = open(&t.root, &Context::default()).unwrap();
    (table.schema().field(0).name().clone(), table.notices().concat())
}

#[test]
fn the_newest_metadata_is_taken_and_a_wrong_hint_is_reported() {
    let temporary = format!("{UUID}.metadata.json");
    let names = ["v10.gz.metadata.json", "v2.metadata.json", "v9.metadata.json.gz", &temporary];
    for right in [&b"10"[..], b"v10\n", b"v10.gz.metadata.json"] {
        assert_eq!(choose(&names, Some(right)), (names[0].into(), String::new()));
    }
    let wrong =
        [(Some(&b"2"[..]), "version 2"), (Some(b"\xff"), "unreadable"), (Some(b""), "unreadable"), (None, "missing")];
    for (hint, why) in wrong {
        let (chosen, notice) = choose(&names, hint);
        assert_eq!(chosen, names[0]);
        assert!(notice.contains(why) && notice.contains(names[0]), "{notice}");
    }
}

#[test]
fn files_that_versions_cannot_order_go_by_the_hint_or_else_by_time() {
    let rivals = ["00003-b.metadata.json", "00003-a.metadata.json", "00002-c.metadata.json"];
    assert_eq!(choose(&rivals, None).0, rivals[1]);
    assert_eq!(choose(&rivals, Some(b"00003-b")), (rivals[0].into(), String::new()));
    assert!(choose(&rivals, Some(b"3")).1.contains("2 files share"));
    let unnumbered = [&format!("{UUID}.metadata.json"), "other.metadata.json"];
    assert_eq!(choose(&unnumbered, Some(UUID.as_bytes())), (unnumbered[0].into(), String::new()));
    assert_eq!(choose(&unnumbered, None).0, unnumbered[1]);
}

#[test]
fn metadata_is_cached_until_a_commit() {
    let (mut t, context) = (Fixture::new(2, &[field(1, "a", "int")]), Context::default());
    t.publish("v1.metadata.json");
    // The listing of a folder is cached only once it has been left alone this long.
    std::thread::sleep(std::time::Duration::from_millis(3100));
    let columns = |t: &Fixture| open(&t.root, &context).unwrap().schema().fields().len();
    assert_eq!(columns(&t), 1);
    let read = context.counters.get(Counter::BytesRead);
    assert_eq!((columns(&t), context.counters.get(Counter::BytesRead)), (1, read));
    t.evolve(&[field(1, "a", "int"), field(2, "b", "int")]);
    t.publish("v2.metadata.json");
    assert_eq!(columns(&t), 2);
}

#[test]
fn a_table_is_known_by_its_folder_its_metadata_folder_or_its_file() {
    let mut t = Fixture::new(2, &[field(1, "id", "long")]);
    let file = t.data(&[(1, longs([4]))]);
    let is_table = |path: &str| IcebergTable::is_table(path, &Context::default()).unwrap();
    assert!(!is_table(&t.root));
    refused(open(&t.root, &Context::default()), ErrorKind::Invalid, &[&t.root]);
    t.commit(&[&file]).open();
    let root = &t.root;
    for path in ["", "/", "/metadata", "/metadata/.", "/metadata/v1.metadata.json"].map(|rest| format!("{root}{rest}"))
    {
        for path in [format!("file://{path}"), path] {
            assert!(is_table(&path), "{path}");
            assert_eq!(rows(&open(&path, &Context::default()).unwrap()).unwrap(), ["4"]);
        }
    }
    assert!(!is_table(&format!("{root}/data")) && !is_table(file.path()));
}

#[test]
fn a_moved_table_is_read_where_it_is() {
    let decoy = tempfile::tempdir().unwrap();
    let old = decoy.path().display().to_string();
    let places = [&old, &format!("file:{old}"), &format!("file://{old}"), "s3a://bucket/db/t", "relative/t"];
    for (written, stated) in places
        .map(|place| (place, format!("{place}/")))
        .into_iter()
        .chain([(places[1], places[2].into()), (places[3], "s3://bucket/db/t".into())])
    {
        let mut t = Fixture::new(2, &[field(1, "id", "long")]);
        t.metadata["location"] = written.into();
        let data = t.data(&[(1, longs(0..3))]);
        let deletes = t.positions(&[(&data, vec![1])]);
        fs::create_dir_all(format!("{old}/data")).unwrap();
        fs::write(t.local(data.path()).replace(&t.root, &old), "not this copy").unwrap();
        t.commit(&[&data, &deletes]).snapshot();
        t.metadata["location"] = stated.into();
        let table = open(&t.publish("v1.metadata.json"), &Context::default()).unwrap();
        assert_eq!(rows(&table).unwrap(), ["0", "2"], "{written}");
    }
}

#[test]
fn a_file_beside_the_location_is_read_where_it_is_recorded() {
    let mut t = Fixture::new(2, &[field(1, "id", "long")]);
    t.metadata["location"] = format!("{}-old", t.root).into();
    let (data, beside) = (t.data(&[(1, longs([8]))]), format!("{}-older.parquet", t.root));
    fs::rename(t.local(data.path()), &beside).unwrap();
    assert_eq!(t.commit(&[&data.with("file_path", format!("file:{beside}"))]).rows().unwrap(), ["8"]);
}

#[test]
fn version_1_metadata_with_inline_manifests_is_read() {
    let fields = [field(1, "id", "long"), field(2, "day", "long")];
    let mut t = Fixture::new(1, &fields);
    t.layout.field_ids = false;
    let spec = t.partition_by(&[("identity", 2, json!("long"))]);
    let files = [5, 6].map(|day| t.data(&[(1, longs([1]))]).within(spec, json!([day])).status(0, None));
    t.commit(&files.each_ref());
    t.metadata = json!({
        "format-version": 1, "location": t.root, "schema": {"type": "struct", "fields": fields}, "default-spec-id": spec,
        "partition-spec": [{"name": "day", "transform": "identity", "source-id": 2}],
        "current-snapshot-id": 3, "snapshots": [{"snapshot-id": 3, "manifests": [t.listings[0]["manifest_path"]]}],
    });
    let table = open(&t.publish("v1.metadata.json"), &Context::default()).unwrap();
    assert_eq!(rows_where(&table, equals(1, Value::Int(6)), &Arc::default()).unwrap(), ["1|6"]);
    assert!(!table.size(&Arc::default()).unwrap().exact);

    for none in [json!(-1), Json::Null] {
        t.metadata["current-snapshot-id"] = none;
        let table = open(&t.publish("v1.metadata.json"), &Context::default()).unwrap();
        assert_eq!((rows(&table).unwrap().len(), table.size(&Arc::default()).unwrap().rows), (0, Some(0)));
    }
}

/// Opens a folder with these runs of versions. Each is a table named after its place, written after those before it.
fn recreated(runs: &[std::ops::Range<u64>], name: fn(usize, u64) -> String, uuids: bool) -> (Fixture, String) {
    let (mut t, mut time) = (Fixture::new(2, &[]), 0);
    for (table, run) in runs.iter().enumerate() {
        for version in run.clone() {
            time += 1;
            t.evolve(&[field(1, &format!("{table}.{version}"), "int")]);
            t.metadata["last-updated-ms"] = time.into();
            t.metadata["table-uuid"] = uuids.then(|| format!("uuid-{table}")).into();
            t.publish(&name(table, version));
        }
    }
    let table = open(&t.root, &Context::default()).unwrap();
    assert_eq!(table.notices().concat().contains("more than one table"), runs.len() > 1);
    let chosen = table.schema().field(0).name().clone();
    (t, chosen)
}

fn by_catalog(table: usize, version: u64) -> String {
    format!("{version:05}-t{table}.metadata.json")
}

#[test]
fn a_table_made_again_in_its_folder_hides_the_dropped_one() {
    let runs: Vec<_> = [0..1, 0..2, 0..9, 2..5, 3..4, 5..9, 7..12].into();
    for (old, new) in runs.iter().flat_map(|old| runs.iter().map(move |new| (old, new))) {
        let chosen = recreated(&[old.clone(), new.clone()], by_catalog, true).1;
        assert_eq!(chosen, format!("1.{}", new.end - 1), "{old:?} {new:?}");
    }
    assert_eq!(recreated(&[0..9, 0..6, 0..3], by_catalog, true).1, "2.2");
    assert_eq!(recreated(&[0..4, 0..2], by_catalog, false).1, "1.1");
    assert_eq!(recreated(&[1..9, 1..4], |_, version| format!("v{version}.metadata.json"), true).1, "1.3");

    let (mut t, _) = recreated(&[0..4, 0..2], by_catalog, true);
    t.metadata["table-uuid"] = "a third".into();
    t.publish(&by_catalog(2, 0));
    refused(open(&t.root, &Context::default()), ErrorKind::Invalid, &["00001-t1", "00000-t2", "different tables"]);
}

#[test]
fn of_one_table_only_the_first_and_last_metadata_is_read_and_the_first_may_be_damaged() {
    let (t, chosen) = recreated(std::slice::from_ref(&(0..20)), by_catalog, true);
    let path = |version| format!("{}/metadata/{}", t.root, by_catalog(0, version));
    let context = Context::default();
    open(&t.root, &context).unwrap();
    let ends: u64 = [0, 19].map(|version| fs::metadata(path(version)).unwrap().len()).iter().sum();
    assert_eq!((chosen.as_str(), context.counters.get(Counter::BytesRead)), ("0.19", ends));
    fs::write(path(0), "{").unwrap();
    assert_eq!(open(&t.root, &context).unwrap().schema().field(0).name(), "0.19");
}

#[test]
fn a_hint_ahead_of_every_file_names_the_missing_one() {
    let t = Fixture::new(2, &[]);
    t.publish("v2.metadata.json");
    for (hint, missing) in
        [("3", "v3.metadata.json"), ("v3\n", "v3.metadata.json"), ("00004-a", "/00004-a.metadata.json")]
    {
        fs::write(format!("{}/metadata/version-hint.text", t.root), hint).unwrap();
        refused(open(&t.root, &Context::default()), ErrorKind::Io, &[missing]);
    }
}
