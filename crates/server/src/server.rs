//! Listens until it is asked to stop, and then lets the running statements finish.

use std::error::Error;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use nilas::Session;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;
use tonic::server::NamedService;
use tonic::transport::{Identity, Server, ServerTlsConfig};
use tonic_health::ServingStatus;
use tonic_health::server::health_reporter;

use crate::config::{Config, Tls};
use crate::gate::Gate;
use crate::service::Flight;
use crate::{connection, log};

/// How often a silent connection is pinged, and how long the answer may take. A peer that vanishes without closing
/// its connection is found in their sum.
const PING_EVERY: Duration = Duration::from_secs(30);
const PING_TIMEOUT: Duration = Duration::from_secs(30);

const TLS_HANDSHAKE: Duration = Duration::from_secs(10);

/// The calls that one connection may have open. Further ones wait at the client.
const CALLS_A_CONNECTION: u32 = 256;

/// How often idle clients are looked for.
const SWEEP_EVERY: Duration = Duration::from_secs(1);

/// The time for the errors of halted statements to reach their clients.
const FAREWELL: Duration = Duration::from_secs(1);

/// The names that the health service answers for: the whole server, and Flight.
const SERVICES: [&str; 2] = ["", Gate::NAME];

/// Serves the tables and catalogs of `session` until `stop` is ready and the statements of that moment have ended.
///
/// The engine runs on `workers`, and the network on the runtime that awaits this, which should be another.
pub async fn serve(
    session: Session,
    workers: Handle,
    config: Config,
    stop: impl Future<Output = ()>,
) -> Result<(), String> {
    config.check()?;
    let exposed = !config.is_local() && config.tls.is_none();
    let Config { listen, credentials, tls, writable, limits } = config;
    let (encrypted, mut transport) = (tls.is_some(), transport(tls)?);
    for notice in session.take_notices() {
        log::event("notice", json!({ "message": notice }));
    }
    let flight = Arc::new(Flight::new(session, workers, writable, limits).map_err(|error| error.message().to_owned())?);
    let (mut health, health_service) = health_reporter();
    for name in SERVICES {
        health.set_service_status(name, ServingStatus::Serving).await;
    }
    let cannot_listen = |error| format!("cannot listen on {listen}: {error}");
    let listener = TcpListener::bind(listen).await.map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;
    log::event("listening", json!({ "address": address.to_string(), "port": address.port(), "tls": encrypted }));
    if exposed {
        log::event(
            "notice",
            json!({ "message": "without TLS, credentials and results cross the network in the clear" }),
        );
    }

    let closing = CancellationToken::new();
    let router = transport.add_service(health_service).add_service(Gate::new(credentials, Arc::clone(&flight)));
    let served = router.serve_with_incoming_shutdown(connection::accept(listener), closing.cancelled());
    let steered = async {
        let mut stop = pin!(stop);
        while timeout_at(Instant::now() + SWEEP_EVERY, &mut stop).await.is_err() {
            flight.clients.forget_idle();
        }
        let (queues, deadline) = ([&flight.queries.queue, &flight.lookups], Instant::now() + limits.drain_timeout);
        queues.iter().for_each(|queue| queue.close());
        for name in SERVICES {
            health.set_service_status(name, ServingStatus::NotServing).await;
        }
        log::event("draining", json!({}));
        // Connections stay open meanwhile, as a planned statement needs one more call to be fetched.
        for queue in queues {
            if timeout_at(deadline, queue.emptied()).await.is_err() {
                queue.halt();
            }
        }
        // This ends the calls that watch the server's health.
        for name in SERVICES {
            health.clear_service_status(name).await;
        }
        closing.cancel();
        // Slow readers may still have the end of a result on its way.
        sleep(deadline.saturating_duration_since(Instant::now()).max(FAREWELL)).await;
    };
    tokio::select! {
        result = served => result.map_err(|error| format!("the server failed: {}", causes(&error)))?,
        () = steered => {}
    }
    log::event("stopped", json!({}));
    Ok(())
}

pub(crate) fn transport(tls: Option<Tls>) -> Result<Server, String> {
    let server = Server::builder()
        .max_concurrent_streams(CALLS_A_CONNECTION)
        .http2_keepalive_interval(Some(PING_EVERY))
        .http2_keepalive_timeout(Some(PING_TIMEOUT));
    let Some(Tls { certificate, key }) = tls else { return Ok(server) };
    let config = ServerTlsConfig::new().identity(Identity::from_pem(certificate, key)).timeout(TLS_HANDSHAKE);
    server.tls_config(config).map_err(|error| format!("cannot use the TLS certificate and key: {}", causes(&error)))
}

/// What lies behind one of tonic's errors, which itself says only "transport error".
pub(crate) fn causes(error: &dyn Error) -> String {
    error.source().unwrap_or(error).to_string()
}
