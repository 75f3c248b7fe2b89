//! The error of every command, as it is shown to the user.

use std::any::Any;
use std::fmt::{self, Display};

use crate::output;

/// Why a statement or a script did not finish.
pub(crate) enum Failure {
    /// Whoever read the output has stopped.
    PipeClosed,
    Message(String),
}

impl Failure {
    pub(crate) fn message(text: impl Display) -> Self {
        Self::Message(text.to_string())
    }

    pub(crate) fn from_panic(payload: &(dyn Any + Send)) -> Self {
        Self::message(format_args!("internal error: {}", nilas_store::panic_text(payload)))
    }

    /// Says where the failure happened.
    pub(crate) fn at(self, place: impl Display) -> Self {
        match self {
            Self::Message(text) => Self::message(format_args!("{place}: {text}")),
            Self::PipeClosed => self,
        }
    }
}

impl Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PipeClosed => out.write_str("the output was closed"),
            // A message may quote a file's names and values, which must not drive the terminal.
            Self::Message(text) => out.write_str(&output::printable_lines(text)),
        }
    }
}

impl From<nilas::Error> for Failure {
    fn from(error: nilas::Error) -> Self {
        Self::message(error)
    }
}

impl From<arrow::error::ArrowError> for Failure {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::message(format_args!("cannot print a value: {error}"))
    }
}
