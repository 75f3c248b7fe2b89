//! What it takes to run our operators on other machines. The cluster crate decides where they run.
//!
//! On the coordinator, `listing` lists the files of each scan and `shares` deals them out. `portable` proves that a
//! node means the same on a worker, with the `functions` that it has. `wire` carries our nodes there, where a `share`
//! becomes a table again.

mod functions;
mod listing;
mod portable;
mod share;
mod shares;
mod thresholds;
mod wire;

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::ensure_coop::EnsureCooperative;
use datafusion::physical_plan::ExecutionPlan;
pub use functions::Functions;
pub use listing::list_files;
pub(crate) use listing::{Listing, Unit};
use nilas_scan::Counter;
pub use portable::{Portable, rebuilt};
pub(crate) use share::Share;
pub use shares::Shares;
pub(crate) use shares::deal;
pub use thresholds::Thresholds;
pub use wire::Codec;
pub(crate) use wire::{Decoder, Encoder, required};

pub use crate::aggregate::Aggregate;
use crate::give_way::GiveWay;
pub use crate::join::Join;
use crate::join::{LinkJoinsToScans, UseOurJoin};
use crate::scan::ScanExec;
pub use crate::scan::row_bytes;

/// A node and all below it.
pub type Plan = Arc<dyn ExecutionPlan>;

/// An expression on a node's rows.
pub type Expression = Arc<dyn PhysicalExpr>;

/// Makes a plan that has arrived on a worker ready to run, by the rules that end all planning.
pub fn finish(plan: Plan, options: &ConfigOptions, memory_is_limited: bool) -> Result<Plan> {
    let rules: [&dyn PhysicalOptimizerRule; _] =
        [&UseOurJoin { memory_is_limited }, &LinkJoinsToScans, &EnsureCooperative::new(), &GiveWay];
    rules.into_iter().try_fold(plan, |plan, rule| rule.optimize(plan, options))
}

/// The rows that the scans of a plan have reached, and the bytes that they have read.
pub fn scanned(plan: &Plan) -> Result<(u64, u64)> {
    let (mut rows, mut bytes) = (0, 0);
    plan.apply(|node| {
        if let Some(counters) = node.downcast_ref().map(ScanExec::counters) {
            (rows, bytes) = (rows + counters.get(Counter::Rows), bytes + counters.get(Counter::BytesRead));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok((rows, bytes))
}
