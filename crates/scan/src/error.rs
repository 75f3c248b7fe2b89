//! Errors that tell the user's mistake, a damaged file and our own bug apart.

use std::fmt::{self, Display};
use std::sync::Arc;

use arrow::error::ArrowError;

/// The result of anything that reads a table.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request is wrong: no such table, or a predicate that fails on a row.
    Invalid,
    /// The input is valid, but uses something that nilas does not read.
    Unsupported,
    /// A file breaks its format's rules.
    Damaged,
    /// A file is missing or cannot be read.
    Io,
    /// The memory limit is reached.
    Memory,
    /// A bug in nilas.
    Internal,
}

/// A failure, with the file it concerns if there is one.
#[derive(Clone, Debug)]
pub struct Error(Arc<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    file: Option<String>,
    /// What a store said, if the error is one's.
    of_store: Option<nilas_store::ErrorKind>,
}

impl Error {
    /// An error of any kind.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Arc::new(Details { kind, message: message.to_string(), file: None, of_store: None }))
    }

    /// An error of kind [`ErrorKind::Invalid`].
    #[cold]
    pub fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// An error of kind [`ErrorKind::Unsupported`].
    #[cold]
    pub fn unsupported(message: impl Display) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    /// An error of kind [`ErrorKind::Damaged`].
    #[cold]
    pub fn damaged(message: impl Display) -> Self {
        Self::new(ErrorKind::Damaged, message)
    }

    /// An error of kind [`ErrorKind::Io`].
    #[cold]
    pub fn io(file: &str, cause: impl Display) -> Self {
        Self::new(ErrorKind::Io, cause).in_file(file)
    }

    /// An error of kind [`ErrorKind::Memory`].
    #[cold]
    pub fn memory(message: impl Display) -> Self {
        Self::new(ErrorKind::Memory, message)
    }

    /// An error of kind [`ErrorKind::Internal`].
    #[cold]
    pub fn internal(message: impl Display) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    /// Names the file that the error concerns, unless it names one already. A URL loses its secrets.
    #[cold]
    pub fn in_file(mut self, file: &str) -> Self {
        if self.0.file.is_none() {
            Arc::make_mut(&mut self.0).file = Some(nilas_store::redact(file).into_owned());
        }
        self
    }

    /// Names `path` in place of a file that was only looked for on its behalf.
    #[cold]
    pub fn about(mut self, path: &str) -> Self {
        Arc::make_mut(&mut self.0).file = None;
        self.in_file(path)
    }

    /// Says where in the file the error lies, such as in which column.
    #[cold]
    pub fn at(mut self, place: impl Display) -> Self {
        Arc::make_mut(&mut self.0).message = format!("{place}: {}", self.0.message);
        self
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether a store said that there is no such object.
    pub fn is_missing(&self) -> bool {
        self.0.of_store == Some(nilas_store::ErrorKind::NotFound)
    }

    /// Whether a store refused the credentials.
    pub fn is_denied(&self) -> bool {
        self.0.of_store == Some(nilas_store::ErrorKind::Denied)
    }
}

impl From<nilas_store::Error> for Error {
    fn from(error: nilas_store::Error) -> Self {
        let kind =
            if error.kind() == nilas_store::ErrorKind::Unsupported { ErrorKind::Unsupported } else { ErrorKind::Io };
        let (message, file) = (error.cause().to_owned(), Some(error.path().to_owned()));
        Self(Arc::new(Details { kind, message, file, of_store: Some(error.kind()) }))
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Details { kind, message, file, .. } = &*self.0;
        match (kind, file) {
            (ErrorKind::Damaged, Some(file)) => write!(out, "damaged file '{file}': {message}"),
            (ErrorKind::Io | ErrorKind::Unsupported, Some(file)) => write!(out, "cannot read '{file}': {message}"),
            (ErrorKind::Internal, Some(file)) => write!(out, "internal error while reading '{file}': {message}"),
            (ErrorKind::Internal, None) => write!(out, "internal error: {message}"),
            (_, Some(file)) => write!(out, "'{file}': {message}"),
            (_, None) => out.write_str(message),
        }
    }
}

impl std::error::Error for Error {}

/// Arrow refuses arrays that a file's values cannot form, such as a NULL in a required field.
impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::damaged(error)
    }
}
