//! A cache of metadata (footers, manifests, delete indexes), bounded in bytes.
//!
//! It never holds column data or results. A key is the identity of every file that the value was
//! made from, so a file that is replaced is read again.

use std::any::{Any, TypeId};
use std::fmt;
use std::sync::Arc;

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

use crate::{Error, Identity, Result};

/// Only sizes the cache's record of recent evictions.
const EXPECTED_ENTRIES: usize = 16_384;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    kind: TypeId,
    files: Vec<Identity>,
    variant: Vec<u8>,
}

type Entry = (Arc<dyn Any + Send + Sync>, usize);

#[derive(Clone)]
struct BySize;

impl Weighter<Key, Entry> for BySize {
    fn weight(&self, key: &Key, (_, bytes): &Entry) -> u64 {
        let files: usize = key.files.iter().map(Identity::memory_size).sum();
        (size_of::<(Key, Entry)>() + files + key.variant.len() + bytes) as u64
    }
}

/// Values of any type, each under the files it was made from.
pub struct MetadataCache(Cache<Key, Entry, BySize>);

impl MetadataCache {
    /// Enough for the manifests of several hundred thousand files.
    pub const DEFAULT_BYTES: usize = 256 << 20;

    /// A cache that holds at most `bytes`.
    pub fn new(bytes: usize) -> Self {
        // One shard, because an entry must fit in a shard and delete indexes are large.
        let options = OptionsBuilder::new()
            .shards(1)
            .estimated_items_capacity(EXPECTED_ENTRIES)
            .weight_capacity(bytes as u64)
            .build();
        Self(match options {
            Ok(options) => {
                Cache::with_options(options, BySize, DefaultHashBuilder::default(), DefaultLifecycle::default())
            }
            Err(_) => Cache::with_weighter(EXPECTED_ENTRIES, bytes as u64, BySize),
        })
    }

    /// Whether the value made from `file` is held now.
    pub fn holds<T: Any>(&self, file: Identity, variant: &[u8]) -> bool {
        self.0.contains_key(&Key { kind: TypeId::of::<T>(), files: vec![file], variant: variant.to_vec() })
    }

    /// The value made from `files`; `load` makes it and gives its size in bytes if it is not held.
    ///
    /// `variant` is whatever else the value depends on. Threads that want the same value wait for
    /// one of them to load it. Errors are not kept.
    pub fn get_or_load<T: Any + Send + Sync>(
        &self,
        files: Vec<Identity>,
        variant: &[u8],
        load: impl FnOnce() -> Result<(T, usize)>,
    ) -> Result<Arc<T>> {
        let key = Key { kind: TypeId::of::<T>(), files, variant: variant.to_vec() };
        let (value, _) =
            self.0.get_or_insert_with(&key, || load().map(|(value, bytes)| (Arc::new(value) as _, bytes)))?;
        value.downcast().map_err(|_| Error::internal("a cached value has the wrong type"))
    }
}

impl Default for MetadataCache {
    fn default() -> Self {
        Self::new(Self::DEFAULT_BYTES)
    }
}

impl fmt::Debug for MetadataCache {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "MetadataCache({} bytes)", self.0.weight())
    }
}
