//! What an aggregate computes, and the evaluation of its keys and arguments on a batch.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::FilterBuilder;
use arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use datafusion::common::cast::as_boolean_array;
use datafusion::error::Result;
use datafusion::logical_expr::GroupsAccumulator;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::{GroupsAccumulatorAdapter, PhysicalExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, PhysicalGroupBy};
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};
use nilas_scan::{Switch, Switches};

use super::quick::quicken;
use super::tally;

#[derive(Debug)]
pub(super) struct Spec {
    pub(super) keys: Vec<Arc<dyn PhysicalExpr>>,
    pub(super) calls: Vec<Call>,
    /// The keys, and then the result of each call.
    pub(super) schema: SchemaRef,
    /// The keys, and then the state of each call: a group that is still to be merged.
    pub(super) state_schema: SchemaRef,
    pub(super) switches: Switches,
    /// The values that quick forms of expressions have computed.
    pub(super) computed: Arc<AtomicUsize>,
    pub(super) phase: Phase,
    /// The keys and the input as they were planned, without quick forms or codes.
    pub(super) planned: (PhysicalGroupBy, SchemaRef),
}

/// An aggregate whose rows lie on several machines runs in two phases, with the network between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Whole,
    /// From rows to states.
    Partial,
    /// From states to results.
    Final,
}

/// One call of an aggregate function.
#[derive(Debug)]
pub(super) struct Call {
    pub(super) function: Arc<AggregateFunctionExpr>,
    pub(super) arguments: Vec<Arc<dyn PhysicalExpr>>,
    pub(super) filter: Option<Arc<dyn PhysicalExpr>>,
    pub(super) state_columns: usize,
    pub(super) tallied: Option<tally::State>,
}

impl Spec {
    pub(super) fn new(partial: &AggregateExec, schema: SchemaRef, switches: Switches) -> Result<Self> {
        let keys = partial.group_expr().input_exprs();
        let (mut calls, mut states) = (Vec::new(), schema.fields()[..keys.len()].to_vec());
        for (function, filter) in partial.aggr_expr().iter().cloned().zip(partial.filter_expr().iter().cloned()) {
            let state = function.state_fields()?;
            let tallied = tally::State::of(&function, &state).filter(|_| switches.on(Switch::GroupTallies));
            calls.push(Call {
                arguments: function.expressions(),
                function,
                filter,
                state_columns: state.len(),
                tallied,
            });
            states.extend(state.iter().map(|field| Arc::new(Field::clone(field).with_nullable(true))));
        }
        Ok(Self {
            keys,
            calls,
            schema,
            state_schema: Arc::new(Schema::new(states)),
            switches,
            computed: Arc::default(),
            phase: Phase::Whole,
            planned: (partial.group_expr().clone(), partial.input().schema()),
        })
    }

    /// The columns that the operator returns.
    pub(super) fn output(&self) -> &SchemaRef {
        if self.phase == Phase::Partial { &self.state_schema } else { &self.schema }
    }

    /// Puts quick forms in the keys and arguments, and in the projection that `input` may be.
    pub(super) fn quicken(&mut self, input: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
        for expression in self.keys.iter_mut().chain(self.calls.iter_mut().flat_map(|call| &mut call.arguments)) {
            *expression = quicken(expression, &input.schema(), &self.computed)?;
        }
        let Some(projection) = input.downcast_ref::<ProjectionExec>() else { return Ok(input) };
        let below = projection.input();
        let quick = |it: &ProjectionExpr| Ok((quicken(&it.expr, &below.schema(), &self.computed)?, it.alias.clone()));
        let expressions = projection.expr().iter().map(quick).collect::<Result<Vec<_>>>()?;
        Ok(Arc::new(ProjectionExec::try_new(expressions, below.clone())?))
    }

    pub(super) fn key_fields(&self) -> &[FieldRef] {
        &self.schema.fields()[..self.keys.len()]
    }

    /// The arguments and filters of all calls.
    pub(super) fn arguments(&self) -> impl Iterator<Item = &Arc<dyn PhysicalExpr>> {
        self.calls.iter().flat_map(|call| call.arguments.iter().chain(&call.filter))
    }
}

impl Call {
    pub(super) fn accumulator(&self) -> Result<Box<dyn GroupsAccumulator>> {
        if self.function.groups_accumulator_supported() {
            return self.function.create_groups_accumulator();
        }
        let function = self.function.clone();
        Ok(Box::new(GroupsAccumulatorAdapter::new(move || function.create_accumulator())))
    }

    /// The rows of `batch` that the call's `FILTER` keeps, if it has one.
    pub(super) fn kept(&self, batch: &RecordBatch) -> Result<Option<BooleanArray>> {
        let Some(filter) = &self.filter else { return Ok(None) };
        Ok(Some(as_boolean_array(&filter.evaluate(batch)?.into_array(batch.num_rows())?)?.clone()))
    }
}

/// The keys of a batch, and each call's arguments and filter.
pub(super) struct Inputs {
    pub(super) keys: Vec<ArrayRef>,
    pub(super) calls: Vec<(Vec<ArrayRef>, Option<BooleanArray>)>,
}

impl Inputs {
    pub(super) fn filter(&self, kept: &BooleanArray) -> Result<Self> {
        let kept = FilterBuilder::new(kept).optimize().build();
        let all = |arrays: &[ArrayRef]| arrays.iter().map(|array| Ok(kept.filter(array)?)).collect::<Result<_>>();
        let call = |(arguments, filter): &(Vec<ArrayRef>, Option<BooleanArray>)| {
            let filter = filter.as_ref().map(|filter| as_boolean_array(&kept.filter(filter)?).cloned());
            Ok((all(arguments)?, filter.transpose()?))
        };
        Ok(Self { keys: all(&self.keys)?, calls: self.calls.iter().map(call).collect::<Result<_>>()? })
    }
}

/// Evaluates expressions, and builds the array of a literal once rather than for each batch.
#[derive(Default)]
pub(super) struct Evaluator {
    literals: Vec<(Arc<dyn PhysicalExpr>, ArrayRef)>,
}

impl Evaluator {
    pub(super) fn inputs(&mut self, spec: &Spec, batch: &RecordBatch) -> Result<Inputs> {
        let keys = self.all(&spec.keys, batch)?;
        let calls = spec.calls.iter().map(|call| {
            let kept = call.kept(batch)?;
            // An argument must not fail on a row that its FILTER leaves out.
            let arguments = self.all(&call.arguments, batch).or_else(|error| {
                let kept = kept.as_ref().ok_or(error)?;
                let only_kept = |argument: &Arc<dyn PhysicalExpr>| {
                    argument.evaluate_selection(batch, kept)?.into_array(batch.num_rows())
                };
                call.arguments.iter().map(only_kept).collect()
            })?;
            Ok((arguments, kept))
        });
        Ok(Inputs { keys, calls: calls.collect::<Result<_>>()? })
    }

    pub(super) fn all(&mut self, expressions: &[Arc<dyn PhysicalExpr>], batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        expressions.iter().map(|expression| self.one(expression, batch)).collect()
    }

    fn one(&mut self, expression: &Arc<dyn PhysicalExpr>, batch: &RecordBatch) -> Result<ArrayRef> {
        let rows = batch.num_rows();
        let known = self.literals.iter().position(|(literal, _)| Arc::ptr_eq(literal, expression));
        match known {
            Some(known) if self.literals[known].1.len() >= rows => return Ok(self.literals[known].1.slice(0, rows)),
            Some(known) => drop(self.literals.swap_remove(known)),
            None => {}
        }
        let array = expression.evaluate(batch)?.into_array(rows)?;
        if expression.is::<Literal>() {
            self.literals.push((expression.clone(), array.clone()));
        }
        Ok(array)
    }
}
