//! The one rule by which a written name finds a table, column, alias or field.
//!
//! A quoted name matches exactly. An unquoted one matches in any letter case; among several, an exact match wins.

use datafusion::sql::sqlparser::ast::{Ident, ObjectName};

use crate::error::{Error, Result};

/// How many names an error lists before it counts the rest.
const LISTED: usize = 20;

/// Whether `written` can mean `name`.
pub(super) fn matches(written: &Ident, name: &str) -> bool {
    if written.quote_style.is_some() { written.value == name } else { same_letters(&written.value, name) }
}

fn same_letters(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() {
        return a.eq_ignore_ascii_case(b);
    }
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// The candidates that `written` means: none, one, or several if it is ambiguous.
pub(super) fn best<'a, T>(written: &Ident, candidates: impl IntoIterator<Item = (&'a str, T)>) -> Vec<(&'a str, T)> {
    let mut found: Vec<_> = candidates.into_iter().filter(|(name, _)| matches(written, name)).collect();
    if found.iter().any(|(name, _)| *name == written.value) {
        found.retain(|(name, _)| *name == written.value);
    }
    found
}

/// The one candidate that `written` means, if any.
pub(super) fn find<'a, T>(written: &Ident, candidates: impl IntoIterator<Item = (&'a str, T)>) -> Result<Option<T>> {
    let mut found = best(written, candidates);
    if found.len() > 1 {
        return Err(ambiguous(written, found.iter().map(|(name, _)| quoted(name).to_string())));
    }
    Ok(found.pop().map(|(_, candidate)| candidate))
}

pub(super) fn ambiguous(written: &Ident, candidates: impl Iterator<Item = String>) -> Error {
    Error::invalid(format_args!("the name '{}' is ambiguous: it could be {}", written.value, list(candidates, " or ")))
}

/// The error for a `what`, such as a column, that is not among the `known` ones.
pub(super) fn unknown<'a>(what: &str, written: &str, known: impl Iterator<Item = &'a str>) -> Error {
    match list(known.map(str::to_owned), ", ").as_str() {
        "" => Error::invalid(format_args!("no {what} named '{written}'")),
        known => Error::invalid(format_args!("no {what} named '{written}'; the {what}s are: {known}")),
    }
}

fn list(mut names: impl Iterator<Item = String>, separator: &str) -> String {
    let listed = names.by_ref().take(LISTED).collect::<Vec<_>>().join(separator);
    match names.count() {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}

/// A name that DataFusion takes exactly as it is.
pub(super) fn quoted(name: &str) -> Ident {
    Ident::with_quote('"', name)
}

pub(super) fn parts(name: &ObjectName) -> Result<Vec<Ident>> {
    let parts = name.0.iter().map(|part| part.as_ident().cloned());
    parts.collect::<Option<_>>().ok_or_else(|| Error::unsupported(format_args!("the name {name}")))
}

/// The name of a column where no table may stand before it.
pub(super) fn single(name: &ObjectName) -> Result<Ident> {
    match parts(name)?.as_slice() {
        [part] => Ok(part.clone()),
        _ => Err(Error::invalid(format_args!("expected a column's name without a table, found {name}"))),
    }
}
