//! What neighbouring row groups of one scan both need: a dictionary, or a chunk that lies in both.
//!
//! Row groups are handed out in order, so only the latest few values are worth keeping. They go
//! when the scan closes the file.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use nilas_scan::Result;
use parking_lot::Mutex;

/// The values that are kept though no reader holds them.
const IDLE_VALUES: usize = 2;

type Slot<T> = Arc<OnceLock<Result<Arc<T>>>>;

pub(crate) struct Shared<T>(Mutex<VecDeque<(usize, Slot<T>)>>);

impl<T> Default for Shared<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Shared<T> {
    /// The value under `key`. Threads that want the same one wait for the first to load it.
    pub(crate) fn get(&self, key: usize, load: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        self.slot(key).get_or_init(|| load().map(Arc::new)).clone()
    }

    fn slot(&self, key: usize) -> Slot<T> {
        let mut slots = self.0.lock();
        if let Some((_, slot)) = slots.iter().find(|(known, _)| *known == key) {
            return slot.clone();
        }
        let is_idle = |(_, slot): &(usize, Slot<T>)| {
            Arc::strong_count(slot) == 1 && !matches!(slot.get(), Some(Ok(value)) if Arc::strong_count(value) > 1)
        };
        let mut surplus = slots.iter().filter(|slot| is_idle(slot)).count().saturating_sub(IDLE_VALUES);
        slots.retain(|slot| {
            let goes = surplus != 0 && is_idle(slot);
            surplus -= usize::from(goes);
            !goes
        });
        let slot = Slot::default();
        slots.push_back((key, slot.clone()));
        slot
    }
}
