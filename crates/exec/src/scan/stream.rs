//! One partition of a scan, as a stream that gives way to the runtime while it finds no rows.
//!
//! Steps that may wait for the network run on a thread that is there to wait. So they hold up no other query, and
//! a query that is dropped ends at once.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use datafusion::error::Result;
use datafusion::physical_plan::metrics::BaselineMetrics;
use futures::{FutureExt, Stream};
use nilas_scan::{Network, Scan, Scanner, Step};
use nilas_store::{Task, spawn_blocking};

use super::external;

/// How long a cancelled query, or another task, may have to wait for the thread.
const TURN: Duration = Duration::from_millis(5);

/// Held by the plan and its streams, but not by the work that they leave on other threads. Dropping it ends that work.
#[derive(Debug)]
pub(super) struct Interest(pub(super) Arc<Network>);

impl Drop for Interest {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

pub(super) struct ScanStream {
    /// `None` while it is on another thread, and once it has ended or failed.
    scanner: Option<Scanner>,
    away: Option<Task<(Scanner, nilas_scan::Result<Step>)>>,
    metrics: BaselineMetrics,
    _interest: Arc<Interest>,
}

impl ScanStream {
    pub(super) fn new(scanner: Scanner, metrics: BaselineMetrics, interest: Arc<Interest>) -> Self {
        Self { scanner: Some(scanner), away: None, metrics, _interest: interest }
    }
}

impl Stream for ScanStream {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<Option<Self::Item>> {
        if let Some(mut scanner) = self.scanner.take_if(|scanner| scanner.may_wait()) {
            self.away = Some(spawn_blocking(move || {
                let step = turn(&mut scanner, true);
                (scanner, step)
            }));
        }
        let began = Instant::now();
        let step = match &mut self.away {
            Some(away) => {
                let (scanner, step) = ready!(away.poll_unpin(task));
                (self.scanner, self.away) = (Some(scanner), None);
                step
            }
            None => self.scanner.as_mut().map_or(Ok(Step::Done), |scanner| turn(scanner, false)),
        };
        let poll = match step {
            Ok(Step::Batch(batch)) => Poll::Ready(Some(Ok(batch))),
            Ok(Step::Working) => {
                task.waker().wake_by_ref();
                Poll::Pending
            }
            last => {
                self.scanner = None;
                Poll::Ready(last.err().map(|error| Err(external(error))))
            }
        };
        self.metrics.elapsed_compute().add_elapsed(began);
        self.metrics.record_poll(poll)
    }
}

/// Steps until there are rows, the turn is over, or the next step might wait on a thread that must not.
fn turn(scanner: &mut Scanner, can_wait: bool) -> nilas_scan::Result<Step> {
    let began = Instant::now();
    loop {
        match scanner.step()? {
            Step::Working if began.elapsed() < TURN && (can_wait || !scanner.may_wait()) => {}
            step => return Ok(step),
        }
    }
}

/// Does `work` on the scan: on another thread if it may wait for the network.
pub(crate) async fn on_scan<T: Send + 'static>(
    scan: &Arc<Scan>,
    work: impl FnOnce(&Scan) -> nilas_scan::Result<T> + Send + 'static,
) -> Result<T> {
    let shared = scan.clone();
    if scan.is_remote() { spawn_blocking(move || work(&shared)).await } else { work(scan) }.map_err(external)
}
