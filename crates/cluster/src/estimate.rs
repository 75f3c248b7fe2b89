//! Guesses how large a join's build side is, to choose between copying it and shuffling both sides.

use datafusion::physical_plan::StatisticsArgs;
use nilas_exec::shipping::{Aggregate, Join, Plan};

/// The bytes that a value of no fixed width is guessed to take.
const VARIABLE_WIDTH: usize = 32;

pub(crate) fn bytes(plan: &Plan) -> u64 {
    let schema = plan.schema();
    let widths = schema.fields().iter().map(|field| field.data_type().primitive_width().unwrap_or(VARIABLE_WIDTH));
    rows(plan).saturating_mul(widths.sum::<usize>().max(1)) as u64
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
