//! Makes a struct's fields NULL wherever the struct is.
//!
//! A format may leave values in the fields of a NULL struct, and SQL's field access
//! returns a field as it is, without a look at the struct around it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, FixedSizeListArray, ListArray, MapArray, StructArray};
use arrow::compute::nullif;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

/// The same values, with each struct's NULLs in its fields too, at every depth.
pub fn push_down_nulls(array: ArrayRef) -> Result<ArrayRef, ArrowError> {
    Ok(match array.data_type() {
        DataType::Struct(_) => Arc::new(in_struct(array.as_struct())?),
        DataType::List(element) if element.data_type().is_nested() => {
            let (element, offsets, values, nulls) = array.as_list::<i32>().clone().into_parts();
            Arc::new(ListArray::try_new(element, offsets, push_down_nulls(values)?, nulls)?)
        }
        DataType::FixedSizeList(element, _) if element.data_type().is_nested() => {
            let (element, size, values, nulls) = array.as_fixed_size_list().clone().into_parts();
            Arc::new(FixedSizeListArray::try_new_with_length(
                element,
                size,
                push_down_nulls(values)?,
                nulls,
                array.len(),
            )?)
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
    let children = children.into_iter().map(|child| match absent {
        Some(absent) if !child.logical_nulls().is_some_and(|own| own.contains(absent)) => {
            push_down_nulls(nullif(&child, &BooleanArray::new(!absent.inner(), None))?)
        }
        _ => push_down_nulls(child),
    });
    let children = children.collect::<Result<_, _>>()?;
    StructArray::try_new_with_length(fields, children, nulls, array.len())
}
