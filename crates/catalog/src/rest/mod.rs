//! The client of Iceberg's REST catalog protocol.
//!
//! ```text
//! mod      the calls of a catalog, and paging
//! write    changes, and what became of them
//! vendor   a table's storage credentials, and their renewal
//! session  the server's configuration; names as paths; authorised calls
//! auth     tokens, and their renewal
//! http     one exchange: TLS, signing, time and size limits, redirects, retries
//! ```

mod auth;
mod glue;
mod http;
mod secrets;
mod session;
mod vendor;
mod write;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use nilas_store::Storage;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::http::MAX_RESPONSE_BYTES;
use self::session::{Call, Endpoint, Session};
use self::vendor::TableResponse;
use crate::config::number;
use crate::{Catalog, Commit, Error, LoadedTable, NewTable, Outcome, Properties, Result, StagedTable, children};

/// Ends a listing whose server hands out new page tokens for ever. At the usual 100 names a page it is 10 million.
const MAX_PAGES: usize = 100_000;

pub(crate) struct RestCatalog {
    properties: Properties,
    /// Whether the properties are those of PyIceberg's Glue catalog.
    glue: bool,
    storage: Storage,
    session: Mutex<Option<Arc<Session>>>,
}

#[derive(Deserialize)]
struct Page<T> {
    #[serde(alias = "namespaces", alias = "identifiers")]
    items: Option<Vec<T>>,
    #[serde(rename = "next-page-token")]
    next: Option<String>,
}

#[derive(Deserialize)]
struct Identifier {
    name: String,
}

impl RestCatalog {
    pub(crate) fn new(properties: &Properties, storage: &Storage) -> Self {
        let properties = properties.clone().into_iter().map(fold_header).collect();
        Self { properties, glue: false, storage: storage.clone(), session: Mutex::new(None) }
    }

    pub(crate) fn glue(properties: &Properties, storage: &Storage) -> Self {
        Self { glue: true, ..Self::new(properties, storage) }
    }

    /// The server's configuration is asked for once. A failure is not remembered.
    fn session(&self) -> Result<Arc<Session>> {
        let mut shared = self.session.lock();
        if let Some(session) = &*shared {
            return Ok(session.clone());
        }
        let (properties, signing) =
            if self.glue { glue::translate(&self.properties)? } else { (self.properties.clone(), Properties::new()) };
        Ok(shared.insert(Arc::new(Session::open(&properties, &signing, &self.storage)?)).clone())
    }

    /// Whether the listings lead to this table. Only names that the server itself has listed are sent to it.
    fn lists(&self, namespace: &[String], name: &str) -> Result<bool> {
        for depth in 0..namespace.len() {
            if !self.namespaces(&namespace[..depth])?.iter().any(|child| *child == namespace[..=depth]) {
                return Ok(false);
            }
        }
        Ok(self.tables(namespace)?.iter().any(|table| table == name))
    }
}

impl Catalog for RestCatalog {
    fn namespaces(&self, parent: &[String]) -> Result<Vec<Vec<String>>> {
        let session = self.session()?;
        let mut call = session.call(Endpoint::LIST_NAMESPACES, &[], None)?;
        if !parent.is_empty() {
            // These services have one level of namespaces, and fail a request for a second.
            if session.is_aws() {
                return Ok(Vec::new());
            }
            call = call.query("parent", &session.join(parent)?);
        }
        // Some servers ignore the parent, and some list every level at once.
        Ok(children(parent, list(&session, &call, parent)?))
    }

    fn tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        if namespace.is_empty() {
            return Ok(Vec::new());
        }
        let session = self.session()?;
        let call = session.call(Endpoint::LIST_TABLES, namespace, None)?;
        let mut names: Vec<_> = list::<Identifier>(&session, &call, namespace)?.into_iter().map(|id| id.name).collect();
        names.sort();
        names.dedup();
        Ok(names)
    }

    fn load(&self, namespace: &[String], name: &str) -> Result<Option<LoadedTable>> {
        if namespace.is_empty() {
            return Ok(None);
        }
        let session = self.session()?;
        let call = session.call(Endpoint::LOAD_TABLE, namespace, Some(name))?;
        let response = session.send(&call)?;
        // A server that allows only lower-case names fails on others, where it should say that it has no such table.
        let has_capitals = namespace.concat().chars().chain(name.chars()).any(char::is_uppercase);
        let name_rejected = has_capitals && matches!(response.status.as_u16(), 400 | 500);
        if response.is_absence() || name_rejected && matches!(self.lists(namespace, name), Ok(false)) {
            return Ok(None);
        }
        let table: TableResponse = session.parse(&response)?;
        let in_table = |error: Error| error.at(format_args!("table '{}.{name}'", namespace.join(".")));
        table.into_table(&session, namespace, name).map(Some).map_err(in_table)
    }

    fn create_namespace(&self, namespace: &[String], properties: &Properties) -> Result<bool> {
        write::create_namespace(&*self.session()?, namespace, properties)
    }

    fn drop_namespace(&self, namespace: &[String]) -> Result<bool> {
        write::drop_namespace(&*self.session()?, namespace)
    }

    fn drop_table(&self, namespace: &[String], name: &str) -> Result<bool> {
        write::drop_table(&*self.session()?, namespace, name)
    }

    fn stage(&self, namespace: &[String], name: &str, table: NewTable) -> Result<StagedTable> {
        write::stage(&self.session()?, namespace, name, table)
    }

    fn commit(&self, namespace: &[String], name: &str, commit: Commit) -> Outcome {
        self.session().map_or_else(Outcome::Refused, |session| write::commit(&session, namespace, name, commit))
    }
}

impl fmt::Debug for RestCatalog {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("RestCatalog").finish_non_exhaustive()
    }
}

/// Every page of a listing of what `namespace` holds.
fn list<T: DeserializeOwned>(session: &Session, call: &Call, namespace: &[String]) -> Result<Vec<T>> {
    let call = match number(&session.properties, "rest-page-size")? {
        Some(0) => return Err(Error::invalid("the property 'rest-page-size' must be at least 1")),
        Some(size) => call.clone().query("pageSize", &size.to_string()),
        None => call.clone(),
    };
    // An empty token asks for the first page. Without one, a server has to send everything at once.
    let (mut items, mut token, mut seen, mut bytes) = (Vec::new(), String::new(), HashSet::new(), 0);
    while seen.len() < MAX_PAGES && bytes <= MAX_RESPONSE_BYTES {
        let response = session.send(&call.clone().query("pageToken", &token))?;
        if response.is_absence() && !namespace.is_empty() && token.is_empty() {
            return Err(Error::no_namespace(namespace));
        }
        let page: Page<T> = session.parse(&response)?;
        bytes += response.body.len();
        items.extend(page.items.into_iter().flatten());
        let Some(next) = page.next.filter(|next| !next.is_empty()) else { return Ok(items) };
        if !seen.insert(next.clone()) {
            return Err(Error::unavailable(format!("{}: the server's pages go round in a circle", response.request)));
        }
        token = next;
    }
    Err(Error::unavailable(format!("a listing is longer than {MAX_PAGES} pages or {MAX_RESPONSE_BYTES} bytes")))
}

/// A map of properties as servers send it: perhaps null, and with numbers and booleans where text is due.
#[derive(Default, Deserialize)]
struct LooseProperties(Option<serde_json::Map<String, Value>>);

impl From<LooseProperties> for Properties {
    fn from(loose: LooseProperties) -> Self {
        let texts = loose.0.into_iter().flatten().filter_map(|(key, value)| match value {
            Value::Null => None,
            Value::String(text) => Some((key, text)),
            other => Some((key, other.to_string())),
        });
        texts.map(fold_header).collect()
    }
}

/// Spells a header's property in lower case, so that one source's replaces another's however each spells it.
fn fold_header((key, value): (String, String)) -> (String, String) {
    (if key.starts_with("header.") { key.to_lowercase() } else { key }, value)
}
