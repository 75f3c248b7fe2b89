//! The DataFusion state that a session's options and `SET` produce.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use datafusion::catalog::{CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::{LogicalPlan, SetVariable, Statement};
use datafusion::prelude::{SessionConfig, SessionContext};
use nilas_cluster::Cluster;

use crate::catalogs::Place;
use crate::error::{Error, Result, Translate};
use crate::memory::Pool;
use crate::options::Options;
use crate::session_catalog::{CATALOG, Catalog, SCHEMA};

/// The default time zone, as an offset: that needs no look-up in the zone database.
pub(crate) const UTC: &str = "+00:00";
const TIME_ZONE: &str = "datafusion.execution.time_zone";

const PARTITIONS: &str = "datafusion.execution.target_partitions";

/// Some operators hold a buffer for each pair of partitions.
const MAX_THREADS: usize = 4096;

/// Operators allocate for a whole batch before they see a row, outside the memory limit.
const MAX_BATCH_ROWS: usize = 1 << 20;

/// Settings that the binder or the memory limit relies on, by the start of their names.
const FIXED: [&str; 6] = [
    "datafusion.catalog.",
    "datafusion.runtime.memory_limit",
    "datafusion.sql_parser.dialect",
    "datafusion.sql_parser.enable_ident_normalization",
    "datafusion.sql_parser.parse_float_as_decimal",
    "datafusion.sql_parser.recursion_limit",
];

/// The settings that a guest may change, by the start of their names. Many others size buffers or name folders.
const FOR_GUESTS: [&str; 5] =
    ["nilas.", "datafusion.explain.", "datafusion.sql_parser.default_null_ordering", PARTITIONS, TIME_ZONE];

/// Each sort sets memory aside for its merge. This leaves at least three quarters of the limit for rows.
const MERGE_SHARE: usize = 4;

/// What a statement plans and runs with. Both halves are shared, as each holds a copy of every function.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) state: Arc<SessionState>,
    pub(crate) task: Arc<TaskContext>,
    /// What `USE` chose.
    pub(crate) place: Option<Place>,
    /// The most partitions that `SET` may ask for.
    threads: usize,
    pub(crate) cluster: Option<Arc<Cluster>>,
}

impl Settings {
    pub(crate) fn new(options: &Options, catalog: &Arc<Catalog>) -> Result<Self> {
        let mut config = SessionConfig::new()
            .with_information_schema(true)
            .with_create_default_catalog_and_schema(false)
            .with_default_catalog_and_schema(CATALOG, SCHEMA);
        if let Some(threads) = options.threads {
            config = config.with_target_partitions(threads.get());
        }
        let threads = config.target_partitions();
        if threads > MAX_THREADS {
            return Err(Error::invalid(format_args!("{threads} threads are more than the limit of {MAX_THREADS}")));
        }
        let values = config.options_mut();
        values.execution.time_zone = Some(UTC.to_owned());
        // Otherwise `SELECT * FROM ordered_view LIMIT 3` would return any three rows.
        values.sql_parser.enable_subquery_sort_elimination = false;

        let mut runtime = RuntimeEnvBuilder::new();
        if let Some(limit) = options.memory_limit {
            runtime = runtime.with_memory_pool(Arc::new(Pool::new(limit, threads)));
            let merge = &mut values.execution.sort_spill_reservation_bytes;
            *merge = (*merge).min(limit / MERGE_SHARE / threads);
            config.set_extension(Arc::new(nilas_exec::LimitedMemory));
        }

        let builder = catalog.engine.session(config).with_catalog_list(listing_of(catalog));
        let cluster = options.cluster()?;
        let builder =
            cluster.iter().map(Cluster::rule).fold(builder, SessionStateBuilder::with_physical_optimizer_rule);
        let state = builder.with_runtime_env(runtime.build_arc().translate()?).build();
        // Functions such as now() learn the time zone only from a SET.
        Self { task: state.task_ctx(), state: Arc::new(state), place: None, threads, cluster }
            .changed(set_time_zone(UTC), false)
    }

    fn with_state(&self, state: SessionState) -> Self {
        Self { task: state.task_ctx(), state: Arc::new(state), ..self.clone() }
    }

    /// A copy whose `information_schema` shows the guest's `catalog`.
    pub(crate) fn for_guest(&self, catalog: &Arc<Catalog>) -> Self {
        let builder = SessionStateBuilder::new_from_existing(SessionState::clone(&self.state));
        self.with_state(builder.with_catalog_list(listing_of(catalog)).build())
    }

    /// The settings for a statement that starts now. Copies the state only while another statement is planning.
    pub(crate) fn begin_statement(&mut self) -> Self {
        Arc::make_mut(&mut self.state).mark_start_execution();
        self.clone()
    }

    /// These settings after a `SET` or `RESET`.
    pub(crate) fn changed(&self, change: Statement, by_guest: bool) -> Result<Self> {
        let change = match change {
            Statement::ResetVariable(reset) if reset.variable == TIME_ZONE => set_time_zone(UTC),
            // DataFusion would take the number of cores.
            Statement::ResetVariable(reset) if reset.variable == PARTITIONS => self.set_all_threads(),
            Statement::SetVariable(set) if set.variable == PARTITIONS && set.value.parse() == Ok(0usize) => {
                self.set_all_threads()
            }
            Statement::ResetVariable(reset) if reset.variable.starts_with("nilas.") => {
                let value = nilas_exec::default_setting(&reset.variable).unwrap_or_default();
                Statement::SetVariable(SetVariable { variable: reset.variable, value })
            }
            other => other,
        };
        let name = match &change {
            // DataFusion ignores any parts that follow a setting's name.
            Statement::SetVariable(set) if set.variable.starts_with(TIME_ZONE) && set.value.parse::<Tz>().is_err() => {
                return Err(Error::invalid(format_args!("unknown time zone '{}'", set.value)));
            }
            Statement::SetVariable(set) => &set.variable,
            Statement::ResetVariable(reset) => &reset.variable,
            other => return Err(Error::unsupported(other.name())),
        };
        if FIXED.iter().any(|fixed| name.starts_with(fixed)) {
            return Err(Error::unsupported(format_args!("changing {name}")));
        }
        if by_guest && !FOR_GUESTS.iter().any(|allowed| name.starts_with(allowed)) {
            return Err(Error::denied(format_args!("a client cannot change {name}")));
        }
        let context = SessionContext::new_with_state(SessionState::clone(&self.state));
        let applied = futures::FutureExt::now_or_never(context.execute_logical_plan(LogicalPlan::Statement(change)));
        applied.ok_or_else(|| Error::internal("a setting did not take effect at once"))?.translate()?;
        let (state, threads) = (context.state(), self.threads);
        if state.config().target_partitions() > threads {
            return Err(Error::invalid(format_args!("{PARTITIONS} is at most the session's threads, {threads}")));
        }
        if state.config().batch_size() > MAX_BATCH_ROWS {
            return Err(Error::invalid(format_args!("datafusion.execution.batch_size is at most {MAX_BATCH_ROWS}")));
        }
        Ok(self.with_state(state))
    }

    fn set_all_threads(&self) -> Statement {
        Statement::SetVariable(SetVariable { variable: PARTITIONS.to_owned(), value: self.threads.to_string() })
    }
}

/// What `information_schema` lists: the session's own tables, so that no query of it loads a whole catalog.
fn listing_of(catalog: &Arc<Catalog>) -> Arc<dyn CatalogProviderList> {
    let schemas = MemoryCatalogProvider::new();
    // This kind of provider takes any schema.
    let _ = schemas.register_schema(SCHEMA, Arc::clone(catalog) as _);
    let catalogs = MemoryCatalogProviderList::new();
    catalogs.register_catalog(CATALOG.to_owned(), Arc::new(schemas));
    Arc::new(catalogs)
}

fn set_time_zone(zone: &str) -> Statement {
    Statement::SetVariable(SetVariable { variable: TIME_ZONE.to_owned(), value: zone.to_owned() })
}
