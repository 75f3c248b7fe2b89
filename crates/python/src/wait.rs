//! Waits without the GIL, and comes back for it now and then to let Python's signal handlers run.

use std::task::Poll;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

/// Short enough for Ctrl-C to feel immediate, and long against the 5 ms that getting the GIL back can take.
const TICK: Duration = Duration::from_millis(50);

/// When a step that starts now should return.
pub(crate) fn next_tick() -> Instant {
    Instant::now() + TICK
}

/// Repeats `step` until it is ready. A step returns by the deadline that it is given.
///
/// The error is what a signal handler raised. The handlers also run after the last step, so a loop of short waits
/// sees Ctrl-C too.
pub(crate) fn wait<T: Send>(py: Python<'_>, mut step: impl FnMut(Instant) -> Poll<T> + Send) -> PyResult<T> {
    loop {
        let outcome = py.detach(|| step(next_tick()));
        py.check_signals()?;
        if let Poll::Ready(value) = outcome {
            return Ok(value);
        }
    }
}
