//! One partition of a scan, as a stream that gives way to the runtime while it finds no rows.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use datafusion::error::Result;
use datafusion::physical_plan::metrics::BaselineMetrics;
use futures::Stream;
use nilas_scan::{Scanner, Step};

use super::external;

/// How long a cancelled query, or another task, may have to wait for the thread.
const TURN: Duration = Duration::from_millis(5);

pub(super) struct ScanStream {
    /// `None` once it has ended or failed.
    pub(super) scanner: Option<Scanner>,
    pub(super) metrics: BaselineMetrics,
}

impl Stream for ScanStream {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<Option<Self::Item>> {
        let began = Instant::now();
        let poll = loop {
            match self.scanner.as_mut().map_or(Ok(Step::Done), Scanner::step) {
                Ok(Step::Batch(batch)) => break Poll::Ready(Some(Ok(batch))),
                Ok(Step::Working) if began.elapsed() < TURN => {}
                Ok(Step::Working) => {
                    task.waker().wake_by_ref();
                    break Poll::Pending;
                }
                last => {
                    self.scanner = None;
                    break Poll::Ready(last.err().map(|error| Err(external(error))));
                }
            }
        };
        self.metrics.elapsed_compute().add_elapsed(began);
        self.metrics.record_poll(poll)
    }
}
