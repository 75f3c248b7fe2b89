//! Quicker forms of the expressions that aggregates spend their time in: decimal arithmetic and time bins.
//!
//! Each wraps DataFusion's expression, and leaves to it any batch with a value that could overflow.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::{Array, ArrayData, ArrayRef, RecordBatch, make_array};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, Operator};
use datafusion::physical_expr::expressions::{BinaryExpr, CaseExpr, Literal};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use nilas_kernels::{Isa, floor_to, narrow_decimals};
use nilas_scan::per_second;

use super::keys::natives;

type Expression = Arc<dyn PhysicalExpr>;

const SECOND: i64 = 1_000_000_000;
const DAY: i64 = 86_400 * SECOND;

#[derive(Debug)]
pub(crate) struct Quick {
    /// The same expression with nothing quick in it.
    pub(crate) original: Expression,
    operands: Vec<Expression>,
    form: Form,
    data_type: DataType,
    computed: Arc<AtomicUsize>,
}

#[derive(Clone, Copy, Debug)]
enum Form {
    /// Each operand times its factor, which brings it to the result's scale and sign.
    Sum(i64, i64),
    Product,
    /// In the operand's own unit. Within `reach` of 1970, nothing overflows as nanoseconds.
    Floor {
        stride: i64,
        origin: i64,
        reach: i64,
    },
}

/// `expression` with quick forms wherever there are any. They add the values that they compute to `computed`.
pub(super) fn quicken(expression: &Expression, schema: &SchemaRef, computed: &Arc<AtomicUsize>) -> Result<Expression> {
    let all = |operands: Vec<&Expression>| {
        operands.into_iter().map(|it| quicken(it, schema, computed)).collect::<Result<Vec<_>>>()
    };
    if let Some((form, operands)) = decimal(expression, schema).or_else(|| floor(expression, schema)) {
        let (original, data_type) = (expression.clone(), expression.data_type(schema)?);
        return Ok(Arc::new(Quick { original, operands: all(operands)?, form, data_type, computed: computed.clone() }));
    }
    // Other expressions may depend on what kind their operands are.
    match expression.is::<CaseExpr>() || expression.is::<BinaryExpr>() {
        true => expression.clone().with_new_children(all(expression.children())?),
        false => Ok(expression.clone()),
    }
}

fn decimal<'a>(expression: &'a Expression, schema: &Schema) -> Option<(Form, Vec<&'a Expression>)> {
    let binary = expression.downcast_ref::<BinaryExpr>()?;
    let scale = |of: &Expression| {
        if let Ok(DataType::Decimal128(_, scale)) = of.data_type(schema) { Some(i32::from(scale)) } else { None }
    };
    let (left, right, result) = (scale(binary.left())?, scale(binary.right())?, scale(expression)?);
    let factor = |own: i32| 10i64.checked_pow((result - own).try_into().ok()?);
    let form = match binary.op() {
        Operator::Plus => Form::Sum(factor(left)?, factor(right)?),
        Operator::Minus => Form::Sum(factor(left)?, -factor(right)?),
        Operator::Multiply if result == left + right => Form::Product,
        _ => return None,
    };
    Some((form, expression.children()))
}

fn floor<'a>(expression: &'a Expression, schema: &Schema) -> Option<(Form, Vec<&'a Expression>)> {
    let call = expression.downcast_ref::<ScalarFunctionExpr>()?;
    let literal = |index: usize| Some(call.args().get(index)?.downcast_ref::<Literal>()?.value());
    let (function, operand) = (call.name(), call.args().get(1)?);
    let DataType::Timestamp(unit, zone) = operand.data_type(schema).ok().filter(|it| it == call.return_type())? else {
        return None;
    };
    let (stride, origin) = match literal(0)? {
        ScalarValue::IntervalMonthDayNano(Some(stride)) if function == "date_bin" && stride.months == 0 => {
            let origin = match literal(2) {
                Some(ScalarValue::TimestampNanosecond(origin, _)) => *origin,
                _ => (call.args().len() == 2).then_some(0),
            };
            (DAY.checked_mul(stride.days.into())?.checked_add(stride.nanoseconds)?, origin?)
        }
        name if function == "date_trunc" && matches!(zone.as_deref(), None | Some("UTC" | "+00:00")) => {
            let units = [("second", SECOND), ("minute", 60 * SECOND), ("hour", DAY / 24), ("day", DAY)];
            let name = name.try_as_str()??;
            (units.into_iter().find(|(unit, _)| unit.eq_ignore_ascii_case(name))?.1, 0)
        }
        _ => return None,
    };
    let tick = SECOND / per_second(unit);
    let form = Form::Floor { stride: stride / tick, origin: origin / tick, reach: (1 << 61) / tick };
    (stride % tick == 0 && origin % tick == 0).then(|| (form, vec![operand]))
}

impl Quick {
    fn values(&self, operands: &[ArrayRef]) -> Option<Buffer> {
        let decimals = |operand: usize| natives::<i128>(&operands[operand]);
        let wide = i128::from;
        Some(match self.form {
            Form::Sum(1, 1) => narrow_decimals(&decimals(0), &decimals(1), |a, b| wide(a) + wide(b))?.into(),
            Form::Sum(1, -1) => narrow_decimals(&decimals(0), &decimals(1), |a, b| wide(a) - wide(b))?.into(),
            Form::Sum(x, y) => {
                narrow_decimals(&decimals(0), &decimals(1), |a, b| wide(a) * wide(x) + wide(b) * wide(y))?.into()
            }
            Form::Product => narrow_decimals(&decimals(0), &decimals(1), |a, b| wide(a) * wide(b))?.into(),
            Form::Floor { stride, origin, reach } => {
                floor_to(Isa::best(), &natives(&operands[0]), stride, origin, reach)?.into()
            }
        })
    }
}

impl PhysicalExpr for Quick {
    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let (rows, mut operands, mut nulls) = (batch.num_rows(), Vec::new(), None);
        for operand in &self.operands {
            operands.push(match operand.evaluate(batch)? {
                ColumnarValue::Scalar(value) if value.is_null() => return self.original.evaluate(batch),
                ColumnarValue::Scalar(value) => value.to_array()?,
                ColumnarValue::Array(array) => {
                    nulls = NullBuffer::union(nulls.as_ref(), array.nulls());
                    array
                }
            });
        }
        let has_rows = rows != 0 && operands.iter().any(|operand| operand.len() == rows);
        let Some(values) = has_rows.then(|| self.values(&operands)).flatten() else {
            return self.original.evaluate(batch);
        };
        self.computed.fetch_add(rows, Relaxed);
        let results = ArrayData::builder(self.data_type.clone()).len(rows).add_buffer(values).nulls(nulls);
        Ok(ColumnarValue::Array(make_array(results.build()?)))
    }

    fn data_type(&self, _: &Schema) -> Result<DataType> {
        Ok(self.data_type.clone())
    }

    fn nullable(&self, schema: &Schema) -> Result<bool> {
        self.original.nullable(schema)
    }

    fn return_field(&self, schema: &Schema) -> Result<FieldRef> {
        self.original.return_field(schema)
    }

    /// Both forms, so that a rule that renumbers columns reaches each.
    fn children(&self) -> Vec<&Expression> {
        std::iter::once(&self.original).chain(&self.operands).collect()
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Expression>) -> Result<Expression> {
        let (original, data_type, computed) = (children.remove(0), self.data_type.clone(), self.computed.clone());
        Ok(Arc::new(Self { original, operands: children, form: self.form, data_type, computed }))
    }

    fn fmt_sql(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.original.fmt_sql(out)
    }
}

impl fmt::Display for Quick {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.original.fmt(out)
    }
}

impl PartialEq for Quick {
    fn eq(&self, other: &Self) -> bool {
        self.original.eq(&other.original)
    }
}

impl Eq for Quick {}

impl Hash for Quick {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.original.hash(state);
    }
}
