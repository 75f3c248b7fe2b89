//! Credentials that a catalog hands out for parts of a store, and their renewal.
//!
//! However many requests find the credentials expired or refused, the vendor is asked once.

use std::fmt::{self, Debug};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::sync::Mutex;

use crate::{Properties, spawn_blocking, split_store};

/// The starts of the names of the properties that hold a time of expiry, in milliseconds.
const EXPIRIES: [&str; 3] =
    ["s3.session-token-expires-at-ms", "gcs.oauth2.token-expires-at", "adls.sas-token-expires-at-ms"];

/// Credentials are renewed this long before they expire, so that they outlast a request and its retries.
const MARGIN: Duration = Duration::from_secs(120);

/// Renewed credentials are kept at least this long, even if their expiry says that they are over.
const SHORTEST_USE: Duration = Duration::from_secs(1);

/// Credentials for the URLs that start with `prefix`.
#[derive(Clone)]
pub struct Vended {
    /// Of those that match a URL, the longest wins.
    pub prefix: String,
    /// They win over the storage's own.
    pub properties: Properties,
}

impl Debug for Vended {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Vended").field("prefix", &self.prefix).finish_non_exhaustive()
    }
}

/// A source of [`Vended`] credentials.
pub trait Vendor: Debug + Send + Sync {
    /// The present credentials. It may block. With `refresh`, the last ones expired or were refused.
    fn credentials(&self, refresh: bool) -> Result<Vec<Vended>, String>;
}

/// One answer of a vendor.
pub(crate) struct Grant {
    all: Vec<Vended>,
    renew_at: Option<SystemTime>,
}

impl Grant {
    fn new(all: Vec<Vended>, renewed: bool) -> Self {
        let properties = all.iter().flat_map(|vended| &vended.properties);
        let expiries = properties.filter(|(name, _)| EXPIRIES.iter().any(|start| name.starts_with(start)));
        let first = expiries.filter_map(|(_, millis)| millis.parse().ok()).min();
        let (now, shortest) = (SystemTime::now(), if renewed { SHORTEST_USE } else { Duration::ZERO });
        let renew_at = first.and_then(|millis| {
            let left = UNIX_EPOCH.checked_add(Duration::from_millis(millis))?.duration_since(now).unwrap_or_default();
            now.checked_add((left - MARGIN.min(left / 2)).max(shortest))
        });
        Self { all, renew_at }
    }

    fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|time| time <= SystemTime::now())
    }

    /// The properties with the longest prefix of `url`. `s3a` and `s3n` are `s3`.
    pub(crate) fn properties_for(&self, url: &str) -> Option<&Properties> {
        let normal = |url: &str| match split_store(url) {
            ("", rest) => rest.to_owned(),
            (store, rest) => format!("{store}:{rest}"),
        };
        let url = normal(url);
        let matching = self.all.iter().map(|vended| (normal(&vended.prefix), vended));
        let longest = matching.filter(|(prefix, _)| url.starts_with(prefix)).max_by_key(|(prefix, _)| prefix.len());
        longest.map(|(_, vended)| &vended.properties)
    }
}

/// A vendor, and its latest answer.
pub(crate) struct Vending {
    vendor: Arc<dyn Vendor>,
    latest: Mutex<Option<Arc<Grant>>>,
}

impl Vending {
    pub(crate) fn new(vendor: Arc<dyn Vendor>) -> Self {
        Self { vendor, latest: Mutex::default() }
    }

    /// Credentials that are not about to expire, and are not the `refused` ones.
    pub(crate) async fn grant(&self, refused: Option<&Arc<Grant>>) -> Result<Arc<Grant>, String> {
        let mut latest = self.latest.lock().await;
        let mut grant = match latest.clone() {
            Some(grant) => grant,
            None => self.ask(false).await?,
        };
        if grant.is_due() || refused.is_some_and(|refused| Arc::ptr_eq(refused, &grant)) {
            grant = self.ask(true).await?;
        }
        Ok(latest.insert(grant).clone())
    }

    async fn ask(&self, refresh: bool) -> Result<Arc<Grant>, String> {
        let vendor = self.vendor.clone();
        let all = spawn_blocking(move || vendor.credentials(refresh)).await;
        Ok(Arc::new(Grant::new(all.map_err(|why| format!("its catalog gave no credentials: {why}"))?, refresh)))
    }
}
