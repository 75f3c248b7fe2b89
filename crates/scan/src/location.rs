//! Tells local paths from those on other stores. Paths are never percent-decoded.

use std::path::Path;

use crate::{Error, Result};

/// The local path that a user's `path` means. One on another store is refused by that store's name.
pub fn local_path(path: &str) -> Result<&str> {
    match split_store(path) {
        // A local name may hold a colon too.
        _ if !path.contains(':') || Path::new(path).exists() => Ok(path),
        ("", rest) => Ok(rest),
        (store, rest) if rest.starts_with("//") => {
            Err(Error::unsupported(format!("the store '{store}' is not supported, only local files are")).in_file(path))
        }
        _ => Ok(path),
    }
}

/// The store that a path names, which is empty for the local one, and the rest of the path.
pub fn split_store(path: &str) -> (&str, &str) {
    let is_scheme = |scheme: &str| scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
    let (store, rest) = match path.split_once(':') {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file") => {
            let on_this_host = rest.strip_prefix("//localhost").filter(|rest| rest.starts_with('/'));
            ("", on_this_host.or(rest.strip_prefix("//")).unwrap_or(rest))
        }
        Some(("s3a" | "s3n", rest)) if rest.starts_with('/') => ("s3", rest),
        Some((scheme, rest)) if rest.starts_with('/') && is_scheme(scheme) => (scheme, rest),
        _ => ("", path),
    };
    (store, rest.strip_prefix("./").filter(|rest| !rest.is_empty()).unwrap_or(rest))
}
