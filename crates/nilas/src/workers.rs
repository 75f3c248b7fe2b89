//! The options that send a session's queries to workers, and what a worker takes from the same options.

use std::sync::Arc;

use nilas_cluster::{Cluster, Host};
use nilas_exec::shipping::Functions;

use crate::bind::ToUuid;
use crate::error::{Error, Result};
use crate::options::Options;
use crate::settings::Settings;

impl Options {
    /// Runs large queries on these workers, each `host:port`, or `https://host:port` for TLS. The default is none.
    ///
    /// A worker is a `nilas worker` process of the same version. It reads with its own credentials.
    #[must_use]
    pub fn workers(mut self, addresses: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.workers = addresses.into_iter().map(Into::into).collect();
        self
    }

    /// The token that the [`workers`](Self::workers) demand.
    #[must_use]
    pub fn worker_token(mut self, token: impl Into<String>) -> Self {
        self.access.token = Some(token.into());
        self
    }

    /// The certificate authorities, in PEM, that vouch for the [`workers`](Self::workers). The default is the system's.
    #[must_use]
    pub fn worker_ca(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.access.authorities = Some(pem.into());
        self
    }

    pub(crate) fn cluster(&self) -> Result<Option<Arc<Cluster>>> {
        let cluster = || Cluster::new(&self.workers, self.access.clone(), functions()).map(Arc::new);
        (!self.workers.is_empty()).then(cluster).transpose().map_err(Error::invalid)
    }

    /// For the command `nilas worker`. It is no part of the API.
    #[doc(hidden)]
    pub fn worker_host(&self) -> Result<Host> {
        let catalog = Arc::new(self.catalog_of_session()?);
        let Settings { state, .. } = Settings::new(self, &catalog)?;
        Ok(Host { state, engine: catalog.engine.clone(), storage: catalog.storage.clone(), functions: functions() })
    }
}

fn functions() -> Functions {
    Functions::new(ToUuid::ALL.map(Into::into))
}
