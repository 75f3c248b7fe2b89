//! Missing and damaged files end in an error that names them: no panic, no hang, no partial answer.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use parquet::basic::{Compression, Encoding};
use parquet::file::properties::WriterVersion;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::support::iceberg::{Table, field, list_of};
use crate::support::{Db, Folder, Mode, effort, layout, lines, longs, texts};

/// Far beyond what a query of a hundred rows takes on a busy machine.
const HANG: Duration = Duration::from_secs(60);
const READ_ALL: &str = "SELECT * FROM t WHERE s <> 'b' AND n < 1000";

/// A table whose scan needs a file of every kind, and those files.
fn every_kind_of_file() -> (Table, Vec<PathBuf>) {
    let fields =
        [field(1, "n", "long"), field(2, "s", "string"), field(3, "x", "double"), field(4, "l", list_of(5, "int"))];
    let mut table = Table::partitioned_by(2, &fields, &[("truncate[1000]", "n")]);
    let columns = |start: i64| {
        let each = |value: fn(i64) -> serde_json::Value| Vec::from_iter((start..start + 40).map(value));
        json!({"n": each(|n| json!(n)), "s": each(|n| json!([Some("a"), Some("b"), None, Some("c")][n as usize % 4])),
            "x": each(|n| json!(n as f64 / 4.0)), "l": each(|n| json!(vec![n; n as usize % 3]))})
    };
    let first = table.file(columns(0)).layout(layout(20, 10)).data();
    let packed = layout(40, 20).set_compression(Compression::SNAPPY).set_writer_version(WriterVersion::PARQUET_2_0);
    let second = table.file(columns(100)).layout(packed.set_dictionary_enabled(false)).data();
    table.commit([&first, &second]);
    let deletes = [table.position_deletes(&[(&first, &[3, 4])]), table.equality_deletes(json!({"n": [8, 108]}))];
    table.commit(&deletes);
    (table.version, table.deflate) = (3, true);
    let vector = table.delete_positions(&second, &[0, 3, 39]);
    let mut files = vec![table.publish(&table.metadata()), table.manifest_list()];
    files.extend(table.manifest_paths());
    files.extend([first, second].into_iter().chain(deletes).chain([vector]).map(|file| file.local));
    (table, files)
}

fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

/// The query's rows or error, from a new session. A panic, a hang or an internal error fails the test.
fn attempt(table: &Path, sql: &'static str, damage: &str) -> Result<Vec<String>, String> {
    let (table, (sender, receiver)) = (table.to_owned(), mpsc::channel());
    let mode = Mode::default().memory_limit(256 << 20);
    thread::spawn(move || sender.send(Db::of(table).run(&mode, sql).map(|batches| lines(&batches))));
    match receiver.recv_timeout(HANG) {
        Ok(outcome) => outcome,
        Err(RecvTimeoutError::Timeout) => panic!("{damage}: the query hangs"),
        Err(RecvTimeoutError::Disconnected) => panic!("{damage}: the query panics or gives an internal error"),
    }
}

#[test]
fn a_missing_empty_or_truncated_file_is_named() {
    let (table, files) = every_kind_of_file();
    assert_eq!(attempt(&files[0], READ_ALL, "no damage").unwrap().len(), 33);
    for file in &files {
        let whole = fs::read(file).unwrap();
        // A vector is read by its offset, so only a cut before its end loses any of it.
        let needed = if name(file).ends_with("puffin") { 40 } else { whole.len() };
        for kept in [None, Some(0), Some(3), Some(needed / 2), Some(needed - 17), Some(needed - 1)] {
            match kept {
                None => fs::remove_file(file).unwrap(),
                Some(kept) => fs::write(file, &whole[..kept]).unwrap(),
            }
            let damage = format!("{} with {kept:?} bytes", name(file));
            let path = if kept.is_none() { &files[0] } else { table.root() };
            let message = attempt(path, READ_ALL, &damage).expect_err(&damage);
            assert!(message.contains(name(file)), "{damage}: {message}");
        }
        fs::write(file, whole).unwrap();
    }
}

#[test]
fn a_manifest_cut_at_the_end_of_a_block_is_no_shorter_manifest() {
    let (table, _) = every_kind_of_file();
    for file in table.manifest_paths().into_iter().chain([table.manifest_list()]) {
        let whole = fs::read(&file).unwrap();
        let marker = &whole[whole.len() - 16..];
        let header = whole.windows(16).position(|bytes| bytes == marker).unwrap() + 16;
        fs::write(&file, &whole[..header]).unwrap();
        // Only the summary can tell that a list of no manifests is a cut one.
        let mut metadata = table.metadata();
        let totals =
            json!({"operation": "delete", "total-records": "80", "total-data-files": "2", "total-delete-files": "3"});
        metadata["snapshots"][2]["summary"] = totals;
        let message = attempt(&table.publish(&metadata), READ_ALL, name(&file)).expect_err(name(&file));
        assert!(message.contains(name(&file)), "{message}");
        fs::write(&file, &whole).unwrap();
    }
}

#[test]
fn any_flipped_byte_of_a_vector_is_noticed() {
    let mut table = Table::new(3, &[field(1, "n", "long")]);
    let file = table.append(json!({"n": [0, 1, 2, 3, 4, 5]}));
    let vector = table.delete_positions(&file, &[1, 4]);
    table.db().check("SELECT n FROM t", [0, 2, 3, 5]);
    let whole = fs::read(&vector.local).unwrap();
    let end = 4 + vector.record["content_size_in_bytes"].as_u64().unwrap() as usize;
    for at in 4..end {
        let mut bytes = whole.clone();
        bytes[at] ^= 1;
        fs::write(&vector.local, bytes).unwrap();
        let message = attempt(table.root(), "SELECT n FROM t", "a flipped bit").expect_err(&format!("byte {at}"));
        assert!(message.contains(vector.name()), "byte {at}: {message}");
        // After the length and the magic number, only the checksum can tell.
        assert!(at < 12 || message.contains("checksum"), "byte {at}: {message}");
    }
}

#[test]
fn a_vector_whose_entry_points_outside_its_file_is_refused() {
    for (key, value) in [
        ("content_offset", -1),
        ("content_offset", 1 << 40),
        ("content_size_in_bytes", i64::MAX),
        ("content_size_in_bytes", 2),
    ] {
        let mut table = Table::new(3, &[field(1, "n", "long")]);
        let file = table.append(json!({"n": [0, 1]}));
        table.commit([&table.vector(&file, &[1]).with(key, value)]);
        let message = attempt(&table.publish(&table.metadata()), "SELECT n FROM t", key).unwrap_err();
        assert!(message.contains(".puffin") || message.contains(name(&table.manifest_paths()[0])), "{key}: {message}");
    }
}

#[test]
fn a_data_file_replaced_by_one_of_another_type_is_named() {
    let mut table = Table::new(2, &[field(1, "n", "string")]);
    let file = table.append(json!({"n": ["text"]}));
    table.evolve(&[field(1, "n", "long")]);
    table.db().fails("SELECT n FROM t", &[file.name()]);
}

#[test]
fn a_code_outside_the_dictionary_is_an_error() {
    let folder = Folder::new();
    let path =
        folder.write("t", &[("s", texts((0..64).map(|row| Some(["a", "b", "c", "a"][row % 4]))))], layout(64, 64));
    // The codes 0, 1, 2, 0 of two bits each make one byte. The dictionary has no code 3.
    let mut bytes = fs::read(&path).unwrap();
    let codes = bytes.windows(16).position(|window| window == [0b00_10_01_00; 16]).unwrap();
    bytes[codes + 9] = 0b00_10_11_00;
    fs::write(&path, bytes).unwrap();
    for condition in ["true", "s = 'b'", "s <> 'b'", "s IN ('a', 'c')", "length(s) = 1"] {
        Db::of(&path).fails(&format!("SELECT s FROM t WHERE {condition}"), &["t.parquet", "dictionary"]);
    }
    Db::of(&path).fails("SELECT count(*) FROM t WHERE s = 'b'", &["t.parquet", "dictionary"]);
}

#[test]
fn a_dictionary_whose_header_claims_too_few_values_does_not_prune() {
    let folder = Folder::new();
    let path = folder.write("t", &[("k", longs([10, 30, 20].repeat(20)))], layout(64, 64));
    // In the first page header: the dictionary's struct, its first field, and 3 as a zigzag number.
    let mut bytes = fs::read(&path).unwrap();
    let count = bytes.windows(3).position(|window| window == [0x4c, 0x15, 6]).unwrap() + 2;
    bytes[count] = 4;
    fs::write(&path, bytes).unwrap();
    match attempt(&path, "SELECT count(*) FROM t WHERE k = 20", "a short count") {
        Ok(rows) => assert_eq!(rows, ["20"]),
        Err(message) => assert!(message.contains("t.parquet"), "{message}"),
    }
}

/// Changes one byte of `file` at a time, and asks each time. Returns how many changes gave an error.
fn flip_bytes(table: &Path, file: &Path, sql: &'static str, flips: usize, random: &mut StdRng) -> usize {
    let whole = fs::read(file).unwrap();
    let errors = (0..flips).filter(|_| {
        let (mut bytes, at) = (whole.clone(), random.random_range(0..whole.len()));
        bytes[at] = [bytes[at] ^ 1 << random.random_range(0..8), 0xff, 0x7f, 0][random.random_range(0..4)];
        fs::write(file, &bytes).unwrap();
        attempt(table, sql, &format!("{} with {:#04x} at byte {at}", name(file), bytes[at])).is_err()
    });
    let errors = errors.count();
    fs::write(file, whole).unwrap();
    errors
}

#[test]
fn flipped_bytes_in_a_table_never_panic_or_hang() {
    let (table, files) = every_kind_of_file();
    let mut random = StdRng::seed_from_u64(4);
    let errors: usize =
        files.iter().map(|file| flip_bytes(table.root(), file, READ_ALL, 40 * effort(), &mut random)).sum();
    assert!(errors > files.len(), "only {errors} changes were noticed");
}

#[test]
fn flipped_bytes_in_any_encoding_never_panic_or_hang() {
    let folder = Folder::new();
    let words = texts((0..120).map(|n| (n % 7 != 0).then(|| format!("word {}", n % 11))));
    let columns = [("n", longs((0..120).map(|n| (n % 9 != 0).then_some(n * n % 50)))), ("s", words)];
    let encoded = |numbers, words| {
        layout(60, 30)
            .set_dictionary_enabled(false)
            .set_column_encoding("n".into(), numbers)
            .set_column_encoding("s".into(), words)
    };
    let layouts = [
        layout(60, 30).set_bloom_filter_max_ndv(10),
        layout(60, 30)
            .set_writer_version(WriterVersion::PARQUET_2_0)
            .set_compression(Compression::ZSTD(Default::default())),
        encoded(Encoding::PLAIN, Encoding::PLAIN).set_compression(Compression::LZ4_RAW),
        encoded(Encoding::DELTA_BINARY_PACKED, Encoding::DELTA_BYTE_ARRAY),
        encoded(Encoding::BYTE_STREAM_SPLIT, Encoding::DELTA_LENGTH_BYTE_ARRAY),
    ];
    let mut random = StdRng::seed_from_u64(5);
    for (index, layout) in layouts.into_iter().enumerate() {
        let path = folder.write(&format!("layout-{index}"), &columns, layout);
        let sql = "SELECT * FROM t WHERE n IN (1, 4, 25) AND s <> 'word 3'";
        assert!(flip_bytes(&path, &path, sql, 60 * effort(), &mut random) > 0, "layout {index}");
    }
}
