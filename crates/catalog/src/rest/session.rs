//! A REST catalog as its server has configured it: where its endpoints are, and how calls to them are authorised.
//!
//! A name is percent-encoded whole, so it stays one part of a path whatever it holds.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use nilas_store::{AwsSigner, Storage};
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::Method;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::LooseProperties;
use super::auth::{self, Auth};
use super::http::{Failure, Http, Request, Response};
use crate::config::{flag, property, required};
use crate::{Error, Properties, Result};

/// All but the characters that URLs never reserve, which is also how SigV4 wants them.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A method and a path below `/v1/{prefix}/`, as the specification writes them.
#[derive(PartialEq)]
pub(super) struct Endpoint(Method, &'static str);

impl Endpoint {
    pub(super) const LIST_NAMESPACES: Self = Self(Method::GET, "namespaces");
    pub(super) const LIST_TABLES: Self = Self(Method::GET, "namespaces/{namespace}/tables");
    pub(super) const LOAD_TABLE: Self = Self(Method::GET, "namespaces/{namespace}/tables/{table}");
    pub(super) const LOAD_CREDENTIALS: Self = Self(Method::GET, "namespaces/{namespace}/tables/{table}/credentials");
    pub(super) const CREATE_NAMESPACE: Self = Self(Method::POST, "namespaces");
    pub(super) const DROP_NAMESPACE: Self = Self(Method::DELETE, "namespaces/{namespace}");
    pub(super) const CREATE_TABLE: Self = Self(Method::POST, "namespaces/{namespace}/tables");
    pub(super) const COMMIT: Self = Self(Method::POST, "namespaces/{namespace}/tables/{table}");
    pub(super) const DROP_TABLE: Self = Self(Method::DELETE, "namespaces/{namespace}/tables/{table}");

    fn name(&self) -> String {
        format!("{} /v1/{{prefix}}/{}", self.0, self.1)
    }
}

/// A request before it is authorised.
#[derive(Clone)]
pub(super) struct Call {
    method: Method,
    url: Url,
    body: Option<String>,
    /// A table's own token, which is tried before the catalog's.
    token: Option<HeaderValue>,
}

impl Call {
    pub(super) fn body(self, body: &serde_json::Value) -> Self {
        Self { body: Some(body.to_string()), ..self }
    }

    pub(super) fn query(mut self, key: &str, value: &str) -> Self {
        let before = self.url.query().map_or_else(String::new, |query| format!("{query}&"));
        self.url.set_query(Some(&format!("{before}{key}={}", encode(value))));
        self
    }
}

#[derive(Deserialize)]
struct ConfigResponse {
    #[serde(default)]
    defaults: LooseProperties,
    #[serde(default)]
    overrides: LooseProperties,
    endpoints: Option<Vec<String>>,
}

pub(super) struct Session {
    /// The server's defaults, then the user's properties, then the server's overrides.
    pub(super) properties: Properties,
    pub(super) storage: Storage,
    pub(super) http: Http,
    uri: Url,
    /// Empty if the server does not say.
    endpoints: BTreeSet<String>,
    headers: HeaderMap,
    auth: Auth,
    signer: Option<Arc<AwsSigner>>,
    /// The token that came with the latest load of each table that has one, by namespace and name.
    table_tokens: Mutex<HashMap<(Vec<String>, String), HeaderValue>>,
}

impl Session {
    /// Asks the server for its configuration. `signing` holds properties that the signer alone is to see.
    pub(super) fn open(given: &Properties, signing: &Properties, storage: &Storage) -> Result<Self> {
        let uri = address(required(given, "uri")?, "uri")?;
        let (http, headers) = (Http::new(given)?, headers(given)?);
        http.secrets.add_properties(given);
        let (auth, signer) = (Auth::new(given, &uri, &headers, &http)?, signer(given, signing)?);
        let (properties, storage) = (given.clone(), storage.clone());
        let (endpoints, table_tokens) = (BTreeSet::new(), Mutex::default());
        let mut session = Self { properties, storage, http, uri, endpoints, headers, auth, signer, table_tokens };

        let mut call = Call { method: Method::GET, url: below(&session.uri, "v1/config"), body: None, token: None };
        if let Some(warehouse) = property(given, "warehouse") {
            call = call.query("warehouse", warehouse);
        }
        let config = session.parse(&session.send(&call)?)?;
        session.configure(config, signing).map_err(|error| error.at("in the configuration from the server"))?;
        Ok(session)
    }

    fn configure(&mut self, config: ConfigResponse, signing: &Properties) -> Result<()> {
        // As in PyIceberg, the `auth` section is the user's alone.
        let from_server = |sent| Properties::from(sent).into_iter().filter(|(key, _)| !key.starts_with("auth."));
        let merged = from_server(config.defaults).chain(self.properties.clone()).chain(from_server(config.overrides));
        let given = std::mem::replace(&mut self.properties, merged.collect());
        let changed = |wanted: &dyn Fn(&str) -> bool| {
            self.properties.iter().any(|(key, value)| wanted(key) && given.get(key) != Some(value))
        };
        self.http.secrets.add_properties(&self.properties);
        self.headers = headers(&self.properties)?;
        if changed(&|key| key == "uri") {
            // A server behind a proxy that does its TLS may name itself without. Credentials stay encrypted.
            let uri = address(required(&self.properties, "uri")?, "uri")?;
            if uri.scheme() == "https" || self.uri.scheme() == "http" {
                self.uri = uri;
            }
        }
        if changed(&|key| auth::PROPERTIES.contains(&key)) {
            self.auth = Auth::new(&self.properties, &self.uri, &self.headers, &self.http)?;
        }
        if changed(&|key| key.starts_with("rest.sig") || key.starts_with("client.")) {
            self.signer = signer(&self.properties, signing)?;
        }
        let tidy =
            |endpoint: &String| endpoint.split_whitespace().collect::<Vec<_>>().join(" ").replace(" v1/", " /v1/");
        self.endpoints = config.endpoints.iter().flatten().map(tidy).collect();
        self.storage = self.storage.with_properties(&self.properties);
        Ok(())
    }

    /// Whether the server names `endpoint` among those that it has.
    pub(super) fn advertises(&self, endpoint: &Endpoint) -> bool {
        self.endpoints.contains(&endpoint.name())
    }

    pub(super) fn call(&self, endpoint: Endpoint, namespace: &[String], table: Option<&str>) -> Result<Call> {
        if !self.endpoints.is_empty() && !self.advertises(&endpoint) {
            return Err(Error::unsupported(format!("the server does not offer {}", endpoint.name())));
        }
        // The prefix comes encoded, and may have several parts.
        let prefix = property(&self.properties, "prefix").unwrap_or_default();
        let mut parts = vec!["v1".to_owned()];
        parts.extend(prefix.split('/').filter(|part| !part.is_empty()).map(str::to_owned));
        for part in endpoint.1.split('/') {
            parts.push(match part {
                "{namespace}" => self.namespace_part(namespace)?,
                "{table}" => path_part(table.unwrap_or_default())?,
                part => part.to_owned(),
            });
        }
        // A table is loaded with the catalog's credentials, which is how it gets a new token.
        let key = table.filter(|_| endpoint != Endpoint::LOAD_TABLE).map(|name| (namespace.to_vec(), name.to_owned()));
        let token = key.and_then(|key| self.table_tokens.lock().get(&key).cloned());
        Ok(Call { method: endpoint.0, url: below(&self.uri, &parts.join("/")), body: None, token })
    }

    pub(super) fn set_table_token(&self, namespace: &[String], name: &str, token: Option<HeaderValue>) {
        let (mut tokens, key) = (self.table_tokens.lock(), (namespace.to_vec(), name.to_owned()));
        match token {
            Some(token) => tokens.insert(key, token),
            None => tokens.remove(&key),
        };
    }

    pub(super) fn signing_name(&self) -> Option<&str> {
        property(&self.properties, "rest.signing-name")
    }

    /// Whether this is Glue or S3 Tables, which have only a part of the protocol and do not say so.
    pub(super) fn is_aws(&self) -> bool {
        matches!(self.signing_name(), Some("glue" | "s3tables"))
    }

    pub(super) fn namespace_part(&self, namespace: &[String]) -> Result<String> {
        path_part(&self.join(namespace)?)
    }

    /// A namespace's levels, with the server's separator between them.
    pub(super) fn join(&self, namespace: &[String]) -> Result<String> {
        let separator = percent_decode_str(property(&self.properties, "namespace-separator").unwrap_or("%1F"));
        let separator = separator.decode_utf8_lossy();
        // Servers split at the default separator whichever they advertise.
        match namespace.iter().find(|level| level.is_empty() || level.contains(&*separator) || level.contains('\x1f')) {
            Some(level) => Err(Error::invalid(format!("{level:?} cannot be a level of a namespace on this server"))),
            None => Ok(namespace.join(&separator)),
        }
    }

    /// Sends a call, and again with a new token if its token is turned down.
    pub(super) fn send(&self, call: &Call) -> Result<Response, Failure> {
        let unauthorised = |response: &Response| matches!(response.status.as_u16(), 401 | 419);
        if let Some(token) = &call.token {
            let response = self.send_as(call, Some(token.clone()))?;
            if !unauthorised(&response) {
                return Ok(response);
            }
        }
        let header = self.auth.header(&self.http, None)?;
        let response = self.send_as(call, header.clone())?;
        if unauthorised(&response) && self.auth.can_renew() {
            return self.send_as(call, self.auth.header(&self.http, header.as_ref())?);
        }
        Ok(response)
    }

    fn send_as(&self, call: &Call, authorization: Option<HeaderValue>) -> Result<Response, Failure> {
        let mut headers = self.headers.clone();
        headers.extend(authorization.map(|value| (AUTHORIZATION, value)));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let Call { method, url, body, .. } = call.clone();
        let repeatable = method == Method::GET;
        self.http.send(&Request { method, url, headers, body, repeatable, signer: self.signer.clone() })
    }

    pub(super) fn parse<T: DeserializeOwned>(&self, response: &Response) -> Result<T> {
        self.http.parse(response)
    }

    /// The answer to a call, or `None` if its table or namespace does not exist.
    pub(super) fn fetch<T: DeserializeOwned>(&self, call: &Call) -> Result<Option<T>> {
        let response = self.send(call)?;
        if response.is_absence() { Ok(None) } else { self.parse(&response).map(Some) }
    }
}

/// The value of the property `key` as an address. The error does not repeat it, since it may hold a password.
pub(super) fn address(text: &str, key: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Error::invalid(format!("the property '{key}' must be an http:// or https:// address")))
}

/// The address of `path` below `base`, without the login that `base` may have.
pub(super) fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{}", base.path().trim_end_matches('/'), path.trim_start_matches('/')));
    // These fail only for an address without a host, which has no login either.
    let _ = (url.set_username(""), url.set_password(None));
    url
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Refuses the names that would lead to another path however they were encoded.
fn path_part(name: &str) -> Result<String> {
    match name {
        "" | "." | ".." => Err(Error::invalid(format!("'{name}' cannot be a name in a REST catalog"))),
        name => Ok(encode(name)),
    }
}

/// The headers of the `header.*` properties. An empty one takes away the default.
fn headers(properties: &Properties) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    headers.insert("x-iceberg-access-delegation", HeaderValue::from_static("vended-credentials"));
    for (key, value) in properties {
        let Some(name) = key.strip_prefix("header.") else { continue };
        let name = HeaderName::try_from(name).map_err(|_| Error::invalid(format!("{key:?} names no HTTP header")))?;
        if value.is_empty() {
            headers.remove(name);
        } else {
            headers.insert(name, auth::secret_header(value, &format!("the property '{key}'"))?);
        }
    }
    Ok(headers)
}

fn signer(properties: &Properties, signing: &Properties) -> Result<Option<Arc<AwsSigner>>> {
    if flag(properties, "rest.sigv4-enabled")? != Some(true) {
        return Ok(None);
    }
    let service = property(properties, "rest.signing-name").unwrap_or("execute-api");
    let mut credentials = properties.clone();
    credentials.extend(signing.clone());
    let signer = AwsSigner::new(&credentials, service, property(properties, "rest.signing-region"));
    Ok(Some(Arc::new(signer)))
}
