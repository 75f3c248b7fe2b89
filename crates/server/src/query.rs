//! The life of a statement: planned in one call, fetched in a second, and perhaps cancelled in a third.
//!
//! Its rows pass through a short channel, so a slow reader slows the statement down. It stops when it is cancelled,
//! when its reader goes away, or when no one comes to read. A result that is cut short always ends in an error.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{Int64Type, Schema, SchemaRef};
use arrow_flight::FlightData;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, Stream, TryStreamExt, stream};
use nilas::{Rows, StatementKind};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::clients::{Caller, Key};
use crate::log::Record;
use crate::prepared::Statement;
use crate::queue::Queue;
use crate::results::{Batches, encode};
use crate::status;

/// The messages that wait for the network: one to send while the next is made.
const MESSAGES_AHEAD: usize = 2;

/// How long a planned statement keeps its turn for a reader. Drivers come back at once.
const FETCH_WITHIN: Duration = Duration::from_secs(30);

type Outcome = Shared<BoxFuture<'static, Result<(), Status>>>;

/// The reader's end of a statement.
struct Reading {
    begun: oneshot::Sender<()>,
    messages: mpsc::Receiver<FlightData>,
    outcome: Outcome,
}

struct Running {
    cancel: CancellationToken,
    /// Until a reader takes it.
    reading: Option<Reading>,
}

pub(crate) struct Queries {
    pub(crate) queue: Queue,
    running: Mutex<HashMap<Key, Running>>,
}

impl Queries {
    pub(crate) fn new(queue: Queue) -> Self {
        Self { queue, running: Mutex::default() }
    }

    /// Plans a statement, and returns its columns and the key to fetch it by. A command has run, and has no key.
    pub(crate) async fn start(
        self: &Arc<Self>,
        caller: &Caller,
        statement: Statement,
    ) -> Result<(SchemaRef, Option<Key>), Status> {
        let (key, cancel) = (rand::random(), CancellationToken::new());
        let ((planned, schema), (begun, reader)) = (oneshot::channel(), oneshot::channel());
        let ((sender, messages), (finish, outcome)) = (mpsc::channel(MESSAGES_AHEAD), oneshot::channel());
        let outcome = outcome.map(|sent| sent.map_err(status::internal)?).boxed().shared();
        let reading = Some(Reading { begun, messages, outcome: outcome.clone() });
        self.running.lock().insert(key, Running { cancel: cancel.clone(), reading });
        let abandoned = cancel.clone().drop_guard();

        let (queries, record, sql) = (Arc::clone(self), Record::new(caller, &statement.sql), statement.sql.clone());
        let work =
            send(Runs::new(caller.clone(), statement), planned, reader, sender.clone(), Arc::clone(&record.rows));
        tokio::spawn(async move {
            let result = tokio::select! {
                biased;
                result = queries.queue.run(work) => result,
                () = cancel.cancelled() => Err(cancelled()),
                () = sender.closed() => Err(cancelled()),
            };
            let result = result.map_err(|stopped| status::of_stopped(stopped, &sql));
            queries.running.lock().remove(&key);
            record.finish(&result);
            // The reader may have gone.
            let _ = finish.send(result);
        });
        tokio::select! {
            biased;
            Ok(schema) = schema => {
                abandoned.disarm();
                Ok((schema, Some(key)))
            }
            result = outcome => result.map(|()| (Arc::new(Schema::empty()), None)),
        }
    }

    /// The messages of a planned statement. They can be had once.
    pub(crate) fn fetch(&self, key: Key) -> Result<impl Stream<Item = Result<FlightData, Status>> + use<>, Status> {
        let reading = self.running.lock().get_mut(&key).and_then(|running| running.reading.take());
        let Reading { begun, messages, outcome } = reading
            .ok_or_else(|| Status::not_found("the result was already fetched, was cancelled, or has expired"))?;
        // If the statement has just failed, its outcome says why.
        let _ = begun.send(());
        Ok(stream::try_unfold((messages, outcome), async |(mut messages, outcome)| {
            let message = tokio::select! {
                biased;
                Err(status) = outcome.clone() => return Err(status),
                message = messages.recv() => message,
            };
            match message {
                Some(message) => Ok(Some((message, (messages, outcome)))),
                None => outcome.await.map(|()| None),
            }
        }))
    }

    /// Whether there was such a statement to stop.
    pub(crate) fn cancel(&self, key: Key) -> bool {
        self.running.lock().get(&key).map(|running| running.cancel.cancel()).is_some()
    }

    pub(crate) fn cancel_unfetched(&self, key: Key) {
        if let Some(Running { cancel, reading: Some(_) }) = self.running.lock().get(&key) {
            cancel.cancel();
        }
    }

    /// Runs a statement to its end for its effect alone, and returns how many rows it changed.
    pub(crate) async fn update(&self, caller: Caller, statement: Statement) -> Result<i64, Status> {
        let (record, sql) = (Record::new(&caller, &statement.sql), statement.sql.clone());
        let result = self.queue.run(Runs::new(caller, statement).exhaust()).await;
        let result = result.map_err(|stopped| status::of_stopped(stopped, &sql));
        record.finish(&result);
        result
    }
}

/// Whether a statement is announced without columns, which is how drivers tell an update from a query.
pub(crate) fn is_update(kind: StatementKind) -> bool {
    matches!(kind, StatementKind::Command | StatementKind::Change)
}

fn cancelled() -> Status {
    Status::cancelled("the statement was cancelled")
}

/// A statement's runs, one for each row of its parameters.
struct Runs {
    caller: Caller,
    statement: Statement,
    started: usize,
}

impl Runs {
    fn new(caller: Caller, statement: Statement) -> Self {
        Self { caller, statement, started: 0 }
    }

    async fn next(&mut self) -> Result<Option<Rows>, Status> {
        let (Statement { sql, parameters }, row) = (&self.statement, self.started);
        if row == parameters.as_ref().map_or(1, |parameters| parameters.num_rows()) {
            return Ok(None);
        }
        self.started += 1;
        let columns = parameters.iter().flat_map(|parameters| parameters.columns());
        let values: Vec<ArrayRef> = columns.map(|column| column.slice(row, 1)).collect();
        tokio::task::coop::consume_budget().await;
        match self.caller.client.session.sql_with(sql, &values).await.map_err(status::of_engine) {
            Err(failed) if row > 0 && nilas::may_commit(sql) => Err(status::of_run(row, &failed)),
            other => other.map(Some),
        }
    }

    /// Returns how many rows the remaining runs changed.
    async fn exhaust(mut self) -> Result<i64, Status> {
        let mut changed = 0;
        while let Some(mut rows) = self.next().await? {
            while let Some(batch) = rows.next_batch().await.map_err(status::of_engine)? {
                if rows.kind() == StatementKind::Change {
                    changed += batch.column(0).as_primitive::<Int64Type>().value(0);
                }
                tokio::task::coop::consume_budget().await;
            }
        }
        Ok(changed)
    }
}

/// The engine's side: announces the columns, and sends the rows of every run. The first are made while the reader comes.
async fn send(
    mut runs: Runs,
    planned: oneshot::Sender<SchemaRef>,
    reader: oneshot::Receiver<()>,
    sender: mpsc::Sender<FlightData>,
    sent: Arc<AtomicU64>,
) -> Result<(), Status> {
    let first = runs.next().await?.ok_or_else(|| status::invalid("the parameters have no row"))?;
    if is_update(first.kind()) {
        return runs.exhaust().await.map(drop);
    }
    let mut schema = runs.caller.driver.result_schema(&first.schema());
    if runs.statement.parameters.as_ref().is_some_and(|parameters| parameters.num_rows() > 1) {
        // A later row may bind a null.
        let nullable = schema.fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
        schema = Arc::new(Schema::new(nullable.collect::<Vec<_>>()));
    }
    planned.send(Arc::clone(&schema)).map_err(|_| cancelled())?;
    let closed = runs.caller.connection.closed.clone();
    let fetched = async {
        tokio::select! {
            biased;
            begun = reader => begun.map_err(|_| cancelled()),
            () = closed.cancelled() => Err(cancelled()),
            () = tokio::time::sleep(FETCH_WITHIN) => Err(Status::deadline_exceeded("no one fetched the result")),
        }
    };
    // A failure too waits for the reader, who would otherwise find no statement and no reason.
    let ((), sent) = tokio::try_join!(fetched, send_rows(first, runs, schema, sender, sent).map(Ok))?;
    sent
}

async fn send_rows(
    first: Rows,
    runs: Runs,
    schema: SchemaRef,
    sender: mpsc::Sender<FlightData>,
    sent: Arc<AtomicU64>,
) -> Result<(), Status> {
    let driver = runs.caller.driver;
    let state = (Batches::new(first, &schema), runs, Arc::clone(&schema));
    let batches = stream::try_unfold(state, move |(mut batches, mut runs, schema)| async move {
        loop {
            if let Some(batch) = batches.next().await? {
                return Ok(Some((batch, (batches, runs, schema))));
            }
            let Some(rows) = runs.next().await? else { return Ok(None) };
            let types =
                |schema: &Schema| schema.fields().iter().map(|field| field.data_type().clone()).collect::<Vec<_>>();
            if types(&driver.result_schema(&rows.schema())) != types(&schema) {
                return Err(status::invalid("the rows of parameters give results of different types"));
            }
            batches = Batches::new(rows, &schema);
        }
    });
    let counted = batches.inspect_ok(move |batch| {
        sent.fetch_add(batch.num_rows() as u64, Ordering::Relaxed);
    });
    let mut messages = pin!(encode(schema, counted));
    while let Some(message) = messages.try_next().await? {
        sender.send(message).await.map_err(|_| cancelled())?;
    }
    Ok(())
}
