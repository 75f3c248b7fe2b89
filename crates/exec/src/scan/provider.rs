//! Plans the scan of a table: its columns, the filters that run inside it, and its partitions.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use nilas_scan::{Context, Hidden, Question, Request, Switch, TableEstimate, estimate};

use super::exec::{ScanExec, ScanSpec};
use super::memory::SessionPool;
use super::{external, filter};
use crate::OpenTable;
use crate::settings::switches;

#[derive(Clone, Debug)]
pub(crate) struct ScanProvider {
    table: OpenTable,
    hidden: Vec<Hidden>,
    /// The table's columns, and then the hidden ones.
    schema: SchemaRef,
    /// The rows that join order expects of this scan.
    estimate: Option<u64>,
}

/// Whether two tables certainly hold the same rows and columns.
pub fn same_rows(this: &Arc<dyn TableProvider>, that: &Arc<dyn TableProvider>) -> bool {
    let stored = this.downcast_ref::<ScanProvider>().zip(that.downcast_ref::<ScanProvider>());
    Arc::ptr_eq(this, that) || stored.is_some_and(|(this, that)| this.reads_same_rows(that))
}

impl ScanProvider {
    pub(crate) fn new(table: OpenTable, hidden: &[Hidden]) -> Self {
        let mut schema = table.table.schema().clone();
        if !hidden.is_empty() {
            let fields = schema.fields().iter().cloned().chain(hidden.iter().map(|hidden| Arc::new(hidden.field())));
            schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        }
        Self { table, hidden: hidden.to_vec(), schema, estimate: None }
    }

    pub(crate) fn with_estimate(&self, rows: u64) -> Self {
        Self { estimate: Some(rows), ..self.clone() }
    }

    pub(crate) fn table(&self) -> &OpenTable {
        &self.table
    }

    /// The same scan of another reading of its table, which has the same columns.
    pub(crate) fn of_same_files(&self, table: Arc<nilas_iceberg::IcebergTable>) -> Self {
        let mut other = self.clone();
        (other.table.table, other.table.iceberg) = (table.clone(), Some(table));
        other
    }

    /// Whether both are one binding of one table, with the same hidden columns.
    pub(crate) fn reads_same_rows(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.table.table, &other.table.table) && self.hidden == other.hidden
    }

    /// Whether the table stores this column as a UUID.
    pub(crate) fn is_uuid(&self, name: &str) -> bool {
        self.table.table.schema().index_of(name).is_ok_and(|column| self.table.table.is_uuid(column))
    }

    /// About how many live rows the table has.
    pub(crate) fn rows(&self, session: &dyn Session) -> Option<u64> {
        self.table.table.size(&self.context(session)).ok()?.rows
    }

    /// About what passes `filters`, each given with a guess at its share, and what `columns` hold.
    ///
    /// Whatever goes wrong here is left for the scan to report, if the scan meets it too.
    pub(crate) fn estimate(
        &self,
        session: &dyn Session,
        filters: &[(&Expr, f64)],
        columns: &[usize],
        sample_bytes: u64,
    ) -> Option<TableEstimate> {
        let schema = DFSchema::try_from(self.schema.clone()).ok()?;
        let filter = |&(conjunct, guess): &(&Expr, f64)| {
            let conjunct = session.create_physical_expr(unnormalize_col(conjunct.clone()), &schema)?;
            Ok((filter::of(&conjunct, &self.schema)?, guess))
        };
        let filters = &filters.iter().map(filter).collect::<Result<Vec<_>>>().ok()?;
        estimate(&*self.table.table, &Question { filters, columns, sample_bytes }, &self.context(session)).ok()
    }

    pub(crate) fn context(&self, session: &dyn Session) -> Arc<Context> {
        for_session(self.table.context(), session)
    }
}

/// `context` with the session's switches, batch size and memory.
pub(crate) fn for_session(context: Context, session: &dyn Session) -> Arc<Context> {
    Arc::new(Context {
        switches: switches(session.config_options()),
        batch_rows: session.config().batch_size().max(1),
        memory: Arc::new(SessionPool(session.runtime_env().memory_pool.clone())),
        ..context
    })
}

#[async_trait]
impl TableProvider for ScanProvider {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let verdict = |filter: &&Expr| match split_conjunction(filter).into_iter().all(depends_on_row_alone) {
            true => TableProviderFilterPushDown::Exact,
            false => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(verdict).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let context = self.context(session);
        let columns = DFSchema::try_from(self.schema.clone())?;
        // Simplifying a filter that is already ours can leave a part without a column, such as NULL.
        let (conjuncts, constants): (Vec<&Expr>, Vec<&Expr>) =
            filters.iter().flat_map(split_conjunction).partition(|conjunct| conjunct.any_column_refs());
        let predicates = conjuncts.iter().map(|&conjunct| session.create_physical_expr(conjunct.clone(), &columns));
        let predicates = predicates.collect::<Result<Vec<_>>>()?;
        let projection = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        for constant in constants {
            if !filter::always_holds(&session.create_physical_expr(constant.clone(), &columns)?)? {
                return Ok(Arc::new(EmptyExec::new(Arc::new(self.schema.project(&projection)?))));
            }
        }
        let request = Request {
            table: self.table.table.clone(),
            hidden: self.hidden.clone(),
            schema: Arc::new(self.schema.project(&projection)?),
            projection,
            filters: predicates.iter().map(|predicate| filter::of(predicate, &self.schema)).collect::<Result<_>>()?,
            runtime: None,
            lead: None,
            limit,
        };
        let mut size = request.table.size(&context).map_err(external)?;
        size.exact &= context.on(Switch::MetadataCounts) && !self.hidden.contains(&Hidden::Deleted);
        // One thread gives a small table, or the first rows of any, in the order of its files.
        let first_rows = limit.filter(|_| filters.is_empty()).map(|limit| limit as u64);
        let is_small = [size.rows, first_rows].into_iter().flatten().any(|rows| rows <= context.batch_rows as u64);
        let partitions = if is_small { 1 } else { session.config().target_partitions() };
        let spec = ScanSpec {
            path: nilas_scan::redact(&self.table.path).into(),
            columns: self.schema.clone(),
            filters: conjuncts.into_iter().cloned().collect(),
            predicates,
            listing: None,
            request,
            key_filters: Vec::new(),
            size,
            estimate: self.estimate,
            context,
        };
        Ok(Arc::new(ScanExec::new(Arc::new(spec), partitions)))
    }
}

/// Whether the scan may evaluate `filter` on any row, any number of times, or on a dictionary instead.
fn depends_on_row_alone(filter: &Expr) -> bool {
    let looks_elsewhere = |part: &Expr| {
        Ok(part.is_volatile_node()
            || matches!(
                part,
                Expr::ScalarSubquery(_)
                    | Expr::Exists(_)
                    | Expr::InSubquery(_)
                    | Expr::SetComparison(_)
                    | Expr::OuterReferenceColumn(..)
                    | Expr::Placeholder(_)
            ))
    };
    filter.any_column_refs() && matches!(filter.exists(looks_elsewhere), Ok(false))
}
