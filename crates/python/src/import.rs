//! Takes in another library's Arrow stream. Its buffers are shared, and validated before the engine sees them: the
//! engine's kernels trust offsets, dictionary codes and UTF-8.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Poll;
use std::time::Instant;

use arrow::array::{Array, RecordBatch, RecordBatchReader};
use arrow::ffi_stream::ArrowArrayStreamReader;
use arrow_pyarrow::FromPyArrow;
use pyo3::prelude::*;

use crate::errors::invalid;
use crate::export::Batches;
use crate::wait::wait;

/// Reads all of `source`, which has `__arrow_c_stream__`.
#[pyfunction]
pub(crate) fn read_stream(source: &Bound<'_, PyAny>) -> PyResult<Batches> {
    let mut stream = ArrowArrayStreamReader::from_pyarrow_bound(source)?;
    let (schema, mut batches) = (stream.schema(), Vec::new());
    let read = wait(source.py(), |deadline| {
        while let Some(batch) = next(&mut stream)? {
            batches.push(batch);
            if Instant::now() >= deadline {
                return Poll::Pending;
            }
        }
        Poll::Ready(Ok::<_, String>(()))
    })?;
    read.map_err(|cause| invalid(format_args!("cannot read the Arrow data: {cause}")))?;
    Ok(Batches { schema, batches })
}

fn next(stream: &mut ArrowArrayStreamReader) -> Result<Option<RecordBatch>, String> {
    // Arrow asserts what it expects of a stream, such as the number of children.
    let read = catch_unwind(AssertUnwindSafe(|| {
        let Some(batch) = stream.next().transpose().map_err(|error| error.to_string())? else { return Ok(None) };
        if batch.num_rows() == 0 {
            // An empty slice of strings may keep an offset, which Arrow imports without the bytes before it.
            return Ok(Some(RecordBatch::new_empty(batch.schema())));
        }
        for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            column.to_data().validate_full().map_err(|error| format!("column '{}': {error}", field.name()))?;
        }
        Ok(Some(batch))
    }));
    read.unwrap_or_else(|_| Err("its arrays do not match its schema".to_owned()))
}
