//! Tables are written in a warehouse, and read back by nilas's reader and by the `iceberg` crate.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, missing_docs, unreachable_pub)]

mod alter;
mod commits;
mod files;
mod maintenance;
mod rows;
mod support;
