//! Fits a result's types to Polars, which fails or panics on those that it lacks. No value is touched.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use pyo3::prelude::*;

use crate::errors::unsupported;

pub(crate) fn schema(schema: &Schema) -> PyResult<Schema> {
    let columns = schema.fields().iter().map(|column| {
        field(column).map_err(|(lacking, advice)| {
            unsupported(format_args!("Polars has no {lacking}, which column '{}' holds: {advice}", column.name()))
        })
    });
    Ok(Schema::new(columns.collect::<PyResult<Vec<_>>>()?))
}

/// The error is what Polars lacks, and what to do about it.
fn field(given: &Field) -> Result<FieldRef, (&'static str, &'static str)> {
    let fitted = match given.data_type() {
        DataType::Interval(_) => return Err(("intervals", "cast it to VARCHAR, or use to_arrow()")),
        DataType::Decimal256(..) => return Err(("decimals of over 38 digits", "cast it to DOUBLE or fewer digits")),
        // Polars knows an offset only if it is of whole hours.
        DataType::Timestamp(unit, Some(zone)) if zone.starts_with(['+', '-']) && !zone.ends_with(":00") => {
            DataType::Timestamp(*unit, Some("UTC".into()))
        }
        DataType::List(item) => DataType::List(field(item)?),
        DataType::LargeList(item) => DataType::LargeList(field(item)?),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(field(item)?, *size),
        DataType::Map(entry, sorted) => DataType::Map(field(entry)?, *sorted),
        DataType::Struct(members) => DataType::Struct(members.iter().map(|it| field(it)).collect::<Result<_, _>>()?),
        other => other.clone(),
    };
    Ok(Arc::new(given.clone().with_data_type(fitted)))
}
