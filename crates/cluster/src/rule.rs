//! The last rule of planning: it hands to the workers each part of a statement that is worth it.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::datasource::sink::DataSinkExec;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use nilas_exec::shipping::{Plan, Portable, Thresholds, list_files, rebuilt};

use crate::Cluster;
use crate::cut::cut;
use crate::exec::ClusterExec;

/// Plans are cut, encoded and decoded by recursion, on threads with ordinary stacks.
const MAX_DEPTH: usize = 100;

#[derive(Debug)]
struct Distribute(Arc<Cluster>);

impl Cluster {
    /// The rule that sends plans to these workers. It must come after all others.
    pub fn rule(self: &Arc<Self>) -> Arc<dyn PhysicalOptimizerRule + Send + Sync> {
        Arc::new(Distribute(self.clone()))
    }
}

impl PhysicalOptimizerRule for Distribute {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        let mut level = vec![&plan];
        for _ in 0..MAX_DEPTH {
            level = level.into_iter().flat_map(|node| node.children()).collect();
        }
        // A recursive query runs its inputs again and again.
        if !level.is_empty() || holds(&plan, |node| node.is::<RecursiveQueryExec>()) {
            return Ok(plan);
        }
        self.distribute(&plan, &Arc::new(Portable::new(&self.0.functions, options)), Thresholds::of(options))
    }

    fn name(&self) -> &str {
        "distribute"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

impl Distribute {
    fn distribute(&self, plan: &Plan, portable: &Arc<Portable>, thresholds: Thresholds) -> Result<Plan> {
        // Subqueries end before the rest is cut, so their values travel as constants. A write must not be tried twice.
        let stays_above = |node: &Plan| node.is::<ScalarSubqueryExec>() || node.is::<DataSinkExec>();
        if holds(plan, stays_above) {
            // Two inputs may have to be partitioned alike.
            if plan.children().len() > 1 && !stays_above(plan) {
                return Ok(plan.clone());
            }
            let inputs = plan.children().into_iter().map(|input| self.distribute(input, portable, thresholds));
            let inputs = inputs.collect::<Result<Vec<_>>>()?;
            let is_same = inputs.iter().zip(plan.children()).all(|(new, old)| Arc::ptr_eq(new, old));
            return if is_same { Ok(plan.clone()) } else { rebuilt(plan, inputs) };
        }
        let workers = self.0.workers.len();
        let Some(listed) = list_files(plan, portable, workers, thresholds.local_bytes)? else {
            return Ok(plan.clone());
        };
        // What cannot be cut can still run here. How many threads the workers have is not known yet.
        Ok(match cut(&listed, workers, 1, portable, thresholds) {
            Ok(Some(stages)) => Arc::new(ClusterExec::new(self.0.clone(), listed, portable.clone(), &stages)),
            Ok(None) | Err(_) => plan.clone(),
        })
    }
}

fn holds(plan: &Plan, is_wanted: impl Fn(&Plan) -> bool + Copy) -> bool {
    is_wanted(plan) || plan.children().into_iter().any(|input| holds(input, is_wanted))
}
