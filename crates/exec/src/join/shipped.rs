//! The join as a coordinator sees it, and as it travels to a worker, which links it to its own scans.

use std::sync::Arc;

use datafusion::common::{JoinSide, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use datafusion_proto::protobuf;

use super::exec::JoinExec;
use super::spec::{Alone, JoinSpec};
use crate::shipping::{Decoder, Encoder, Expression, Plan};

/// One of our joins in a plan.
#[derive(Clone, Copy)]
pub struct Join<'a>(&'a JoinExec);

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct JoinMessage {
    #[prost(string, tag = "1")]
    join_type: String,
    #[prost(bool, tag = "2")]
    nulls_match: bool,
    #[prost(bool, tag = "3")]
    not_in: bool,
    #[prost(message, tag = "4")]
    build: Option<Columns>,
    #[prost(message, tag = "5")]
    probe: Option<Columns>,
    #[prost(message, tag = "6")]
    residual: Option<Columns>,
    #[prost(message, tag = "7")]
    output: Option<Columns>,
}

/// Columns, where each comes from, and expressions on them.
#[derive(Clone, PartialEq, prost::Message)]
struct Columns {
    #[prost(message, tag = "1")]
    schema: Option<protobuf::Schema>,
    /// Three times a column's index, plus its place in [`SIDES`].
    #[prost(uint64, repeated, tag = "2")]
    sources: Vec<u64>,
    #[prost(message, repeated, tag = "3")]
    expressions: Vec<protobuf::PhysicalExprNode>,
}

const SIDES: [JoinSide; 3] = [JoinSide::Left, JoinSide::Right, JoinSide::None];

impl<'a> Join<'a> {
    /// `node`, if it is one.
    pub fn of(node: &'a Plan) -> Option<Self> {
        node.downcast_ref().map(Self)
    }

    /// Each key of the build side, with that of the probe side.
    pub fn keys(self) -> impl Iterator<Item = (&'a Expression, &'a Expression)> {
        self.0.spec().build_keys.iter().zip(&self.0.spec().probe_keys)
    }

    /// Whether the result is that of the rows with each key, put together. One NULL changes all of a `NOT IN`.
    pub fn is_divisible_by_key(self) -> bool {
        !self.0.spec().not_in
    }

    /// Whether the result is that of the whole build side with each part of the probe side, put together.
    pub fn is_divisible_by_probe_rows(self) -> bool {
        self.is_divisible_by_key() && self.0.spec().build_alone() == Alone::None
    }

    /// The same join of other inputs, with `change` made to its residual filter.
    pub(crate) fn rebuilt(self, inputs: &[Plan], change: impl Fn(&Expression) -> Result<Expression>) -> Result<Plan> {
        let mut spec = self.0.spec().clone();
        if let Some(filter) = &mut spec.residual {
            *filter =
                JoinFilter::new(change(filter.expression())?, filter.column_indices().into(), filter.schema().clone());
        }
        Ok(Arc::new(JoinExec::new(spec, two(inputs)?)))
    }

    pub(crate) fn encode(self, encoder: &Encoder) -> Result<JoinMessage> {
        let spec = self.0.spec();
        let source = |column: &ColumnIndex| {
            (column.index * SIDES.len() + SIDES.iter().take_while(|side| **side != column.side).count()) as u64
        };
        let columns = |schema, sources: &[ColumnIndex], expressions: &[Expression]| -> Result<Columns> {
            let (schema, sources) = (encoder.schema(schema)?, sources.iter().map(source).collect());
            Ok(Columns { schema, sources, expressions: encoder.expressions(expressions)? })
        };
        let residual = spec.residual.as_ref();
        let residual =
            residual.map(|it| columns(it.schema(), it.column_indices(), std::slice::from_ref(it.expression())));
        Ok(JoinMessage {
            join_type: spec.join_type.to_string(),
            nulls_match: spec.nulls_match,
            not_in: spec.not_in,
            build: Some(columns(&spec.build_schema, &[], &spec.build_keys)?),
            probe: Some(columns(&spec.probe_schema, &[], &spec.probe_keys)?),
            residual: residual.transpose()?,
            output: Some(columns(&spec.schema, &spec.columns, &[])?),
        })
    }
}

impl JoinMessage {
    pub(crate) fn decode(&self, inputs: &[Plan], decoder: &Decoder) -> Result<Plan> {
        let source = |&source: &u64| {
            let source = source as usize;
            ColumnIndex { index: source / SIDES.len(), side: SIDES[source % SIDES.len()] }
        };
        let columns = |columns: &Option<Columns>| -> Result<_> {
            let Columns { schema, sources, expressions } = crate::shipping::required(columns)?;
            let schema = decoder.schema(schema)?;
            Ok((decoder.expressions(expressions, &schema)?, Vec::from_iter(sources.iter().map(source)), schema))
        };
        let ((build_keys, _, build_schema), (probe_keys, _, probe_schema)) =
            (columns(&self.build)?, columns(&self.probe)?);
        let residual = self.residual.is_some().then(|| columns(&self.residual)).transpose()?;
        let (_, columns, schema) = columns(&self.output)?;
        let spec = JoinSpec {
            join_type: self.join_type.parse()?,
            nulls_match: self.nulls_match,
            not_in: self.not_in,
            build_keys,
            probe_keys,
            residual: residual
                .and_then(|(mut only, sources, schema)| Some(JoinFilter::new(only.pop()?, sources, schema))),
            columns,
            schema,
            build_schema,
            probe_schema,
            slots: Vec::new(),
            switches: decoder.switches(),
        };
        Ok(Arc::new(JoinExec::new(spec, two(inputs)?)))
    }
}

fn two(inputs: &[Plan]) -> Result<[Plan; 2]> {
    inputs.to_vec().try_into().map_err(|_| internal_datafusion_err!("a join has two inputs"))
}
