//! Our aggregate: one operator that groups on each thread, and merges only what it must.
//!
//! `rule` puts `exec` in the place of DataFusion's pair, and `codes` feeds it dictionary codes. `run`
//! drives one `worker` for each input partition, which fills a `table` of `keys` and accumulators.
//! Groups that threads may share go through an `exchange`, by way of `spill` where memory is
//! short, to `merge`. Rows leave through `output`. Without keys, `totals` does it all.
//! `quick` has faster forms of some keys and arguments, and `tally` of some calls.

mod budget;
mod codes;
mod exchange;
mod exec;
mod keys;
mod merge;
mod output;
mod quick;
mod report;
mod rule;
mod run;
mod shipped;
mod spec;
mod spill;
mod table;
mod tally;
mod totals;
mod worker;

pub(crate) use exec::GroupByExec;
pub(crate) use keys::natives;
pub(crate) use quick::Quick;
pub(crate) use rule::OwnAggregates;
pub(crate) use run::in_parallel;
pub use shipped::Aggregate;
pub(crate) use shipped::AggregateMessage;
pub(crate) use spill::{Extent, SpillWriter};
