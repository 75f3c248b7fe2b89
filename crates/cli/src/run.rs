//! Runs one statement to its last row: its output, notices, progress and time.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::future::{Future, pending};
use std::io::{self, IsTerminal, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nilas::{Session, StatementKind};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::failure::Failure;
use crate::output::{self, Format};
use crate::progress::{REDRAW, Screen};
use crate::report;
use crate::signals::Ends;

/// The stack of the main thread, on which a statement that no one watches runs.
const STATEMENT_STACK: usize = 8 << 20;

/// How long Ctrl-C waits for a statement to let go of its memory and files, before it leaves it to end alone.
const GRACE: Duration = Duration::from_millis(300);

/// The same for a script that writes files, where a store may have to discard an upload before the process ends.
const COPY_GRACE: Duration = Duration::from_secs(5);

/// The file of `--output`, and its options.
#[derive(Clone)]
pub(crate) struct OutputFile {
    pub(crate) path: String,
    pub(crate) options: Vec<(String, String)>,
}

pub(crate) struct Runner {
    pub(crate) session: Arc<Session>,
    pub(crate) format: Cell<Format>,
    pub(crate) timer: Cell<bool>,
    workers: Handle,
    /// Drives timers and Ctrl-C on this thread. Busy workers would look at neither for many seconds.
    events: Runtime,
    on_terminal: bool,
    /// Whether statements may write temporary files, which a signal must not leave behind.
    pub(crate) may_spill: bool,
    /// Whether a statement has written a file. Once signals are caught they no longer end the process by themselves.
    has_copied: Cell<bool>,
    /// Where a script's last statement goes.
    pub(crate) output: Option<OutputFile>,
}

impl Runner {
    pub(crate) fn new(session: Session, workers: Handle, format: Format, timer: bool) -> Result<Self, Failure> {
        let events = Builder::new_current_thread().enable_all().build();
        let events = events.map_err(|error| Failure::message(format_args!("cannot start: {error}")))?;
        let (session, on_terminal) = (Arc::new(session), io::stderr().is_terminal());
        Ok(Self {
            session,
            format: format.into(),
            timer: timer.into(),
            workers,
            events,
            on_terminal,
            may_spill: false,
            has_copied: false.into(),
            output: None,
        })
    }

    /// Runs a statement, into `file` if there is one. Ctrl-C ends the process, after any temporary files are removed.
    pub(crate) fn run(&self, statement: &str, file: Option<&OutputFile>) -> Result<(), Failure> {
        let is_copy = statement.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("copy"));
        let copies = file.is_some() || is_copy || nilas::may_commit(statement);
        self.has_copied.update(|before| before || copies);
        let job = Job { file: file.cloned(), ..self.job() };
        if self.may_spill || self.has_copied.get() {
            return self.events.block_on(self.watch(job, statement, asked_to_end()));
        }
        match self.on_terminal {
            true => self.events.block_on(self.watch(job, statement, pending())),
            false => self.workers.block_on(job.run(statement)),
        }
    }

    /// Runs a statement that Ctrl-C cancels.
    pub(crate) fn run_cancellable(&self, statement: &str) -> Result<(), Failure> {
        let interrupted = async {
            if tokio::signal::ctrl_c().await.is_err() {
                pending::<()>().await;
            }
        };
        self.events.block_on(self.watch(self.job(), statement, interrupted))
    }

    /// The tables and views that a bare name can mean, in order. A catalog is asked for its own.
    pub(crate) fn table_names(&self) -> Result<BTreeSet<String>, Failure> {
        let (catalog, schema) = self.session.current_schema()?;
        let mut names: BTreeSet<_> = self.session.tables().into_iter().map(|table| table.name).collect();
        if !schema.is_empty() {
            let listed = self.workers.block_on(self.session.table_list(&catalog, &schema))?;
            names.extend(listed.into_iter().map(|(name, _)| name));
        }
        Ok(names)
    }

    fn job(&self) -> Job {
        let (format, timer) = (self.format.get(), self.timer.get());
        Job {
            session: self.session.clone(),
            format,
            timer,
            file: None,
            screen: Arc::new(Screen::new(self.on_terminal)),
        }
    }

    /// Runs a statement on a thread of its own, so that no step of it, however long, holds up the bar or Ctrl-C.
    async fn watch(&self, job: Job, statement: &str, cancelled: impl Future<Output = ()>) -> Result<(), Failure> {
        let (written, workers, statement) = (statement, self.workers.clone(), statement.to_owned());
        let screen = job.screen.clone();
        let ((stop, stopped), (finish, mut finished)) = (oneshot::channel::<()>(), oneshot::channel());
        let work = move || {
            let until_stopped = async {
                tokio::select! {
                    biased;
                    _ = stopped => Ok(()),
                    result = job.run(&statement) => result,
                }
            };
            let result = catch_unwind(AssertUnwindSafe(|| workers.block_on(until_stopped)));
            // No one listens if the statement was left to end alone.
            let _ = finish.send(result.unwrap_or_else(|payload| Err(Failure::from_panic(&*payload))));
        };
        let watching = async {
            let thread = std::thread::Builder::new().name("nilas-statement".into()).stack_size(STATEMENT_STACK);
            thread.spawn(work).map_err(|error| Failure::message(format_args!("cannot start a thread: {error}")))?;
            loop {
                match timeout(REDRAW, &mut finished).await {
                    Ok(result) => return result.map_err(Failure::message)?,
                    Err(_) => screen.draw(self.session.progress()),
                }
            }
        };
        let result = tokio::select! {
            biased;
            () = cancelled => None,
            result = watching => Some(result),
        };
        drop(stop);
        screen.close();
        if let Some(result) = result {
            return result;
        }
        let _ = timeout(if self.has_copied.get() { COPY_GRACE } else { GRACE }, finished).await;
        Err(Failure::message(match nilas::may_commit(written) {
            true => {
                "cancelled; a commit that was already on its way may have taken effect, so look before running it again"
            }
            false => "cancelled",
        }))
    }
}

/// Waits for Ctrl-C or a request to terminate.
async fn asked_to_end() {
    match Ends::new() {
        Ok(mut ends) => ends.next().await,
        _ => pending().await,
    }
}

/// What running one statement takes, on any thread.
struct Job {
    session: Arc<Session>,
    format: Format,
    timer: bool,
    file: Option<OutputFile>,
    screen: Arc<Screen>,
}

impl Job {
    async fn run(&self, statement: &str) -> Result<(), Failure> {
        let start = Instant::now();
        match &self.file {
            Some(file) => self.copy_rows(statement, file).await?,
            None => self.print_rows(statement).await?,
        }
        if self.timer {
            let time = start.elapsed().as_secs_f64() * 1e3;
            self.screen.report(|| report(format_args!("time: {time:.3} ms")));
        }
        Ok(())
    }

    async fn copy_rows(&self, statement: &str, file: &OutputFile) -> Result<(), Failure> {
        let options: Vec<_> = file.options.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let copied = self.session.copy_to(statement, &file.path, &options).await;
        self.screen.report(|| give_notices(&self.session));
        Ok(copied.map(drop)?)
    }

    async fn print_rows(&self, statement: &str) -> Result<(), Failure> {
        let rows = self.session.sql(statement).await;
        self.screen.report(|| give_notices(&self.session));
        let mut rows = rows?;
        if rows.kind() == StatementKind::Command {
            return Ok(());
        }
        // The header waits for the first batch, so that a statement that fails at once prints nothing.
        let mut text = String::new();
        let mut printer = output::printer(self.format, rows.kind(), &rows.schema(), &mut text);
        while let Some(batch) = rows.next_batch().await? {
            if batch.num_rows() > 0 {
                printer.rows(&batch, &mut text)?;
                self.write(&mut text)?;
            }
            // A stream that is always ready would otherwise never let a cancellation be seen.
            tokio::task::coop::consume_budget().await;
        }
        printer.finish(&mut text);
        self.write(&mut text)?;
        // A worker may have gone missing meanwhile.
        self.screen.report(|| give_notices(&self.session));
        Ok(())
    }

    fn write(&self, text: &mut String) -> Result<(), Failure> {
        if !text.is_empty() {
            self.screen.print(|| print(text)).unwrap_or_else(|| Err(Failure::message("cancelled")))?;
            text.clear();
        }
        Ok(())
    }
}

pub(crate) fn give_notices(session: &Session) {
    for notice in session.take_notices() {
        report(format_args!("notice: {}", output::printable_lines(&notice)));
    }
}

/// Writes to standard output, and reports any part that did not arrive.
pub(crate) fn print(text: &str) -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::PipeClosed,
        _ => Failure::message(format_args!("cannot write the output: {error}")),
    })
}
