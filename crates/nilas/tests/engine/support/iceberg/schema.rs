//! Schemas in the specification's JSON form, and columns of JSON values as Arrow arrays.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, new_empty_array};
use arrow::datatypes::{DataType, Field, TimeUnit};
use arrow::json::ReaderBuilder;
use serde_json::{Value, json};

/// An optional field. `kind` is a primitive type's name, or one of the nested types below.
pub fn field(id: i32, name: &str, kind: impl Into<Value>) -> Value {
    json!({"id": id, "name": name, "type": kind.into(), "required": false})
}

pub fn required(mut field: Value) -> Value {
    field["required"] = json!(true);
    field
}

/// The field, with a value for the rows that were written before it existed.
pub fn defaulted(mut field: Value, default: impl Into<Value>) -> Value {
    field["initial-default"] = default.into();
    field
}

pub fn struct_of(fields: &[Value]) -> Value {
    json!({"type": "struct", "fields": fields})
}

pub fn list_of(id: i32, element: impl Into<Value>) -> Value {
    json!({"type": "list", "element-id": id, "element": element.into(), "element-required": false})
}

/// A map with string keys, whose values have the id after `key_id`.
pub fn map_of(key_id: i32, value: impl Into<Value>) -> Value {
    json!({"type": "map", "key-id": key_id, "key": "string", "value-id": key_id + 1, "value": value.into(),
           "value-required": false})
}

/// The numbers in a name such as `decimal(9, 2)` or `bucket[16]`.
pub fn parameters(name: &str) -> Vec<usize> {
    name.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

/// A type's or a transform's name without its parameters.
pub fn family(name: &str) -> &str {
    name.split(['(', '[']).next().unwrap()
}

/// The field at a path such as `address.city`, through structs.
pub fn find<'a>(schema: &'a Value, path: &str) -> &'a Value {
    let (name, rest) = path.split_once('.').map_or((path, None), |(name, rest)| (name, Some(rest)));
    let found = schema["fields"].as_array().unwrap().iter().find(|field| field["name"] == name);
    let found = found.unwrap_or_else(|| panic!("no field {name}"));
    rest.map_or(found, |rest| find(&found["type"], rest))
}

pub fn highest_id(part: &Value) -> i64 {
    let is_id = |key: &str| matches!(key, "id" | "element-id" | "key-id" | "value-id");
    let own = |(key, value): (&String, &Value)| if is_id(key) { value.as_i64().unwrap() } else { highest_id(value) };
    match part {
        Value::Object(members) => members.iter().map(own).max().unwrap_or(0),
        Value::Array(items) => items.iter().map(highest_id).max().unwrap_or(0),
        _ => 0,
    }
}

pub fn arrow_field(field: &Value, with_ids: bool) -> Field {
    let child = |name: &str, required: bool| {
        let kind = &field["type"];
        let child = json!({"id": kind[format!("{name}-id")], "name": name, "type": kind[name], "required": required});
        arrow_field(&child, with_ids)
    };
    let data_type = match (field["type"].as_str(), field["type"]["type"].as_str()) {
        (Some(name), _) => primitive(name),
        (_, Some("list")) => DataType::List(Arc::new(child("element", false))),
        (_, Some("map")) => {
            let entries = Field::new_struct("key_value", vec![child("key", true), child("value", false)], false);
            DataType::Map(Arc::new(entries), false)
        }
        _ => {
            let fields = field["type"]["fields"].as_array().unwrap();
            DataType::Struct(fields.iter().map(|field| arrow_field(field, with_ids)).collect())
        }
    };
    let id = with_ids.then(|| ("PARQUET:field_id".to_owned(), field["id"].to_string()));
    Field::new(field["name"].as_str().unwrap(), data_type, field["required"] == false)
        .with_metadata(HashMap::from_iter(id))
}

fn primitive(name: &str) -> DataType {
    let zone = name.contains("tz").then(|| "UTC".into());
    match (family(name), &parameters(name)[..]) {
        ("boolean", _) => DataType::Boolean,
        ("int", _) => DataType::Int32,
        ("long", _) => DataType::Int64,
        ("float", _) => DataType::Float32,
        ("double", _) => DataType::Float64,
        ("decimal", &[digits, scale]) => DataType::Decimal128(digits as u8, scale as i8),
        ("date", _) => DataType::Date32,
        ("time", _) => DataType::Time64(TimeUnit::Microsecond),
        ("timestamp" | "timestamptz", _) => DataType::Timestamp(TimeUnit::Microsecond, zone),
        ("timestamp_ns" | "timestamptz_ns", _) => DataType::Timestamp(TimeUnit::Nanosecond, zone),
        ("string", _) => DataType::Utf8,
        ("binary" | "geometry", _) => DataType::Binary,
        ("uuid", _) => DataType::FixedSizeBinary(16),
        ("fixed", &[length]) => DataType::FixedSizeBinary(length as i32),
        ("variant", _) => DataType::Struct(
            ["metadata", "value"].map(|name| Field::new(name, DataType::Binary, false)).to_vec().into(),
        ),
        _ => panic!("no type {name}"),
    }
}

/// Decimals, times and NaN are written as text in `values`; binaries and UUIDs as hex without dashes.
pub fn column(field: &Field, values: &Value) -> ArrayRef {
    let values = values.as_array().unwrap();
    let builder = ReaderBuilder::new_with_field(field.clone()).with_batch_size(values.len().max(1));
    let mut decoder = builder.build_decoder().unwrap();
    decoder.serialize(values).unwrap();
    decoder.flush().unwrap().map_or_else(|| new_empty_array(field.data_type()), |rows| rows.column(0).clone())
}
