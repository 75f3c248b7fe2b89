//! A table's fields and their types, and the Arrow types that they are read as.
//!
//! A type that nilas lacks is kept by name, so that only a query which reads it is refused.

use std::sync::Arc;

use arrow::datatypes::{self as arrow_types, DataType, Fields, TimeUnit};
use nilas_scan::{Error, Result};
use serde_json::Value as Json;

const MAX_DECIMAL_DIGITS: u8 = 38;

/// A column, or a part of a nested one.
#[derive(Debug)]
pub(crate) struct Field {
    pub(crate) id: i32,
    pub(crate) kind: Kind,
    /// Its name, and the type that it is read as.
    pub(crate) arrow: arrow_types::FieldRef,
    /// What files written before the field was added hold.
    pub(crate) initial_default: Json,
    /// Reading does not trust it: a file that breaks the rule gives its NULLs.
    pub(crate) is_required: bool,
}

/// What a field holds, beyond what its Arrow type tells.
#[derive(Debug)]
pub(crate) enum Kind {
    Primitive(Primitive),
    /// The type `unknown`, which is always NULL.
    Null,
    Struct(Vec<Field>),
    List(Box<Field>),
    /// The key and the value.
    Map(Box<[Field; 2]>),
    Unsupported(String),
}

/// The types that have bounds and partition values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are the specification's")]
pub enum Primitive {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Decimal(u8, i8),
    Date,
    Time,
    Timestamp { nanos: bool, zoned: bool },
    String,
    Uuid,
    Fixed(i32),
    Binary,
}

impl Primitive {
    /// The type that a schema calls `name`.
    pub fn parse(name: &str) -> Option<Self> {
        let within = |open, close| name.strip_prefix(open)?.strip_suffix(close);
        if let Some((digits, scale)) = within("decimal(", ')').and_then(|inner: &str| inner.split_once(',')) {
            let (digits, scale): (u8, i8) = (digits.trim().parse().ok()?, scale.trim().parse().ok()?);
            let valid = (1..=MAX_DECIMAL_DIGITS).contains(&digits) && scale.unsigned_abs() <= digits;
            return valid.then_some(Self::Decimal(digits, scale));
        }
        if let Some(len) = within("fixed[", ']') {
            // A NULL of this type takes its whole length, so the length must not be just any number.
            return len.trim().parse::<u16>().ok().filter(|&len| len > 0).map(|len| Self::Fixed(len.into()));
        }
        Some(match name {
            "boolean" => Self::Boolean,
            "int" => Self::Int,
            "long" => Self::Long,
            "float" => Self::Float,
            "double" => Self::Double,
            "date" => Self::Date,
            "time" => Self::Time,
            "timestamp" => Self::Timestamp { nanos: false, zoned: false },
            "timestamptz" => Self::Timestamp { nanos: false, zoned: true },
            "timestamp_ns" => Self::Timestamp { nanos: true, zoned: false },
            "timestamptz_ns" => Self::Timestamp { nanos: true, zoned: true },
            "string" => Self::String,
            "uuid" => Self::Uuid,
            "binary" => Self::Binary,
            _ => return None,
        })
    }

    /// The type that it is read as.
    pub fn data_type(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Int => DataType::Int32,
            Self::Long => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal(digits, scale) => DataType::Decimal128(digits, scale),
            Self::Date => DataType::Date32,
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
            Self::Timestamp { nanos, zoned } => {
                let unit = if nanos { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
                DataType::Timestamp(unit, zoned.then(|| "UTC".into()))
            }
            Self::String | Self::Uuid => DataType::Utf8View,
            Self::Fixed(len) => DataType::FixedSizeBinary(len),
            Self::Binary => DataType::BinaryView,
        }
    }

    /// Whether it has NaNs.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    /// How many units of a time or timestamp make a second.
    pub(crate) fn ticks_per_second(self) -> Option<i64> {
        match self {
            Self::Timestamp { nanos: true, .. } => Some(1_000_000_000),
            Self::Timestamp { .. } | Self::Time => Some(1_000_000),
            _ => None,
        }
    }

    /// How many units of a date or timestamp make a day.
    pub fn ticks_per_day(self) -> Option<i128> {
        match self {
            Self::Date => Some(1),
            Self::Timestamp { .. } => self.ticks_per_second().map(|ticks| i128::from(ticks) * 86_400),
            _ => None,
        }
    }
}

impl Field {
    /// The fields of a schema or a struct. The JSON parser has bounded their depth.
    pub(crate) fn parse_all(json: &Json) -> Result<Vec<Field>> {
        let listed = json["fields"].as_array().ok_or_else(|| Error::damaged("a schema lists no fields"))?;
        let fields = listed.iter().map(|field| {
            let name = field["name"].as_str().ok_or_else(|| Error::damaged("a field has no name"))?;
            let initial_default = field["initial-default"].clone();
            Ok(Field {
                initial_default,
                is_required: field["required"] == true,
                ..Self::parse(&field["id"], name, &field["type"], true)?
            })
        });
        fields.collect()
    }

    fn parse(id: &Json, name: &str, json: &Json, nullable: bool) -> Result<Field> {
        let lacks = |what| Error::damaged(format!("field '{name}' has no {what}"));
        let id = id.as_i64().and_then(|id| i32::try_from(id).ok()).ok_or_else(|| lacks("id"))?;
        let part = |name, id, nullable| Self::parse(&json[id], name, &json[name], nullable);
        let type_name = json.as_str().or(json["type"].as_str()).ok_or_else(|| lacks("type"))?;
        let kind = match type_name.to_ascii_lowercase().as_str() {
            "struct" => Kind::Struct(Self::parse_all(json)?),
            "list" => Kind::List(part("element", "element-id", true)?.into()),
            "map" => Kind::Map([part("key", "key-id", false)?, part("value", "value-id", true)?].into()),
            "unknown" => Kind::Null,
            other => Primitive::parse(other).map_or_else(|| Kind::Unsupported(type_name.into()), Kind::Primitive),
        };
        let data_type = match &kind {
            Kind::Primitive(primitive) => primitive.data_type(),
            Kind::Null => DataType::Null,
            Kind::Struct(fields) => DataType::Struct(arrow_fields(fields)),
            Kind::List(element) => DataType::List(element.arrow.clone()),
            Kind::Map(pair) => DataType::Map(map_entries(pair), false),
            Kind::Unsupported(_) => DataType::BinaryView,
        };
        let arrow = Arc::new(arrow_types::Field::new(name, data_type, nullable));
        Ok(Field { id, kind, arrow, initial_default: Json::Null, is_required: false })
    }

    pub(crate) fn name(&self) -> &str {
        self.arrow.name()
    }

    pub(crate) fn data_type(&self) -> &DataType {
        self.arrow.data_type()
    }

    pub(crate) fn primitive(&self) -> Option<Primitive> {
        if let Kind::Primitive(primitive) = self.kind { Some(primitive) } else { None }
    }

    /// The name of a type that nilas lacks, if the field is or holds one.
    pub(crate) fn unsupported(&self) -> Option<&str> {
        match &self.kind {
            Kind::Primitive(_) | Kind::Null => None,
            Kind::Struct(fields) => fields.iter().find_map(Self::unsupported),
            Kind::List(element) => element.unsupported(),
            Kind::Map(pair) => pair.iter().find_map(Self::unsupported),
            Kind::Unsupported(name) => Some(name),
        }
    }
}

pub(crate) fn arrow_fields(fields: &[Field]) -> Fields {
    fields.iter().map(|field| field.arrow.clone()).collect()
}

/// The Arrow field that holds a map's keys and values.
pub(crate) fn map_entries(pair: &[Field; 2]) -> arrow_types::FieldRef {
    Arc::new(arrow_types::Field::new("entries", DataType::Struct(arrow_fields(pair)), false))
}

/// The structs that lead to the field with this id, outermost first, and then that field.
pub(crate) fn path_to(fields: &[Field], id: i32) -> Option<Vec<&Field>> {
    fields.iter().find_map(|field| match &field.kind {
        _ if field.id == id => Some(vec![field]),
        Kind::Struct(children) => Some([vec![field], path_to(children, id)?].concat()),
        _ => None,
    })
}
