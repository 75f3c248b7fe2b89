//! Works on the items of a sequence on several threads, and takes the results in order.

use std::collections::BTreeMap;

use nilas_scan::Result;
use parking_lot::Mutex;

/// Gives `take` the result of `work` on each item. The error is that of the earliest item that has one.
pub(super) fn in_order<T, U: Send>(
    threads: usize,
    items: impl Iterator<Item = Result<T>> + Send,
    work: impl Fn(T) -> Result<U> + Sync,
    take: impl FnMut(U) -> Result<()> + Send,
) -> Result<()> {
    let items = Mutex::new(Some(items.fuse().enumerate()));
    let results = Mutex::new((BTreeMap::<usize, Result<U>>::new(), 0, take, Ok(())));
    let next = || {
        let mut items = items.lock();
        let (index, item) = items.as_mut()?.next()?;
        items.take_if(|_| item.is_err());
        Some((index, item))
    };
    let run = || {
        while let Some((index, item)) = next() {
            let result = item.and_then(&work);
            let (waiting, turn, take, outcome) = &mut *results.lock();
            let failed = result.is_err();
            waiting.insert(index, result);
            while let Some(result) = waiting.remove(&*turn).filter(|_| outcome.is_ok()) {
                *outcome = result.and_then(&mut *take);
                *turn += 1;
            }
            if failed || outcome.is_err() {
                *items.lock() = None;
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            // If the system has no thread to spare, the others do its share.
            drop(std::thread::Builder::new().name("nilas-text".into()).spawn_scoped(scope, run));
        }
        run();
    });
    results.into_inner().3
}
