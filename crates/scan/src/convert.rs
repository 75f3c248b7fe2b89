//! Turns a file's columns into the table's: widened, renamed, reordered or filled in.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::NullBuffer;
use arrow::compute::{CastOptions, cast_with_options, take};
use arrow::datatypes::{DataType, FieldRef, Fields};

use crate::{Error, Result};

/// Where the values of a table's column, or of a struct's field, come from in one file.
#[derive(Clone, Debug)]
pub enum Binding {
    /// The file's column, or the stored struct's field, with this index.
    Stored(usize, Adapter),
    /// The one value of this array, in every row.
    Constant(ArrayRef),
}

/// How stored values become the table's type.
#[derive(Clone, Debug)]
pub enum Adapter {
    /// They have it already.
    Same,
    /// A cast that leaves each [`Value`](crate::Value) as it is, so stored bounds still hold.
    Widen(DataType),
    /// Any other cast. A value that does not fit is an error.
    Cast(DataType),
    /// Sixteen bytes become a UUID's lower-case text.
    UuidText,
    /// A struct with these fields, each bound to the stored struct.
    Struct(Fields, Vec<Binding>),
    /// A list with this element field.
    List(FieldRef, Box<Adapter>),
    /// A map with this entries field; the adapter turns the stored entries into it.
    Map(FieldRef, Box<Adapter>),
    /// One field of a stored struct, NULL wherever the struct is.
    Field(usize, Box<Adapter>),
}

impl Adapter {
    /// The adapter between two flat types, if every value survives it.
    pub fn lossless(from: &DataType, to: &DataType) -> Option<Adapter> {
        use DataType::*;
        let width = |of: &DataType| of.primitive_width().unwrap_or(0);
        let widens = match (from, to) {
            _ if from == to => return Some(Adapter::Same),
            _ if from.is_integer() && to.is_integer() => {
                width(from) < width(to) && (from.is_unsigned_integer() || to.is_signed_integer())
            }
            (Float32, Float64) | (Utf8View | FixedSizeBinary(_), BinaryView) => true,
            (Decimal128(digits, scale), Decimal128(more, same)) => digits <= more && scale == same,
            (Timestamp(unit, Some(_)), Timestamp(same, Some(_))) if unit == same => true,
            _ => false,
        };
        let casts = match (from, to) {
            (Null, _) | (Float16, Float32 | Float64) | (Time32(_), Time64(_)) => true,
            (Time64(coarse), Time64(fine)) => coarse < fine,
            (Timestamp(coarse, zone), Timestamp(fine, other)) => coarse < fine && zone.is_some() == other.is_some(),
            _ => false,
        };
        match (widens, casts) {
            (true, _) => Some(Adapter::Widen(to.clone())),
            (_, true) => Some(Adapter::Cast(to.clone())),
            _ => None,
        }
    }

    /// As [`Adapter::lossless`], and through nested types, whose fields are matched by name.
    pub fn by_name(from: &DataType, to: &DataType) -> Option<Adapter> {
        let bind = |index: usize, from: &FieldRef, to: &FieldRef| {
            Some(Binding::Stored(index, Self::by_name(from.data_type(), to.data_type())?))
        };
        match (from, to) {
            _ if from == to => Some(Adapter::Same),
            (DataType::Struct(stored), DataType::Struct(fields)) => {
                let bindings = fields.iter().map(|field| match counterpart(stored, fields, field.name()) {
                    Some((index, found)) => bind(index, found, field),
                    None => Some(Binding::Constant(new_null_array(field.data_type(), 1))),
                });
                Some(Adapter::Struct(fields.clone(), bindings.collect::<Option<_>>()?))
            }
            (DataType::List(stored), DataType::List(element)) => {
                Some(Adapter::List(element.clone(), Box::new(Self::by_name(stored.data_type(), element.data_type())?)))
            }
            (DataType::Map(stored, _), DataType::Map(entries, false)) => {
                match (stored.data_type(), entries.data_type()) {
                    (DataType::Struct(stored), DataType::Struct(pair)) if stored.len() == pair.len() => {
                        let bindings = (0..pair.len()).map(|index| bind(index, &stored[index], &pair[index]));
                        let pair = Adapter::Struct(pair.clone(), bindings.collect::<Option<_>>()?);
                        Some(Adapter::Map(entries.clone(), Box::new(pair)))
                    }
                    _ => None,
                }
            }
            _ => Self::lossless(from, to),
        }
    }

    /// Whether the stored column's bounds and Bloom filters hold for the adapted values.
    pub fn keeps_values(&self) -> bool {
        matches!(self, Self::Same | Self::Widen(_))
    }

    /// Converts stored values.
    pub fn apply(&self, array: ArrayRef) -> Result<ArrayRef> {
        let mismatch = || Error::internal(format!("a stored {} does not fit its adapter", array.data_type()));
        Ok(match self {
            Self::Same => array,
            Self::Widen(to) | Self::Cast(to) => {
                cast_with_options(&array, to, &CastOptions { safe: false, ..Default::default() })?
            }
            Self::UuidText => uuid_text(array.as_fixed_size_binary_opt().ok_or_else(mismatch)?)?,
            Self::Struct(fields, bindings) => {
                let stored = array.as_struct_opt().ok_or_else(mismatch)?;
                let children = bindings.iter().map(|binding| match binding {
                    Binding::Stored(index, adapter) => adapter.apply(stored.column(*index).clone()),
                    // Field access reads a child alone, so it must be NULL wherever the struct is.
                    Binding::Constant(value) => {
                        let rows = UInt32Array::new(vec![0; stored.len()].into(), stored.nulls().cloned());
                        Ok(take(value, &rows, None)?)
                    }
                });
                let (children, nulls) = (children.collect::<Result<_>>()?, stored.nulls().cloned());
                Arc::new(StructArray::try_new_with_length(fields.clone(), children, nulls, stored.len())?)
            }
            Self::List(element, adapter) => {
                let (_, offsets, values, nulls) = array.as_list_opt::<i32>().ok_or_else(mismatch)?.clone().into_parts();
                Arc::new(ListArray::try_new(element.clone(), offsets, adapter.apply(values)?, nulls)?)
            }
            Self::Map(field, adapter) => {
                let (_, offsets, entries, nulls, _) = array.as_map_opt().ok_or_else(mismatch)?.clone().into_parts();
                let entries = adapter.apply(Arc::new(entries))?.as_struct_opt().ok_or_else(mismatch)?.clone();
                Arc::new(MapArray::try_new(field.clone(), offsets, entries, nulls, false)?)
            }
            Self::Field(index, adapter) => {
                let stored = array.as_struct_opt().ok_or_else(mismatch)?;
                let mut child = stored.column(*index).clone();
                if stored.null_count() != 0 && child.data_type() != &DataType::Null {
                    let nulls = NullBuffer::union(stored.nulls(), child.nulls());
                    child = make_array(child.to_data().into_builder().nulls(nulls).build()?);
                }
                adapter.apply(child)?
            }
        })
    }
}

/// The `stored` field called `name`, or else the only one that differs in letter case alone and is not `wanted` itself.
pub(crate) fn counterpart<'a>(stored: &'a Fields, wanted: &Fields, name: &str) -> Option<(usize, &'a FieldRef)> {
    stored.find(name).or_else(|| {
        let name = name.to_lowercase();
        let mut alike = stored.iter().enumerate().filter(|(_, field)| field.name().to_lowercase() == name);
        alike.next().filter(|(_, field)| alike.next().is_none() && wanted.find(field.name()).is_none())
    })
}

/// The first value of `value`, `rows` times.
pub fn repeat(value: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    Ok(take(value, &UInt32Array::from(vec![0; rows]), None)?)
}

fn uuid_text(stored: &FixedSizeBinaryArray) -> Result<ArrayRef> {
    let mut texts = StringViewBuilder::with_capacity(stored.len());
    for bytes in stored {
        let uuid = bytes.map(uuid::Uuid::from_slice).transpose().map_err(Error::damaged)?;
        match uuid {
            Some(uuid) => texts.append_value(uuid.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer())),
            None => texts.append_null(),
        }
    }
    Ok(Arc::new(texts.finish()))
}
