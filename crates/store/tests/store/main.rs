//! Tests of `nilas-store`. Those against a real S3 server drive the binary, in `tests/storage`.
#![allow(clippy::unwrap_used, clippy::panic)]

mod local;
mod locations;
mod remote;
