//! The settings by which paths are reached, and the calls that write to them.

use std::fmt::{self, Debug};
use std::io::{self, Write};
use std::sync::Arc;

use crate::fence::{Fence, OUTSIDE};
use crate::local::{self, Draft};
use crate::remote::Buckets;
use crate::upload::Upload;
use crate::vendor::Vending;
use crate::{Error, Object, Properties, Result, Vendor, block_on, is_remote, local_path, properties, redact};

/// Local files and object stores. What its properties leave open comes from the environment.
///
/// Its calls block, and may be made from any thread.
#[derive(Clone, Default)]
pub struct Storage {
    pub(crate) properties: Arc<Properties>,
    pub(crate) vending: Option<Arc<Vending>>,
    pub(crate) buckets: Arc<Buckets>,
    fence: Option<Arc<Fence>>,
}

impl Storage {
    /// The same storage, with `properties` winning over its own. The two share their clients and connections.
    pub fn with_properties(&self, properties: &Properties) -> Storage {
        Self { properties: Arc::new(properties::merge(&self.properties, properties)), ..self.clone() }
    }

    /// The same storage, with credentials from `vendor` wherever it has some.
    pub fn with_vendor(&self, vendor: Arc<dyn Vendor>) -> Storage {
        Self { vending: Some(Arc::new(Vending::new(vendor))), ..self.clone() }
    }

    /// The same storage, which reads only inside `fence`.
    pub fn within(&self, fence: Fence) -> Storage {
        Self { fence: Some(Arc::new(fence)), ..self.clone() }
    }

    /// Says why `path` may not be read, if it may not. Requests to stores ask this themselves.
    pub fn allows(&self, path: &str) -> Result<(), &'static str> {
        if self.fence.as_ref().is_none_or(|fence| fence.holds(path)) { Ok(()) } else { Err(OUTSIDE) }
    }

    /// The object or folder at a URL. Nothing is asked of the store yet.
    pub fn object(&self, url: &str) -> Object {
        Object::new(self.clone(), url)
    }

    /// Begins a file that will replace any at `path`. Missing folders are made.
    pub fn create(&self, path: &str) -> Result<NewFile> {
        let target = match local_path(path)? {
            url if is_remote(url) => Target::Remote(Upload::new(self.object(url))?),
            local => Target::Local(Draft::new(local).map_err(|cause| Error::local("write", path, cause))?),
        };
        Ok(NewFile { path: redact(path).into(), target, failure: None })
    }

    /// Removes the file at `path`, if there is one.
    pub fn delete(&self, path: &str) -> Result<()> {
        let path = local_path(path)?;
        if is_remote(path) {
            let object = self.object(path);
            return block_on(async move { object.delete().await });
        }
        local::delete(path).map_err(|cause| Error::local("delete", path, cause))
    }
}

/// Only the names of the properties: their values may be secret.
impl Debug for Storage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("Storage").field(&self.properties.keys()).finish()
    }
}

/// A file in the making. [`NewFile::finish`] makes it appear, whole and durable. Dropping it leaves nothing.
///
/// The errors of its writes hold an [`Error`], and so name the file.
pub struct NewFile {
    path: String,
    target: Target,
    /// After a failed write the file has a hole, so it can never be finished.
    failure: Option<Error>,
}

enum Target {
    Local(Draft),
    Remote(Upload),
}

impl NewFile {
    /// Makes the file appear.
    pub fn finish(self) -> Result<()> {
        match (self.failure, self.target) {
            (Some(failure), _) => Err(failure),
            (None, Target::Remote(upload)) => upload.finish(),
            (None, Target::Local(draft)) => draft.publish().map_err(|cause| Error::local("write", &self.path, cause)),
        }
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.failure.is_none() {
            self.failure = match &mut self.target {
                Target::Local(draft) => {
                    draft.file.write_all(bytes).map_err(|why| Error::local("write", &self.path, why))
                }
                Target::Remote(upload) => upload.write(bytes),
            }
            .err();
        }
        self.failure.clone().map_or(Ok(bytes.len()), |failure| Err(io::Error::other(failure)))
    }

    /// Nothing can be seen before the file is finished, so there is nothing to flush.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Debug for NewFile {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("NewFile").field(&self.path).finish()
    }
}
