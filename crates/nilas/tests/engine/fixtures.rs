//! Tables that Spark wrote give Spark's answers, and files from other writers read as pyarrow reads them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options, concat_batches};
use arrow::datatypes::{DataType, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType};
use arrow::ipc::reader::FileReader;
use serde_json::Value;

use crate::support::{Db, Mode, texts};

fn listed(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder);
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

#[test]
fn tables_from_spark_give_its_answers() {
    let mut tables = [listed("fixtures/spark"), listed("examples")].concat();
    tables.retain(|table| table.join("answers.json").exists());
    assert!(tables.len() >= 2);
    for table in tables {
        let db = Db::of(&table).tiny_batches(7);
        let answers: Vec<Value> = serde_json::from_slice(&fs::read(table.join("answers.json")).unwrap()).unwrap();
        assert!(!answers.is_empty());
        for answer in answers {
            let rows: Vec<Vec<Option<String>>> = serde_json::from_value(answer["rows"].clone()).unwrap();
            let line = |row: &Vec<Option<String>>| {
                Vec::from_iter(row.iter().map(|cell| cell.as_deref().unwrap_or("NULL"))).join("|")
            };
            db.check(answer["sql"].as_str().unwrap(), rows.iter().map(line));
        }
    }
}

fn joined(batches: &[RecordBatch]) -> Option<RecordBatch> {
    Some(concat_batches(&batches.first()?.schema(), batches).unwrap()).filter(|rows| rows.num_rows() > 0)
}

#[test]
fn parquet_files_read_as_pyarrow_reads_them() {
    let mut files = listed("fixtures/parquet");
    files.retain(|file| file.extension().is_some_and(|extension| extension == "parquet"));
    assert!(files.len() >= 2);
    for file in files {
        let reader = FileReader::try_new(fs::File::open(file.with_extension("arrow")).unwrap(), None).unwrap();
        let expected = joined(&reader.map(Result::unwrap).collect::<Vec<_>>());
        assert_reads_as(&file, &expected);
    }
}

/// Asserts the rows of a file, read whole and under a sparse mask. `None` stands for no rows.
pub fn assert_reads_as(file: &Path, expected: &Option<RecordBatch>) {
    let db = Db::of(file);
    for mode in [Mode::default(), Mode::default().all_off().batch_rows(7)] {
        let context = format!("{} in {mode:?}", file.display());
        let found = joined(&db.run(&mode, "SELECT * FROM t").expect(&context));
        assert_eq!(found.is_some(), expected.is_some(), "{context}");
        let (Some(found), Some(expected)) = (found, expected) else { continue };
        assert_same_columns(&found, expected, &context);

        // Reading under a sparse mask takes other paths than reading whole.
        let some = joined(&db.run(&mode, "SELECT * FROM t WHERE _pos % 13 IN (0, 1, 7)").expect(&context)).unwrap();
        let mask = (0..expected.num_rows()).map(|row| Some(matches!(row % 13, 0 | 1 | 7))).collect();
        assert_same_columns(&some, &arrow::compute::filter_record_batch(expected, &mask).unwrap(), &context);
    }
}

fn assert_same_columns(found: &RecordBatch, expected: &RecordBatch, context: &str) {
    let names = |rows: &RecordBatch| Vec::from_iter(rows.schema().fields().iter().map(|field| field.name().clone()));
    assert_eq!(names(found), names(expected), "{context}");
    for ((name, found), expected) in names(found).iter().zip(found.columns()).zip(expected.columns()) {
        let as_type = |array: &ArrayRef, to: &DataType| match (array.data_type(), to) {
            (DataType::FixedSizeBinary(16), DataType::Utf8View) => {
                texts(array.as_fixed_size_binary().iter().map(|id| id.map(uuid_text)))
            }
            (DataType::Timestamp(TimeUnit::Nanosecond, None), DataType::Timestamp(TimeUnit::Microsecond, None)) => {
                // A cast would round the times before 1970 up.
                let nanos = array.as_primitive::<TimestampNanosecondType>();
                Arc::new(nanos.unary::<_, TimestampMicrosecondType>(|nanos| nanos.div_euclid(1_000)))
            }
            _ => cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() }).expect(name),
        };
        let ours = as_type(expected, found.data_type());
        assert_eq!(found, &ours, "{name} of {context}");
        // The cast must not hide a loss. INT96 is read as microseconds, and a UUID as its text.
        if !context.contains("int96") && *expected.data_type() != DataType::FixedSizeBinary(16) {
            assert_eq!(&as_type(&ours, expected.data_type()), expected, "{name} of {context}");
        }
    }
}

fn uuid_text(bytes: &[u8]) -> String {
    let hex = String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")));
    [0..8, 8..12, 12..16, 16..20, 20..32].map(|digits| &hex[digits]).join("-")
}
