//! Gives decimals room for the steps between an operand and a result that both fit their types.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType};
use datafusion::common::DFSchema;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, cast};

use super::opaque::Opaque;

/// Repairs `expr` if it is a quotient whose dividend may overflow when Arrow scales it up. Says whether it did.
pub(super) fn repair(expr: &mut Expr, schema: &DFSchema) -> bool {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Divide, right }) = &*expr else { return false };
    let digits = |value: &Expr| match value.get_type(schema) {
        Ok(DataType::Decimal128(precision, scale)) => Some((precision, scale)),
        _ => None,
    };
    let (Some((precision, scale)), Some((_, divisor_scale)), Some(result)) =
        (digits(left), digits(right), digits(expr))
    else {
        return false;
    };
    let added = i16::from(result.1) - i16::from(scale) + i16::from(divisor_scale);
    // Without digits after the divisor's point, only a quotient near the limit of its type overflows.
    if divisor_scale <= 0 || i16::from(precision) + added <= DECIMAL128_MAX_PRECISION.into() {
        return false;
    }
    let wide = |value: &Expr, scale| cast(value.clone(), DataType::Decimal256(DECIMAL256_MAX_PRECISION, scale));
    let quotient = cast(wide(left, scale) / wide(right, divisor_scale), DataType::Decimal128(result.0, result.1));
    *expr = Opaque::AfterCast.around(quotient);
    true
}
