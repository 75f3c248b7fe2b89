//! Fuzz targets for the parsers of nilas: functions over bytes that panic at a fault.
//!
//! An input mostly holds only what the parser under test reads. The target adds the lengths, checksums and metadata
//! around it, so that a mutation is not refused before it gets there.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a target reports a fault")]

mod pages;
mod scratch;
mod sql;
mod tables;
#[cfg(test)]
mod tests;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use nilas_scan::{ErrorKind, Result};

/// One parser, as the fuzzer sees it.
#[derive(Clone, Copy)]
pub struct Target {
    /// What `scripts/fuzz` calls it.
    pub name: &'static str,
    /// Tries one input, and panics at a fault.
    pub run: fn(&[u8]) -> Outcome,
    /// Valid inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// How far an input without a fault got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It ended in an error.
    Refused,
    /// It was read, but no reference could read it.
    Read,
    /// It was read as the reference reads it.
    Agreed,
}

/// Every target.
pub const TARGETS: [Target; 5] = [
    Target { name: "pages", run: pages::pages, seeds: pages::page_seeds },
    Target { name: "levels", run: pages::levels, seeds: pages::level_seeds },
    Target { name: "vectors", run: tables::vectors::run, seeds: tables::vectors::seeds },
    Target { name: "manifests", run: tables::manifests::run, seeds: tables::manifests::seeds },
    Target { name: "sql", run: sql::run, seeds: sql::seeds },
];

/// The repository that the crate was built in.
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Stands between the parts of an input. Unlike a length, it stays right when a part grows or shrinks.
const SEPARATOR: &[u8] = b"\xfe<|>";

/// Takes the next part from `input`. Past the end, parts are empty.
fn part<'a>(input: &mut &'a [u8]) -> &'a [u8] {
    let end = input.windows(SEPARATOR.len()).position(|window| window == SEPARATOR).unwrap_or(input.len());
    let (part, rest) = input.split_at(end);
    *input = rest.strip_prefix(SEPARATOR).unwrap_or(rest);
    part
}

/// What `folder` holds under names with this ending, in order.
fn listed(folder: impl AsRef<Path>, ending: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = paths.filter(|path| path.to_string_lossy().ends_with(ending)).collect();
    paths.sort();
    paths
}

/// The value, unless there is an error. That must blame the input, and not nilas or its user.
fn accepted<T>(result: Result<T>) -> Option<T> {
    result
        .inspect_err(|error| assert!(!matches!(error.kind(), ErrorKind::Internal | ErrorKind::Invalid), "{error}"))
        .ok()
}

/// What another library reads. Its panics are not our faults.
fn reference<T>(read: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(read)).ok().flatten()
}
