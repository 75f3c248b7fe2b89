//! Partition values as a manifest stores them, and as its list sums them up.

use std::cmp::Ordering;
use std::collections::HashSet;

use nilas_iceberg::inventory::{Cell, FieldSummary, PartitionKey, Primitive};
use nilas_scan::Value;
use serde_json::{Value as Json, json};

use super::avro::{self, Encode, Encoder};
use crate::metadata::Derived;
use crate::rows::to_bytes;
use crate::{Error, Result};

/// The fields of one spec, with the types of their values.
pub(super) struct PartitionType(Vec<(Derived, Primitive)>);

impl PartitionType {
    pub(super) fn new(fields: Vec<Derived>) -> Result<Self> {
        fields.into_iter().map(|field| field.result().map(|kind| (field, kind))).collect::<Result<_>>().map(Self)
    }

    pub(super) fn schema(&self) -> Json {
        let mut names = HashSet::new();
        let fields = self.0.iter().map(|(field, kind)| {
            let (id, mut name) = (field.json["field-id"].as_i64().unwrap_or(0), avro_name(field.name()));
            while !names.insert(name.clone()) {
                name.push('_');
            }
            avro::optional(id, &name, avro_type(*kind, id))
        });
        avro::record("r102", fields)
    }

    /// The record of one partition.
    pub(super) fn encode(&self, key: &PartitionKey) -> Result<Vec<u8>> {
        let mut out = Encoder::default();
        for ((field, kind), cell) in self.0.iter().zip(&key.cells) {
            let unfit = || {
                Error::unsupported(format!("a value of the partition field '{}' does not fit its type", field.name()))
            };
            i64::from(*cell != Cell::Null).encode(&mut out);
            if *cell == Cell::Null {
                continue;
            }
            let value = cell.value().ok_or_else(unfit)?;
            let bytes = to_bytes(*kind, &value);
            match (*kind, value) {
                (Primitive::Decimal(digits, _), Value::Int(int)) if bytes.len() <= decimal_bytes(digits) => {
                    out.0.extend(&int.to_be_bytes()[16 - decimal_bytes(digits)..]);
                }
                (Primitive::Decimal(..), _) => return Err(unfit()),
                (Primitive::Fixed(len), _) if bytes.len() != len as usize => return Err(unfit()),
                (Primitive::String | Primitive::Binary, _) => bytes.encode(&mut out),
                (Primitive::Boolean, _) | (_, Value::Float(_) | Value::Bytes(_)) => out.0.extend(bytes),
                (_, Value::Int(int)) => (int as i64).encode(&mut out),
            }
        }
        Ok(out.0)
    }

    pub(super) fn summaries<'a>(&self, keys: impl Iterator<Item = &'a PartitionKey> + Clone) -> Vec<FieldSummary> {
        let is_nan = |value: &Value| matches!(value, Value::Float(float) if float.is_nan());
        let order = |a: &Value, b: &Value| match (a, b) {
            // This puts -0.0 below 0.0.
            (Value::Float(a), Value::Float(b)) => a.total_cmp(b),
            _ => a.partial_cmp(b).unwrap_or(Ordering::Equal),
        };
        let summarise = |(place, (_, kind)): (usize, &(Derived, Primitive))| {
            let values = || keys.clone().map(|key| key.cells.get(place).and_then(Cell::value));
            let ordered = || values().flatten().filter(|value| !is_nan(value));
            FieldSummary {
                has_null: Some(values().any(|value| value.is_none())),
                has_nan: Some(values().flatten().any(|value| is_nan(&value))),
                low: ordered().min_by(order).map(|value| to_bytes(*kind, &value).into()),
                high: ordered().max_by(order).map(|value| to_bytes(*kind, &value).into()),
            }
        };
        self.0.iter().enumerate().map(summarise).collect()
    }
}

/// The fewest bytes that hold every number of so many digits.
fn decimal_bytes(digits: u8) -> usize {
    (1..16usize).find(|bytes| 10i128.pow(digits.into()) <= 1i128 << (8 * bytes - 1)).unwrap_or(16)
}

/// Avro allows only ASCII letters, digits and underscores. Others are spelt as other writers spell them.
fn avro_name(name: &str) -> String {
    let spell = |(at, c): (usize, char)| match c {
        '0'..='9' if at == 0 => format!("_{c}"),
        _ if c.is_ascii_alphanumeric() || c == '_' => c.to_string(),
        _ => format!("_x{:X}", u32::from(c)),
    };
    name.char_indices().map(spell).collect()
}

fn avro_type(kind: Primitive, id: i64) -> Json {
    let name = format!("fixed_{id}");
    match kind {
        Primitive::Boolean => "boolean".into(),
        Primitive::Int => "int".into(),
        Primitive::Long => "long".into(),
        Primitive::Float => "float".into(),
        Primitive::Double => "double".into(),
        Primitive::String => "string".into(),
        Primitive::Binary => "bytes".into(),
        Primitive::Date => json!({"type": "int", "logicalType": "date"}),
        Primitive::Time => json!({"type": "long", "logicalType": "time-micros"}),
        Primitive::Timestamp { nanos, zoned } => {
            let logical = if nanos { "timestamp-nanos" } else { "timestamp-micros" };
            json!({"type": "long", "logicalType": logical, "adjust-to-utc": zoned})
        }
        Primitive::Uuid => json!({"type": "fixed", "name": name, "size": 16, "logicalType": "uuid"}),
        Primitive::Fixed(len) => json!({"type": "fixed", "name": name, "size": len}),
        Primitive::Decimal(digits, scale) => json!({
            "type": "fixed", "name": name, "size": decimal_bytes(digits),
            "logicalType": "decimal", "precision": digits, "scale": scale,
        }),
    }
}
