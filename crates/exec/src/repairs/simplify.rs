//! Runs DataFusion's simplifier without two of its rules, by hiding what they match while it runs.
//!
//! It merges two `IN` lists on one value as sets of expressions, which ignores NULL and items that are not
//! constant; and it makes such lists from `x = 1 OR x = 2`. It also moves a cast to a finer unit of time from a
//! column to a literal, whose last digits are then lost. That move is done here, exactly.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{
    BinaryExpr, Cast, Expr, ExprSchemable, LogicalPlan, Operator, TryCast, binary_expr, lit,
};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};
use nilas_scan::per_second;

use super::opaque::Opaque;
use super::volatile::without_copies;
use super::walk::{input_schema, rewrite_expressions};

pub(super) fn guard(
    simplifier: &dyn OptimizerRule,
    node: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    without_copies(node, config.alias_generator(), |node| simplify(simplifier, node, config))
}

fn simplify(
    simplifier: &dyn OptimizerRule,
    node: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<LogicalPlan>> {
    let (mut lists, mut casts) = (0, false);
    node.apply_expressions(|expr| {
        expr.apply(|part| {
            lists += usize::from(matches!(part, Expr::InList(_)) || is_or(part));
            casts |= cast_to_timestamp(part).is_some();
            Ok(TreeNodeRecursion::Continue)
        })
    })?;
    if lists < 2 && !casts {
        return simplifier.rewrite(node, config);
    }
    let schema = input_schema(&node)?;
    let guarded = rewrite_expressions(node, |parent| guard_operands(parent, &schema))?;
    let simplified = simplifier.rewrite(guarded.data, config)?;
    let bare = rewrite_expressions(simplified.data, |expr| Ok(unguard(expr, &schema)))?;
    Ok(Transformed::new_transformed(bare.data, simplified.transformed || bare.transformed))
}

fn is_or(expr: &Expr) -> bool {
    matches!(expr, Expr::BinaryExpr(BinaryExpr { op: Operator::Or, .. }))
}

fn guard_operands(parent: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    // A chain of ORs should still become one list.
    let in_chain = is_or(&parent);
    parent.map_children(|operand| {
        let is_list =
            matches!(operand, Expr::InList(_)) || !in_chain && is_or(&operand) && operand.column_refs().len() == 1;
        Ok(if is_list || Refined::of(&operand, schema).is_some() {
            Transformed::yes(Opaque::Guard.around(operand))
        } else {
            Transformed::no(operand)
        })
    })
}

fn unguard(mut expr: Expr, schema: &DFSchema) -> Transformed<Expr> {
    let cast = |operand| Refined::of(operand, schema).filter(|_| matches!(operand, Expr::Cast(_)));
    if let Expr::ScalarFunction(call) = &mut expr
        && call.func.inner().downcast_ref() == Some(&Opaque::Guard)
        && let Some(inner) = call.args.pop()
    {
        return Transformed::yes(inner);
    }
    let rewritten = match &expr {
        Expr::Not(inner) => match inner.as_ref() {
            Expr::InList(list) => Some(Expr::InList(InList { negated: !list.negated, ..list.clone() })),
            _ => None,
        },
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match (cast(left), cast(right)) {
            (Some(cast), None) => cast.compare(*op, right),
            (None, Some(cast)) => op.swap().and_then(|op| cast.compare(op, left)),
            _ => None,
        },
        Expr::InList(InList { expr, list, negated }) => cast(expr).and_then(|cast| {
            let exact = |item| cast.floor(item).and_then(|(floor, is_exact)| is_exact.then_some(floor));
            Some(cast.operand.clone().in_list(list.iter().map(exact).collect::<Option<_>>()?, *negated))
        }),
        _ => None,
    };
    rewritten.map_or(Transformed::no(expr), Transformed::yes)
}

fn cast_to_timestamp(expr: &Expr) -> Option<(&Expr, TimeUnit)> {
    let (Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field })) = expr else { return None };
    let DataType::Timestamp(unit, _) = field.data_type() else { return None };
    Some((expr, *unit))
}

/// A timestamp cast to a finer unit. A cast that also shifts it to or from a zone is already hidden for good.
struct Refined<'a> {
    operand: &'a Expr,
    from: DataType,
    factor: i64,
}

impl<'a> Refined<'a> {
    fn of(expr: &'a Expr, schema: &DFSchema) -> Option<Self> {
        let (operand, to) = cast_to_timestamp(expr)?;
        let from = operand.get_type(schema).ok()?;
        let DataType::Timestamp(unit, _) = from else { return None };
        Some(Self { operand, from, factor: per_second(to) / per_second(unit) }).filter(|cast| cast.factor > 1)
    }

    /// The operand's greatest value that does not exceed `literal`, and whether the two are equal.
    fn floor(&self, literal: &Expr) -> Option<(Expr, bool)> {
        let ScalarValue::Int64(Some(fine)) = literal.as_literal()?.cast_to(&DataType::Int64).ok()? else { return None };
        let floor = ScalarValue::from(fine.div_euclid(self.factor)).cast_to(&self.from).ok()?;
        Some((lit(floor), fine % self.factor == 0))
    }

    /// The comparison with `literal`, without the cast.
    fn compare(&self, operator: Operator, literal: &Expr) -> Option<Expr> {
        use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
        if !matches!(operator, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom) {
            return None;
        }
        let (floor, is_exact) = self.floor(literal)?;
        let test = |operator| binary_expr(self.operand.clone(), operator, floor.clone());
        Some(match operator {
            _ if is_exact => test(operator),
            Lt | LtEq => test(LtEq),
            Gt | GtEq => test(Gt),
            // These two are constant, except that they are NULL for NULL.
            Eq => test(LtEq).and(test(Gt)),
            NotEq => test(LtEq).or(test(Gt)),
            _ => lit(operator == IsDistinctFrom),
        })
    }
}
