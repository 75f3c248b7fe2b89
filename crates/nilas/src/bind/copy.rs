//! Binds a query to the file that it is written to. `COPY` and `Session::copy_to` both come through [`Binder::copy`].

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::sql::parser::{CopyToSource, CopyToStatement, Statement as Parsed};
use datafusion::sql::sqlparser::ast::Statement;
use nilas_exec::{CopyJob, CopyTarget};
use nilas_store::Storage;

use super::{Action, Binder, Headers};
use crate::error::{Error, Result, Translate};
use crate::rows::{Rows, StatementKind};
use crate::session_catalog::anchored;

/// A path and options, as the user gave them.
#[derive(Clone)]
pub(crate) struct Destination {
    pub(crate) path: String,
    pub(crate) options: Vec<(String, String)>,
}

/// All of a bound `COPY` but its plan.
pub(crate) struct Export {
    target: CopyTarget,
    headers: Headers,
    uuids: Vec<usize>,
}

impl Binder<'_> {
    pub(super) fn copy_statement(&mut self, copy: CopyToStatement) -> Result<Action> {
        let CopyToSource::Query(query) = copy.source else { return Err(Error::internal("COPY without a query")) };
        let options = copy.options.into_iter().map(|(name, value)| (name, value.into_string().unwrap_or_default()));
        let destination = Destination { path: copy.target, options: options.collect() };
        self.copy(Parsed::Statement(Box::new(Statement::Query(query))), &destination)
    }

    pub(super) fn copy(&mut self, source: Parsed, Destination { path, options }: &Destination) -> Result<Action> {
        self.check_path(path)?;
        let options: Vec<_> = options.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let target = CopyTarget::new(&anchored(path)?, &options).translate()?;
        match self.statement(source)? {
            Action::Query(plan, StatementKind::Query, headers) => {
                Ok(Action::Copy(Export { target, headers, uuids: nilas_exec::uuid_columns(&plan) }, plan))
            }
            _ => Err(not_a_query()),
        }
    }
}

pub(super) fn not_a_query() -> Error {
    Error::invalid("only the rows of a query can be written to a file")
}

impl Export {
    /// Runs `plan` into the file, and returns the number of rows.
    pub(crate) async fn run(
        self,
        plan: Arc<dyn ExecutionPlan>,
        storage: &Storage,
        task: Arc<TaskContext>,
    ) -> Result<u64> {
        let Self { target, headers, uuids } = self;
        let schema = headers.restore(&plan.schema()).unwrap_or_else(|| plan.schema());
        CopyJob { plan, schema, uuids, target }.run(storage, task).await.translate()
    }

    /// The columns of a `COPY`'s own result.
    pub(crate) fn result_schema() -> SchemaRef {
        Arc::new(Schema::new(vec![Field::new("count", DataType::Int64, false)]))
    }

    /// The result of a `COPY` that wrote so many rows.
    pub(crate) fn result(rows: u64, task: Arc<TaskContext>) -> Result<Rows> {
        Rows::of_numbers(StatementKind::Query, Self::result_schema(), &[rows.cast_signed()], task)
    }
}
