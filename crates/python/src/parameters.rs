//! Builds the arrays of bound parameters. `nilas._parameters` chooses their types, and gives times as counts.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int64Array, ListArray, NullArray, StringArray,
    StructArray, UInt64Array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::errors::invalid;

/// A parameter, or the values at one place within a nested parameter.
#[pyclass(frozen, module = "nilas._native")]
pub(crate) struct Column(pub(crate) ArrayRef);

#[pymethods]
impl Column {
    /// `values` as the Arrow type that `kind` spells. A decimal comes as its digits, without the point.
    #[staticmethod]
    fn flat(kind: &str, values: &Bound<'_, PyAny>) -> PyResult<Self> {
        let kind: DataType = kind.parse().map_err(invalid)?;
        Ok(Self(match kind {
            DataType::Null => Arc::new(NullArray::new(values.len()?)),
            DataType::Boolean => Arc::new(BooleanArray::from(values.extract::<Vec<Option<bool>>>()?)),
            DataType::UInt64 => Arc::new(UInt64Array::from(values.extract::<Vec<Option<u64>>>()?)),
            DataType::Float64 => Arc::new(Float64Array::from(values.extract::<Vec<Option<f64>>>()?)),
            DataType::Utf8 => Arc::new(StringArray::from(values.extract::<Vec<Option<String>>>()?)),
            DataType::Binary => Arc::new(BinaryArray::from_iter(values.extract::<Vec<Option<PyBackedBytes>>>()?)),
            DataType::Decimal128(precision, scale) => {
                let digits = Decimal128Array::from(values.extract::<Vec<Option<i128>>>()?);
                Arc::new(digits.with_precision_and_scale(precision, scale).map_err(invalid)?)
            }
            _ => {
                let counts = Int64Array::from(values.extract::<Vec<Option<i64>>>()?);
                cast_with_options(&counts, &kind, &CastOptions { safe: false, ..Default::default() })
                    .map_err(invalid)?
            }
        }))
    }

    /// `items` cut into lists of these lengths.
    #[staticmethod]
    fn lists(lengths: Vec<Option<usize>>, items: &Self) -> PyResult<Self> {
        let field = Arc::new(Field::new_list_field(items.0.data_type().clone(), true));
        let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|length| length.unwrap_or(0)));
        let valid = lengths.iter().map(Option::is_some).collect();
        Ok(Self(Arc::new(ListArray::try_new(field, offsets, Arc::clone(&items.0), Some(valid)).map_err(invalid)?)))
    }

    #[staticmethod]
    fn structs(valid: Vec<bool>, members: Vec<(String, PyRef<'_, Self>)>) -> PyResult<Self> {
        let fields = members.iter().map(|(name, member)| Field::new(name, member.0.data_type().clone(), true));
        let columns = members.iter().map(|(_, member)| Arc::clone(&member.0)).collect();
        Ok(Self(Arc::new(StructArray::try_new(fields.collect(), columns, Some(valid.into())).map_err(invalid)?)))
    }
}
