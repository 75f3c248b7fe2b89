//! What DataFusion's planner may ask of the session: functions, settings and `information_schema`.

use std::sync::Arc;

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::catalog::TableFunctionArgs;
use datafusion::common::{DFSchema, TableReference, plan_datafusion_err};
use datafusion::config::ConfigOptions;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::{ContextProvider, ExprPlanner, TypePlanner};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{
    AggregateUDF, Expr, ExprSchemable, HigherOrderUDF, ScalarUDF, ScalarUDFImpl, TableSource, WindowUDF, cast,
};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use futures::FutureExt;

use super::Parameters;
use super::casts::NamedCast;
use super::types::Timestamps;
use super::uuids::ToUuid;

pub(super) const INFORMATION_SCHEMA: &str = "information_schema";

pub(super) struct Context<'a> {
    pub(super) state: &'a SessionState,
    pub(super) parameters: Parameters,
}

impl Context<'_> {
    /// Evaluates what it can of an expression without columns.
    pub(super) fn fold(&self, expr: Expr) -> Result<Expr> {
        let context = SimplifyContext::builder()
            .with_config_options(Arc::clone(self.state.config_options()))
            .with_query_execution_start_time(self.state.execution_props().query_execution_start_time);
        let simplifier = ExprSimplifier::new(context.build());
        simplifier.simplify(simplifier.coerce(expr, &DFSchema::empty())?)
    }
}

impl ContextProvider for Context<'_> {
    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        let missing = || plan_datafusion_err!("no table named '{name}'");
        if name.schema() != Some(INFORMATION_SCHEMA) {
            return Err(missing());
        }
        let table = self.state.schema_for_ref(name.clone())?.table(name.table()).now_or_never().transpose()?;
        table.flatten().map(provider_as_source).ok_or_else(missing)
    }

    fn get_table_function_source(&self, name: &str, arguments: Vec<Expr>) -> Result<Arc<dyn TableSource>> {
        let function = self.state.table_functions().get(&name.to_lowercase()).ok_or_else(|| {
            plan_datafusion_err!("no table function named '{name}'; to read a file, write FROM 'path'")
        })?;
        // The series of DataFusion take nanoseconds only.
        let in_nanoseconds = |argument: Expr| match argument.get_type(&DFSchema::empty()) {
            Ok(DataType::Timestamp(_, zone)) => cast(argument, DataType::Timestamp(TimeUnit::Nanosecond, zone)),
            _ => argument,
        };
        let arguments =
            arguments.into_iter().map(|argument| self.fold(in_nanoseconds(argument))).collect::<Result<Vec<_>>>()?;
        function.create_table_provider_with_args(TableFunctionArgs::new(&arguments, self.state)).map(provider_as_source)
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        self.state.expr_planners()
    }

    fn get_type_planner(&self) -> Option<Arc<dyn TypePlanner>> {
        Some(Arc::new(Timestamps { session_zone: self.options().execution.time_zone.clone() }))
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        let own = || ToUuid::named(name).map(ScalarUDF::from).or_else(|| Some(self.parameters.function(name)?.into()));
        let own = || own().or_else(|| (name == NamedCast.name()).then(|| NamedCast.into()));
        self.state.scalar_functions().get(name).cloned().or_else(|| own().map(Arc::new))
    }

    fn get_higher_order_meta(&self, name: &str) -> Option<Arc<HigherOrderUDF>> {
        self.state.higher_order_functions().get(name).cloned()
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        self.state.aggregate_functions().get(name).cloned()
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        self.state.window_functions().get(name).cloned()
    }

    fn get_variable_type(&self, _names: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        self.state.config_options()
    }

    fn udf_names(&self) -> Vec<String> {
        self.state.scalar_functions().keys().cloned().collect()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        self.state.higher_order_functions().keys().cloned().collect()
    }

    fn udaf_names(&self) -> Vec<String> {
        self.state.aggregate_functions().keys().cloned().collect()
    }

    fn udwf_names(&self) -> Vec<String> {
        self.state.window_functions().keys().cloned().collect()
    }
}
