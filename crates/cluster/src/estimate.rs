//! Guesses how large a join's build side is, to choose between copying it and shuffling both sides.

use datafusion::physical_plan::StatisticsArgs;
use nilas_exec::shipping::{Aggregate, Join, Plan, row_bytes};

pub(crate) fn bytes(plan: &Plan) -> u64 {
    rows(plan).saturating_mul(row_bytes(&plan.schema()).max(1)) as u64
}

/// Rather too many than too few: groups count as their rows, and a join as its probe side.
fn rows(plan: &Plan) -> usize {
    let rows = match plan.children()[..] {
        [] => {
            let statistics = plan.statistics_from_inputs(&[], &StatisticsArgs::new()).ok();
            statistics.and_then(|statistics| statistics.num_rows.get_value().copied()).unwrap_or(usize::MAX)
        }
        [_] if Aggregate::of(plan).is_some_and(|aggregate| aggregate.keys().is_empty()) => 1,
        [_, probe] if Join::of(plan).is_some_and(Join::is_divisible_by_probe_rows) => rows(probe),
        ref inputs => inputs.iter().map(|input| rows(input)).fold(0, usize::saturating_add),
    };
    rows.min(plan.fetch().unwrap_or(usize::MAX))
}
