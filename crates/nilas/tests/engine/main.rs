//! End-to-end tests, through the public API.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, missing_docs, unreachable_pub)]

mod aggregates;
mod casts_and_keys;
mod damage;
mod dictionaries;
mod equality_deletes;
mod evolution;
mod fixtures;
mod guards;
mod history;
mod in_subqueries;
mod join_filters;
mod join_order;
mod joins_and_groups;
mod plain_files;
mod position_deletes;
mod pruning;
mod random_files;
mod random_tables;
mod row_identity;
mod sql;
mod support;
mod switches;
mod table_metadata;
#[cfg(feature = "vortex")]
mod vortex;
mod writers;
mod writers_slips;
