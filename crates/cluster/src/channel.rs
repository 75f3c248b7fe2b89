//! Connections to workers. Each call carries the version and the token.
//!
//! They live on the I/O runtime, so that busy queries cannot keep them from answering pings.

use std::collections::HashMap;
use std::error::Error;
use std::task::{Context, Poll};
use std::time::Duration;

use datafusion::error::Result;
use datafusion_distributed::WorkerChannel;
use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue, Request};
use parking_lot::Mutex;
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::Service;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use url::{Position, Url};

use crate::VERSION;
use crate::failure::lost;

pub(crate) const VERSION_HEADER: &str = "nilas-version";

/// The worker that is called, by the name that the caller has for it.
pub(crate) const NAME_HEADER: &str = "nilas-worker";

/// A peer that vanishes without closing its connection is found in twice this. The coordinator's heartbeats are quicker.
const PING: Duration = Duration::from_secs(30);

/// A stream that no one reads holds this much of its connection's window, which is as large as HTTP/2 allows.
const STREAM_WINDOW: u32 = 4 << 20;
const CONNECTION_WINDOW: u32 = (1 << 31) - 1;

/// What a caller shows to workers, and expects of them.
#[derive(Clone, Default)]
pub struct Access {
    /// The cluster's token.
    pub token: Option<String>,
    /// The authorities to trust for TLS, in PEM, in place of the system's.
    pub authorities: Option<Vec<u8>>,
}

/// One connection to each worker that has been called.
pub(crate) struct Channels {
    headers: HeaderMap,
    authorities: Option<Certificate>,
    open: Mutex<HashMap<Url, Signed>>,
}

/// A worker's host and port.
pub(crate) fn name(worker: &Url) -> String {
    format!("{}:{}", &worker[Position::BeforeHost..Position::AfterHost], worker.port_or_known_default().unwrap_or(0))
}

impl Channels {
    pub(crate) fn new(Access { token, authorities }: Access) -> Result<Self, String> {
        let mut headers = HeaderMap::new();
        headers.insert(VERSION_HEADER, HeaderValue::from_static(VERSION));
        if let Some(token) = token {
            let is_plain = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
            let header = HeaderValue::try_from(format!("Bearer {token}")).ok().filter(|_| is_plain);
            let mut header =
                header.ok_or("the workers' token must be printable ASCII without spaces, and not empty")?;
            header.set_sensitive(true);
            headers.insert(AUTHORIZATION, header);
        }
        if authorities.as_ref().is_some_and(|pem| !String::from_utf8_lossy(pem).contains("BEGIN CERTIFICATE")) {
            return Err("the workers' certificate authority is not a certificate in PEM".to_owned());
        }
        Ok(Self { headers, authorities: authorities.map(Certificate::from_pem), open: Mutex::default() })
    }

    /// It connects with its first call, and again whenever it must.
    pub(crate) async fn client(&self, worker: &Url) -> Result<Box<dyn WorkerChannel>> {
        let known = self.open.lock().get(worker).cloned();
        let signed = match known {
            Some(signed) => signed,
            None => {
                let endpoint = self.endpoint(worker).map_err(|error| lost(&name(worker), innermost(&error)))?;
                let channel = nilas_store::spawn(async move { endpoint.connect_lazy() }).await;
                let mut headers = self.headers.clone();
                headers.extend(name(worker).try_into().map(|name| (http::HeaderName::from_static(NAME_HEADER), name)));
                self.open.lock().entry(worker.clone()).or_insert(Signed { channel, headers }).clone()
            }
        };
        Ok(create_worker_client(BoxCloneSyncChannel::new(signed)))
    }

    fn endpoint(&self, worker: &Url) -> Result<Endpoint, tonic::transport::Error> {
        let endpoint = Endpoint::from_shared(worker.to_string())?
            .connect_timeout(PING)
            .http2_keep_alive_interval(PING)
            .keep_alive_timeout(PING)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW);
        let tls = ClientTlsConfig::new().domain_name(worker.host_str().unwrap_or_default().trim_matches(['[', ']']));
        match &self.authorities {
            _ if worker.scheme() != "https" => Ok(endpoint),
            Some(authorities) => endpoint.tls_config(tls.ca_certificate(authorities.clone())),
            None => endpoint.tls_config(tls.with_native_roots()),
        }
    }
}

/// The outer errors of a connection say only that it failed.
pub(crate) fn innermost(error: &(dyn Error + 'static)) -> String {
    let last = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    last.downcast_ref::<Status>().map_or_else(|| last.to_string(), |status| status.message().to_owned())
}

#[derive(Clone)]
struct Signed {
    channel: Channel,
    headers: HeaderMap,
}

impl Service<Request<Body>> for Signed {
    type Response = <Channel as Service<Request<Body>>>::Response;
    type Error = tonic::transport::Error;
    type Future = <Channel as Service<Request<Body>>>::Future;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), Self::Error>> {
        self.channel.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        request.headers_mut().extend(self.headers.clone());
        self.channel.call(request)
    }
}
