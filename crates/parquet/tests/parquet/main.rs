//! The tests of the Parquet reader, in one binary.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, missing_docs, unreachable_pub)]

mod damage;
mod masks;
#[path = "../../../scan/tests/suite/mod.rs"]
mod suite;
mod support;
mod writing;
