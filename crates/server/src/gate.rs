//! Checks a call's credentials and finds its client, before any of its body is read.
//!
//! A client is named by its key, which each answer to a call without it offers in two ways: as a cookie, which the
//! JDBC driver returns, and as a bearer token, which the ADBC driver returns. Callers that return neither are one
//! client for each connection.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use arrow_flight::flight_service_server::FlightServiceServer;
use serde_json::json;
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::http::header::{AUTHORIZATION, COOKIE, SET_COOKIE, USER_AGENT};
use tonic::codegen::http::{HeaderMap, HeaderValue, Request, Response};
use tonic::codegen::{BoxFuture, Service};
use tonic::server::NamedService;
use tonic::transport::server::TlsConnectInfo;

use crate::clients::{Caller, Client, Key};
use crate::connection::Connection;
use crate::credentials::{Credentials, bearer};
use crate::log;
use crate::service::Flight;
use crate::types::Driver;

const KEY_COOKIE: &str = "arrow_flight_session_id=";

/// Tells a client's key from the server's token.
const KEY_TOKEN: &str = "nilas-session-";

#[derive(Clone)]
pub(crate) struct Gate {
    credentials: Arc<Credentials>,
    flight: Arc<Flight>,
    inner: FlightServiceServer<Flight>,
}

impl Gate {
    pub(crate) fn new(credentials: Credentials, flight: Arc<Flight>) -> Self {
        let inner = FlightServiceServer::from_arc(Arc::clone(&flight));
        let inner = inner.max_decoding_message_size(flight.limits.message_bytes);
        Self { credentials: Arc::new(credentials), flight, inner }
    }

    /// The client, and whether the call named it.
    fn client(&self, request: &Request<Body>, connection: &Connection) -> Result<(Arc<Client>, bool), Status> {
        let clients = &self.flight.clients;
        let authorization = request.headers().get(AUTHORIZATION).and_then(|header| header.to_str().ok());
        if let Some(key) = authorization.and_then(bearer).and_then(|token| key_after(token, KEY_TOKEN)) {
            return Ok((clients.find(key)?, true));
        }
        if !self.credentials.admit(authorization) {
            return Err(Status::unauthenticated(match authorization {
                Some(_) => "the token or password is wrong",
                None => "this server needs a token or a password",
            }));
        }
        if let Some(key) = key_in_cookies(request.headers()) {
            return Ok((clients.find(key)?, true));
        }
        if request.uri().path().ends_with("/Handshake") {
            return Ok((clients.admit(connection)?, false));
        }
        let mut own = connection.client.lock();
        let client = own.map_or_else(|| clients.admit(connection), |key| clients.find(key))?;
        *own = Some(client.key);
        Ok((client, false))
    }

    /// Gives the call its [`Caller`]. Returns the key that the answer should offer, if any.
    fn admit(&self, request: &mut Request<Body>) -> Result<Option<Key>, Status> {
        let extensions = request.extensions();
        let encrypted = extensions.get::<TlsConnectInfo<Arc<Connection>>>().map(TlsConnectInfo::get_ref);
        let connection = encrypted.or(extensions.get()).cloned();
        let connection = connection.ok_or_else(|| Status::internal("the call has no connection"))?;
        let (client, named) = self.client(request, &connection).inspect_err(|refusal| {
            log::event("refused", json!({ "peer": connection.peer.to_string(), "message": refusal.message() }));
        })?;
        let offer = (!named).then_some(client.key);
        let driver = Driver::of(request.headers().get(USER_AGENT).and_then(|agent| agent.to_str().ok()));
        request.extensions_mut().insert(Caller { client, connection, driver });
        Ok(offer)
    }
}

fn key_after(text: &str, prefix: &str) -> Option<Key> {
    Key::from_str_radix(text.strip_prefix(prefix)?, 16).ok()
}

fn key_in_cookies(headers: &HeaderMap) -> Option<Key> {
    let headers = headers.get_all(COOKIE).iter().filter_map(|header| header.to_str().ok());
    headers.flat_map(|header| header.split(';')).find_map(|cookie| key_after(cookie.trim(), KEY_COOKIE))
}

fn offer(key: Key, headers: &mut HeaderMap) {
    let offers =
        [(SET_COOKIE, format!("{KEY_COOKIE}{key:032x}")), (AUTHORIZATION, format!("Bearer {KEY_TOKEN}{key:032x}"))];
    headers.extend(offers.into_iter().filter_map(|(name, value)| Some((name, HeaderValue::try_from(value).ok()?))));
}

impl NamedService for Gate {
    const NAME: &'static str = <FlightServiceServer<Flight> as NamedService>::NAME;
}

impl Service<Request<Body>> for Gate {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Response<Body>, Infallible>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Service::<Request<Body>>::poll_ready(&mut self.inner, context)
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let key = match self.admit(&mut request) {
            Ok(key) => key,
            Err(refusal) => return Box::pin(async { Ok(refusal.into_http()) }),
        };
        let answer = self.inner.call(request);
        Box::pin(async move {
            let mut response = answer.await?;
            if let Some(key) = key {
                offer(key, response.headers_mut());
            }
            Ok(response)
        })
    }
}
