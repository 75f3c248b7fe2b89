//! The folders and URL prefixes that a process may read below.
//!
//! Paths are compared part by part, so `lake` does not let in `lake2`. A local one is first followed through its
//! links and its `..`. A web server may redirect anywhere, so none is ever inside.

use std::path::{Path, PathBuf};

use crate::location::{Location, Service};
use crate::{Error, ErrorKind, Result, local_path};

/// Why a path is refused.
pub(crate) const OUTSIDE: &str = "it is not below any of the worker's --allow prefixes";

/// What may be read.
#[derive(Debug, Default)]
pub struct Fence {
    folders: Vec<PathBuf>,
    /// Each store, bucket and key.
    prefixes: Vec<(Service, String, PathBuf)>,
}

impl Fence {
    /// Lets in what lies below these folders, which must exist, and these URLs of object stores.
    pub fn new<'a>(allowed: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut fence = Self::default();
        for prefix in allowed {
            let refusal = |why| Error::new(ErrorKind::Unsupported, "allow", prefix, why);
            match Location::of(prefix) {
                Some(Location { service: Service::Web, .. }) => {
                    return Err(refusal("workers do not read from the web"));
                }
                Some(Location { authority: "", .. }) => return Err(refusal("it names no bucket")),
                Some(at) => fence.prefixes.push((at.service, at.authority.into(), at.key.into())),
                None => {
                    let folder = Path::new(local_path(prefix)?).canonicalize();
                    fence.folders.push(folder.map_err(|cause| Error::local("allow", prefix, cause))?);
                }
            }
        }
        Ok(fence)
    }

    pub(crate) fn holds(&self, path: &str) -> bool {
        if let Some(at) = Location::of(path) {
            let is_below = |(service, authority, key): &(Service, String, PathBuf)| {
                (*service, authority.as_str()) == (at.service, at.authority) && Path::new(at.key).starts_with(key)
            };
            return !at.key.split('/').any(|part| part == "..") && self.prefixes.iter().any(is_below);
        }
        // A missing file is judged by its nearest folder, so that the error does not tell what exists outside.
        let real = Path::new(path).ancestors().find_map(|path| path.canonicalize().ok());
        path.starts_with('/') && real.is_some_and(|real| self.folders.iter().any(|folder| real.starts_with(folder)))
    }
}
