//! Errors as gRPC statuses.

use std::fmt::Display;

use nilas::ErrorKind;
use tonic::{Code, Status};

/// A message travels in a header, at up to three bytes for each of its own, and Java's client takes 8 KiB of headers.
const MESSAGE_BYTES: usize = 2_000;

fn status(code: Code, message: impl Display) -> Status {
    let mut message = message.to_string();
    if message.len() > MESSAGE_BYTES {
        message.truncate(message.floor_char_boundary(MESSAGE_BYTES));
        message.push('…');
    }
    Status::new(code, message)
}

pub(crate) fn of_engine(error: nilas::Error) -> Status {
    let code = match error.kind() {
        ErrorKind::Invalid => Code::InvalidArgument,
        ErrorKind::Denied => Code::PermissionDenied,
        ErrorKind::Unsupported => Code::Unimplemented,
        ErrorKind::Damaged => Code::DataLoss,
        ErrorKind::Io => Code::FailedPrecondition,
        ErrorKind::Memory => Code::ResourceExhausted,
        ErrorKind::Conflict => Code::Aborted,
        ErrorKind::UnknownOutcome => Code::Unknown,
        _ => Code::Internal,
    };
    status(code, error)
}

/// The status of a statement that was stopped from outside. If it writes, that does not call its commit back.
pub(crate) fn of_stopped(stopped: Status, sql: &str) -> Status {
    let code = match stopped.code() {
        // Clients try again after this one.
        Code::Unavailable => Code::Unknown,
        code @ (Code::Cancelled | Code::DeadlineExceeded) => code,
        _ => return stopped,
    };
    if !nilas::may_commit(sql) {
        return stopped;
    }
    status(code, format_args!("{}; a commit that was already on its way may have taken effect", stopped.message()))
}

/// The status of a later run of a statement that writes, counted from 0.
pub(crate) fn of_run(run: usize, failed: &Status) -> Status {
    let message = failed.message();
    status(
        failed.code(),
        format_args!("in row {} of the parameters (the earlier rows took effect): {message}", run + 1),
    )
}

pub(crate) fn invalid(message: impl Display) -> Status {
    status(Code::InvalidArgument, message)
}

pub(crate) fn unsupported(what: impl Display) -> Status {
    status(Code::Unimplemented, format_args!("{what} is not supported"))
}

pub(crate) fn internal(message: impl Display) -> Status {
    status(Code::Internal, format_args!("internal error: {message}"))
}

/// For a message that does not decode.
pub(crate) fn malformed(error: impl Display) -> Status {
    invalid(format_args!("the request is malformed: {error}"))
}
