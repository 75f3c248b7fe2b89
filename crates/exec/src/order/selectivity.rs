//! Guesses the share of rows that a predicate leaves, from its shape and its columns' distinct counts.

use datafusion::common::Column;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::estimate::{Values, richest};

/// An equality on values that are not counted, a pattern, or a test for NULL.
const NARROW: f64 = 0.1;

/// An inequality, or anything else.
const WIDE: f64 = 1.0 / 3.0;

/// A threshold on an aggregate is mostly there to pick the groups that stand out.
const OUTSTANDING: f64 = 0.05;

/// Deeper parts of a predicate are not looked at, which bounds the stack.
const MAX_DEPTH: usize = 32;

/// A number from 0 to 1. `column` tells what is known of a column.
pub(super) fn share_of(predicate: &Expr, column: &dyn Fn(&Column) -> Option<Values>) -> f64 {
    share(predicate, column, MAX_DEPTH)
}

fn share(predicate: &Expr, column: &dyn Fn(&Column) -> Option<Values>, depth: usize) -> f64 {
    let Some(depth) = depth.checked_sub(1) else { return WIDE };
    let part = |part: &Expr| share(part, column, depth);
    let unless = |negated: bool, share: f64| if negated { (1.0 - share).max(NARROW) } else { share };
    let one_value = |sides: &[&Expr]| {
        let known = sides.iter().any(|side| side.column_refs().into_iter().any(|name| column(name).is_some()));
        let distinct = sides.iter().map(|side| richest(side, column).distinct).fold(1.0, f64::max);
        if known { 1.0 / distinct } else { NARROW }
    };
    match predicate {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::And => part(left) * part(right),
            Operator::Or => 1.0 - (1.0 - part(left)) * (1.0 - part(right)),
            Operator::Eq | Operator::IsNotDistinctFrom => one_value(&[left, right]),
            Operator::NotEq | Operator::IsDistinctFrom => unless(true, one_value(&[left, right])),
            _ if [(left, right), (right, left)]
                .iter()
                .any(|(value, threshold)| !threshold.any_column_refs() && richest(value, column).aggregated) =>
            {
                OUTSTANDING
            }
            _ => WIDE,
        },
        Expr::InList(list) => unless(list.negated, (list.list.len() as f64 * one_value(&[&list.expr])).min(1.0)),
        Expr::Like(like) | Expr::SimilarTo(like) => unless(like.negated, NARROW),
        Expr::IsNull(_) => NARROW,
        Expr::IsNotNull(_) => unless(true, NARROW),
        Expr::Not(inner) => unless(true, part(inner)),
        Expr::Alias(alias) => part(&alias.expr),
        _ => WIDE,
    }
}
