//! Why a request failed, and whether another attempt may pass.
//!
//! Of a refusal only the status and the error code are kept, since S3 quotes the request's token in the rest.

use std::fmt::{self, Display};

use bytes::Bytes;
use http::StatusCode;
use object_store::client::{HttpError, HttpErrorKind};

use super::transport::header_text;
use crate::error::root_cause;

/// Error codes that S3 sends with a status of 400 or 409, although another attempt may pass.
const PASSING_CODES: [&str; 2] = ["RequestTimeout", "ConditionalRequestConflict"];

/// Why a request failed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Failure {
    pub(crate) status: Option<StatusCode>,
    /// The store's own word for it, such as `NoSuchKey`.
    pub(crate) code: Option<String>,
    /// Where S3 says that the bucket is.
    pub(crate) region: Option<String>,
    /// How often the request was sent.
    pub(crate) attempts: u32,
    pub(super) why: String,
    pub(super) nature: Nature,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Nature {
    #[default]
    Lasting,
    Passing,
    Silence,
}

impl Failure {
    pub(super) fn new(nature: Nature, why: impl Display) -> Self {
        Self { nature, why: why.to_string(), ..Self::default() }
    }

    pub(super) fn of_connection(error: reqwest::Error) -> Self {
        let (error, nature) = match error.without_url() {
            error if error.is_timeout() => (error, Nature::Silence),
            error if error.is_builder() || error.is_redirect() => (error, Nature::Lasting),
            error => (error, Nature::Passing),
        };
        let what = if error.is_connect() { "cannot connect to the server" } else { "the request failed" };
        Self::new(nature, format_args!("{what}: {}", root_cause(&error)))
    }

    pub(super) fn of_answer(answer: &http::Response<Bytes>) -> Self {
        /// Longer than any code or region.
        const MAX_WORD_BYTES: usize = 64;
        let is_word = |text: &&str| {
            text.len() <= MAX_WORD_BYTES && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        let body = String::from_utf8_lossy(answer.body());
        let find = |name: &str, tag: &str| {
            let in_body = || Some(body.split_once(tag)?.1.split_once('<')?.0);
            header_text(answer.headers(), name).or_else(in_body).filter(is_word).map(str::to_owned)
        };
        let (status, code) = (answer.status(), find("x-ms-error-code", "<Code>"));
        let passes = matches!(status.as_u16(), 408 | 429 | 500 | 502..=504)
            || code.as_deref().is_some_and(|code| PASSING_CODES.contains(&code));
        let said = code.as_ref().map_or(String::new(), |code| format!(" ({code})"));
        let nature = if passes { Nature::Passing } else { Nature::Lasting };
        let failure = Self::new(nature, format_args!("the server answered {status}{said}"));
        Self { status: Some(status), code, region: find("x-amz-bucket-region", "<Region>"), ..failure }
    }

    pub(crate) fn is(&self, status: StatusCode) -> bool {
        self.status == Some(status)
    }

    pub(crate) fn noting(mut self, note: &str) -> Self {
        self.why = format!("{}; {note}", self.why);
        self
    }
}

impl From<String> for Failure {
    fn from(why: String) -> Self {
        Self::new(Nature::Lasting, why)
    }
}

impl From<object_store::Error> for Failure {
    fn from(error: object_store::Error) -> Self {
        let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        causes.find_map(|cause| cause.downcast_ref::<Self>()).cloned().unwrap_or_else(|| root_cause(&error).into())
    }
}

impl From<Failure> for HttpError {
    /// `object_store` does not retry errors of this kind.
    fn from(failure: Failure) -> Self {
        Self::new(HttpErrorKind::Unknown, failure)
    }
}

impl Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.attempts {
            ..2 => out.write_str(&self.why),
            attempts => write!(out, "{}, after {attempts} attempts", self.why),
        }
    }
}

impl std::error::Error for Failure {}
