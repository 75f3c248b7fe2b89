//! Builds sessions, and tells from a path which kind of table it holds.

use std::num::NonZeroUsize;
use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_optimizer::topk_aggregation::TopKAggregation;
use datafusion::prelude::SessionConfig;
use nilas_iceberg::IcebergTable;
use nilas_parquet::Parquet;
use nilas_scan::{Context, FileFormat, FileTable, MetadataCache, Storage};
use nilas_text::TextFormat;
#[cfg(feature = "vortex")]
use nilas_vortex::Vortex;

use crate::aggregate::OwnAggregates;
use crate::give_way::GiveWay;
use crate::growth::LimitConstants;
use crate::in_subquery::ThreeValuedIn;
use crate::join::{LinkJoinsToScans, UseOurJoin};
use crate::metadata_count::CountFromMetadata;
#[cfg(not(feature = "vortex"))]
use crate::no_vortex::Vortex;
use crate::order::{KeepBuildSides, OrderingPlanner};
use crate::pushdown::IfNamesAreClear;
use crate::repairs::{
    CompactAfterLoops, ForgetOrderings, KeepBestGroups, PushProjections, SortAgain, UnlimitSortedDistinct,
};
use crate::scan::{LeadScans, external};
use crate::settings::Settings;
use crate::table::OpenTable;
use crate::unread_fields::PassOverUnreadFields;

/// Marks the configuration of a session that has a memory limit.
#[derive(Debug)]
pub struct LimitedMemory;

/// What the statements of one session share: its metadata cache.
#[derive(Debug, Default)]
pub struct Engine {
    pub(crate) cache: Arc<MetadataCache>,
    threads: Option<NonZeroUsize>,
}

impl Engine {
    /// An engine whose cache of metadata holds at most `bytes`.
    pub fn with_cache_size(bytes: usize) -> Self {
        Self { cache: Arc::new(MetadataCache::new(bytes)), threads: None }
    }

    /// Bounds the threads that read text files when a table is opened. `None` is one for each core.
    pub fn with_threads(self, threads: Option<NonZeroUsize>) -> Self {
        Self { threads, ..self }
    }

    /// A session builder with DataFusion's features, the `nilas.*` settings and our plan rules.
    pub fn session(&self, config: SessionConfig) -> SessionStateBuilder {
        let mut config = config.with_option_extension(Settings::default());
        // The scan takes runtime filters from joins and top-k sorts only.
        config.options_mut().optimizer.enable_aggregate_dynamic_filter_pushdown = false;
        // Scans spread their own work; dealing a small table's batches out would only shuffle its rows.
        config.options_mut().optimizer.enable_round_robin_repartition = false;
        // It would cut the input of two windows by the longer reach of their frames, not by both together.
        config.options_mut().optimizer.enable_window_limits = false;
        // DataFusion's two planners disagree on whether `x IS NOT TRUE` can be NULL. Operators heed the physical one.
        config.options_mut().execution.skip_physical_aggregate_schema_check = true;
        let mut rules = PhysicalOptimizer::new().rules;
        for rule in &mut rules {
            *rule = match rule.name() {
                "join_selection" => Arc::new(KeepBuildSides),
                "ProjectionPushdown" => Arc::new(PushProjections),
                "SanityCheckPlan" => Arc::new(SortAgain),
                // The stock rule takes the bounds of numbers for those of their text.
                "aggregate_statistics" => Arc::new(CountFromMetadata),
                name if name == TopKAggregation::new().name() => Arc::new(KeepBestGroups),
                name if name.starts_with("FilterPushdown") => Arc::new(IfNamesAreClear(rule.clone())),
                _ => continue,
            };
        }
        let mut insert_before = |stock: &str, rule: Arc<dyn PhysicalOptimizerRule + Send + Sync>| {
            rules.insert(rules.iter().position(|rule| rule.name() == stock).unwrap_or(rules.len()), rule);
        };
        insert_before(
            "EnsureRequirements",
            Arc::new(UseOurJoin { memory_is_limited: config.get_extension::<LimitedMemory>().is_some() }),
        );
        insert_before("EnsureRequirements", Arc::new(ForgetOrderings));
        insert_before("EnsureRequirements", Arc::new(OwnAggregates));
        insert_before("EnsureCooperative", Arc::new(LinkJoinsToScans));
        insert_before("EnsureCooperative", Arc::new(LeadScans));
        rules.push(Arc::new(UnlimitSortedDistinct));
        rules.push(Arc::new(CompactAfterLoops));
        rules.push(Arc::new(GiveWay));
        rules.push(Arc::new(LimitConstants));
        crate::repairs::install(SessionStateBuilder::new().with_config(config).with_default_features())
            .with_query_planner(Arc::new(OrderingPlanner))
            .with_analyzer_rule(Arc::new(ThreeValuedIn))
            .with_optimizer_rule(Arc::new(PassOverUnreadFields))
            .with_physical_optimizer_rules(rules)
    }

    /// Binds an Iceberg folder or metadata file, or a data file, folder or glob.
    pub fn open(&self, path: &str, storage: &Storage) -> Result<OpenTable> {
        let (context, path) = (self.context(storage), nilas_scan::local_path(path).map_err(external)?);
        if IcebergTable::is_table(path, &context).map_err(external)? {
            let table = IcebergTable::open(path, Arc::new(Parquet), &context).map_err(external)?;
            return Ok(OpenTable::of_iceberg(path, table, &context));
        }
        let (csv, json) = (self.text(TextFormat::csv()), self.text(TextFormat::json()));
        let formats: [Arc<dyn FileFormat>; _] = [Arc::new(Parquet), Arc::new(Vortex), csv, json];
        let opened = FileTable::open_apart_from(IcebergTable::is_table, path, &formats, &context);
        let (table, notices) = opened.map_err(external)?;
        Ok(OpenTable::new(path, Arc::new(table), notices, &context))
    }

    /// Binds a file, folder or glob in a text format with options. A file that `path` names may have any extension.
    pub fn open_text(&self, path: &str, format: &TextFormat, storage: &Storage) -> Result<OpenTable> {
        let (context, path) = (self.context(storage), nilas_scan::local_path(path).map_err(external)?);
        let opened = FileTable::open_apart_from(IcebergTable::is_table, path, &[self.text(format.clone())], &context);
        let (table, notices) = opened.map_err(external)?;
        Ok(OpenTable::new(path, Arc::new(table), notices, &context))
    }

    fn text(&self, format: TextFormat) -> Arc<dyn FileFormat> {
        Arc::new(format.with_threads(self.threads))
    }

    /// Binds the Iceberg table whose metadata file a catalog names. `metadata` is that file's text, if it was sent.
    pub fn open_listed(&self, location: &str, metadata: Option<&str>, storage: &Storage) -> Result<OpenTable> {
        let context = self.context(storage);
        let table = IcebergTable::from_catalog(location, metadata, Arc::new(Parquet), &context).map_err(external)?;
        Ok(OpenTable::of_iceberg(location, table, &context))
    }

    pub(crate) fn context(&self, storage: &Storage) -> Arc<Context> {
        Arc::new(Context { storage: storage.clone(), ..Context::new(self.cache.clone()) })
    }
}
