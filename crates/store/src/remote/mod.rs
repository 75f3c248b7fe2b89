//! Objects and folders on stores and web servers.
//!
//! A key is taken as it is written: `%2F` in a URL is those three characters. The calls here must run on the I/O
//! runtime. Each follows a bucket to its region, and renews credentials that are refused.

mod azure;
mod bucket;
mod failure;
mod read;
mod transport;
mod verbatim;
mod web;
mod write;

use std::fmt::{self, Debug};
use std::sync::Arc;

pub(crate) use bucket::Buckets;
use bucket::{Bucket, Store};
use failure::Failure;
use http::StatusCode;
use object_store::path::Path;
pub use read::{Contents, Fetched, Version, Wanted};
use verbatim::Verbatim;

use crate::location::{Location, Service};
use crate::properties::{merge, text};
use crate::{Error, ErrorKind, Result, Storage, redact};

/// Error codes with which S3 refuses credentials under a status of 400.
const REFUSING_CODES: [&str; 3] = ["ExpiredToken", "InvalidToken", "TokenRefreshRequired"];

/// Credentials may expire again between their renewal and their use, but not often.
const RENEWALS: usize = 2;

/// Stores allow keys of a quarter of this. `object_store` panics on one that is too long for a request.
const MAX_URL_BYTES: usize = 4096;

/// The properties that choose a server.
const SERVERS: [&str; 5] =
    ["s3.endpoint", "gcs.service.host", "adls.account-host", "adls.blob-storage-authority", "adls.account-name"];

/// A URL, with the storage by which it is reached.
#[derive(Clone)]
pub struct Object {
    storage: Storage,
    url: Arc<str>,
}

impl Object {
    pub(crate) fn new(storage: Storage, url: &str) -> Self {
        Self { storage, url: url.into() }
    }

    /// What tells it from an object with the same URL on another server.
    pub fn server(&self) -> String {
        SERVERS.map(|name| text(&self.storage.properties, &[name]).unwrap_or_default()).join(" ")
    }

    /// Runs `call` on the object's bucket, and again if the region or the credentials were wrong.
    async fn call<T, F>(&self, call: impl Fn(Arc<Bucket>) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        self.storage.allows(&self.url).map_err(str::to_owned)?;
        let (Storage { properties, vending, buckets, .. }, at) = (&self.storage, self.location()?);
        let (mut refused, mut renewals, mut moved) = (None, 0, false);
        loop {
            let grant = match vending {
                Some(vending) => Some(vending.grant(refused.as_ref()).await?),
                None => None,
            };
            let vended = grant.as_ref().and_then(|grant| grant.properties_for(&self.url));
            let properties = vended.map_or_else(|| properties.clone(), |vended| Arc::new(merge(properties, vended)));
            let bucket = buckets.get(at, &properties).await?;
            let failure = match call(bucket.clone()).await {
                Ok(done) => return Ok(done),
                Err(failure) => failure,
            };
            let aws = bucket.aws.as_ref();
            if let Some(region) = failure.region.as_deref().filter(|said| aws.is_some_and(|aws| aws.region != *said))
                && !std::mem::replace(&mut moved, true)
            {
                buckets.forget(at.authority, Some(region));
                continue;
            }
            if kind(&failure) != ErrorKind::Denied || renewals == RENEWALS {
                return Err(failure);
            }
            renewals += 1;
            match aws {
                _ if vended.is_some() => refused = grant,
                Some(aws) if aws.found_none => {
                    // The user may sign in before the next statement.
                    buckets.forget(at.authority, None);
                    return Err(failure.noting("no AWS credentials were found"));
                }
                Some(aws) if renewals == 1 && !aws.credentials.are_stated() => aws.credentials.refused().await,
                _ => return Err(failure),
            }
        }
    }

    /// The same, for what only an object store can do.
    async fn on_store<T, F>(&self, call: impl Fn(Arc<dyn Store>, Path) -> F) -> Result<T, Failure>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let odd = self.odd_key();
        let key = if odd.is_some() { Path::from(verbatim::STAND_IN) } else { self.key()? };
        self.call(|bucket| {
            let store = match odd {
                Some(odd) => Verbatim::new(bucket, odd).store(),
                None => bucket.store.clone().ok_or_else(|| "a web server's files can only be read".to_owned().into()),
            };
            let work = store.map(|store| call(store, key.clone()));
            async { Ok(work?.await?) }
        })
        .await
    }

    fn location(&self) -> Result<Location<'_>, Failure> {
        match Location::of(&self.url) {
            Some(at) if at.service == Service::Web || self.url.len() <= MAX_URL_BYTES => Ok(at),
            Some(_) => Err(format!("it is longer than the limit of {MAX_URL_BYTES} bytes").into()),
            None => Err("it is not the URL of a store".to_owned().into()),
        }
    }

    /// Its key, if only [`Verbatim`] can reach it. Any HTTP client resolves dots, which would lead to another object.
    fn odd_key(&self) -> Option<&str> {
        let Location { service, key, .. } = self.location().ok()?;
        let has_dots = || key.split('/').any(|part| matches!(part, "." | ".."));
        (service == Service::S3 && self.key().is_err() && !has_dots()).then_some(key)
    }

    fn key(&self) -> Result<Path, Failure> {
        let key = self.location()?.key;
        let why = "keys with an empty part, '.', '..' or a control character are not supported";
        Path::parse(key).ok().filter(|_| !key.starts_with('/')).ok_or_else(|| why.to_owned().into())
    }

    fn error(&self, verb: &'static str, failure: Failure) -> Error {
        Error::new(kind(&failure), verb, &self.url, failure)
    }
}

fn kind(failure: &Failure) -> ErrorKind {
    match failure.status {
        Some(StatusCode::NOT_FOUND) => ErrorKind::NotFound,
        Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => ErrorKind::Denied,
        _ if failure.code.as_deref().is_some_and(|code| REFUSING_CODES.contains(&code)) => ErrorKind::Denied,
        _ => ErrorKind::Other,
    }
}

impl Debug for Object {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("Object").field(&redact(&self.url)).finish()
    }
}
