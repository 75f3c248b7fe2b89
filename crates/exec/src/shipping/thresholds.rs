//! The settings that say when a query goes to workers, and how long they are waited for.

use datafusion::common::config::{ConfigEntry, ConfigOptions};
use datafusion::common::plan_err;
use datafusion::error::Result;

use crate::settings::Settings;

/// Each setting's name, least value and description.
const SETTINGS: [(&str, u64, &str); 3] = [
    ("local_bytes", 0, "A query that reads files of fewer bytes than this is not sent to workers."),
    ("broadcast_bytes", 0, "A join's build side of up to about this many bytes is copied to every worker."),
    ("worker_timeout_ms", 100, "A worker that does not answer in this many milliseconds is given up."),
];

/// The values of those settings.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    /// A query whose files hold fewer bytes stays on the coordinator.
    pub local_bytes: u64,
    /// The largest build side that is copied to every worker rather than shuffled.
    pub broadcast_bytes: u64,
    /// How long a worker may take to answer a heartbeat.
    pub worker_timeout_ms: u64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { local_bytes: 256 << 20, broadcast_bytes: 64 << 20, worker_timeout_ms: 10_000 }
    }
}

impl Thresholds {
    /// As a session has set them.
    pub fn of(options: &ConfigOptions) -> Self {
        options.extensions.get::<Settings>().map(|settings| settings.1).unwrap_or_default()
    }

    fn values(&mut self) -> [&mut u64; SETTINGS.len()] {
        [&mut self.local_bytes, &mut self.broadcast_bytes, &mut self.worker_timeout_ms]
    }

    pub(crate) fn names() -> [&'static str; SETTINGS.len()] {
        SETTINGS.map(|(name, ..)| name)
    }

    /// `None` unless `key` names one of them.
    pub(crate) fn set(&mut self, key: &str, text: &str) -> Option<Result<()>> {
        let mut all = SETTINGS.into_iter().zip(self.values());
        let ((name, least, _), value) = all.find(|((name, ..), _)| name.eq_ignore_ascii_case(key))?;
        let Some(number) = text.parse().ok().filter(|&number| number >= least) else {
            return Some(plan_err!("nilas.{name} is a whole number from {least} on, not '{text}'"));
        };
        *value = number;
        Some(Ok(()))
    }

    pub(crate) fn entries(mut self) -> Vec<ConfigEntry> {
        let entry = |((name, _, description), value): ((&str, u64, &'static str), &mut u64)| ConfigEntry {
            key: format!("nilas.{name}"),
            value: Some(value.to_string()),
            description,
        };
        SETTINGS.into_iter().zip(self.values()).map(entry).collect()
    }
}
