//! A table as a REST catalog sends it, and the storage credentials that come with it.
//!
//! Credentials come in `storage-credentials`, each for a prefix of paths, or in the table's `config`, for all paths.
//! They are renewed from the credentials endpoint where the server has one, and otherwise by loading the table again.
//! Only the credentials of that answer are used, so a query keeps the snapshot that it started with.

use std::fmt;
use std::sync::Arc;

use nilas_store::{Storage, Vended, Vendor};
use parking_lot::Mutex;
use reqwest::header::HeaderValue;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::LooseProperties;
use super::auth::bearer;
use super::session::{Endpoint, Session};
use crate::config::property;
use crate::{Error, ErrorKind, LoadedTable, Properties, Result, StagedTable};

/// How the properties begin that make up a credential, and so are replaced together.
const CREDENTIAL_PROPERTIES: [&str; 6] = [
    "s3.access-key-id",
    "s3.secret-access-key",
    "s3.session-token",
    "gcs.oauth2.token",
    "adls.sas-token",
    "adls.token",
];

/// The answer to loading a table. The answer of the credentials endpoint is a part of it.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct TableResponse {
    metadata_location: Option<String>,
    metadata: Option<Box<RawValue>>,
    #[serde(default)]
    config: LooseProperties,
    storage_credentials: Option<Vec<StorageCredential>>,
    /// Row filters and column masks that the catalog trusts its client to apply.
    read_restrictions: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
struct StorageCredential {
    prefix: String,
    config: LooseProperties,
}

/// What a response says about reaching a table.
struct Access {
    /// The table's configuration, without credentials.
    settings: Properties,
    credentials: Vec<Vended>,
    token: Option<HeaderValue>,
}

impl TableResponse {
    pub(super) fn into_table(
        mut self,
        session: &Arc<Session>,
        namespace: &[String],
        name: &str,
    ) -> Result<LoadedTable> {
        let metadata_location = self.metadata_location.take().filter(|location| !location.is_empty());
        let metadata_location = metadata_location.ok_or_else(|| Error::unavailable("it has no metadata location"))?;
        if self.read_restrictions.iter().flatten().any(|(kind, restriction)| restricts(kind, restriction)) {
            return Err(Error::unsupported(
                "the server requires a row filter or column masks, which nilas cannot apply",
            ));
        }
        let metadata = self.metadata.take().map(|json| Box::<str>::from(json).into_string());
        Ok(LoadedTable { metadata_location, metadata, storage: self.storage(session, namespace, name)? })
    }

    pub(super) fn into_staged(
        mut self,
        session: &Arc<Session>,
        namespace: &[String],
        name: &str,
    ) -> Result<StagedTable> {
        let metadata = self.metadata.take().map(|json| Box::<str>::from(json).into_string());
        let parsed: Option<serde_json::Value> = metadata.as_deref().and_then(|json| serde_json::from_str(json).ok());
        let location = parsed.and_then(|table| table["location"].as_str().map(str::to_owned));
        let location = location.ok_or_else(|| Error::unavailable("the server gave the new table no location"))?;
        let base = self.metadata_location.take();
        Ok(StagedTable { location, metadata, base, storage: self.storage(session, namespace, name)? })
    }

    fn storage(self, session: &Arc<Session>, namespace: &[String], name: &str) -> Result<Storage> {
        let Access { settings, credentials, token } = self.access(session)?;
        if property(&settings, "scan-planning-mode").is_some_and(|mode| mode.eq_ignore_ascii_case("server")) {
            return Err(Error::unsupported("the server insists on planning its scans, which nilas does not ask for"));
        }
        session.set_table_token(namespace, name, token);
        let storage = session.storage.with_properties(&settings);
        if credentials.is_empty() {
            return Ok(storage);
        }
        let (session, namespace, name) = (session.clone(), namespace.to_vec(), name.to_owned());
        Ok(storage.with_vendor(Arc::new(TableVendor { session, namespace, name, latest: Mutex::new(credentials) })))
    }

    fn access(self, session: &Session) -> Result<Access> {
        let is_credential = |key: &String| CREDENTIAL_PROPERTIES.iter().any(|start| key.starts_with(start));
        let (for_all, mut settings): (Properties, Properties) =
            Properties::from(self.config).into_iter().partition(|(key, _)| is_credential(key));
        let token = settings.remove("token").filter(|token| !token.is_empty());
        token.iter().for_each(|token| session.http.secrets.add_token(token));

        let scoped = self.storage_credentials.into_iter().flatten().map(|sent| (sent.prefix, sent.config.into()));
        let credentials = scoped.chain([(String::new(), for_all)]).filter(|(_, properties)| !properties.is_empty());
        let credentials = credentials.map(|(prefix, properties)| Vended { prefix, properties }).collect();
        Ok(Access { settings, credentials, token: token.as_deref().map(bearer).transpose()? })
    }
}

/// Whether a read restriction may hide anything. One of an unknown kind may.
fn restricts(kind: &str, restriction: &Value) -> bool {
    let is_true = *restriction == true || restriction["type"] == "true";
    let is_empty = restriction.is_null() || restriction.as_array().is_some_and(Vec::is_empty);
    !(is_empty || kind == "required-row-filter" && is_true)
}

struct TableVendor {
    session: Arc<Session>,
    namespace: Vec<String>,
    name: String,
    latest: Mutex<Vec<Vended>>,
}

impl TableVendor {
    fn ask(&self, endpoint: Endpoint) -> Result<Access> {
        let call = self.session.call(endpoint, &self.namespace, Some(&self.name))?;
        let response: Option<TableResponse> = self.session.fetch(&call)?;
        let access =
            response.ok_or_else(|| Error::new(ErrorKind::NotFound, "the table is gone"))?.access(&self.session)?;
        if access.credentials.is_empty() {
            return Err(Error::new(ErrorKind::Denied, "the catalog sent none"));
        }
        Ok(access)
    }

    fn renew(&self) -> Result<Vec<Vended>> {
        if self.session.advertises(&Endpoint::LOAD_CREDENTIALS) {
            match self.ask(Endpoint::LOAD_CREDENTIALS) {
                Ok(access) => return Ok(access.credentials),
                Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error),
                Err(_) => {}
            }
        }
        let access = self.ask(Endpoint::LOAD_TABLE)?;
        self.session.set_table_token(&self.namespace, &self.name, access.token);
        Ok(access.credentials)
    }
}

impl Vendor for TableVendor {
    fn credentials(&self, refresh: bool) -> Result<Vec<Vended>, String> {
        let mut latest = self.latest.lock();
        if refresh {
            *latest = self.renew().map_err(|error| {
                format!("cannot renew the credentials for table '{}.{}': {error}", self.namespace.join("."), self.name)
            })?;
        }
        Ok(latest.clone())
    }
}

impl fmt::Debug for TableVendor {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("TableVendor")
            .field("namespace", &self.namespace)
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
