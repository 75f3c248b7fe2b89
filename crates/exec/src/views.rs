//! Copies strings and binaries out of the buffers that their views point into.
//!
//! A view keeps a whole page alive, and joining arrays keeps the buffers of every part.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, make_array};
use arrow::datatypes::DataType;
use datafusion::error::Result;

/// More buffers than a batch has from its pages.
pub(crate) const MANY_BUFFERS: usize = 64;

/// Whether values of this type hold views, at any depth.
pub(crate) fn has_views(of: &DataType) -> bool {
    use DataType::*;
    match of {
        Utf8View | BinaryView => true,
        Struct(fields) => fields.iter().any(|field| has_views(field.data_type())),
        List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => has_views(item.data_type()),
        _ => false,
    }
}

/// The same values. Views that point into more than `buffers` get one of their own.
pub(crate) fn compact(values: &ArrayRef, buffers: usize) -> Result<ArrayRef> {
    Ok(match values.data_type() {
        DataType::Utf8View if values.as_string_view().data_buffers().len() > buffers => {
            Arc::new(values.as_string_view().gc())
        }
        DataType::BinaryView if values.as_binary_view().data_buffers().len() > buffers => {
            Arc::new(values.as_binary_view().gc())
        }
        nested if nested.is_nested() && has_views(nested) => {
            let data = values.to_data();
            let child = |child| Ok(compact(&make_array(child), buffers)?.to_data());
            let children = data.child_data().iter().cloned().map(child).collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => values.clone(),
    })
}

/// The same rows, without the bytes that their views do not point to.
pub(crate) fn compacted(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(|column| compact(column, 0)).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(batch.schema(), columns, &options)?)
}
