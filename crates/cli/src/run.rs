//! Runs one statement to its last row: its output, notices, progress and time.

use std::any::Any;
use std::cell::Cell;
use std::fmt::{self, Display};
use std::future::{Future, pending, poll_fn};
use std::io::{self, IsTerminal, Write};
use std::pin::pin;
use std::time::Instant;

use arrow::array::RecordBatch;
use nilas::{Rows, Session, StatementKind};
use tokio::runtime::{Builder, Handle, Runtime};

use crate::output::{self, Format};
use crate::progress::Progress;
use crate::report;

/// Why a statement or a script did not finish.
pub(crate) enum Failure {
    /// Whoever read the output has stopped.
    PipeClosed,
    Message(String),
}

impl Failure {
    pub(crate) fn message(text: impl Display) -> Self {
        Self::Message(text.to_string())
    }

    pub(crate) fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Self::message(format_args!("internal error: {}", text.unwrap_or("a panic")))
    }

    /// Says where the failure happened.
    pub(crate) fn at(self, place: impl Display) -> Self {
        match self {
            Self::Message(text) => Self::message(format_args!("{place}: {text}")),
            Self::PipeClosed => self,
        }
    }
}

impl Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PipeClosed => out.write_str("the output was closed"),
            // A message may quote a file's names and values, which must not drive the terminal.
            Self::Message(text) => out.write_str(&output::printable_lines(text)),
        }
    }
}

impl From<nilas::Error> for Failure {
    fn from(error: nilas::Error) -> Self {
        Self::message(error)
    }
}

impl From<arrow::error::ArrowError> for Failure {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::message(format_args!("cannot print a value: {error}"))
    }
}

pub(crate) struct Runner {
    pub(crate) session: Session,
    pub(crate) format: Cell<Format>,
    pub(crate) timer: Cell<bool>,
    workers: Handle,
    /// Drives timers and Ctrl-C on this thread. Busy workers would look at neither for many seconds.
    events: Runtime,
    on_terminal: bool,
}

impl Runner {
    pub(crate) fn new(session: Session, workers: Handle, format: Format, timer: bool) -> Result<Self, Failure> {
        let events = Builder::new_current_thread().enable_all().build();
        let events = events.map_err(|error| Failure::message(format_args!("cannot start: {error}")))?;
        let on_terminal = io::stderr().is_terminal();
        Ok(Self { session, format: format.into(), timer: timer.into(), workers, events, on_terminal })
    }

    pub(crate) fn register(&self, tables: &[(String, String)]) -> Result<(), Failure> {
        tables.iter().try_for_each(|(name, path)| {
            let registered = self.session.register(name, path);
            self.give_notices();
            registered.map_err(|error| Failure::from(error).at(format_args!("table {name}")))
        })
    }

    /// Runs a statement. Ctrl-C ends the process.
    pub(crate) fn run(&self, statement: &str) -> Result<(), Failure> {
        self.events.block_on(self.run_until(statement, pending()))
    }

    /// Runs a statement that Ctrl-C cancels.
    pub(crate) fn run_cancellable(&self, statement: &str) -> Result<(), Failure> {
        let interrupted = async {
            if tokio::signal::ctrl_c().await.is_err() {
                pending::<()>().await;
            }
        };
        self.events.block_on(self.run_until(statement, interrupted))
    }

    async fn run_until(&self, statement: &str, cancelled: impl Future<Output = ()>) -> Result<(), Failure> {
        let start = Instant::now();
        tokio::select! {
            biased;
            () = pin!(cancelled) => return Err(Failure::message("cancelled")),
            finished = self.print_rows(statement) => finished?,
        }
        if self.timer.get() {
            report(format_args!("time: {:.3} ms", start.elapsed().as_secs_f64() * 1e3));
        }
        Ok(())
    }

    async fn print_rows(&self, statement: &str) -> Result<(), Failure> {
        let rows = self.on_workers(self.session.sql(statement)).await;
        self.give_notices();
        let mut rows = rows?;
        if rows.kind() == StatementKind::Command {
            return Ok(());
        }
        // The header waits for the first batch, so that a statement that fails at once prints nothing.
        let mut text = String::new();
        let mut printer = output::printer(self.format.get(), rows.kind(), &rows.schema(), &mut text);
        let mut progress = Progress::new(self.on_terminal);
        while let Some(batch) = self.next_batch(&mut rows, &mut progress).await? {
            if batch.num_rows() > 0 {
                printer.rows(&batch, &mut text)?;
                write(&mut text, &mut progress)?;
            }
            // A stream that is always ready would otherwise never let Ctrl-C be seen.
            tokio::task::coop::consume_budget().await;
        }
        printer.finish(&mut text);
        write(&mut text, &mut progress)
    }

    /// Waits for the next batch, and draws the bar meanwhile.
    async fn next_batch(&self, rows: &mut Rows, progress: &mut Progress) -> nilas::Result<Option<RecordBatch>> {
        loop {
            tokio::select! {
                biased;
                () = progress.due() => progress.draw(rows.progress()),
                batch = self.on_workers(rows.next_batch()) => return batch,
            }
        }
    }

    /// Awaits `work` so that the tasks it spawns go to the workers.
    async fn on_workers<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            let _entered = self.workers.enter();
            work.as_mut().poll(context)
        })
        .await
    }

    fn give_notices(&self) {
        for notice in self.session.take_notices() {
            report(format_args!("notice: {}", output::printable_lines(&notice)));
        }
    }
}

fn write(text: &mut String, progress: &mut Progress) -> Result<(), Failure> {
    if !text.is_empty() {
        progress.make_way();
        print(text)?;
        text.clear();
    }
    Ok(())
}

/// Writes to standard output, and reports any part that did not arrive.
pub(crate) fn print(text: &str) -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::PipeClosed,
        _ => Failure::message(format_args!("cannot write the output: {error}")),
    })
}
