//! Builds sessions, and tells from a path which kind of table it holds.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::prelude::SessionConfig;
use nilas_iceberg::IcebergTable;
use nilas_parquet::Parquet;
use nilas_scan::{Context, FileTable, Hidden, MetadataCache, Table};

use crate::aggregate::OwnAggregates;
use crate::give_way::GiveWay;
use crate::in_subquery::ThreeValuedIn;
use crate::join::{LinkJoinsToScans, UseOurJoin};
use crate::metadata_count::CountFromMetadata;
use crate::order::{KeepBuildSides, OrderingPlanner};
use crate::pushdown::IfNamesAreClear;
use crate::ranges::DeclaredRanges;
use crate::scan::{ScanProvider, external};
use crate::settings::Settings;

/// Marks the configuration of a session that has a memory limit.
#[derive(Debug)]
pub struct LimitedMemory;

/// What the statements of one session share: its metadata cache.
#[derive(Debug, Default)]
pub struct Engine {
    cache: Arc<MetadataCache>,
}

impl Engine {
    /// An engine whose cache of metadata holds at most `bytes`.
    pub fn with_cache_size(bytes: usize) -> Self {
        Self { cache: Arc::new(MetadataCache::new(bytes)) }
    }

    /// A session builder with DataFusion's features, the `nilas.*` settings and our plan rules.
    pub fn session(&self, config: SessionConfig) -> SessionStateBuilder {
        let mut config = config.with_option_extension(Settings::default());
        // The scan takes runtime filters from joins and top-k sorts only.
        config.options_mut().optimizer.enable_aggregate_dynamic_filter_pushdown = false;
        // Scans spread their own work; dealing a small table's batches out would only shuffle its rows.
        config.options_mut().optimizer.enable_round_robin_repartition = false;
        let mut rules = PhysicalOptimizer::new().rules;
        for rule in rules.iter_mut().filter(|rule| rule.name() == "join_selection") {
            *rule = Arc::new(KeepBuildSides);
        }
        for rule in rules.iter_mut().filter(|rule| rule.name().starts_with("FilterPushdown")) {
            *rule = Arc::new(IfNamesAreClear(rule.clone()));
        }
        let mut insert_before = |stock: &str, rule: Arc<dyn PhysicalOptimizerRule + Send + Sync>| {
            rules.insert(rules.iter().position(|rule| rule.name() == stock).unwrap_or(rules.len()), rule);
        };
        insert_before("aggregate_statistics", Arc::new(CountFromMetadata));
        insert_before(
            "EnsureRequirements",
            Arc::new(UseOurJoin { memory_is_limited: config.get_extension::<LimitedMemory>().is_some() }),
        );
        insert_before("EnsureRequirements", Arc::new(OwnAggregates));
        insert_before("EnsureCooperative", Arc::new(LinkJoinsToScans));
        rules.push(Arc::new(GiveWay));
        crate::repairs::install(SessionStateBuilder::new().with_config(config).with_default_features())
            .with_query_planner(Arc::new(OrderingPlanner))
            .with_analyzer_rule(Arc::new(ThreeValuedIn))
            .with_physical_optimizer_rules(rules)
    }

    /// Binds an Iceberg folder or metadata file, or a Parquet file, folder or glob.
    pub fn open(&self, path: &str) -> Result<OpenTable> {
        let context = Arc::new(Context::new(self.cache.clone()));
        let path = nilas_scan::local_path(path).map_err(external)?;
        let (table, notices): (Arc<dyn Table>, _) = if IcebergTable::is_table(path, &context).map_err(external)? {
            let table = IcebergTable::open(path, Arc::new(Parquet), &context).map_err(external)?;
            let notices = table.notices().to_vec();
            (Arc::new(table), notices)
        } else {
            let opened = FileTable::open_apart_from(IcebergTable::is_table, path, &[Arc::new(Parquet)], &context);
            let (table, notices) = opened.map_err(external)?;
            (Arc::new(table), notices)
        };
        Ok(OpenTable { path: path.into(), table, notices, cache: self.cache.clone() })
    }
}

/// A table as it stood when it was bound.
#[derive(Clone, Debug)]
pub struct OpenTable {
    pub(crate) path: Arc<str>,
    pub(crate) table: Arc<dyn Table>,
    pub(crate) cache: Arc<MetadataCache>,
    notices: Vec<String>,
}

impl OpenTable {
    /// The table for DataFusion, with the `hidden` columns after its own.
    ///
    /// With [`Hidden::Deleted`] among them, deleted rows are returned too.
    pub fn provider(&self, hidden: &[Hidden]) -> Arc<dyn TableProvider> {
        Arc::new(ScanProvider::new(self.clone(), hidden))
    }

    /// The same table, with its files declared to lie in `ranges`. A scan fails on a row that does not.
    pub fn with_ranges(self, ranges: &DeclaredRanges) -> Result<Self> {
        let table = self.table.with_ranges(ranges.bind(self.table.schema())?);
        Ok(Self { table: table.map_err(|error| external(error.in_file(&self.path)))?, ..self })
    }

    /// The hidden columns that this table offers. A real column of the same name takes a hidden one's place.
    pub fn hidden(&self) -> Vec<Hidden> {
        let is_free = |hidden: &Hidden| self.table.schema().column_with_name(hidden.name()).is_none();
        self.table.hidden().iter().copied().filter(is_free).collect()
    }

    /// What the user should know about how the table was found, such as a stale version hint.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }
}
