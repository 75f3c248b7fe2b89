//! The workers that a session knows, and the heartbeats that tell which of them are there.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use datafusion::error::Result;
use datafusion_distributed::GetWorkerInfoRequest;
use futures::future::{join_all, select_all};
use nilas_exec::shipping::Functions;
use parking_lot::Mutex;
use tonic::{Code, Status};
use url::Url;

use crate::channel::{Access, Channels, innermost, name};
use crate::failure::{Failure, cause, unavailable};

/// The longest time between heartbeats, and the longest that a query waits for a worker that was down before.
const BEAT: Duration = Duration::from_secs(1);

/// The workers of a session. As a rule of planning, it sends them what is large enough.
pub struct Cluster {
    pub(crate) workers: Vec<Url>,
    pub(crate) channels: Arc<Channels>,
    pub(crate) functions: Functions,
    /// Those that did not answer their last heartbeat.
    down: Mutex<HashSet<Url>>,
    notices: Mutex<Vec<String>>,
}

/// The workers that take part in an attempt.
pub(crate) struct Roll {
    pub(crate) workers: Vec<Url>,
    /// The most that any of them has.
    pub(crate) threads: usize,
}

enum Silence {
    Down(String),
    /// It is there, and will not work for this coordinator.
    Refused(String),
}

impl Cluster {
    /// Each address is `host:port`, or `https://host:port` for TLS. No worker is contacted before a query needs it.
    pub fn new(addresses: &[String], access: Access, functions: Functions) -> Result<Self, String> {
        let workers = addresses.iter().map(|address| url(address)).collect::<Result<Vec<_>, _>>()?;
        let mut seen = HashSet::new();
        if let Some(twice) = workers.iter().find(|worker| !seen.insert(name(worker))) {
            return Err(format!("the worker {} is named twice", name(twice)));
        }
        if let Some(plain) = workers.iter().find(|worker| access.authorities.is_some() && worker.scheme() != "https") {
            return Err(format!("a certificate authority is given, so name the worker https://{}", name(plain)));
        }
        let channels = Arc::new(Channels::new(access)?);
        Ok(Self { workers, channels, functions, down: Mutex::default(), notices: Mutex::default() })
    }

    /// The workers that have gone missing since the last call.
    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.notices.lock())
    }

    /// Those that answer now. Fails if none does, or if one refuses: that is a mistake in the setup, and will last.
    pub(crate) async fn roll(self: Arc<Self>, timeout: Duration) -> Result<Roll> {
        let patience = |worker| if self.down.lock().contains(worker) { timeout.min(BEAT) } else { timeout };
        let answers = join_all(self.workers.iter().map(|worker| self.heartbeat(worker, patience(worker)))).await;
        let (mut roll, mut reasons) = (Roll { workers: Vec::new(), threads: 1 }, Vec::new());
        for (worker, answer) in self.workers.iter().zip(answers) {
            match answer {
                Ok(threads) => {
                    roll.workers.push(worker.clone());
                    roll.threads = roll.threads.max(threads);
                }
                Err(Silence::Down(why)) => reasons.push(why),
                Err(Silence::Refused(why)) => return Err(unavailable(why)),
            }
        }
        match roll.workers.is_empty() {
            true => Err(unavailable(format_args!("no worker can be reached: {}", reasons.join("; ")))),
            false => Ok(roll),
        }
    }

    /// Ends, with the reason, once one of `workers` misses a heartbeat. There must be at least one.
    pub(crate) async fn watch(self: Arc<Self>, workers: Vec<Url>, timeout: Duration) -> String {
        let cluster = &self;
        let watch = |worker| {
            Box::pin(async move {
                loop {
                    tokio::time::sleep(timeout.min(BEAT)).await;
                    if let Err(Silence::Down(why) | Silence::Refused(why)) = cluster.heartbeat(worker, timeout).await {
                        return why;
                    }
                }
            })
        };
        select_all(workers.iter().map(watch)).await.0
    }

    /// The worker's number of threads.
    async fn heartbeat(&self, worker: &Url, timeout: Duration) -> Result<usize, Silence> {
        let ask = async { self.channels.client(worker).await?.get_worker_info(GetWorkerInfoRequest {}).await };
        let named = |why: String| format!("worker {}: {why}", name(worker));
        let why = match tokio::time::timeout(timeout, ask).await {
            Ok(Ok(answer)) => {
                self.down.lock().remove(worker);
                return Ok(answer.version.rsplit(' ').next().and_then(|threads| threads.parse().ok()).unwrap_or(1));
            }
            Ok(Err(error)) => match cause::<Status>(&error) {
                Some(status) if matches!(status.code(), Code::Unauthenticated | Code::FailedPrecondition) => {
                    return Err(Silence::Refused(named(status.message().to_owned())));
                }
                Some(status) if status.code() == Code::Unimplemented => {
                    return Err(Silence::Refused(named("it is not a nilas worker".to_owned())));
                }
                Some(status) => named(innermost(status)),
                None => match Failure::from(error) {
                    Failure::Lost(why) => why,
                    Failure::Query(error) => named(error.to_string()),
                },
            },
            Err(_) => named(format!("it did not answer in {} ms", timeout.as_millis())),
        };
        if self.down.lock().insert(worker.clone()) {
            let mut notices = self.notices.lock();
            // No one may be asking for them.
            if notices.len() < self.workers.len() {
                notices.push(format!("{why}; queries go on without it"));
            }
        }
        Err(Silence::Down(why))
    }
}

/// The error does not repeat the address, which may have been given with a password.
fn url(address: &str) -> Result<Url, String> {
    let whole = if address.contains("://") { address.to_owned() } else { format!("http://{address}") };
    let has_port = address.trim_end_matches('/').rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let is_plain = |url: &Url| {
        let is_bare = url.username().is_empty() && url.password().is_none() && url[url::Position::BeforePath..] == *"/";
        has_port && is_bare && matches!(url.scheme(), "http" | "https")
    };
    let url = Url::parse(&whole).ok().filter(is_plain);
    url.ok_or_else(|| "a worker's address is HOST:PORT, or https://HOST:PORT for TLS".to_owned())
}

impl fmt::Debug for Cluster {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_list().entries(self.workers.iter().map(name)).finish()
    }
}
