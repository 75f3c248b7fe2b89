//! Arrow fields as those of an Iceberg schema, and the parts of an Iceberg type.

use std::collections::HashSet;

use arrow::datatypes::{DataType, Field};
use nilas_iceberg::inventory::Primitive;
use serde_json::{Value as Json, json};

use super::items;
use crate::{Error, Result};

/// The key of the metadata that holds a field's comment.
pub const DOC: &str = "iceberg.doc";

/// The key of the metadata that names a field's primitive type outright, such as `uuid` or `timestamp_ns`.
pub const ICEBERG_TYPE: &str = "iceberg.type";

/// A level takes three of the 128 that a JSON parser allows.
const MAX_DEPTH: usize = 30;

/// A field of a struct, the element of a list, or the key or the value of a map.
pub(crate) struct Part<'a> {
    pub(crate) id: i64,
    pub(crate) name: &'a str,
    pub(crate) required: bool,
    pub(crate) kind: &'a Json,
    /// Its place, if it is a field of a struct.
    pub(crate) place: Option<usize>,
}

/// The parts of a schema or a type. A primitive has none.
pub(crate) fn parts(kind: &Json) -> Vec<Part<'_>> {
    let inner = |name: &'static str| Part {
        id: kind[format!("{name}-id")].as_i64().unwrap_or(0),
        name,
        required: name == "key" || kind[format!("{name}-required")] == true,
        kind: &kind[name],
        place: None,
    };
    match kind["type"].as_str() {
        Some("list") => vec![inner("element")],
        Some("map") => vec![inner("key"), inner("value")],
        _ => Vec::from_iter(items(&kind["fields"]).iter().enumerate().map(|(place, field)| Part {
            id: field["id"].as_i64().unwrap_or(0),
            name: field["name"].as_str().unwrap_or_default(),
            required: field["required"] == true,
            kind: &field["type"],
            place: Some(place),
        })),
    }
}

pub(crate) fn primitive(kind: &Json) -> Option<Primitive> {
    Primitive::parse(&kind.as_str()?.to_ascii_lowercase())
}

/// Gives out field ids as other writers do: to all fields of a struct, and then to their parts.
pub(super) struct Converter {
    pub(super) last_id: i64,
    pub(super) version: i64,
}

impl Converter {
    pub(super) fn fields(&mut self, fields: &[&Field], depth: usize) -> Result<Vec<Json>> {
        let mut seen = HashSet::new();
        // Most engines ignore case, and could not tell such fields apart.
        if let Some(field) = fields.iter().find(|field| !seen.insert(field.name().to_lowercase())) {
            return Err(Error::invalid(format!("two columns are named '{}'", field.name())));
        }
        if fields.is_empty() || seen.contains("") {
            return Err(Error::invalid("a table or a struct needs at least one column, and each needs a name"));
        }
        let ids: Vec<_> = fields.iter().map(|_| self.next_id()).collect();
        let convert = |(field, id): (&&Field, i64)| {
            let kind = self.kind(field, field.data_type(), depth)?;
            let mut json = json!({"id": id, "name": field.name(), "required": !field.is_nullable(), "type": kind});
            if let Some(doc) = field.metadata().get(DOC) {
                json["doc"] = doc.as_str().into();
            }
            Ok(json)
        };
        fields.iter().zip(ids).map(convert).collect()
    }

    pub(super) fn kind(&mut self, field: &Field, data_type: &DataType, depth: usize) -> Result<Json> {
        use DataType::*;
        let name = field.name();
        if depth > MAX_DEPTH {
            return Err(Error::invalid(format!("'{name}' is nested deeper than the limit of {MAX_DEPTH} levels")));
        }
        let refuse = || Error::invalid(format!("Iceberg has no type for the {data_type} of '{name}'; cast it"));
        let primitive = match data_type {
            _ if field.metadata().contains_key(ICEBERG_TYPE) => field.metadata()[ICEBERG_TYPE].clone(),
            _ if field.extension_type_name() == Some("arrow.uuid") => "uuid".into(),
            Dictionary(_, values) => return self.kind(field, values, depth),
            RunEndEncoded(_, values) => return self.kind(field, values.data_type(), depth),
            Struct(fields) => {
                let fields: Vec<_> = fields.iter().map(AsRef::as_ref).collect();
                return Ok(json!({"type": "struct", "fields": self.fields(&fields, depth + 1)?}));
            }
            List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
                let (id, element) = (self.next_id(), self.kind(item, item.data_type(), depth + 1)?);
                let required = !item.is_nullable();
                return Ok(json!({"type": "list", "element-id": id, "element": element, "element-required": required}));
            }
            Map(entries, _) => {
                let Struct(pair) = entries.data_type() else { return Err(refuse()) };
                let [key, value] = &pair[..] else { return Err(refuse()) };
                return Ok(json!({
                    "type": "map", "key-id": self.next_id(), "value-id": self.next_id(),
                    "key": self.kind(key, key.data_type(), depth + 1)?,
                    "value": self.kind(value, value.data_type(), depth + 1)?, "value-required": !value.is_nullable(),
                }));
            }
            Boolean => "boolean".into(),
            Int8 | Int16 | Int32 | UInt8 | UInt16 => "int".into(),
            Int64 | UInt32 => "long".into(),
            UInt64 => "decimal(20, 0)".into(),
            Float16 | Float32 => "float".into(),
            Float64 => "double".into(),
            Decimal32(digits, scale @ 0..)
            | Decimal64(digits, scale @ 0..)
            | Decimal128(digits, scale @ 0..)
            | Decimal256(digits, scale @ 0..) => format!("decimal({digits}, {scale})"),
            Date32 | Date64 => "date".into(),
            Time32(_) | Time64(_) => "time".into(),
            Timestamp(_, None) => "timestamp".into(),
            Timestamp(_, Some(_)) => "timestamptz".into(),
            Utf8 | LargeUtf8 | Utf8View => "string".into(),
            Binary | LargeBinary | BinaryView => "binary".into(),
            FixedSizeBinary(len) => format!("fixed[{len}]"),
            _ => return Err(refuse()),
        };
        match Primitive::parse(&primitive).ok_or_else(refuse)? {
            Primitive::Timestamp { nanos: true, .. } if self.version < 3 => {
                Err(Error::invalid(format!("the type {primitive} of '{name}' needs format-version 3")))
            }
            _ => Ok(primitive.into()),
        }
    }

    fn next_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
    }
}
