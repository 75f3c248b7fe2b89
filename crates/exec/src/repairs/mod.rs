//! Rules and functions for what stock DataFusion would answer wrongly or not at all.

mod arithmetic;
mod calendar;
mod expressions;
mod filters;
mod frames;
mod opaque;
mod simplify;
mod sole;
mod subqueries;
mod sum;
mod walk;
mod zoned;

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::ScalarUDF;
use datafusion::optimizer::{Analyzer, Optimizer};

pub(crate) use self::calendar::per_second;
pub(crate) use self::sum::{CheckedSum, cannot_wrap};

/// Adds every repair to a builder that has DataFusion's default features, and no analyzer rule of ours yet.
pub(crate) fn install(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    builder.scalar_functions().iter_mut().flatten().for_each(calendar::widen);
    builder.scalar_functions().iter_mut().flatten().for_each(zoned::label);
    builder.aggregate_functions().iter_mut().flatten().for_each(sum::check);
    crate::growth::limit(&mut builder);

    let mut analyzer = Analyzer::new().rules;
    analyzer.insert(0, Arc::new(subqueries::RepairSubqueries));
    analyzer.insert(0, Arc::new(frames::RepairFrames));
    analyzer.push(Arc::new(expressions::RepairExpressions));

    let mut optimizer = Optimizer::new().rules;
    for rule in &mut optimizer {
        match rule.name() {
            "simplify_expressions" => *rule = Arc::new(simplify::GuardedSimplifier(rule.clone())),
            "push_down_filter" => *rule = Arc::new(filters::GuardedPushdown(rule.clone())),
            "extract_leaf_expressions" | "push_down_leaf_projections" => {
                *rule = Arc::new(crate::unread_fields::IfFieldsAreUnreadable(rule.clone()));
            }
            _ => {}
        }
    }
    builder.with_analyzer_rules(analyzer).with_optimizer_rules(optimizer)
}

/// The functions that repairs leave in plans, and that SQL cannot name.
pub(crate) fn unnamed_functions() -> impl Iterator<Item = ScalarUDF> {
    arithmetic::functions().into_iter().chain([opaque::Opaque::AfterCast.into(), sole::Sole.into()])
}
