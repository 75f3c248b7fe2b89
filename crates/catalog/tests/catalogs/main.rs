//! The tests of catalogs, in one binary. Real servers are tested through the command line, in `tests/catalogs`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, missing_docs, unreachable_pub)]

mod auth;
mod config;
mod faults;
mod rest;
mod rest_writes;
mod server;
mod sql;
mod sql_writes;
mod vended;

use std::sync::Arc;

use nilas_catalog::{Catalog, Properties, Result};
use nilas_store::Storage;

fn properties(pairs: &[(&str, &str)]) -> Properties {
    pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn connect(pairs: &[(&str, &str)]) -> Result<Arc<dyn Catalog>> {
    nilas_catalog::connect("prod", &properties(pairs), &Storage::default())
}

fn path(levels: &[&str]) -> Vec<String> {
    levels.iter().map(|&level| level.to_owned()).collect()
}

/// The message of a failure, which must hold `expected`.
#[track_caller]
fn fails<T: std::fmt::Debug>(result: Result<T>, expected: &str) -> String {
    let message = result.expect_err(expected).to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    message
}
