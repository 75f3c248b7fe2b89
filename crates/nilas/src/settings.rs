//! A session's options, and the DataFusion state that they and `SET` produce.

use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow::array::timezone::Tz;
use datafusion::catalog::{CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, TaskContext};
use datafusion::logical_expr::{LogicalPlan, SetVariable, Statement};
use datafusion::prelude::{SessionConfig, SessionContext};
use nilas_exec::{Engine, MetadataCache};

use crate::catalog::{CATALOG, Catalog, SCHEMA};
use crate::error::{Error, Result, Translate};
use crate::memory::Pool;

/// The default time zone, as an offset: that needs no look-up in the zone database.
pub(crate) const UTC: &str = "+00:00";
const TIME_ZONE: &str = "datafusion.execution.time_zone";

const PARTITIONS: &str = "datafusion.execution.target_partitions";

/// Some operators hold a buffer for each pair of partitions.
const MAX_THREADS: usize = 4096;

/// Operators allocate for a whole batch before they see a row, outside the memory limit.
const MAX_BATCH_ROWS: usize = 1 << 20;

/// The cache of metadata is not counted against the memory limit, so it takes at most one part in so many on top.
const CACHE_SHARE: usize = 4;

/// Settings that the binder or the memory limit relies on, by the start of their names.
const FIXED: [&str; 6] = [
    "datafusion.catalog.",
    "datafusion.runtime.memory_limit",
    "datafusion.sql_parser.dialect",
    "datafusion.sql_parser.enable_ident_normalization",
    "datafusion.sql_parser.parse_float_as_decimal",
    "datafusion.sql_parser.recursion_limit",
];

/// Each sort sets memory aside for its merge. This leaves at least three quarters of the limit for rows.
const MERGE_SHARE: usize = 4;

/// How a [`Session`](crate::Session) uses the machine.
#[derive(Clone, Debug, Default)]
pub struct Options {
    threads: Option<NonZeroUsize>,
    memory_limit: Option<usize>,
}

impl Options {
    /// Into how many parallel tasks a statement is cut, at most 4,096. The default is the number of cores.
    #[must_use]
    pub fn threads(mut self, threads: NonZeroUsize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// The bytes that running statements and in-memory tables may hold together. The default is no limit.
    ///
    /// Sorts and aggregates spill to the temporary folder; what cannot spill fails with
    /// [`ErrorKind::Memory`](crate::ErrorKind::Memory). The cache of metadata comes on top, and shrinks from 256 MiB
    /// to a quarter of the limit if that is less.
    #[must_use]
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.memory_limit = Some(bytes);
        self
    }

    pub(crate) fn engine(&self) -> Engine {
        let share = self.memory_limit.map_or(usize::MAX, |limit| limit / CACHE_SHARE);
        Engine::with_cache_size(share.min(MetadataCache::DEFAULT_BYTES))
    }
}

/// What a statement plans and runs with. Both halves are shared, as each holds a copy of every function.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) state: Arc<SessionState>,
    pub(crate) task: Arc<TaskContext>,
    /// The most partitions that `SET` may ask for.
    threads: usize,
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

        let schemas = MemoryCatalogProvider::new();
        schemas.register_schema(SCHEMA, Arc::clone(catalog) as _).translate()?;
        let catalogs = MemoryCatalogProviderList::new();
        catalogs.register_catalog(CATALOG.to_owned(), Arc::new(schemas));
        let builder = catalog.engine.session(config).with_catalog_list(Arc::new(catalogs));
        let state = builder.with_runtime_env(runtime.build_arc().translate()?).build();
        // Functions such as now() learn the time zone only from a SET.
        Self::of(state, threads).changed(set_time_zone(UTC))
    }

    fn of(state: SessionState, threads: usize) -> Self {
        Self { task: state.task_ctx(), state: Arc::new(state), threads }
    }

    /// The settings for a statement that starts now. Copies the state only while another statement is planning.
    pub(crate) fn begin_statement(&mut self) -> Self {
        Arc::make_mut(&mut self.state).mark_start_execution();
        self.clone()
    }

    /// These settings after a `SET` or `RESET`.
    pub(crate) fn changed(&self, change: Statement) -> Result<Self> {
        let change = match change {
            Statement::ResetVariable(reset) if reset.variable == TIME_ZONE => set_time_zone(UTC),
            // DataFusion would take the number of cores.
            Statement::ResetVariable(reset) if reset.variable == PARTITIONS => self.set_all_threads(),
            Statement::SetVariable(set) if set.variable == PARTITIONS && set.value.parse() == Ok(0usize) => {
                self.set_all_threads()
            }
            other => other,
        };
        let name = match &change {
            Statement::SetVariable(set) if set.variable == TIME_ZONE && set.value.parse::<Tz>().is_err() => {
                return Err(Error::invalid(format_args!("unknown time zone '{}'", set.value)));
            }
            Statement::SetVariable(set) => &set.variable,
            Statement::ResetVariable(reset) => &reset.variable,
            other => return Err(Error::unsupported(other.name())),
        };
        if FIXED.iter().any(|fixed| name.starts_with(fixed)) {
            return Err(Error::unsupported(format_args!("changing {name}")));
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
        Ok(Self::of(state, threads))
    }

    fn set_all_threads(&self) -> Statement {
        Statement::SetVariable(SetVariable { variable: PARTITIONS.to_owned(), value: self.threads.to_string() })
    }
}

fn set_time_zone(zone: &str) -> Statement {
    Statement::SetVariable(SetVariable { variable: TIME_ZONE.to_owned(), value: zone.to_owned() })
}
