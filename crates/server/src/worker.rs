//! Serves a cluster's worker, behind the same credentials, TLS and log as Flight SQL.

use std::net::SocketAddr;

use nilas_cluster::Worker;
use serde_json::json;
use tokio::net::TcpListener;
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Status};

use crate::config::{Tls, is_loopback};
use crate::credentials::{Credentials, Secret};
use crate::server::{causes, transport};
use crate::{connection, log};

/// A cancelled query resets many calls at once. Beyond this many, the connection is closed, with other queries on it.
const MAX_CANCELLED: usize = 4096;

/// Answers coordinators and other workers until it fails or is dropped.
pub async fn work(worker: Worker, listen: SocketAddr, token: Option<Secret>, tls: Option<Tls>) -> Result<(), String> {
    let (credentials, encrypted) = (std::sync::Arc::new(Credentials { token, password: None }), tls.is_some());
    if !is_loopback(listen) && !credentials.are_demanded() {
        return Err(format!(
            "{} is not a loopback address, so it needs a token: give --token-file, or set NILAS_WORKER_TOKEN",
            listen.ip()
        ));
    }
    // Each task holds calls open until its query ends, so one that had to wait for its turn would wait for ever.
    let mut transport =
        transport(tls)?.max_concurrent_streams(None).http2_max_pending_accept_reset_streams(Some(MAX_CANCELLED));
    let cannot_listen = |error| format!("cannot listen on {listen}: {error}");
    let listener = TcpListener::bind(listen).await.map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;
    log::event("listening", json!({ "address": address.to_string(), "port": address.port(), "tls": encrypted }));
    if !is_loopback(listen) && !encrypted {
        log::event("notice", json!({ "message": "without TLS, the token and rows cross the network in the clear" }));
    }
    let admit = move |call: Request<()>| {
        let header = call.metadata().get("authorization").and_then(|header| header.to_str().ok());
        if credentials.admit(header) {
            return Ok(call);
        }
        let why = if header.is_some() { "the token is wrong" } else { "it needs a token" };
        log::event("refused", json!({ "message": why }));
        Err(Status::unauthenticated(why))
    };
    let served =
        transport.add_service(InterceptedService::new(worker, admit)).serve_with_incoming(connection::accept(listener));
    served.await.map_err(|error| format!("the worker failed: {}", causes(&error)))
}
