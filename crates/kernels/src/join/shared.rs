//! Memory that several threads fill at once, and the threads that do.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64};

/// Fewer rows than this do not repay starting a thread.
const ROWS_PER_THREAD: usize = 1 << 15;

/// Zeroed counters, whose pages the system only provides once they are written.
pub(super) fn zeroed_u32(len: usize) -> Vec<AtomicU32> {
    let mut zeros = ManuallyDrop::new(vec![0u32; len]);
    // SAFETY: `AtomicU32` has the size, the alignment and the valid values of `u32`.
    unsafe { Vec::from_raw_parts(zeros.as_mut_ptr().cast(), zeros.len(), zeros.capacity()) }
}

/// As [`zeroed_u32`].
pub(super) fn zeroed_u64(len: usize) -> Vec<AtomicU64> {
    const { assert!(align_of::<AtomicU64>() == align_of::<u64>()) };
    let mut zeros = ManuallyDrop::new(vec![0u64; len]);
    // SAFETY: `AtomicU64` has the size and the valid values of `u64`, and its alignment as asserted.
    unsafe { Vec::from_raw_parts(zeros.as_mut_ptr().cast(), zeros.len(), zeros.capacity()) }
}

/// The values, once no thread writes them any more. They stay where they are.
pub(super) fn settled_u32(values: Vec<AtomicU32>) -> Vec<u32> {
    let mut values = ManuallyDrop::new(values);
    // SAFETY: the two types are laid out alike, and the vector is owned.
    unsafe { Vec::from_raw_parts(values.as_mut_ptr().cast(), values.len(), values.capacity()) }
}

/// As [`settled_u32`].
pub(super) fn settled_u64(values: Vec<AtomicU64>) -> Vec<u64> {
    let mut values = ManuallyDrop::new(values);
    // SAFETY: the two types are laid out alike, as `zeroed_u64` asserts, and the vector is owned.
    unsafe { Vec::from_raw_parts(values.as_mut_ptr().cast(), values.len(), values.capacity()) }
}

/// Cuts `rows` into at most `threads` shares, and works on them all at once.
pub(super) fn in_parallel<R: Send>(rows: usize, threads: usize, work: impl Fn(Range<usize>) -> R + Sync) -> Vec<R> {
    let shares = (rows / ROWS_PER_THREAD).clamp(1, threads.max(1));
    let share = |index: usize| work(rows * index / shares..rows * (index + 1) / shares);
    std::thread::scope(|scope| {
        let share = &share;
        let start = |index| std::thread::Builder::new().spawn_scoped(scope, move || share(index)).map_err(|_| index);
        let others: Vec<_> = (1..shares).map(start).collect();
        let mut results = vec![share(0)];
        results.extend(others.into_iter().map(|other| match other {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            // The system has no thread to give, so this one does the share.
            Err(index) => share(index),
        }));
        results
    })
}
