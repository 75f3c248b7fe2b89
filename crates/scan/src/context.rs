//! What every part of one scan shares.

use std::sync::Arc;

use crate::memory::Unlimited;
use crate::{Counter, Counters, MemoryPool, MetadataCache, Network, Storage, Switch, Switches};

/// The settings, counters, cache and memory pool of one scan.
#[derive(Debug)]
pub struct Context {
    /// The shortcuts that are on.
    pub switches: Switches,
    /// The rows that a batch aims at.
    pub batch_rows: usize,
    /// The funnel.
    pub counters: Counters,
    /// The session's metadata cache.
    pub cache: Arc<MetadataCache>,
    /// Where delete indexes and pages are counted.
    pub memory: Arc<dyn MemoryPool>,
    /// How URLs are reached.
    pub storage: Storage,
    /// The requests under way.
    pub network: Arc<Network>,
}

impl Context {
    /// A context with every shortcut on and no memory limit.
    pub fn new(cache: Arc<MetadataCache>) -> Self {
        let (switches, counters, storage, network) = Default::default();
        Self { switches, batch_rows: 8192, counters, cache, memory: Arc::new(Unlimited), storage, network }
    }

    /// The same, with counters of its own.
    pub fn apart(&self) -> Self {
        let Self { switches, batch_rows, cache, memory, storage, network, .. } = self;
        let (cache, memory, storage, network) = (cache.clone(), memory.clone(), storage.clone(), network.clone());
        Self {
            switches: *switches,
            batch_rows: *batch_rows,
            counters: Counters::default(),
            cache,
            memory,
            storage,
            network,
        }
    }

    /// Whether a shortcut is on.
    pub fn on(&self, switch: Switch) -> bool {
        self.switches.on(switch)
    }

    /// Adds `amount` to a counter.
    pub fn count(&self, counter: Counter, amount: usize) {
        self.counters.add(counter, amount);
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::new(Arc::default())
    }
}
