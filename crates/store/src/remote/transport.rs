//! Carries each HTTP request to a whole answer, or to a failure that holds no secret.
//!
//! This is the one place that retries: after a server's error, a lost connection, a short body or a silence.

use std::collections::HashMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode, header};
use object_store::ClientOptions;
use object_store::client::{HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::failure::{Failure, Nature};
use crate::Properties;
use crate::error::root_cause;
use crate::properties::{seconds, text};

/// With the pauses below, a failure must last some three seconds to fail a query.
const ATTEMPTS: u32 = 10;
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Each silence takes a whole timeout, so fewer of them are borne.
const SILENCES: u32 = 3;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(15);

/// An upload's progress cannot be seen, so its answer may take as long as sending at this many bytes a second.
const SLOWEST_UPLOAD: f64 = 50e3;

/// Outside their clouds nothing answers at these, which are asked last for credentials.
const METADATA_HOSTS: [&str; 2] = ["169.254.169.254", "metadata.google.internal"];
const METADATA_TIMEOUT: Duration = Duration::from_secs(2);

/// For one bucket. More would run a process out of descriptors before they gained anything.
const CONCURRENT_REQUESTS: usize = 96;

/// Only a server that ignores ranges sends this much at once.
const MAX_BODY_BYTES: usize = 1 << 30;

/// Memory is set aside for this much of a body on its header's word.
const TRUSTED_BODY_BYTES: u64 = 16 << 20;

/// What sets pools of connections apart: the process, the timeout, the proxy, whether they speak TLS, and whether they
/// follow redirects.
type PoolKey = (u32, Duration, Option<String>, bool, bool);

#[derive(Default)]
pub(crate) struct Clients(Mutex<HashMap<PoolKey, reqwest::Client>>);

#[derive(Clone)]
pub(crate) struct Transport {
    client: reqwest::Client,
    silence: Duration,
    permits: Arc<Semaphore>,
}

impl Transport {
    /// With the timeouts and the proxy of the properties whose names start with `prefix`.
    ///
    /// Without `tls`, the system's certificates are not loaded, which spares the first query some milliseconds.
    pub(crate) fn new(clients: &Clients, properties: &Properties, prefix: &str, tls: bool) -> Result<Self, String> {
        let connect = seconds(properties, &format!("{prefix}.connect-timeout"))?.unwrap_or(CONNECT_TIMEOUT);
        let silence = seconds(properties, &format!("{prefix}.request-timeout"))?.unwrap_or(SILENCE_TIMEOUT);
        let proxy = text(properties, &[&format!("{prefix}.proxy-uri")]);
        // On a redirect to another host only `Authorization` is dropped, and a store's tokens are in other headers too.
        let follows = prefix == "http";
        let (mut clients, key) =
            (clients.0.lock(), (std::process::id(), connect, proxy.map(str::to_owned), tls, follows));
        let client = clients.get(&key).cloned().map_or_else(|| client(connect, proxy, tls, follows), Ok)?;
        clients.insert(key, client.clone());
        Ok(Self { client, silence, permits: Arc::new(Semaphore::new(CONCURRENT_REQUESTS)) })
    }

    /// The answer to a request, if its status is one of success.
    pub(crate) async fn send(&self, request: &HttpRequest) -> Result<http::Response<Bytes>, Failure> {
        if request.uri().host().is_some_and(|host| METADATA_HOSTS.contains(&host)) {
            let answer = self.attempt(request, METADATA_TIMEOUT).await;
            return answer.map_err(|_| "no credentials were found".to_owned().into());
        }
        let (mut attempts, mut silences, mut pause) = (0, 0, FIRST_PAUSE);
        loop {
            let failure = match self.attempt(request, self.silence).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            attempts += 1;
            silences += u32::from(failure.nature == Nature::Silence);
            if failure.nature == Nature::Lasting || attempts == ATTEMPTS || silences == SILENCES {
                return Err(Failure { attempts, ..failure });
            }
            // Requests that failed together must not all return together.
            let jitter = RandomState::new().hash_one(Instant::now()) as f64 / u64::MAX as f64;
            sleep(pause.mul_f64(0.5 + jitter / 2.0)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn attempt(&self, request: &HttpRequest, silence: Duration) -> Result<http::Response<Bytes>, Failure> {
        let _permit = self.permits.acquire().await;
        let silent = |_| Failure::new(Nature::Silence, format_args!("the server was silent for {silence:?}"));
        let mut sent = self.client.request(request.method().clone(), request.uri().to_string());
        // `is_empty` has the wrong sign for an upload.
        if request.body().content_length() > 0 {
            sent = sent.body(reqwest::Body::wrap(request.body().clone()));
        }
        let sending = Duration::from_secs_f64(request.body().content_length() as f64 / SLOWEST_UPLOAD);
        let response = timeout(silence + sending, sent.headers(request.headers().clone()).send()).await;
        let mut response = response.map_err(silent)?.map_err(Failure::of_connection)?;
        let length = response.content_length().filter(|_| request.method() != Method::HEAD).unwrap_or(0);
        let mut body = Vec::with_capacity(length.min(TRUSTED_BODY_BYTES) as usize);
        while let Some(chunk) =
            timeout(silence, response.chunk()).await.map_err(silent)?.map_err(Failure::of_connection)?
        {
            if length.max((body.len() + chunk.len()) as u64) > MAX_BODY_BYTES as u64 {
                let why = format!("the server sends more than {} MiB at once, not the range", MAX_BODY_BYTES >> 20);
                return Err(why.into());
            }
            body.extend_from_slice(&chunk);
        }
        let mut answer = http::Response::new(Bytes::from(body));
        (*answer.status_mut(), *answer.headers_mut()) = (response.status(), std::mem::take(response.headers_mut()));
        let promised = content_range(answer.headers()).filter(|_| answer.status() == StatusCode::PARTIAL_CONTENT);
        match promised {
            _ if !answer.status().is_success() => Err(Failure::of_answer(&answer)),
            Some((range, _)) if range.end - range.start != answer.body().len() as u64 => {
                Err(Failure::new(Nature::Passing, "the server's answer is not as long as its range"))
            }
            _ => Ok(answer),
        }
    }
}

fn client(connect: Duration, proxy: Option<&str>, tls: bool, follows: bool) -> Result<reqwest::Client, String> {
    // HTTP/2 would put all requests on one connection, which stores throttle. Ranges are of the bytes as stored.
    let mut builder = reqwest::Client::builder().http1_only().no_gzip().referer(false).connect_timeout(connect);
    builder = builder.tls_built_in_root_certs(tls || proxy.is_some());
    if !follows {
        builder = builder.redirect(reqwest::redirect::Policy::none());
    }
    if let Some(proxy) = proxy {
        builder = builder.proxy(reqwest::Proxy::all(proxy).map_err(|_| "the proxy's URI is not valid")?);
    }
    builder.user_agent(concat!("nilas/", env!("CARGO_PKG_VERSION"))).build().map_err(|error| root_cause(&error))
}

pub(crate) fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The range that an answer holds, and the size of the whole.
pub(crate) fn content_range(headers: &HeaderMap) -> Option<(Range<u64>, u64)> {
    let (range, size) =
        header_text(headers, header::CONTENT_RANGE.as_str())?.strip_prefix("bytes ")?.split_once('/')?;
    let (first, last) = range.split_once('-')?;
    let (first, last, size): (u64, u64, u64) = (first.parse().ok()?, last.parse().ok()?, size.parse().ok()?);
    (first <= last && last < size).then(|| (first..last + 1, size))
}

impl fmt::Debug for Transport {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Transport")
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        Ok(self.send(&request).await?.map(Into::into))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}
