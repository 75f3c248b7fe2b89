//! Takes a statement from its text to a plan that is ready to run.
//!
//! A small statement is planned where it is awaited, at no extra cost. Any other gets a thread with a large stack,
//! as planning needs several times the stack that running does.

use std::sync::Arc;

use datafusion::execution::SessionState;
use datafusion::physical_plan::ExecutionPlan;
use futures::FutureExt;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::bind::{self, Action};
use crate::catalog::Catalog;
use crate::error::{Error, Result, Translate, contain};
use crate::sql::Tokens;

/// Several times what the deepest statement needs in a debug build. Only the pages in use take memory.
const PLANNING_STACK: usize = 64 << 20;

type Prepared = Action<Arc<dyn ExecutionPlan>>;

pub(crate) async fn prepare(sql: &str, catalog: Arc<Catalog>, state: Arc<SessionState>) -> Result<Prepared> {
    let tokens = Tokens::read(sql)?;
    if tokens.small && !catalog.has_views() {
        return plan(tokens, &catalog, &state).await;
    }
    let (runtime, (sender, receiver)) = (Handle::current(), oneshot::channel());
    let thread = std::thread::Builder::new().name("nilas-plan".to_owned()).stack_size(PLANNING_STACK);
    let work = move || {
        let planned = contain(|| runtime.block_on(plan(tokens, &catalog, &state)));
        // The next statement copies the state if it is still shared.
        drop(state);
        // No one listens if the statement was cancelled.
        let _ = sender.send(planned);
    };
    thread.spawn(work).map_err(|error| Error::internal(format_args!("cannot start a thread: {error}")))?;
    receiver.await.map_err(Error::internal)??
}

/// Plans a small statement and discards it. The first plan of a process builds DataFusion's lazy tables and pages
/// in the planner's code, which takes longer than many a query.
pub(crate) fn set_up_planner(catalog: &Catalog, state: &SessionState) -> Result<()> {
    let tokens = Tokens::read("SELECT value, count(*), sum(value) FROM range(2) WHERE value > 0 GROUP BY 1")?;
    plan(tokens, catalog, state).now_or_never().transpose().map(drop)
}

async fn plan(tokens: Tokens, catalog: &Catalog, state: &SessionState) -> Result<Prepared> {
    Ok(match bind::statement(tokens, catalog, state)? {
        Action::Query(plan, kind, headers) => {
            Action::Query(state.create_physical_plan(&plan).await.translate()?, kind, headers)
        }
        Action::CreateTable(creation, plan) => {
            Action::CreateTable(creation, state.create_physical_plan(&plan).await.translate()?)
        }
        Action::CreateView(creation, plan) => Action::CreateView(creation, plan),
        Action::Register(creation, entry) => Action::Register(creation, entry),
        Action::Set(change) => Action::Set(change),
        Action::Drop(names) => Action::Drop(names),
    })
}
