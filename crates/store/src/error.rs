//! Errors that name their object, without the secrets that its URL may hold.

use std::fmt::{self, Display};

use crate::redact;

/// The result of anything that reaches a store.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, as far as a caller may act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// There is no such object.
    NotFound,
    /// The store refused the credentials, or their absence.
    Denied,
    /// The store, or this use of it, is not supported.
    Unsupported,
    /// Anything else.
    Other,
}

/// A failure to read, write or list.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    verb: &'static str,
    path: String,
    cause: String,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, verb: &'static str, path: &str, cause: impl Display) -> Self {
        Self { kind, verb, path: redact(path).into_owned(), cause: cause.to_string() }
    }

    pub(crate) fn local(verb: &'static str, path: &str, cause: std::io::Error) -> Self {
        let kind = match cause.kind() {
            std::io::ErrorKind::NotFound => ErrorKind::NotFound,
            std::io::ErrorKind::PermissionDenied => ErrorKind::Denied,
            _ => ErrorKind::Other,
        };
        Self::new(kind, verb, path, cause)
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The path or URL, without its secrets.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The message without the path.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "cannot {} '{}': {}", self.verb, self.path, self.cause)
    }
}

impl std::error::Error for Error {}

/// The innermost of an error's causes. The outer ones of an HTTP client repeat it, and quote the URL.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}

/// What a panic said.
pub fn panic_text(payload: &(dyn std::any::Any + Send)) -> &str {
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    owned.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic")
}
