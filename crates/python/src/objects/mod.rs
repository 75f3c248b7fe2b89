//! Turns Arrow values into Python's own objects, so that rows can be fetched without any other library.
//!
//! Only values that a row shows are converted: what lies under a NULL or outside a slice may be out of Python's range.

mod temporal;

use std::fmt::Display;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{
    ArrowNativeType, DataType, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, Float16Type, Float32Type,
    Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type, UInt16Type, UInt32Type, UInt64Type,
};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyOverflowError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};

use crate::errors::{internal, unsupported};

type Object<'py> = Bound<'py, PyAny>;

/// Gives the object for a row of one array.
type Converter<'py> = Box<dyn Fn(usize) -> PyResult<Object<'py>> + 'py>;

/// A tuple for each row of `batch`.
pub(crate) fn rows<'py>(py: Python<'py>, batch: &RecordBatch) -> PyResult<Vec<Bound<'py, PyTuple>>> {
    let columns = batch.columns().iter().map(|column| converter(py, column)).collect::<PyResult<Vec<_>>>()?;
    let fields = batch.schema_ref().fields();
    let mut cells = Vec::with_capacity(columns.len());
    let tuples = (0..batch.num_rows()).map(|row| {
        for (convert, field) in columns.iter().zip(fields) {
            cells.push(convert(row).map_err(|error| in_column(py, field.name(), error))?);
        }
        PyTuple::new(py, cells.drain(..))
    });
    tuples.collect()
}

fn in_column(py: Python<'_>, name: &str, error: PyErr) -> PyErr {
    // A signal handler's exception, or a lack of memory, is no fault of the value.
    if !error.is_instance_of::<PyValueError>(py) && !error.is_instance_of::<PyOverflowError>(py) {
        return error;
    }
    let cause = error.value(py);
    unsupported(format_args!("column '{name}' has a value that Python cannot hold ({cause}): cast it to VARCHAR"))
}

fn converter<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Converter<'py>> {
    let convert = values(py, array)?;
    let Some(nulls) = array.nulls().cloned() else { return Ok(convert) };
    Ok(Box::new(move |row| if nulls.is_null(row) { Ok(py.None().into_bound(py)) } else { convert(row) }))
}

/// The converter for the rows that are not NULL.
fn values<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Converter<'py>> {
    /// For arrays whose `value` PyO3 converts.
    macro_rules! plain {
        ($typed:expr) => {{
            let typed = $typed.clone();
            Box::new(move |row| typed.value(row).into_bound_py_any(py))
        }};
    }
    /// For arrays whose rows are ranges of another array.
    macro_rules! lists {
        ($typed:expr, $length:ident) => {{
            let (typed, item) = ($typed.clone(), converter(py, $typed.values())?);
            Box::new(move |row| {
                let start = typed.value_offsets()[row].as_usize();
                list(py, (start..start + typed.$length(row).as_usize()).map(&item))
            })
        }};
    }
    Ok(match array.data_type() {
        DataType::Null => Box::new(move |_| Ok(py.None().into_bound(py))),
        DataType::Boolean => plain!(array.as_boolean()),
        DataType::Int8 => plain!(array.as_primitive::<Int8Type>()),
        DataType::Int16 => plain!(array.as_primitive::<Int16Type>()),
        DataType::Int32 => plain!(array.as_primitive::<Int32Type>()),
        DataType::Int64 => plain!(array.as_primitive::<Int64Type>()),
        DataType::UInt8 => plain!(array.as_primitive::<UInt8Type>()),
        DataType::UInt16 => plain!(array.as_primitive::<UInt16Type>()),
        DataType::UInt32 => plain!(array.as_primitive::<UInt32Type>()),
        DataType::UInt64 => plain!(array.as_primitive::<UInt64Type>()),
        DataType::Float16 => plain!(array.as_primitive::<Float16Type>().unary::<_, Float32Type>(f32::from)),
        DataType::Float32 => plain!(array.as_primitive::<Float32Type>()),
        DataType::Float64 => plain!(array.as_primitive::<Float64Type>()),
        DataType::Decimal32(_, scale) => decimals::<Decimal32Type>(py, array, *scale)?,
        DataType::Decimal64(_, scale) => decimals::<Decimal64Type>(py, array, *scale)?,
        DataType::Decimal128(_, scale) => decimals::<Decimal128Type>(py, array, *scale)?,
        DataType::Decimal256(_, scale) => decimals::<Decimal256Type>(py, array, *scale)?,
        DataType::Utf8 => plain!(array.as_string::<i32>()),
        DataType::LargeUtf8 => plain!(array.as_string::<i64>()),
        DataType::Utf8View => plain!(array.as_string_view()),
        DataType::Binary => plain!(array.as_binary::<i32>()),
        DataType::LargeBinary => plain!(array.as_binary::<i64>()),
        DataType::BinaryView => plain!(array.as_binary_view()),
        DataType::FixedSizeBinary(_) => plain!(array.as_fixed_size_binary()),
        DataType::List(_) => lists!(array.as_list::<i32>(), value_length),
        DataType::LargeList(_) => lists!(array.as_list::<i64>(), value_length),
        DataType::ListView(_) => lists!(array.as_list_view::<i32>(), value_size),
        DataType::LargeListView(_) => lists!(array.as_list_view::<i64>(), value_size),
        DataType::FixedSizeList(_, size) => {
            let (size, item) = (size.as_usize(), converter(py, array.as_fixed_size_list().values())?);
            Box::new(move |row| list(py, (row * size..(row + 1) * size).map(&item)))
        }
        DataType::Struct(_) => structs(py, array)?,
        DataType::Map(..) => maps(py, array)?,
        DataType::Dictionary(..) => {
            let coded = array.as_any_dictionary();
            let codes = cast(coded.keys(), &DataType::UInt64).map_err(internal)?.as_primitive::<UInt64Type>().clone();
            let entry = converter(py, coded.values())?;
            Box::new(move |row| entry(codes.value(row).as_usize()))
        }
        DataType::RunEndEncoded(_, field) => converter(py, &cast(array, field.data_type()).map_err(unsupported)?)?,
        DataType::Union(..) => {
            let union = array.as_union().clone();
            Box::new(move |row| converter(py, &union.value(row))?(0))
        }
        DataType::Date32
        | DataType::Date64
        | DataType::Time32(_)
        | DataType::Time64(_)
        | DataType::Timestamp(..)
        | DataType::Duration(_)
        | DataType::Interval(_) => temporal::values(py, array)?,
    })
}

fn list<'py>(py: Python<'py>, items: impl Iterator<Item = PyResult<Object<'py>>>) -> PyResult<Object<'py>> {
    Ok(PyList::new(py, items.collect::<PyResult<Vec<_>>>()?)?.into_any())
}

fn decimals<'py, T: ArrowPrimitiveType<Native: Display>>(
    py: Python<'py>,
    array: &ArrayRef,
    scale: i8,
) -> PyResult<Converter<'py>> {
    let (digits, class) = (array.as_primitive::<T>().clone(), py.import("decimal")?.getattr("Decimal")?);
    // Text is the one form that the precision of Python's decimal context does not round.
    Ok(Box::new(move |row| class.call1((format!("{}E{}", digits.value(row), -i16::from(scale)),))))
}

fn structs<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Converter<'py>> {
    let array = array.as_struct();
    let members = array.fields().iter().zip(array.columns());
    let members = members.map(|(field, column)| Ok((PyString::new(py, field.name()), converter(py, column)?)));
    let members = members.collect::<PyResult<Vec<_>>>()?;
    Ok(Box::new(move |row| {
        let object = PyDict::new(py);
        for (name, member) in &members {
            object.set_item(name, member(row)?)?;
        }
        Ok(object.into_any())
    }))
}

/// A map is a `dict`, or a list of pairs if its keys are nested, and so cannot be a `dict`'s.
fn maps<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Converter<'py>> {
    let array = array.as_map().clone();
    let (key, value) = (converter(py, array.keys())?, converter(py, array.values())?);
    Ok(Box::new(move |row| {
        let entries = array.value_offsets()[row].as_usize()..array.value_offsets()[row + 1].as_usize();
        if array.key_type().is_nested() {
            return list(py, entries.map(|entry| (key(entry)?, value(entry)?).into_bound_py_any(py)));
        }
        let object = PyDict::new(py);
        for entry in entries {
            object.set_item(key(entry)?, value(entry)?)?;
        }
        Ok(object.into_any())
    }))
}
