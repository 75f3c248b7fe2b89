//! Tables are written here from the specification, with Arrow files in place of Parquet ones, and
//! read back through the traits that the scan uses.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, missing_docs, unreachable_pub)]

mod avro;
mod damage;
mod deletes;
mod evolution;
mod locating;
mod pruning;
mod support;
