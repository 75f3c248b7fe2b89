//! Follows the filters that appear while a query runs: our joins' keys, and DataFusion's dynamic filters.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::{DynamicFilterPhysicalExpr, InListExpr};
use datafusion::physical_expr::{PhysicalExpr, split_conjunction};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use nilas_scan::{Filter, RuntimeFilters};
use parking_lot::Mutex;

use super::exec::ScanSpec;
use super::filter;

#[derive(Debug)]
pub(super) struct DynamicFilters {
    /// The filters, over the scan's output columns.
    sources: Vec<Arc<dyn PhysicalExpr>>,
    spec: Arc<ScanSpec>,
    /// The sum of the sources' generations, which only grow, and the filters made from them then.
    latest: Mutex<(u64, Arc<[Filter]>)>,
}

impl DynamicFilters {
    pub(super) fn new(sources: Vec<Arc<dyn PhysicalExpr>>, spec: Arc<ScanSpec>) -> Self {
        Self { sources, spec, latest: Mutex::new((0, Arc::new([]))) }
    }

    fn filters_of(&self, source: &Arc<dyn PhysicalExpr>) -> Result<Vec<Filter>> {
        let Some(dynamic) = source.downcast_ref::<DynamicFilterPhysicalExpr>() else {
            return Ok(Vec::new());
        };
        let current = filter::renumber(&dynamic.current()?, |output| self.spec.request.projection[output])?;
        let lists_keys = current.exists(|part| Ok(part.is::<InListExpr>()))?;
        let parts = split_conjunction(&current).into_iter().filter(|part| !is_volatile(part));
        let filters = parts.map(|part| filter::of(part, &self.spec.columns)).collect::<Result<Vec<_>>>()?;
        // DataFusion's joins list their keys in sets that tell 0.0 from -0.0, though the joins do not.
        let is_float = |&column: &usize| self.spec.columns.field(column).data_type().is_floating();
        let is_usable =
            |filter: &Filter| !(filter.columns.is_empty() || lists_keys && filter.columns.iter().any(is_float));
        Ok(filters.into_iter().filter(is_usable).collect())
    }
}

impl RuntimeFilters for DynamicFilters {
    fn current(&self) -> Arc<[Filter]> {
        let keys = self.spec.key_filters.iter();
        let generations = self.sources.iter().map(|source| source.snapshot_generation());
        let generation = generations.chain(keys.clone().map(|(_, slot)| slot.generation())).sum();
        let mut latest = self.latest.lock();
        if latest.0 < generation {
            // A filter that cannot be converted is left out; its operator still applies it.
            let dynamic = self.sources.iter().flat_map(|source| self.filters_of(source).unwrap_or_default());
            *latest = (generation, keys.filter_map(|(column, slot)| slot.filter(*column)).chain(dynamic).collect());
        }
        latest.1.clone()
    }
}
