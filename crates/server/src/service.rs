//! The calls of Flight, and the Flight SQL commands within them.
//!
//! This implements `FlightService` itself: arrow-flight's `FlightSqlService` has no way to answer `GetSchema`.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use arrow::ipc::writer::IpcWriteOptions;
use arrow_flight::flight_service_server::FlightService;
use arrow_flight::sql::{
    Any, Command, DoPutPreparedStatementResult, DoPutUpdateResult, ProstMessageExt, TicketStatementQuery,
};
use arrow_flight::{
    Action, ActionType, Criteria, Empty, FlightData, FlightDescriptor, FlightEndpoint, FlightInfo, HandshakeRequest,
    HandshakeResponse, IpcMessage, PollInfo, PutResult, SchemaAsIpc, SchemaResult, Ticket,
};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use nilas::{Description, Session};
use prost::Message;
use prost::bytes::Bytes;
use tokio::runtime::Handle;
use tonic::{Request, Response, Status, Streaming};

use crate::clients::{Caller, Clients, Key};
use crate::config::Limits;
use crate::log::Record;
use crate::metadata::Metadata;
use crate::prepared::{self, Statement};
use crate::query::{Queries, is_update};
use crate::queue::Queue;
use crate::{actions, parameters, results, status};

type Answer<T> = Result<Response<T>, Status>;
type Many<T> = BoxStream<'static, Result<T, Status>>;

pub(crate) struct Flight {
    pub(crate) limits: Limits,
    pub(crate) clients: Clients,
    pub(crate) queries: Arc<Queries>,
    /// For planning and listings, which must not wait behind long statements.
    pub(crate) lookups: Queue,
    metadata: Arc<Metadata>,
}

impl Flight {
    pub(crate) fn new(host: Session, workers: Handle, writable: bool, limits: Limits) -> Result<Self, Status> {
        Ok(Self {
            limits,
            clients: Clients::new(host, writable, limits),
            queries: Arc::new(Queries::new(Queue::new(workers.clone(), &limits))),
            lookups: Queue::new(workers, &limits),
            metadata: Arc::new(Metadata::new(writable, &limits).map_err(status::internal)?),
        })
    }

    /// Plans a statement without running it.
    pub(crate) async fn describe(&self, caller: &Caller, sql: &str) -> Result<Description, Status> {
        let (record, client, sql) = (Record::new(caller, sql), Arc::clone(&caller.client), sql.to_owned());
        let result =
            self.lookups.run(async move { client.session.describe(&sql).await.map_err(status::of_engine) }).await;
        record.finish_if_failed(&result);
        let mut description = result?;
        if is_update(description.kind) {
            description.schema = Arc::new(Schema::empty());
        }
        Ok(description)
    }

    async fn bind(
        &self,
        caller: &Caller,
        handle: &[u8],
        upload: impl Stream<Item = Result<FlightData, Status>> + Unpin,
    ) -> Result<(), Status> {
        let values = parameters::read(upload, self.limits.message_bytes).await;
        let convert =
            |expected: &SchemaRef| values?.map(|values| caller.driver.parameters(values, expected)).transpose();
        caller.client.statements.lock().bind(handle, convert)
    }
}

#[tonic::async_trait]
impl FlightService for Flight {
    type HandshakeStream = Many<HandshakeResponse>;
    type ListFlightsStream = Many<FlightInfo>;
    type DoGetStream = Many<FlightData>;
    type DoPutStream = Many<PutResult>;
    type DoExchangeStream = Many<FlightData>;
    type DoActionStream = Many<arrow_flight::Result>;
    type ListActionsStream = Many<ActionType>;

    /// The gate has checked the credentials, and puts the client's key in the answer's headers.
    async fn handshake(&self, request: Request<Streaming<HandshakeRequest>>) -> Answer<Self::HandshakeStream> {
        // An answer that comes before the request has ended can reach the client as a reset stream.
        request.into_inner().message().await?;
        Ok(many([HandshakeResponse::default()]))
    }

    async fn get_flight_info(&self, request: Request<FlightDescriptor>) -> Answer<FlightInfo> {
        let (caller, descriptor) = open(request)?;
        let (statement, handle) = match command(&descriptor.cmd)? {
            Command::CommandStatementQuery(query) => (plain(query.query, query.transaction_id)?, None),
            Command::CommandPreparedStatementQuery(query) => {
                let handle = query.prepared_statement_handle;
                (caller.client.statements.lock().begin_run(&handle)?, Some(handle))
            }
            other => {
                let ticket = Ticket::new(descriptor.cmd.clone());
                return info(descriptor, &*self.metadata.schema(&other)?, Some(ticket));
            }
        };
        let (schema, key) = self.queries.start(&caller, statement).await?;
        if let Some((handle, key)) = handle.zip(key) {
            caller.client.statements.lock().note_result(&handle, key);
        }
        info(descriptor, &schema, key.map(ticket))
    }

    async fn get_schema(&self, request: Request<FlightDescriptor>) -> Answer<SchemaResult> {
        let (caller, descriptor) = open(request)?;
        let sql = match command(&descriptor.cmd)? {
            Command::CommandStatementQuery(query) => plain(query.query, query.transaction_id)?.sql,
            Command::CommandPreparedStatementQuery(query) => {
                prepared::text(&query.prepared_statement_handle)?.to_owned()
            }
            other => return Ok(Response::new(SchemaResult { schema: schema_bytes(&*self.metadata.schema(&other)?)? })),
        };
        let schema = caller.driver.result_schema(&self.describe(&caller, &sql).await?.schema);
        Ok(Response::new(SchemaResult { schema: schema_bytes(&schema)? }))
    }

    async fn do_get(&self, request: Request<Ticket>) -> Answer<Self::DoGetStream> {
        let (caller, ticket) = open(request)?;
        if let Some(key) = key_in(&ticket) {
            return Ok(Response::new(self.queries.fetch(key)?.boxed()));
        }
        let (metadata, command) = (Arc::clone(&self.metadata), command(&ticket.ticket)?);
        let batch = self.lookups.run(async move { metadata.rows(command, &caller).await }).await?;
        Ok(Response::new(results::encode(batch.schema(), stream::iter([Ok(batch)])).boxed()))
    }

    async fn do_put(&self, request: Request<Streaming<FlightData>>) -> Answer<Self::DoPutStream> {
        let (caller, mut rest) = open(request)?;
        let mut first = rest.message().await?.unwrap_or_default();
        let descriptor = first.flight_descriptor.take().ok_or_else(|| status::malformed("it has no descriptor"))?;
        let upload = stream::iter([Ok(first)]).chain(rest);
        let statement = match command(&descriptor.cmd)? {
            Command::CommandPreparedStatementQuery(query) => {
                self.bind(&caller, &query.prepared_statement_handle, upload).await?;
                let prepared_statement_handle = Some(query.prepared_statement_handle);
                return Ok(put_result(&DoPutPreparedStatementResult { prepared_statement_handle }));
            }
            Command::CommandPreparedStatementUpdate(update) => {
                self.bind(&caller, &update.prepared_statement_handle, upload).await?;
                caller.client.statements.lock().begin_run(&update.prepared_statement_handle)?
            }
            Command::CommandStatementUpdate(update) => plain(update.query, update.transaction_id)?,
            other => return Err(unsupported(&other)),
        };
        Ok(put_result(&DoPutUpdateResult { record_count: self.queries.update(caller, statement).await? }))
    }

    async fn do_action(&self, request: Request<Action>) -> Answer<Self::DoActionStream> {
        let (caller, action) = open(request)?;
        Ok(many(actions::perform(self, caller, action).await?.map(arrow_flight::Result::new)))
    }

    async fn list_actions(&self, _: Request<Empty>) -> Answer<Self::ListActionsStream> {
        Ok(many(actions::OFFERED.map(|(name, what)| ActionType { r#type: name.into(), description: what.into() })))
    }

    async fn list_flights(&self, _: Request<Criteria>) -> Answer<Self::ListFlightsStream> {
        Err(status::unsupported("ListFlights"))
    }

    async fn poll_flight_info(&self, _: Request<FlightDescriptor>) -> Answer<PollInfo> {
        Err(status::unsupported("PollFlightInfo"))
    }

    async fn do_exchange(&self, _: Request<Streaming<FlightData>>) -> Answer<Self::DoExchangeStream> {
        Err(status::unsupported("DoExchange"))
    }
}

fn open<T>(request: Request<T>) -> Result<(Caller, T), Status> {
    let (_, mut extensions, message) = request.into_parts();
    Ok((extensions.remove().ok_or_else(|| status::internal("the call has not passed the gate"))?, message))
}

fn command(bytes: &[u8]) -> Result<Command, Status> {
    Command::try_from(Any::decode(bytes).map_err(status::malformed)?).map_err(status::malformed)
}

pub(crate) fn unsupported(command: &Command) -> Status {
    match command.type_url().rsplit_once('.') {
        Some((_, name)) => status::unsupported(format_args!("in this call, {name}")),
        None => status::malformed("it holds no Flight SQL command"),
    }
}

/// A statement without parameters.
pub(crate) fn plain(sql: String, transaction: Option<Bytes>) -> Result<Statement, Status> {
    match transaction.filter(|id| !id.is_empty()) {
        Some(_) => Err(status::unsupported("a transaction")),
        None => Ok(Statement { sql, parameters: None }),
    }
}

fn ticket(key: Key) -> Ticket {
    Ticket::new(TicketStatementQuery { statement_handle: key.to_be_bytes().to_vec().into() }.as_any().encode_to_vec())
}

/// The key of the statement that a ticket is for, unless it is for metadata.
pub(crate) fn key_in(ticket: &Ticket) -> Option<Key> {
    let Ok(Command::TicketStatementQuery(query)) = command(&ticket.ticket) else { return None };
    query.statement_handle.as_ref().try_into().ok().map(Key::from_be_bytes)
}

pub(crate) fn schema_bytes(schema: &Schema) -> Result<Bytes, Status> {
    let message = IpcMessage::try_from(SchemaAsIpc::new(schema, &IpcWriteOptions::default()));
    Ok(message.map_err(status::internal)?.0)
}

fn info(descriptor: FlightDescriptor, schema: &Schema, ticket: Option<Ticket>) -> Answer<FlightInfo> {
    let endpoints = ticket.into_iter().map(|ticket| FlightEndpoint::new().with_ticket(ticket)).collect();
    let info = FlightInfo::new().with_descriptor(descriptor).with_endpoints(endpoints).with_ordered(true);
    Ok(Response::new(FlightInfo { schema: schema_bytes(schema)?, ..info }))
}

fn put_result(result: &impl Message) -> Response<Many<PutResult>> {
    many([PutResult { app_metadata: result.encode_to_vec().into() }])
}

fn many<T: Send + 'static>(items: impl IntoIterator<Item = T, IntoIter: Send + 'static>) -> Response<Many<T>> {
    Response::new(stream::iter(items).map(Ok).boxed())
}
