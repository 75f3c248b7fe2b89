//! Changes to a REST catalog. Each is one request, which is never sent twice if it may have had an effect.

use std::sync::Arc;

use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::http::Response;
use super::session::{Call, Endpoint, Session};
use super::vendor::TableResponse;
use crate::{Commit, Error, NewTable, Outcome, Properties, Result, StagedTable};

/// What is needed of a table after a commit.
#[derive(Deserialize)]
struct Current {
    #[serde(rename = "metadata-location")]
    metadata_location: String,
    #[serde(default)]
    metadata: Snapshots,
}

#[derive(Default, Deserialize)]
struct Snapshots {
    snapshots: Option<Vec<Snapshot>>,
}

#[derive(Deserialize)]
struct Snapshot {
    #[serde(rename = "snapshot-id")]
    id: i64,
}

pub(super) fn create_namespace(session: &Session, namespace: &[String], properties: &Properties) -> Result<bool> {
    // A name that no path can hold could be neither used nor dropped.
    session.namespace_part(namespace)?;
    let body = json!({"namespace": namespace, "properties": properties});
    let response = change(session, &session.call(Endpoint::CREATE_NAMESPACE, &[], None)?.body(&body))?;
    done_unless(session, &response, response.status == StatusCode::CONFLICT)
}

pub(super) fn drop_namespace(session: &Session, namespace: &[String]) -> Result<bool> {
    let response = change(session, &session.call(Endpoint::DROP_NAMESPACE, namespace, None)?)?;
    done_unless(session, &response, response.is_absence())
}

pub(super) fn drop_table(session: &Session, namespace: &[String], name: &str) -> Result<bool> {
    let call = session.call(Endpoint::DROP_TABLE, namespace, Some(name))?;
    // S3 Tables owns the files of its tables, and drops none without them.
    let purge = session.signing_name() == Some("s3tables");
    let response = change(session, &call.query("purgeRequested", &purge.to_string()))?;
    done_unless(session, &response, response.is_absence())
}

pub(super) fn stage(session: &Arc<Session>, namespace: &[String], name: &str, table: NewTable) -> Result<StagedTable> {
    // Before anything is made, see that it can be committed.
    session.call(Endpoint::COMMIT, namespace, Some(name))?;
    let staged = !session.is_aws();
    let mut body =
        json!({"name": name, "schema": table.schema, "stage-create": staged, "properties": table.properties});
    let optional = [
        ("location", table.location.map(Value::from)),
        ("partition-spec", table.partition_spec.cloned()),
        ("write-order", table.sort_order.cloned()),
    ];
    optional.into_iter().filter_map(|(key, value)| Some((key, value?))).for_each(|(key, value)| body[key] = value);
    let response = change(session, &session.call(Endpoint::CREATE_TABLE, namespace, None)?.body(&body))?;
    let mut table = session.parse::<TableResponse>(&response)?.into_staged(session, namespace, name)?;
    table.base = table.base.filter(|_| !staged);
    Ok(table)
}

pub(super) fn commit(session: &Session, namespace: &[String], name: &str, commit: Commit) -> Outcome {
    let mut requirements = commit.requirements.to_vec();
    let creation = json!({"type": "assert-create"});
    if commit.base.is_none() && !requirements.contains(&creation) {
        requirements.push(creation);
    }
    let identifier = json!({"namespace": namespace, "name": name});
    let body = json!({"identifier": identifier, "requirements": requirements, "updates": commit.updates});
    let call = match session.call(Endpoint::COMMIT, namespace, Some(name)) {
        Ok(call) => call.body(&body),
        Err(error) => return Outcome::Refused(error),
    };
    let doubt = match session.send(&call) {
        Err(failure) if !failure.sent => return Outcome::Refused(failure.error),
        Err(failure) => Outcome::Unknown(failure.error),
        Ok(response) => match session.parse::<Current>(&response) {
            Ok(current) => return Outcome::Committed(current.metadata_location),
            Err(error) if response.status == StatusCode::CONFLICT => Outcome::Conflict(error),
            Err(error) if is_refusal(&response) => return Outcome::Refused(error),
            Err(error) => Outcome::Unknown(error),
        },
    };
    // Even a conflict may be with this very commit, if a gateway sent it twice.
    match landed(session, namespace, name, commit) {
        Ok(location) => location.map_or(doubt, Outcome::Committed),
        Err(_) if matches!(doubt, Outcome::Unknown(_)) => doubt,
        Err(error) => Outcome::Unknown(error),
    }
}

/// The table's metadata location, if it has the snapshot that `commit` adds. A snapshot's id is random, so that proves
/// that the commit took effect. Its absence proves nothing.
fn landed(session: &Session, namespace: &[String], name: &str, commit: Commit) -> Result<Option<String>> {
    let added = commit.updates.iter().find(|update| update["action"] == "add-snapshot");
    let Some(id) = added.and_then(|added| added["snapshot"]["snapshot-id"].as_i64()) else { return Ok(None) };
    let current: Option<Current> = session.fetch(&session.call(Endpoint::LOAD_TABLE, namespace, Some(name))?)?;
    let has_it = |current: &Current| current.metadata.snapshots.iter().flatten().any(|snapshot| snapshot.id == id);
    Ok(current.filter(has_it).map(|current| current.metadata_location))
}

/// Whether the server says that it did not act.
fn is_refusal(response: &Response) -> bool {
    response.status.is_client_error() && response.status != StatusCode::REQUEST_TIMEOUT
}

/// The server's verdict on a change. An error says so if the change may have been made.
fn change(session: &Session, call: &Call) -> Result<Response> {
    match session.send(call) {
        Ok(response) if response.status.is_success() || is_refusal(&response) => Ok(response),
        Ok(response) => Err(session.http.error(&response).in_doubt()),
        Err(failure) if failure.sent => Err(failure.error.in_doubt()),
        Err(failure) => Err(Error::from(failure)),
    }
}

fn done_unless(session: &Session, response: &Response, needless: bool) -> Result<bool> {
    if needless || response.status.is_success() { Ok(!needless) } else { Err(session.http.error(response)) }
}
