//! The scan's plan node. Its partitions share one queue of work, so no row belongs to any one of them.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use datafusion::common::Statistics;
use datafusion::common::config::ConfigOptions;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{TreeNodeIterator, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::expressions::DynamicFilterPhysicalExpr;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::filter_pushdown::{ChildPushdownResult, FilterPushdownPhase, FilterPushdownPropagation};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
};
use nilas_scan::{Context, Counter, Lead, Request, Scan, Switch, TableSize};
use parking_lot::Mutex;

use super::assigned;
use super::runtime::DynamicFilters;
use super::stream::{Interest, ScanStream};
use crate::executions::Executions;
use crate::join::KeySlot;
use crate::shipping::Listing;

/// The share of rows that filters are guessed to leave, as DataFusion guesses for its own.
const FILTERED_SHARE: f64 = 0.2;

/// The bytes that a value of no fixed width is guessed to take.
const VARIABLE_WIDTH: usize = 32;

/// A guess at the bytes of one row.
pub fn row_bytes(schema: &Schema) -> usize {
    schema.fields().iter().map(|field| field.data_type().primitive_width().unwrap_or(VARIABLE_WIDTH)).sum()
}

/// What planning settled about a scan.
#[derive(Clone, Debug)]
pub(super) struct ScanSpec {
    pub(super) path: Arc<str>,
    /// The table's columns, and then the hidden ones.
    pub(super) columns: SchemaRef,
    /// The request's filters, as they are shown.
    pub(super) filters: Vec<Expr>,
    /// The same, as they are evaluated.
    pub(super) predicates: Vec<Arc<dyn PhysicalExpr>>,
    /// Its files, once they are listed to be dealt out to workers.
    pub(super) listing: Option<Arc<Listing>>,
    pub(super) request: Request,
    /// The table's columns that joins above filter by their keys.
    pub(super) key_filters: Vec<(usize, Arc<KeySlot>)>,
    pub(super) size: TableSize,
    /// The rows that join order expects to pass the filters.
    pub(super) estimate: Option<u64>,
    pub(super) context: Arc<Context>,
}

#[derive(Debug)]
pub(crate) struct ScanExec {
    pub(super) spec: Arc<ScanSpec>,
    interest: Arc<Interest>,
    /// Filters from joins and sorts above, over the output columns.
    pub(super) dynamic: Vec<Arc<dyn PhysicalExpr>>,
    /// Whether it stands for a count taken from metadata, and returns one empty row to carry it.
    pub(super) counted: bool,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
    runs: Mutex<Runs>,
}

#[derive(Default)]
struct Runs {
    scans: Vec<Arc<Scan>>,
    executions: Executions,
}

impl fmt::Debug for Runs {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.executions.fmt(out)
    }
}

impl ScanExec {
    pub(super) fn new(spec: Arc<ScanSpec>, partitions: usize) -> Self {
        Self::sharing(Arc::new(Interest(spec.context.network.clone())), spec, partitions)
    }

    /// A node that takes this one's place.
    pub(super) fn renewed(&self, spec: Arc<ScanSpec>, partitions: usize) -> Self {
        Self::sharing(self.interest.clone(), spec, partitions)
    }

    fn sharing(interest: Arc<Interest>, spec: Arc<ScanSpec>, partitions: usize) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(spec.request.schema.clone()),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        let (dynamic, metrics, runs) = Default::default();
        Self { spec, interest, dynamic, counted: false, properties: Arc::new(properties), metrics, runs }
    }

    pub(super) fn partitions(&self) -> usize {
        self.properties.partitioning.partition_count()
    }

    /// The rows that the scan returns, if metadata proves that.
    fn exact_rows(&self) -> Option<u64> {
        let ScanSpec { request, size, .. } = &*self.spec;
        size.rows
            .filter(|_| size.exact && request.filters.is_empty() && request.limit.is_none() && self.dynamic.is_empty())
    }

    /// The proven count of a scan without columns, and a node that shows it in the scan's place.
    pub(crate) fn counted_from_metadata(&self) -> Option<(i64, Self)> {
        let rows = self.exact_rows().filter(|_| self.spec.request.projection.is_empty() && !self.counted)?;
        Some((rows.try_into().ok()?, Self { counted: true, ..self.renewed(self.spec.clone(), 1) }))
    }

    /// The same scan, with the string or binary output `columns` as `Dictionary(UInt32, _)`.
    pub(crate) fn with_codes(&self, columns: &[usize]) -> Self {
        let mut spec = ScanSpec::clone(&self.spec);
        let field = |(index, field): (usize, &FieldRef)| match field.data_type() {
            values @ (DataType::Utf8View | DataType::BinaryView) if columns.contains(&index) => {
                let coded = DataType::Dictionary(Box::new(DataType::UInt32), Box::new(values.clone()));
                Arc::new(Field::clone(field).with_data_type(coded))
            }
            _ => field.clone(),
        };
        let fields: Fields = spec.request.schema.fields().iter().enumerate().map(field).collect();
        spec.request.schema = Arc::new(Schema::new(fields));
        Self { dynamic: self.dynamic.clone(), ..self.renewed(Arc::new(spec), self.partitions()) }
    }

    /// The table's column behind an output column.
    pub(crate) fn table_column(&self, output: usize) -> usize {
        self.spec.request.projection[output]
    }

    /// Begins the next scan for an operator that deals out its parts, and executes through [`super::execute_with`].
    pub(crate) fn begin_for_parts(&self) -> Option<Arc<Scan>> {
        let partitions = if self.counted || self.spec.request.limit.is_some() { 0 } else { self.partitions() };
        (0..partitions).map(|partition| self.scan_for(partition)).reduce(|first, _| first)
    }

    /// The same scan, which drops the rows whose output `column` fails the filter in `slot`.
    pub(crate) fn with_key_filter(&self, column: usize, slot: &Arc<KeySlot>) -> Option<Self> {
        // Under a limit, a filter would change which rows are the first.
        let mut spec = Some(ScanSpec::clone(&self.spec)).filter(|spec| spec.request.limit.is_none())?;
        spec.key_filters.push((spec.request.projection[column], slot.clone()));
        slot.listen(spec.size.rows);
        Some(Self { dynamic: self.dynamic.clone(), ..self.renewed(Arc::new(spec), self.partitions()) })
    }

    /// The same scan, which starts where its output `column` may be greatest, or least.
    pub(super) fn with_lead(&self, column: usize, descending: bool) -> Option<Self> {
        // Under a limit, that would change which rows are the first.
        let mut spec = Some(ScanSpec::clone(&self.spec)).filter(|spec| spec.request.limit.is_none())?;
        spec.request.lead = Some(Lead { column: spec.request.projection[column], descending });
        Some(Self { dynamic: self.dynamic.clone(), ..self.renewed(Arc::new(spec), self.partitions()) })
    }

    fn scan_for(&self, partition: usize) -> Arc<Scan> {
        let Runs { scans, executions } = &mut *self.runs.lock();
        let run = executions.begin(partition);
        if run == scans.len() {
            let mut request = self.spec.request.clone();
            if !self.dynamic.is_empty() || !self.spec.key_filters.is_empty() {
                request.runtime = Some(Arc::new(DynamicFilters::new(self.dynamic.clone(), self.spec.clone())));
            }
            scans.push(Scan::new(request, self.spec.context.clone()));
        }
        scans[run].clone()
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, format: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        let ScanSpec { path, filters, key_filters, request, context, .. } = &*self.spec;
        let list = |items: Vec<String>| format!("[{}]", items.join(", "));
        let columns = request.schema.fields().iter().map(|field| field.name().clone()).collect();
        let mut parts = vec![format!("table={path}"), format!("columns={}", list(columns))];
        if !filters.is_empty() {
            parts.push(format!(
                "filters={}",
                list(filters.iter().map(|filter| filter.human_display().to_string()).collect())
            ));
        } else if !self.spec.predicates.is_empty() {
            parts.push(format!("filters={}", list(self.spec.predicates.iter().map(ToString::to_string).collect())));
        }
        if !self.dynamic.is_empty() {
            parts.push(format!("runtime_filters={}", list(self.dynamic.iter().map(ToString::to_string).collect())));
        }
        if !key_filters.is_empty() {
            let names = key_filters.iter().map(|(column, _)| self.spec.columns.field(*column).name().clone());
            parts.push(format!("join_filters={}", list(names.collect())));
        }
        parts.extend(request.limit.map(|limit| format!("limit={limit}")));
        parts.extend(self.spec.estimate.map(|rows| format!("estimated_rows={rows}")));
        parts.extend(self.counted.then(|| "counted from metadata".to_owned()));
        if format == DisplayFormatType::TreeRender {
            return out.write_str(&parts.join("\n"));
        }
        write!(out, "{}: {}", self.name(), parts.join(", "))?;
        if self.runs.lock().scans.is_empty() {
            return Ok(());
        }
        // DataFusion goes on with its own metrics, which get the last line.
        context.counters.to_string().lines().try_for_each(|line| write!(out, "\n    | {line}"))?;
        write!(out, "\n    | {:11} threads={}", "time:", self.partitions())
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "ScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.dynamic.iter().apply_until_stop(visit)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    /// A join or sort that is reset makes a new filter, so the old ones are dropped.
    fn reset_state(self: Arc<Self>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { counted: self.counted, ..self.renewed(self.spec.clone(), self.partitions()) }))
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        if self.counted {
            self.scan_for(partition).context().count(Counter::RowsCounted, self.exact_rows().unwrap_or(0) as usize);
            return PlaceholderRowExec::new(self.schema()).execute(partition, task);
        }
        let scanner = assigned::take().unwrap_or_else(|| self.scan_for(partition).scanner());
        let stream = ScanStream::new(scanner, BaselineMetrics::new(&self.metrics, partition), self.interest.clone());
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), stream)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], arguments: &StatisticsArgs) -> Result<Arc<Statistics>> {
        let ScanSpec { request, size, estimate, .. } = &*self.spec;
        let mut statistics = Statistics::new_unknown(&request.schema);
        if let Some(rows) = if self.counted { Some(1) } else { estimate.or(size.rows) } {
            let share = if request.filters.is_empty() || estimate.is_some() { 1.0 } else { FILTERED_SHARE };
            let partitions = arguments.partition().map_or(1, |_| self.partitions());
            let rows = ((rows as f64 * share) as usize).min(request.limit.unwrap_or(usize::MAX)).div_ceil(partitions);
            statistics.num_rows = Precision::Inexact(rows);
            statistics.total_byte_size = Precision::Inexact(rows.saturating_mul(row_bytes(&request.schema)));
        }
        Ok(Arc::new(statistics))
    }

    /// Takes dynamic filters as hints: their operators go on applying them.
    fn handle_child_pushdown_result(
        &self,
        _: FilterPushdownPhase,
        offered: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn ExecutionPlan>>> {
        let filters = offered.parent_filters.iter().map(|offered| &offered.filter);
        let new: Vec<_> = filters.filter(|filter| filter.is::<DynamicFilterPhysicalExpr>()).cloned().collect();
        let unchanged = FilterPushdownPropagation::all_unsupported(offered);
        // Under a limit, a filter would change which rows are the first.
        if new.is_empty()
            || self.counted
            || self.spec.request.limit.is_some()
            || !self.spec.context.on(Switch::RuntimeFilters)
        {
            return Ok(unchanged);
        }
        let dynamic = [self.dynamic.clone(), new].concat();
        Ok(unchanged
            .with_updated_node(Arc::new(Self { dynamic, ..self.renewed(self.spec.clone(), self.partitions()) })))
    }
}

/// How much of its input a running plan has scanned, from 0 to 1, if it scans any.
pub fn progress(plan: &dyn ExecutionPlan) -> Option<f64> {
    let (mut done, mut all, mut nodes) = (0.0, 0.0, vec![plan]);
    while let Some(node) = nodes.pop() {
        nodes.extend(node.children().into_iter().map(AsRef::as_ref));
        if let Some(scan) = node.downcast_ref::<ScanExec>().filter(|scan| !scan.counted) {
            let rows = scan.spec.size.rows.unwrap_or(0).max(1) as f64;
            done += rows * scan.runs.lock().scans.last().map_or(0.0, |run| run.progress());
            all += rows;
        }
    }
    (all > 0.0).then(|| done / all)
}
