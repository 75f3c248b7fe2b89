//! Errors that tell a caller whether the table is unchanged, and whether to try again.

use std::fmt::Display;

use arrow::error::ArrowError;

/// The result of anything that changes a table.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Unless that is [`ErrorKind::Unknown`], the table is as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request or a value is wrong.
    Invalid,
    /// The table uses something that nilas does not write.
    Unsupported,
    /// A file breaks its format's rules.
    Damaged,
    /// A file or the catalog cannot be read or written.
    Io,
    /// The memory limit is reached.
    Memory,
    /// A bug in nilas.
    Internal,
    /// The caller asked to stop.
    Cancelled,
    /// The name of a new table is taken.
    Exists,
    /// Another writer changed what the statement read. It is safe to run the whole statement again.
    Conflict,
    /// The commit may have taken effect, so none of its files was removed.
    Unknown,
}

/// A failure to change a table.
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

    pub(crate) fn damaged(message: impl Display) -> Self {
        Self::new(ErrorKind::Damaged, format!("the table's metadata is damaged: {message}"))
    }

    pub(crate) fn internal(message: impl Display) -> Self {
        Self::new(ErrorKind::Internal, format!("internal error: {message}"))
    }

    /// `what` is what the other writer did.
    pub(crate) fn conflict(what: impl Display) -> Self {
        Self::new(ErrorKind::Conflict, format!("conflict: another writer {what}; nothing was changed"))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl From<nilas_scan::Error> for Error {
    fn from(error: nilas_scan::Error) -> Self {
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
}

impl From<nilas_catalog::Error> for Error {
    fn from(error: nilas_catalog::Error) -> Self {
        let kind = match error.kind() {
            nilas_catalog::ErrorKind::Unsupported => ErrorKind::Unsupported,
            nilas_catalog::ErrorKind::Denied | nilas_catalog::ErrorKind::Unavailable => ErrorKind::Io,
            _ => ErrorKind::Invalid,
        };
        Self::new(kind, error)
    }
}

impl From<nilas_store::Error> for Error {
    fn from(error: nilas_store::Error) -> Self {
        let is_unsupported = error.kind() == nilas_store::ErrorKind::Unsupported;
        Self::new(if is_unsupported { ErrorKind::Unsupported } else { ErrorKind::Io }, error)
    }
}

/// Those of a [`nilas_store::NewFile`], which name it.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, error)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::IoError(_, cause) => cause.into(),
            ArrowError::NotYetImplemented(why) => Self::unsupported(why),
            ArrowError::InvalidArgumentError(why) | ArrowError::CastError(why) => Self::invalid(why),
            other => Self::invalid(other),
        }
    }
}
