//! Reads the parameters that a client uploads. Nothing is allocated by a size that a message merely claims.

use std::panic::AssertUnwindSafe;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::ipc::root_as_message;
use arrow_flight::FlightData;
use arrow_flight::decode::FlightRecordBatchStream;
use futures::{FutureExt, Stream, TryStreamExt, stream};
use prost::Message;
use tonic::Status;

use crate::status;

/// A statement is planned once for each row.
const MAX_ROWS: usize = 10_000;

/// The values in `upload`, which may take `limit` bytes. `None` if it has no columns.
pub(crate) async fn read(
    mut upload: impl Stream<Item = Result<FlightData, Status>> + Unpin,
    limit: usize,
) -> Result<Option<RecordBatch>, Status> {
    let (mut messages, mut bytes, mut values) = (Vec::new(), 0, 0usize);
    while let Some(message) = upload.try_next().await? {
        // A message without a header only carries the command.
        if !message.data_header.is_empty() {
            bytes += message.encoded_len();
            values = values.saturating_add(claimed_values(&message)?);
            // No value but a null takes less than a bit.
            if bytes > limit || values / 8 > limit {
                return Err(Status::resource_exhausted(format!("the parameters are over the limit of {limit} bytes")));
            }
            messages.push(Ok(message));
        }
    }
    // Arrow's reader panics on some offsets that lie outside their message.
    let decoded = AssertUnwindSafe(decode(messages)).catch_unwind().await;
    decoded.map_err(|_| status::malformed("its parameters are not valid Arrow data"))?
}

fn claimed_values(message: &FlightData) -> Result<usize, Status> {
    let header = root_as_message(&message.data_header).map_err(status::malformed)?;
    let batch = header.header_as_record_batch().or_else(|| header.header_as_dictionary_batch()?.data());
    let Some(batch) = batch else { return Ok(0) };
    if batch.compression().is_some() {
        return Err(status::unsupported("compression of parameters"));
    }
    let lengths = batch.nodes().into_iter().flatten().map(|node| node.length()).chain([batch.length()]);
    Ok(lengths.fold(0, |sum, length| sum.saturating_add(usize::try_from(length).unwrap_or(usize::MAX))))
}

async fn decode(messages: Vec<arrow_flight::error::Result<FlightData>>) -> Result<Option<RecordBatch>, Status> {
    let batches = FlightRecordBatchStream::new_from_flight_data(stream::iter(messages));
    let batches: Vec<RecordBatch> = batches.try_collect().await.map_err(status::malformed)?;
    let Some(first) = batches.first().filter(|first| first.num_columns() > 0) else { return Ok(None) };
    if batches.iter().map(RecordBatch::num_rows).sum::<usize>() > MAX_ROWS {
        return Err(status::invalid(format_args!("a statement takes at most {MAX_ROWS} rows of parameters")));
    }
    concat_batches(first.schema_ref(), &batches).map(Some).map_err(status::malformed)
}
