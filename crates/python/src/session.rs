//! A session and its threads, as the package's `Connection` drives them.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use nilas::Options;
use pyo3::prelude::*;

use crate::cursor::Cursor;
use crate::errors::Failure;
use crate::export::Batches;
use crate::parameters::Column;
use crate::workers::{Unforked, Workers, refuse_fork};

type Properties = BTreeMap<String, String>;

struct Open {
    session: Arc<nilas::Session>,
    workers: Arc<Workers>,
}

#[pyclass(frozen, module = "nilas._native")]
pub(crate) struct Session(Unforked<Open>);

impl Session {
    fn run<T: Send + 'static, Job: Future<Output = nilas::Result<T>> + Send + 'static>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(Arc<nilas::Session>) -> Job,
    ) -> PyResult<T> {
        let Open { session, workers } = self.0.get()?;
        workers.run(py, job(Arc::clone(session)))
    }
}

#[pymethods]
impl Session {
    #[new]
    #[expect(clippy::too_many_arguments, reason = "they are those of `connect`")]
    fn new(
        py: Python<'_>,
        threads: Option<NonZeroUsize>,
        memory_limit: Option<usize>,
        warehouse: Option<String>,
        catalogs: BTreeMap<String, Properties>,
        configured_catalogs: bool,
        storage: Properties,
        workers: Vec<String>,
        worker_token: Option<String>,
        worker_ca: Option<Vec<u8>>,
    ) -> PyResult<Self> {
        refuse_fork()?;
        let threads = threads.or_else(|| std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN);
        let mut options = Options::default().threads(threads).configured_catalogs(configured_catalogs).storage(storage);
        options = memory_limit.into_iter().fold(options, Options::memory_limit);
        options = warehouse.into_iter().fold(options, Options::warehouse);
        options = catalogs.into_iter().fold(options, |options, (name, properties)| options.catalog(name, properties));
        options = worker_token.into_iter().fold(options.workers(workers), Options::worker_token);
        options = worker_ca.into_iter().fold(options, Options::worker_ca);
        // First, as it refuses too many threads.
        let session = Arc::new(py.detach(|| nilas::Session::new(options)).map_err(Failure::Engine)?);
        Ok(Self(Unforked::new(Open { session, workers: Arc::new(Workers::start(threads)?) })))
    }

    /// Fails in a fork.
    fn check(&self) -> PyResult<()> {
        Ok(self.0.get().map(drop)?)
    }

    fn register_path(&self, py: Python<'_>, name: String, path: String, storage: Properties) -> PyResult<()> {
        self.run(py, |session| async move { session.register_with(&name, &path, storage).await })
    }

    fn register_batches(&self, py: Python<'_>, name: &str, rows: &Batches) -> PyResult<()> {
        let session = &self.0.get()?.session;
        let (schema, batches) = (Arc::clone(&rows.schema), rows.batches.clone());
        Ok(py.detach(|| session.register_batches(name, schema, batches)).map_err(Failure::Engine)?)
    }

    fn unregister(&self, py: Python<'_>, name: &str) -> PyResult<bool> {
        let session = &self.0.get()?.session;
        Ok(py.detach(|| session.unregister(name)))
    }

    /// The path that `name` stands for, if it stands for one.
    fn path_of(&self, py: Python<'_>, name: &str) -> PyResult<Option<String>> {
        let session = &self.0.get()?.session;
        Ok(py.detach(|| session.tables()).into_iter().find(|table| table.name == name).and_then(|table| table.path))
    }

    fn sql(&self, py: Python<'_>, statement: String, parameters: Vec<PyRef<'_, Column>>) -> PyResult<Cursor> {
        let parameters: Vec<_> = parameters.iter().map(|parameter| Arc::clone(&parameter.0)).collect();
        let rows = self.run(py, |session| async move { session.sql_with(&statement, &parameters).await })?;
        Ok(Cursor::start(rows, Arc::clone(&self.0.get()?.workers)))
    }

    fn take_notices(&self) -> PyResult<Vec<String>> {
        Ok(self.0.get()?.session.take_notices())
    }
}
