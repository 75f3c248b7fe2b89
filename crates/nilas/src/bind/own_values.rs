//! Walks the expressions of one `SELECT`, and none within its subqueries.

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Continue};

use datafusion::sql::sqlparser::ast::{Expr, OrderBy, Query, Select, VisitMut, VisitorMut};

pub(super) fn each_part(value: &mut Expr, change: impl FnMut(&mut Expr)) {
    let Continue(()) = value.visit(&mut OwnValues { nesting: 0, change });
}

/// Covers the clauses that see groups or windows.
pub(super) fn each_value(select: &mut Select, order_by: Option<&mut OrderBy>, change: impl FnMut(&mut Expr)) {
    let values = &mut OwnValues { nesting: 0, change };
    let Continue(()) = select.projection.visit(values);
    let Continue(()) = select.distinct.visit(values);
    let Continue(()) = select.group_by.visit(values);
    let Continue(()) = select.having.visit(values);
    let Continue(()) = select.qualify.visit(values);
    if let Some(order_by) = order_by {
        let Continue(()) = order_by.visit(values);
    }
}

/// Visits expressions from the leaves up.
struct OwnValues<F> {
    nesting: usize,
    change: F,
}

impl<F: FnMut(&mut Expr)> VisitorMut for OwnValues<F> {
    type Break = Infallible;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.nesting += 1;
        Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.nesting -= 1;
        Continue(())
    }

    fn post_visit_expr(&mut self, value: &mut Expr) -> ControlFlow<Infallible> {
        if self.nesting == 0 {
            (self.change)(value);
        }
        Continue(())
    }
}
