//! Plans `table_changes`: a scan of the rows that left, one of those that entered, and the cancelling of equal ones.
//!
//! Where manifests prove that one side is empty, nothing can cancel, and the other side is an ordinary scan.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{ScalarValue, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{Column, Literal};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use nilas_iceberg::{ChangedRows, Version};
use nilas_scan::{Context, Table};

use super::net::{DELETE, INSERT, NetChangesExec, holds_floats};
use crate::OpenTable;
use crate::scan::{ScanProvider, external};

const CHANGE_TYPE: &str = "_change_type";

#[derive(Debug)]
pub(super) struct ChangesProvider {
    table: OpenTable,
    from: Option<Version>,
    to: Option<Version>,
    /// The table's columns, and then the kind of change.
    schema: SchemaRef,
}

impl ChangesProvider {
    pub(super) fn new(table: OpenTable, from: Option<Version>, to: Option<Version>) -> Result<Self> {
        let mut provider = Self { table, from, to, schema: Arc::new(Schema::empty()) };
        let [side, _] = provider.sides(&provider.table.context())?;
        let (own, mut name) = (side.schema(), CHANGE_TYPE.to_owned());
        if own.fields().is_empty() {
            return plan_err!("it has no columns to compare");
        }
        // A table that stores another's changes has such a column already.
        while own.fields().iter().any(|field| field.name().eq_ignore_ascii_case(&name)) {
            name.insert(0, '_');
        }
        let fields = own.fields().iter().cloned().chain([Arc::new(Field::new(name, DataType::Utf8View, false))]);
        provider.schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        Ok(provider)
    }

    fn sides(&self, context: &Context) -> Result<[ChangedRows; 2]> {
        self.table.with_history()?.changes(self.from.as_ref(), self.to.as_ref(), context).map_err(external)
    }

    /// The table's own columns, which are all but the last.
    fn width(&self) -> usize {
        self.schema.fields().len() - 1
    }

    fn scan_of(&self, side: ChangedRows, what: &str) -> ScanProvider {
        let mut table = self.table.clone();
        (table.path, table.table, table.iceberg) = (format!("{} ({what})", table.path).into(), Arc::new(side), None);
        ScanProvider::new(table, &[])
    }

    /// Gives `input`'s result the columns of `projection`, each of which `value` makes from its name and number.
    fn project(
        &self,
        input: Arc<dyn ExecutionPlan>,
        projection: &[usize],
        value: impl Fn(&str, usize) -> Arc<dyn PhysicalExpr>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = projection.iter().map(|&column| {
            let name = self.schema.field(column).name();
            (value(name, column), name.clone())
        });
        Ok(Arc::new(ProjectionExec::try_new(columns.collect::<Vec<_>>(), input)?))
    }
}

#[async_trait]
impl TableProvider for ChangesProvider {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// A filter may come before the cancelling if it treats equal rows alike. It can tell two NaNs apart by their sign.
    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let is_plain = |name: &str| {
            let found = self.schema.column_with_name(name);
            found.is_some_and(|(column, field)| column < self.width() && !holds_floats(field.data_type()))
        };
        let verdicts = ScanProvider::new(self.table.clone(), &[]).supports_filters_pushdown(filters)?;
        let verdict = |(filter, verdict): (&&Expr, _)| match filter.column_refs().iter().all(|it| is_plain(&it.name)) {
            true => verdict,
            false => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().zip(verdicts).map(verdict).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let projection = projection.cloned().unwrap_or_else(|| (0..=self.width()).collect());
        let context = ScanProvider::new(self.table.clone(), &[]).context(session);
        let [left, entered] = self.sides(&context)?;
        let none_left = left.is_empty(&context).map_err(external)?;
        let none_entered = !none_left && entered.is_empty(&context).map_err(external)?;
        let (left, entered) = (self.scan_of(left, "rows that left"), self.scan_of(entered, "rows that entered"));
        if !none_left && !none_entered {
            let inputs =
                [left.scan(session, None, filters, None).await?, entered.scan(session, None, filters, None).await?];
            let net = Arc::new(NetChangesExec::new(inputs, self.schema.clone()));
            return self.project(net, &projection, |name, column| Arc::new(Column::new(name, column)));
        }
        let (side, kind) = if none_left { (entered, INSERT) } else { (left, DELETE) };
        let stored: Vec<_> = projection.iter().copied().filter(|&column| column < self.width()).collect();
        let scan = side.scan(session, Some(&stored), filters, limit).await?;
        if stored == projection {
            return Ok(scan);
        }
        self.project(scan, &projection, |name, column| match stored.iter().position(|&stored| stored == column) {
            Some(place) => Arc::new(Column::new(name, place)),
            None => Arc::new(Literal::new(ScalarValue::Utf8View(Some(kind.into())))),
        })
    }
}
