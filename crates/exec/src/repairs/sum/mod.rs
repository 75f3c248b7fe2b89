//! A `sum` that fails where its total does not fit its type. DataFusion's wraps around.
//!
//! The state is the wrapped total and the net number of times that it wrapped. Together they are exact, so only the
//! final total decides, and never the order in which rows or threads' states arrive.

mod groups;
mod total;

use std::sync::Arc;

use arrow::datatypes::*;
use datafusion::error::Result;
use datafusion::functions_aggregate::sum::Sum;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Documentation, GroupsAccumulator, ReversedUDAF, Signature,
};

use self::groups::GroupTotals;
pub(crate) use self::total::cannot_wrap;
use self::total::{DistinctTotal, Total};

/// A sum's type has ten digits more than its argument's. With fewer than these, wrapping takes more than 10^18 rows.
const WIDE_DIGITS: u8 = 31;

/// Evaluates `$checked` with `$T` as the Arrow type of a sum that can overflow, and `$stock` for any other.
macro_rules! by_type {
    ($of:expr, $T:ident => $checked:expr, $stock:expr) => {
        by_type!($of, $T, $checked, $stock;
            DataType::Int64 => Int64Type,
            DataType::UInt64 => UInt64Type,
            DataType::Decimal128(WIDE_DIGITS.., _) => Decimal128Type,
            DataType::Duration(TimeUnit::Second) => DurationSecondType,
            DataType::Duration(TimeUnit::Millisecond) => DurationMillisecondType,
            DataType::Duration(TimeUnit::Microsecond) => DurationMicrosecondType,
            DataType::Duration(TimeUnit::Nanosecond) => DurationNanosecondType)
    };
    ($of:expr, $T:ident, $checked:expr, $stock:expr; $($pattern:pat => $type:ty),*) => {
        match $of {
            $($pattern => {
                type $T = $type;
                $checked
            })*
            _ => $stock,
        }
    };
}

/// Replaces `function` if it is `sum`. It keeps its name.
pub(super) fn check(function: &mut Arc<AggregateUDF>) {
    if function.inner().is::<Sum>() {
        *function = Arc::new(CheckedSum(Sum::new()).into());
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct CheckedSum(Sum);

impl AggregateUDFImpl for CheckedSum {
    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let (of, is_distinct) = (call.return_type().clone(), call.is_distinct);
        Ok(checked(&of, is_distinct, self.0.accumulator(call)?))
    }

    fn create_sliding_accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let (of, is_distinct) = (call.return_type().clone(), call.is_distinct);
        Ok(checked(&of, is_distinct, self.0.create_sliding_accumulator(call)?))
    }

    fn groups_accumulator_supported(&self, call: AccumulatorArgs) -> bool {
        self.0.groups_accumulator_supported(call)
    }

    fn create_groups_accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        let of = call.return_type().clone();
        by_type!(&of, T => Ok(Box::new(GroupTotals::<T>::new(of))), self.0.create_groups_accumulator(call))
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let counts_wraps = !call.is_distinct && by_type!(call.return_type(), _T => true, false);
        let wraps = Arc::new(Field::new(format_state_name(call.name, "wraps"), DataType::Int64, true));
        Ok(self.0.state_fields(call)?.into_iter().chain(counts_wraps.then_some(wraps)).collect())
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.0.return_type(arguments)
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        self.0.reverse_expr()
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        self.0.order_sensitivity()
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.0.documentation()
    }
}

fn checked(of: &DataType, is_distinct: bool, stock: Box<dyn Accumulator>) -> Box<dyn Accumulator> {
    by_type!(of, T => {
        let empty = Total::<T>::new(of.clone());
        if is_distinct { Box::new(DistinctTotal { values: stock, empty }) } else { Box::new(empty) }
    }, stock)
}
