//! A worker as a gRPC service: datafusion-distributed's, with our sessions and a check of the caller's version.
//!
//! Tasks run on a runtime of their own, so that heartbeats are answered however busy they are.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Once};
use std::task::{Context, Poll};

use async_trait::async_trait;
use datafusion::common::runtime::JoinSet;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion_distributed::{DistributedConfig, DistributedExt, WorkerQueryContext, WorkerSessionBuilder};
use http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use nilas_exec::shipping::{Codec, Functions};
use nilas_exec::{Engine, LimitedMemory};
use nilas_store::{Fence, Storage};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Service};
use tonic::server::NamedService;

use crate::channel::{Access, Channels, NAME_HEADER, VERSION_HEADER};
use crate::client::Resolver;
use crate::task::{Call, TaskCodec};
use crate::{VERSION, settings};

/// The panics in this process so far.
static PANICS: AtomicUsize = AtomicUsize::new(0);

tokio::task_local! {
    /// Cancelled when the request of the call that is being handled has ended.
    static ENDED: CancellationToken;
}

/// What a worker has of its machine.
pub struct Host {
    /// Its threads and its memory, as a session has them.
    pub state: Arc<SessionState>,
    /// Its cache.
    pub engine: Arc<Engine>,
    /// Its own credentials.
    pub storage: Storage,
    /// What plans may call.
    pub functions: Functions,
}

/// Runs the tasks that it is sent. Whoever serves it checks the callers' credentials.
#[derive(Clone)]
pub struct Worker {
    handle: Arc<Handler>,
    tasks: Handle,
}

/// datafusion-distributed's service, whose type has no public name.
type Handler = dyn Fn(Request<Body>) -> BoxFuture<Response<Body>, Infallible> + Send + Sync;

struct Sessions {
    host: Host,
    peers: Arc<Channels>,
}

impl Worker {
    /// A worker that reads only inside `fence`, calls its peers with `access`, and runs its tasks on `tasks`.
    pub fn new(mut host: Host, fence: Fence, access: Access, tasks: Handle) -> Result<Self, String> {
        static COUNT_PANICS: Once = Once::new();
        COUNT_PANICS.call_once(|| {
            let earlier = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                PANICS.fetch_add(1, SeqCst);
                earlier(panic);
            }));
        });
        host.storage = host.storage.within(fence);
        // A plan may hold DataFusion's own scans and sinks, which would reach any local file through this store.
        let unfenced = host.state.runtime_env().deregister_object_store(ObjectStoreUrl::local_filesystem().as_ref());
        unfenced.map_err(|error| error.to_string())?;
        let version = format!("{VERSION} {}", host.state.config().target_partitions());
        let sessions = Sessions { host, peers: Arc::new(Channels::new(access)?) };
        let server = datafusion_distributed::Worker::from_session_builder(sessions).with_version(version);
        let server = server.into_worker_server();
        Ok(Self { handle: Arc::new(move |request| server.clone().call(request)), tasks })
    }

    async fn answer(self, request: Request<Body>) -> Result<Response<Body>, Status> {
        let version = header(request.headers(), VERSION_HEADER);
        if version != VERSION {
            let theirs = if version.is_empty() { "unknown" } else { version };
            let why = format!("its version is {VERSION}, and the coordinator's is {theirs:.40}; they must be the same");
            return Err(Status::failed_precondition(why));
        }
        if request.uri().path().ends_with("/GetWorkerInfo") {
            let Ok(response) = (self.handle)(request).await;
            return Ok(response);
        }
        let (ended, panics) = (CancellationToken::new(), PANICS.load(SeqCst));
        let guard = ended.clone().drop_guard();
        let request = request.map(|body| {
            Body::new(body.map_frame(move |frame| {
                let _held = &guard;
                frame
            }))
        });
        let mut handling = JoinSet::new();
        handling.spawn_on(ENDED.scope(ended, (self.handle)(request)), &self.tasks);
        let Some(Ok(Ok(response))) = handling.join_next().await else {
            return Err(Status::internal("an internal error ended the call"));
        };
        // A panic in the code that encodes rows would end their stream as if it were whole.
        Ok(response.map(|body| {
            Body::new(body.map_frame(move |mut frame| {
                if let Some(trailers) = frame.trailers_mut()
                    && PANICS.load(SeqCst) != panics
                    && header(trailers, "grpc-status") == "0"
                {
                    let _ = Status::internal("an internal error may have cut its rows short").add_header(trailers);
                }
                frame
            }))
        }))
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

impl NamedService for Worker {
    const NAME: &'static str = "worker.WorkerService";
}

impl Service<Request<Body>> for Worker {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Response<Body>, Infallible>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let answer = self.clone().answer(request);
        Box::pin(async { Ok(answer.await.unwrap_or_else(Status::into_http)) })
    }
}

#[async_trait]
impl WorkerSessionBuilder for Sessions {
    async fn build_session_state(
        &self,
        WorkerQueryContext { mut builder, headers }: WorkerQueryContext,
    ) -> Result<SessionState> {
        let (Host { state, engine, storage, functions }, mut config) =
            (&self.host, builder.config().take().unwrap_or_default());
        let distributed = DistributedConfig::from_session_config(&config)?.clone();
        *config.options_mut() = settings::received(&headers, state.config_options())?;
        config.options_mut().extensions.insert(distributed);
        state.config().get_extension::<LimitedMemory>().into_iter().for_each(|mark| config.set_extension(mark));
        let call = Call { worker: header(&headers, NAME_HEADER).into(), ended: ENDED.get() };
        let config = config
            .with_distributed_worker_connection_buffer_budget_bytes(settings::buffer_bytes(
                &*state.runtime_env().memory_pool,
            ))?
            .with_distributed_channel_resolver(Resolver(self.peers.clone(), None))
            .with_distributed_user_codec(TaskCodec(Some(call)))
            .with_distributed_user_codec(Codec::for_worker(engine, storage));
        Ok(functions.session(config).with_runtime_env(state.runtime_env().clone()).build())
    }
}
