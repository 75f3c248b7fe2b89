//! Our hash join. It builds one table from its left input, which all threads probe with the right.
//!
//! `rules` puts it in the plan and links it to the scans that its keys can filter. `build` gathers
//! the table, `key_filter` describes its keys to those scans, `probe` finds matches, and `pass`
//! drives one probe input through it. Over the memory limit, `spill` joins partitions from disk.

mod budget;
mod build;
mod exec;
mod key_filter;
pub(crate) mod lineage;
mod partition;
mod pass;
mod probe;
mod rules;
mod run;
mod shipped;
mod spec;
mod spill;

pub(crate) use key_filter::KeySlot;
pub(crate) use rules::{LinkJoinsToScans, UseOurJoin};
pub use shipped::Join;
pub(crate) use shipped::JoinMessage;
