//! The aggregate as a coordinator cuts it in two, and as it travels to a worker.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::internal_err;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion_proto::protobuf;
use nilas_scan::{Switch, Switches};

use super::codes;
use super::exec::GroupByExec;
use super::spec::{Phase, Spec};
use crate::ranges::GroupKeys;
use crate::shipping::{Decoder, Encoder, Expression, Plan, required};

const PHASES: [Phase; 3] = [Phase::Whole, Phase::Partial, Phase::Final];

/// One of our aggregates in a plan.
#[derive(Clone, Copy)]
pub struct Aggregate<'a>(&'a GroupByExec);

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct AggregateMessage {
    /// DataFusion's partial aggregate with the same keys and calls.
    #[prost(message, tag = "1")]
    stock: Option<protobuf::PhysicalPlanNode>,
    #[prost(message, tag = "2")]
    schema: Option<protobuf::Schema>,
    #[prost(uint32, tag = "3")]
    phase: u32,
}

impl<'a> Aggregate<'a> {
    /// `node`, if it is one.
    pub fn of(node: &'a Plan) -> Option<Self> {
        node.downcast_ref().map(Self)
    }

    /// The keys, as columns of its states.
    pub fn keys(self) -> Vec<Expression> {
        key_columns(&self.0.spec)
    }

    /// Its first phase, from the rows of `input` to states.
    pub fn first_phase(self, input: Plan) -> Result<Plan> {
        self.in_phase(Phase::Partial, input)
    }

    /// Its second phase, from `states` to results.
    pub fn second_phase(self, states: Plan) -> Result<Plan> {
        self.in_phase(Phase::Final, states)
    }

    fn in_phase(self, phase: Phase, input: Plan) -> Result<Plan> {
        let Spec { schema, switches, .. } = &*self.0.spec;
        let spec = spec_of(&self.stock()?, schema.clone(), *switches, phase)?;
        Ok(Arc::new(GroupByExec::new(Arc::new(spec), input)))
    }

    /// Those of its keys that a table's layout may keep apart.
    pub(crate) fn traced_keys(self) -> Option<GroupKeys> {
        let GroupByExec { spec, input, .. } = self.0;
        GroupKeys::of(&**input, &spec.keys, spec.key_fields()).filter(|_| spec.switches.on(Switch::RangeAggregates))
    }

    pub(crate) fn stock(self) -> Result<AggregateExec> {
        let Spec { calls, planned: (keys, input), .. } = &*self.0.spec;
        let (functions, filters) = calls.iter().map(|call| (call.function.clone(), call.filter.clone())).unzip();
        let nothing = Arc::new(EmptyExec::new(input.clone()));
        AggregateExec::try_new(AggregateMode::Partial, keys.clone(), functions, filters, nothing, input.clone())
    }

    pub(crate) fn encode(self, encoder: &Encoder) -> Result<AggregateMessage> {
        Ok(AggregateMessage {
            stock: Some(encoder.plan(Arc::new(self.stock()?))?),
            schema: encoder.schema(&self.0.spec.schema)?,
            phase: self.0.spec.phase as u32,
        })
    }
}

impl AggregateMessage {
    pub(crate) fn decode(&self, inputs: &[Plan], decoder: &Decoder) -> Result<Plan> {
        let stock = decoder.plan(required(&self.stock)?)?;
        let (Some(stock), Some(&phase), [input]) = (stock.downcast_ref(), PHASES.get(self.phase as usize), inputs)
        else {
            return internal_err!("a shipped aggregate is malformed");
        };
        let (switches, mut input) = (decoder.switches(), input.clone());
        let mut spec = spec_of(stock, decoder.schema(&self.schema)?, switches, phase)?;
        if phase != Phase::Final && switches.on(Switch::QuickArithmetic) {
            input = spec.quicken(input)?;
        }
        if phase != Phase::Final && switches.on(Switch::DictionaryKeys) {
            input = codes::for_keys(input, &spec)?;
        }
        Ok(Arc::new(GroupByExec::new(Arc::new(spec), input)))
    }
}

fn spec_of(stock: &AggregateExec, schema: SchemaRef, switches: Switches, phase: Phase) -> Result<Spec> {
    let mut spec = Spec { phase, ..Spec::new(stock, schema, switches)? };
    if phase == Phase::Final {
        spec.keys = key_columns(&spec);
    }
    Ok(spec)
}

fn key_columns(spec: &Spec) -> Vec<Expression> {
    spec.key_fields().iter().enumerate().map(|(index, key)| Arc::new(Column::new(key.name(), index)) as _).collect()
}
