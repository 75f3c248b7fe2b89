//! Reads ranges of an object, and lists folders. Every answer says which version of the object it came from.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::TryStreamExt;
use http::StatusCode;
use object_store::{GetOptions, GetRange, ObjectMeta};

use super::failure::Failure;
use super::{Object, web};
use crate::location::Service;
use crate::{Error, ErrorKind, Result};

/// The bytes to read: at least one.
#[derive(Clone, Debug)]
pub enum Wanted {
    /// Those of a range that the object has.
    Range(Range<u64>),
    /// The last so many, or all of a shorter object.
    Last(u64),
}

/// What tells one content of an object from the next.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    /// Its length in bytes.
    pub size: u64,
    /// Its entity tag, or else its time of change. Some web servers give neither.
    pub tag: Arc<str>,
}

/// Some bytes of an object.
#[derive(Clone)]
pub struct Fetched {
    /// The offset of the first.
    pub start: u64,
    /// The bytes.
    pub bytes: Bytes,
    /// The version that they are of.
    pub version: Version,
}

impl Fetched {
    /// The bytes of the object in `range`, if all are here.
    pub fn slice(&self, range: &Range<u64>) -> Option<Bytes> {
        let (start, end) = (range.start.checked_sub(self.start)?, range.end.checked_sub(self.start)?);
        (start <= end && end <= self.bytes.len() as u64).then(|| self.bytes.slice(start as usize..end as usize))
    }
}

/// What a folder holds, by paths from it, sorted.
#[derive(Debug, Default)]
pub struct Contents {
    /// The objects, each with its size.
    pub files: Vec<(String, u64)>,
    /// The folders in it. A deep listing names none.
    pub folders: Vec<String>,
}

impl Object {
    /// The `wanted` bytes. It may be more, and is something else if the object ends before them.
    pub async fn get(&self, wanted: Wanted) -> Result<Fetched> {
        self.try_get(wanted).await.map_err(|failure| self.error("read", failure))
    }

    /// The bytes in `range` that the object has, and perhaps more, if it is at the version of its `first` answer.
    ///
    /// The request does not wait for that answer.
    pub async fn get_of(&self, first: impl Future<Output = Result<Fetched>>, range: Range<u64>) -> Result<Fetched> {
        let fetched = self.get(Wanted::Range(range.clone())).await?;
        let version = first.await?.version;
        let held = range.start..range.end.min(version.size);
        let why = match fetched.slice(&held) {
            _ if fetched.version != version => "it changed while it was read",
            None if !held.is_empty() => "the server sent another range than it was asked for",
            _ => return Ok(fetched),
        };
        Err(Error::new(ErrorKind::Other, "read", &self.url, why))
    }

    async fn try_get(&self, wanted: Wanted) -> Result<Fetched, Failure> {
        let service = self.location()?.service;
        if service == Service::Web {
            let get = |wanted| self.call(move |bucket| async move { web::get(&bucket, &self.url, wanted).await });
            return match get(Some(&wanted)).await {
                Err(failure) if failure.is(StatusCode::RANGE_NOT_SATISFIABLE) => get(None).await,
                fetched => fetched,
            };
        }
        let range = match wanted {
            Wanted::Range(range) => GetRange::Bounded(range),
            // Azure cannot count from the end.
            Wanted::Last(bytes) if service == Service::Azure => {
                let size = self.head().await?.version.size;
                GetRange::Bounded(size.saturating_sub(bytes)..size.max(1))
            }
            Wanted::Last(bytes) => GetRange::Suffix(bytes),
        };
        match self.get_with(GetOptions::new().with_range(Some(range))).await {
            Err(failure) if failure.is(StatusCode::RANGE_NOT_SATISFIABLE) => self.head().await,
            // Stores differ in how they answer for an empty object, and some answers fit no range.
            Err(failure) if failure.attempts == 0 => {
                self.head().await.ok().filter(|head| head.version.size == 0).ok_or(failure)
            }
            fetched => fetched,
        }
    }

    async fn head(&self) -> Result<Fetched, Failure> {
        self.get_with(GetOptions::new().with_head(true)).await
    }

    pub(super) async fn get_with(&self, options: GetOptions) -> Result<Fetched, Failure> {
        let options = &options;
        self.on_store(|store, key| async move {
            let answer = store.get_opts(&key, options.clone()).await?;
            let tag = answer.meta.e_tag.clone().unwrap_or_else(|| answer.meta.last_modified.to_string());
            let (start, version) = (answer.range.start, Version { size: answer.meta.size, tag: tag.into() });
            Ok(Fetched { start, bytes: answer.bytes().await?, version })
        })
        .await
    }

    /// What lies in the folder at this URL, or with `deep`, all objects below it. A missing folder is empty.
    pub async fn list(&self, deep: bool) -> Result<Contents> {
        self.key().map_err(|why| Error::new(ErrorKind::Unsupported, "list", &self.url, why))?;
        let listed = self.on_store(|store, key| async move {
            let (objects, folders): (Vec<ObjectMeta>, _) = match deep {
                true => (store.list(Some(&key)).try_collect().await?, Vec::new()),
                false => store.list_with_delimiter(Some(&key)).await.map(|all| (all.objects, all.common_prefixes))?,
            };
            let start = if key.is_root() { String::new() } else { format!("{key}/") };
            let below = |path: &str| path.strip_prefix(&start).map(str::to_owned);
            let files = objects.iter().filter_map(|object| Some((below(object.location.as_ref())?, object.size)));
            let folders = folders.iter().filter_map(|folder| below(folder.as_ref()));
            Ok(Contents { files: files.collect(), folders: folders.collect() })
        });
        Ok(listed.await.map_err(|failure| self.error("list", failure))?.tidied())
    }
}

impl Contents {
    /// Sorted, and without the empty objects that some tools leave to mark a folder.
    fn tidied(mut self) -> Self {
        let parents = self.files.iter().flat_map(|(path, _)| path.match_indices('/').map(|(at, _)| &path[..at]));
        let folders: HashSet<&str> = parents.chain(self.folders.iter().map(String::as_str)).collect();
        // A marker's key ends in a slash, which the client drops. That of an empty folder is known by its bare name.
        let is_marker = |path: &str| folders.contains(path) || !path.rsplit('/').take(1).any(|name| name.contains('.'));
        let mut files: Vec<_> =
            self.files.iter().filter(|(path, size)| *size != 0 || !is_marker(path)).cloned().collect();
        files.sort_unstable();
        self.folders.sort_unstable();
        Self { files, ..self }
    }
}
