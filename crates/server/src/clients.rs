//! The clients: each has a guest session and prepared statements of its own.
//!
//! A client outlives its connection, as gRPC reconnects without telling its user. Once it is forgotten, its calls
//! fail: they never go on with other settings than those it made.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use nilas::Session;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::config::Limits;
use crate::connection::Connection;
use crate::prepared::Statements;
use crate::types::Driver;

/// A random number that names a client or a running query. Whoever knows it may use what it names.
pub(crate) type Key = u128;

pub(crate) struct Client {
    pub(crate) key: Key,
    /// Stands for the client in the log, where its key must not.
    pub(crate) number: u64,
    pub(crate) session: Session,
    pub(crate) statements: Mutex<Statements>,
    /// When its last call ended, and whether that call's connection has closed.
    last: Mutex<(Instant, CancellationToken)>,
}

/// Who makes a call. The client is in use for as long as this lives.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) client: Arc<Client>,
    pub(crate) connection: Arc<Connection>,
    pub(crate) driver: Driver,
}

impl Drop for Caller {
    fn drop(&mut self) {
        *self.client.last.lock() = (Instant::now(), self.connection.closed.clone());
    }
}

pub(crate) struct Clients {
    host: Session,
    writable: bool,
    limits: Limits,
    known: Mutex<HashMap<Key, Arc<Client>>>,
    admitted: AtomicU64,
}

impl Clients {
    pub(crate) fn new(host: Session, writable: bool, limits: Limits) -> Self {
        Self { host, writable, limits, known: Mutex::default(), admitted: AtomicU64::new(0) }
    }

    pub(crate) fn find(&self, key: Key) -> Result<Arc<Client>, Status> {
        let found = self.known.lock().get(&key).cloned();
        found.ok_or_else(|| Status::unauthenticated("the session has ended, and its settings are gone: connect again"))
    }

    /// A new client. At the limit, it takes the place of the one that has been without a connection for longest.
    pub(crate) fn admit(&self, connection: &Connection) -> Result<Arc<Client>, Status> {
        let mut known = self.known.lock();
        if known.len() >= self.limits.clients {
            let gone = known.values().filter(|client| !in_use(client) && client.last.lock().1.is_cancelled());
            let oldest = gone.min_by_key(|client| client.last.lock().0).map(|client| client.key);
            let full = || format!("the server has its limit of {} clients: try again later", self.limits.clients);
            known.remove(&oldest.ok_or_else(|| Status::resource_exhausted(full()))?);
        }
        let client = Arc::new(Client {
            key: rand::random(),
            number: self.admitted.fetch_add(1, Ordering::Relaxed) + 1,
            session: self.host.guest(self.writable),
            statements: Mutex::new(Statements::new(self.limits.statements)),
            last: Mutex::new((Instant::now(), connection.closed.clone())),
        });
        known.insert(client.key, Arc::clone(&client));
        Ok(client)
    }

    pub(crate) fn forget(&self, key: Key) {
        self.known.lock().remove(&key);
    }

    pub(crate) fn forget_idle(&self) {
        self.known
            .lock()
            .retain(|_, client| in_use(client) || client.last.lock().0.elapsed() < self.limits.idle_timeout);
    }
}

/// Whether a call or a query holds the client, besides the map of known ones.
fn in_use(client: &Arc<Client>) -> bool {
    Arc::strong_count(client) > 1
}
