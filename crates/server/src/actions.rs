//! Flight's actions: preparing and closing statements, the two forms of cancel, and a session's options.

use std::collections::BTreeMap;

use arrow_flight::sql::{
    ActionCancelQueryRequest, ActionCancelQueryResult, ActionClosePreparedStatementRequest,
    ActionCreatePreparedStatementRequest, ActionCreatePreparedStatementResult, Any, ProstMessageExt,
};
use arrow_flight::{Action, CancelFlightInfoRequest, CancelFlightInfoResult, CancelStatus, FlightInfo};
use prost::Message;
use tonic::Status;

use crate::clients::Caller;
use crate::metadata::quoted;
use crate::service::{Flight, key_in, plain, schema_bytes};
use crate::status;

pub(crate) const OFFERED: [(&str, &str); 7] = [
    ("CreatePreparedStatement", "Plans a statement, and gives its handle, columns and parameters."),
    ("ClosePreparedStatement", "Forgets a prepared statement."),
    ("CancelFlightInfo", "Stops a statement."),
    ("CancelQuery", "Stops a statement, for older clients."),
    ("SetSessionOptions", "Sets the catalog or the schema in which names are looked for."),
    ("GetSessionOptions", "Gives that catalog and schema."),
    ("CloseSession", "Forgets the client's settings, views and statements."),
];

const CATALOG: &str = "catalog";
const SCHEMA: &str = "schema";

/// The body of the action's result, if it has one.
pub(crate) async fn perform(flight: &Flight, caller: Caller, action: Action) -> Result<Option<Vec<u8>>, Status> {
    let body = &action.body[..];
    Ok(Some(match action.r#type.as_str() {
        "CreatePreparedStatement" => prepare(flight, &caller, unpack(body)?).await?.as_any().encode_to_vec(),
        "ClosePreparedStatement" => {
            let request: ActionClosePreparedStatementRequest = unpack(body)?;
            // A driver that is cancelled between planning and fetching says nothing but this.
            if let Some(result) = caller.client.statements.lock().close(&request.prepared_statement_handle)? {
                flight.queries.cancel_unfetched(result);
            }
            return Ok(None);
        }
        "CancelFlightInfo" => {
            let info = decode::<CancelFlightInfoRequest>(body)?.info.unwrap_or_default();
            CancelFlightInfoResult::new(cancel(flight, &info)).encode_to_vec()
        }
        "CancelQuery" => {
            let info = decode(&unpack::<ActionCancelQueryRequest>(body)?.info)?;
            // The two forms number their results alike.
            ActionCancelQueryResult { result: cancel(flight, &info).into() }.as_any().encode_to_vec()
        }
        "SetSessionOptions" => set_options(flight, caller, decode(body)?).await?.encode_to_vec(),
        "GetSessionOptions" => {
            let (catalog, schema) = caller.client.session.current_schema().map_err(status::of_engine)?;
            let options = [(CATALOG, catalog), (SCHEMA, schema)];
            let options = options.map(|(name, text)| (name.to_owned(), OptionValue { text: Some(text) })).into();
            SessionOptions { options }.encode_to_vec()
        }
        "CloseSession" => {
            flight.clients.forget(caller.client.key);
            caller.connection.client.lock().take_if(|own| *own == caller.client.key);
            Code { value: CLOSED }.encode_to_vec()
        }
        other => return Err(status::unsupported(format_args!("the action '{other}'"))),
    }))
}

fn decode<T: Message + Default>(bytes: &[u8]) -> Result<T, Status> {
    T::decode(bytes).map_err(status::malformed)
}

fn unpack<T: ProstMessageExt>(bytes: &[u8]) -> Result<T, Status> {
    let unpacked = decode::<Any>(bytes)?.unpack().map_err(status::malformed)?;
    unpacked.ok_or_else(|| status::malformed(format_args!("it is no {}", T::type_url())))
}

async fn prepare(
    flight: &Flight,
    caller: &Caller,
    request: ActionCreatePreparedStatementRequest,
) -> Result<ActionCreatePreparedStatementResult, Status> {
    let sql = plain(request.query, request.transaction_id)?.sql;
    let description = flight.describe(caller, &sql).await?;
    Ok(ActionCreatePreparedStatementResult {
        // Drivers take a statement without columns for an update.
        dataset_schema: schema_bytes(&caller.driver.result_schema(&description.schema))?,
        parameter_schema: schema_bytes(&caller.driver.parameter_schema(&description.parameters))?,
        prepared_statement_handle: caller.client.statements.lock().open(&sql, description.parameters)?.into(),
    })
}

fn cancel(flight: &Flight, info: &FlightInfo) -> CancelStatus {
    let key = info.endpoint.iter().find_map(|endpoint| key_in(endpoint.ticket.as_ref()?));
    if key.is_some_and(|key| flight.queries.cancel(key)) {
        CancelStatus::Cancelled
    } else {
        CancelStatus::NotCancellable
    }
}

/// Runs the `USE` that the options stand for.
async fn set_options(flight: &Flight, caller: Caller, request: SessionOptions) -> Result<OptionErrors, Status> {
    let (mut errors, mut catalog, mut schema) = (BTreeMap::new(), None, None);
    for (name, OptionValue { text }) in request.options {
        match (name.as_str(), text) {
            (CATALOG, Some(text)) => catalog = Some(text),
            (SCHEMA, Some(text)) => schema = Some(text),
            (CATALOG | SCHEMA, None) => errors.extend([(name, Code { value: INVALID_VALUE })]),
            _ => errors.extend([(name, Code { value: INVALID_NAME })]),
        }
    }
    if catalog.is_none() && schema.is_some() {
        catalog = Some(caller.client.session.current_schema().map_err(status::of_engine)?.0);
    }
    let parts: Vec<_> = catalog.iter().chain(&schema).map(|part| quoted(part)).collect();
    if !parts.is_empty() {
        flight.queries.update(caller, plain(format!("USE {}", parts.join(".")), None)?).await?;
    }
    Ok(OptionErrors { errors })
}

// The messages of Flight's sessions, which arrow-flight lacks.

#[derive(Message)]
struct SessionOptions {
    #[prost(btree_map = "string, message", tag = "1")]
    options: BTreeMap<String, OptionValue>,
}

/// No option takes any of the other kinds of value.
#[derive(PartialEq, Message)]
struct OptionValue {
    #[prost(string, optional, tag = "1")]
    text: Option<String>,
}

#[derive(Message)]
struct OptionErrors {
    #[prost(btree_map = "string, message", tag = "1")]
    errors: BTreeMap<String, Code>,
}

/// What is wrong with an option, or the result of closing a session.
#[derive(PartialEq, Message)]
struct Code {
    #[prost(int32, tag = "1")]
    value: i32,
}

const INVALID_NAME: i32 = 1;
const INVALID_VALUE: i32 = 2;
const CLOSED: i32 = 1;
