//! Rules and functions for what stock DataFusion would answer wrongly or not at all.

mod arithmetic;
mod calendar;
mod expressions;
mod opaque;
mod simplify;
mod subqueries;
mod sum;
mod walk;

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;
use datafusion::optimizer::{Analyzer, Optimizer};

pub(crate) use self::sum::{CheckedSum, cannot_wrap};

/// Adds every repair to a builder that has DataFusion's default features, and no analyzer rule of ours yet.
pub(crate) fn install(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    builder.scalar_functions().iter_mut().flatten().for_each(calendar::widen);
    builder.aggregate_functions().iter_mut().flatten().for_each(sum::check);

    let mut analyzer = Analyzer::new().rules;
    analyzer.insert(0, Arc::new(subqueries::RepairSubqueries));
    analyzer.push(Arc::new(expressions::RepairExpressions));

    let mut optimizer = Optimizer::new().rules;
    for rule in optimizer.iter_mut().filter(|rule| rule.name() == "simplify_expressions") {
        *rule = Arc::new(simplify::GuardedSimplifier(rule.clone()));
    }
    builder.with_analyzer_rules(analyzer).with_optimizer_rules(optimizer)
}
