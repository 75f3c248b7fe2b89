//! Executes the filters and projections above a scan on a scanner of the caller's choosing.
//!
//! Those nodes execute their input within their own `execute`, so the scanner waits on this thread
//! for just that long, and no other execution of the plan can meet it.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::common::internal_err;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use nilas_scan::Scanner;

thread_local! {
    static ASSIGNED: Cell<Option<Scanner>> = const { Cell::new(None) };
}

/// Clears the thread's scanner even if an operator panics.
struct Clear;

impl Drop for Clear {
    fn drop(&mut self) {
        take();
    }
}

/// Executes `plan`, whose only leaf is the scan that `scanner` belongs to.
pub(crate) fn execute_with(
    scanner: Scanner,
    plan: &dyn ExecutionPlan,
    partition: usize,
    task: Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    let _clear = Clear;
    ASSIGNED.set(Some(scanner));
    let stream = plan.execute(partition, task)?;
    if take().is_some() { internal_err!("{} did not execute its scan", plan.name()) } else { Ok(stream) }
}

pub(super) fn take() -> Option<Scanner> {
    ASSIGNED.take()
}
