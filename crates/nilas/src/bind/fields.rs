//! Binds a column with the fields and subscripts that follow it, such as `t.address.lines[1].text`.

use std::ops::ControlFlow;

use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::logical_expr::{self, ExprSchemable};
use datafusion::sql::sqlparser::ast::{AccessExpr, Expr, Ident, Value, ValueWithSpan, visit_expressions_mut};

use super::expr::Aliases;
use super::select::Computed;
use super::{Binder, names};
use crate::error::Result;
use crate::sql::limits::check_depth;

impl Binder<'_> {
    /// The bound form of a name or an access, and the depth that lies below it.
    pub(super) fn access(&mut self, written: Expr, aliases: Aliases) -> Result<(Expr, usize)> {
        let (root, steps) = match written {
            Expr::CompoundFieldAccess { root, access_chain } => (*root, access_chain),
            name => (name, Vec::new()),
        };
        let mut steps = steps.into_iter().peekable();
        let (mut parts, mut depth) = (Vec::new(), 0);
        let root = match root {
            Expr::Identifier(name) => {
                parts.push(name);
                None
            }
            Expr::CompoundIdentifier(names) => {
                parts = names;
                None
            }
            other => Some(other),
        };
        while let Some(AccessExpr::Dot(Expr::Identifier(name))) =
            steps.next_if(|step| matches!(step, AccessExpr::Dot(Expr::Identifier(_))))
        {
            parts.push(name);
        }
        let (mut bound, used) = match root {
            Some(mut root) => {
                depth = self.expr_with(&mut root, aliases)?;
                (root, 0)
            }
            None => self.name(&parts, aliases)?,
        };

        let fields = parts.into_iter().skip(used).map(|name| AccessExpr::Dot(Expr::Identifier(name)));
        for mut step in fields.chain(steps) {
            match &mut step {
                AccessExpr::Dot(Expr::Identifier(name)) => {
                    step = AccessExpr::Dot(Expr::value(Value::SingleQuotedString(self.field(&bound, name, aliases)?)));
                }
                other => depth = depth.max(self.expr_with(other, aliases)?),
            }
            depth = check_depth(depth + 1)?;
            match &mut bound {
                Expr::CompoundFieldAccess { access_chain, .. } => access_chain.push(step),
                _ => bound = Expr::CompoundFieldAccess { root: Box::new(bound), access_chain: vec![step] },
            }
        }
        Ok((bound, depth))
    }

    /// The stored spelling of a struct's field. A map's key is data, and stays as written.
    fn field(&mut self, of: &Expr, written: &Ident, aliases: Aliases) -> Result<String> {
        let Some(DataType::Struct(fields)) = self.type_of(of, aliases) else { return Ok(written.value.clone()) };
        let known = || fields.iter().map(|field| field.name().as_str());
        let found = names::find(written, known().zip(known()))?;
        found.map(str::to_owned).ok_or_else(|| names::unknown("field", &written.value, known()))
    }

    /// The type of a bound expression, if it can be planned apart from its query.
    pub(super) fn type_of(&mut self, expr: &Expr, aliases: Aliases) -> Option<DataType> {
        self.planned(expr, aliases)?.get_type(&DFSchema::empty()).ok()
    }

    /// A bound expression, planned apart from its query. Its columns are outer references.
    pub(super) fn planned(&mut self, expr: &Expr, aliases: Aliases) -> Option<logical_expr::Expr> {
        let mut expr = expr.clone();
        if let Aliases::First(outputs) | Aliases::Last(outputs) = aliases {
            // After binding, only an alias is a name of one part.
            let _ = visit_expressions_mut(&mut expr, |part| {
                if let Expr::Identifier(alias) = part
                    && let Some(output) = outputs.iter().find(|output| output.planned_name() == *alias)
                    && let Computed::Expr(value) = &output.value
                {
                    *part = Expr::clone(value);
                }
                ControlFlow::<()>::Continue(())
            });
        }
        let none = DFSchema::empty();
        self.in_scope(|planner, context| planner.sql_to_expr(expr, &none, context)).ok()
    }
}

/// The name of the field that a bound expression ends in.
pub(super) fn last_field(bound: &Expr) -> Option<String> {
    let Expr::CompoundFieldAccess { access_chain, .. } = bound else { return None };
    match access_chain.last()? {
        AccessExpr::Dot(Expr::Value(ValueWithSpan { value: Value::SingleQuotedString(name), .. })) => {
            Some(name.clone())
        }
        _ => None,
    }
}
