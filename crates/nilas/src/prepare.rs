//! Takes a statement from its text to a plan that is ready to run.
//!
//! A small statement on local tables is planned where it is awaited, at no extra cost. Any other gets a thread of its
//! own: planning needs several times the stack that running does, and may wait for a catalog or a store.

use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion::execution::SessionState;
use datafusion::physical_plan::ExecutionPlan;
use futures::FutureExt;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::bind::{self, Action, Bound, Destination, Parameters, Request};
use crate::catalogs::Place;
use crate::description::Description;
use crate::error::{Error, Result, Translate, contain};
use crate::session_catalog::Catalog;
use crate::sql::Tokens;

/// Several times what the deepest statement needs in a debug build. Only the pages in use take memory.
const PLANNING_STACK: usize = 64 << 20;

type Prepared = Action<Arc<dyn ExecutionPlan>>;

/// What a statement is planned against.
pub(crate) struct Planner {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) state: Arc<SessionState>,
    pub(crate) place: Option<Place>,
    pub(crate) output: Option<Destination>,
}

impl Planner {
    pub(crate) async fn prepare(self, sql: &str, values: &[ArrayRef]) -> Result<Prepared> {
        let mut tokens = Tokens::read(sql)?;
        let parameters = Parameters::given(values, tokens.parameters)?;
        // A guest shares its threads with other clients.
        if tokens.small && !self.catalog.has_views() && !self.catalog.is_guest() {
            if let Some(bound) = self.bind(tokens, parameters.clone(), false)? {
                return plan(bound.action, &self.state).await;
            }
            tokens = Tokens::read(sql)?;
        }
        let runtime = Handle::current();
        apart(move || runtime.block_on(plan(self.bind_patiently(tokens, parameters)?.action, &self.state))).await
    }

    pub(crate) async fn describe(self, sql: &str) -> Result<Description> {
        let (tokens, runtime) = (Tokens::read(sql)?, Handle::current());
        let parameters = Parameters::unknown(tokens.parameters);
        apart(move || runtime.block_on(Description::of(self.bind_patiently(tokens, parameters)?, &self.state))).await
    }

    /// Plans a small statement and discards it. The first plan of a process builds DataFusion's lazy tables and pages
    /// in the planner's code, which takes longer than many a query.
    pub(crate) fn warm_up(&self) -> Result<()> {
        let tokens = Tokens::read("SELECT value, count(*), sum(value) FROM range(2) WHERE value > 0 GROUP BY 1")?;
        let bound = self.bind_patiently(tokens, Parameters::default())?;
        plan(bound.action, &self.state).now_or_never().transpose().map(drop)
    }

    fn bind(&self, tokens: Tokens, parameters: Parameters, patient: bool) -> Result<Option<Bound>> {
        bind::statement(
            Request { tokens, parameters, place: self.place.clone(), patient, output: self.output.clone() },
            &self.catalog,
            &self.state,
        )
    }

    fn bind_patiently(&self, tokens: Tokens, parameters: Parameters) -> Result<Bound> {
        self.bind(tokens, parameters, true)?.ok_or_else(|| Error::internal("binding gave up although it could wait"))
    }
}

/// Runs `work`, which may block or recurse deeply, on a thread of its own.
pub(crate) async fn apart<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, receiver) = oneshot::channel();
    let thread = std::thread::Builder::new().name("nilas-plan".to_owned()).stack_size(PLANNING_STACK);
    // `work` lets go of the session's state before the answer is sent, or the next statement would copy it.
    // No one listens if the statement was cancelled.
    let started = thread.spawn(move || drop(sender.send(contain(work))));
    started.map_err(|error| Error::internal(format_args!("cannot start a thread: {error}")))?;
    receiver.await.map_err(Error::internal)??
}

async fn plan(action: Action, state: &SessionState) -> Result<Prepared> {
    Ok(match action {
        Action::Query(plan, kind, headers) => {
            Action::Query(state.create_physical_plan(&plan).await.translate()?, kind, headers)
        }
        Action::CreateTable(creation, plan) => {
            Action::CreateTable(creation, state.create_physical_plan(&plan).await.translate()?)
        }
        Action::Copy(export, plan) => Action::Copy(export, state.create_physical_plan(&plan).await.translate()?),
        Action::Register(creation, entry) => Action::Register(creation, entry),
        Action::Set(change) => Action::Set(change),
        Action::Use(place) => Action::Use(place),
        Action::Drop(names, tables) => Action::Drop(names, tables),
        Action::Write(job, Some(plan)) => {
            Action::Write(job, Some(state.create_physical_plan(&plan).await.translate()?))
        }
        Action::Write(job, None) => Action::Write(job, None),
    })
}
