//! The log: one JSON object a line, on standard error.
//!
//! No line holds credentials, a client's key, a parameter or a string literal.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use arrow::temporal_conversions::timestamp_ms_to_datetime;
use serde_json::{Value, json};
use tonic::{Code, Status};

use crate::clients::Caller;

/// Enough to recognise a statement by.
const STATEMENT_BYTES: usize = 500;

/// Writes a line with the members of the object `details`.
pub(crate) fn event(name: &str, details: Value) {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).ok().and_then(|time| i64::try_from(time.as_millis()).ok());
    let time = now.and_then(timestamp_ms_to_datetime).map(|time| time.format("%FT%T%.3fZ").to_string());
    let mut line = json!({ "time": time, "event": name });
    if let (Value::Object(line), Value::Object(details)) = (&mut line, details) {
        line.extend(details);
    }
    // A server whose log has gone keeps serving.
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// The line of one statement. It is written when this is dropped, however the statement ends.
pub(crate) struct Record {
    caller: Caller,
    statement: String,
    arrived: Instant,
    /// The rows that have been sent.
    pub(crate) rows: Arc<AtomicU64>,
    /// `None` for a statement that gets no line.
    outcome: Option<Status>,
}

impl Record {
    pub(crate) fn new(caller: &Caller, sql: &str) -> Self {
        let (caller, outcome) = (caller.clone(), Some(Status::cancelled("")));
        Self { caller, statement: harmless_start(sql), arrived: Instant::now(), rows: Arc::default(), outcome }
    }

    pub(crate) fn finish<T>(mut self, result: &Result<T, Status>) {
        self.outcome = Some(result.as_ref().err().cloned().unwrap_or_else(|| Status::ok("")));
    }

    /// For the planning of a statement, which gets its line when it runs.
    pub(crate) fn finish_if_failed<T>(mut self, result: &Result<T, Status>) {
        self.outcome = result.as_ref().err().cloned();
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        for notice in self.caller.client.session.take_notices() {
            event("notice", json!({ "message": notice }));
        }
        let Some(outcome) = &self.outcome else { return };
        let mut line = json!({
            "client": self.caller.client.number,
            "peer": self.caller.connection.peer.to_string(),
            "statement": self.statement,
            "status": format!("{:?}", outcome.code()),
            "rows": self.rows.load(Ordering::Relaxed),
            "ms": self.arrived.elapsed().as_micros() as f64 / 1e3,
        });
        // The messages of other codes blame the statement, and may quote its values.
        if matches!(
            outcome.code(),
            Code::Internal | Code::DataLoss | Code::FailedPrecondition | Code::ResourceExhausted
        ) {
            line["message"] = outcome.message().into();
        }
        event("query", line);
    }
}

/// `sql` up to the first place where a string can open: a single quote, or a dollar sign that is no parameter's.
fn harmless_start(sql: &str) -> String {
    let limit = sql.floor_char_boundary(STATEMENT_BYTES);
    let mut marks = sql[..limit].match_indices(['\'', '$']);
    let opening = marks.find(|&(at, mark)| mark == "'" || !starts_with_number(&sql[at + 1..]));
    let end = opening.map_or(limit, |(at, _)| at);
    if end < sql.len() { format!("{}…", &sql[..end]) } else { sql.to_owned() }
}

/// Whether `text` starts with digits that are not the start of a tag, as in `$1a$`.
fn starts_with_number(text: &str) -> bool {
    let rest = text.trim_start_matches(|character: char| character.is_ascii_digit());
    rest.len() < text.len() && !rest.starts_with(|next: char| next.is_alphanumeric() || matches!(next, '$' | '_'))
}
