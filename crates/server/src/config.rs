//! What a server is told when it starts, and the one combination that it refuses.

use std::net::SocketAddr;
use std::time::Duration;

use crate::credentials::Credentials;

/// Where a server listens, whom it lets in, and what they may use.
pub struct Config {
    /// The address. Port 0 takes any free port, which the log then names.
    pub listen: SocketAddr,
    /// What a client must present.
    pub credentials: Credentials,
    /// The server's identity, if connections are encrypted.
    pub tls: Option<Tls>,
    /// Whether clients may create and drop shared tables.
    pub writable: bool,
    /// How much clients may ask for.
    pub limits: Limits,
}

/// A server's identity, in PEM.
pub struct Tls {
    /// Its certificate, followed by any intermediate ones.
    pub certificate: Vec<u8>,
    /// Its private key.
    pub key: Vec<u8>,
}

/// The bounds on what clients hold and wait for.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The statements that run at once.
    pub queries: usize,
    /// The statements that wait for their turn.
    pub queued: usize,
    /// From a statement's arrival to its last row.
    pub query_timeout: Duration,
    /// The clients whose settings are kept.
    pub clients: usize,
    /// How long a client's settings are kept after its last call.
    pub idle_timeout: Duration,
    /// The prepared statements of one client.
    pub statements: usize,
    /// The bytes of one message from a client, and of the parameters of one statement.
    pub message_bytes: usize,
    /// How long running statements may go on once the server is asked to stop.
    pub drain_timeout: Duration,
}

impl Config {
    /// Refuses to let other machines in without credentials.
    pub fn check(&self) -> Result<(), String> {
        if self.is_local() || self.credentials.are_demanded() {
            return Ok(());
        }
        Err(format!("{} is not a loopback address, so it needs a token or a password", self.listen.ip()))
    }

    pub(crate) fn is_local(&self) -> bool {
        is_loopback(self.listen)
    }
}

pub(crate) fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}
