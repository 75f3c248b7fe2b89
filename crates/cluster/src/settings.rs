//! Carries a session's settings to the workers, in a header of each task.

use std::collections::HashMap;
use std::sync::LazyLock;

use datafusion::common::config::ConfigOptions;
use datafusion::common::internal_datafusion_err;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryLimit, MemoryPool};
use http::{HeaderMap, HeaderName};
use url::form_urlencoded::{Serializer, parse};

const HEADER: HeaderName = HeaderName::from_static("nilas-settings");

/// The starts of the names of the settings that stay behind: each machine has its own threads, memory and folders.
const OWN: [&str; 5] = [
    "datafusion.catalog.",
    "datafusion.runtime.",
    "datafusion.execution.target_partitions",
    "datafusion.execution.planning_concurrency",
    "datafusion.execution.sort_spill_reservation_bytes",
];

static DEFAULTS: LazyLock<HashMap<String, Option<String>>> =
    LazyLock::new(|| ConfigOptions::new().entries().into_iter().map(|entry| (entry.key, entry.value)).collect());

fn travels(name: &str) -> bool {
    !OWN.iter().any(|own| name.starts_with(own))
}

/// Those of `options` that are not DataFusion's defaults.
pub(crate) fn headers(options: &ConfigOptions) -> Result<HeaderMap> {
    let changed =
        options.entries().into_iter().filter(|it| travels(&it.key) && DEFAULTS.get(&it.key) != Some(&it.value));
    let text = Serializer::new(String::new()).extend_pairs(changed.filter_map(|it| Some((it.key, it.value?)))).finish();
    let value = text.try_into().map_err(|_| internal_datafusion_err!("the settings do not fit a header"))?;
    Ok(HeaderMap::from_iter([(HEADER, value)]))
}

/// The coordinator's settings, and the worker's `own` of those that stay behind.
pub(crate) fn received(headers: &HeaderMap, own: &ConfigOptions) -> Result<ConfigOptions> {
    let mut options = ConfigOptions::new().with_extensions(own.extensions.clone());
    for entry in own.entries().into_iter().filter(|entry| !travels(&entry.key)) {
        entry.value.iter().try_for_each(|value| options.set(&entry.key, value))?;
    }
    let pairs = headers.get(HEADER).into_iter().flat_map(|header| parse(header.as_bytes()));
    pairs.filter(|(name, _)| travels(name)).try_for_each(|(name, value)| options.set(&name, &value))?;
    Ok(options)
}

/// The bytes that may wait in each of a task's connections. They count against the memory limit, and cannot spill.
pub(crate) fn buffer_bytes(pool: &dyn MemoryPool) -> usize {
    const MOST: usize = 8 << 20;
    const CONNECTIONS_IN_A_LIMIT: usize = 256;
    match pool.memory_limit() {
        MemoryLimit::Finite(limit) => (limit / CONNECTIONS_IN_A_LIMIT).clamp(1, MOST),
        _ => MOST,
    }
}
