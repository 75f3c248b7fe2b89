//! The functions that a worker finds by name: SQL's, with our repairs, and those that only plans hold.

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::{AggregateUDF, HigherOrderUDF, ScalarUDF};
use datafusion::prelude::SessionConfig;

use crate::repairs;

/// A worker's functions.
#[derive(Debug)]
pub struct Functions {
    scalar: Vec<Arc<ScalarUDF>>,
    higher_order: Vec<Arc<HigherOrderUDF>>,
    aggregate: Vec<Arc<AggregateUDF>>,
}

impl Functions {
    /// Those of the engine, and `more`.
    pub fn new(more: impl IntoIterator<Item = ScalarUDF>) -> Self {
        let mut all = repairs::install(SessionStateBuilder::new().with_default_features());
        let mut scalar = all.scalar_functions().take().unwrap_or_default();
        scalar.extend(repairs::unnamed_functions().chain(more).map(Arc::new));
        let higher_order = all.higher_order_functions().take().unwrap_or_default();
        Self { scalar, higher_order, aggregate: all.aggregate_functions().take().unwrap_or_default() }
    }

    /// A session that can only run plans. Functions that depend on a setting, such as the time zone, follow `config`.
    pub fn session(&self, config: SessionConfig) -> SessionStateBuilder {
        let configured = |function: &Arc<ScalarUDF>| {
            function.inner().with_updated_config(config.options()).map_or_else(|| function.clone(), Arc::new)
        };
        SessionStateBuilder::new()
            .with_scalar_functions(self.scalar.iter().map(configured).collect())
            .with_higher_order_functions(self.higher_order.clone())
            .with_aggregate_functions(self.aggregate.clone())
            .with_config(config)
    }
}
