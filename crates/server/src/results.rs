//! Turns a statement's batches into Flight messages of a size that drivers handle well.
//!
//! Large batches are cut before their views are copied out. Small ones are joined, as the JDBC driver has a fixed cost
//! for each message, but no row is held back for long.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use arrow_flight::FlightData;
use arrow_flight::encode::FlightDataEncoderBuilder;
use arrow_flight::error::FlightError;
use futures::{Stream, TryStreamExt};
use nilas::Rows;
use tokio::time::{Instant, timeout_at};
use tonic::Status;

use crate::{status, types};

/// Well under the 4 MiB that gRPC clients take by default.
const MESSAGE_BYTES: usize = 1 << 20;

/// A batch of so many rows or bytes is worth a message of its own.
const ENOUGH_ROWS: usize = 4_096;
const ENOUGH_BYTES: usize = 256 << 10;

/// How long the first rows wait for company. A person does not notice it. The wait doubles with each message.
const FIRST_HOLD: Duration = Duration::from_millis(50);
const LONGEST_HOLD: Duration = Duration::from_millis(400);

/// The messages for `batches`: first the schema, even if no batch follows.
pub(crate) fn encode(
    schema: SchemaRef,
    batches: impl Stream<Item = Result<RecordBatch, Status>> + Send + 'static,
) -> impl Stream<Item = Result<FlightData, Status>> {
    let encoder = FlightDataEncoderBuilder::new().with_max_flight_data_size(2 * MESSAGE_BYTES).with_schema(schema);
    encoder.build(batches.map_err(FlightError::from)).map_err(|error| match error {
        FlightError::Tonic(status) => *status,
        other => status::internal(other),
    })
}

/// A statement's rows, in the types of `schema`.
pub(crate) struct Batches {
    rows: Rows,
    schema: SchemaRef,
    /// What is left of a batch that was cut, with its first piece last.
    pieces: Vec<RecordBatch>,
    hold: Duration,
}

impl Batches {
    pub(crate) fn new(rows: Rows, schema: &SchemaRef) -> Self {
        Self { rows, schema: Arc::clone(schema), pieces: Vec::new(), hold: FIRST_HOLD }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<RecordBatch>, Status> {
        let Some(first) = self.next_piece().await? else { return Ok(None) };
        let (mut rows, mut bytes) = (first.num_rows(), first.get_array_memory_size());
        let (mut held, deadline) = (vec![first], Instant::now() + self.hold);
        self.hold = LONGEST_HOLD.min(self.hold * 2);
        while rows < ENOUGH_ROWS && bytes < ENOUGH_BYTES && Instant::now() < deadline {
            let Some(next) = timeout_at(deadline, self.next_piece()).await.unwrap_or(Ok(None))? else { break };
            (rows, bytes) = (rows + next.num_rows(), bytes + next.get_array_memory_size());
            held.push(next);
        }
        match held.len() {
            1 => Ok(held.pop()),
            _ => concat_batches(&self.schema, &held).map(Some).map_err(status::internal),
        }
    }

    /// Loses nothing if it is dropped.
    async fn next_piece(&mut self) -> Result<Option<RecordBatch>, Status> {
        loop {
            // A stream that is always ready would otherwise never let the task be stopped.
            tokio::task::coop::consume_budget().await;
            let batch = match self.pieces.pop() {
                Some(piece) => piece,
                None => match self.rows.next_batch().await.map_err(status::of_engine)? {
                    Some(batch) => batch,
                    None => return Ok(None),
                },
            };
            let rows = batch.num_rows();
            if rows > 1 && batch.columns().iter().map(text_bytes).sum::<usize>() > MESSAGE_BYTES {
                self.pieces.extend([batch.slice(rows / 2, rows - rows / 2), batch.slice(0, rows / 2)]);
            } else if rows > 0 {
                return types::convert(&batch, &self.schema).map(Some).map_err(status::internal);
            }
        }
    }
}

/// The bytes of a column's strings once each row has its own copy. The encoder judges other columns well enough.
fn text_bytes(column: &ArrayRef) -> usize {
    let spanned =
        |offsets: &[i32]| offsets.last().zip(offsets.first()).map_or(0, |(last, first)| (last - first) as usize);
    (column.as_string_view_opt().map(|views| views.total_buffer_bytes_used()))
        .or_else(|| column.as_binary_view_opt().map(|views| views.total_buffer_bytes_used()))
        .or_else(|| column.as_string_opt::<i32>().map(|strings| spanned(strings.value_offsets())))
        .or_else(|| column.as_binary_opt::<i32>().map(|strings| spanned(strings.value_offsets())))
        .unwrap_or(0)
}
