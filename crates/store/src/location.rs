//! Tells local paths from URLs, and takes URLs apart. Only those of the web are ever percent-decoded.

use std::borrow::Cow;
use std::path::Path;

use crate::{Error, ErrorKind, Result};

/// A kind of store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Service {
    S3,
    Gcs,
    Azure,
    Web,
}

const SCHEMES: [(&str, Service); 12] = [
    ("s3", Service::S3),
    ("s3a", Service::S3),
    ("s3n", Service::S3),
    ("gs", Service::Gcs),
    ("gcs", Service::Gcs),
    ("abfs", Service::Azure),
    ("abfss", Service::Azure),
    ("wasb", Service::Azure),
    ("wasbs", Service::Azure),
    ("az", Service::Azure),
    ("http", Service::Web),
    ("https", Service::Web),
];

/// The parts of a URL.
#[derive(Clone, Copy)]
pub(crate) struct Location<'a> {
    pub(crate) service: Service,
    /// The bucket, Azure's `container@host`, or the web server.
    pub(crate) authority: &'a str,
    pub(crate) key: &'a str,
}

impl<'a> Location<'a> {
    /// `None` unless `path` is on a store that nilas supports.
    pub(crate) fn of(path: &'a str) -> Option<Self> {
        let (scheme, rest) = split_url(path)?;
        let &(_, service) = SCHEMES.iter().find(|(known, _)| scheme.eq_ignore_ascii_case(known))?;
        let (authority, key) = rest.split_once('/').unwrap_or((rest, ""));
        Some(Self { service, authority, key })
    }
}

fn split_url(path: &str) -> Option<(&str, &str)> {
    let scheme = path.bytes().position(|byte| !is_scheme_byte(byte)).filter(|&end| end != 0)?;
    Some((&path[..scheme], path[scheme..].strip_prefix("://")?))
}

fn is_scheme_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+-.".contains(&byte)
}

/// Whether `path` is the URL of an object store or a web server.
pub fn is_remote(path: &str) -> bool {
    Location::of(path).is_some()
}

/// Whether `path` is an HTTP or HTTPS URL. It names one file, as nothing there can be listed.
pub fn is_web(path: &str) -> bool {
    Location::of(path).is_some_and(|location| location.service == Service::Web)
}

/// What a user's `path` means: a local path, or the URL as it is. A store that nilas lacks is refused by its name.
pub fn local_path(path: &str) -> Result<&str> {
    match split_store(path) {
        // A local name may hold a colon too.
        _ if !path.contains(':') || is_remote(path) || Path::new(path).exists() => Ok(path),
        ("", rest) => Ok(rest),
        (store, rest) if rest.starts_with("//") => {
            Err(Error::new(ErrorKind::Unsupported, "reach", path, format!("the store '{store}' is not supported")))
        }
        _ => Ok(path),
    }
}

/// The store that a path names, which is empty for the local one, and the rest of the path.
pub fn split_store(path: &str) -> (&str, &str) {
    let (store, rest) = match path.split_once(':') {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file") => {
            let on_this_host = rest.strip_prefix("//localhost").filter(|rest| rest.starts_with('/'));
            ("", on_this_host.or(rest.strip_prefix("//")).unwrap_or(rest))
        }
        Some(("s3a" | "s3n", rest)) if rest.starts_with('/') => ("s3", rest),
        Some((scheme, rest)) if rest.starts_with('/') && scheme.bytes().all(is_scheme_byte) => (scheme, rest),
        _ => ("", path),
    };
    (store, rest.strip_prefix("./").filter(|rest| !rest.is_empty()).unwrap_or(rest))
}

/// `path` without the parts of a URL that may be secret: its user and password, and its query.
pub fn redact(path: &str) -> Cow<'_, str> {
    let Some((scheme, rest)) = split_url(path).filter(|(scheme, _)| !scheme.eq_ignore_ascii_case("file")) else {
        return path.into();
    };
    let service = Location::of(path).map(|location| location.service);
    // On a store, `?` is a wildcard or part of a key, unless a signature follows it.
    let is_signed = |query: &str| ["sig=", "signature="].iter().any(|name| query.to_ascii_lowercase().contains(name));
    let is_literal = matches!(service, Some(Service::S3 | Service::Gcs | Service::Azure));
    let mut shown = match rest.split_once('?') {
        Some((before, query)) if !is_literal || is_signed(query) => before,
        _ => rest,
    };
    let authority = shown.split('/').next().unwrap_or(shown);
    let has_password = authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    if let Some(at) = authority.rfind('@').filter(|_| has_password || service != Some(Service::Azure)) {
        shown = &shown[at + 1..];
    } else if let Some((_, after)) = shown.split_once('@').filter(|_| has_password) {
        // A secret key may hold a slash.
        shown = after;
    }
    if shown.len() == rest.len() { path.into() } else { format!("{scheme}://{shown}").into() }
}

/// `text` with each URL in it [redacted](redact). A URL ends at the quote that opened it, or else at a space or a quote.
pub fn redact_within(mut text: &str) -> String {
    let (mut shown, is_quote) = (String::new(), |next| matches!(next, '\'' | '"' | '`'));
    while let Some(colon) = text.find("://") {
        let scheme = text.as_bytes()[..colon].iter().rev().take_while(|&&byte| is_scheme_byte(byte)).count();
        let (before, rest) = text.split_at(colon - scheme);
        let end = match before.chars().next_back().filter(|&last| is_quote(last)) {
            Some(quote) => rest.find(quote),
            None => rest.find(|next: char| next.is_whitespace() || is_quote(next)),
        };
        let (url, after) = rest.split_at(end.unwrap_or(rest.len()));
        shown.extend([before, &redact(url)]);
        text = after;
    }
    shown + text
}
