//! Finds a table's fields in one file, by field id and never by the name that they have now.
//!
//! A field that the file has no id for comes from its identity partition value, else from the name
//! mapping, else from its initial default, and else is NULL.

use std::sync::Arc;

use arrow::array::{ArrayRef, new_null_array};
use arrow::compute::can_cast_types;
use arrow::datatypes::{self as arrow_types, DataType, Fields};
use iceberg::spec::MappedField;
use nilas_scan::{Adapter, Binding, Error, Result};

use crate::literal;
use crate::metadata::{Field, Kind, NAME_MAPPING, Primitive, arrow_fields, map_entries};
use crate::plan::File;
use crate::table::State;

/// The name mapping of one struct's fields, or why there is none.
type Mapping<'a> = Result<&'a [Arc<MappedField>], &'a Error>;

/// The id of a stored field.
pub(crate) fn field_id(field: &arrow_types::Field) -> Option<i32> {
    field.metadata().get("PARQUET:field_id")?.parse().ok()
}

/// Binds fields in one file.
pub(crate) struct Binder<'a> {
    pub(crate) table: &'a State,
    /// The entry of a data file. A delete file's values must all be stored.
    pub(crate) data: Option<&'a File>,
}

impl Binder<'_> {
    /// Binds the column with this index in the current schema.
    pub(crate) fn column(&self, stored: &Fields, column: usize) -> Result<Binding> {
        let field = self.table.metadata.schemas.current().get(column);
        let field = field.ok_or_else(|| Error::internal(format!("the table has no column {column}")))?;
        if let Some(kind) = field.unsupported().filter(|_| !self.table.passed_over.contains(&column)) {
            let name = field.name();
            return Err(Error::unsupported(format!("column '{name}' holds the type {kind}, which is not supported")));
        }
        match self.exact_constant(field) {
            Some(value) => Ok(Binding::Constant(value)),
            None => self.bind(field, stored, column, self.mapping()),
        }
    }

    /// Binds the last field of `path`, which leads to it through structs, as a flat column.
    pub(crate) fn key(&self, stored: &Fields, path: &[&Field]) -> Result<Binding> {
        self.leaf(path, stored, self.mapping(), false)
    }

    fn mapping(&self) -> Mapping<'_> {
        self.table.metadata.name_mapping.as_deref()
    }

    /// The partition value of a column, where it is certain to be what the file holds. Writers
    /// disagree on whether 0.0 and -0.0 share a partition, and on the unit of a timestamp's value.
    fn exact_constant(&self, field: &Field) -> Option<ArrayRef> {
        let kind = field.primitive()?;
        let doubtful = kind.is_float() || kind.ticks_per_second().is_some();
        let data = self.data.filter(|_| !doubtful)?;
        data.partition().constant(field.id)?.filter(|_| !data.strays(field))
    }

    fn bind(&self, field: &Field, stored: &Fields, likely: usize, mapping: Mapping) -> Result<Binding> {
        let null = || Binding::Constant(new_null_array(field.data_type(), 1));
        if !matches!(field.kind, Kind::Struct(_)) && field.unsupported().is_some() {
            // Nothing reads it, but a field may be required.
            return Ok(Binding::Constant(literal::stand_in(field.data_type())));
        }
        if matches!(field.kind, Kind::Null) {
            return Ok(null());
        }
        match self.find(field, stored, likely, mapping)? {
            Ok(index) if stored[index].data_type().is_null() => Ok(null()),
            Ok(index) => Ok(Binding::Stored(index, self.adapt(field, stored[index].data_type(), mapping)?)),
            Err(value) => Ok(Binding::Constant(value)),
        }
    }

    /// The index of the stored field, which is looked for from `likely` on, or else the field's value.
    fn find(&self, field: &Field, stored: &Fields, likely: usize, mapping: Mapping) -> Result<Result<usize, ArrayRef>> {
        let (name, likely) = (field.name(), likely.min(stored.len()));
        let mut indexes = (likely..stored.len()).chain(0..likely);
        if let Some(index) = indexes.find(|&index| field_id(&stored[index]) == Some(field.id)) {
            return Ok(Ok(index));
        }
        let constant = self.data.and_then(|data| data.partition().constant(field.id));
        // A file that contradicts its partition value may well hold the column under a mapped name.
        if let Some(Some(value)) = &constant
            && !self.data.is_some_and(|data| data.strays(field))
        {
            return Ok(Err(value.clone()));
        }
        let unnumbered = || stored.iter().enumerate().filter(|(_, stored)| field_id(stored).is_none());
        if unnumbered().next().is_some() {
            let mapping = mapping.map_err(Error::clone)?;
            if mapping.is_empty() && unnumbered().count() == stored.len() {
                let why = format!("it has no field ids, and the table property {NAME_MAPPING} gives it none");
                return Err(Error::unsupported(format!("field '{name}' cannot be found: {why}")));
            }
            let names = mapped(mapping, field).map_or(&[][..], MappedField::names);
            if let Some((index, _)) = unnumbered().find(|(_, stored)| names.contains(stored.name())) {
                return Ok(Ok(index));
            }
        }
        match (self.data, constant) {
            (None, _) => Err(Error::damaged(format!("it lacks the key column '{name}'"))),
            (_, Some(Some(value))) => Ok(Err(value)),
            (_, Some(None)) => Err(Error::damaged(format!("it lacks '{name}', and its partition value is unreadable"))),
            _ => literal::initial_default(field).map(Err).map_err(|error| error.in_file(&self.table.file)),
        }
    }

    /// `mapping` is that of the struct which holds `field`.
    fn adapt(&self, field: &Field, stored: &DataType, mapping: Mapping) -> Result<Adapter> {
        let inner = descend(mapping, field);
        let adapter = match (&field.kind, stored) {
            (Kind::Null, DataType::Null) => Some(Adapter::Same),
            (_, DataType::Null) => Some(Adapter::Cast(field.data_type().clone())),
            (Kind::Primitive(kind), _) => convert(stored, *kind, field.data_type()),
            (Kind::Struct(fields), DataType::Struct(stored)) => {
                let bindings = fields.iter().enumerate().map(|(index, field)| self.bind(field, stored, index, inner));
                Some(Adapter::Struct(arrow_fields(fields), bindings.collect::<Result<_>>()?))
            }
            (Kind::List(element), DataType::List(stored)) => {
                Some(Adapter::List(element.arrow.clone(), self.adapt(element, stored.data_type(), inner)?.into()))
            }
            (Kind::Map(pair), DataType::Map(entries, _)) => match entries.data_type() {
                DataType::Struct(stored) if stored.len() == 2 => {
                    let part = |at: usize| self.adapt(&pair[at], stored[at].data_type(), inner);
                    let bindings = vec![Binding::Stored(0, part(0)?), Binding::Stored(1, part(1)?)];
                    Some(Adapter::Map(map_entries(pair), Adapter::Struct(arrow_fields(&**pair), bindings).into()))
                }
                _ => None,
            },
            _ => None,
        };
        adapter.ok_or_else(|| mismatch(field, stored))
    }

    /// `optional` says whether one of the stored structs around `stored` may be NULL.
    fn leaf(&self, path: &[&Field], stored: &Fields, mapping: Mapping, optional: bool) -> Result<Binding> {
        let Some((field, rest)) = path.split_first() else { return Err(Error::internal("a key has no field")) };
        let found = match (rest, self.exact_constant(field)) {
            ([], Some(value)) => return Ok(Binding::Constant(value)),
            ([], None) => self.bind(field, stored, 0, mapping)?,
            _ => match self.find(field, stored, 0, mapping)? {
                Err(value) => Binding::Constant(pick(field, rest)?.apply(value)?),
                Ok(index) => {
                    let DataType::Struct(children) = stored[index].data_type() else {
                        return Err(mismatch(field, stored[index].data_type()));
                    };
                    let optional = optional || stored[index].is_nullable();
                    return Ok(match self.leaf(rest, children, descend(mapping, field), optional)? {
                        Binding::Stored(child, adapter) => {
                            Binding::Stored(index, Adapter::Field(child, adapter.into()))
                        }
                        constant => constant,
                    });
                }
            },
        };
        match found {
            // The key would be the default in some rows and NULL in others, which no binding can say.
            Binding::Constant(value) if optional && value.logical_null_count() == 0 => {
                Err(Error::unsupported(format!(
                    "the equality key '{}' takes its default within an optional struct, which is not supported",
                    field.name()
                )))
            }
            found => Ok(found),
        }
    }
}

/// The adapter that takes the field at the end of `path` out of a value of `parent`.
fn pick(parent: &Field, path: &[&Field]) -> Result<Adapter> {
    let (Some((child, rest)), Kind::Struct(fields)) = (path.split_first(), &parent.kind) else {
        return Ok(Adapter::Same);
    };
    let index = fields.iter().position(|field| field.id == child.id);
    Ok(Adapter::Field(index.ok_or_else(|| Error::internal("a key is not in its struct"))?, pick(child, rest)?.into()))
}

fn mapped<'a>(mapping: &'a [Arc<MappedField>], field: &Field) -> Option<&'a MappedField> {
    mapping.iter().find(|mapped| mapped.field_id() == Some(field.id)).map(AsRef::as_ref)
}

fn descend<'a>(mapping: Mapping<'a>, field: &Field) -> Mapping<'a> {
    mapping.map(|mapping| mapped(mapping, field).map_or(&[][..], MappedField::fields))
}

fn mismatch(field: &Field, stored: &DataType) -> Error {
    Error::damaged(format!("field '{}' is stored as {stored}, which is not {}", field.name(), field.data_type()))
}

/// The adapter for a promotion, or for a type that files written outside Iceberg hold in its place.
pub(crate) fn convert(from: &DataType, kind: Primitive, to: &DataType) -> Option<Adapter> {
    use DataType::*;
    let keeps_values = match (from, to) {
        (FixedSizeBinary(16), _) if kind == Primitive::Uuid => return Some(Adapter::UuidText),
        _ if let Some(adapter) = Adapter::lossless(from, to) => return Some(adapter),
        (Timestamp(unit, _), Timestamp(wanted, _)) => unit == wanted,
        (BinaryView, Utf8View) if kind == Primitive::String => true,
        (Int32, Date32) | (Int64, Timestamp(..) | Time64(_)) => true,
        (Date32, Timestamp(_, None)) | (Time64(_), Time64(_)) | (BinaryView, FixedSizeBinary(_)) => false,
        (
            Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale),
            Decimal128(_, same),
        ) if scale == same => false,
        _ if from.is_integer() && to.is_integer() => false,
        _ => return None,
    };
    can_cast_types(from, to).then(|| if keeps_values { Adapter::Widen(to.clone()) } else { Adapter::Cast(to.clone()) })
}
