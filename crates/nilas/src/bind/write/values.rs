//! Binds and plans the values that a statement stores, and makes whole rows of them.
//!
//! Binding may add a hidden column to a relation, so all of a statement is bound before any of it is planned.

use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::functions::core::expr_fn::{get_field, named_struct};
use datafusion::logical_expr::{Expr, lit};
use datafusion::sql::sqlparser::ast::{self, Ident};
use nilas_exec::assigned;
use nilas_write::Transaction;

use super::target::{Old, Target};
use crate::bind::literals::read_exactly;
use crate::bind::scope::Scope;
use crate::bind::{Binder, names};
use crate::error::{Error, Result, Translate};
use crate::sql::limits::{STEP_DEPTH, check_depth};
use crate::sql::write::Assignment;

/// A bound value, and where it goes.
pub(super) struct Stored {
    /// The column, and then a field at each level.
    path: Vec<usize>,
    /// `None` stands for `DEFAULT`.
    value: Option<ast::Expr>,
}

impl Stored {
    /// A value that is already bound.
    pub(super) fn of(column: usize, value: ast::Expr) -> Self {
        Self { path: vec![column], value: Some(value) }
    }
}

impl Binder<'_> {
    /// Binds an expression that sees `scope`, above relations of the depth `below`.
    pub(super) fn bind_in(&mut self, scope: &Scope, below: usize, expr: &mut ast::Expr) -> Result<()> {
        self.scopes.push(scope.clone());
        let depth = self.expr(expr)?;
        self.scopes.pop();
        check_depth(below + depth + 2 * STEP_DEPTH).map(drop)
    }

    /// Binds a value for the part of a row that `path` leads to, which is `field`.
    pub(super) fn stored(
        &mut self,
        path: Vec<usize>,
        field: &Field,
        mut value: ast::Expr,
        (scope, below): (&Scope, usize),
    ) -> Result<Stored> {
        if matches!(&value, ast::Expr::Identifier(word) if word.quote_style.is_none() && names::matches(word, "DEFAULT"))
        {
            return match path.len() {
                1 => Ok(Stored { path, value: None }),
                _ => Err(Error::unsupported("DEFAULT for a field of a struct")),
            };
        }
        read_exactly(&mut value, field.data_type());
        self.bind_in(scope, below, &mut value)?;
        self.context.parameters.suggest(&value, field.data_type());
        Ok(Stored { path, value: Some(value) })
    }

    /// Binds the assignments of a `SET`, whose right sides see what is `visible`.
    pub(super) fn assignments(
        &mut self,
        target: &Target,
        old: &Old,
        assignments: Vec<Assignment>,
        visible: (&Scope, usize),
    ) -> Result<Vec<Stored>> {
        let mut bound: Vec<Stored> = Vec::new();
        for Assignment { to, value } in assignments {
            let (path, field) = self.destination(target, old, &to)?;
            if bound.iter().any(|earlier| earlier.path.iter().zip(&path).all(|(a, b)| a == b)) {
                return Err(Error::invalid(format_args!("'{}' is given two values", field.name())));
            }
            bound.push(self.stored(path, &field, value, visible)?);
        }
        Ok(bound)
    }

    /// The path to the column or field that `written` means, and that field.
    fn destination(&mut self, target: &Target, old: &Old, written: &[Ident]) -> Result<(Vec<usize>, FieldRef)> {
        self.scopes.push(old.scope.clone());
        let (column, used) = self.resolve(written)?;
        self.scopes.pop();
        let mut path = vec![column.origins[0].1];
        let hidden = || Error::invalid(format_args!("the hidden column {} cannot be given a value", column.name));
        let mut field = target.transaction.schema().fields().get(path[0]).ok_or_else(hidden)?;
        for name in &written[used..] {
            let DataType::Struct(fields) = field.data_type() else {
                return Err(Error::invalid(format_args!("'{}' is no struct, so it has no field {name}", field.name())));
            };
            path.push(position(fields, name, "field")?);
            field = &fields[path[path.len() - 1]];
        }
        Ok((path, field.clone()))
    }

    /// Plans a bound expression, which gives one value for each row of `input`.
    pub(super) fn plan_expr(&mut self, bound: ast::Expr, input: &DFSchema) -> Result<Expr> {
        let planned = self.in_scope(|planner, context| planner.sql_to_expr(bound, input, context))?;
        let is_of_many =
            |part: &Expr| Ok(matches!(part, Expr::AggregateFunction(_) | Expr::WindowFunction(_) | Expr::Unnest(_)));
        if planned.exists(is_of_many).translate()? {
            return Err(Error::invalid("an aggregate, a window function or unnest can stand here only in a subquery"));
        }
        Ok(planned)
    }

    pub(super) fn plan_stored(
        &mut self,
        target: &Target,
        stored: Stored,
        input: &DFSchema,
    ) -> Result<(Vec<usize>, Expr)> {
        let value = match stored.value {
            Some(value) => self.plan_expr(value, input)?,
            None => default_of(&target.transaction, stored.path[0])?,
        };
        Ok((stored.path, value))
    }

    /// A value for each column of the target: a stored one, or else the `old` one, or else its default.
    pub(super) fn new_row(
        &mut self,
        target: &Target,
        stored: Vec<Stored>,
        old: Option<&Old>,
        input: &DFSchema,
    ) -> Result<Vec<Expr>> {
        let fields = target.transaction.schema().fields();
        let mut parts = vec![Vec::new(); fields.len()];
        for stored in stored {
            let (mut path, value) = self.plan_stored(target, stored, input)?;
            parts[path.remove(0)].push((path, value));
        }
        let row = fields.iter().zip(parts).enumerate().map(|(column, (field, parts))| {
            let before =
                || old.map_or_else(|| default_of(&target.transaction, column), |old| Ok(self.old_value(old, column)));
            Ok(match parts.as_slice() {
                [(path, value)] if path.is_empty() => assigned(value.clone(), field),
                _ => assigned(with_parts(before()?, field, &parts), field),
            })
        });
        row.collect()
    }
}

/// `value`, with other values at some paths within it.
fn with_parts(value: Expr, field: &Field, parts: &[(Vec<usize>, Expr)]) -> Expr {
    match (parts, field.data_type()) {
        ([(path, part)], _) if path.is_empty() => part.clone(),
        ([_, ..], DataType::Struct(fields)) => {
            let pairs = fields.iter().enumerate().flat_map(|(at, field)| {
                let own = parts.iter().filter(|(path, _)| path[0] == at);
                let own: Vec<_> = own.map(|(path, part)| (path[1..].to_vec(), part.clone())).collect();
                [lit(field.name()), with_parts(get_field(value.clone(), field.name().as_str()), field, &own)]
            });
            named_struct(pairs.collect())
        }
        _ => value,
    }
}

/// What a column gets if a statement leaves it out.
pub(super) fn default_of(transaction: &Transaction, column: usize) -> Result<Expr> {
    let value = transaction.default_value(column).translate()?;
    Ok(lit(if value.logical_null_count() > 0 {
        ScalarValue::Null
    } else {
        ScalarValue::try_from_array(&value, 0).translate()?
    }))
}

/// The place among `fields` of the `what` that `written` means.
pub(super) fn position(fields: &Fields, written: &Ident, what: &str) -> Result<usize> {
    let known = || fields.iter().map(|field| field.name().as_str());
    names::find(written, known().zip(0..))?.ok_or_else(|| names::unknown(what, &written.value, known()))
}
