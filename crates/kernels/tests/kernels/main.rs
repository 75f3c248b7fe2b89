//! The tests of the kernels, in one binary.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, missing_docs, unreachable_pub)]

mod codes;
mod groups;
mod hash;
mod joins;
mod keys;
mod masks;
mod packed;
mod positions;
mod snappy;
mod values;
