//! Replaces DataFusion's partial and final aggregates by one node of ours, where ours covers them.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, InputOrderMode};
use nilas_scan::{Switch, Switches};

use super::exec::GroupByExec;
use super::spec::Spec;
use super::{codes, keys};
use crate::repairs::KeepBestGroups;
use crate::settings::switches;

/// Each string key that is not codes takes a hash table of its own. With more, DataFusion's single table is faster.
const MAX_DECODED_STRINGS: usize = 2;

/// It runs before distribution is enforced, so that no repartition is planned for the pair.
#[derive(Debug)]
pub(crate) struct OwnAggregates;

impl PhysicalOptimizerRule for OwnAggregates {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, options: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let switches = switches(options);
        // This marks the aggregates that need keep only their best few groups, which stay DataFusion's.
        let plan = KeepBestGroups.optimize(plan, options)?;
        plan.transform_up(|node| {
            let Some(first) = covered(node.as_ref(), switches) else {
                return Ok(Transformed::no(node));
            };
            let mut spec = Spec::new(first, node.schema(), switches)?;
            let mut input = first.input().clone();
            if switches.on(Switch::QuickArithmetic) {
                input = spec.quicken(input)?;
            }
            if switches.on(Switch::DictionaryKeys) {
                input = codes::for_keys(input, &spec)?;
            }
            let schema = input.schema();
            let strings = spec.keys.iter().filter(|key| key.data_type(&schema).is_ok_and(|it| it.is_string()));
            if strings.count() > MAX_DECODED_STRINGS {
                return Ok(Transformed::no(node));
            }
            Ok(Transformed::yes(Arc::new(GroupByExec::new(Arc::new(spec), input)) as _))
        })
        .data()
    }

    fn name(&self) -> &str {
        "own_aggregates"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// The partial aggregate under `node`, if the two are a pair that we replace.
fn covered(node: &dyn ExecutionPlan, switches: Switches) -> Option<&AggregateExec> {
    let last = node.downcast_ref::<AggregateExec>()?;
    let first = last.input().downcast_ref::<AggregateExec>()?;
    let is_pair = matches!(last.mode(), AggregateMode::Final | AggregateMode::FinalPartitioned)
        && *first.mode() == AggregateMode::Partial;
    let is_plain = first.group_expr().is_single()
        && first.limit_options().or(last.limit_options()).is_none()
        && first.aggr_expr().iter().all(|call| call.order_bys().is_empty())
        && *first.input_order_mode() == InputOrderMode::Linear
        && !first.input().boundedness().is_unbounded();
    let schema = last.schema();
    let keys = schema.fields().get(..first.group_expr().expr().len())?;
    let is_wanted = match keys {
        [] => switches.on(Switch::VectorAggregates) && !first.aggr_expr().is_empty(),
        _ => switches.on(Switch::HashAggregates) && keys::covers(keys),
    };
    (is_pair && is_plain && is_wanted).then_some(first)
}
