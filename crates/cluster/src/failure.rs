//! Errors that keep their kind on the way from a worker to the coordinator.
//!
//! The network keeps only the text of any error that is not DataFusion's own, so ours carry their kind in their text.

use std::error::Error;
use std::fmt::Display;

use datafusion::error::DataFusionError;
use nilas_exec::{ScanError, ScanErrorKind as Kind};

const START: &str = "\u{1}nilas ";
const END: char = '\u{2}';

/// A lost connection has the number after these.
const KINDS: [Kind; 6] = [Kind::Invalid, Kind::Unsupported, Kind::Damaged, Kind::Io, Kind::Memory, Kind::Internal];

/// How datafusion-distributed words it that a worker was asked for rows of a plan that it does not have.
const NO_PLAN: &str = "Worker::execute_task timed-out while waiting for the plan";

/// Why a worker may be refused a file that its coordinator can read.
const OWN_CREDENTIALS: &str = "a worker reads with its own credentials, and is sent neither the coordinator's nor those \
    that a catalog vends: give it some, or run without workers";

/// Why an attempt failed.
pub(crate) enum Failure {
    /// A worker, or the way to one, is gone. Another attempt may succeed.
    Lost(String),
    /// Any attempt would fail so.
    Query(DataFusionError),
}

fn marked(kind: usize, message: impl Display) -> DataFusionError {
    DataFusionError::Execution(format!("{START}{kind}{message}{END}"))
}

/// An error that says that `worker` cannot be reached.
pub(crate) fn lost(worker: &str, why: impl Display) -> DataFusionError {
    marked(KINDS.len(), format_args!("worker {worker}: {why}"))
}

/// An error of the kind `Io`, for the user.
pub(crate) fn unavailable(message: impl Display) -> DataFusionError {
    DataFusionError::External(Box::new(ScanError::new(Kind::Io, message)))
}

/// `error` as it leaves `worker`. It names the worker where the fault may be that machine's.
pub(crate) fn for_sending(error: DataFusionError, worker: &str) -> DataFusionError {
    let (kind, message) = match (cause::<ScanError>(&error), error.find_root()) {
        (Some(own), _) if own.is_denied() => (own.kind(), format!("{own} ({OWN_CREDENTIALS})")),
        (Some(own), _) => (own.kind(), own.to_string()),
        (None, DataFusionError::ResourcesExhausted(why)) => {
            (Kind::Memory, format!("the memory limit is too low for this statement: {why}"))
        }
        _ => return error,
    };
    let number = KINDS.iter().take_while(|other| **other != kind).count();
    match kind {
        Kind::Io | Kind::Memory => marked(number, format_args!("worker {worker}: {message}")),
        _ => marked(number, message.trim_start_matches("internal error: ")),
    }
}

/// The first error of this type among `error` and its causes.
pub(crate) fn cause<T: Error + 'static>(error: &DataFusionError) -> Option<&T> {
    let outermost: &(dyn Error + 'static) = error;
    std::iter::successors(Some(outermost), |&error| error.source()).find_map(|cause| cause.downcast_ref())
}

impl From<DataFusionError> for Failure {
    fn from(error: DataFusionError) -> Self {
        let text = error.to_string();
        let mark = text.split_once(START).and_then(|(_, rest)| rest.rsplit_once(END)?.0.split_at_checked(1));
        match mark.and_then(|(kind, message)| Some((KINDS.get(kind.parse::<usize>().ok()?), message))) {
            Some((Some(&kind), message)) => {
                Self::Query(DataFusionError::External(Box::new(ScanError::new(kind, message))))
            }
            Some((None, message)) => Self::Lost(message.to_owned()),
            None if matches!(error.find_root(), DataFusionError::Execution(why) if why.starts_with(NO_PLAN)) => {
                Self::Lost("a worker did not get its part of the plan".to_owned())
            }
            None => Self::Query(error),
        }
    }
}
