//! Queries across machines, on datafusion-distributed, which sends the tasks and moves the rows.
//! The crate is internal to nilas, and may change in any release.
//!
//! A [`Cluster`] is the last `rule` of planning. It wraps the plan for one machine in an `exec` node, which makes
//! `attempt`s at it: each asks which workers are there, has `cut` divide the plan into `stages` for them, and watches
//! them while it runs. A [`Worker`] runs each `task` with our own operators. Both call workers through a
//! `client` on a `channel`.

mod attempt;
mod channel;
mod client;
mod cluster;
mod cut;
mod estimate;
mod exec;
mod failure;
mod report;
mod rule;
mod settings;
mod stages;
mod task;
mod worker;

pub use channel::Access;
pub use cluster::Cluster;
pub use worker::{Host, Worker};

/// Plans mean the same only to the same version.
const VERSION: &str = env!("CARGO_PKG_VERSION");
