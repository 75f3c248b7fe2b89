//! The tests of the Vortex reader and writer, in one binary.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, missing_docs, unreachable_pub)]

mod damage;
mod handmade;
mod layouts;
#[path = "../../../scan/tests/suite/mod.rs"]
mod suite;
mod support;
mod writer;
