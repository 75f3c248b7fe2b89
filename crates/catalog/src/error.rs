//! Errors that name their catalog and their cause, and never a secret.

use std::fmt::Display;

/// The result of a call to a catalog.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, as far as a caller can act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The configuration or a name is wrong.
    Invalid,
    /// The catalog needs something that nilas does not do, or the other way round.
    Unsupported,
    /// There is no such namespace or table.
    NotFound,
    /// The catalog understood the request and turned it down.
    Refused,
    /// The catalog turned down the credentials, or they lack a right.
    Denied,
    /// The catalog cannot be reached, or its answer cannot be understood.
    Unavailable,
}

/// A failure of a catalog or of its configuration.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn unsupported(message: impl Display) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn unavailable(message: impl Display) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub(crate) fn no_namespace(namespace: &[String]) -> Self {
        Self::new(ErrorKind::NotFound, format!("there is no namespace '{}'", namespace.join(".")))
    }

    /// Says where the error lies.
    pub(crate) fn at(self, place: impl Display) -> Self {
        Self::new(self.kind, format!("{place}: {}", self.message))
    }

    /// Adds that the change that failed may have been made all the same.
    pub(crate) fn in_doubt(self) -> Self {
        Self::unavailable(format!("{}; it is unknown whether the change was made", self.message))
    }

    pub(crate) fn in_catalog(self, name: &str) -> Self {
        self.at(format_args!("catalog '{name}'"))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// An error's message followed by those of its causes, which network libraries keep apart.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let mut message = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    message
}
