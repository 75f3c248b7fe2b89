//! Repairs single expressions. It runs after type coercion, so it sees implicit casts too, and it keeps every type.

use arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::functions::core::getfield::GetFieldFunc;
use datafusion::functions::datetime::to_local_time;
use datafusion::logical_expr::Operator::{Modulo, RegexIMatch, RegexMatch, RegexNotIMatch, RegexNotMatch};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{
    BinaryExpr, Case, Cast, Distinct, DistinctOn, Expr, ExprSchemable, LogicalPlan, TryCast, lit,
};
use datafusion::optimizer::AnalyzerRule;
use nilas_scan::Adapter;

use super::opaque::Opaque;
use super::step::Step;
use super::walk::{input_schema, rewrite_expressions};
use super::{arithmetic, daylight, decimals, floats, intervals, shifts, sliding, time_texts};

#[derive(Debug)]
pub(super) struct RepairExpressions;

impl AnalyzerRule for RepairExpressions {
    fn name(&self) -> &str {
        "repair_expressions"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan.transform_up_with_subqueries(|node| {
            let schema = input_schema(&node)?;
            let mut node = rewrite_expressions(node, |expr| repair(expr, &schema))?;
            node.transformed |= match &mut node.data {
                LogicalPlan::Sort(sort) => intervals::order_by_length(&mut sort.expr, &schema),
                // Its first keys must stay those of `ON`.
                LogicalPlan::Distinct(Distinct::On(DistinctOn { on_expr, sort_expr: Some(keys), .. })) => {
                    intervals::order_by_length(keys.get_mut(on_expr.len()..).unwrap_or_default(), &schema)
                }
                _ => false,
            };
            Ok(node)
        })
        .data()
    }
}

fn repair(mut expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let by_length = intervals::repair(&mut expr, schema)?;
    let is_whole = floats::repair_equality(&mut expr, schema)
        || decimals::repair(&mut expr, schema)
        || shifts::repair(&mut expr, schema);
    let mut repaired = if is_whole { Transformed::yes(expr) } else { repair_by_kind(expr, schema)? };
    repaired.transformed |= by_length;
    // These two only mask a value, and field access does not look at the mask.
    let masks = matches!(&repaired.data, Expr::Case(_))
        || matches!(&repaired.data, Expr::ScalarFunction(call) if call.name() == "nullif");
    if masks && matches!(repaired.data.get_type(schema), Ok(DataType::Struct(_) | DataType::Map(..))) {
        Step::EmptyNulls.put_around(&mut repaired.data);
        repaired.transformed = true;
    }
    Ok(repaired)
}

fn repair_by_kind(mut expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let may_give_null = matches!(expr, Expr::TryCast(_));
    Ok(match &mut expr {
        Expr::Cast(Cast { expr: inner, field }) | Expr::TryCast(TryCast { expr: inner, field }) => {
            let from = inner.get_type(schema);
            let is_parsed = from.as_ref().is_ok_and(DataType::is_string)
                && matches!(field.data_type(), DataType::Timestamp(..) | DataType::Date32);
            let is_completed = is_parsed && time_texts::repair(inner);
            match (from, field.data_type()) {
                // Arrow would drop the zone and leave the time in UTC.
                (Ok(DataType::Timestamp(_, Some(zone))), DataType::Timestamp(_, None)) if !is_utc(&zone) => {
                    **inner = to_local_time().call(vec![std::mem::take(inner)]);
                    Transformed::yes(expr)
                }
                (Ok(from), to) if daylight::reads_a_changing_clock(&from, to) => {
                    Transformed::yes(daylight::cast_in_zone(std::mem::take(inner), to, may_give_null)?)
                }
                (Ok(from), to) if inner.as_literal().is_none() && changes_values(&from, to, may_give_null) => {
                    Transformed::yes(Opaque::AfterCast.around(expr))
                }
                _ => Transformed::new_transformed(expr, is_completed),
            }
        }
        Expr::ScalarFunction(call) if call.func.inner().is::<GetFieldFunc>() => {
            let changed = retype_map_keys(call, schema).is_some_and(|changed| changed);
            Transformed::new_transformed(expr, changed)
        }
        // The simplifier would make AND and OR of it, which evaluate all their operands.
        Expr::Case(case) if case.expr.is_none() && guards_a_condition(case, schema) => {
            case.expr = Some(Box::new(lit(true)));
            Transformed::yes(expr)
        }
        // The simplifier takes `x % 1` for zero, unless `x` may be NULL.
        Expr::BinaryExpr(BinaryExpr { left, op: Modulo, .. })
            if left.get_type(schema).is_ok_and(|it| it.is_decimal()) =>
        {
            **left = Opaque::Nullable.around(std::mem::take(left));
            Transformed::yes(expr)
        }
        Expr::BinaryExpr(BinaryExpr {
            op: RegexMatch | RegexIMatch | RegexNotMatch | RegexNotIMatch,
            right: pattern,
            ..
        }) => {
            let changed = respell_pattern(pattern);
            Transformed::new_transformed(expr, changed)
        }
        Expr::ScalarFunction(call) if call.name() == "regexp_like" => {
            let changed = call.args.get_mut(1).is_some_and(respell_pattern);
            Transformed::new_transformed(expr, changed)
        }
        // It would take a negative length in a column for a huge one.
        Expr::ScalarFunction(call) if matches!(call.name(), "lpad" | "rpad") && call.args.len() > 1 => {
            Step::NotNegative.put_around(&mut call.args[1]);
            Transformed::yes(expr)
        }
        Expr::WindowFunction(call) => {
            let changed = sliding::repair(call, schema);
            Transformed::new_transformed(expr, changed)
        }
        // A list of constants becomes a set of bit patterns, which tells 0.0 from -0.0 though `=` does not.
        Expr::InList(test) if test.expr.get_type(schema).is_ok_and(|tested| tested.is_floating()) => {
            let both = |item: &Expr| both_zeros(item, &test.expr.get_type(schema).ok()?);
            let zeros: Vec<_> = test.list.iter().filter_map(both).flatten().collect();
            let changed = !zeros.is_empty();
            test.list.extend(zeros);
            Transformed::new_transformed(expr, changed)
        }
        _ => arithmetic::checked(expr, schema),
    })
}

/// Whether it gives a boolean, and something that can fail comes after its first test.
fn guards_a_condition(case: &Case, schema: &DFSchema) -> bool {
    let can_fail = |part: &Expr| match part {
        Expr::BinaryExpr(BinaryExpr { op, .. }) => Ok(op.is_numerical_operators()),
        Expr::Cast(Cast { expr: inner, .. }) => Ok(inner.any_column_refs()),
        _ => Ok(matches!(part, Expr::ScalarFunction(_))),
    };
    let branches = case.when_then_expr.iter().flat_map(|(test, result)| [test, result]);
    let mut guarded = branches.chain(&case.else_expr).skip(1).peekable();
    guarded.peek().is_some_and(|result| matches!(result.get_type(schema), Ok(DataType::Boolean)))
        && guarded.any(|branch| branch.exists(can_fail).unwrap_or(true))
}

/// The simplifier takes a match of `.*` for `IS NOT NULL`, which is false where it should be NULL. It also makes
/// a `LIKE` of a plain pattern, in which a backslash would be an escape.
fn respell_pattern(pattern: &mut Expr) -> bool {
    match pattern {
        Expr::Cast(Cast { expr: inner, .. }) => respell_pattern(inner),
        Expr::Literal(
            ScalarValue::Utf8(Some(text)) | ScalarValue::LargeUtf8(Some(text)) | ScalarValue::Utf8View(Some(text)),
            _,
        ) => {
            if text == ".*" {
                text.push('?');
            } else if text.contains(r"\\") || text.contains('\\') && text.to_lowercase().contains("5c") {
                // No text matches this alternative.
                text.insert_str(0, r"[^\s\S]|");
            } else {
                return false;
            }
            true
        }
        _ => false,
    }
}

/// 0.0 and -0.0 of a float type, if `item` is a literal zero under any casts.
fn both_zeros(mut item: &Expr, float: &DataType) -> Option<[Expr; 2]> {
    while let Expr::Cast(Cast { expr: inner, .. }) | Expr::Negative(inner) = item {
        item = inner;
    }
    let is_zero = matches!(item.as_literal()?.cast_to(&DataType::Float64).ok()?, ScalarValue::Float64(Some(0.0)));
    let zero = |value: f64| ScalarValue::from(value).cast_to(float).ok().map(|zero| Expr::Literal(zero, None));
    is_zero.then_some([zero(0.0)?, zero(-0.0)?])
}

fn is_utc(zone: &str) -> bool {
    matches!(zone, "UTC" | "+00:00")
}

/// Whether a comparison may differ once this cast is taken off its operand and put on the literal.
///
/// DataFusion does that wherever the literal fits, which turns `CAST(price AS INT) = 2` into `price = 2.00`.
fn changes_values(from: &DataType, to: &DataType, may_give_null: bool) -> bool {
    use DataType::*;
    let scale = |of: &DataType| match of {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => Some(*scale),
        _ => of.is_integer().then_some(0),
    };
    match (from, to) {
        // DataFusion also takes this one to keep an order.
        (Timestamp(..), Time32(_) | Time64(_)) => true,
        (Timestamp(_, None), Timestamp(_, Some(zone))) => !is_utc(zone),
        _ => scale(from).zip(scale(to)).is_some_and(|(from_scale, to_scale)| {
            to_scale < from_scale || may_give_null && Adapter::lossless(from, to).is_none()
        }),
    }
}

/// Gives each key in `map[key]` the type of the map's keys, as `get_field` compares the two as they are.
fn retype_map_keys(call: &mut ScalarFunction, schema: &DFSchema) -> Option<bool> {
    let (base, steps) = call.args.split_first_mut()?;
    let (mut reached, mut changed) = (base.get_type(schema).ok()?, false);
    for step in steps {
        let Expr::Literal(name, _) = step else { break };
        reached = match &reached {
            DataType::Struct(fields) => fields.find(name.try_as_str()??)?.1.data_type().clone(),
            DataType::Map(entries, _) => {
                let DataType::Struct(pair) = entries.data_type() else { break };
                let (own_type, key_type) = (name.data_type(), pair.first()?.data_type());
                let same_kind =
                    own_type.is_string() && key_type.is_string() || own_type.is_integer() && key_type.is_integer();
                if same_kind && own_type != *key_type {
                    (*name, changed) = (name.cast_to(key_type).ok()?, true);
                }
                pair.get(1)?.data_type().clone()
            }
            _ => break,
        };
    }
    Some(changed)
}
