//! One worker's share of a scan: as the coordinator's plan holds it, and as it becomes a scan on the worker.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{internal_datafusion_err, internal_err};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion_proto::protobuf;
use nilas_scan::{Context, Counters, Hidden, Request, TableSize};

use super::exec::{ScanExec, ScanSpec};
use super::filter;
use super::memory::SessionPool;
use crate::shipping::{Decoder, Encoder, Expression, Listing, Plan, Share, required};

const HIDDEN: [Hidden; 5] = [Hidden::File, Hidden::Pos, Hidden::Deleted, Hidden::RowId, Hidden::LastUpdated];

/// A scan of some of a table's files. It is only ever sent.
#[derive(Debug)]
pub(crate) struct ShareExec {
    pub(crate) scan: Arc<ScanExec>,
    pub(crate) share: Share,
    /// Filters beyond the scan's own.
    pub(crate) filters: Vec<Expression>,
    /// Why no group of the aggregate above has rows in another share, if none has.
    pub(crate) apart: Option<String>,
    /// Its part of the listed bytes.
    pub(crate) part: f64,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct ScanMessage {
    #[prost(string, tag = "1")]
    path: String,
    #[prost(message, tag = "2")]
    share: Option<Share>,
    #[prost(message, tag = "3")]
    columns: Option<protobuf::Schema>,
    #[prost(string, repeated, tag = "4")]
    hidden: Vec<String>,
    #[prost(uint64, repeated, tag = "5")]
    projection: Vec<u64>,
    #[prost(message, repeated, tag = "6")]
    predicates: Vec<protobuf::PhysicalExprNode>,
    #[prost(message, repeated, tag = "7")]
    dynamic: Vec<protobuf::PhysicalExprNode>,
    #[prost(uint64, optional, tag = "8")]
    limit: Option<u64>,
    #[prost(uint64, optional, tag = "9")]
    rows: Option<u64>,
    /// Operators above a scan of one partition rely on that. Any other takes the worker's own number of threads.
    #[prost(bool, tag = "10")]
    is_serial: bool,
}

impl ScanExec {
    /// What it reads, unless it is better left to the coordinator: it reads nothing, or only a table's first rows.
    pub(crate) fn request_to_ship(&self) -> Option<(&Request, &Context)> {
        let ScanSpec { request, context, .. } = &*self.spec;
        let is_short = request.limit.is_some_and(|limit| limit <= context.batch_rows) && request.filters.is_empty();
        let is_known = request.hidden.iter().all(|hidden| HIDDEN.contains(hidden));
        (is_known && !self.counted && !is_short).then_some((request, context))
    }

    /// The table's columns with the hidden ones, and the filters on them.
    pub(crate) fn predicates(&self) -> (&SchemaRef, &[Expression]) {
        (&self.spec.columns, &self.spec.predicates)
    }

    pub(crate) fn counters(&self) -> &Counters {
        &self.spec.context.counters
    }

    pub(crate) fn listing(&self) -> Option<&Listing> {
        self.spec.listing.as_deref()
    }

    pub(crate) fn with_listing(&self, listing: Listing) -> Self {
        let spec = ScanSpec { listing: Some(Arc::new(listing)), ..ScanSpec::clone(&self.spec) };
        self.changed(spec, self.dynamic.clone())
    }

    /// The same scan without codes or join filters, which a worker sets up again, and with only some dynamic filters.
    pub(crate) fn plain(&self, keeps: impl Fn(&Expression) -> bool) -> Result<Self> {
        let mut spec = ScanSpec { key_filters: Vec::new(), ..ScanSpec::clone(&self.spec) };
        spec.request.schema = Arc::new(spec.columns.project(&spec.request.projection)?);
        Ok(self.changed(spec, self.dynamic.iter().filter(|filter| keeps(filter)).cloned().collect()))
    }

    fn changed(&self, spec: ScanSpec, dynamic: Vec<Expression>) -> Self {
        let mut changed = self.renewed(Arc::new(spec), self.partitions());
        changed.dynamic = dynamic;
        changed
    }
}

impl ShareExec {
    pub(crate) fn encode(&self, encoder: &Encoder) -> Result<ScanMessage> {
        let ScanSpec { path, columns, predicates, request, size, .. } = &*self.scan.spec;
        Ok(ScanMessage {
            path: path.to_string(),
            share: Some(self.share.clone()),
            columns: encoder.schema(columns)?,
            hidden: request.hidden.iter().map(|hidden| hidden.name().to_owned()).collect(),
            projection: request.projection.iter().map(|&column| column as u64).collect(),
            predicates: encoder.expressions(&[&predicates[..], &self.filters].concat())?,
            dynamic: encoder.expressions(&self.scan.dynamic)?,
            limit: request.limit.map(|limit| limit as u64),
            rows: size.rows.map(|rows| (rows as f64 * self.part) as u64),
            is_serial: self.scan.partitions() == 1,
        })
    }
}

impl ScanMessage {
    /// Opens nothing. The scan reads through `base`, with the task's settings and memory.
    pub(crate) fn decode(&self, decoder: &Decoder, base: &Context) -> Result<Plan> {
        let (task, columns) = (decoder.task(), decoder.schema(&self.columns)?);
        let hidden = self.hidden.iter().map(|name| HIDDEN.into_iter().find(|hidden| hidden.name() == name));
        let hidden: Option<Vec<_>> = hidden.collect();
        let hidden = hidden.ok_or_else(|| internal_datafusion_err!("a shipped scan has an unknown hidden column"))?;
        let own = columns.project(&Vec::from_iter(0..columns.fields().len().saturating_sub(hidden.len())))?;
        let projection: Vec<_> = self.projection.iter().map(|&column| column as usize).collect();
        let predicates = decoder.expressions(&self.predicates, &columns)?;
        let request = Request {
            table: required(&self.share)?.table(Arc::new(own), hidden.clone())?,
            hidden,
            schema: Arc::new(columns.project(&projection)?),
            projection,
            filters: predicates.iter().map(|predicate| filter::of(predicate, &columns)).collect::<Result<_>>()?,
            runtime: None,
            lead: None,
            limit: self.limit.map(|limit| limit as usize),
        };
        let context = Context {
            switches: decoder.switches(),
            batch_rows: task.session_config().batch_size().max(1),
            memory: Arc::new(SessionPool(task.memory_pool().clone())),
            network: Arc::default(),
            ..base.apart()
        };
        let dynamic = decoder.expressions(&self.dynamic, &request.schema)?;
        let spec = ScanSpec {
            path: self.path.as_str().into(),
            columns,
            filters: Vec::new(),
            predicates,
            listing: None,
            request,
            key_filters: Vec::new(),
            size: TableSize { rows: self.rows, exact: false },
            estimate: None,
            context: Arc::new(context),
        };
        let partitions = if self.is_serial { 1 } else { task.session_config().target_partitions() };
        let mut scan = ScanExec::new(Arc::new(spec), partitions);
        scan.dynamic = dynamic;
        Ok(Arc::new(scan))
    }
}

impl DisplayAs for ShareExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        self.scan.fmt_as(DisplayFormatType::Default, out)?;
        write!(out, ", share={:.0}% in {} files", self.part * 100.0, self.share.files.len())?;
        self.filters.iter().try_for_each(|filter| write!(out, ", {filter}"))?;
        self.apart.iter().try_for_each(|reason| write!(out, ", shuffle=none ({reason})"))
    }
}

impl ExecutionPlan for ShareExec {
    fn name(&self) -> &str {
        "ShareExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.scan.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Expression) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        internal_err!("a worker's share of a scan was run by the coordinator")
    }
}
