//! Spells out `GROUP BY ALL`, and the positions in grouping sets.
//!
//! DataFusion groups by windows and constants too, and by each key under its alias, where no other expression finds it.

use std::ops::ControlFlow;

use datafusion::logical_expr::Volatility;
use datafusion::logical_expr::planner::ContextProvider;
use datafusion::sql::sqlparser::ast::{Expr, GroupByExpr, Query, Value, ValueWithSpan, Visit, Visitor};

use super::Binder;
use super::context::Context;
use super::select::Output;

impl Binder<'_> {
    /// Replaces `ALL` by those of the `outputs` that are computed from one row.
    pub(super) fn spell_out_keys(&mut self, group_by: &mut GroupByExpr, outputs: &[Output]) {
        if let GroupByExpr::Expressions(keys, _) = group_by {
            return keys.iter_mut().for_each(|key| self.spell_out_positions(key, outputs));
        }
        let (mut keys, mut constants, mut has_totals) = (Vec::new(), Vec::new(), false);
        for (position, output) in (1usize..).zip(outputs) {
            let value = self.value_of(output);
            let mut reads = Reads { context: &self.context, nesting: 0, varies: false };
            if value.visit(&mut reads).is_break() {
                has_totals = true;
                continue;
            }
            let kind: &mut Vec<(usize, Expr)> = if reads.varies { &mut keys } else { &mut constants };
            if kind.iter().all(|(_, known)| *known != value) {
                kind.push((position, value));
            }
        }
        if keys.is_empty() && !has_totals {
            keys = constants;
        }
        let written = |(position, key): (usize, Expr)| match key {
            Expr::CompoundIdentifier(_) => key,
            _ => Expr::value(Value::Number(position.to_string(), false)),
        };
        *group_by = GroupByExpr::Expressions(keys.into_iter().map(written).collect(), Vec::new());
    }

    /// DataFusion would take a position in a grouping set for a constant.
    fn spell_out_positions(&self, key: &mut Expr, outputs: &[Output]) {
        let (Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets)) = key else { return };
        for member in sets.iter_mut().flatten() {
            if let Expr::Value(ValueWithSpan { value: Value::Number(digits, _), .. }) = member
                && let Some(output) = digits.parse().ok().and_then(|nth: usize| outputs.get(nth.checked_sub(1)?))
            {
                *member = self.value_of(output);
            }
        }
    }
}

/// Finds what a bound expression depends on. It breaks at an aggregate or a window of the expression's own query.
struct Reads<'c, 'a> {
    context: &'c Context<'a>,
    /// How many subqueries enclose the current node.
    nesting: usize,
    /// Whether it may differ between rows.
    varies: bool,
}

impl Visitor for Reads<'_, '_> {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        self.varies |= matches!(expr, Expr::CompoundIdentifier(_));
        if let Expr::Function(call) = expr
            && self.nesting == 0
        {
            let name = call.name.to_string();
            if call.over.is_some() || self.context.get_aggregate_meta(&name).is_some() {
                return ControlFlow::Break(());
            }
            let function = self.context.get_function_meta(&name);
            self.varies |=
                name == "unnest" || function.is_some_and(|it| it.signature().volatility == Volatility::Volatile);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.nesting += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.nesting -= 1;
        ControlFlow::Continue(())
    }
}
