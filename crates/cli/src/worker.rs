//! `nilas worker`: its flags, its token and its threads.

use std::net::SocketAddr;
use std::path::PathBuf;

use nilas_server::Secret;
use nilas_store::Fence;
use tokio::runtime::Builder;

use crate::failure::Failure;
use crate::network::{TlsFiles, access, address};
use crate::setup::{Machine, SHUTDOWN};
use crate::signals::Ends;

/// Plans are decoded by recursion. Only the pages in use take memory.
const STACK_BYTES: usize = 32 << 20;

/// One thread moves the rows of about this many that compute.
const THREADS_A_NETWORK_THREAD: usize = 8;

#[derive(clap::Args)]
pub(crate) struct Worker {
    /// Where to listen. Port 0 takes a free one. Any address but loopback needs a token
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:7001", value_parser = address)]
    listen: SocketAddr,

    /// A folder, or a URL on an object store, below which files may be read (repeatable)
    #[arg(long, value_name = "PREFIX", required = true)]
    allow: Vec<String>,

    #[command(flatten)]
    pub(crate) machine: Machine,

    /// A file with the token that coordinators and other workers must send [default: the variable NILAS_WORKER_TOKEN]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,

    #[command(flatten)]
    tls: TlsFiles,

    /// A PEM file with the authorities that vouch for the other workers' certificates [default: the system's]
    #[arg(long, value_name = "FILE")]
    worker_ca: Option<PathBuf>,
}

impl Worker {
    pub(crate) fn run(&self) -> Result<(), Failure> {
        let access = access(self.token_file.as_deref(), self.worker_ca.as_deref())?;
        let token = access.token.as_deref().and_then(Secret::new);
        let tls = self.tls.read()?;
        let fence = Fence::new(self.allow.iter().map(String::as_str)).map_err(Failure::message)?;
        let host = self.machine.options().configured_catalogs(false).worker_host()?;

        let cannot_start = |error| Failure::message(format_args!("cannot start: {error}"));
        let runtime = |threads| {
            let mut builder = Builder::new_multi_thread();
            builder.worker_threads(threads).thread_stack_size(STACK_BYTES).enable_all().build().map_err(cannot_start)
        };
        let threads = self.machine.threads().get();
        let (tasks, network) = (runtime(threads)?, runtime(threads.div_ceil(THREADS_A_NETWORK_THREAD))?);
        let worker =
            nilas_cluster::Worker::new(host, fence, access, tasks.handle().clone()).map_err(Failure::message)?;
        let result = network.block_on(async {
            let mut ends = Ends::new().map_err(cannot_start)?;
            tokio::select! {
                result = nilas_server::work(worker, self.listen, token, tls) => result.map_err(Failure::message),
                () = ends.next() => Ok(()),
            }
        });
        // The connections go first: one that outlived its task would end its rows as if they were whole.
        drop(network);
        tasks.shutdown_timeout(SHUTDOWN);
        result
    }
}
