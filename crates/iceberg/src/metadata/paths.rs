//! Turns the paths that a table records into paths that can be opened.
//!
//! What lies under the recorded location is looked for under the folder that the table was found
//! in, and only there, so a copy never reads its original. Paths are never percent-decoded.

use nilas_scan::{Error, Result, is_remote, split_store};

/// Where a table says it is, and where it is.
#[derive(Debug)]
pub(crate) struct Paths {
    store: String,
    location: String,
    folder: Option<String>,
}

impl Paths {
    pub(crate) fn new(location: &str, folder: Option<String>) -> Self {
        let (store, location) = split_store(location);
        Self { store: store.into(), location: location.trim_end_matches('/').into(), folder }
    }

    /// The folder that the table was found in.
    pub(super) fn folder(&self) -> Option<&str> {
        self.folder.as_deref()
    }

    /// Where a file that the table records can be opened.
    pub(crate) fn resolve(&self, recorded: &str) -> Result<String> {
        let (store, path) = split_store(recorded);
        match (&self.folder, self.inside(store, path)) {
            (Some(folder), Some(rest)) => Ok([folder, "/", rest].concat()),
            _ if is_remote(recorded) => Ok(recorded.into()),
            _ if !store.is_empty() => {
                Err(Error::unsupported(format!("the store '{store}' is not supported")).in_file(recorded))
            }
            (Some(folder), None) if !path.starts_with('/') => Ok([folder, "/", path].concat()),
            _ => Ok(path.into()),
        }
    }

    fn inside<'a>(&self, store: &str, path: &'a str) -> Option<&'a str> {
        let rest = path.strip_prefix(&self.location)?.strip_prefix('/')?;
        (store == self.store && !self.location.is_empty()).then(|| rest.trim_start_matches('/'))
    }
}
