//! The sum or the mean of floats in a sliding frame, in constant time for each row.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{ScalarValue, internal_err};
use datafusion::error::Result;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDFImpl, Signature, TypeSignature, Volatility};

use crate::repairs::opaque::only;

static SIGNATURE: Signature =
    Signature { type_signature: TypeSignature::Any(1), volatility: Volatility::Immutable, parameter_names: None };

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Sliding {
    Sum,
    Mean,
}

impl AggregateUDFImpl for Sliding {
    fn name(&self) -> &str {
        match self {
            Self::Sum => "sliding_sum",
            Self::Mean => "sliding_avg",
        }
    }

    fn signature(&self) -> &Signature {
        &SIGNATURE
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Float64)
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Frame { function: *self, older: Vec::new(), newer: Vec::new(), newer_sum: 0.0 }))
    }
}

/// A queue of two stacks, so that each value is added twice and never subtracted.
#[derive(Debug)]
struct Frame {
    function: Sliding,
    /// For each older value, the oldest last: its sum with the older values that follow it.
    older: Vec<f64>,
    newer: Vec<f64>,
    newer_sum: f64,
}

impl Accumulator for Frame {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        for value in only(arguments)?.as_primitive::<Float64Type>().iter().flatten() {
            self.newer.push(value);
            self.newer_sum += value;
        }
        Ok(())
    }

    fn retract_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        let leaving = only(arguments)?;
        for _ in leaving.null_count()..leaving.len() {
            if self.older.is_empty() {
                let mut sum = 0.0;
                self.older.extend(self.newer.drain(..).rev().map(|value| {
                    sum += value;
                    sum
                }));
                self.newer_sum = 0.0;
            }
            self.older.pop();
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let (sum, count) = (self.older.last().unwrap_or(&0.0) + self.newer_sum, self.older.len() + self.newer.len());
        let value = if self.function == Sliding::Mean { sum / count as f64 } else { sum };
        Ok(ScalarValue::Float64((count != 0).then_some(value)))
    }

    fn size(&self) -> usize {
        size_of_val(self) + (self.older.capacity() + self.newer.capacity()) * size_of::<f64>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a window's frame has no state to merge")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        internal_err!("a window's frame has no state to merge")
    }
}
