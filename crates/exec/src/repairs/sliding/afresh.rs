//! Keeps the rows of a sliding frame, and aggregates them anew for each result.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::concat;
use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{ScalarValue, internal_err};
use datafusion::error::Result;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature};
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};

use crate::views::{MANY_BUFFERS, compact};

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Afresh {
    name: String,
    function: Arc<AggregateUDF>,
}

impl Afresh {
    pub(super) fn new(function: Arc<AggregateUDF>) -> Self {
        Self { name: format!("sliding_{}", function.name()), function }
    }
}

impl AggregateUDFImpl for Afresh {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        self.function.signature()
    }

    fn coerce_types(&self, arguments: &[DataType]) -> Result<Vec<DataType>> {
        self.function.coerce_types(arguments)
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.function.return_type(arguments)
    }

    fn return_field(&self, arguments: &[FieldRef]) -> Result<FieldRef> {
        self.function.return_field(arguments)
    }

    fn is_nullable(&self) -> bool {
        self.function.is_nullable()
    }

    fn default_value(&self, of: &DataType) -> Result<ScalarValue> {
        self.function.default_value(of)
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let call = AggregateExprBuilder::new(self.function.clone(), call.exprs.to_vec())
            .schema(Arc::new(call.schema.clone()))
            .alias(call.name)
            .with_distinct(call.is_distinct)
            .with_ignore_nulls(call.ignore_nulls);
        Ok(Box::new(Frame { call: call.build()?, arguments: Vec::new() }))
    }
}

#[derive(Debug)]
struct Frame {
    call: AggregateFunctionExpr,
    /// Empty until the first rows come.
    arguments: Vec<ArrayRef>,
}

impl Accumulator for Frame {
    fn update_batch(&mut self, entering: &[ArrayRef]) -> Result<()> {
        let grown = |(index, entering): (usize, &ArrayRef)| match self.arguments.get(index) {
            Some(held) => compact(&concat(&[held, entering])?, MANY_BUFFERS),
            None => Ok(entering.clone()),
        };
        self.arguments = entering.iter().enumerate().map(grown).collect::<Result<_, _>>()?;
        Ok(())
    }

    fn retract_batch(&mut self, leaving: &[ArrayRef]) -> Result<()> {
        for (held, leaving) in self.arguments.iter_mut().zip(leaving) {
            let left = held.len().saturating_sub(leaving.len());
            *held = held.slice(held.len() - left, left);
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut fresh = self.call.create_accumulator()?;
        if self.arguments.iter().any(|held| !held.is_empty()) {
            fresh.update_batch(&self.arguments)?;
        }
        fresh.evaluate()
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.arguments.iter().map(|held| held.get_array_memory_size()).sum::<usize>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a window's frame has no state to merge")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        internal_err!("a window's frame has no state to merge")
    }
}
