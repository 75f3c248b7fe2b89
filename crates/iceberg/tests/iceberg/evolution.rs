//! Columns are found by field id, whatever has become of the schema since a file was written.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Schema};
use nilas_scan::ErrorKind::{Damaged, Unsupported};
use nilas_scan::{Binding, Hidden, Table};
use serde_json::{Value as Json, json};

use crate::support::*;

fn structure(fields: &[Json]) -> Json {
    json!({"type": "struct", "fields": fields})
}

fn with_default(mut field: Json, value: Json) -> Json {
    field["initial-default"] = value;
    field
}

fn named(name: &str, column: ArrayRef) -> (Field, ArrayRef) {
    (Field::new(name, column.data_type().clone(), true), column)
}

fn numbered(id: i32, column: ArrayRef) -> (Field, ArrayRef) {
    (stored(id, column.data_type()), column)
}

fn record(fields: Vec<(Field, ArrayRef)>) -> StructArray {
    fields.into_iter().map(|(field, column)| (Arc::new(field), column)).collect::<Vec<_>>().into()
}

fn one_list((field, values): (Field, ArrayRef)) -> ArrayRef {
    Arc::new(ListArray::new(field.into(), OffsetBuffer::from_lengths([values.len()]), values, None))
}

#[test]
fn nested_fields_are_renamed_reordered_widened_dropped_and_added() {
    let point = |first: i32| {
        structure(&[field(first + 1, "y", "string"), field(first, "x", "long"), field(first + 3, "c12", "int")])
    };
    let list = json!({"type": "list", "element-id": 4, "element": point(20)});
    let map = json!({"type": "map", "key-id": 5, "key": "long", "value-id": 6, "value": point(30)});
    let mut t =
        Fixture::new(2, &[field(3, "m", map), field(2, "l", list), field(1, "s", point(10)), field(8, "c7", "int")]);
    let old = |id| {
        Arc::new(record(vec![numbered(id, ints([1])), numbered(id + 1, texts(["a"])), numbered(id + 2, ints([9]))]))
    };
    let entries = record(vec![(stored(5, &DataType::Int32).with_nullable(false), ints([4])), numbered(6, old(30))]);
    let entry = Field::new("key_value", entries.data_type().clone(), false);
    let map = Arc::new(MapArray::new(entry.into(), OffsetBuffer::from_lengths([1]), entries, None, false));
    let file = t.raw(vec![
        numbered(1, old(10)),
        numbered(2, one_list(numbered(4, old(20)))),
        numbered(3, map),
        numbered(7, ints([3])),
    ]);
    let point = "{y: a, x: 1, c12: NULL}";
    assert_eq!(t.commit(&[&file]).rows().unwrap(), [format!("{{4: {point}}}|[{point}]|{point}|NULL")]);
}

/// The one row of a table of one column of this type, whose file holds `column`.
fn read_as(kind: &str, column: impl Array + 'static) -> nilas_scan::Result<String> {
    let mut t = Fixture::new(3, &[field(1, "c", kind)]);
    let file = t.raw(vec![numbered(1, Arc::new(column))]);
    Ok(t.commit(&[&file]).rows()?.concat())
}

#[test]
fn promoted_and_foreign_types_are_read() {
    let uuid = FixedSizeBinaryArray::try_from_iter([[0xab; 16]].into_iter()).unwrap();
    let decimal = Decimal128Array::from(vec![-1420]).with_precision_and_scale(5, 2).unwrap();
    let cases = [
        (read_as("double", Float32Array::from(vec![1.5])), "1.5"),
        (read_as("decimal(30,2)", decimal), "-14.20"),
        (read_as("timestamp", Date32Array::from(vec![-1])), "1969-12-31T00:00:00"),
        (read_as("timestamp_ns", Date32Array::from(vec![1])), "1970-01-02T00:00:00"),
        (read_as("timestamptz", TimestampMicrosecondArray::from(vec![1])), "1970-01-01T00:00:00.000001Z"),
        (
            read_as("timestamp", TimestampMillisecondArray::from(vec![1]).with_timezone("UTC")),
            "1970-01-01T00:00:00.001",
        ),
        (read_as("timestamptz", TimestampNanosecondArray::from(vec![2_000])), "1970-01-01T00:00:00.000002Z"),
        (read_as("time", Time32MillisecondArray::from(vec![1_000])), "00:00:01"),
        (read_as("string", BinaryViewArray::from(vec![b"text".as_slice()])), "text"),
        (read_as("int", Int8Array::from(vec![-3])), "-3"),
        (read_as("int", UInt32Array::from(vec![3])), "3"),
        (read_as("long", UInt32Array::from(vec![u32::MAX])), "4294967295"),
        (read_as("uuid", uuid), "abababab-abab-abab-abab-abababababab"),
        (read_as("long", NullArray::new(1)), "NULL"),
        (read_as("unknown", NullArray::new(1)), "NULL"),
    ];
    for (found, expected) in cases {
        assert_eq!(found.unwrap(), expected);
    }
    refused(read_as("long", StringViewArray::from(vec!["1"])), Damaged, &["field 'c'", ".parquet"]);
    refused(read_as("int", UInt32Array::from(vec![u32::MAX])), Damaged, &["4294967295"]);
    refused(read_as("timestamp_ns", Date32Array::from(vec![i32::MAX])), Damaged, &["verflow"]);
}

#[test]
fn defaults_of_every_type_fill_old_files() {
    let point = structure(&[with_default(field(3, "x", "int"), json!(4)), field(4, "y", "int")]);
    let uuid = "f79c3e09-677c-4bbd-a479-3f349cb785e7";
    let cases = [
        (json!("boolean"), json!(true), "true"),
        (json!("long"), json!(i64::MIN), "-9223372036854775808"),
        (json!("float"), json!(1), "1.0"),
        (json!("decimal(9, 8)"), json!("1E-8"), "0.00000001"),
        (json!("decimal(4, 2)"), json!("-14.20"), "-14.20"),
        (json!("date"), json!("2017-11-16"), "2017-11-16"),
        (json!("time"), json!("22:31:08.123456"), "22:31:08.123456"),
        (json!("timestamptz"), json!("2017-11-16T22:31:08.123456+00:00"), "2017-11-16T22:31:08.123456Z"),
        (json!("timestamp_ns"), json!("2017-11-16T22:31:08.123456789"), "2017-11-16T22:31:08.123456789"),
        (json!("string"), json!("it's"), "it's"),
        (json!("uuid"), json!(uuid.to_uppercase()), uuid),
        (json!("fixed[2]"), json!("00FF"), "00ff"),
        (json!("binary"), json!("0a"), "0a"),
        (point.clone(), json!({}), "{x: 4, y: NULL}"),
        (point.clone(), json!({"4": 5}), "{x: 4, y: 5}"),
        (point, Json::Null, "NULL"),
        (json!({"type": "list", "element-id": 3, "element": "int"}), json!([1, null]), "[1, NULL]"),
        (
            json!({"type": "map", "key-id": 3, "key": "string", "value-id": 4, "value": "int"}),
            json!({"keys": ["a"], "values": [1]}),
            "{a: 1}",
        ),
    ];
    let read = |kind, value| {
        let mut t = Fixture::new(3, &[with_default(field(2, "c", kind), value)]);
        let file = t.data(&[(1, longs([1]))]);
        t.commit(&[&file]).rows()
    };
    for (kind, value, expected) in cases {
        assert_eq!(read(kind, value).unwrap(), [expected]);
    }
    refused(read(json!("int"), json!("seven")), Damaged, &["default \"seven\"", "v1.metadata.json"]);
}

#[test]
fn a_missing_field_comes_from_its_partition_then_the_mapping_then_its_default() {
    let defaulted = |id, name| with_default(field(id, name, "string"), json!("default"));
    let list = json!({"type": "list", "element-id": 6, "element": structure(&[field(7, "new", "int")])});
    let mut t = Fixture::new(
        3,
        &[defaulted(1, "a"), defaulted(2, "b"), defaulted(3, "c"), field(4, "d", "int"), field(5, "e", list)],
    );
    let spec = t.partition_by(&[("identity", 1, json!("string"))]);
    let element = Arc::new(record(vec![named("new", ints([0])), named("old", ints([1]))]));
    let columns = vec![
        named("a", texts(["stored"])),
        named("c", texts(["mapped"])),
        named("e", one_list(named("item", element))),
    ];
    let file = t.raw(columns).within(spec, json!(["partition"]));
    refused(t.commit(&[&file]).rows(), Unsupported, &["no field ids", "schema.name-mapping.default", file.path()]);

    t.metadata["properties"] = json!({"schema.name-mapping.default": "[{"});
    refused(t.rows(), Damaged, &["schema.name-mapping.default", "v1.metadata.json"]);

    let inner = json!([{"field-id": 6, "names": ["element"], "fields": [{"field-id": 7, "names": ["old"]}]}]);
    let mapping = json!([{"field-id": 1, "names": ["a"]}, {"field-id": 2, "names": ["b", "c"]}, {"field-id": 5, "names": ["e"], "fields": inner}]);
    t.metadata["properties"] = json!({"schema.name-mapping.default": mapping.to_string()});
    assert_eq!(t.rows().unwrap(), ["partition|mapped|default|NULL|[{new: 1}]"]);
}

#[test]
fn identity_partition_values_are_read_in_each_writers_avro_type() {
    let fixed = |size| json!({"type": "fixed", "name": "f", "size": size});
    let uuid = "01010101-0101-0101-0101-010101010101";
    let millis = json!({"type": "long", "logicalType": "timestamp-millis"});
    let cases = [
        ("boolean", json!("boolean"), json!(true), Some("true")),
        ("long", json!("int"), json!(-4), Some("-4")),
        ("double", json!("double"), json!("NaN"), Some("NaN")),
        ("decimal(20, 2)", fixed(2), json!([0xff, 0x38]), Some("-2.00")),
        ("date", json!({"type": "int", "logicalType": "date"}), json!(-1), Some("1969-12-31")),
        ("timestamp", json!("int"), json!(1), Some("1970-01-02T00:00:00")),
        (
            "timestamptz",
            json!({"type": "long", "logicalType": "timestamp-micros"}),
            json!(1),
            Some("1970-01-01T00:00:00.000001Z"),
        ),
        ("uuid", fixed(16), json!(vec![1; 16]), Some(uuid)),
        ("uuid", json!("string"), json!(uuid), Some(uuid)),
        ("string", json!("string"), Json::Null, Some("NULL")),
        ("timestamp", millis, json!(1), None),
        ("date", json!("string"), json!("2020-01-01"), None),
    ];
    for (kind, avro, value, expected) in cases {
        let mut t = Fixture::new(3, &[field(1, "c", kind)]);
        let spec = t.partition_by(&[("identity", 1, avro)]);
        let file = t.data(&[(2, longs([1]))]).within(spec, json!([value]));
        match expected {
            Some(expected) => assert_eq!(t.commit(&[&file]).rows().unwrap(), [expected]),
            None => refused(t.commit(&[&file]).rows(), Damaged, &["partition value is unreadable"]),
        }
    }
}

#[test]
fn a_stored_identity_column_is_a_constant_unless_writers_disagree_on_its_values() {
    let mut t = Fixture::new(2, &[field(1, "day", "date"), field(2, "x", "double")]);
    let spec = t.partition_by(&[("identity", 1, json!("int")), ("identity", 2, json!("double"))]);
    let file = t.phantom(1).within(spec, json!([3, 0.0]));
    let task = tasks(&t.commit(&[&file]).open(), everything(), &Arc::default()).unwrap().remove(0);
    let schema = Schema::new(vec![stored(1, &DataType::Date32), stored(2, &DataType::Float64)]);
    assert!(matches!(task.bind(&schema, 0), Ok(Binding::Constant(_))));
    assert!(matches!(task.bind(&schema, 1), Ok(Binding::Stored(1, _))));
}

#[test]
fn a_type_that_nilas_lacks_is_refused_only_for_its_column() {
    let nested = structure(&[field(4, "place", "geometry(srid:4326)")]);
    let mut t = Fixture::new(3, &[field(1, "id", "long"), field(2, "v", "variant"), field(3, "s", nested)]);
    let file = t.phantom(1);
    let task = tasks(&t.commit(&[&file]).open(), everything(), &Arc::default()).unwrap().remove(0);
    assert!(task.bind(&Schema::empty(), 0).is_ok());
    refused(task.bind(&Schema::empty(), 1), Unsupported, &["'v'", "variant"]);
    refused(task.bind(&Schema::empty(), 2), Unsupported, &["'s'", "geometry"]);
}

#[test]
fn first_row_ids_are_inherited_by_live_files_that_state_none() {
    let mut t = Fixture::new(3, &[field(1, "id", "long")]);
    let files = [
        t.phantom(25).status(0, Some(1)).with("first_row_id", 800),
        t.phantom(50),
        t.phantom(7).status(2, Some(1)),
        t.phantom(3).status(0, Some(1)),
        t.phantom(1),
    ];
    let unassigned = t.phantom(1);
    t.commit(&files.each_ref()).commit(&[&unassigned]).listings[0]["first_row_id"] = 1000.into();
    let (table, schema) = (t.open(), Schema::new([1, 2_147_483_540].map(|id| stored(id, &DataType::Int64)).to_vec()));
    let found = tasks(&table, everything(), &Arc::default()).unwrap();
    let ids: Vec<_> = found.iter().map(|task| task.lineage(&schema, Hidden::RowId).unwrap()).collect();
    assert_eq!(
        ids.iter().map(|ids| ids.first).collect::<Vec<_>>(),
        [Some(800), Some(1000), Some(1050), Some(1053), None]
    );
    assert_eq!(ids[0].stored, Some(1));
    assert!(table.hidden().contains(&Hidden::RowId));
    assert!(!Fixture::new(2, &[]).open().hidden().contains(&Hidden::RowId));
}
