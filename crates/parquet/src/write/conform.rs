//! Converts arrays to the types that are stored. A value that would change is an error.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryArray, ListArray, MapArray, RecordBatch, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Decimal128Type, Decimal256Type, SchemaRef};
use arrow::error::ArrowError;
use uuid::Uuid;

use super::Result;
use super::schema::UUID_BYTES;

/// The columns of `batch` in the types of `stored`, matched by position at every depth.
pub fn batch(batch: &RecordBatch, stored: &SchemaRef) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(stored.fields()).map(|(column, field)| {
        conform(column, field.data_type()).map_err(|error| {
            let cause = match error {
                ArrowError::InvalidArgumentError(text) | ArrowError::CastError(text) => text,
                other => other.to_string(),
            };
            ArrowError::InvalidArgumentError(format!("cannot store the column '{}' in Parquet: {cause}", field.name()))
        })
    });
    RecordBatch::try_new(Arc::clone(stored), columns.collect::<Result<_>>()?)
}

fn conform(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    let cast = |to: &DataType| cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() });
    Ok(match (array.data_type(), to) {
        (Dictionary(_, values), _) => conform(&cast(values)?, to)?,
        (RunEndEncoded(_, values), _) => conform(&cast(values.data_type())?, to)?,
        (LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item), List(_)) => {
            conform(&cast(&List(Arc::clone(item)))?, to)?
        }
        (Struct(_), Struct(fields)) => {
            let from = array.as_struct();
            let children = from.columns().iter().zip(fields).map(|(child, field)| conform(child, field.data_type()));
            Arc::new(StructArray::try_new(fields.clone(), children.collect::<Result<_>>()?, from.nulls().cloned())?)
        }
        (List(_), List(item)) => {
            let from = array.as_list::<i32>();
            let (offsets, items) = used(from.offsets(), from.values());
            let items = conform(&items, item.data_type())?;
            Arc::new(ListArray::try_new(Arc::clone(item), offsets, items, from.nulls().cloned())?)
        }
        (Map(..), Map(field, _)) => {
            let from = array.as_map();
            let (offsets, entries) = used(from.offsets(), from.entries());
            let entries = conform(&entries, field.data_type())?.as_struct().clone();
            Arc::new(MapArray::try_new(Arc::clone(field), offsets, entries, from.nulls().cloned(), false)?)
        }
        (Utf8 | LargeUtf8 | Utf8View, FixedSizeBinary(UUID_BYTES)) => uuids(&cast(&Utf8View)?)?,
        // Arithmetic can outgrow a decimal's precision, and the precision decides how many bytes are stored.
        (_, &Decimal128(digits, _)) => {
            let decimals = cast(to)?;
            decimals.as_primitive::<Decimal128Type>().validate_decimal_precision(digits)?;
            decimals
        }
        (_, &Decimal256(digits, _)) => {
            let decimals = cast(to)?;
            decimals.as_primitive::<Decimal256Type>().validate_decimal_precision(digits)?;
            decimals
        }
        _ => cast(to)?,
    })
}

/// The items that `offsets` cover, and the offsets into those. A slice of a list still holds all the list's items.
fn used(offsets: &OffsetBuffer<i32>, items: &dyn Array) -> (OffsetBuffer<i32>, ArrayRef) {
    let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    (OffsetBuffer::from_lengths(offsets.lengths()), items.slice(start, end - start))
}

fn uuids(texts: &ArrayRef) -> Result<ArrayRef> {
    let mut bytes: Vec<u8> = Vec::with_capacity(texts.len() * UUID_BYTES as usize);
    for text in texts.as_string_view() {
        let parse = |text| Uuid::try_parse(text).map_err(|_| format!("'{text:.100}' is not a UUID"));
        bytes.extend(text.map_or(Ok(Uuid::nil()), parse).map_err(ArrowError::CastError)?.as_bytes());
    }
    Ok(Arc::new(FixedSizeBinaryArray::try_new(UUID_BYTES, bytes.into(), texts.nulls().cloned())?))
}
