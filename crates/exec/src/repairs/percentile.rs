//! `percentile_cont`, whose weight between two values DataFusion cuts to six digits.
//!
//! Its accumulators still gather the values. The result is worked out here, from their state.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Float64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Float64Type, Schema};
use datafusion::common::{ScalarValue, internal_err};
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Documentation, EmitTo, GroupsAccumulator, Signature,
};

use super::opaque::only;

/// Replaces `function` if it is that one. It keeps its names.
pub(super) fn refine(function: &mut Arc<AggregateUDF>) {
    if function.name() == "percentile_cont" {
        *function = Arc::new(Percentile(AggregateUDF::clone(function)).into());
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Percentile(AggregateUDF);

impl AggregateUDFImpl for Percentile {
    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let stock = self.0.accumulator(call.clone())?;
        Ok(if only(call.expr_fields)?.data_type().is_null() { stock } else { Box::new(Exact::new(stock, &call)?) })
    }

    fn groups_accumulator_supported(&self, call: AccumulatorArgs) -> bool {
        self.0.groups_accumulator_supported(call)
    }

    fn create_groups_accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Exact::new(self.0.create_groups_accumulator(call.clone())?, &call)?))
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn aliases(&self) -> &[String] {
        self.0.aliases()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.0.return_type(arguments)
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.0.state_fields(call)
    }

    fn supports_within_group_clause(&self) -> bool {
        true
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.0.documentation()
    }
}

#[derive(Debug)]
struct Exact<Stock> {
    stock: Stock,
    /// From 0 for the least value to 1 for the greatest.
    share: f64,
    result: DataType,
}

impl<Stock> Exact<Stock> {
    /// In making `stock`, DataFusion has refused a share that is no constant from 0 to 1.
    fn new(stock: Stock, call: &AccumulatorArgs) -> Result<Self> {
        let [_, share] = call.exprs else { return internal_err!("a percentile needs two arguments") };
        let share = share.evaluate(&RecordBatch::new_empty(Arc::new(Schema::empty())))?.into_array(1)?;
        let share = cast(&share, &DataType::Float64)?.as_primitive::<Float64Type>().value(0);
        let is_descending = call.order_bys.first().is_some_and(|key| key.options.descending);
        Ok(Self { stock, share: if is_descending { 1.0 - share } else { share }, result: call.return_type().clone() })
    }

    /// The percentile of each list.
    fn of(&self, lists: &ArrayRef) -> Result<ArrayRef> {
        let lists = lists.as_list::<i32>();
        let values = cast(lists.values(), &DataType::Float64)?;
        let mut values = values.as_primitive::<Float64Type>().values().to_vec();
        let each = |ends: &[i32]| interpolated(&mut values[ends[0] as usize..ends[1] as usize], self.share);
        Ok(cast(&lists.offsets().windows(2).map(each).collect::<Float64Array>(), &self.result)?)
    }
}

fn interpolated(values: &mut [f64], share: f64) -> Option<f64> {
    let place = share * values.len().checked_sub(1)? as f64;
    let (_, &mut low, above) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
    Some(match above.iter().copied().min_by(f64::total_cmp).filter(|&high| place.fract() > 0.0 && high != low) {
        Some(high) if (high - low).is_finite() => low + (high - low) * place.fract(),
        Some(high) => low * (1.0 - place.fract()) + high * place.fract(),
        None => low,
    })
}

impl Accumulator for Exact<Box<dyn Accumulator>> {
    fn evaluate(&mut self) -> Result<ScalarValue> {
        let lists = only(&self.stock.state()?)?.to_array()?;
        // Giving its state empties it, and a window goes on.
        self.stock.merge_batch(std::slice::from_ref(&lists))?;
        ScalarValue::try_from_array(&self.of(&lists)?, 0)
    }

    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.stock.update_batch(values)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.stock.state()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.stock.merge_batch(states)
    }

    fn size(&self) -> usize {
        self.stock.size()
    }
}

impl GroupsAccumulator for Exact<Box<dyn GroupsAccumulator>> {
    fn evaluate(&mut self, groups: EmitTo) -> Result<ArrayRef> {
        let state = self.stock.state(groups)?;
        self.of(only(&state)?)
    }

    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.stock.update_batch(values, groups, filter, count)
    }

    fn state(&mut self, groups: EmitTo) -> Result<Vec<ArrayRef>> {
        self.stock.state(groups)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.stock.merge_batch(states, groups, count)
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        self.stock.convert_to_state(values, filter)
    }

    fn size(&self) -> usize {
        self.stock.size()
    }
}
