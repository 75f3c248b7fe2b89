//! Our nodes as extensions of DataFusion's protobuf plans. Both ends are of one version, so the format may change freely.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{internal_datafusion_err, not_impl_err};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion_proto::physical_plan::{
    DefaultPhysicalExtensionCodec, PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf;
use nilas_scan::{Context, Storage, Switches};
use prost::Message;

use super::{Aggregate, Expression, Join, Plan};
use crate::Engine;
use crate::aggregate::AggregateMessage;
use crate::join::JoinMessage;
use crate::scan::{ScanMessage, ShareExec};
use crate::settings::switches;

/// What our nodes hold is all DataFusion's own, and functions travel by name.
const STOCK: &DefaultPhysicalExtensionCodec = &DefaultPhysicalExtensionCodec {};

/// Encodes and decodes our nodes. The default is a coordinator's, which takes no scans.
#[derive(Debug, Default)]
pub struct Codec(Option<Arc<Context>>);

/// One of the three is there.
#[derive(Clone, PartialEq, Message)]
struct Node {
    #[prost(message, tag = "1")]
    scan: Option<ScanMessage>,
    #[prost(message, tag = "2")]
    join: Option<JoinMessage>,
    #[prost(message, tag = "3")]
    aggregate: Option<AggregateMessage>,
}

impl Codec {
    /// A worker's, whose scans share the engine's cache and read through `storage`.
    pub fn for_worker(engine: &Engine, storage: &Storage) -> Self {
        Self(Some(engine.context(storage)))
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        task: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        let decoder = Decoder(PhysicalPlanDecodeContext::new(task, STOCK), converter);
        match Node::decode(bytes).map_err(|error| internal_datafusion_err!("a shipped node is malformed: {error}"))? {
            Node { scan: Some(scan), .. } => scan.decode(&decoder, required(&self.0)?),
            Node { join: Some(join), .. } => join.decode(inputs, &decoder),
            Node { aggregate, .. } => required(&aggregate)?.decode(inputs, &decoder),
        }
    }

    fn try_encode(
        &self,
        plan: Plan,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let encoder = Encoder(converter);
        let node = Node {
            scan: plan.downcast_ref::<ShareExec>().map(|share| share.encode(&encoder)).transpose()?,
            join: Join::of(&plan).map(|join| join.encode(&encoder)).transpose()?,
            aggregate: Aggregate::of(&plan).map(|aggregate| aggregate.encode(&encoder)).transpose()?,
        };
        if node == Node::default() {
            return not_impl_err!("{} cannot be sent to a worker", plan.name());
        }
        bytes.extend(node.encode_to_vec());
        Ok(())
    }
}

pub(crate) struct Encoder<'a>(&'a dyn PhysicalProtoConverterExtension);

impl Encoder<'_> {
    pub(crate) fn plan(&self, plan: Plan) -> Result<protobuf::PhysicalPlanNode> {
        self.0.execution_plan_to_proto(&plan, STOCK)
    }

    pub(crate) fn expressions(&self, all: &[Expression]) -> Result<Vec<protobuf::PhysicalExprNode>> {
        all.iter().map(|expression| self.0.physical_expr_to_proto(expression, STOCK)).collect()
    }

    pub(crate) fn schema(&self, schema: &SchemaRef) -> Result<Option<protobuf::Schema>> {
        Ok(Some(schema.as_ref().try_into()?))
    }
}

pub(crate) struct Decoder<'a>(PhysicalPlanDecodeContext<'a>, &'a dyn PhysicalProtoConverterExtension);

impl Decoder<'_> {
    pub(crate) fn task(&self) -> &TaskContext {
        self.0.task_ctx()
    }

    pub(crate) fn switches(&self) -> Switches {
        switches(self.task().session_config().options())
    }

    pub(crate) fn plan(&self, plan: &protobuf::PhysicalPlanNode) -> Result<Plan> {
        self.1.proto_to_execution_plan(plan, &self.0)
    }

    pub(crate) fn expressions(&self, all: &[protobuf::PhysicalExprNode], input: &Schema) -> Result<Vec<Expression>> {
        all.iter().map(|expression| self.1.proto_to_physical_expr(expression, input, &self.0)).collect()
    }

    pub(crate) fn schema(&self, schema: &Option<protobuf::Schema>) -> Result<SchemaRef> {
        Ok(Arc::new(required(schema)?.try_into()?))
    }
}

pub(crate) fn required<T>(part: &Option<T>) -> Result<&T> {
    part.as_ref().ok_or_else(|| internal_datafusion_err!("a shipped node lacks a part"))
}
