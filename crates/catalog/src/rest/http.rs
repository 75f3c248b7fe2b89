//! One exchange with a server: TLS, signing, limits on time and size, redirects and retries.
//!
//! A request that changes something is sent again only if it certainly had no effect. No redirect is followed to
//! another scheme, host or port, so credentials go only where they were meant to.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nilas_store::{AwsSigner, block_on};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, LOCATION, RETRY_AFTER};
use reqwest::{Certificate, Client, ClientBuilder, Identity, Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::secrets::Secrets;
use crate::config::{number, property};
use crate::error::with_causes;
use crate::{Error, ErrorKind, Properties, Result};

/// After decompression. A table's metadata with 100,000 snapshots is a third of this.
pub(super) const MAX_RESPONSE_BYTES: usize = 256 << 20;

const CONNECT_TIMEOUT_MS: u32 = 10_000;

/// How long a server may stay silent.
const SOCKET_TIMEOUT_MS: u32 = 60_000;

/// An answer that trickles in is cut off after this many socket timeouts.
const TIMEOUTS_PER_RESPONSE: u32 = 5;

/// With the pause doubling from [`FIRST_PAUSE`], these outlast a fault of about two seconds.
const RETRIES: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const MAX_PAUSE: Duration = Duration::from_secs(10);

/// No retry starts later than this after the first try, so that timeouts do not add up.
const RETRY_WINDOW: Duration = Duration::from_secs(120);

const MAX_REDIRECTS: usize = 5;

#[derive(Clone)]
pub(super) struct Request {
    pub(super) method: Method,
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) body: Option<String>,
    /// Whether it does no harm to carry it out twice.
    pub(super) repeatable: bool,
    pub(super) signer: Option<Arc<AwsSigner>>,
}

pub(super) struct Response {
    /// The request's method and address, for messages.
    pub(super) request: String,
    pub(super) status: StatusCode,
    pub(super) body: Vec<u8>,
    headers: HeaderMap,
}

/// Why there is no response.
pub(super) struct Failure {
    pub(super) error: Error,
    /// Whether the server may have got the request.
    pub(super) sent: bool,
    transient: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, sent: false, transient: false }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let sent = !error.is_connect();
        let message = if error.is_timeout() { "timed out".to_owned() } else { with_causes(&error.without_url()) };
        Self { error: Error::unavailable(message), sent, transient: true }
    }
}

pub(super) struct Http {
    client: Client,
    retries: u32,
    pub(super) secrets: Secrets,
}

impl Http {
    pub(super) fn new(properties: &Properties) -> Result<Self> {
        let time =
            |key, default| Ok::<_, Error>(Duration::from_millis(number(properties, key)?.unwrap_or(default).into()));
        let silence = time("rest.client.socket-timeout-ms", SOCKET_TIMEOUT_MS)?;
        let builder = Client::builder()
            .user_agent(concat!("nilas/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(time("rest.client.connection-timeout-ms", CONNECT_TIMEOUT_MS)?)
            .read_timeout(silence)
            .timeout(silence * TIMEOUTS_PER_RESPONSE);
        let client = with_certificates(builder, properties)?.build().map_err(|e| Error::invalid(with_causes(&e)))?;
        let retries = number(properties, "rest.client.max-retries")?.or(number(properties, "rest.sigv4.max-retries")?);
        Ok(Self { client, retries: retries.unwrap_or(RETRIES), secrets: Secrets::default() })
    }

    /// The server's last word on `request`, which may be an error status.
    pub(super) fn send(&self, request: &Request) -> Result<Response, Failure> {
        let (start, mut pause, mut retries) = (Instant::now(), FIRST_PAUSE, 0);
        loop {
            let outcome = self.follow(request.clone());
            let again = match &outcome {
                Ok(response) if response.status == StatusCode::TOO_MANY_REQUESTS => true,
                Ok(response) => request.repeatable && matches!(response.status.as_u16(), 408 | 500 | 502..=504),
                Err(failure) => failure.transient && (request.repeatable || !failure.sent),
            };
            if !again || retries == self.retries || start.elapsed() > RETRY_WINDOW {
                return outcome.map_err(|failure| Failure { error: failure.error.at(request.describe()), ..failure });
            }
            let asked = outcome.ok().and_then(|response| response.header(RETRY_AFTER)?.parse().ok());
            let spread = pause.mul_f64(rand::random_range(0.5..1.0));
            std::thread::sleep(asked.map_or(spread, Duration::from_secs).min(MAX_PAUSE));
            (pause, retries) = ((pause * 2).min(MAX_PAUSE), retries + 1);
        }
    }

    fn follow(&self, mut request: Request) -> Result<Response, Failure> {
        for _ in 0..=MAX_REDIRECTS {
            let response = block_on(exchange(self.client.clone(), request.clone()))?;
            let redirects = match response.status.as_u16() {
                301..=303 => request.method == Method::GET,
                status => status == 307 || status == 308,
            };
            let target = response.header(LOCATION).filter(|_| redirects).and_then(|to| request.url.join(to).ok());
            let Some(target) = target else { return Ok(response) };
            if target.origin() != request.url.origin() {
                let other = target.origin().ascii_serialization();
                let message = format!("it redirects to {other}, which gets no credentials unless it is configured");
                return Err(Error::new(ErrorKind::Denied, message).into());
            }
            request.url = target;
        }
        Err(Error::unavailable(format!("more than {MAX_REDIRECTS} redirects")).into())
    }

    /// The JSON of a successful response, or the error that any other stands for.
    pub(super) fn parse<T: DeserializeOwned>(&self, response: &Response) -> Result<T> {
        if !response.status.is_success() {
            return Err(self.error(response));
        }
        serde_json::from_slice(&response.body).map_err(|error| {
            // The parser's other messages quote values, which may be credentials.
            let message = Some(error.to_string()).filter(|message| message.starts_with("missing field"));
            let cause = message.unwrap_or_else(|| format!("at line {} column {}", error.line(), error.column()));
            Error::unavailable(format!("{}: the answer is not the JSON that is due: {cause}", response.request))
        })
    }

    /// The error that an unsuccessful response stands for, with the server's own explanation.
    ///
    /// It is never [`ErrorKind::NotFound`]: only a caller that named a table or a namespace can read a 404 that way.
    pub(super) fn error(&self, response: &Response) -> Error {
        let kind = match response.status.as_u16() {
            401 | 403 | 419 => ErrorKind::Denied,
            405 | 406 | 501 => ErrorKind::Unsupported,
            404 | 408 | 429 => ErrorKind::Unavailable,
            400..=499 => ErrorKind::Refused,
            _ => ErrorKind::Unavailable,
        };
        let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        // The forms of Iceberg, OAuth2 and AWS.
        let places = ["/error/type", "/error/message", "/error", "/error_description", "/message", "/Message"];
        let said: Vec<_> = places.iter().filter_map(|place| body.pointer(place)?.as_str()).collect();
        let reason = response.status.canonical_reason().unwrap_or("error");
        let said = if said.is_empty() { reason.to_owned() } else { self.secrets.hide(&said.join(": ")) };
        Error::new(kind, format!("{}: HTTP {}: {said}", response.request, response.status.as_u16()))
    }
}

impl Request {
    fn describe(&self) -> String {
        format!("{} {}{}", self.method, self.url.origin().ascii_serialization(), self.url.path())
    }
}

impl Response {
    fn header(&self, name: HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Whether a catalog says that a table or namespace is not there. A web server's page for a wrong address does not.
    pub(super) fn is_absence(&self) -> bool {
        let from_catalog = |body: Value| {
            let kind = body.pointer("/error/type").and_then(Value::as_str).unwrap_or_default();
            body.is_object() && !kind.contains("Warehouse")
        };
        self.status == StatusCode::NOT_FOUND
            && (self.body.is_empty() || serde_json::from_slice(&self.body).is_ok_and(from_catalog))
    }
}

async fn exchange(client: Client, request: Request) -> Result<Response, Failure> {
    let description = request.describe();
    let mut outgoing = reqwest::Request::new(request.method, request.url);
    *outgoing.headers_mut() = request.headers;
    *outgoing.body_mut() = request.body.map(Into::into);
    if let Some(signer) = request.signer {
        // The signature needs this header, so a token moves to where the other Iceberg clients put it.
        if let Some(token) = outgoing.headers_mut().remove(AUTHORIZATION) {
            outgoing.headers_mut().insert("original-authorization", token);
        }
        signer.sign(&mut outgoing).await.map_err(Error::invalid)?;
    }
    let mut incoming = client.execute(outgoing).await?;
    let too_large = || {
        let error = Error::unavailable(format!("the answer is larger than {MAX_RESPONSE_BYTES} bytes"));
        Failure { error, sent: true, transient: false }
    };
    if incoming.content_length().is_some_and(|length| length > MAX_RESPONSE_BYTES as u64) {
        return Err(too_large());
    }
    let mut body = Vec::new();
    while let Some(chunk) = incoming.chunk().await? {
        if body.len() + chunk.len() > MAX_RESPONSE_BYTES {
            return Err(too_large());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Response { request: description, status: incoming.status(), body, headers: incoming.headers().clone() })
}

fn with_certificates(mut builder: ClientBuilder, properties: &Properties) -> Result<ClientBuilder> {
    let read = |path: &str| std::fs::read(path).map_err(|e| Error::invalid(format!("cannot read '{path}': {e}")));
    // PyIceberg's HTTP library takes its roots from this variable.
    let variable = std::env::var("REQUESTS_CA_BUNDLE").ok().filter(|path| !path.is_empty());
    if let Some(path) = property(properties, "ssl.cabundle").or(variable.as_deref()) {
        let roots = Certificate::from_pem_bundle(&read(path)?).ok().filter(|roots| !roots.is_empty());
        let roots = roots.ok_or_else(|| Error::invalid(format!("'{path}' holds no certificate in PEM form")))?;
        builder = roots.into_iter().fold(builder.tls_built_in_root_certs(false), ClientBuilder::add_root_certificate);
    }
    if let Some(path) = property(properties, "ssl.client.cert") {
        let key = property(properties, "ssl.client.key").map(read).transpose()?.unwrap_or_default();
        let identity = Identity::from_pem(&[read(path)?, key].join(&b'\n')).map_err(|_| {
            Error::invalid("'ssl.client.cert' and 'ssl.client.key' must hold a certificate and its key in PEM form")
        })?;
        builder = builder.identity(identity);
    }
    Ok(builder)
}
