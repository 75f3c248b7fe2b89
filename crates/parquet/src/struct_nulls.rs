//! Makes a struct's fields NULL wherever the struct is.
//!
//! The Arrow reader leaves zeros in the required fields of a NULL struct, and SQL's field access
//! returns a field as it is, without a look at the struct around it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, ListArray, MapArray, StructArray};
use arrow::compute::nullif;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

/// The same values, with each struct's NULLs in its fields too, at every depth.
pub(crate) fn push_down(array: ArrayRef) -> Result<ArrayRef, ArrowError> {
    Ok(match array.data_type() {
        DataType::Struct(_) => Arc::new(in_struct(array.as_struct())?),
        DataType::List(element) if element.data_type().is_nested() => {
            let (element, offsets, values, nulls) = array.as_list::<i32>().clone().into_parts();
            Arc::new(ListArray::try_new(element, offsets, push_down(values)?, nulls)?)
        }
        DataType::Map(..) => {
            let (field, offsets, entries, nulls, sorted) = array.as_map().clone().into_parts();
            Arc::new(MapArray::try_new(field, offsets, in_struct(&entries)?, nulls, sorted)?)
        }
        _ => array,
    })
}

fn in_struct(array: &StructArray) -> Result<StructArray, ArrowError> {
    let (fields, children, nulls) = array.clone().into_parts();
    let absent = nulls.as_ref().filter(|nulls| nulls.null_count() != 0);
    let absent = absent.map(|nulls| BooleanArray::new(!nulls.inner(), None));
    let children = fields.iter().zip(children).map(|(field, child)| match &absent {
        Some(absent) if !field.is_nullable() => push_down(nullif(&child, absent)?),
        _ => push_down(child),
    });
    let children = children.collect::<Result<_, _>>()?;
    StructArray::try_new_with_length(fields, children, nulls, array.len())
}
