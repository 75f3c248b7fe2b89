//! Runs the tasks of the `vortex` crates' writer on the caller's thread, until none can go on.
//!
//! That writer takes rows however far its output lags behind. Handing it a batch only once it has
//! come to rest is what bounds its memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use futures::future::{self, BoxFuture};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use vortex::io::runtime::{AbortHandle, AbortHandleRef, Executor, Handle};

#[derive(Default)]
pub(super) struct Tasks {
    running: FuturesUnordered<BoxFuture<'static, ()>>,
    news: Arc<News>,
}

/// What has happened since the tasks were last polled.
#[derive(Default)]
struct News {
    spawned: Mutex<Vec<BoxFuture<'static, ()>>>,
    woken: AtomicBool,
}

impl Tasks {
    pub(super) fn handle(&self) -> Handle {
        Handle::new(Arc::<News>::downgrade(&self.news))
    }

    pub(super) fn run_until_stalled(&mut self) {
        let waker = Waker::from(self.news.clone());
        loop {
            self.running.extend(self.news.spawned.lock().drain(..));
            let finished_one = self.running.poll_next_unpin(&mut Context::from_waker(&waker)) == Poll::Ready(Some(()));
            if !finished_one && !self.news.woken.swap(false, Relaxed) && self.news.spawned.lock().is_empty() {
                return;
            }
        }
    }
}

impl Drop for Tasks {
    fn drop(&mut self) {
        // The waker in `running` would keep these alive.
        let spawned = std::mem::take(&mut *self.news.spawned.lock());
        drop(spawned);
    }
}

impl Wake for News {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Relaxed);
    }
}

impl Executor for News {
    fn spawn(&self, task: BoxFuture<'static, ()>) -> AbortHandleRef {
        let (task, abort) = future::abortable(task);
        self.spawned.lock().push(task.map(drop).boxed());
        Box::new(Abort(abort))
    }

    fn spawn_cpu(&self, work: Box<dyn FnOnce() + Send>) -> AbortHandleRef {
        self.spawn(async move { work() }.boxed())
    }

    fn spawn_blocking_io(&self, work: Box<dyn FnOnce() + Send>) -> AbortHandleRef {
        self.spawn_cpu(work)
    }
}

struct Abort(future::AbortHandle);

impl AbortHandle for Abort {
    fn abort(self: Box<Self>) {
        self.0.abort();
    }
}
