//! Reads settings by PyIceberg's names. An error names the property, never its value.

use std::collections::BTreeMap;
use std::time::Duration;

use url::Url;

/// Settings by PyIceberg's names, such as `s3.endpoint`.
pub type Properties = BTreeMap<String, String>;

/// Each group holds the starts of the names that say who is asking. They make sense only together.
const IDENTITIES: [&[&str]; 4] = [
    &["s3.access-key-id", "s3.secret-access-key", "s3.session-token", "s3.anonymous"],
    &["client.access-key-id", "client.secret-access-key", "client.session-token"],
    &["gcs.oauth2.token", "gcs.anonymous", "gcs.no-auth"],
    &["adls.account-key", "adls.sas-token", "adls.token", "adls.anonymous"],
];

/// `earlier` with `later` on top. A new key does not inherit the session token of the one that it replaces.
pub(crate) fn merge(earlier: &Properties, later: &Properties) -> Properties {
    let mut merged = earlier.clone();
    for group in IDENTITIES {
        let belongs = |name: &str| group.iter().any(|start| name.starts_with(start));
        if later.iter().any(|(name, value)| belongs(name) && !value.eq_ignore_ascii_case("false")) {
            merged.retain(|name, _| !belongs(name));
        }
    }
    merged.extend(later.clone());
    merged
}

/// The value of the first of `names` that has one.
pub(crate) fn text<'a>(properties: &'a Properties, names: &[&str]) -> Option<&'a str> {
    names.iter().filter_map(|name| properties.get(*name)).map(|value| value.trim()).find(|value| !value.is_empty())
}

/// A property that is true or false, in any of Python's spellings.
pub fn flag(properties: &Properties, name: &str) -> Result<Option<bool>, String> {
    let parse = |value: &str| match value.to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "on" | "1" => Ok(true),
        "false" | "f" | "no" | "n" | "off" | "0" => Ok(false),
        _ => Err(format!("the property '{name}' must be true or false")),
    };
    text(properties, &[name]).map(parse).transpose()
}

pub(crate) fn seconds(properties: &Properties, name: &str) -> Result<Option<Duration>, String> {
    /// A day is as good as for ever, and cannot overflow a deadline.
    const MAX_SECONDS: f64 = 86_400.0;
    let parse = |value: &str| match value.parse::<f64>() {
        Ok(seconds) if seconds > 0.0 => Ok(Duration::from_secs_f64(seconds.min(MAX_SECONDS))),
        _ => Err(format!("the property {name} must be a positive number of seconds")),
    };
    text(properties, &[name]).map(parse).transpose()
}

/// The URL of a server, without a final slash. One without a scheme is reached by HTTPS.
pub(crate) fn endpoint(name: &str, value: &str) -> Result<String, String> {
    let whole = if value.contains("://") { value.to_owned() } else { format!("https://{value}") };
    let is_plain = |url: &Url| {
        let bare = url.username().is_empty() && url.password().is_none() && url.query().is_none();
        matches!(url.scheme(), "http" | "https") && bare && url.as_str().parse::<http::Uri>().is_ok()
    };
    let url = Url::parse(&whole).ok().filter(is_plain);
    let url = url.ok_or_else(|| format!("{name} must be an HTTP or HTTPS URL without a user or a query"))?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

/// `value`, if it can stand in a header.
pub(crate) fn header_safe<'a>(what: &str, value: &'a str) -> Result<&'a str, String> {
    match value.bytes().all(|byte| byte.is_ascii_graphic()) {
        true => Ok(value),
        false => Err(format!("{what} holds a space or a character that is not printable ASCII")),
    }
}

/// `value`, if it can stand in a host's name or as one part of a path.
pub(crate) fn plain_name<'a>(what: &str, value: &'a str) -> Result<&'a str, String> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    match value.starts_with(|first: char| first.is_ascii_alphanumeric()) && value.bytes().all(allowed) {
        true => Ok(value),
        false => Err(format!("{what} must be letters, digits, dots, hyphens and underscores")),
    }
}

pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
