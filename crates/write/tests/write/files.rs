//! What data files hold, and what their entries say of them.

use std::sync::Arc;

use arrow::array::*;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use nilas_iceberg::inventory::Cell;
use nilas_scan::{Context, Hidden, MemoryPool, Reservation};
use nilas_write::*;
use serde_json::json;

use crate::support::*;

/// A table of one column `c`, with a row for each text and one of NULL.
fn column(
    data_type: &DataType,
    named: Option<&str>,
    texts: &[&str],
    transform: Option<Transform>,
) -> (Lake, RecordBatch) {
    let field = Field::new("c", data_type.clone(), true)
        .with_metadata(named.map(|name| (ICEBERG_TYPE.into(), name.into())).into_iter().collect());
    let partitioning = Vec::from_iter(transform.map(|transform| by(transform, "c")));
    let lake = Lake::new(&Definition { columns: vec![field], partitioning, ..notes(3, &[]) });
    let texts: ArrayRef = Arc::new(StringArray::from_iter(texts.iter().map(Some).chain([None])));
    let texts = if matches!(data_type, DataType::FixedSizeBinary(_)) {
        cast(&texts, &DataType::Binary).unwrap()
    } else {
        texts
    };
    let rows = RecordBatch::try_from_iter([("c", cast(&texts, data_type).unwrap())]).unwrap();
    assert_eq!(rows["c"].null_count(), 1);
    lake.append(&rows);
    (lake, rows)
}

#[test]
fn transforms_give_the_values_of_the_specification() {
    use DataType::*;
    use Transform::*;
    let (micros, nanos) = (Timestamp(TimeUnit::Microsecond, None), Timestamp(TimeUnit::Nanosecond, None));
    let (hash, bytes) =
        (|hash: i32| Cell::Int(((hash & i32::MAX) % 1_000_003).into()), |text: &str| Cell::Bytes(text.into()));
    let (bucket, uuid) = (Bucket(1_000_003), "f79c3e09-677c-4bbd-a479-3f349cb785e7");
    let cases = [
        (Int32, None, "34", bucket, hash(2017239379)),
        (Int64, None, "34", bucket, hash(2017239379)),
        (Decimal128(9, 2), None, "14.20", bucket, hash(-500754589)),
        (Date32, None, "2017-11-16", bucket, hash(-653330422)),
        (Time64(TimeUnit::Microsecond), None, "22:31:08", bucket, hash(-662762989)),
        (micros.clone(), None, "2017-11-16T22:31:08", bucket, hash(-2047944441)),
        (nanos.clone(), Some("timestamp_ns"), "2017-11-16T22:31:08.000001001", bucket, hash(-1207196810)),
        (Utf8View, None, "iceberg", bucket, hash(1210000089)),
        (Utf8View, Some("uuid"), uuid, bucket, hash(1488055340)),
        (BinaryView, None, "\0\u{1}\u{2}\u{3}", bucket, hash(-188683207)),
        (Int32, None, "-1", Truncate(10), Cell::Int(-10)),
        (Decimal128(9, 2), None, "10.65", Truncate(50), Cell::Int(1050)),
        (Utf8View, None, "\u{e9}\u{1f9ca}berg", Truncate(3), bytes("\u{e9}\u{1f9ca}b")),
        (BinaryView, None, "abcd", Truncate(3), bytes("abc")),
        (micros.clone(), None, "1969-12-31T23:59:59.999999", Hour, Cell::Int(-1)),
        (micros.clone(), None, "1969-12-31T23:59:59.999999", Day, Cell::Int(-1)),
        (nanos, Some("timestamp_ns"), "1968-12-31T23:59:59", Month, Cell::Int(-13)),
        (Date32, None, "2017-11-16", Year, Cell::Int(47)),
        (Boolean, None, "true", Identity, Cell::Int(1)),
        (Float32, None, "NaN", Identity, Cell::Float(f64::NAN.to_bits())),
        (Float64, None, "-0.0", Identity, Cell::Float((-0.0f64).to_bits())),
        (Decimal128(38, 1), None, "-12.8", Identity, Cell::Int(-128)),
        (micros, None, "1970-01-01T00:00:01", Identity, Cell::Int(1_000_000)),
        (Utf8View, Some("uuid"), uuid, Identity, bytes(uuid)),
        (FixedSizeBinary(2), None, "ab", Identity, bytes("ab")),
    ];
    for (data_type, named, text, transform, wanted) in cases {
        let (lake, rows) = column(&data_type, named, &[text], Some(transform));
        let [data, _] = lake.entries();
        let cells = Vec::from_iter(data.iter().map(|file| &file.partition.cells[0]));
        assert_eq!(cells, [&wanted, &Cell::Null], "{transform:?} of {text}");
        assert_eq!(lake.read(&[]).columns(), rows.columns(), "{transform:?} of {text}");
    }
}

#[test]
fn bounds_hold_every_value_and_are_cut_short() {
    let (long, top) = ("\u{e9}".repeat(99), format!("z{}", char::MAX.to_string().repeat(20)));
    type Case<'a> = (DataType, &'a [&'a str], Vec<u8>, Vec<u8>);
    let zero = |float: f32| float.to_le_bytes().to_vec();
    let cases: [Case; 9] = [
        (DataType::Float32, &["NaN", "0.0"], zero(0.0), zero(0.0)),
        (DataType::Float32, &["NaN", "-0.0"], zero(-0.0), zero(-0.0)),
        (DataType::Utf8, &[&long], "\u{e9}".repeat(16).into(), format!("{}\u{ea}", "\u{e9}".repeat(15)).into()),
        (DataType::Utf8, &["a", &top], "a".into(), "{".into()),
        (DataType::Binary, &["abcdefghijklmnopq"], "abcdefghijklmnop".into(), "abcdefghijklmnoq".into()),
        (DataType::Float64, &["NaN", "2", "-1"], (-1f64).to_le_bytes().into(), 2f64.to_le_bytes().into()),
        (DataType::Decimal128(5, 0), &["-129", "128"], vec![0xff, 0x7f], vec![0, 0x80]),
        (DataType::Decimal128(30, 0), &["-128", "127"], vec![0x80], vec![0x7f]),
        (DataType::Date32, &["1969-12-31"], vec![0xff; 4], vec![0xff; 4]),
    ];
    for (data_type, texts, lower, upper) in cases {
        let metrics = column(&data_type, None, texts, None).0.entries()[0][0].metrics.clone();
        assert_eq!((metrics.lower, metrics.upper), (vec![(1, lower)], vec![(1, upper)]), "{texts:?}");
        assert_eq!((metrics.values, metrics.nulls), (vec![(1, texts.len() as i64 + 1)], vec![(1, 1)]));
        assert_eq!(metrics.nans, Vec::from_iter(data_type.is_floating().then_some((1, 1))));
    }
}

#[test]
fn nested_columns_come_back_and_can_be_partitioned_by() {
    let item = |data_type| Arc::new(Field::new("element", data_type, true));
    let point = vec![Field::new("x", DataType::Int32, false), Field::new("y", DataType::Float64, true)];
    let columns = vec![
        Field::new_struct("point", point, true),
        Field::new_list("tags", item(DataType::Utf8), true),
        Field::new_map(
            "sizes",
            "entries",
            Field::new("key", DataType::Utf8, false),
            Field::new_list("value", item(DataType::Int64), true),
            false,
            true,
        ),
    ];
    let lines = [
        json!({"point": {"x": 1, "y": 0.5}, "tags": ["a", null], "sizes": {"k": [1, 2]}}),
        json!({"point": null, "tags": [], "sizes": null}),
    ];
    let mut decoder = arrow::json::ReaderBuilder::new(Arc::new(Schema::new(columns.clone()))).build_decoder().unwrap();
    decoder.serialize(&lines).unwrap();
    let rows = decoder.flush().unwrap().unwrap();
    let lake =
        Lake::new(&Definition { columns, partitioning: vec![by(Transform::Identity, "point.x")], ..notes(2, &[]) });
    lake.append(&rows);
    let shown = |rows: RecordBatch| arrow::util::pretty::pretty_format_batches(&[rows]).unwrap().to_string();
    assert_eq!(shown(lake.read(&[])), shown(rows));
    let [data, _] = lake.entries();
    assert_eq!((&data[1].partition.cells[0], &data[1].metrics.nulls[..]), (&Cell::Null, &[(4, 1), (5, 1)][..]));
    assert_eq!(sorted(data[0].metrics.sizes.iter().map(|(id, _)| *id)), [4, 5, 6, 7, 9]);
    lake.assert_tidy();
}

#[test]
fn properties_set_the_size_the_folder_and_the_metrics_of_files() {
    let other = tempfile::tempdir().unwrap();
    let lake = Lake::new(&notes(
        2,
        &[
            ("write.target-file-size-bytes", "40000"),
            ("write.parquet.row-group-size-bytes", "10000"),
            ("write.parquet.compression-codec", "uncompressed"),
            ("write.data.path", other.path().to_str().unwrap()),
            ("write.metadata.metrics.default", "none"),
            ("write.metadata.metrics.column.note", "counts"),
        ],
    ));
    lake.insert(0..20_000);
    let [data, _] = lake.entries();
    assert!(data.len() > 3 && data[0].split_offsets.len() > 2 && data[0].split_offsets[0] == 4);
    for file in &data {
        assert!(file.bytes < 50_000 && file.path.starts_with(other.path().to_str().unwrap()));
        assert_eq!((&file.metrics.nulls[..], file.metrics.lower.len()), (&[(2, 0)][..], 0));
    }
    let bad = properties(&[("write.parquet.compression-codec", "zip")]);
    assert_fails(lake.alter(Alteration::SetProperties(bad)), ErrorKind::Invalid, "'zip'");
}

#[test]
fn null_is_refused_in_a_required_column() {
    let lake = Lake::new(&notes(2, &[]));
    let rows = RecordBatch::try_from_iter([
        ("id", new_null_array(&DataType::Int64, 1)),
        ("note", new_null_array(&DataType::Utf8, 1)),
    ]);
    assert_fails(
        lake.begin().rows(RowOptions::default()).unwrap().write(&rows.unwrap()),
        ErrorKind::Invalid,
        "'id' is required",
    );
}

/// Refuses everything, so that no batch can be held.
#[derive(Debug)]
struct Full;

impl MemoryPool for Full {
    fn reserve(&self, _bytes: usize, purpose: &str) -> nilas_scan::Result<Reservation> {
        Err(nilas_scan::Error::memory(purpose))
    }
}

#[test]
fn spilled_rows_make_one_sorted_file_for_each_partition() {
    let order =
        vec![SortField { column: path("id"), transform: Transform::Identity, descending: true, nulls_first: false }];
    for order in [order, Vec::new()] {
        let is_sorted = !order.is_empty();
        let lake =
            Lake::new(&Definition { partitioning: vec![by(Transform::Truncate(250), "id")], order, ..notes(2, &[]) });
        let context = Arc::new(Context { memory: Arc::new(Full), ..Context::default() });
        let tx = Transaction::open(lake.target.clone(), Resources { context, ..lake.resources.clone() }, None)
            .unwrap()
            .unwrap();
        let writer = tx.rows(RowOptions::default()).unwrap();
        std::thread::scope(|scope| {
            for thread in 0..2 {
                let write = |start: i64| writer.write(&batch((start..10_000).step_by(10), "x")).unwrap();
                scope.spawn(move || (thread..10).step_by(2).for_each(write));
            }
        });
        assert_eq!(tx.commit(Change::Append(writer.finish().unwrap())).unwrap().added_data_files, 40);
        assert_eq!(lake.ids(), Vec::from_iter(0..10_000));
        let ids = longs(&lake.read(&[Hidden::Pos]), "id");
        assert_eq!(ids.chunks(250).all(|file| file.is_sorted_by(|a, b| a > b)), is_sorted);
        assert!(lake.entries()[0].iter().all(|file| file.sort_order_id == Some(is_sorted.into())));
    }
}

#[test]
fn more_runs_than_one_merge_takes_still_come_out_in_one_order() {
    let lake = Lake::new(&notes(2, &[]));
    let context = Arc::new(Context { memory: Arc::new(Full), ..Context::default() });
    let tx =
        Transaction::open(lake.target.clone(), Resources { context, ..lake.resources.clone() }, None).unwrap().unwrap();
    let order =
        vec![SortField { column: path("id"), transform: Transform::Identity, descending: false, nulls_first: true }];
    let writer = tx.rows(RowOptions { order, ..RowOptions::default() }).unwrap();
    (0..200).for_each(|start| writer.write(&batch((start..2_000).step_by(200), "x")).unwrap());
    assert_eq!(tx.commit(Change::Append(writer.finish().unwrap())).unwrap().added_data_files, 1);
    assert_eq!(longs(&lake.read(&[]), "id"), Vec::from_iter(0..2_000));
}

#[test]
fn wide_rows_are_copied_in_parts_and_get_no_full_bounds() {
    let lake = Lake::new(&notes(2, &[("write.metadata.metrics.default", "full")]));
    let rows = batch(0..12, &"x".repeat(1 << 20));
    let notes = cast(&rows["note"], &DataType::Utf8View).unwrap();
    lake.append(&RecordBatch::try_from_iter([("id", rows["id"].clone()), ("note", notes.clone())]).unwrap());
    assert!(lake.read(&[]).columns() == [rows["id"].clone(), notes]);
    assert_eq!(lake.entries()[0][0].metrics.upper, [(1, 11i64.to_le_bytes().to_vec())]);
}
