//! Sorts rows again where DataFusion can no longer tell that they are in the order that an operator needs.
//!
//! It moves a sort down, and leaves out keys that are constant or repeated there. Some steps above do not pass that
//! knowledge on, and its last check would fail the query. That check also fails if it cannot find the range of a key.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::sanity_checker::check_plan_sanity;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

/// Takes the place of that check.
#[derive(Debug)]
pub(crate) struct SortAgain;

impl PhysicalOptimizerRule for SortAgain {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, options: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| {
            let (mut needs, mut is_provable) = (node.required_input_ordering().into_iter(), true);
            let node = node.map_children(|input| {
                let Some(needed) = needs.next().flatten().map(|choices| choices.into_single()) else {
                    return Ok(Transformed::no(input));
                };
                if input.equivalence_properties().ordering_satisfy_requirement(needed.clone())? {
                    return Ok(Transformed::no(input));
                }
                let present = input.output_ordering().map(|order| order.to_vec()).unwrap_or_default();
                let has_key = |(known, key): (&PhysicalSortExpr, _)| known.satisfy(key, &input.schema());
                if present.len() >= needed.len() && present.iter().zip(needed.iter()).all(has_key) {
                    is_provable = false;
                    return Ok(Transformed::no(input));
                }
                // Steps further up may rely on the order that the rows have now, in its directions.
                let keys = needed.into_iter().map(|key| {
                    let same = present.iter().find(|known| key.options.is_none() && known.expr.eq(&key.expr));
                    same.cloned().unwrap_or_else(|| key.into())
                });
                Ok(match LexOrdering::new(keys.chain(present.iter().cloned())) {
                    Some(order) => {
                        Transformed::yes(Arc::new(SortExec::new(order, input).with_preserve_partitioning(true)) as _)
                    }
                    None => Transformed::no(input),
                })
            })?;
            if is_provable {
                check_plan_sanity(&node.data, &options.optimizer)?;
            }
            Ok(node)
        })
        .data()
    }

    fn name(&self) -> &str {
        "sort_again"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
