//! Why a call failed, and the exception of `nilas._errors` that says so.

use std::fmt::Display;

use nilas::ErrorKind;
use pyo3::{PyErr, import_exception};

import_exception!(nilas._errors, ConflictError);
import_exception!(nilas._errors, DamagedError);
import_exception!(nilas._errors, InternalError);
import_exception!(nilas._errors, InvalidError);
import_exception!(nilas._errors, MemoryLimitError);
import_exception!(nilas._errors, StateError);
import_exception!(nilas._errors, StorageError);
import_exception!(nilas._errors, UnknownOutcomeError);
import_exception!(nilas._errors, UnsupportedError);

/// A failure that needs no interpreter, so that any thread can hold it.
#[derive(Clone, Debug)]
pub(crate) enum Failure {
    Engine(nilas::Error),
    /// The connection or result cannot be used any more, for this reason.
    State(&'static str),
}

impl Failure {
    pub(crate) fn message(&self) -> String {
        match self {
            Self::Engine(error) => error.to_string(),
            Self::State(reason) => (*reason).to_owned(),
        }
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        let message = failure.message();
        let Failure::Engine(error) = failure else { return StateError::new_err(message) };
        match error.kind() {
            ErrorKind::Invalid => InvalidError::new_err(message),
            ErrorKind::Unsupported => UnsupportedError::new_err(message),
            ErrorKind::Damaged => DamagedError::new_err(message),
            ErrorKind::Io => StorageError::new_err(message),
            ErrorKind::Memory => MemoryLimitError::new_err(message),
            ErrorKind::Conflict => ConflictError::new_err(message),
            ErrorKind::UnknownOutcome => UnknownOutcomeError::new_err(message),
            _ => InternalError::new_err(message),
        }
    }
}

pub(crate) fn invalid(message: impl Display) -> PyErr {
    InvalidError::new_err(message.to_string())
}

pub(crate) fn unsupported(message: impl Display) -> PyErr {
    UnsupportedError::new_err(message.to_string())
}

pub(crate) fn internal(message: impl Display) -> PyErr {
    InternalError::new_err(format!("internal error: {message}"))
}
