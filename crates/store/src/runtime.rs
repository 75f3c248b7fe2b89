//! The runtime on which requests run, apart from the one that runs queries, and ways to wait for it.
//!
//! It starts when it is first needed. A forked process, which inherits none of its threads, starts another.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime, RuntimeFlavor};
use tokio::task::JoinHandle;

/// A thread decrypts about a gigabyte in a second, so this many fill any network.
const MAX_THREADS: usize = 8;

/// Work that waits for other work runs on these, so the limit must be out of reach.
const MAX_BLOCKING_THREADS: usize = 16_384;

static RUNTIME: Mutex<Option<(u32, &Runtime)>> = Mutex::new(None);

fn runtime() -> &'static Runtime {
    let (mut known, process) = (RUNTIME.lock(), std::process::id());
    if let Some((_, runtime)) = known.filter(|&(owner, _)| owner == process) {
        return runtime;
    }
    let threads = thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(threads).max_blocking_threads(MAX_BLOCKING_THREADS).thread_name("nilas-io").enable_all();
    #[expect(clippy::expect_used, reason = "it fails only where the system has no threads or descriptors left")]
    let runtime = Box::leak(Box::new(builder.build().expect("the I/O runtime cannot start")));
    known.insert((process, runtime)).1
}

/// Work under way on the I/O runtime. Dropping it cancels the work, unless that blocks and has begun.
#[derive(Debug)]
pub struct Task<T>(Option<JoinHandle<T>>);

impl<T> Task<T> {
    /// Lets the work run to its end, with nothing waiting for it.
    pub fn detach(mut self) {
        self.0 = None;
    }
}

impl<T> Future for Task<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<T> {
        let Some(handle) = &mut self.0 else { return Poll::Pending };
        // Only dropping it cancels a task, so a failure is a panic.
        Pin::new(handle)
            .poll(context)
            .map(|done| done.unwrap_or_else(|why| std::panic::resume_unwind(why.into_panic())))
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.iter().for_each(JoinHandle::abort);
    }
}

/// Starts `work` on the I/O runtime.
pub fn spawn<F: Future<Output: Send> + Send + 'static>(work: F) -> Task<F::Output> {
    Task(Some(runtime().spawn(work)))
}

/// Starts `work` on a thread that is there to wait.
pub fn spawn_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Task<T> {
    Task(Some(runtime().spawn_blocking(work)))
}

/// Runs `work` on the I/O runtime, and waits for it.
pub fn block_on<F: Future<Output: Send> + Send + 'static>(work: F) -> F::Output {
    wait(spawn(work))
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Blocks until `work`, which needs no runtime, is done. A Tokio worker first hands its other tasks to another thread.
pub fn wait<F: Future>(work: F) -> F::Output {
    // A task that has used up its turn would otherwise never see the result.
    let mut work = pin!(tokio::task::unconstrained(work));
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut poll = || work.as_mut().poll(&mut Context::from_waker(&waker));
    if let Poll::Ready(done) = poll() {
        return done;
    }
    let mut park = || loop {
        match poll() {
            Poll::Ready(done) => break done,
            Poll::Pending => thread::park(),
        }
    };
    match Handle::try_current().map(|handle| handle.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(park),
        _ => park(),
    }
}
