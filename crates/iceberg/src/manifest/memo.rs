//! What was worked out from all the entries of a cached manifest, kept with it for later scans.

use std::sync::{Arc, Mutex, PoisonError};

/// The cache does not count a memo's bytes, so it stays small. Few workloads filter on more columns.
const MAX_ANSWERS: usize = 16;

/// The latest answers, each under all that it depends on beyond the manifest's bytes.
#[derive(Debug)]
pub(crate) struct Memo<K, V>(Mutex<Vec<(K, Arc<V>)>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + PartialEq, V> Memo<K, V> {
    pub(crate) fn get(&self, key: &K, work_out: impl FnOnce() -> V) -> Arc<V> {
        let mut answers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, answer)) = answers.iter().find(|(known, _)| known == key) {
            return answer.clone();
        }
        let answer = Arc::new(work_out());
        answers.truncate(MAX_ANSWERS - 1);
        answers.insert(0, (key.clone(), answer.clone()));
        answer
    }
}
