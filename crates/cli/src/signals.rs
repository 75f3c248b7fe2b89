//! The signals that ask the process to end.

use tokio::signal::unix::{Signal, SignalKind, signal};

pub(crate) struct Ends(Signal, Signal);

impl Ends {
    pub(crate) fn new() -> std::io::Result<Self> {
        Ok(Self(signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?))
    }

    pub(crate) async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}
