//! Turns the errors and the panics of the `vortex` crates into the scan's errors.

use std::any::Any;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use nilas_scan::{Error, Result};
use vortex::error::{VortexError, VortexResult};

/// A result of the `vortex` crates.
pub(crate) trait OrDamaged<T> {
    /// Its error as a damaged file, unless it is an unknown encoding or an error of ours that was passed through them.
    fn or_damaged(self) -> Result<T>;
}

impl<T> OrDamaged<T> for VortexResult<T> {
    fn or_damaged(self) -> Result<T> {
        self.map_err(|error| {
            let message = one_line(&error);
            own_cause(&error).unwrap_or_else(|| match message.split_once("Unknown encoding: ") {
                Some((_, encoding)) => too_new(format_args!("the encoding {encoding}")),
                None => Error::damaged(message),
            })
        })
    }
}

/// The error of ours, if any, that caused `error`.
fn own_cause(error: &VortexError) -> Option<Error> {
    let mut causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    causes.find_map(|cause| cause.downcast_ref().cloned())
}

/// A message of the `vortex` crates, without its line breaks and its backtrace.
pub(crate) fn one_line(message: &dyn Display) -> String {
    let message = message.to_string();
    let message = message.split("\nBacktrace:").next().unwrap_or_default().replace("Other error: ", "");
    message.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(crate) fn panic_text(panic: &(dyn Any + Send)) -> String {
    one_line(&nilas_scan::panic_text(panic))
}

/// Runs code of the `vortex` crates, which panic on some damaged input.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|panic| Err(Error::damaged(format!("it cannot be decoded ({})", panic_text(&*panic)))))
}

/// The refusal of a file that uses `what`, which this release of Vortex does not define.
pub(crate) fn too_new(what: impl Display) -> Error {
    Error::unsupported(format!("it uses {what}, from a plugin or a newer Vortex than the 0.90 that nilas reads"))
}
