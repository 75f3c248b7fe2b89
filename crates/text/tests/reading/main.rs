//! Reads CSV and JSON files through the scan's reader interface.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, missing_docs, unreachable_pub)]

mod json;
mod large;
mod layouts;
mod support;
mod values;
