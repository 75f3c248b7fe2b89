//! Writes and deletes objects.

use bytes::Bytes;
use http::StatusCode;
use object_store::ObjectStoreExt;
use object_store::multipart::PartId;

use super::{Object, Verbatim};
use crate::location::Service;
use crate::{Error, ErrorKind, Result};

impl Object {
    /// Refuses what can be told to be no place for a file.
    pub(crate) fn check_writable(&self) -> Result<()> {
        let at = self.location().map_err(|failure| self.error("write", failure))?;
        let why = match at.service {
            Service::Web => "a web server's files can only be read",
            _ if at.key.is_empty() || at.key.ends_with('/') => "it names a folder",
            _ if self.odd_key().is_some() => return Ok(()),
            _ => return self.key().map(drop).map_err(|failure| self.error("write", failure)),
        };
        Err(Error::new(ErrorKind::Unsupported, "write", &self.url, why))
    }

    pub(crate) async fn put(&self, bytes: Bytes) -> Result<()> {
        let bytes = &bytes;
        let put = self.on_store(|store, key| async move { store.put(&key, bytes.clone().into()).await });
        put.await.map(drop).map_err(|failure| self.error("write", failure))
    }

    pub(crate) async fn delete(&self) -> Result<()> {
        self.check_writable()?;
        let deleted = match self.odd_key() {
            Some(key) => self.call(|bucket| Verbatim::new(bucket, key).delete()).await,
            None => self.on_store(|store, key| async move { store.delete(&key).await }).await,
        };
        match deleted {
            Err(failure) if !failure.is(StatusCode::NOT_FOUND) => Err(self.error("delete", failure)),
            _ => Ok(()),
        }
    }

    pub(crate) async fn begin_upload(&self) -> Result<String> {
        let begun = self.on_store(|store, key| async move { store.create_multipart(&key).await });
        begun.await.map_err(|failure| self.error("write", failure))
    }

    pub(crate) async fn put_part(&self, id: &String, index: usize, bytes: Bytes) -> Result<PartId> {
        let bytes = &bytes;
        let put =
            self.on_store(|store, key| async move { store.put_part(&key, id, index, bytes.clone().into()).await });
        put.await.map_err(|failure| self.error("write", failure))
    }

    pub(crate) async fn complete_upload(&self, id: &String, parts: Vec<PartId>) -> Result<()> {
        let parts = &parts;
        let done = self.on_store(|store, key| async move { store.complete_multipart(&key, id, parts.clone()).await });
        done.await.map(drop).map_err(|failure| self.error("write", failure))
    }

    pub(crate) async fn abort_upload(&self, id: &String) -> Result<()> {
        let aborted = self.on_store(|store, key| async move { store.abort_multipart(&key, id).await });
        aborted.await.map_err(|failure| self.error("write", failure))
    }
}
