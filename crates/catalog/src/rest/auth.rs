//! What goes into the `Authorization` header: a fixed value, or a token from OAuth2's client credentials flow.
//!
//! A token is renewed shortly before it expires, and when the server turns it down. Threads share one renewal.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use reqwest::Method;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::http::{Http, Request};
use super::session::{address, below};
use crate::config::{number, property};
use crate::{Error, Properties, Result};

/// A token is renewed this long before it expires, so that it outlives a slow request.
const REFRESH_MARGIN_SECONDS: u32 = 60;

/// The properties, of those that a server may set, that decide how to log in.
pub(super) const PROPERTIES: [&str; 6] = ["token", "credential", "oauth2-server-uri", "scope", "audience", "resource"];

pub(super) enum Auth {
    Fixed(Option<HeaderValue>),
    OAuth2(Box<OAuth2>),
}

pub(super) struct OAuth2 {
    request: Request,
    margin: Duration,
    /// For a server that does not say how long its tokens last.
    lifetime: Option<Duration>,
    token: Mutex<Option<Token>>,
}

struct Token {
    header: HeaderValue,
    renew_at: Option<Instant>,
}

#[derive(Deserialize)]
struct TokenResponse {
    access_token: String,
    #[serde(default)]
    expires_in: Value,
}

impl Auth {
    /// `headers` are those of the `header.*` properties.
    pub(super) fn new(properties: &Properties, uri: &Url, headers: &HeaderMap, http: &Http) -> Result<Self> {
        let needed = |key: &str| {
            section(properties, key).ok_or_else(|| Error::invalid(format!("the property '{key}' is missing")))
        };
        Ok(match property(properties, "auth.type") {
            None if properties.keys().any(|key| key.starts_with("auth.")) => {
                return Err(Error::invalid("the property 'auth.type' is missing"));
            }
            None => Self::from_flat_properties(properties, uri, headers, http)?,
            Some("noop") => Self::Fixed(None),
            Some("basic") => {
                Self::Fixed(Some(basic(needed("auth.basic.username")?, needed("auth.basic.password")?, http)?))
            }
            Some("oauth2") => {
                let login = basic(needed("auth.oauth2.client_id")?, needed("auth.oauth2.client_secret")?, http)?;
                let url = address(needed("auth.oauth2.token_url")?, "auth.oauth2.token_url")?;
                let form = [("scope", section(properties, "auth.oauth2.scope"))];
                let seconds = |key: &str| {
                    Ok::<_, Error>(number(properties, &key.replace('_', "-"))?.or(number(properties, key)?))
                };
                let (margin, lifetime) = (seconds("auth.oauth2.refresh_margin")?, seconds("auth.oauth2.expires_in")?);
                OAuth2::auth(url, HeaderMap::from_iter([(AUTHORIZATION, login)]), &form, margin, lifetime)
            }
            Some(other) => {
                let message = format!("its 'auth.type' is '{other}', and nilas supports oauth2, basic and noop");
                return Err(Error::unsupported(message));
            }
        })
    }

    fn from_flat_properties(properties: &Properties, uri: &Url, headers: &HeaderMap, http: &Http) -> Result<Self> {
        let get = |key| property(properties, key);
        let Some(credential) = get("credential") else {
            let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy();
            let login = uri.password().map(|password| basic(&decode(uri.username()), &decode(password), http));
            return Ok(Self::Fixed(get("token").map(bearer).or(login).transpose()?));
        };
        let (id, secret) = credential.split_once(':').map_or((None, credential), |(id, secret)| (Some(id), secret));
        let url = match get("oauth2-server-uri") {
            Some(path) if path.starts_with('/') => below(uri, path),
            Some(url) => address(url, "oauth2-server-uri")?,
            None => below(uri, "v1/oauth/tokens"),
        };
        let form = [
            ("client_id", id),
            ("client_secret", Some(secret)),
            ("scope", get("scope").or(Some("catalog"))),
            ("audience", get("audience")),
            ("resource", get("resource")),
        ];
        Ok(OAuth2::auth(url, headers.clone(), &form, None, None))
    }

    /// The header for the next request. `refused` is one that the server has just turned down.
    pub(super) fn header(&self, http: &Http, refused: Option<&HeaderValue>) -> Result<Option<HeaderValue>> {
        match self {
            Self::Fixed(header) => Ok(header.clone()),
            Self::OAuth2(oauth) => oauth.header(http, refused).map(Some).map_err(|e| e.at("cannot get a token")),
        }
    }

    pub(super) fn can_renew(&self) -> bool {
        matches!(self, Self::OAuth2(_))
    }
}

impl OAuth2 {
    fn auth(
        url: Url,
        mut headers: HeaderMap,
        form: &[(&str, Option<&str>)],
        margin: Option<u32>,
        lifetime: Option<u32>,
    ) -> Auth {
        let body = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "client_credentials")
            .extend_pairs(form.iter().filter_map(|&(key, value)| Some((key, value?))))
            .finish();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        let request = Request { method: Method::POST, url, headers, body: Some(body), repeatable: true, signer: None };
        let margin = Duration::from_secs(margin.unwrap_or(REFRESH_MARGIN_SECONDS).into());
        let lifetime = lifetime.map(|seconds| Duration::from_secs(seconds.into()));
        Auth::OAuth2(Box::new(Self { request, margin, lifetime, token: Mutex::new(None) }))
    }

    fn header(&self, http: &Http, refused: Option<&HeaderValue>) -> Result<HeaderValue> {
        let mut token = self.token.lock();
        let now = Instant::now();
        let usable = |token: &&Token| Some(&token.header) != refused && token.renew_at.is_none_or(|at| now < at);
        if let Some(token) = token.as_ref().filter(usable) {
            return Ok(token.header.clone());
        }
        let TokenResponse { access_token, expires_in } = http.parse(&http.send(&self.request)?)?;
        http.secrets.add_token(&access_token);
        let seconds = expires_in.as_u64().or_else(|| expires_in.as_str()?.parse().ok());
        let lifetime = seconds.map(Duration::from_secs).or(self.lifetime);
        let renew_at = lifetime.and_then(|lifetime| now.checked_add(lifetime - self.margin.min(lifetime / 2)));
        Ok(token.insert(Token { header: bearer(&access_token)?, renew_at }).header.clone())
    }
}

/// A property of the `auth` section. Their names have underscores, which a variable's name turns into hyphens.
fn section<'a>(properties: &'a Properties, key: &str) -> Option<&'a str> {
    property(properties, &key.replace('_', "-")).or(property(properties, key))
}

pub(super) fn bearer(token: &str) -> Result<HeaderValue> {
    secret_header(&format!("Bearer {}", token.trim()), "the token")
}

fn basic(user: &str, password: &str, http: &Http) -> Result<HeaderValue> {
    let login = BASE64_STANDARD.encode(format!("{user}:{password}"));
    http.secrets.add(password);
    http.secrets.add(&login);
    secret_header(&format!("Basic {login}"), "the login")
}

pub(super) fn secret_header(value: &str, what: &str) -> Result<HeaderValue> {
    let mut header = HeaderValue::from_str(value)
        .map_err(|_| Error::invalid(format!("{what} has a character that an HTTP header cannot hold")))?;
    header.set_sensitive(true);
    Ok(header)
}
