//! The functions of one value that repairs put around an operand. NULL stays NULL in each.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, UInt64Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, FieldRef, Int64Type};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};

use super::opaque::{ANY_ONE, only};
use super::{floats, intervals, time_texts};
use crate::views::{MANY_BUFFERS, compact};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// The same floats, with one zero and one NaN.
    FloatKey,
    /// Intervals or durations, as whole days and the rest.
    InDays,
    /// The nanoseconds of an interval that make no whole minute.
    BelowMinutes,
    /// The texts of dates or timestamps, as Arrow reads them.
    RegularTime,
    /// Zero in place of a negative `BIGINT`.
    NotNegative,
    /// The same structs or maps, with nothing inside those that are NULL.
    EmptyNulls,
    /// The same values, in few buffers.
    Compact,
}

impl Step {
    pub(super) const ALL: [Self; 7] = [
        Self::FloatKey,
        Self::InDays,
        Self::BelowMinutes,
        Self::RegularTime,
        Self::NotNegative,
        Self::EmptyNulls,
        Self::Compact,
    ];

    pub(super) fn put_around(self, value: &mut Expr) {
        *value = ScalarUDF::from(self).call(vec![std::mem::take(value).unalias()]);
    }

    pub(super) fn is_around(self, value: &Expr) -> bool {
        matches!(value, Expr::ScalarFunction(call) if call.func.inner().downcast_ref() == Some(&self))
    }

    fn apply(self, values: &ArrayRef) -> Result<ArrayRef> {
        Ok(match self {
            Self::FloatKey => floats::keys(values),
            Self::InDays => intervals::in_days(values)?,
            Self::BelowMinutes => intervals::below_minutes(values)?,
            Self::RegularTime => time_texts::regular_times(values)?,
            Self::NotNegative => match values.as_primitive_opt::<Int64Type>() {
                Some(numbers) => Arc::new(numbers.unary::<_, Int64Type>(|number| number.max(0))),
                None => values.clone(),
            },
            Self::EmptyNulls => match values.nulls() {
                Some(nulls) => {
                    take(values, &UInt64Array::new((0..nulls.len() as u64).collect(), Some(nulls.clone())), None)?
                }
                None => values.clone(),
            },
            Self::Compact => compact(values, MANY_BUFFERS)?,
        })
    }
}

impl ScalarUDFImpl for Step {
    fn name(&self) -> &str {
        match self {
            Self::FloatKey => "float_key",
            Self::InDays => "in_days",
            Self::BelowMinutes => "below_minutes",
            Self::RegularTime => "regular_time",
            Self::NotNegative => "not_negative",
            Self::EmptyNulls => "empty_nulls",
            Self::Compact => "compact",
        }
    }

    /// The usual name leaves casts out, and the keys of a join must differ in name.
    fn schema_name(&self, arguments: &[Expr]) -> Result<String> {
        Ok(format!("{}({})", self.name(), only(arguments)?))
    }

    fn signature(&self) -> &Signature {
        &ANY_ONE
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        match self {
            Self::InDays => Ok(intervals::INTERVAL),
            Self::BelowMinutes => Ok(DataType::Int64),
            _ => only(arguments).cloned(),
        }
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let field = only(call.arg_fields)?;
        Ok(Arc::new(Field::clone(field).with_data_type(self.return_type(&[field.data_type().clone()])?)))
    }

    /// Lets an equality turn an outer join into an inner one.
    fn is_strict(&self) -> bool {
        true
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(self.apply(&only(&call.args)?.to_array(call.number_rows)?)?.into())
    }
}
