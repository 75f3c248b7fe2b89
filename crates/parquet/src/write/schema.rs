//! Chooses how each column is stored, and refuses what Parquet cannot hold.
//!
//! The `parquet` crate stores some Arrow types as bare integers, which only readers of Arrow's own metadata
//! understand. Each of those becomes a type that Parquet has, or is refused.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit};
use arrow::error::ArrowError;
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::{LogicalType, Type as Physical};
use parquet::schema::types::{Type, TypePtr};

use super::{Result, failure};

const EXTENSION: &str = "ARROW:extension:name";
const UUID: &str = "arrow.uuid";
pub(super) const UUID_BYTES: i32 = 16;

/// Marks a field, at any depth, to be stored as a `UUID`. Its values are a UUID's text, or its sixteen bytes.
pub fn as_uuid(mut field: Field) -> Field {
    field.metadata_mut().insert(EXTENSION.into(), UUID.into());
    field
}

/// The Arrow types that the columns are converted to, and the file's schema.
pub(super) fn plan(schema: &Schema) -> Result<(SchemaRef, TypePtr)> {
    if schema.fields().is_empty() {
        return Err(ArrowError::InvalidArgumentError("a Parquet file needs at least one column".into()));
    }
    let mut uuids = Vec::new();
    let stored = Schema::new(members(schema.fields(), None, &mut uuids)?);
    let converter = ArrowSchemaConverter::new().with_coerce_types(true).schema_root("schema");
    let root = converter.convert(&stored).map_err(failure)?.root_schema_ptr();
    Ok((Arc::new(stored), annotate(&root, &mut uuids.into_iter()).map_err(failure)?))
}

/// The stored form of the file's columns, or of the fields of a struct in `column`.
fn members(fields: &Fields, column: Option<&str>, uuids: &mut Vec<bool>) -> Result<Fields> {
    let mut seen = HashSet::new();
    if let Some(name) = fields.iter().map(|field| field.name()).find(|name| !seen.insert(*name)) {
        let within = column.map(|column| format!(" in the column '{column}'")).unwrap_or_default();
        return Err(ArrowError::InvalidArgumentError(format!("Parquet cannot hold two fields named '{name}'{within}")));
    }
    fields.iter().map(|field| stored(field, column.unwrap_or(field.name()), uuids)).collect()
}

/// The stored form of a field in `column`. Appends to `uuids`, for each leaf, whether it is one.
fn stored(field: &Field, column: &str, uuids: &mut Vec<bool>) -> Result<FieldRef> {
    use DataType::*;
    let with_type = |data_type| field.clone().with_data_type(data_type);
    let refuse = |advice| {
        let held = field.data_type();
        Err(ArrowError::NotYetImplemented(format!("Parquet cannot hold the {held} in the column '{column}'{advice}")))
    };
    let is_uuid = field.extension_type_name() == Some(UUID);
    let data_type = match field.data_type() {
        Dictionary(_, values) => return stored(&with_type(DataType::clone(values)), column, uuids),
        RunEndEncoded(_, values) => return stored(&with_type(values.data_type().clone()), column, uuids),
        Struct(fields) if fields.is_empty() => return refuse(""),
        Struct(fields) => Struct(members(fields, Some(column), uuids)?),
        List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
            List(stored(item, column, uuids)?)
        }
        Map(entries, _) => Map(stored(entries, column, uuids)?, false),
        Utf8 | LargeUtf8 | Utf8View if is_uuid => FixedSizeBinary(UUID_BYTES),
        Timestamp(TimeUnit::Second, zone) => Timestamp(TimeUnit::Millisecond, zone.clone()),
        Time32(_) => Time32(TimeUnit::Millisecond),
        Date64 => Date32,
        &Decimal128(digits, scale @ ..0) => match digits.saturating_add(scale.unsigned_abs()) {
            digits @ ..=DECIMAL128_MAX_PRECISION => Decimal128(digits, 0),
            _ => return refuse(""),
        },
        Decimal32(_, ..0) | Decimal64(_, ..0) | Decimal256(_, ..0) | FixedSizeBinary(..=0) | Union(..) => {
            return refuse("");
        }
        // Parquet's own interval has no sign and only milliseconds, and pyarrow reads it as bytes.
        Duration(_) | Interval(_) => return refuse("; cast it to text, or write extract(epoch FROM ...)"),
        &Decimal32(digits, scale) | &Decimal64(digits, scale) => Decimal128(digits, scale),
        other => other.clone(),
    };
    if !data_type.is_nested() {
        uuids.push(is_uuid && data_type == FixedSizeBinary(UUID_BYTES));
    }
    let nullable = field.is_nullable() || data_type == Null;
    Ok(Arc::new(with_type(data_type).with_nullable(nullable)))
}

/// Gives the leaves that are UUIDs their logical type.
fn annotate(node: &TypePtr, uuids: &mut impl Iterator<Item = bool>) -> parquet::errors::Result<TypePtr> {
    let info = node.get_basic_info();
    Ok(Arc::new(match &**node {
        Type::GroupType { basic_info, fields } => {
            let fields = fields.iter().map(|field| annotate(field, uuids)).collect::<Result<_, _>>()?;
            Type::GroupType { basic_info: basic_info.clone(), fields }
        }
        _ if uuids.next() == Some(true) => Type::primitive_type_builder(info.name(), Physical::FIXED_LEN_BYTE_ARRAY)
            .with_length(UUID_BYTES)
            .with_logical_type(Some(LogicalType::Uuid))
            .with_repetition(info.repetition())
            .with_id(info.has_id().then(|| info.id()))
            .build()?,
        leaf => leaf.clone(),
    }))
}
