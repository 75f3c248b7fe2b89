//! Tells the scans below a top-k sort which values it wants most.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::sorts::sort::SortExec;

use crate::join::lineage::{column_of, link};

#[derive(Debug)]
pub(crate) struct LeadScans;

impl PhysicalOptimizerRule for LeadScans {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_down(|node| {
            let Some(sort) = node.downcast_ref::<SortExec>().filter(|sort| sort.fetch().is_some()) else {
                return Ok(Transformed::no(node));
            };
            let key = sort.expr().first().clone();
            node.map_children(|input| {
                let Some(column) = column_of(&key.expr, &input.schema()) else { return Ok(Transformed::no(input)) };
                let led = link(&input, column, &|scan, column| scan.with_lead(column, key.options.descending))?;
                Ok(led.map_or(Transformed::no(input), Transformed::yes))
            })
        })
        .data()
    }

    fn name(&self) -> &str {
        "lead_scans"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
