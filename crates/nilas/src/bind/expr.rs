//! Binds the expressions in any piece of syntax, and measures their depth.
//!
//! sqlparser's visitor cannot skip a node's children. So a node that is bound whole, such as a subquery, is taken
//! out on the way down and put back on the way up, with a childless stand-in between.

use std::ops::ControlFlow;

use datafusion::logical_expr::planner::ContextProvider;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, DataType, DuplicateTreatment, ExactNumberInfo, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArgumentClause, FunctionArguments, Ident, ObjectNamePart, Query, Value, ValueWithSpan, VisitMut,
    VisitorMut,
};

use super::query::{empty_body, query_of};
use super::select::{Computed, Output};
use super::uuids::ToUuid;
use super::{Binder, names, times};
use crate::error::{Error, Result, Translate};
use crate::sql::limits::{self, MAX_NESTING, check_depth, check_doublings};
use crate::sql::refuse;

/// Whether a clause sees the result columns of its `SELECT`, and whether they come before the input's.
#[derive(Clone, Copy)]
pub(super) enum Aliases<'a> {
    None,
    First(&'a [Output]),
    Last(&'a [Output]),
}

impl Binder<'_> {
    pub(super) fn expr(&mut self, syntax: &mut impl VisitMut) -> Result<usize> {
        self.expr_with(syntax, Aliases::None)
    }

    pub(super) fn expr_with(&mut self, syntax: &mut impl VisitMut, aliases: Aliases) -> Result<usize> {
        let mut walk = Walk { binder: self, aliases, level: 0, depth: 0, aggregate: None, expr: None, query: None };
        match syntax.visit(&mut walk) {
            ControlFlow::Continue(()) => Ok(walk.depth),
            ControlFlow::Break(error) => Err(error),
        }
    }

    /// The expression for a name of one or more parts.
    pub(super) fn name(&mut self, written: &[Ident], aliases: Aliases) -> Result<(Expr, usize)> {
        if let [name] = written
            && let Some(expr) = self.output(name, aliases)?
        {
            return Ok((expr, 1));
        }
        let (column, parts) = self.resolve(written)?;
        Ok((self.reference(&column), parts))
    }

    /// The expression for the result column that `written` means, unless an input column comes first.
    fn output(&self, written: &Ident, aliases: Aliases) -> Result<Option<Expr>> {
        let (Aliases::First(outputs) | Aliases::Last(outputs)) = aliases else { return Ok(None) };
        let inputs = self.scopes.last().map_or(&[][..], |scope| &scope.columns);
        let inputs = names::best(written, inputs.iter().map(|column| (&*column.name, ())));
        let found = names::best(written, outputs.iter().map(|output| (output.name.as_str(), output)));
        let Some((_, output)) = found.first() else { return Ok(None) };
        if (matches!(aliases, Aliases::Last(_)) || output.yields) && inputs.len() == 1 {
            return Ok(None);
        }
        if found.iter().any(|(_, other)| other.value != output.value) {
            let describe = |(_, output): &(_, &Output)| self.value_of(output).to_string();
            return Err(names::ambiguous(written, found.iter().map(describe)));
        }
        Ok(match &output.value {
            // `SELECT id ... ORDER BY ID` on a table that has both.
            Computed::Column(_) if output.name != written.value && inputs.len() == 1 => None,
            Computed::Column(column) => Some(self.reference(column)),
            Computed::Expr(_) => Some(Expr::Identifier(output.planned_name())),
        })
    }

    /// Refuses the clauses of a call that DataFusion would ignore, and says whether it reads many rows.
    fn check_call(&self, call: &Function) -> Result<bool> {
        let name = call.name.to_string().to_lowercase();
        let aggregate = self.context.get_aggregate_meta(&name).is_some();
        let scalar = !aggregate && self.context.get_window_meta(&name).is_none();
        let (distinct, ordered, nulls) = match &call.args {
            FunctionArguments::List(list) => (
                list.duplicate_treatment == Some(DuplicateTreatment::Distinct),
                list.clauses.iter().any(|clause| matches!(clause, FunctionArgumentClause::OrderBy(_))),
                list.clauses.iter().any(|clause| matches!(clause, FunctionArgumentClause::IgnoreOrRespectNulls(_))),
            ),
            _ => (false, false, false),
        };
        let (ordered, nulls) = (ordered || !call.within_group.is_empty(), nulls || call.null_treatment.is_some());
        let arguments = if let FunctionArguments::List(list) = &call.args { list.args.as_slice() } else { &[] };
        let misreads_star = arguments.iter().any(|argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => distinct,
            other => matches!(other, FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(_))),
        });
        let known_scalar = scalar && (name == "unnest" || self.context.get_function_meta(&name).is_some());
        refuse::any([
            (call.parameters != FunctionArguments::None, "a second list of arguments"),
            (misreads_star, "DISTINCT * or table.* as an argument (name the columns)"),
            (known_scalar && call.over.is_some(), "OVER on a scalar function"),
            (known_scalar && nulls, "IGNORE NULLS or RESPECT NULLS on a scalar function"),
            (known_scalar && ordered, "ORDER BY in a scalar function"),
            ((known_scalar || !scalar && !aggregate) && distinct, "DISTINCT outside an aggregate"),
            ((known_scalar || !scalar && !aggregate) && call.filter.is_some(), "FILTER outside an aggregate"),
            (call.over.is_some() && ordered, "ORDER BY among a window function's arguments"),
        ])
        .map_err(|error| error.within(name))?;
        Ok(aggregate || call.over.is_some())
    }
}

struct Walk<'w, 'a> {
    binder: &'w mut Binder<'a>,
    aliases: Aliases<'w>,
    /// How many expressions enclose the current node.
    level: usize,
    /// The greatest depth so far.
    depth: usize,
    /// The level of the enclosing aggregate or window function, whose arguments read the input first.
    aggregate: Option<usize>,
    expr: Option<Expr>,
    query: Option<Query>,
}

impl<'w> Walk<'w, '_> {
    fn reach(&mut self, below: usize) -> Result<()> {
        self.depth = self.depth.max(check_depth(self.level + below)?);
        Ok(())
    }

    fn aliases(&self) -> Aliases<'w> {
        match self.aliases {
            Aliases::First(outputs) if self.aggregate.is_some() => Aliases::Last(outputs),
            other => other,
        }
    }

    fn enter(&mut self, expr: &mut Expr) -> Result<()> {
        self.level += 1;
        self.reach(0)?;
        // So that `SUM(x)`, `sum(x)` and `"sum"(x)` compare equal, and meet the same checks.
        if let Expr::Function(call) = expr
            && let [ObjectNamePart::Identifier(name)] = call.name.0.as_mut_slice()
            && (name.quote_style.is_none() || !name.value.bytes().any(|byte| byte.is_ascii_uppercase()))
        {
            name.value.make_ascii_lowercase();
            name.quote_style = None;
        }
        self.binder.doublings += usize::from(doubles_work(expr));
        check_doublings(self.binder.doublings)?;
        match expr {
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::CompoundFieldAccess { .. } => {
                let written = std::mem::replace(expr, Expr::value(Value::Null));
                let (bound, depth) = self.binder.access(written, self.aliases())?;
                self.expr = Some(bound);
                self.reach(depth)?;
            }
            Expr::Function(call) => {
                let aggregates = self.binder.check_call(call)?;
                times::check_format(call)?;
                self.aggregate = self.aggregate.or(aggregates.then_some(self.level));
            }
            Expr::Value(ValueWithSpan { value: Value::Placeholder(name), .. }) => {
                self.expr = Some(self.binder.context.parameters.bind(name)?);
            }
            // It is a power in PostgreSQL and DuckDB, and XOR in Spark, so either meaning would mislead some.
            Expr::BinaryOp { op: BinaryOperator::BitwiseXor, .. } => {
                return Err(Error::unsupported("the operator ^ (write power(a, b) or a XOR b)"));
            }
            // DataFusion would search for it as a regular expression, which is no engine's meaning.
            Expr::SimilarTo { .. } => {
                return Err(Error::unsupported("SIMILAR TO (write LIKE, or ~ with a regular expression)"));
            }
            Expr::Trim { trim_characters: Some(texts), .. } if texts.len() > 1 => {
                return Err(Error::unsupported("TRIM with a third argument (put all the characters in the second)"));
            }
            // DataFusion ignores the number of bits.
            Expr::Cast {
                data_type: data_type @ DataType::Float(ExactNumberInfo::Precision(25..)),
                array: false,
                ..
            } => {
                *data_type = DataType::DoublePrecision;
            }
            Expr::Collate { .. } => return Err(Error::unsupported("COLLATE")),
            Expr::Cast { array: true, .. } => return Err(Error::unsupported("CAST(... AS type ARRAY)")),
            _ => {}
        }
        Ok(())
    }

    fn subquery(&mut self, query: &mut Query) -> Result<()> {
        let depth = self.binder.query(query)?;
        self.query = Some(std::mem::replace(query, *query_of(Box::new(empty_body()))));
        self.reach(depth)
    }
}

/// Whether the optimiser copies or revisits what lies within `expr`.
fn doubles_work(expr: &Expr) -> bool {
    match expr {
        Expr::Function(call) => {
            matches!(call.name.to_string().to_lowercase().as_str(), "coalesce" | "ifnull" | "nvl" | "nvl2")
        }
        _ => matches!(expr, Expr::Between { .. } | Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. }),
    }
}

/// Some functions take a type as text, which Arrow parses by recursion. The text may be a parameter's.
fn check_type_text(bound: &Expr) -> Result<()> {
    if let Expr::Function(call) = bound
        && takes_type_text(call)
        && nests_too_deeply(&call.args.to_string())
    {
        return Err(limits::too_nested());
    }
    Ok(())
}

impl Binder<'_> {
    /// Refuses a cast that would mislead, or that names a huge type such as `INT[2000000000]`.
    fn check_cast(&mut self, bound: &Expr, aliases: Aliases) -> Result<()> {
        // DataFusion would count nanoseconds, though an integer counts seconds.
        if let Expr::Cast { expr: value, data_type: DataType::Timestamp(..), .. } = bound
            && self.type_of(value, aliases).is_some_and(|from| from.is_floating() || from.is_decimal())
        {
            return Err(Error::unsupported(
                "a cast of a float or a decimal to a timestamp (to_timestamp takes seconds)",
            ));
        }
        let may_be_wide = match bound {
            Expr::Cast { data_type, .. } => matches!(data_type, DataType::Array(_) | DataType::Struct(..)),
            Expr::Function(call) => takes_type_text(call),
            _ => false,
        };
        let target = if may_be_wide { self.type_of(bound, aliases) } else { None };
        target.map_or(Ok(()), |target| nilas_exec::check_width(&target).translate())
    }
}

fn takes_type_text(call: &Function) -> bool {
    matches!(call.name.to_string().as_str(), "arrow_cast" | "arrow_try_cast")
}

/// Whether `text`, read as a type, has more than the allowed brackets open at once.
fn nests_too_deeply(text: &str) -> bool {
    let open = text.bytes().scan(0usize, |open, byte| {
        *open = (*open + usize::from(byte == b'(')).saturating_sub(usize::from(byte == b')'));
        Some(*open)
    });
    open.max() > Some(MAX_NESTING)
}

fn flow(result: Result<()>) -> ControlFlow<Error> {
    result.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

impl VisitorMut for Walk<'_, '_> {
    type Break = Error;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        flow(self.enter(expr))
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        self.binder.doublings -= usize::from(doubles_work(expr));
        match self.expr.take() {
            Some(bound) => *expr = bound,
            None => {
                flow(check_type_text(expr))?;
                flow(self.binder.check_cast(expr, self.aliases))?;
                self.binder.type_parameters(expr, self.aliases);
                flow(self.binder.type_literals(expr, self.aliases))?;
                self.binder.type_timestamp(expr, self.aliases);
                ToUuid::bind(expr);
            }
        }
        self.aggregate = self.aggregate.filter(|level| *level < self.level);
        self.level -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        flow(self.subquery(query))
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        if let Some(bound) = self.query.take() {
            *query = bound;
        }
        ControlFlow::Continue(())
    }
}
