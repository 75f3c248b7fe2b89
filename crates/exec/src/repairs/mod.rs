//! Rules and functions for what stock DataFusion would answer wrongly or not at all.

mod arithmetic;
mod best_groups;
mod buffers;
mod calendar;
mod captures;
mod coalesce;
mod coercion;
mod correlation;
mod daylight;
mod decimals;
mod dependencies;
mod distinct;
mod expressions;
mod filters;
mod floats;
mod frames;
mod guarded;
mod intervals;
mod join_keys;
mod lift;
mod multiples;
mod opaque;
mod orderings;
mod percentile;
mod projections;
mod resort;
mod retyped;
mod shifts;
mod simplify;
mod sliding;
mod sole;
mod step;
mod subqueries;
mod sum;
mod time_texts;
mod totals;
mod twins;
mod volatile;
mod walk;
mod zoned;

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::ScalarUDF;
use datafusion::optimizer::{Analyzer, Optimizer};

pub(crate) use self::best_groups::KeepBestGroups;
pub(crate) use self::buffers::CompactAfterLoops;
pub(crate) use self::daylight::in_zone;
pub(crate) use self::dependencies::HideDependencies;
pub use self::dependencies::without_dependencies;
pub(crate) use self::distinct::UnlimitSortedDistinct;
pub(crate) use self::floats::with_float_keys;
use self::guarded::Guarded;
pub(crate) use self::join_keys::with_all_keys;
pub(crate) use self::orderings::ForgetOrderings;
pub(crate) use self::projections::PushProjections;
pub(crate) use self::resort::SortAgain;
pub(crate) use self::sum::{CheckedSum, cannot_wrap};
pub use self::time_texts::regular_time;
pub(crate) use self::time_texts::regular_times;

/// Adds every repair to a builder that has DataFusion's default features, and no analyzer rule of ours yet.
pub(crate) fn install(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    for repair in [calendar::widen, captures::complete, coalesce::generalize, zoned::label] {
        builder.scalar_functions().iter_mut().flatten().for_each(repair);
    }
    for repair in [percentile::refine, sum::check] {
        builder.aggregate_functions().iter_mut().flatten().for_each(repair);
    }
    builder.expr_planners().get_or_insert_default().push(Arc::new(multiples::Multiple));
    crate::growth::limit(&mut builder);

    let mut analyzer = Analyzer::new().rules;
    for rule in analyzer.iter_mut().filter(|rule| rule.name() == "type_coercion") {
        *rule = Arc::new(coercion::CoerceTypes);
    }
    analyzer.insert(0, Arc::new(subqueries::RepairSubqueries));
    analyzer.insert(0, Arc::new(frames::RepairFrames));
    analyzer.push(Arc::new(expressions::RepairExpressions));

    let mut optimizer = Optimizer::new().rules;
    // Joins are removed without a look at the outer columns of lateral subqueries.
    let place = |name| optimizer.iter().position(|rule| rule.name() == name);
    if let Some(between) = place("eliminate_join")
        .zip(place("decorrelate_lateral_join"))
        .and_then(|(first, last)| optimizer.get_mut(first..=last))
    {
        between.rotate_right(1);
    }
    for rule in &mut optimizer {
        let (stock, order) = (rule.clone(), rule.apply_order());
        *rule = Arc::new(match rule.name() {
            "simplify_expressions" => Guarded { rule: stock, guard: simplify::guard, order },
            "extract_equijoin_predicate" => Guarded { rule: stock, guard: join_keys::guard, order },
            "single_distinct_aggregation_to_group_by" => Guarded { rule: stock, guard: retyped::guard, order },
            "eliminate_cross_join" => Guarded { rule: stock, guard: join_keys::guard_reordering, order },
            "decorrelate_predicate_subquery" | "scalar_subquery_to_join" => {
                Guarded { rule: stock, guard: correlation::guard, order }
            }
            "decorrelate_lateral_join" => Guarded { rule: stock, guard: correlation::guard_lateral, order },
            "replace_distinct_aggregate" => Guarded { rule: stock, guard: dependencies::guard, order },
            "common_sub_expression_eliminate" => Guarded { rule: stock, guard: twins::guard, order },
            "push_down_filter" => Guarded { rule: stock, guard: filters::guard, order },
            "extract_leaf_expressions" | "push_down_leaf_projections" => {
                Guarded { rule: stock, guard: crate::unread_fields::guard, order: None }
            }
            _ => continue,
        });
    }
    let optimizer = optimizer.into_iter().flat_map(|rule| {
        let relies = dependencies::RELYING.contains(&rule.name());
        relies.then(|| Arc::new(HideDependencies) as _).into_iter().chain([rule])
    });
    builder.with_analyzer_rules(analyzer).with_optimizer_rules(optimizer.collect())
}

/// The functions that repairs leave in plans, and that SQL cannot name.
pub(crate) fn unnamed_functions() -> impl Iterator<Item = ScalarUDF> {
    let others = [
        opaque::Opaque::AfterCast.into(),
        opaque::Opaque::Nullable.into(),
        sole::Sole.into(),
        multiples::Multiple.into(),
        shifts::Shift.into(),
    ];
    let families = step::Step::ALL.map(ScalarUDF::from).into_iter().chain(intervals::Choice::ALL.map(ScalarUDF::from));
    arithmetic::functions().into_iter().chain(daylight::functions()).chain(others).chain(families)
}
