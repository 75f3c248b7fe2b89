//! The server's token and password, and the check of an `authorization` header against them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use subtle::ConstantTimeEq;

/// A token or a password. It is never empty, and cannot be printed.
pub struct Secret(Vec<u8>);

impl Secret {
    /// The secret in `text`, without the line break that ends a file. `None` if nothing else is there.
    pub fn new(text: &str) -> Option<Self> {
        let text = text.trim_end_matches(['\r', '\n']);
        (!text.is_empty()).then(|| Self(text.into()))
    }

    /// Its text, for a caller that must present it.
    pub fn reveal(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }

    /// Takes a time that depends on the length of `offered` alone.
    fn is(&self, offered: &[u8]) -> bool {
        let pairs = offered.iter().zip(self.0.iter().cycle());
        pairs.fold(offered.len().ct_eq(&self.0.len()), |same, (a, b)| same & a.ct_eq(b)).into()
    }
}

/// What a client must present. With both, either will do; with neither, everyone is let in.
pub struct Credentials {
    /// Sent as `Bearer` credentials.
    pub token: Option<Secret>,
    /// Sent as `Basic` credentials, with any user name.
    pub password: Option<Secret>,
}

impl Credentials {
    pub(crate) fn are_demanded(&self) -> bool {
        self.token.is_some() || self.password.is_some()
    }

    /// Whether a call with this `authorization` header may come in.
    pub(crate) fn admit(&self, header: Option<&str>) -> bool {
        let matches = |secret: &Option<Secret>, offered: Option<&[u8]>| {
            secret.as_ref().zip(offered).is_some_and(|(secret, offered)| secret.is(offered))
        };
        !self.are_demanded()
            || matches(&self.token, header.and_then(bearer).map(str::as_bytes))
            || matches(&self.password, header.and_then(password).as_deref())
    }
}

/// The token in an `authorization` header.
pub(crate) fn bearer(header: &str) -> Option<&str> {
    after_scheme(header, "bearer")
}

fn password(header: &str) -> Option<Vec<u8>> {
    // Go's client leaves out the padding.
    let pair = STANDARD_NO_PAD.decode(after_scheme(header, "basic")?.trim_end_matches('=')).ok()?;
    let colon = pair.iter().position(|&byte| byte == b':')?;
    Some(pair[colon + 1..].to_vec())
}

fn after_scheme<'a>(header: &'a str, scheme: &str) -> Option<&'a str> {
    header.split_once(' ').filter(|(found, _)| found.eq_ignore_ascii_case(scheme)).map(|(_, rest)| rest)
}
