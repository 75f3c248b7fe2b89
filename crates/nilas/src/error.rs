//! The one error type, and the translation of DataFusion's errors and panics into it.
//!
//! No `From` impl names a DataFusion type: that would make it part of the public API.

use std::any::Any;
use std::error::Error as StdError;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow::error::ArrowError;
use datafusion::common::utils::datafusion_strsim::levenshtein;
use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::parser::ParserError;
use nilas_exec::ScanError;

use crate::sql::limits;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request is wrong: bad SQL, an unknown name, a division by zero.
    Invalid,
    /// The SQL or the file is valid, but uses something that nilas does not offer.
    Unsupported,
    /// A file breaks its format's rules.
    Damaged,
    /// A file or a catalog is missing, or cannot be read or written.
    Io,
    /// The memory limit is reached.
    Memory,
    /// A client of the server may not do this.
    Denied,
    /// A bug in nilas.
    Internal,
    /// Other writers kept changing what the statement read. It changed nothing, and can be run again.
    Conflict,
    /// A commit was sent and may have taken effect. Look at the table before running the statement again.
    UnknownOutcome,
}

/// A failure, worded for the person who wrote the statement.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    fn new(kind: ErrorKind, message: impl Display) -> Self {
        let message = message.to_string();
        let before = |marker| message.find(marker).unwrap_or(message.len());
        // Some errors hold another one's text, and with it a backtrace or DataFusion's bug tracker.
        let end = before(DataFusionError::BACK_TRACE_SEP).min(before("\nThis issue was likely caused by a bug"));
        let mut message = message[..end].trim_end().to_owned();
        for prefix in ["Error during planning: ", "Execution error: ", "Internal error: ", "Arrow error: "] {
            message = message.replace(prefix, "");
        }
        Self::worded(kind, message)
    }

    /// A message may quote any part of a statement, and so a URL with its password or signature.
    fn worded(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: nilas_store::redact_within(&message.to_string()) }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::worded(ErrorKind::Invalid, message)
    }

    pub(crate) fn denied(message: impl Display) -> Self {
        Self::worded(ErrorKind::Denied, message)
    }

    pub(crate) fn unsupported(what: impl Display) -> Self {
        Self::worded(ErrorKind::Unsupported, format_args!("{what} is not supported"))
    }

    pub(crate) fn internal(message: impl Display) -> Self {
        Self::new(ErrorKind::Internal, format_args!("internal error: {message}"))
    }

    /// Says what was being done, such as which view was being read.
    pub(crate) fn within(self, place: impl Display) -> Self {
        Self::worded(self.kind, format_args!("{place}: {}", self.message))
    }

    pub(crate) fn from_panic(payload: Box<dyn Any + Send>) -> Self {
        Self::internal(nilas_store::panic_text(&*payload))
    }

    pub(crate) fn from_engine(error: &DataFusionError) -> Self {
        let outermost: &(dyn StdError + 'static) = error;
        let mut causes = std::iter::successors(Some(outermost), |&error| error.source());
        if let Some(error) = causes.clone().find_map(|cause| cause.downcast_ref()) {
            return Self::from_write(error);
        }
        if let Some(error) = causes.find_map(|cause| cause.downcast_ref::<ScanError>()) {
            return Self::from_scan(error);
        }
        match error.find_root() {
            DataFusionError::SQL(error, _) => match error.as_ref() {
                ParserError::RecursionLimitExceeded => limits::too_nested(),
                ParserError::TokenizerError(text) | ParserError::ParserError(text) => Self::syntax(text),
            },
            DataFusionError::Plan(text) | DataFusionError::Execution(text) | DataFusionError::Configuration(text) => {
                Self::new(ErrorKind::Invalid, without_far_guess(text))
            }
            DataFusionError::SchemaError(error, _) => Self::new(ErrorKind::Invalid, error),
            DataFusionError::NotImplemented(text) if is_about_a_subquery(text) => Self::unsupported(
                "a subquery in this place, or correlated in this way (compare outer columns with = in its WHERE),",
            ),
            DataFusionError::NotImplemented(text) if text.contains("support") => {
                Self::new(ErrorKind::Unsupported, text)
            }
            DataFusionError::NotImplemented(text) => {
                Self::new(ErrorKind::Unsupported, format_args!("not supported: {text}"))
            }
            DataFusionError::ResourcesExhausted(text) => {
                Self::new(ErrorKind::Memory, format_args!("the memory limit is too low for this statement: {text}"))
            }
            DataFusionError::IoError(error) => Self::new(ErrorKind::Io, error),
            DataFusionError::ArrowError(error, _) => Self::from_arrow(error),
            DataFusionError::External(error) => Self::new(ErrorKind::Invalid, error),
            DataFusionError::Internal(text) => Self::internal(text),
            other => Self::internal(other.message()),
        }
    }

    pub(crate) fn syntax(text: impl Display) -> Self {
        Self::invalid(format_args!("syntax error: {text}"))
    }

    pub(crate) fn from_scan(error: &ScanError) -> Self {
        let kind = match error.kind() {
            nilas_scan::ErrorKind::Invalid => ErrorKind::Invalid,
            nilas_scan::ErrorKind::Unsupported => ErrorKind::Unsupported,
            nilas_scan::ErrorKind::Damaged => ErrorKind::Damaged,
            nilas_scan::ErrorKind::Io => ErrorKind::Io,
            nilas_scan::ErrorKind::Memory => ErrorKind::Memory,
            nilas_scan::ErrorKind::Internal => ErrorKind::Internal,
        };
        Self::new(kind, error)
    }

    pub(crate) fn from_catalog(error: nilas_catalog::Error) -> Self {
        use nilas_catalog::ErrorKind::{Denied, Invalid, NotFound, Refused, Unavailable, Unsupported};
        let kind = match error.kind() {
            Invalid | NotFound => ErrorKind::Invalid,
            Unsupported => ErrorKind::Unsupported,
            Denied | Refused | Unavailable => ErrorKind::Io,
        };
        Self::new(kind, error)
    }

    /// A catalog that turns down a change blames the statement, as it does for a commit.
    pub(crate) fn from_change(error: nilas_catalog::Error) -> Self {
        Self::from_write(&error.into())
    }

    fn from_write(error: &nilas_write::Error) -> Self {
        use nilas_write::ErrorKind::*;
        let kind = match error.kind() {
            Invalid | Exists | Cancelled => ErrorKind::Invalid,
            Unsupported => ErrorKind::Unsupported,
            Damaged => ErrorKind::Damaged,
            Io => ErrorKind::Io,
            Memory => ErrorKind::Memory,
            Internal => ErrorKind::Internal,
            Conflict => ErrorKind::Conflict,
            Unknown => ErrorKind::UnknownOutcome,
        };
        Self::new(kind, error)
    }

    fn from_arrow(error: &ArrowError) -> Self {
        match error {
            ArrowError::DivideByZero => Self::invalid("division by zero"),
            ArrowError::CastError(text)
            | ArrowError::ParseError(text)
            | ArrowError::ComputeError(text)
            | ArrowError::InvalidArgumentError(text) => Self::new(ErrorKind::Invalid, text),
            ArrowError::NotYetImplemented(text) => Self::new(ErrorKind::Unsupported, text),
            ArrowError::IoError(text, _) => Self::new(ErrorKind::Io, text),
            ArrowError::MemoryError(text) => Self::new(ErrorKind::Memory, text),
            other => Self::new(ErrorKind::Invalid, other),
        }
    }
}

/// For an unknown function DataFusion suggests the nearest name, however far that is.
fn without_far_guess(text: &str) -> String {
    let names = text.strip_prefix("Invalid function '").and_then(|rest| rest.split_once("'.\nDid you mean '"));
    match names {
        Some((written, guess)) if 3 * levenshtein(written, guess.trim_end_matches("'?")) > written.len() => {
            format!("no function named '{written}'; SHOW FUNCTIONS lists them")
        }
        _ => text.to_owned(),
    }
}

/// Whether DataFusion is left with a subquery that it could not turn into a join. Its own message dumps the plan.
fn is_about_a_subquery(text: &str) -> bool {
    let kinds = ["Exists(", "InSubquery(", "ScalarSubquery(", "SetComparison(", "OuterReferenceColumn("];
    let expression = text.strip_prefix("Physical plan does not support logical expression ");
    expression.is_some_and(|expression| kinds.iter().any(|kind| expression.starts_with(kind)))
}

/// Turns another crate's result into ours.
pub(crate) trait Translate<T> {
    fn translate(self) -> Result<T>;
}

impl<T> Translate<T> for Result<T, DataFusionError> {
    fn translate(self) -> Result<T> {
        self.map_err(|error| Error::from_engine(&error))
    }
}

impl<T> Translate<T> for nilas_catalog::Result<T> {
    fn translate(self) -> Result<T> {
        self.map_err(Error::from_catalog)
    }
}

impl<T> Translate<T> for nilas_write::Result<T> {
    fn translate(self) -> Result<T> {
        self.map_err(|error| Error::from_write(&error))
    }
}

/// Runs `work`, and reports a panic in it as an internal error.
pub(crate) fn contain<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(Error::from_panic)
}
