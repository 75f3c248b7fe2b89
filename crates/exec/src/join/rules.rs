//! The plan rules that put our join in place of DataFusion's, and link it to the scans below it.

use std::sync::Arc;

use datafusion::common::NullEquality;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::expressions::{Column, lit};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::utils::build_join_schema;
use datafusion::physical_plan::joins::{HashJoinExec, HashJoinExecBuilder, NestedLoopJoinExec, PartitionMode};
use nilas_scan::{Switch, Switches};

use super::KeySlot;
use super::exec::JoinExec;
use super::lineage::{column_of, link};
use super::spec::JoinSpec;
use crate::scan::ScanExec;
use crate::settings::switches;

/// Runs before DataFusion adds the repartitioning that its own join would need.
#[derive(Debug)]
pub(crate) struct UseOurJoin {
    /// DataFusion's nested loop repeats rows when it spills, so under a limit ours takes its place too.
    pub(crate) memory_is_limited: bool,
}

impl PhysicalOptimizerRule for UseOurJoin {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, options: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let switches = switches(options);
        plan.transform_up(|node| {
            let ours = match node.downcast_ref::<NestedLoopJoinExec>() {
                Some(stock) if self.memory_is_limited => ours(&with_one_key(stock)?, switches),
                _ => node
                    .downcast_ref()
                    .filter(|_| switches.on(Switch::HashJoin))
                    .and_then(|stock| ours(stock, switches)),
            };
            Ok(ours.map_or(Transformed::no(node), |join| Transformed::yes(Arc::new(join) as _)))
        })
        .data()
    }

    fn name(&self) -> &str {
        "use_our_join"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// The same join as a hash join in which all rows share their key.
fn with_one_key(stock: &NestedLoopJoinExec) -> Result<HashJoinExec> {
    HashJoinExecBuilder::new(stock.left().clone(), stock.right().clone(), vec![(lit(0), lit(0))], *stock.join_type())
        .with_filter(stock.filter().cloned())
        .with_projection_ref(stock.projection().clone())
        .with_partition_mode(PartitionMode::CollectLeft)
        .build()
}

fn ours(stock: &HashJoinExec, switches: Switches) -> Option<JoinExec> {
    if stock.fetch().is_some() || stock.null_aware && stock.filter().is_some() {
        return None;
    }
    let (build_schema, probe_schema) = (stock.left().schema(), stock.right().schema());
    let (_, mut columns) = build_join_schema(&build_schema, &probe_schema, stock.join_type());
    if let Some(projection) = &stock.projection {
        columns = projection.iter().map(|&column| columns[column].clone()).collect();
    }
    let (build_keys, probe_keys) = stock.on().iter().cloned().unzip();
    let spec = JoinSpec {
        join_type: *stock.join_type(),
        nulls_match: stock.null_equality() == NullEquality::NullEqualsNull,
        not_in: stock.null_aware,
        build_keys,
        probe_keys,
        residual: stock.filter().cloned(),
        columns,
        schema: stock.schema(),
        build_schema,
        probe_schema,
        slots: Vec::new(),
        switches,
    };
    Some(JoinExec::new(spec, [stock.left().clone(), stock.right().clone()]))
}

/// Runs once the plan has its final shape.
#[derive(Debug)]
pub(crate) struct LinkJoinsToScans;

impl PhysicalOptimizerRule for LinkJoinsToScans {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| match node.downcast_ref() {
            Some(join) => Ok(Transformed::yes(Arc::new(linked(join)?) as _)),
            None => Ok(Transformed::no(node)),
        })
        .data()
    }

    fn name(&self) -> &str {
        "link_joins_to_scans"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn linked(join: &JoinExec) -> Result<JoinExec> {
    let (mut spec, [build, mut probe]) = (join.spec().clone(), join.inputs());
    let filters_scans = spec.switches.on(Switch::RuntimeFilters) && spec.ignores_unmatched_probe_rows();
    for (index, key) in spec.probe_keys.iter().enumerate().filter(|_| filters_scans) {
        let slot = Arc::new(KeySlot::default());
        if let Some(column) = column_of(key, &spec.probe_schema)
            && let Some(listening) = link(&probe, column, &|scan, column| scan.with_key_filter(column, &slot))?
        {
            probe = listening;
            spec.slots.push((index, slot));
        }
    }
    if let ([key], Some(scan)) = (&spec.probe_keys[..], probe.downcast_ref::<ScanExec>())
        && let Some(key) = key.downcast_ref::<Column>().filter(|_| spec.switches.on(Switch::DictionaryKeys))
    {
        probe = Arc::new(scan.with_codes(&[key.index()]));
    }
    Ok(JoinExec::new(spec, [build, probe]))
}
